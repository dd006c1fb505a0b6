//! Three clauses of a window function.
//!
//! - DataFusion computes the argument of a call with a `FILTER` for the rows that do not pass too.
//! - With `IGNORE NULLS` it reads the whole frame for each row, which takes minutes for a million.
//! - Where a key and the offset of a `RANGE` frame together pass an integer type's bounds, its frame has other rows.

use datafusion::arrow::datatypes::DataType;
use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::logical_expr::expr::NullTreatment;
use datafusion::logical_expr::{
    Expr, LogicalPlan, WindowFrameBound, WindowFrameUnits, WindowFunctionDefinition, cast, lit,
    when,
};
use datafusion::optimizer::AnalyzerRule;
use lanesql_engine::own::{NTH_VALID, aggregate_name, window_name};

use super::expressions::{Scope, has_expr, is_constant, map_keeping_names, rewrite_nodes};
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

/// Holds any integer, with any offset.
const WIDE: DataType = DataType::Decimal128(21, 0);

/// Gives a window with such a frame a decimal for its key. All of a node's calls must have the same keys.
#[derive(Debug)]
pub struct WideRanges;

impl AnalyzerRule for WideRanges {
    fn name(&self) -> &str {
        "correct_ranges"
    }

    fn analyze(&self, plan: LogicalPlan, options: &ConfigOptions) -> Result<LogicalPlan> {
        rewrite_nodes(plan, |node| {
            if !matches!(node, LogicalPlan::Window(_)) || !has_expr(node, has_integer_range) {
                return Ok(None);
            }
            let scope = Scope::of(node, options);
            map_keeping_names(node.clone(), |expr| expr.transform_up(|part| widened(part, &scope)))
                .map(Some)
        })
    }
}

fn has_integer_range(expr: &Expr) -> bool {
    use WindowFrameBound::{Following, Preceding};
    let Expr::WindowFunction(call) = expr else { return false };
    let frame = &call.params.window_frame;
    let is_integer = |bound: &WindowFrameBound| matches!(bound, Preceding(offset) | Following(offset) if !offset.is_null() && offset.data_type().is_integer());
    frame.units == WindowFrameUnits::Range
        && (is_integer(&frame.start_bound) || is_integer(&frame.end_bound))
}

fn widened(expr: Expr, scope: &Scope) -> Result<Transformed<Expr>> {
    use WindowFrameBound::{Following, Preceding};
    let Expr::WindowFunction(mut call) = expr else { return Ok(Transformed::no(expr)) };
    let (order, frame) = (&mut call.params.order_by, &mut call.params.window_frame);
    if let Some(key) = order.first_mut()
        && scope.type_of(&key.expr)?.is_integer()
    {
        key.expr = cast(std::mem::take(&mut key.expr), WIDE);
        for bound in [&mut frame.start_bound, &mut frame.end_bound] {
            if let (Preceding(offset) | Following(offset), WindowFrameUnits::Range) =
                (bound, frame.units)
            {
                *offset = offset.cast_to(&WIDE)?;
            }
        }
    }
    Ok(Transformed::yes(Expr::WindowFunction(call)))
}
