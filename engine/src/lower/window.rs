//! Window functions, in terms of a row's position in its partition.

use std::sync::Arc;

use super::Dictionaries;
use crate::plans::debug_output;
use crate::udf::built_in;
use datafusion::arrow::datatypes::DataType::{Float64, UInt64};
use datafusion::common::ScalarValue;
use datafusion::logical_expr::{WindowFrame, WindowFrameBound, WindowFrameUnits};
use datafusion::physical_expr::PhysicalSortExpr;
use datafusion::physical_expr::window::{
    PlainAggregateWindowExpr, SlidingAggregateWindowExpr, StandardWindowExpr, WindowExpr,
};
use datafusion::physical_plan::windows::WindowUDFExpr;
use lanesql_gpu_ops::Arithmetic::{Add, Divide, Multiply, Remainder, Subtract};
use lanesql_gpu_ops::{Bound, Comparison, Expr, Position, Result, Window};

use super::expr::{Scope, as_type, constant, integer_constant};
use super::{aggregate, dataset, lower_input, order};
use crate::error::decline;
use crate::fragment::{Fragment, Node};
use crate::plans::Plan;
use crate::udf::Running;

/// `is_sorted` says whether DataFusion has the rows in the order of their partitions.
pub fn lower_window(
    input: &Plan,
    calls: &[Arc<dyn WindowExpr>],
    is_sorted: bool,
    dictionaries: Dictionaries,
) -> Result<Fragment> {
    let mut fragment = lower_input(input, dictionaries)?;
    let first = calls.first().ok_or_else(|| decline!("it has no function"))?;
    let promised = (!is_sorted).then(|| fragment.order.clone().required());
    if !is_sorted {
        let partitions = first.partition_by().iter().cloned().map(PhysicalSortExpr::new_default);
        let keys = order::sort_keys(&Vec::from_iter(partitions), &fragment)?;
        // The sort is stable, and the rows have the functions' own order already.
        fragment = order::sorted(order::in_required_order(fragment)?, keys);
    }
    let mut fragment = order::in_required_order(fragment)?;

    let scope = Scope::of(&fragment);
    let (mut results, mut windows, mut reductions) =
        (Vec::new(), Vec::<(_, Window)>::new(), Vec::new());
    for call in calls {
        if let Some(running) = function_of(&**call)
            .and_then(|function| function.fun().inner().downcast_ref::<Running>())
        {
            let (reduction, result) = dataset::lower_running(running, &**call, &scope)?;
            reductions.push(reduction);
            results.push(result);
            continue;
        }
        // Calls share a node if one order serves them all, but may tell peers by fewer of its keys.
        let keys = (call.partition_by(), call.order_by());
        let window = match windows.iter().position(|(known, _)| *known == keys) {
            Some(known) => &mut windows[known].1,
            None => {
                let order = scope.lower_all(keys.1.iter().map(|key| &key.expr))?;
                &mut windows.push_mut((keys, Window::new(&scope.lower_all(keys.0)?, &order)?)).1
            }
        };
        results.push(lower_call(&**call, window, &scope)?);
    }
    fragment.outputs.extend(results);
    for (_, window) in windows {
        fragment = fragment.wrap(|input| Node::Window(input, Box::new(window)));
    }
    for reduction in reductions {
        fragment = fragment.wrap(|input| Node::Running(input, Box::new(reduction)));
    }
    Ok(Fragment { order: promised.unwrap_or(fragment.order), ..fragment })
}

fn function_of(call: &dyn WindowExpr) -> Option<&WindowUDFExpr> {
    call.as_any()
        .downcast_ref::<StandardWindowExpr>()?
        .get_standard_func_expr()
        .as_any()
        .downcast_ref()
}

fn lower_call(call: &dyn WindowExpr, window: &mut Window, scope: &Scope) -> Result<Expr> {
    let (any, frame) = (call.as_any(), call.get_window_frame());
    let plain = any.downcast_ref().map(PlainAggregateWindowExpr::get_aggregate_expr);
    if let Some(function) =
        plain.or(any.downcast_ref().map(SlidingAggregateWindowExpr::get_aggregate_expr))
    {
        if debug_output::has_filter(call) {
            return Err(decline!("FILTER in a window has no kernel"));
        }
        let (start, end) = bounds(frame)?;
        return aggregate::lower_call(
            function,
            aggregate::argument(function, None, scope)?,
            |aggregate, is_distinct| match is_distinct {
                true => Err(decline!("DISTINCT in a window has no kernel")),
                false => window.aggregate(aggregate, start, end),
            },
        );
    }
    let function = function_of(call).ok_or_else(|| decline!("{} has no kernel", call.name()))?;
    let (name, arguments) = (built_in::window(function.fun())?, function.args());
    let number = |position: usize| {
        let number = arguments.get(position).map_or(Some(1), integer_constant);
        number
            .filter(|number| i32::try_from(*number).is_ok())
            .ok_or_else(|| decline!("{name} has a kernel only for a constant"))
    };
    let at = |position| window.position(position);
    match (name, arguments) {
        ("row_number", _) => from_one(&at(Position::Row)?),
        ("rank", _) => from_one(&at(Position::FirstPeer)?),
        ("dense_rank", _) => from_one(&at(Position::PeerGroup)?),
        ("percent_rank", _) => share(
            &at(Position::FirstPeer)?,
            &plus(&at(Position::End)?, -1)?.greatest(&1_i64.into())?,
        ),
        ("cume_dist", _) => share(&at(Position::PastPeers)?, &at(Position::End)?),
        ("ntile", _) if number(0)? > 0 => {
            from_one(&tile(&at(Position::Row)?, &at(Position::End)?, number(0)?)?)
        }
        ("lag" | "lead", [value, ..]) => {
            let offset =
                direction(function)? * if name == "lag" { -number(1)? } else { number(1)? };
            let (value, position) = (scope.lower(value)?, plus(&at(Position::Row)?, offset)?);
            let shifted = window.value_at(&value, &position)?;
            let Some(default) = arguments.get(2) else { return Ok(shifted) };
            let default = constant(default)
                .ok_or_else(|| decline!("{name} has a kernel only for a constant default"))?;
            let default = default.cast_to(value.data_type()).and_then(|value| value.to_array());
            let default = Expr::literal(&default.map_err(|error| decline!("{error}"))?)?;
            is_between(&position, &0_i64.into(), &window.position(Position::End)?)?
                .if_else(&shifted, &as_type(&default, value.data_type())?)
        }
        ("first_value" | "last_value" | "nth_value", [value, ..]) => {
            let ((start, end), direction) = (bounds(frame)?, direction(function)?);
            let (from, to) = window.frame(start, end)?;
            let position = match name {
                "first_value" => from.clone(),
                "last_value" => plus(&to, -1)?,
                _ if direction * number(1)? > 0 => plus(&from, direction * number(1)? - 1)?,
                _ => plus(&to, direction * number(1)?)?,
            };
            window.value_at(
                &scope.lower(value)?,
                &position.only_if(&is_between(&position, &from, &to)?)?,
            )
        }
        _ => Err(decline!("window function {name} has no kernel")),
    }
}

/// -1 if DataFusion has turned the function round to spare a sort, and otherwise 1.
fn direction(function: &WindowUDFExpr) -> Result<i64> {
    match debug_output::window_flags(function) {
        Some(flags) if !flags.ignores_nulls => Ok(if flags.is_reversed { -1 } else { 1 }),
        _ => Err(decline!("IGNORE NULLS has no kernel")),
    }
}

fn bounds(frame: &WindowFrame) -> Result<(Bound, Bound)> {
    let bound = |bound: &WindowFrameBound| match (bound, frame.units) {
        _ if bound.is_unbounded() => Ok(Bound::Unbounded),
        (WindowFrameBound::CurrentRow, WindowFrameUnits::Rows) => Ok(Bound::Rows(0)),
        (WindowFrameBound::CurrentRow, _) => Ok(Bound::Peers),
        (WindowFrameBound::Preceding(ScalarValue::UInt64(Some(rows))), WindowFrameUnits::Rows) => {
            Ok(Bound::Rows(-at_most_all(*rows)))
        }
        (WindowFrameBound::Following(ScalarValue::UInt64(Some(rows))), WindowFrameUnits::Rows) => {
            Ok(Bound::Rows(at_most_all(*rows)))
        }
        _ => Err(decline!("a {} frame with an offset has no kernel", frame.units)),
    };
    Ok((bound(&frame.start_bound)?, bound(&frame.end_bound)?))
}

fn at_most_all(rows: u64) -> i64 {
    rows.min(i32::MAX as u64) as i64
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
