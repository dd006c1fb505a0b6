//! Window functions, in terms of a row's position in its partition.

use std::sync::Arc;

use datafusion::arrow::datatypes::DataType::{Float64, UInt64};
use datafusion::physical_expr::PhysicalSortExpr;
use datafusion::physical_expr::aggregate::AggregateFunctionExpr;
use datafusion::physical_expr::window::WindowExpr;
use datafusion::physical_plan::windows::WindowUDFExpr;
use lanesql_gpu_ops::Arithmetic::{Add, Divide, Multiply, Remainder, Subtract};
use lanesql_gpu_ops::{Bound, Comparison, Edge, Expr, Position, Result};

use super::expr::{Scope, as_type, constant, integer_constant};
use super::frames::Frames;
use super::{Context, aggregate, dataset, lower_input, order, pairs};
use crate::error::decline;
use crate::fragment::{Fragment, Node, Order};
use crate::plans::debug_output::{self, WindowFlags};
use crate::plans::{Plan, calendar_frames, window_calls};
use crate::udf::{Running, built_in};

/// `is_sorted` says whether DataFusion has the rows in the order of their partitions.
pub fn lower_window(
    input: &Plan,
    calls: &[Arc<dyn WindowExpr>],
    is_sorted: bool,
    context: Context,
) -> Result<Fragment> {
    let mut fragment = lower_input(input, context)?;
    let first = calls.first().ok_or_else(|| decline!("it has no function"))?;
    let promised = (!is_sorted).then(|| fragment.order.clone().required());
    let partitions = first.partition_by().iter().cloned().map(PhysicalSortExpr::new_default);
    if context.is_draft {
        let ordering = Vec::from_iter(partitions.chain(first.order_by().iter().cloned()));
        let (rows, keys) = order::with_keys(fragment, &ordering, context)?;
        let has_order = matches!(&rows.order, Order::Holds(own) if own.starts_with(&keys));
        fragment = if has_order || keys.is_empty() { rows } else { order::sorted(rows, keys) };
    } else if !is_sorted {
        let keys = order::sort_keys(&Vec::from_iter(partitions), &fragment)?;
        // The sort is stable, and the rows have the functions' own order already.
        fragment = order::sorted(order::in_required_order(fragment)?, keys);
    }
    let mut fragment = order::in_required_order(fragment)?;

    let scope = Scope::of(&fragment).hoisting(context);
    let (mut results, mut windows, mut reductions) = (Vec::new(), Vec::<Frames>::new(), Vec::new());
    for call in calls.iter().map(calendar_frames::as_planned) {
        if let Some(running) = function_of(&**call)
            .and_then(|function| function.fun().inner().downcast_ref::<Running>())
        {
            let (reduction, result) = dataset::lower_running(running, &**call, &scope)?;
            reductions.push(reduction);
            results.push(result);
            continue;
        }
        let frames = match windows.iter().position(|frames| frames.serve(&**call)) {
            Some(known) => &mut windows[known],
            None => windows.push_mut(Frames::new(&**call, &scope)?),
        };
        results.push(lower_call(&**call, frames, &scope)?);
    }
    let hoisted = scope.into_hoisted();
    fragment = fragment.after(hoisted);
    fragment.outputs.extend(results);
    fragment = windows.into_iter().try_fold(fragment, |rows, frames| frames.over(rows))?;
    for reduction in reductions {
        fragment = fragment.wrap(|input| Node::Running(input, Box::new(reduction)));
    }
    Ok(Fragment { order: promised.unwrap_or(fragment.order), ..fragment })
}

fn function_of(call: &dyn WindowExpr) -> Option<&WindowUDFExpr> {
    window_calls::function_of(call)?.as_any().downcast_ref()
}

fn lower_call(call: &dyn WindowExpr, frames: &mut Frames, scope: &Scope) -> Result<Expr> {
    if let Some(function) = window_calls::aggregate_of(call) {
        return lower_aggregate(call, function, frames, scope);
    }
    let function = function_of(call).ok_or_else(|| decline!("{} has no kernel", call.name()))?;
    let at = |position| frames.window.position(position);
    match built_in::window(function.fun())? {
        "row_number" => from_one(&at(Position::Row)?),
        "rank" => from_one(&at(Position::FirstPeer)?),
        "dense_rank" => from_one(&at(Position::PeerGroup)?),
        "percent_rank" => share(
            &at(Position::FirstPeer)?,
            &plus(&at(Position::End)?, -1)?.greatest(&1_i64.into())?,
        ),
        "cume_dist" => share(&at(Position::PastPeers)?, &at(Position::End)?),
        "ntile" if let tiles @ 1.. = number(function, 0)? => {
            from_one(&tile(&at(Position::Row)?, &at(Position::End)?, tiles)?)
        }
        "lag" | "lead" => shifted(function, frames, scope),
        "first_value" | "last_value" | "nth_value" | "nth_valid" => {
            let bounds = frames.bounds(call.get_window_frame(), scope)?;
            picked(function, bounds, frames, scope)
        }
        name => Err(decline!("window function {name} has no kernel")),
    }
}

fn lower_aggregate(
    call: &dyn WindowExpr,
    function: &AggregateFunctionExpr,
    frames: &mut Frames,
    scope: &Scope,
) -> Result<Expr> {
    if debug_output::has_filter(call) {
        return Err(decline!("FILTER in a window has a kernel only with lanesql's corrections"));
    }
    let (name, (start, end)) =
        (built_in::aggregate(function.fun())?, frames.bounds(call.get_window_frame(), scope)?);
    if pairs::is_of_pairs(name) {
        let add = |aggregate| frames.window.aggregate(aggregate, start, end);
        return pairs::lower(name, pairs::arguments(function, None, scope)?, add);
    }
    let value = aggregate::argument(function, None, scope)?;
    aggregate::lower_call(function, value, |mut aggregate, is_distinct| {
        if let Some(value) = aggregate.argument_mut().filter(|_| is_distinct) {
            if start != Bound::Unbounded {
                return Err(decline!(
                    "DISTINCT has a kernel only in a frame that starts with its partition"
                ));
            }
            *value = frames.without_repeats(value)?;
        }
        frames.window.aggregate(aggregate, start, end)
    })
}

/// `lag` and `lead`.
fn shifted(function: &WindowUDFExpr, frames: &mut Frames, scope: &Scope) -> Result<Expr> {
    let (name, flags, value) = (function.fun().name(), flags(function)?, value(function, scope)?);
    let is_backwards = (name == "lag") != flags.is_reversed;
    let offset = number(function, 1)? * if is_backwards { -1 } else { 1 };
    let position = match (flags.ignores_nulls, offset) {
        (false, _) => plus(&frames.window.position(Position::Row)?, offset)?,
        (true, -1) => {
            frames.valid_position(&value, Edge::End, (Bound::Unbounded, Bound::Rows(-1)))?
        }
        (true, 1) => {
            frames.valid_position(&value, Edge::Start, (Bound::Rows(1), Bound::Unbounded))?
        }
        _ => return Err(decline!("{name} with IGNORE NULLS has a kernel only for one step")),
    };
    let shifted = frames.window.value_at(&value, &position)?;
    let Some(default) = function.args().get(2) else { return Ok(shifted) };
    let default = constant(default)
        .ok_or_else(|| decline!("{name} has a kernel only for a constant default"))?;
    let default = default.cast_to(value.data_type()).and_then(|value| value.to_array());
    let default = Expr::literal(&default.map_err(|error| decline!("{error}"))?)?;
    is_between(&position, &0_i64.into(), &frames.window.position(Position::End)?)?
        .if_else(&shifted, &as_type(&default, value.data_type())?)
}

/// The functions that give the value in one row of a frame.
fn picked(
    function: &WindowUDFExpr,
    bounds: (Bound, Bound),
    frames: &mut Frames,
    scope: &Scope,
) -> Result<Expr> {
    let (name, flags, value) = (function.fun().name(), flags(function)?, value(function, scope)?);
    // It counts from 1, or back from -1.
    let nth = match name {
        "first_value" => 1,
        "last_value" => -1,
        _ => number(function, 1)? * if flags.is_reversed { -1 } else { 1 },
    };
    let position = match (flags.ignores_nulls || name == "nth_valid", nth) {
        (false, _) => {
            let (from, to) = frames.window.frame(bounds.0, bounds.1)?;
            let position = if nth > 0 { plus(&from, nth - 1)? } else { plus(&to, nth)? };
            position.only_if(&is_between(&position, &from, &to)?)?
        }
        (true, 1) => frames.valid_position(&value, Edge::Start, bounds)?,
        (true, -1) => frames.valid_position(&value, Edge::End, bounds)?,
        _ => {
            return Err(decline!(
                "IGNORE NULLS has a kernel only for a frame's first and last value"
            ));
        }
    };
    frames.window.value_at(&value, &position)
}

fn value(function: &WindowUDFExpr, scope: &Scope) -> Result<Expr> {
    scope.lower(
        function
            .args()
            .first()
            .ok_or_else(|| decline!("{} has no argument", function.fun().name()))?,
    )
}

/// The constant argument at `position`, which is 1 if it is left out.
fn number(function: &WindowUDFExpr, position: usize) -> Result<i64> {
    let number = function.args().get(position).map_or(Some(1), integer_constant);
    number
        .filter(|number| i32::try_from(*number).is_ok())
        .ok_or_else(|| decline!("{} has a kernel only for a constant", function.fun().name()))
}

fn flags(function: &WindowUDFExpr) -> Result<WindowFlags> {
    debug_output::window_flags(function)
        .ok_or_else(|| decline!("the flags of {} are unknown", function.fun().name()))
}

fn plus(position: &Expr, offset: i64) -> Result<Expr> {
    position.arithmetic(Add, &offset.into())
}

/// Its range is known to the device, so that converting it takes nothing.
fn from_one(position: &Expr) -> Result<Expr> {
    plus(&position.greatest(&0_i64.into())?, 1)?.convert(&UInt64)
}

fn share(part: &Expr, whole: &Expr) -> Result<Expr> {
    part.cast(&Float64)?.arithmetic(Divide, &whole.cast(&Float64)?)
}

fn is_between(position: &Expr, from: &Expr, to: &Expr) -> Result<Expr> {
    position
        .compare(Comparison::GreaterOrEqual, from)?
        .and(&position.compare(Comparison::Less, to)?)
}

/// Which of `count` tiles a row is in. The first ones have a row more than the rest.
fn tile(row: &Expr, rows: &Expr, count: i64) -> Result<Expr> {
    let (size, larger) =
        (rows.arithmetic(Divide, &count.into())?, rows.arithmetic(Remainder, &count.into())?);
    let is_in_larger =
        row.compare(Comparison::Less, &larger.arithmetic(Multiply, &plus(&size, 1)?)?)?;
    let later = row.arithmetic(Subtract, &larger)?.arithmetic(Divide, &size)?;
    is_in_larger.if_else(&row.arithmetic(Divide, &plus(&size, 1)?)?, &later)
}
