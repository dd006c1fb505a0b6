//! DataFusion leaves casts, brackets and subqueries out of a call's name, and so cannot have both `min(x)`
//! and `min(CAST(x AS VARCHAR))` in one `SELECT`, or group by both `t::DATE` and `t::TIME`. There each
//! such part is given its own text for a name.

use std::ops::ControlFlow;

use datafusion::common::DFSchema;
use datafusion::logical_expr::planner::{ExprPlanner, PlannerResult, RawBinaryExpr};
use itertools::Itertools;
use sqlparser::ast::{
    BinaryOperator, Expr, GroupByExpr, Select, SelectItem, Value, Visit, visit_expressions,
    visit_expressions_mut,
};

use crate::Result;
use crate::ast::binary;

/// An operator that no one can type. Its right side is the name of its left.
const NAMED: &str = "NAMED";

pub fn tell_apart(select: &mut Select, is_aggregate: impl Fn(&str) -> bool) {
    if !has_unnamed_part(&select.projection)
        && !has_unnamed_part(&select.having)
        && !has_unnamed_part(&select.group_by)
    {
        return;
    }
    let mut calls = Vec::new();
    let mut collect = |expr: &Expr| {
        if let Expr::Function(call) = expr
            && (call.over.is_some() || is_aggregate(&call.name.to_string().to_lowercase()))
        {
            calls.push(expr.clone());
        }
        ControlFlow::<()>::Continue(())
    };
    let _ = visit_expressions(&select.projection, &mut collect);
    let _ = visit_expressions(&select.having, &mut collect);
    let mut namesakes = namesakes_among(calls, stock_name);
    if let GroupByExpr::Expressions(keys, _) = &mut select.group_by {
        let written = keys.iter().map(|key| written_out(key, &select.projection)).collect_vec();
        // `ORDER BY` cannot repeat a key that has been renamed, so those of different tables are left alone.
        let of_keys = namesakes_among(written.clone(), qualified_name);
        // DataFusion would drop the name of an item that is given by position.
        for (key, written) in keys.iter_mut().zip(written) {
            if matches!(key, Expr::Value(_)) && of_keys.contains(&written) {
                *key = written;
            }
        }
        namesakes.extend(of_keys);
    }
    let _ = visit_expressions_mut(select, |expr| {
        if namesakes.contains(expr) {
            name_parts(expr);
        }
        ControlFlow::<()>::Continue(())
    });
}

/// Those of `exprs` that have another's name, and can be given their own.
fn namesakes_among(exprs: Vec<Expr>, name: fn(&Expr) -> String) -> Vec<Expr> {
    let groups = exprs.into_iter().unique().into_group_map_by(name).into_values();
    groups.filter(|group| group.len() > 1).flatten().filter(has_unnamed_part).collect()
}

/// The item that a key of `GROUP BY` may mean by its position or its alias, or else the key itself.
fn written_out(key: &Expr, items: &[SelectItem]) -> Expr {
    let text = key.to_string();
    let item = items.iter().zip(1..).find_map(|(item, position): (_, usize)| match item {
        SelectItem::UnnamedExpr(expr) | SelectItem::ExprWithAlias { expr, .. }
            if text == position.to_string() =>
        {
            Some(expr)
        }
        SelectItem::ExprWithAlias { expr, alias } if text == alias.to_string() => Some(expr),
        _ => None,
    });
    item.unwrap_or(key).clone()
}

fn is_subquery(expr: &Expr) -> bool {
    matches!(
        expr,
        Expr::InSubquery { .. }
            | Expr::Exists { .. }
            | Expr::Subquery(_)
            | Expr::AnyOp { .. }
            | Expr::AllOp { .. }
    )
}

fn is_unnamed(expr: &Expr) -> bool {
    matches!(expr, Expr::Cast { .. } | Expr::Nested(_) | Expr::AtTimeZone { .. })
        || is_subquery(expr)
}

fn has_unnamed_part(node: &impl Visit) -> bool {
    visit_expressions(node, |expr| {
        if is_unnamed(expr) { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    })
    .is_break()
}

/// Expressions with the same name in DataFusion have the same one here.
pub fn stock_name(call: &Expr) -> String {
    let mut call = call.clone();
    let _ = visit_expressions_mut(&mut call, |part| {
        if let Expr::CompoundIdentifier(words) = part {
            *part = Expr::Identifier(words[words.len() - 1].clone());
        }
        ControlFlow::<()>::Continue(())
    });
    qualified_name(&call)
}

/// The same, where each column is always written in one way.
fn qualified_name(call: &Expr) -> String {
    let mut call = call.clone();
    let _ = visit_expressions_mut(&mut call, |part| {
        match part {
            Expr::Cast { expr, .. }
            | Expr::Nested(expr)
            | Expr::AtTimeZone { timestamp: expr, .. } => *part = *expr.clone(),
            _ if is_subquery(part) => *part = Expr::value(Value::Null),
            _ => {}
        }
        ControlFlow::<()>::Continue(())
    });
    call.to_string().to_lowercase()
}

fn name_parts(call: &mut Expr) {
    let _ = visit_expressions_mut(call, |part| {
        // The subquery of `ANY`, which has just been named, has to stay as it was.
        if let Expr::AnyOp { right, .. } | Expr::AllOp { right, .. } = part
            && let Expr::BinaryOp { left: subquery, op: BinaryOperator::Custom(op), .. } = &**right
            && op == NAMED
            && matches!(**subquery, Expr::Subquery(_))
        {
            *right = subquery.clone();
        }
        if is_unnamed(part) {
            let text = Expr::value(Value::SingleQuotedString(part.to_string()));
            *part = binary(part.clone(), &BinaryOperator::Custom(NAMED.to_owned()), text);
        }
        ControlFlow::<()>::Continue(())
    });
}

/// Plans the operator that [`tell_apart`] has put into a statement.
#[derive(Debug)]
pub struct NamedParts;

impl ExprPlanner for NamedParts {
    fn plan_binary_op(
        &self,
        raw: RawBinaryExpr,
        _: &DFSchema,
    ) -> Result<PlannerResult<RawBinaryExpr>> {
        Ok(match (&raw.op, raw.right.as_literal()) {
            (BinaryOperator::Custom(op), Some(name)) if op == NAMED => {
                PlannerResult::Planned(raw.left.alias(name.to_string()))
            }
            _ => PlannerResult::Original(raw),
        })
    }
}
