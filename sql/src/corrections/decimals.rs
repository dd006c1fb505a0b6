//! Decimal arithmetic whose result has more than 38 digits is an error. DataFusion lets it through as
//! long as it fits 128 bits, and then prints it without its last digit.
//!
//! An operation whose operands rule that out stays as it is, and so does one that only feeds a sum, which
//! has its own check. The same holds for the 76 digits of the widest decimals.
//!
//! And a number that is written out becomes a decimal by its digits. DataFusion goes by the nearest `DOUBLE`,
//! which is less than 1.005 for `1.005`, and lacks all digits after the seventeenth.

use std::sync::LazyLock;

use datafusion::arrow::array::{AsArray, PrimitiveArray};
use datafusion::arrow::datatypes::{
    DECIMAL128_MAX_PRECISION, DECIMAL256_MAX_PRECISION, DataType, Decimal128Type, Decimal256Type,
    DecimalType,
};
use datafusion::common::{ScalarValue, exec_err};
use datafusion::logical_expr::{
    BinaryExpr, Cast, ColumnarValue, Expr, LogicalPlan, Operator, TryCast, lit,
};
use lanesql_engine::own::{Nulls, OwnScalar, aggregate_name};

use super::expressions::{Function, Scope};
use crate::Result;

const LARGEST: i128 = 10_i128.pow(DECIMAL128_MAX_PRECISION as u32) - 1;

/// Its first argument, which must have no more digits than its type. Any others are the bounds of that.
pub static WITHIN: Function = LazyLock::new(|| {
    OwnScalar::udf("checked_decimal", 0, Nulls::Strict, |call| {
        let values = call.args[0].to_array(call.number_rows)?;
        match values.as_primitive_opt::<Decimal256Type>() {
            Some(wide) => check_digits(wide)?,
            None => check_digits(values.as_primitive::<Decimal128Type>())?,
        }
        Ok(ColumnarValue::Array(values))
    })
});

fn check_digits<T: DecimalType>(values: &PrimitiveArray<T>) -> Result<()> {
    let digits = T::MAX_PRECISION;
    if !values.iter().flatten().all(|value| T::is_valid_decimal_precision(value, digits)) {
        return exec_err!("decimal overflow: a result has more than {digits} digits");
    }
    Ok(())
}

/// The cast of a literal `DOUBLE` to a decimal. A long literal is [a cast of text](super::syntax).
pub fn of_literal(expr: &Expr, scope: &Scope) -> Result<Option<Expr>> {
    let (Expr::Cast(Cast { expr: value, field }) | Expr::TryCast(TryCast { expr: value, field })) =
        expr
    else {
        return Ok(None);
    };
    let digits = match selected(value, scope) {
        _ if !field.data_type().is_decimal() => return Ok(None),
        Expr::Literal(ScalarValue::Float64(Some(number)), _) => number.to_string().into(),
        Expr::Cast(Cast { expr: text, field })
            if let (Some(text @ ScalarValue::Utf8(_)), DataType::Float64) =
                (text.as_literal(), field.data_type()) =>
        {
            text.clone()
        }
        _ => return Ok(None),
    };
    Ok(ScalarValue::cast_to(&digits, field.data_type()).ok().map(lit))
}

/// What the `SELECT` just below has for `value`, if that is one of its columns, as in `INSERT ... SELECT`.
fn selected<'a>(value: &'a Expr, scope: &Scope<'a>) -> &'a Expr {
    let (Expr::Column(column), [LogicalPlan::Projection(list)]) = (value, &scope.inputs[..]) else {
        return value;
    };
    match list.schema.maybe_index_of_column(column).map(|position| &list.expr[position]) {
        Some(Expr::Alias(alias)) => &alias.expr,
        other => other.unwrap_or(value),
    }
}

pub fn checked(expr: &Expr, scope: &Scope) -> Result<Option<Expr>> {
    match expr {
        Expr::BinaryExpr(BinaryExpr {
            op: Operator::Plus | Operator::Minus | Operator::Multiply | Operator::Divide,
            ..
        }) => Ok(match scope.type_of(expr)? {
            DataType::Decimal128(all @ DECIMAL128_MAX_PRECISION, scale)
                if whole_digits(expr, scope)
                    .is_none_or(|whole| whole + i32::from(scale) > all.into()) =>
            {
                let bound = |value| lit(ScalarValue::Decimal128(Some(value), all, scale));
                Some(WITHIN.call(vec![expr.clone(), bound(-LARGEST), bound(LARGEST)]))
            }
            DataType::Decimal256(DECIMAL256_MAX_PRECISION, _) => {
                Some(WITHIN.call(vec![expr.clone()]))
            }
            _ => None,
        }),
        // The plan is being analyzed again.
        Expr::ScalarFunction(_) => {
            Ok(unchecked(expr).filter(|inner| unchecked(inner).is_some()).cloned())
        }
        Expr::AggregateFunction(call)
            if let (Ok("sum" | "avg"), [value]) =
                (aggregate_name(&call.func), &call.params.args[..])
                && let Some(value) = unchecked(value) =>
        {
            let mut call = call.clone();
            call.params.args = vec![value.clone()];
            Ok(Some(Expr::AggregateFunction(call)))
        }
        _ => Ok(None),
    }
}

/// What `expr` checks, if it is a check.
fn unchecked(expr: &Expr) -> Option<&Expr> {
    let Expr::ScalarFunction(call) = expr else { return None };
    call.args.first().filter(|_| call.func == *WITHIN)
}

/// The most digits before the point that a number can have.
fn whole_digits(expr: &Expr, scope: &Scope) -> Option<i32> {
    let of_its_type = || match scope.type_of(expr).ok()? {
        DataType::Decimal128(all, scale) => Some(i32::from(all) - i32::from(scale)),
        own => own.is_integer().then_some(20),
    };
    match expr {
        Expr::Literal(ScalarValue::Int64(Some(value)), _) => {
            Some(value.unsigned_abs().checked_ilog10().unwrap_or(0) as i32 + 1)
        }
        Expr::Cast(cast) => whole_digits(&cast.expr, scope).into_iter().chain(of_its_type()).min(),
        Expr::BinaryExpr(BinaryExpr { left, op, right }) => match op {
            Operator::Plus | Operator::Minus => {
                Some(whole_digits(left, scope)?.max(whole_digits(right, scope)?) + 1)
            }
            Operator::Multiply => Some(whole_digits(left, scope)? + whole_digits(right, scope)?),
            Operator::Divide if let Ok(DataType::Decimal128(_, scale)) = scope.type_of(right) => {
                Some(whole_digits(left, scope)? + i32::from(scale))
            }
            _ => of_its_type(),
        },
        _ => of_its_type(),
    }
}
