//! `lpad` and `rpad` give an empty string for a negative length. DataFusion's panic if a column has one.

use std::sync::{Arc, LazyLock};

use datafusion::arrow::array::AsArray;
use datafusion::arrow::datatypes::{DataType, Int64Type};
use datafusion::logical_expr::{ColumnarValue, Expr};
use lanesql_engine::own::{Nulls, OwnScalar};

use super::expressions::{Function, Scope, stock_call};
use crate::Result;

/// A length, or zero if that is more.
pub static AT_LEAST_ZERO: Function = LazyLock::new(|| {
    OwnScalar::udf("at_least_zero", 0, Nulls::Strict, |call| {
        let lengths = call.args[0].to_array(call.number_rows)?;
        let lengths =
            lengths.as_primitive::<Int64Type>().unary::<_, Int64Type>(|length| length.max(0));
        Ok(ColumnarValue::Array(Arc::new(lengths)))
    })
});

pub fn never_negative(expr: &Expr, scope: &Scope) -> Result<Option<Expr>> {
    let (Expr::ScalarFunction(call), Some(("lpad" | "rpad", [_, length, ..]))) =
        (expr, stock_call(expr))
    else {
        return Ok(None);
    };
    let is_done = matches!(length, Expr::ScalarFunction(inner) if inner.func == *AT_LEAST_ZERO);
    if is_done || scope.type_of(length)? != DataType::Int64 {
        return Ok(None);
    }
    let mut call = call.clone();
    call.args[1] = AT_LEAST_ZERO.call(vec![length.clone()]);
    Ok(Some(Expr::ScalarFunction(call)))
}
