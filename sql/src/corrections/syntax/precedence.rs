//! sqlparser gives `IS DISTINCT FROM` all that follows it, so that `x IS DISTINCT FROM 1 AND p` compares
//! `x` with `1 AND p`. Here the tree is turned to what the operators' precedence says.

use sqlparser::ast::{BinaryOperator, Expr, UnaryOperator, Value};

/// The precedence of the operators that bind no tighter than `IS`. Brackets are a node of their own.
fn precedence(expr: &Expr) -> Option<u8> {
    use Expr::*;
    Some(match expr {
        BinaryOp { op: BinaryOperator::Or, .. } => 0,
        BinaryOp { op: BinaryOperator::And, .. } => 1,
        UnaryOp { op: UnaryOperator::Not, .. } => 2,
        IsDistinctFrom(..) | IsNotDistinctFrom(..) | IsNull(_) | IsNotNull(_) => 3,
        IsTrue(_) | IsNotTrue(_) | IsFalse(_) | IsNotFalse(_) | IsUnknown(_) | IsNotUnknown(_) => 3,
        _ => return None,
    })
}

fn left_operand(expr: &mut Expr) -> Option<&mut Expr> {
    use Expr::*;
    match expr {
        BinaryOp { left, .. } | IsDistinctFrom(left, _) | IsNotDistinctFrom(left, _) => Some(left),
        IsNull(left) | IsNotNull(left) | IsTrue(left) | IsNotTrue(left) => Some(left),
        IsFalse(left) | IsNotFalse(left) | IsUnknown(left) | IsNotUnknown(left) => Some(left),
        _ => None,
    }
}

fn right_operand(expr: &mut Expr) -> Option<&mut Expr> {
    use Expr::*;
    match expr {
        BinaryOp { right, .. }
        | IsDistinctFrom(_, right)
        | IsNotDistinctFrom(_, right)
        | UnaryOp { expr: right, .. } => Some(right),
        _ => None,
    }
}

/// Corrects an expression whose operands have been corrected.
pub fn correct(expr: &mut Expr) {
    let Some(own) = precedence(expr) else { return };
    let take = |expr: &mut Expr| std::mem::replace(expr, Expr::value(Value::Null));
    let Some(right) = right_operand(expr) else { return };
    if precedence(right).is_none_or(|its| its > own) || left_operand(right).is_none() {
        return;
    }
    // `a op (b looser c)` becomes `(a op b) looser c`.
    let mut looser = take(right);
    let Some(middle) = left_operand(&mut looser) else { return };
    *right = take(middle);
    *middle = take(expr);
    correct(middle);
    *expr = looser;
}
