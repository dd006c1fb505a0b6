//! Physical expressions.

mod conversions;
mod functions;
mod hoisting;
mod host;
mod intervals;
mod json;
mod lists;
mod math;
mod regex;
mod strings;
mod temporal;
mod vectors;

use std::cell::Cell;
use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::{DataType, Schema};
use datafusion::common::ScalarValue;
use datafusion::logical_expr::Operator;
use datafusion::physical_expr::scalar_subquery::ScalarSubqueryExpr;
use datafusion::physical_expr::{HigherOrderFunctionExpr, PhysicalExpr, ScalarFunctionExpr};
use datafusion::physical_plan::expressions::{
    BinaryExpr, CaseExpr, CastExpr, Column, DynamicFilterPhysicalExpr, InListExpr, IsNotNullExpr,
    IsNullExpr, LambdaVariable, LikeExpr, Literal, NegativeExpr, NotExpr, TryCastExpr,
};
use lanesql_gpu_ops::{Arithmetic, Bitwise, Comparison, Expr, Result, plain_type};

use crate::error::{decline, external};
use crate::fragment::{Fragment, Node};

pub type Physical = Arc<dyn PhysicalExpr>;

/// It bounds the recursion here, and the nesting of blocks in a kernel.
const MAX_DEPTH: usize = 128;

/// A longer `CASE` first finds which run of this many arms applies, so that it does not nest too deep.
const CASE_ARMS: usize = 32;

/// `expr` as the type that DataFusion gives it, which may only be another way to hold the same values.
pub fn as_type(expr: &Expr, data_type: &DataType) -> Result<Expr> {
    let (own, wanted) = (expr.data_type(), plain_type(data_type));
    let both = |test: fn(&DataType) -> bool| test(own) && test(wanted);
    if !(own == wanted || own.is_null() || both(DataType::is_string) || both(DataType::is_binary)) {
        return Err(decline!("{expr} would be {own} rather than {data_type}"));
    }
    expr.cast(data_type)
}

/// The columns that expressions read.
pub struct Scope<'a> {
    columns: &'a [Expr],
    /// Their types in DataFusion.
    pub schema: &'a Schema,
    /// Where they come from.
    sources: Vec<&'a Node>,
    depth: Cell<usize>,
    /// None if no column may be added before its expressions.
    hoisted: Option<hoisting::Hoisting>,
    /// The parameters of the lambdas around the expression, by name, outermost first.
    parameters: Vec<(&'a str, Expr)>,
}

impl<'a> Scope<'a> {
    pub fn new(columns: &'a [Expr], schema: &'a Schema, sources: Vec<&'a Node>) -> Self {
        Self {
            columns,
            schema,
            sources,
            depth: Cell::new(0),
            hoisted: None,
            parameters: Vec::new(),
        }
    }

    pub fn of(input: &'a Fragment) -> Self {
        Self::new(&input.outputs, &input.schema, vec![&input.root])
    }

    pub fn lower_all<'e>(
        &self,
        exprs: impl IntoIterator<Item = &'e Physical>,
    ) -> Result<Vec<Expr>> {
        exprs.into_iter().map(|expr| self.lower(expr)).collect()
    }

    pub fn lower(&self, expr: &Physical) -> Result<Expr> {
        let depth = self.depth.get();
        if depth == MAX_DEPTH {
            return Err(decline!("an expression is nested more than {MAX_DEPTH} deep"));
        }
        self.depth.set(depth + 1);
        let lowered = self.or_on_host(expr, || {
            self.with_kernels(expr).or_else(|reason| self.over_dictionary(expr).ok_or(reason))
        });
        self.depth.set(depth);
        lowered
    }

    fn type_of(&self, expr: &Physical) -> Result<DataType> {
        expr.data_type(self.schema).map_err(external)
    }

    fn with_kernels(&self, expr: &Physical) -> Result<Expr> {
        if let Some(column) = expr.downcast_ref::<Column>() {
            self.columns
                .get(column.index())
                .cloned()
                .ok_or_else(|| decline!("column {column} is not in the input"))
        } else if let Some(value) = constant(expr) {
            match value.is_null() {
                true => Expr::null(&value.data_type()),
                false => Expr::literal(&value.to_array().map_err(external)?),
            }
        } else if let Some(binary) = expr.downcast_ref::<BinaryExpr>() {
            self.binary(expr, binary)
        } else if let Some(list) = self.changed_list(expr) {
            list
        } else if let Some(not) = expr.downcast_ref::<NotExpr>() {
            self.lower(not.arg())?.not()
        } else if let Some(negative) = expr.downcast_ref::<NegativeExpr>() {
            self.lower(negative.arg())?.negate()
        } else if let Some(test) = expr.downcast_ref::<IsNullExpr>() {
            self.lower(test.arg())?.is_null()
        } else if let Some(test) = expr.downcast_ref::<IsNotNullExpr>() {
            self.lower(test.arg())?.is_null()?.not()
        } else if let Some(cast) = expr.downcast_ref::<CastExpr>() {
            self.cast(expr, cast.expr(), cast.cast_type(), cast.cast_options().safe)
        } else if let Some(cast) = expr.downcast_ref::<TryCastExpr>() {
            self.cast(expr, cast.expr(), cast.cast_type(), true)
        } else if let Some(case) = expr.downcast_ref::<CaseExpr>() {
            self.case(case, &self.type_of(expr)?)
        } else if let Some(list) = expr.downcast_ref::<InListExpr>() {
            let value = self.lower(list.expr())?;
            let items =
                list.list().iter().map(|item| as_type(&self.lower(item)?, value.data_type()));
            negated_if(list.negated(), value.in_list(&items.collect::<Result<Vec<_>>>()?)?)
        } else if let Some(like) = expr.downcast_ref::<LikeExpr>() {
            let found = self.like(like.expr(), like.pattern(), like.case_insensitive())?;
            negated_if(like.negated(), found)
        } else if let Some(call) = expr.downcast_ref::<ScalarFunctionExpr>() {
            as_type(&self.function(expr, call)?, call.return_type())
        } else if let Some(call) = expr.downcast_ref::<HigherOrderFunctionExpr>() {
            self.higher_order(call)
        } else if let Some(variable) = expr.downcast_ref::<LambdaVariable>() {
            let found = self.parameters.iter().rfind(|(name, _)| *name == variable.name());
            found.map(|(_, value)| value.clone()).ok_or_else(|| decline!("{expr} is not in scope"))
        } else if expr.is::<DynamicFilterPhysicalExpr>() {
            // It only drops early what a join or a top-k above will drop anyway.
            Ok(true.into())
        } else if expr.is::<ScalarSubqueryExpr>() {
            subquery(expr.clone())
        } else {
            Err(decline!("{expr} has no kernel"))
        }
    }

    fn binary(&self, expr: &Physical, binary: &BinaryExpr) -> Result<Expr> {
        let op = *binary.op();
        if matches!(op, Operator::And | Operator::Or) {
            return self.connective(
                &chain(binary),
                if op == Operator::And { Expr::and } else { Expr::or },
            );
        }
        if let Some(lowered) =
            self.string_operator(binary).or_else(|| self.interval_operator(expr, binary))
        {
            return lowered;
        }
        if let Some(op) = comparison(op) {
            return match self.is_interval(binary.left()) {
                true => self.compare_intervals(expr, binary, op),
                false => self.lower(binary.left())?.compare(op, &self.lower(binary.right())?),
            };
        }
        let (left, right) = (self.lower(binary.left())?, self.lower(binary.right())?);
        match op {
            Operator::Plus => left.arithmetic(Arithmetic::Add, &right),
            Operator::Minus if temporal::is_date(left.data_type()) => {
                temporal::days_between(&left, &right)
            }
            Operator::Minus => left.arithmetic(Arithmetic::Subtract, &right),
            Operator::Multiply => left.arithmetic(Arithmetic::Multiply, &right),
            Operator::Divide => left.arithmetic(Arithmetic::Divide, &right),
            Operator::Modulo => left.arithmetic(Arithmetic::Remainder, &right),
            Operator::BitwiseAnd => left.bitwise(Bitwise::And, &right),
            Operator::BitwiseOr => left.bitwise(Bitwise::Or, &right),
            Operator::BitwiseXor => left.bitwise(Bitwise::Xor, &right),
            Operator::BitwiseShiftLeft => left.bitwise(Bitwise::ShiftLeft, &right),
            Operator::BitwiseShiftRight => left.bitwise(Bitwise::ShiftRight, &right),
            Operator::IsNotDistinctFrom => left.is_not_distinct_from(&right),
            Operator::IsDistinctFrom => left.is_not_distinct_from(&right)?.not(),
            _ => Err(decline!("operator {op} has no kernel")),
        }
    }

    /// A long chain of `AND`s or `OR`s becomes a balanced tree with its operands in the same order.
    fn connective(
        &self,
        operands: &[&Physical],
        connect: fn(&Expr, &Expr) -> Result<Expr>,
    ) -> Result<Expr> {
        if let [only] = operands {
            return self.lower(only);
        }
        let (front, back) = operands.split_at(operands.len() / 2);
        connect(&self.connective(front, connect)?, &self.connective(back, connect)?)
    }

    fn case(&self, case: &CaseExpr, data_type: &DataType) -> Result<Expr> {
        let subject = case.expr().map(|subject| self.lower(subject)).transpose()?;
        let mut arms = Vec::<(Expr, Expr)>::new();
        let branch = |expr| as_type(&self.lower(expr)?, data_type);
        for (when, then) in case.when_then_expr() {
            let arm = self.under(none_holds(&arms), || {
                let mut condition = self.lower(when)?;
                if let Some(subject) = &subject {
                    condition = subject.compare_totally(Comparison::Equal, &condition)?;
                }
                let then = self.under([(condition.clone(), true)].into_iter(), || branch(then))?;
                Result::<_>::Ok((condition, then))
            });
            arms.push(arm?);
        }
        let otherwise = || case.else_expr().map_or_else(|| Expr::null(data_type), branch);
        let mut result = self.under(none_holds(&arms), otherwise)?;
        let is_long = arms.len() > CASE_ARMS;
        for arms in arms.rchunks(CASE_ARMS) {
            let (rest, mut any) = (result.clone(), None::<Expr>);
            if is_long {
                result = Expr::null(data_type)?;
            }
            for (condition, then) in arms.iter().rev() {
                result = condition.if_else(then, &result)?;
                any = Some(any.map_or(Ok(condition.clone()), |later| condition.or(&later))?);
            }
            if let Some(any) = any.filter(|_| is_long) {
                result = any.if_else(&result, &rest)?;
            }
        }
        Ok(result)
    }

    fn cast(
        &self,
        expr: &Physical,
        operand: &Physical,
        to: &DataType,
        only_tries: bool,
    ) -> Result<Expr> {
        let value = self.lower(operand)?;
        let cast = if only_tries { value.try_cast(to) } else { value.cast(to) }?;
        match plain_type(to) {
            // DataFusion has its own words for this overflow.
            DataType::Timestamp(..)
                if value.data_type().is_temporal() && !only_tries && cast.can_fail() =>
            {
                let tried = value.try_cast(to)?;
                self.failing_if(expr, &[(operand, &value)], &tried, &tried.is_null()?)
                    .map(|cast| conversions::shown_as_cast(cast, &value, false))
            }
            _ if value.data_type().is_string() && !to.is_string() => {
                self.or_per_entry(expr, &[(operand, &value)], cast)
            }
            _ => Ok(cast),
        }
    }
}

/// The guards under which none of the arms of a `CASE` is taken.
fn none_holds(arms: &[(Expr, Expr)]) -> impl Iterator<Item = (Expr, bool)> {
    arms.iter().map(|(condition, _)| (condition.clone(), false))
}

/// Whether it computes something, and is not a column, a constant or a subquery's value.
fn is_operation(expr: &Physical) -> bool {
    expr.is::<ScalarFunctionExpr>() || !expr.children().is_empty()
}

fn comparison(op: Operator) -> Option<Comparison> {
    Some(match op {
        Operator::Eq => Comparison::Equal,
        Operator::NotEq => Comparison::NotEqual,
        Operator::Lt => Comparison::Less,
        Operator::LtEq => Comparison::LessOrEqual,
        Operator::Gt => Comparison::Greater,
        Operator::GtEq => Comparison::GreaterOrEqual,
        _ => return None,
    })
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

/// A constant integer of any type.
pub fn integer_constant(expr: &Physical) -> Option<i64> {
    let value = constant(expr).filter(|value| value.data_type().is_integer())?;
    value.cast_to(&DataType::Int64).ok()?.try_into().ok()
}

fn text_constant(expr: &Physical) -> Option<&str> {
    constant(expr)?.try_as_str().flatten()
}

fn negated_if(negated: bool, expr: Expr) -> Result<Expr> {
    if negated { expr.not() } else { Ok(expr) }
}
