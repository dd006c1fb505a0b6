//! Integer `+`, `-`, `*` and negation that overflow are an error. DataFusion wraps them.
//!
//! An operation whose operands' types rule an overflow out stays as it is. The device goes further, and
//! drops the check wherever the ranges of the data do. Sums are in [`aggregates`](super::aggregates).

use std::ops::RangeInclusive;
use std::sync::LazyLock;

use datafusion::arrow::compute::kernels::numeric;
use datafusion::arrow::datatypes::DataType;
use datafusion::common::ScalarValue;
use datafusion::logical_expr::{BinaryExpr, Expr, Operator, lit};
use datafusion::physical_expr_common::datum::apply;
use itertools::{Itertools, iproduct};
use lanesql_engine::own::{Nulls, OwnScalar};

use super::expressions::{Function, Scope};
use crate::Result;

macro_rules! checked {
    ($name:literal, $kernel:path) => {
        LazyLock::new(|| {
            OwnScalar::udf($name, 1, Nulls::Strict, |call| {
                apply(&call.args[0], &call.args[1], $kernel)
            })
        })
    };
}

pub static ADD: Function = checked!("checked_add", numeric::add);
pub static SUBTRACT: Function = checked!("checked_subtract", numeric::sub);
pub static MULTIPLY: Function = checked!("checked_multiply", numeric::mul);

pub type Range = RangeInclusive<i128>;

/// The values of an integer type.
pub fn range_of_type(data_type: &DataType) -> Option<Range> {
    let bits = 8 * data_type.primitive_width().filter(|_| data_type.is_integer())?;
    let lowest = if data_type.is_signed_integer() { -1 << (bits - 1) } else { 0 };
    Some(lowest..=lowest + (1 << bits) - 1)
}

pub fn contains(outer: &Range, inner: &Range) -> bool {
    outer.contains(inner.start()) && outer.contains(inner.end())
}

pub fn checked(expr: &Expr, scope: &Scope) -> Result<Option<Expr>> {
    let (function, left, right) = match expr {
        Expr::BinaryExpr(BinaryExpr { left, op: Operator::Plus, right }) => {
            (&ADD, Some(left), right)
        }
        Expr::BinaryExpr(BinaryExpr { left, op: Operator::Minus, right }) => {
            (&SUBTRACT, Some(left), right)
        }
        Expr::BinaryExpr(BinaryExpr { left, op: Operator::Multiply, right }) => {
            (&MULTIPLY, Some(left), right)
        }
        Expr::Negative(value) => (&SUBTRACT, None, value),
        _ => return Ok(None),
    };
    let data_type = scope.type_of(right)?;
    let Some(allowed) = range_of_type(&data_type) else { return Ok(None) };
    if range(expr, scope).is_some_and(|possible| contains(&allowed, &possible)) {
        return Ok(None);
    }
    let left = match left {
        Some(left) if scope.type_of(left)? != data_type => return Ok(None),
        Some(left) => Expr::clone(left),
        None => lit(ScalarValue::new_zero(&data_type)?),
    };
    Ok(Some(function.call(vec![left, Expr::clone(right)])))
}

/// The values that an integer expression could have, if nothing in it wrapped.
fn range(expr: &Expr, scope: &Scope) -> Option<Range> {
    let corners = |a: Range, b: Range, op: fn(i128, i128) -> Option<i128>| {
        let results =
            iproduct!([*a.start(), *a.end()], [*b.start(), *b.end()]).map(|(a, b)| op(a, b));
        let (lowest, highest) =
            results.collect::<Option<Vec<_>>>()?.into_iter().minmax().into_option()?;
        Some(lowest..=highest)
    };
    let of_its_type = || range_of_type(&scope.type_of(expr).ok()?);
    match expr {
        Expr::Literal(value, _) if value.data_type().is_integer() => {
            match value.cast_to(&DataType::Decimal128(20, 0)) {
                Ok(ScalarValue::Decimal128(Some(value), ..)) => Some(value..=value),
                _ => of_its_type(),
            }
        }
        Expr::Cast(cast) => of_its_type().map(|own| {
            range(&cast.expr, scope).filter(|inner| contains(&own, inner)).unwrap_or(own)
        }),
        Expr::Negative(value) => corners(0..=0, range(value, scope)?, i128::checked_sub),
        Expr::BinaryExpr(BinaryExpr { left, op, right }) => {
            let op = match op {
                Operator::Plus => i128::checked_add,
                Operator::Minus => i128::checked_sub,
                Operator::Multiply => i128::checked_mul,
                _ => return of_its_type(),
            };
            match (range(left, scope), range(right, scope)) {
                (Some(left), Some(right)) => corners(left, right, op),
                _ => of_its_type(),
            }
        }
        _ => of_its_type(),
    }
}
