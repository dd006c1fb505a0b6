//! Two clauses of a window function.
//!
//! - DataFusion computes the argument of a call with a `FILTER` for the rows that do not pass too.
//! - With `IGNORE NULLS` it reads the whole frame for each row, which takes minutes for a million.

use datafusion::arrow::datatypes::DataType;
use datafusion::logical_expr::expr::NullTreatment;
use datafusion::logical_expr::{Expr, WindowFunctionDefinition, cast, lit, when};
use lanesql_engine::own::{NTH_VALID, aggregate_name, window_name};

use super::expressions::{Scope, is_constant};
use crate::Result;

/// The aggregates that do not skip a row whose first argument is NULL.
const KEEP_NULLS: [&str; 4] = ["array_agg", "first_value", "last_value", "nth_value"];

/// The filter becomes a `CASE` around the first argument.
pub fn lazy_filter(expr: &Expr, _: &Scope) -> Result<Option<Expr>> {
    let Expr::WindowFunction(call) = expr else { return Ok(None) };
    let (WindowFunctionDefinition::AggregateUDF(function), Some(filter)) =
        (&call.fun, &call.params.filter)
    else {
        return Ok(None);
    };
    if call.params.args.is_empty()
        || aggregate_name(function).map_or(true, |name| KEEP_NULLS.contains(&name))
    {
        return Ok(None);
    }
    let mut lazy = call.clone();
    lazy.params.args[0] = when(Expr::clone(filter), call.params.args[0].clone()).end()?;
    lazy.params.filter = None;
    Ok(Some(Expr::WindowFunction(lazy)))
}

pub fn ignore_nulls(expr: &Expr, _: &Scope) -> Result<Option<Expr>> {
    let Expr::WindowFunction(call) = expr else { return Ok(None) };
    let (WindowFunctionDefinition::WindowUDF(function), Some(NullTreatment::IgnoreNulls)) =
        (&call.fun, call.params.null_treatment)
    else {
        return Ok(None);
    };
    let (value, nth) = match (window_name(function), &call.params.args[..]) {
        (Ok("first_value"), [value]) => (value, lit(1_i64)),
        (Ok("last_value"), [value]) => (value, lit(-1_i64)),
        (Ok("nth_value"), [value, nth]) if is_constant(nth) => {
            (value, cast(nth.clone(), DataType::Int64))
        }
        _ => return Ok(None),
    };
    let mut linear = call.clone();
    linear.fun = WindowFunctionDefinition::WindowUDF(NTH_VALID.clone());
    (linear.params.args, linear.params.null_treatment) = (vec![value.clone(), nth], None);
    Ok(Some(Expr::WindowFunction(linear)))
}
