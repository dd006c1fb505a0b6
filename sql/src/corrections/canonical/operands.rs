//! The expressions that compare their operands.

use datafusion::arrow::datatypes::DataType;
use datafusion::common::{ScalarValue, not_impl_err};
use datafusion::functions::core::expr_fn::{get_field, r#struct};
use datafusion::logical_expr::expr::{InList, ScalarFunction};
use datafusion::logical_expr::{
    Between, BinaryExpr, Case, Expr, Operator, SortExpr, WindowFunctionDefinition, lit, when,
};
use lanesql_engine::own::aggregate_name;

use super::{CANONICAL, float_constant, has_intervals, is_raw, make_canonical};
use crate::Result;
use crate::corrections::expressions::{Scope, draws_in, has_operand, map_operands, stock_call};

/// The aggregates that compare the values of their first argument.
const AGGREGATES: [&str; 7] = [
    "min",
    "max",
    "median",
    "percentile_cont",
    "approx_median",
    "approx_percentile_cont",
    "approx_distinct",
];

/// The functions that compare values, and give some of them.
const CHOICES: [&str; 12] = [
    "greatest",
    "least",
    "array_min",
    "array_max",
    "array_sort",
    "array_distinct",
    "array_union",
    "array_intersect",
    "array_except",
    "array_remove",
    "array_remove_n",
    "array_remove_all",
];

/// The functions that compare values, and give none of them.
const SEARCHES: [&str; 5] =
    ["array_has", "array_has_all", "array_has_any", "array_position", "array_positions"];

pub fn operands(expr: &Expr, scope: &Scope) -> Result<Option<Expr>> {
    if !may_compare(expr) || !has_operand(expr, |operand| is_raw(operand, scope)) {
        return Ok(None);
    }
    let is_number = |value: &Expr| float_constant(value).is_some_and(|x| !x.is_nan());
    Ok(match (expr, stock_call(expr)) {
        (Expr::BinaryExpr(BinaryExpr { left, op, right }), _) => {
            match (is_number(left), is_number(right), op.swap()) {
                (_, true, _) => against_number(expr, left, *op, scope)?,
                (true, _, Some(swapped)) => against_number(expr, right, swapped, scope)?,
                _ => Some(all_canonical(expr, scope)?),
            }
        }
        // Any NaN is outside, and DataFusion's comparisons have the zeros equal.
        (Expr::Between(Between { low, high, .. }), _) if is_number(low) && is_number(high) => None,
        // Its lists do not.
        (Expr::InList(InList { list, .. }), _)
            if list.iter().all(|item| is_number(item) && float_constant(item) != Some(0.0)) =>
        {
            None
        }
        (Expr::Between(_) | Expr::InList(_), _) => Some(all_canonical(expr, scope)?),
        (Expr::Case(case @ Case { expr: Some(_), .. }), _) => {
            let mut case = case.clone();
            let conditions = case.when_then_expr.iter_mut().map(|(when, _)| when);
            let compared = case.expr.iter_mut().chain(conditions).map(|value| &mut **value);
            make_canonical(compared, scope).then_some(Expr::Case(case))
        }
        (Expr::AggregateFunction(_) | Expr::WindowFunction(_), _) => of_aggregate(expr, scope)?,
        (_, Some(("nullif", [value, _]))) if draws_in(value) > 0 => {
            Some(all_canonical(expr, scope)?)
        }
        (_, Some(("nullif", [value, other]))) => {
            let null = lit(ScalarValue::try_new_null(&scope.type_of(value)?)?);
            let are_equal = all_canonical(&value.clone().eq(other.clone()), scope)?;
            Some(when(are_equal, null).otherwise(value.clone())?)
        }
        (Expr::ScalarFunction(call), Some((name, _))) if CHOICES.contains(&name) => {
            Some(match scope.type_of(expr)? {
                DataType::Interval(_) if matches!(name, "greatest" | "least") => {
                    if draws_in(expr) > 0 {
                        all_canonical(expr, scope)?
                    } else {
                        extreme_interval(call)?
                    }
                }
                own if has_intervals(&own) => return refuse_intervals(name),
                _ => all_canonical(expr, scope)?,
            })
        }
        (_, Some((name, _))) if SEARCHES.contains(&name) => Some(all_canonical(expr, scope)?),
        _ => None,
    })
}

/// It spares the others the search for their operands' types.
fn may_compare(expr: &Expr) -> bool {
    use Operator::*;
    match expr {
        Expr::BinaryExpr(BinaryExpr { op, .. }) => {
            matches!(op, Eq | NotEq | Lt | LtEq | Gt | GtEq | IsDistinctFrom | IsNotDistinctFrom)
        }
        Expr::Case(case) => case.expr.is_some(),
        Expr::ScalarFunction(call) => {
            let name = call.name();
            name == "nullif" || CHOICES.contains(&name) || SEARCHES.contains(&name)
        }
        Expr::Between(_)
        | Expr::InList(_)
        | Expr::AggregateFunction(_)
        | Expr::WindowFunction(_) => true,
        _ => false,
    }
}

fn all_canonical(expr: &Expr, scope: &Scope) -> Result<Expr> {
    map_operands(expr, |mut operand| {
        make_canonical([&mut operand], scope);
        Ok(operand)
    })
}

/// For `comparison`, which says `value op number`. Only a NaN with a sign can mislead it, and that is what
/// DataFusion has below minus infinity. A column stays as it is, so that Parquet's statistics can skip rows.
/// It does no harm if the result is corrected again.
fn against_number(
    comparison: &Expr,
    value: &Expr,
    op: Operator,
    scope: &Scope,
) -> Result<Option<Expr>> {
    let is_below = match op {
        Operator::Lt | Operator::LtEq => true,
        Operator::Gt | Operator::GtEq => false,
        _ => return Ok(None),
    };
    let uncast = if let Expr::Cast(cast) = value { &cast.expr } else { value };
    if !matches!(uncast, Expr::Column(_)) || !is_raw(value, scope) {
        return all_canonical(comparison, scope).map(Some);
    }
    let lowest = lit(ScalarValue::from(f64::NEG_INFINITY).cast_to(&scope.type_of(value)?)?);
    let (comparison, value) = (comparison.clone(), value.clone());
    Ok(Some(if is_below {
        comparison.and(value.gt_eq(lowest))
    } else {
        comparison.or(value.lt(lowest))
    }))
}

/// Each interval goes along with its canonical form, which decides.
fn extreme_interval(call: &ScalarFunction) -> Result<Expr> {
    let pair = |interval: &Expr| {
        let pair = r#struct(vec![CANONICAL.call(vec![interval.clone()]), interval.clone()]);
        when(interval.clone().is_not_null(), pair).end()
    };
    Ok(get_field(call.func.call(call.args.iter().map(pair).collect::<Result<_>>()?), "c1"))
}

fn of_aggregate(expr: &Expr, scope: &Scope) -> Result<Option<Expr>> {
    let mut corrected = expr.clone();
    let (function, arguments, is_distinct, order): (_, _, _, &mut [SortExpr]) = match &mut corrected
    {
        Expr::AggregateFunction(call) => {
            (&call.func, &mut call.params.args, call.params.distinct, &mut call.params.order_by)
        }
        Expr::WindowFunction(call) => match &call.fun {
            WindowFunctionDefinition::AggregateUDF(function) => {
                (function, &mut call.params.args, call.params.distinct, &mut [])
            }
            _ => return Ok(None),
        },
        _ => return Ok(None),
    };
    let name = aggregate_name(function).unwrap_or_default();
    let count = if is_distinct { arguments.len() } else { AGGREGATES.contains(&name).into() };
    let is_raw_interval = |value: &Expr| {
        is_raw(value, scope) && scope.type_of(value).is_ok_and(|own| has_intervals(&own))
    };
    if !matches!(name, "count" | "approx_distinct")
        && arguments.iter().take(count).any(is_raw_interval)
    {
        return refuse_intervals(function.name());
    }
    let compared =
        arguments.iter_mut().take(count).chain(order.iter_mut().map(|key| &mut key.expr));
    Ok(make_canonical(compared, scope).then_some(corrected))
}

fn refuse_intervals<T>(function: &str) -> Result<T> {
    not_impl_err!(
        "{function} cannot compare intervals here; use their seconds, as in extract(epoch FROM i)"
    )
}
