//! The two zeros are one value, a NaN that is computed lies above every number, and `acosh` takes the
//! largest floats.
//!
//! DataFusion's `=` has the zeros equal, but its `IN`, `CASE x WHEN`, `nullif`, windows and `DISTINCT`
//! aggregates compare bits. It puts a NaN with a sign below every number, and the sign that `0.0 / 0.0`
//! has depends on the processor. The floats' aggregates are in [`aggregates`](super::aggregates).

use std::f64::consts::LN_2;
use std::sync::LazyLock;

use datafusion::arrow::array::AsArray;
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::{DataType, Float64Type};
use datafusion::common::ScalarValue;
use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::functions::math::expr_fn::nanvl;
use datafusion::logical_expr::expr::InList;
use datafusion::logical_expr::{
    BinaryExpr, Case, ColumnarValue, Expr, LogicalPlan, LogicalPlanBuilder, Operator, ident, lit,
    when,
};
use datafusion::optimizer::AnalyzerRule;
use itertools::Itertools;
use lanesql_engine::own::{Nulls, OwnScalar};

use super::expressions::{
    Function, Scope, columns_of, map_keeping_names, map_operands, rewrite_nodes, stock_call,
};
use crate::Result;

/// From here on, `acosh(x)` is `ln(2x)` to the last bit.
const LARGE: f64 = 1e9;

pub static ACOSH: Function = LazyLock::new(|| {
    OwnScalar::udf("acosh", 0, Nulls::Strict, |call| {
        let doubles = cast(&call.args[0].to_array(call.number_rows)?, &DataType::Float64)?;
        let acosh = |x: f64| if x < LARGE { x.acosh() } else { x.ln() + LN_2 };
        let results = doubles.as_primitive::<Float64Type>().unary::<_, Float64Type>(acosh);
        Ok(ColumnarValue::Array(cast(&results, call.return_type())?))
    })
});

pub fn operations(expr: &Expr, scope: &Scope) -> Result<Option<Expr>> {
    let is_float =
        |value: &Expr| matches!(scope.type_of(value), Ok(data_type) if data_type.is_floating());
    let unsigned = |value: Expr| unsigned(value, scope);
    let is_signed = |value: &Expr| is_float(value) && !is_unsigned(value);
    let drop_sign = |value: &mut Expr| -> Result<()> {
        if is_signed(value) {
            *value = unsigned(std::mem::take(value))?;
        }
        Ok(())
    };
    Ok(Some(match (expr, stock_call(expr)) {
        (Expr::InList(InList { expr: value, list, .. }), _)
            if is_signed(value) && list.iter().any(may_be_zero) =>
        {
            map_operands(expr, unsigned)?
        }
        (Expr::Case(case @ Case { expr: Some(subject), .. }), _) if is_float(subject) => {
            let arms = case.when_then_expr.iter().cloned();
            let arms = arms.map(|(when, then)| (Box::new(Expr::clone(subject).eq(*when)), then));
            Expr::Case(Case::new(None, arms.collect(), case.else_expr.clone()))
        }
        (_, Some(("nullif", [value, other]))) if is_float(value) => {
            let null = lit(ScalarValue::try_new_null(&scope.type_of(value)?)?);
            when(value.clone().eq(other.clone()), null).otherwise(value.clone())?
        }
        (Expr::AggregateFunction(call), _)
            if call.params.distinct
                && call.params.order_by.is_empty()
                && call.params.args.iter().any(is_signed) =>
        {
            let mut call = call.clone();
            call.params.args.iter_mut().try_for_each(drop_sign)?;
            Expr::AggregateFunction(call)
        }
        (_, Some(("acosh", [value]))) if is_float(value) => {
            with_positive_nan(ACOSH.call(vec![value.clone()]), scope)?
        }
        _ if may_make_nan(expr) && is_float(expr) => with_positive_nan(expr.clone(), scope)?,
        // The plan has been analyzed before.
        (_, Some(("nanvl", [value, nan]))) if matches!(stock_call(value), Some(("nanvl", [_, own])) if own == nan) => {
            value.clone()
        }
        _ => return Ok(None),
    }))
}

/// `value` with no sign on a zero or a NaN. Adding zero changes no other number, but whether it keeps a NaN's
/// sign depends on the processor.
fn unsigned(value: Expr, scope: &Scope) -> Result<Expr> {
    Ok(lit(ScalarValue::new_zero(&scope.type_of(&value)?)?) + with_positive_nan(value, scope)?)
}

/// Takes the sign off the zeros and NaNs in the keys of windows. The keys are computed in a projection, since
/// DataFusion can lose track of the order of a key that is not a column.
#[derive(Debug)]
pub struct WindowKeys;

impl AnalyzerRule for WindowKeys {
    fn name(&self) -> &str {
        "correct_window_keys"
    }

    fn analyze(&self, plan: LogicalPlan, options: &ConfigOptions) -> Result<LogicalPlan> {
        rewrite_nodes(plan, |node| match node {
            LogicalPlan::Window(_) => with_unsigned_keys(node, &Scope::of(node, options)),
            _ => Ok(None),
        })
    }
}

fn with_unsigned_keys(window: &LogicalPlan, scope: &Scope) -> Result<Option<LogicalPlan>> {
    const PREFIX: &str = "__unsigned_";
    let mut keys = Vec::new();
    let mut replace_keys = |expr: Expr| {
        let Expr::WindowFunction(mut call) = expr else { return Ok(Transformed::no(expr)) };
        let order = call.params.order_by.iter_mut().map(|key| &mut key.expr);
        for key in call.params.partition_by.iter_mut().chain(order) {
            let is_done = key.try_as_col().is_some_and(|column| column.name.starts_with(PREFIX));
            if scope.type_of(key)?.is_floating() && !is_done {
                let name = format!("{PREFIX}{key}");
                keys.push(unsigned(std::mem::replace(key, ident(&name)), scope)?.alias(name));
            }
        }
        Ok(Transformed::yes(Expr::WindowFunction(call)))
    };
    let keyed = map_keeping_names(window.clone(), |expr| expr.transform_up(&mut replace_keys))?;
    if keys.is_empty() {
        return Ok(None);
    }
    let columns = columns_of(scope.inputs[0]).into_iter().chain(keys.into_iter().unique());
    let input = LogicalPlanBuilder::from(scope.inputs[0].clone()).project(columns)?;
    input.window(keyed.expressions())?.project(columns_of(window))?.build().map(Some)
}

/// Whether it can give a NaN with a sign for numbers that are finite, or for a NaN that has none.
fn may_make_nan(expr: &Expr) -> bool {
    match (expr, stock_call(expr)) {
        (
            Expr::BinaryExpr(BinaryExpr { op: Operator::Divide | Operator::Modulo, right, .. }),
            _,
        ) => may_be_zero(right),
        (Expr::Negative(_), _) => true,
        (_, Some((name, _))) => {
            matches!(name, "ln" | "log" | "log2" | "log10" | "power" | "asin" | "acos" | "atanh")
        }
        _ => false,
    }
}

fn with_positive_nan(value: Expr, scope: &Scope) -> Result<Expr> {
    let nan = ScalarValue::from(f64::NAN).cast_to(&scope.type_of(&value)?)?;
    Ok(nanvl(value, lit(nan)))
}

fn may_be_zero(item: &Expr) -> bool {
    match item {
        Expr::Cast(cast) if cast.field.data_type() == &DataType::Float64 => may_be_zero(&cast.expr),
        Expr::Literal(value, _) => {
            !matches!(value.cast_to(&DataType::Float64), Ok(ScalarValue::Float64(Some(x))) if x != 0.0)
        }
        _ => true,
    }
}

fn is_unsigned(value: &Expr) -> bool {
    let Expr::BinaryExpr(BinaryExpr { left, op: Operator::Plus, .. }) = value else { return false };
    left.as_literal().is_some_and(|zero| {
        ScalarValue::new_zero(&zero.data_type()).is_ok_and(|positive| positive == *zero)
    })
}
