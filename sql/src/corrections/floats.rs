//! `-0.0` equals `0.0` in every kind of comparison, and `acosh` takes the largest floats.
//!
//! DataFusion's `=` has the two zeros equal, but its `IN`, `CASE x WHEN` and `nullif` compare bits.
//! The floats' aggregates are in [`aggregates`](super::aggregates).

use std::f64::consts::LN_2;
use std::sync::LazyLock;

use datafusion::arrow::array::AsArray;
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::{DataType, Float64Type};
use datafusion::common::ScalarValue;
use datafusion::logical_expr::expr::InList;
use datafusion::logical_expr::{BinaryExpr, Case, ColumnarValue, Expr, Operator, lit, when};
use lanesql_engine::own::{Nulls, OwnScalar};

use super::expressions::{Function, Scope, map_operands, stock_call};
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
    // Adding zero takes the sign off a zero, and changes no other value.
    let unsigned = |value: Expr| Ok(lit(ScalarValue::new_zero(&scope.type_of(&value)?)?) + value);
    Ok(Some(match (expr, stock_call(expr)) {
        (Expr::InList(InList { expr: value, list, .. }), _)
            if is_float(value) && !is_unsigned(value) && list.iter().any(may_be_zero) =>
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
        (_, Some(("acosh", [value]))) if is_float(value) => ACOSH.call(vec![value.clone()]),
        _ => return Ok(None),
    }))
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
