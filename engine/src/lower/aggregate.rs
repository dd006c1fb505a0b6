//! Aggregates. DataFusion's partial and final phases become one, where the plan has both.

use datafusion::arrow::datatypes::DataType;
use datafusion::common::ScalarValue;
use datafusion::physical_expr::aggregate::AggregateFunctionExpr;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::aggregates::{AggregateExec, AggregateMode};
use datafusion::physical_plan::sorts::sort::SortExec;
use lanesql_gpu_ops::{Aggregate, Bitwise, Expr, Grouping, Math, Result};

use super::Context;
use super::expr::{Physical, Scope, constant};
use super::sets::Sets;
use super::{exchanged, lower_input, ordered, pairs, phases};
use crate::error::{bug, decline, external};
use crate::fragment::{Fragment, Node, Order};
use crate::plans::Plan;
use crate::udf::Reduce;
use crate::udf::built_in;
use crate::udf::own::OwnAggregate;

pub fn lower_aggregate(aggregate: &AggregateExec, context: Context) -> Result<Fragment> {
    // An aggregate's own limit is only a hint: the sort or limit that it came from is still above.
    let Some(first) = first_phase(aggregate)? else {
        return lower_final_phase(aggregate, context);
    };
    let (input, groups) = (lower_input(first.input(), context)?, first.group_expr());
    let scope = Scope::of(&input).hoisting(context);
    let is_partial = *aggregate.mode() == AggregateMode::Partial;
    let values = scope.lower_all(groups.expr().iter().map(|(key, _)| key))?;
    let (mut finest, keys) = grouped_by(values.clone())?;
    let mut results = lower_calls(first, is_partial, &input, &scope, &mut finest, Ok)?;
    if !groups.has_grouping_set() {
        let hoisted = scope.into_hoisted();
        let outputs = [key_columns(&keys), results].concat();
        let grouped = input.after(hoisted).wrap(|input| Node::Aggregate(input, finest, keys));
        return Ok(Fragment { outputs, order: Order::Any, ..grouped });
    }

    // Where one set has all the keys, its groups stand in for the rows, which are often far more.
    let mut sets = Sets::new(groups.groups())?;
    let merges = sets.include_all_keys() && finest.can_be_merged();
    let (mut grouping, set_keys) =
        grouped_by(sets.keys(&if merges { key_columns(&keys) } else { values })?)?;
    let rows = if merges {
        grouping.merge(&finest, |column| sets.argument(column))?;
        let hoisted = scope.into_hoisted();
        input.after(hoisted).wrap(|input| Node::Aggregate(input, finest, keys))
    } else {
        let copied = |value: Option<Expr>| sets.argument(&value.unwrap_or(true.into())).map(Some);
        results = lower_calls(first, is_partial, &input, &scope, &mut grouping, copied)?;
        let hoisted = scope.into_hoisted();
        input.after(hoisted)
    };
    let mut outputs = key_columns(&set_keys);
    if let Some(number) = outputs.last_mut() {
        *number = sets.id(number, aggregate.schema().field(set_keys.len() - 1).data_type())?;
    }
    outputs.extend(results);
    let grouped = rows.wrap(|rows| Node::Aggregate(Box::new(sets.rows(rows)), grouping, set_keys));
    Ok(Fragment { outputs, order: Order::Any, ..grouped })
}

/// Adds the calls of a first phase to `grouping`, each on what `passed` makes of its [argument].
/// Gives their results or, if it `is_partial`, their states.
fn lower_calls(
    first: &AggregateExec,
    is_partial: bool,
    input: &Fragment,
    scope: &Scope,
    grouping: &mut Grouping,
    mut passed: impl FnMut(Option<Expr>) -> Result<Option<Expr>>,
) -> Result<Vec<Expr>> {
    let mut outputs = Vec::new();
    for (call, filter) in first.aggr_expr().iter().zip(first.filter_expr()) {
        if let Some(reduce) = call.fun().inner().downcast_ref::<Reduce>() {
            let values = scope.lower_all(&call.expressions())?;
            let row = grouping.reduce_by(&reduce.reducer, &values)?;
            outputs.extend(if is_partial { row } else { vec![Expr::record(&row)?] });
            continue;
        }
        if is_partial {
            let value = passed(argument(call, filter.as_ref(), scope)?)?;
            outputs.extend(phases::state(call, value, grouping)?);
            continue;
        }
        let mut add = |aggregate, is_distinct| match is_distinct {
            true => grouping.aggregate_distinct(aggregate),
            false => grouping.aggregate(aggregate),
        };
        let mut pass =
            |value| passed(Some(value))?.ok_or_else(|| bug("a value has not been passed on"));
        let name = built_in::aggregate(call.fun())?;
        outputs.push(if ordered::has_order(name) {
            let aggregate = ordered::lower(call, filter.as_ref(), &input.order, scope, &mut pass)?;
            add(aggregate, call.is_distinct() && ordered::collects(name))?
        } else if pairs::is_of_pairs(name) {
            let [y, x] = pairs::arguments(call, filter.as_ref(), scope)?;
            pairs::lower(name, [pass(y)?, pass(x)?], |aggregate| add(aggregate, false))?
        } else {
            lower_call(call, passed(argument(call, filter.as_ref(), scope)?)?, add)?
        });
    }
    Ok(outputs)
}

/// A final phase whose input is the keys and states that another process has made.
fn lower_final_phase(aggregate: &AggregateExec, context: Context) -> Result<Fragment> {
    let input = lower_input(aggregate.input(), context)?;
    let keys = aggregate.group_expr().expr().iter().map(|(key, _)| key);
    let (mut grouping, keys) = grouped_by(Scope::of(&input).lower_all(keys)?)?;
    let mut outputs = key_columns(&keys);
    let mut states = input.outputs.get(keys.len()..).unwrap_or_default();
    for call in aggregate.aggr_expr() {
        let width = call.state_fields().map_err(external)?.len();
        let state = states.split_off(..width).ok_or_else(|| decline!("its input lacks a state"))?;
        outputs.push(match call.fun().inner().downcast_ref::<Reduce>() {
            Some(reduce) => Expr::record(&grouping.reduce_by(&reduce.reducer, state)?)?,
            None => phases::merged(call, state, &mut grouping)?,
        });
    }
    let grouped = input.wrap(|input| Node::Aggregate(input, grouping, keys));
    Ok(Fragment { outputs, order: Order::Any, ..grouped })
}

/// A grouping by `keys`, and each one's column beside it.
fn grouped_by(keys: Vec<Expr>) -> Result<(Grouping, Vec<(Expr, Expr)>)> {
    let mut grouping = Grouping::new();
    let keys = keys.into_iter().map(|key| Ok((grouping.key(&key)?, key))).collect::<Result<_>>()?;
    Ok((grouping, keys))
}

fn key_columns(keys: &[(Expr, Expr)]) -> Vec<Expr> {
    keys.iter().map(|(column, _)| column.clone()).collect()
}

/// The phase that reads the raw rows, if that is `last` itself or comes just before it.
fn first_phase<'a>(last: &'a AggregateExec) -> Result<Option<&'a AggregateExec>> {
    match last.mode() {
        AggregateMode::Final | AggregateMode::FinalPartitioned => {}
        AggregateMode::PartialReduce => return Err(decline!("merging states has no kernel")),
        _ => return Ok(Some(last)),
    }
    let mut below = last.input();
    // A sort between the two gives the final phase an order, which is then required.
    let sorted = |plan: &'a Plan| plan.downcast_ref::<SortExec>().map(SortExec::input);
    while let Some(input) = exchanged(below).or(sorted(below)).filter(|_| below.fetch().is_none()) {
        below = input;
    }
    let partial = below.downcast_ref::<AggregateExec>();
    Ok(partial.filter(|partial| *partial.mode() == AggregateMode::Partial))
}

/// What a call aggregates, which is NULL where its filter rejects the row. None if it counts all rows.
pub fn argument(
    call: &AggregateFunctionExpr,
    filter: Option<&Physical>,
    scope: &Scope,
) -> Result<Option<Expr>> {
    let (name, arguments) = (built_in::aggregate(call.fun())?, call.expressions());
    let is_given = |argument: &Physical| constant(argument).is_some_and(|value| !value.is_null());
    let mut value = match (name, &arguments[..]) {
        ("count", _) if !call.is_distinct() && arguments.iter().all(is_given) => None,
        ("percentile_cont" | "approx_percentile_cont", [value, _]) | (_, [value]) => {
            Some(scope.lower(value)?)
        }
        ("count", [first, others @ ..]) if !call.is_distinct() => {
            let count_if_given =
                |value: Expr, other| value.only_if(&scope.lower(other)?.is_null()?.not()?);
            Some(others.iter().try_fold(scope.lower(first)?, count_if_given)?)
        }
        _ => return Err(decline!("{name} has no kernel for these arguments")),
    };
    if let Some(filter) = filter {
        value = Some(value.unwrap_or_else(|| true.into()).only_if(&scope.lower(filter)?)?);
    }
    Ok(value)
}

/// The result of a call on its [argument]. `add` takes an aggregate, and whether it is of distinct values.
pub fn lower_call(
    call: &AggregateFunctionExpr,
    value: Option<Expr>,
    add: impl FnOnce(Aggregate, bool) -> Result<Expr>,
) -> Result<Expr> {
    let name = built_in::aggregate(call.fun())?;
    let Some(value) = value else { return add(Aggregate::CountRows, false) };
    let aggregate = match name {
        "count" => Aggregate::Count(value),
        "sum" if is_checked_sum(call) => {
            Aggregate::CheckedSum(value, call.field().data_type().clone())
        }
        "sum" | "wrapping_sum" => Aggregate::Sum(value),
        "avg" => Aggregate::Average(value),
        "min" | "bool_and" => Aggregate::Min(value),
        "max" | "bool_or" => Aggregate::Max(value),
        "bit_and" => Aggregate::Bits(Bitwise::And, value),
        "bit_or" => Aggregate::Bits(Bitwise::Or, value),
        "bit_xor" => Aggregate::Bits(Bitwise::Xor, value),
        "var" | "stddev" => Aggregate::Variance(value),
        "var_pop" | "stddev_pop" => Aggregate::PopulationVariance(value),
        "median" => Aggregate::Median(value),
        "percentile_cont" if is_own(call) => Aggregate::Percentile(value, fraction(call)?),
        "percentile_cont" => Aggregate::CoarsePercentile(value, fraction(call)?),
        // An exact result is as good an estimate as any.
        "approx_distinct" => return add(Aggregate::Count(value), true)?.convert(&DataType::UInt64),
        "approx_median" | "approx_percentile_cont" => {
            let fraction = if name == "approx_median" { 0.5 } else { fraction(call)? };
            let exact =
                add(Aggregate::Percentile(value.cast(&DataType::Float64)?, fraction), false)?;
            return exact.cast(call.field().data_type());
        }
        _ => return Err(decline!("aggregate {name} has no kernel")),
    };
    let ignores_repeats = matches!(
        aggregate,
        Aggregate::Min(_) | Aggregate::Max(_) | Aggregate::Bits(Bitwise::And | Bitwise::Or, _)
    );
    let result = add(aggregate, call.is_distinct() && !ignores_repeats)?;
    if name.starts_with("stddev") { result.math(Math::Sqrt, None) } else { Ok(result) }
}

/// Whether it is lanesql's own sum of exact numbers, which fails where DataFusion's wraps.
pub fn is_checked_sum(call: &AggregateFunctionExpr) -> bool {
    is_own(call) && call.fun().name() == "sum" && !call.field().data_type().is_floating()
}

fn is_own(call: &AggregateFunctionExpr) -> bool {
    call.fun().inner().is::<OwnAggregate>()
}

fn fraction(call: &AggregateFunctionExpr) -> Result<f64> {
    let Some(&ScalarValue::Float64(Some(fraction @ 0.0..=1.0))) =
        call.expressions().get(1).and_then(constant)
    else {
        return Err(decline!("a percentile has a kernel only for a constant from 0 to 1"));
    };
    let descends = call.order_bys().first().is_some_and(|key| key.options.descending);
    Ok(if descends { 1.0 - fraction } else { fraction })
}
