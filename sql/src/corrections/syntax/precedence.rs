//! sqlparser gives `IS DISTINCT FROM` all that follows it, so that `x IS DISTINCT FROM 1 AND p` compares
//! `x` with `1 AND p`. It also binds `||` as tightly as `*`, so that `'n' || x + 1` adds to a string.
//! Here the tree is turned to what the operators' precedence says.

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
    lift_concatenation(expr);
    lift_logic(expr);
}

fn take(expr: &mut Expr) -> Expr {
    std::mem::replace(expr, Expr::value(Value::Null))
}

/// `(a || b) + c` becomes `a || (b + c)`, and `a + (b || c)` becomes `(a + b) || c`, where the
/// brackets are not the statement's own.
fn lift_concatenation(expr: &mut Expr) {
    use BinaryOperator::*;
    let Expr::BinaryOp {
        left,
        op: Plus | Minus | Multiply | Divide | DuckIntegerDivide | Modulo,
        right,
    } = expr
    else {
        return;
    };
    let is_concatenation = |side: &Expr| matches!(side, Expr::BinaryOp { op: StringConcat, .. });
    let is_left = is_concatenation(left);
    let side = if is_left { left } else { right };
    if !is_concatenation(side) {
        return;
    }
    let mut concatenation = take(side);
    let inner = if is_left { right_operand } else { left_operand };
    let Some(middle) = inner(&mut concatenation) else { return };
    **side = take(middle);
    *middle = take(expr);
    lift_concatenation(middle);
    *expr = concatenation;
}

fn lift_logic(expr: &mut Expr) {
    let Some(own) = precedence(expr) else { return };
    let Some(right) = right_operand(expr) else { return };
    if precedence(right).is_none_or(|its| its > own) || left_operand(right).is_none() {
        return;
    }
    // `a op (b looser c)` becomes `(a op b) looser c`.
    let mut looser = take(right);
    let Some(middle) = left_operand(&mut looser) else { return };
    *right = take(middle);
    *middle = take(expr);
    lift_logic(middle);
    *expr = looser;
}
