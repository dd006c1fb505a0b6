//! `mode` and `quantile_disc` as windows and plain aggregates, which spill and which the device has.
//!
//! The mode is the first value by how often it occurs. A quantile is the least value whose `cume_dist`
//! reaches the fraction.

use std::sync::Arc;

use datafusion::arrow::datatypes::DataType;
use datafusion::common::ScalarValue;
use datafusion::functions_aggregate::count::count_udaf;
use datafusion::functions_aggregate::expr_fn::{count, first_value, max, min};
use datafusion::functions_window::expr_fn::cume_dist;
use datafusion::logical_expr::expr::{AggregateFunction, WindowFunction};
use datafusion::logical_expr::{
    Aggregate, Expr, ExprFunctionExt, ExprSchemable, LogicalPlan, LogicalPlanBuilder, cast, ident,
    lit, when,
};
use itertools::Itertools;

use super::tally::{MODE, QUANTILE};
use crate::Result;
use crate::corrections::expressions::{columns_of, rewrite_nodes};

const VALUE: &str = "__value";
const COUNT: &str = "__count";

pub fn without_tallies(plan: LogicalPlan) -> Result<LogicalPlan> {
    rewrite_nodes(plan, |node| {
        let LogicalPlan::Aggregate(aggregate) = node else { return Ok(None) };
        let Aggregate { group_expr: keys, aggr_expr: calls, .. } = aggregate;
        if !calls.iter().any(|call| tally(call).is_some())
            || keys.iter().any(|key| matches!(key, Expr::GroupingSet(_)))
            || keys.iter().chain(calls).any(Expr::is_volatile)
        {
            return Ok(None);
        }
        match &calls[..] {
            [only] if let Some(mode) = tally(only).filter(|call| call.func == *MODE) => {
                by_groups(aggregate, mode).map(Some)
            }
            _ => by_windows(aggregate).map(Some),
        }
    })
}

fn tally(call: &Expr) -> Option<&AggregateFunction> {
    match call {
        Expr::AggregateFunction(call) if call.func == *MODE || call.func == *QUANTILE => Some(call),
        _ => None,
    }
}

/// The call's value, which is NULL in the rows that its filter leaves out.
fn value_of(call: &AggregateFunction, input: &LogicalPlan) -> Result<Expr> {
    let mut value = call.params.args[0].clone();
    if let DataType::Dictionary(_, values) = value.get_type(input.schema())? {
        value = cast(value, *values);
    }
    match &call.params.filter {
        Some(filter) => when(Expr::clone(filter), value).end(),
        None => Ok(value),
    }
}

fn commonest(value: Expr, count: Expr) -> Result<Expr> {
    let order = vec![count.sort(false, false), value.clone().sort(true, false)];
    first_value(value.clone(), Vec::new()).order_by(order).filter(value.is_not_null()).build()
}

fn named_as(original: &Expr, call: Expr) -> Expr {
    call.alias(original.schema_name().to_string())
}

/// A lone mode needs no sort: it groups by the value too, and then by the keys alone.
fn by_groups(aggregate: &Aggregate, mode: &AggregateFunction) -> Result<LogicalPlan> {
    let value = value_of(mode, &aggregate.input)?.alias(VALUE);
    let keys = aggregate.group_expr.iter().cloned().chain([value]).collect();
    let counts = vec![count(lit(1_i64)).alias(COUNT)];
    let counted =
        LogicalPlan::Aggregate(Aggregate::try_new(aggregate.input.clone(), keys, counts)?);
    let mut keys = columns_of(&counted);
    keys.truncate(keys.len() - 2);
    let mode = named_as(&aggregate.aggr_expr[0], commonest(ident(VALUE), ident(COUNT))?);
    Aggregate::try_new(Arc::new(counted), keys, vec![mode]).map(LogicalPlan::Aggregate)
}

fn by_windows(aggregate: &Aggregate) -> Result<LogicalPlan> {
    let mut windows = Vec::new();
    let name = |position: usize| format!("__tally_{position}");
    // The quantiles of one value share their window.
    let mut column_of = |window: Expr| {
        let known = windows.iter().position(|known| *known == window);
        ident(name(known.unwrap_or_else(|| {
            windows.push(window);
            windows.len() - 1
        })))
    };
    let keys_and = |last: Expr| {
        let keys = aggregate.group_expr.iter().map(|key| key.clone().unalias());
        keys.chain([last]).unique().collect_vec()
    };
    let mut calls = Vec::new();
    for original in &aggregate.aggr_expr {
        let Some(call) = tally(original) else {
            calls.push(original.clone());
            continue;
        };
        let value = value_of(call, &aggregate.input)?;
        let plain = if let [_, fraction, descends] = &call.params.args[..] {
            let ascends = descends.as_literal() == Some(&ScalarValue::Boolean(Some(false)));
            let share = cume_dist()
                .partition_by(keys_and(value.clone().is_null()))
                .order_by(vec![value.clone().sort(ascends, false)]);
            let extreme = if ascends { min(value) } else { max(value) };
            extreme.filter(column_of(share.build()?).gt_eq(fraction.clone())).build()?
        } else {
            let count = Expr::from(WindowFunction::new(count_udaf(), vec![lit(1_i64)]));
            commonest(value.clone(), column_of(count.partition_by(keys_and(value)).build()?))?
        };
        calls.push(named_as(original, plain));
    }
    let mut input = LogicalPlanBuilder::from(aggregate.input.clone());
    for (position, window) in windows.into_iter().enumerate() {
        input = input.window([window.alias(name(position))])?;
    }
    Aggregate::try_new(Arc::new(input.build()?), aggregate.group_expr.clone(), calls)
        .map(LogicalPlan::Aggregate)
}
