//! After `SET TimeZone`, a timestamp of any zone is read on the session's clock, as in DuckDB.
//! Until then a column is read on the clock of the zone that its file gives it.

use datafusion::arrow::datatypes::DataType;
use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::logical_expr::{
    Cast, Expr, ExprSchemable, LogicalPlan, LogicalPlanBuilder, TryCast, WindowFrameBound,
    WindowFrameUnits, cast,
};
use datafusion::optimizer::AnalyzerRule;

use crate::Result;
use crate::corrections::expressions::{
    Expressions, Scope, has_expr, map_keeping_names, map_operands, rewrite_nodes, stock_call,
};

/// The type with the session's zone, if it is a timestamp of another.
fn rezoned(data_type: &DataType, options: &ConfigOptions) -> Option<DataType> {
    match (data_type, options.execution.time_zone.as_deref()?) {
        (DataType::Timestamp(unit, Some(own)), zone) if **own != *zone => {
            Some(DataType::Timestamp(*unit, Some(zone.into())))
        }
        _ => None,
    }
}

pub fn on_session_clock(plan: LogicalPlan, options: &ConfigOptions) -> Result<LogicalPlan> {
    if options.execution.time_zone.is_none() {
        return Ok(plan);
    }
    let plan = rewrite_nodes(plan, |node| with_rezoned_frames(node, options))?;
    Expressions { name: "use_session_zone", corrections: &[with_session_zone] }
        .analyze(plan, options)
}

/// The days and months of a `RANGE` frame are the session's too. All of a node's calls must have the same keys.
fn with_rezoned_frames(node: &LogicalPlan, options: &ConfigOptions) -> Result<Option<LogicalPlan>> {
    if !matches!(node, LogicalPlan::Window(_)) || !has_expr(node, has_range_offset) {
        return Ok(None);
    }
    let scope = Scope::of(node, options);
    let rezone = |expr: Expr| {
        let Expr::WindowFunction(mut call) = expr else { return Ok(Transformed::no(expr)) };
        if let Some(key) = call.params.order_by.first_mut()
            && let Some(to) = rezoned(&scope.type_of(&key.expr)?, options)
        {
            key.expr = cast(std::mem::take(&mut key.expr), to);
        }
        Ok(Transformed::yes(Expr::WindowFunction(call)))
    };
    map_keeping_names(node.clone(), |expr| expr.transform_up(rezone)).map(Some)
}

fn has_range_offset(expr: &Expr) -> bool {
    let Expr::WindowFunction(call) = expr else { return false };
    let frame = &call.params.window_frame;
    let is_offset =
        |bound: &WindowFrameBound| *bound != WindowFrameBound::CurrentRow && !bound.is_unbounded();
    frame.units == WindowFrameUnits::Range
        && (is_offset(&frame.start_bound) || is_offset(&frame.end_bound))
}

/// Whether a zone is needed to get a value of this type from an instant, or to compare or add the two.
fn needs_zone(other: &DataType) -> bool {
    use DataType::*;
    other.is_string()
        || matches!(
            other,
            Date32 | Date64 | Time32(_) | Time64(_) | Timestamp(_, None) | Interval(_)
        )
}

fn with_session_zone(expr: &Expr, scope: &Scope) -> Result<Option<Expr>> {
    let has_operand = |test: &dyn Fn(&DataType) -> bool| {
        let mut found = false;
        expr.apply_children(|operand| {
            found |= test(&scope.type_of(operand)?);
            Ok(TreeNodeRecursion::Continue)
        })?;
        Result::<_>::Ok(found)
    };
    let reads_clock = match expr {
        Expr::Cast(Cast { field, .. }) | Expr::TryCast(TryCast { field, .. }) => {
            needs_zone(field.data_type())
        }
        Expr::BinaryExpr(_) | Expr::Between(_) | Expr::InList(_) => has_operand(&needs_zone)?,
        _ => matches!(stock_call(expr), Some(("date_part" | "date_trunc" | "to_char", _))),
    };
    if !reads_clock || !has_operand(&|its| rezoned(its, scope.options).is_some())? {
        return Ok(None);
    }
    let moved = map_operands(expr, |operand| {
        Ok(match rezoned(&scope.type_of(&operand)?, scope.options) {
            Some(to) => cast(operand, to),
            None => operand,
        })
    })?;
    // The plan above was made for the type that it had.
    moved.cast_to(&scope.type_of(expr)?, &*scope.schema).map(Some)
}

/// A query whose timestamps have the session's zone, if one is set, and any other plan as it is.
pub fn shown_in_session_zone(plan: LogicalPlan, options: &ConfigOptions) -> Result<LogicalPlan> {
    let schema = plan.schema().clone();
    let has_other_zone =
        schema.fields().iter().any(|it| rezoned(it.data_type(), options).is_some());
    if !has_other_zone || matches!(plan, LogicalPlan::Ddl(_) | LogicalPlan::Statement(_)) {
        return Ok(plan);
    }
    let columns = schema.iter().map(|(table, field)| {
        let column = Expr::from((table, field));
        match rezoned(field.data_type(), options) {
            Some(to) => cast(column, to).alias_qualified(table.cloned(), field.name()),
            None => column,
        }
    });
    LogicalPlanBuilder::from(plan).project(columns)?.build()
}
