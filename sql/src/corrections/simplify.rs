//! Keeps DataFusion's simplifier from the rewrites that change a result.
//!
//! | Rewrite | What it gets wrong |
//! |---|---|
//! | Merging `IN` lists | It forgets that the value may be NULL, and takes unequal items for unequal values |
//! | `s ~ '.*'`, `power(x, 0)`, `log(b, 1)`, `i ^ i` | It forgets NULL |
//! | A regular expression as `LIKE` | It leaves a backslash unescaped |
//! | `i & -i`, `-(i & j)` | It takes negation for a bitwise NOT |
//! | `n % 1` | It takes a decimal for a whole number |
//! | A Boolean `CASE` as `AND` and `OR` | It computes a branch for rows that do not take it |
//!
//! The operand that such a rewrite looks for is behind a [`shield`] while the simplifier runs.
//!
//! Upstream: apache/datafusion#24246 and #24380.

use datafusion::arrow::datatypes::DataType;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::logical_expr::expr::InList;
use datafusion::logical_expr::{BinaryExpr, Case, Expr, LogicalPlan, Operator, lit};
use datafusion::optimizer::{OptimizerConfig, OptimizerRule};

use super::expressions::{Scope, has_expr, is_constant, map_keeping_names, may_fail, stock_call};
use super::opaque::{SHIELD, shield};
use super::times;
use crate::Result;

/// Runs `stock` with the operands that are at risk shielded.
pub fn rewrite(
    stock: &dyn OptimizerRule,
    node: LogicalPlan,
    config: &dyn OptimizerConfig,
) -> Result<Transformed<LogicalPlan>> {
    let simplified = if has_expr(&node, may_be_at_risk) {
        let is_condition = matches!(
            node,
            LogicalPlan::Filter(_) | LogicalPlan::Join(_) | LogicalPlan::TableScan(_)
        );
        // The rule may put a projection over an aggregate, and so move its expressions down.
        let is_aggregate = matches!(node, LogicalPlan::Aggregate(_));
        let shielded = map_keeping_names(node, |expr| shielded(expr, is_condition))?;
        stock.rewrite(shielded, config)?.map_data(|node| {
            let node = unshielded(node)?;
            Ok(if is_aggregate { node.data.map_children(unshielded)?.data } else { node.data })
        })?
    } else {
        stock.rewrite(node, config)?
    };
    simplified.transform_data(times::compare_in_own_unit)
}

fn may_be_at_risk(expr: &Expr) -> bool {
    matches!(expr, Expr::InList(_) | Expr::BinaryExpr(BinaryExpr { op: Operator::Or, .. }))
        || operand_at_risk(expr).is_some()
}

/// The position of the operand that would lead the simplifier astray, among those of `expr`.
fn operand_at_risk(expr: &Expr) -> Option<usize> {
    use Operator::*;
    let is_risky_pattern = |pattern: &Expr| {
        let text = pattern.as_literal().and_then(|pattern| pattern.try_as_str().flatten());
        text.is_none_or(|text| text == ".*" || text.contains(r"\\") || text.contains(r"\x"))
    };
    let is_bitwise = |expr: &Expr| {
        matches!(expr, Expr::BinaryExpr(BinaryExpr { op: BitwiseAnd | BitwiseOr | BitwiseXor, .. }))
    };
    match expr {
        Expr::BinaryExpr(BinaryExpr { left, op, right }) => match op {
            RegexMatch | RegexIMatch | RegexNotMatch | RegexNotIMatch => {
                is_risky_pattern(right).then_some(1)
            }
            BitwiseXor => Some(1),
            BitwiseAnd | BitwiseOr if matches!(**left, Expr::Negative(_)) => Some(0),
            BitwiseAnd | BitwiseOr if !is_constant(right) => Some(1),
            Modulo
                if !right.as_literal().is_some_and(|divisor| divisor.data_type().is_integer()) =>
            {
                Some(1)
            }
            _ => None,
        },
        Expr::Negative(value) => is_bitwise(value).then_some(0),
        _ => match stock_call(expr)? {
            ("regexp_like", [_, pattern, ..]) => is_risky_pattern(pattern).then_some(1),
            ("power" | "log", arguments) => Some(arguments.len() - 1),
            _ => None,
        },
    }
}

/// Where `is_condition`, all that matters is whether `expr` is true.
fn shielded(expr: Expr, is_condition: bool) -> Result<Transformed<Expr>> {
    let op = if let Expr::BinaryExpr(binary) = &expr { Some(binary.op) } else { None };
    let is_connective = matches!(op, Some(Operator::And | Operator::Or));
    let at_risk = match op {
        // Equalities under OR become a list.
        Some(Operator::Or) if !is_condition => Some(1),
        _ => operand_at_risk(&expr),
    };
    let is_risky_list = matches!(&expr, Expr::InList(list) if !(is_condition && is_plain(list)));
    if (at_risk.is_some() || is_risky_list) && is_constant(&expr) {
        return Ok(Transformed::no(expr));
    }
    let mut positions = 0..;
    let expr = expr.map_children(|operand| {
        let operand = shielded(operand, is_condition && is_connective)?;
        Ok(if positions.next() == at_risk {
            Transformed::yes(shield(operand.data))
        } else {
            operand
        })
    })?;
    Ok(if is_risky_list { Transformed::yes(shield(expr.data)) } else { expr })
}

/// Whether merging it with another such list can only turn NULL into false.
fn is_plain(InList { list, negated, .. }: &InList) -> bool {
    let is_plain = |item: &Expr| {
        item.as_literal().is_some_and(|item| !item.is_null() && !item.data_type().is_floating())
    };
    !negated && list.iter().all(is_plain)
}

fn unshielded(node: LogicalPlan) -> Result<Transformed<LogicalPlan>> {
    let remove = |expr: Expr| match expr {
        Expr::ScalarFunction(mut call) if call.func == *SHIELD => {
            Ok(Transformed::yes(call.args.remove(0)))
        }
        other => Ok(Transformed::no(other)),
    };
    node.map_expressions(|expr| expr.transform_up(remove))
}

/// The simplifier leaves `CASE true WHEN ...` alone.
pub fn lazy_case(expr: &Expr, scope: &Scope) -> Result<Option<Expr>> {
    let Expr::Case(case @ Case { expr: None, when_then_expr, else_expr }) = expr else {
        return Ok(None);
    };
    let arms = when_then_expr.iter().flat_map(|(when, then)| [when, then]);
    // The first condition is computed for every row anyway.
    let guards = arms.skip(1).chain(else_expr).any(|lazy| may_fail(lazy));
    let applies = guards && scope.type_of(expr)? == DataType::Boolean;
    Ok(applies.then(|| Expr::Case(Case { expr: Some(Box::new(lit(true))), ..case.clone() })))
}
