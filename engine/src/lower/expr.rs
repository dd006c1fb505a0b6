//! Physical expressions.

use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::{DataType, Schema};
use datafusion::common::ScalarValue;
use datafusion::functions::datetime::date_part::DatePartFunc;
use datafusion::functions::unicode::substr::SubstrFunc;
use datafusion::logical_expr::Operator;
use datafusion::physical_expr::scalar_subquery::ScalarSubqueryExpr;
use datafusion::physical_expr::{PhysicalExpr, ScalarFunctionExpr};
use datafusion::physical_plan::expressions::{
    BinaryExpr, CaseExpr, CastExpr, Column, InListExpr, IsNotNullExpr, IsNullExpr, LikeExpr,
    Literal, NegativeExpr, NotExpr, TryCastExpr,
};
use lanesql_gpu_ops::{Arithmetic, Comparison, DatePart, Expr, Result};

use crate::error::{decline, external};
use crate::udf::Recorded;

type Physical = Arc<dyn PhysicalExpr>;

/// It bounds the recursion here, and the nesting of blocks in a kernel.
const MAX_DEPTH: usize = 128;

/// `expr`, where column `i` of its input is `inputs[i]`.
pub fn lower_expr(expr: &Physical, inputs: &[Expr]) -> Result<Expr> {
    Lowering { inputs, depth: 0 }.lower(expr)
}

pub fn lower_exprs<'a>(
    exprs: impl IntoIterator<Item = &'a Physical>,
    inputs: &[Expr],
) -> Result<Vec<Expr>> {
    exprs.into_iter().map(|expr| lower_expr(expr, inputs)).collect()
}

/// `expr` as the type that DataFusion gives it, which may only be another of the string types.
pub fn as_type(expr: &Expr, data_type: &DataType) -> Result<Expr> {
    if expr.data_type() != data_type && !(expr.data_type().is_string() && data_type.is_string()) {
        return Err(decline!("{expr} would be {} rather than {data_type}", expr.data_type()));
    }
    expr.cast(data_type)
}

#[derive(Clone, Copy)]
struct Lowering<'a> {
    inputs: &'a [Expr],
    depth: usize,
}

impl Lowering<'_> {
    fn lower(mut self, expr: &Physical) -> Result<Expr> {
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            return Err(decline!("an expression is nested more than {MAX_DEPTH} deep"));
        }
        if let Some(column) = expr.downcast_ref::<Column>() {
            self.inputs
                .get(column.index())
                .cloned()
                .ok_or_else(|| decline!("column {column} is not in the input"))
        } else if let Some(value) = constant(expr) {
            Expr::literal(&value.to_array().map_err(external)?)
        } else if let Some(binary) = expr.downcast_ref::<BinaryExpr>() {
            self.binary(binary)
        } else if let Some(not) = expr.downcast_ref::<NotExpr>() {
            self.lower(not.arg())?.not()
        } else if let Some(negative) = expr.downcast_ref::<NegativeExpr>() {
            self.lower(negative.arg())?.negate()
        } else if let Some(test) = expr.downcast_ref::<IsNullExpr>() {
            self.lower(test.arg())?.is_null()
        } else if let Some(test) = expr.downcast_ref::<IsNotNullExpr>() {
            self.lower(test.arg())?.is_null()?.not()
        } else if let Some(cast) = expr.downcast_ref::<CastExpr>() {
            let convert = if cast.cast_options().safe { Expr::try_cast } else { Expr::cast };
            convert(&self.lower(cast.expr())?, cast.cast_type())
        } else if let Some(cast) = expr.downcast_ref::<TryCastExpr>() {
            self.lower(cast.expr())?.try_cast(cast.cast_type())
        } else if let Some(case) = expr.downcast_ref::<CaseExpr>() {
            self.case(case)
        } else if let Some(list) = expr.downcast_ref::<InListExpr>() {
            let items: Vec<_> =
                list.list().iter().map(|item| self.lower(item)).collect::<Result<_>>()?;
            negated_if(list.negated(), self.lower(list.expr())?.in_list(&items)?)
        } else if let Some(like) = expr.downcast_ref::<LikeExpr>() {
            self.like(like)
        } else if let Some(call) = expr.downcast_ref::<ScalarFunctionExpr>() {
            as_type(&self.function(expr, call)?, call.return_type())
        } else if expr.is::<ScalarSubqueryExpr>() {
            subquery(expr.clone())
        } else {
            Err(decline!("{expr} has no kernel"))
        }
    }

    fn binary(self, binary: &BinaryExpr) -> Result<Expr> {
        let op = *binary.op();
        if matches!(op, Operator::And | Operator::Or) {
            return self.connective(
                &chain(binary),
                if op == Operator::And { Expr::and } else { Expr::or },
            );
        }
        let (left, right) = (self.lower(binary.left())?, self.lower(binary.right())?);
        match op {
            Operator::Plus => left.arithmetic(Arithmetic::Add, &right),
            Operator::Minus => left.arithmetic(Arithmetic::Subtract, &right),
            Operator::Multiply => left.arithmetic(Arithmetic::Multiply, &right),
            Operator::Divide => left.arithmetic(Arithmetic::Divide, &right),
            Operator::Modulo => left.arithmetic(Arithmetic::Remainder, &right),
            Operator::Eq => left.compare(Comparison::Equal, &right),
            Operator::NotEq => left.compare(Comparison::NotEqual, &right),
            Operator::Lt => left.compare(Comparison::Less, &right),
            Operator::LtEq => left.compare(Comparison::LessOrEqual, &right),
            Operator::Gt => left.compare(Comparison::Greater, &right),
            Operator::GtEq => left.compare(Comparison::GreaterOrEqual, &right),
            Operator::IsNotDistinctFrom => left.is_not_distinct_from(&right),
            Operator::IsDistinctFrom => left.is_not_distinct_from(&right)?.not(),
            _ => Err(decline!("operator {op} has no kernel")),
        }
    }

    /// A long chain of `AND`s or `OR`s becomes a balanced tree with its operands in the same order.
    fn connective(
        self,
        operands: &[&Physical],
        connect: fn(&Expr, &Expr) -> Result<Expr>,
    ) -> Result<Expr> {
        if let [only] = operands {
            return self.lower(only);
        }
        let (front, back) = operands.split_at(operands.len() / 2);
        connect(&self.connective(front, connect)?, &self.connective(back, connect)?)
    }

    fn case(self, case: &CaseExpr) -> Result<Expr> {
        // A NULL branch may have no type of its own.
        let branch = |expr: &Physical| match constant(expr) {
            Some(ScalarValue::Null) => Ok(None),
            _ => self.lower(expr).map(Some),
        };
        let subject = case.expr().map(|subject| self.lower(subject)).transpose()?;
        let mut result = case.else_expr().map(branch).transpose()?.flatten();
        for (when, then) in case.when_then_expr().iter().rev() {
            let mut condition = self.lower(when)?;
            if let Some(subject) = &subject {
                condition = subject.compare(Comparison::Equal, &condition)?;
            }
            result = match (branch(then)?, result) {
                (None, None) => None,
                (Some(then), None) => {
                    Some(condition.if_else(&then, &Expr::null(then.data_type())?)?)
                }
                (None, Some(rest)) => {
                    Some(condition.if_else(&Expr::null(rest.data_type())?, &rest)?)
                }
                (Some(then), Some(rest)) => Some(condition.if_else(&then, &rest)?),
            };
        }
        result.ok_or_else(|| decline!("a CASE that is always NULL has no type"))
    }

    fn like(self, like: &LikeExpr) -> Result<Expr> {
        match text_constant(like.pattern()) {
            _ if like.case_insensitive() => Err(decline!("ILIKE has no kernel")),
            Some(pattern) => negated_if(like.negated(), self.lower(like.expr())?.like(pattern)?),
            None => Err(decline!("LIKE has a kernel only for a constant pattern")),
        }
    }

    /// Functions are known by their implementation: a user's own `substr` is not DataFusion's.
    fn function(self, expr: &Physical, call: &ScalarFunctionExpr) -> Result<Expr> {
        if let Some(recorded) = call.fun().inner().downcast_ref::<Recorded>() {
            let arguments = call.args().iter().map(|argument| self.lower(argument));
            return recorded.lambda.apply(&arguments.collect::<Result<Vec<_>>>()?);
        }
        let integer = |expr| match constant(expr) {
            Some(&ScalarValue::Int64(Some(value))) if value > i64::MIN => Ok(value),
            _ => Err(decline!("substr has a kernel only for constant positions")),
        };
        let is_substr = ScalarFunctionExpr::try_downcast_func::<SubstrFunc>(&**expr).is_some();
        let is_date_part = ScalarFunctionExpr::try_downcast_func::<DatePartFunc>(&**expr).is_some();
        match call.args() {
            [text, start] if is_substr => self.lower(text)?.substring(integer(start)?, None),
            [text, start, count] if is_substr => {
                let count = integer(count)?
                    .try_into()
                    .map_err(|_| decline!("substr has a negative count"))?;
                self.lower(text)?.substring(integer(start)?, Some(count))
            }
            [part, date] if is_date_part => self.lower(date)?.date_part(
                match text_constant(part).map(str::to_lowercase).as_deref() {
                    Some("year") => DatePart::Year,
                    Some("quarter") => DatePart::Quarter,
                    Some("month") => DatePart::Month,
                    Some("day") => DatePart::Day,
                    _ => return Err(decline!("date_part({part}) has no kernel")),
                },
            ),
            _ => Err(decline!("function {} has no kernel", call.name())),
        }
    }
}

/// DataFusion runs a scalar subquery before the plan that uses it, but after this has been lowered.
fn subquery(expr: Physical) -> Result<Expr> {
    let no_rows = RecordBatch::new_empty(Arc::new(Schema::empty()));
    let data_type = expr.data_type(no_rows.schema_ref()).map_err(external)?;
    Expr::deferred(&data_type, move || {
        expr.evaluate(&no_rows).and_then(|value| value.into_array(1)).map_err(external)
    })
}

/// The operands of `binary` and of the operations like it that are nested in it, left to right.
fn chain(binary: &BinaryExpr) -> Vec<&Physical> {
    let (mut operands, mut pending) = (Vec::new(), vec![binary.right(), binary.left()]);
    while let Some(expr) = pending.pop() {
        match expr.downcast_ref::<BinaryExpr>() {
            Some(nested) if nested.op() == binary.op() => {
                pending.extend([nested.right(), nested.left()])
            }
            _ => operands.push(expr),
        }
    }
    operands
}

pub fn constant(expr: &Physical) -> Option<&ScalarValue> {
    expr.downcast_ref::<Literal>().map(Literal::value)
}

fn text_constant(expr: &Physical) -> Option<&str> {
    constant(expr)?.try_as_str().flatten()
}

fn negated_if(negated: bool, expr: Expr) -> Result<Expr> {
    if negated { expr.not() } else { Ok(expr) }
}
