//! Operations that DataFusion refuses for a dictionary, though it has them for the dictionary's values.

use datafusion::arrow::datatypes::DataType;
use datafusion::logical_expr::{Expr, Like, Operator, cast};

use super::expressions::{Scope, map_operands, stock_call};
use crate::Result;

pub fn unpack(expr: &Expr, scope: &Scope) -> Result<Option<Expr>> {
    use Operator::*;
    let is_refused =
        |operand: &Expr| matches!(scope.type_of(operand), Ok(DataType::Dictionary(..)));
    let applies = match expr {
        Expr::BinaryExpr(binary) => match binary.op {
            BitwiseAnd | BitwiseOr | BitwiseXor | BitwiseShiftLeft | BitwiseShiftRight => {
                is_refused(&binary.left) || is_refused(&binary.right)
            }
            LikeMatch | ILikeMatch | NotLikeMatch | NotILikeMatch => is_refused(&binary.right),
            RegexMatch | RegexIMatch | RegexNotMatch | RegexNotIMatch => is_refused(&binary.right),
            _ => false,
        },
        Expr::Like(Like { pattern, .. }) | Expr::SimilarTo(Like { pattern, .. }) => {
            is_refused(pattern)
        }
        Expr::Negative(value) => is_refused(value),
        _ => matches!(stock_call(expr), Some(("to_unixtime", [value, ..])) if is_refused(value)),
    };
    let unpacked = |operand: Expr| {
        Ok(match scope.type_of(&operand)? {
            DataType::Dictionary(_, values) => cast(operand, *values),
            _ => operand,
        })
    };
    applies.then(|| map_operands(expr, unpacked)).transpose()
}
