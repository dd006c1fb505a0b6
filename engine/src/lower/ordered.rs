//! The aggregates whose result depends on the order of their rows.

use datafusion::arrow::compute::SortOptions;
use datafusion::physical_expr::aggregate::AggregateFunctionExpr;
use lanesql_gpu_ops::{Aggregate, Expr, Result, SortKey};

use super::expr::{Physical, Scope, constant};
use super::order::keys_in;
use crate::error::decline;
use crate::fragment::Order;

pub fn has_order(name: &str) -> bool {
    matches!(name, "first_value" | "last_value") || collects(name)
}

/// Whether its result has all of the values, rather than one.
pub fn collects(name: &str) -> bool {
    matches!(name, "string_agg" | "array_agg")
}

/// Rows that the call's own `ORDER BY` leaves tied are in the order of its `input`. `pass` gives a value as
/// the grouping's rows have it.
pub fn lower(
    call: &AggregateFunctionExpr,
    filter: Option<&Physical>,
    input: &Order,
    scope: &Scope,
    pass: &mut impl FnMut(Expr) -> Result<Expr>,
) -> Result<Aggregate> {
    let (name, arguments) = (call.fun().name(), call.expressions());
    let mut order = keys_in(scope, call.order_bys())?;
    // DataFusion may turn the keys round to share a sort. It then turns the result round too.
    if collects(name) && call.is_reversed() {
        order = order.iter().map(SortKey::reversed).collect();
    }
    match input {
        _ if call.is_distinct() && collects(name) => {}
        Order::Holds(keys) | Order::Required(Ok(keys)) => order.extend(keys.iter().cloned()),
        Order::Required(Err(why)) if order.is_empty() => return Err(decline!("{why}")),
        Order::Required(Err(_)) | Order::Any => {}
    }
    let mut value =
        scope.lower(arguments.first().ok_or_else(|| decline!("{name} has no argument"))?)?;
    let mut is_kept = filter.map_or(Ok(true.into()), |filter| scope.lower(filter))?;
    if call.ignore_nulls() {
        is_kept = is_kept.and(&value.is_null()?.not()?)?;
    }
    if name == "array_agg" {
        if call.is_distinct() && call.order_bys().iter().any(|key| key.expr.ne(&arguments[0])) {
            return Err(decline!("distinct values can be listed only in their own order"));
        }
        value = Expr::list(call.field().data_type(), &[value])?;
    }
    let is_plain = is_kept == true.into();
    let kept = if is_plain { value } else { value.only_if(&is_kept)? };
    let passed_key = |key: SortKey| Ok(SortKey::new(&pass(key.expr().clone())?, key.options()));
    let mut order = order.into_iter().map(passed_key).collect::<Result<Vec<_>>>()?;
    if name == "array_agg" {
        return Ok(Aggregate::Flattened(pass(kept)?, order));
    }
    if name == "string_agg" {
        let separator = arguments.get(1).and_then(constant);
        let separator = separator
            .ok_or_else(|| decline!("{name} has a kernel only for a constant separator"))?;
        let separator = separator.try_as_str().flatten().unwrap_or_default();
        return Ok(Aggregate::Joined(pass(kept)?, order, separator.to_owned()));
    }
    // The rows that are left out, and those that `pass` adds, go to the other end.
    let (is_first, is_kept) = (name == "first_value", pass(is_kept)?);
    if is_kept != true.into() {
        order.insert(0, SortKey::new(&is_kept, SortOptions::new(is_first, !is_first)));
    }
    let aggregate = if is_first { Aggregate::First } else { Aggregate::Last };
    Ok(aggregate(pass(kept)?, order))
}
