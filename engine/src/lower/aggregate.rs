//! Aggregates. DataFusion's partial and final phases become one.

use std::sync::Arc;

use datafusion::functions_aggregate::average::Avg;
use datafusion::functions_aggregate::count::Count;
use datafusion::functions_aggregate::min_max::{Max, Min};
use datafusion::functions_aggregate::sum::Sum;
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr::aggregate::AggregateFunctionExpr;
use datafusion::physical_plan::aggregates::{AggregateExec, AggregateMode};
use datafusion::physical_plan::sorts::sort::SortExec;
use lanesql_gpu_ops::{Aggregate, Expr, Grouping, Result};

use super::expr::{constant, lower_expr, lower_exprs};
use super::{exchanged, lower_input};
use crate::error::decline;
use crate::fragment::{Fragment, Node, Order, Plan};
use crate::udf::Reduce;

pub fn lower_aggregate(aggregate: &AggregateExec) -> Result<Fragment> {
    // An aggregate's own limit is only a hint: the sort or limit that it came from is still above.
    let first = first_phase(aggregate)?;
    if first.group_expr().has_grouping_set() {
        return Err(decline!("grouping sets have no kernel"));
    }
    let input = lower_input(first.input())?;
    let mut grouping = Grouping::new();
    let (mut keys, mut outputs) = (Vec::new(), Vec::new());
    for key in lower_exprs(first.group_expr().expr().iter().map(|(key, _)| key), &input.outputs)? {
        let column = grouping.key(&key)?;
        outputs.push(column.clone());
        keys.push((column, key));
    }
    for (call, filter) in first.aggr_expr().iter().zip(first.filter_expr()) {
        outputs.push(match call.fun().inner().downcast_ref::<Reduce>() {
            Some(reduce) => {
                let values = lower_exprs(&call.expressions(), &input.outputs)?;
                Expr::record(&grouping.reduce_by(&reduce.reducer, &values)?)?
            }
            None => grouping.aggregate(lower_call(call, filter.as_ref(), &input.outputs)?)?,
        });
    }
    Ok(Fragment {
        outputs,
        order: Order::Any,
        ..input.wrap(|input| Node::Aggregate(input, grouping, keys))
    })
}

/// The phase that reads the raw rows, for a phase that gives the final values.
fn first_phase<'a>(last: &'a AggregateExec) -> Result<&'a AggregateExec> {
    match last.mode() {
        AggregateMode::Single | AggregateMode::SinglePartitioned => return Ok(last),
        AggregateMode::Final | AggregateMode::FinalPartitioned => {}
        _ => return Err(decline!("a partial aggregate runs where its final phase does")),
    }
    let mut below = last.input();
    // A sort between the two gives the final phase an order, which is then owed.
    let sorted = |plan: &'a Plan| plan.downcast_ref::<SortExec>().map(SortExec::input);
    while let Some(input) = exchanged(below).or(sorted(below)).filter(|_| below.fetch().is_none()) {
        below = input;
    }
    let partial = below
        .downcast_ref::<AggregateExec>()
        .filter(|partial| *partial.mode() == AggregateMode::Partial);
    partial.ok_or_else(|| decline!("its input is not its own partial phase but {}", below.name()))
}

fn lower_call(
    call: &AggregateFunctionExpr,
    filter: Option<&Arc<dyn PhysicalExpr>>,
    inputs: &[Expr],
) -> Result<Aggregate> {
    let (function, name) = (call.fun().inner(), call.fun().name());
    let aggregate = match () {
        () if function.is::<Count>() => Aggregate::Count,
        () if function.is::<Sum>() => Aggregate::Sum,
        () if function.is::<Avg>() => Aggregate::Average,
        () if function.is::<Min>() => Aggregate::Min,
        () if function.is::<Max>() => Aggregate::Max,
        () => return Err(decline!("aggregate {name} has no kernel")),
    };
    if call.is_distinct() && !function.is::<Min>() && !function.is::<Max>() {
        return Err(decline!("{name}(DISTINCT) has no kernel here"));
    }
    let [argument] = &call.expressions()[..] else {
        return Err(decline!("{name} has a kernel only for one argument"));
    };
    let value = lower_expr(argument, inputs)?;
    Ok(match filter {
        Some(filter) => {
            aggregate(lower_expr(filter, inputs)?.if_else(&value, &Expr::null(value.data_type())?)?)
        }
        None if function.is::<Count>()
            && constant(argument).is_some_and(|value| !value.is_null()) =>
        {
            Aggregate::CountRows
        }
        None => aggregate(value),
    })
}
