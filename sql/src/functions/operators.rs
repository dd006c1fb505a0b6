//! Operators that DataFusion parses, but cannot compute.

use datafusion::common::{DFSchema, ScalarValue};
use datafusion::functions_nested::expr_fn::cosine_distance;
use datafusion::logical_expr::planner::{ExprPlanner, PlannerResult, RawBinaryExpr};
use datafusion::logical_expr::{Expr, ExprSchemable};
use sqlparser::ast::BinaryOperator::{
    Arrow, Custom, DuckIntegerDivide, LongArrow, Multiply, Spaceship,
};

use super::times::intervals;
use super::{json, lists};
use crate::Result;
use crate::corrections::syntax::ANY_ELEMENT;

#[derive(Debug)]
pub struct Operators;

impl ExprPlanner for Operators {
    fn plan_binary_op(
        &self,
        raw: RawBinaryExpr,
        schema: &DFSchema,
    ) -> Result<PlannerResult<RawBinaryExpr>> {
        let is_interval =
            |side: &Expr| matches!(side.as_literal(), Some(ScalarValue::IntervalMonthDayNano(_)));
        let RawBinaryExpr { op, left, right } = raw;
        Ok(PlannerResult::Planned(match op {
            Arrow => json::AS_JSON.function("->").call(vec![left, right]),
            LongArrow => json::AS_TEXT.function("->>").call(vec![left, right]),
            // `/` of integers is already a whole number here.
            DuckIntegerDivide => left / right,
            Multiply if is_interval(&left) || is_interval(&right) => {
                intervals::PRODUCT.function("*").call(vec![left, right])
            }
            // Of anything else, it is `IS NOT DISTINCT FROM`.
            Spaceship
                if left.get_type(schema).is_ok_and(|left| lists::element_of(&left).is_some()) =>
            {
                cosine_distance(left, right)
            }
            Custom(op) if op == ANY_ELEMENT => {
                lists::ANY_ELEMENT.function("any_element").call(vec![left, right])
            }
            op => return Ok(PlannerResult::Original(RawBinaryExpr { op, left, right })),
        }))
    }
}
