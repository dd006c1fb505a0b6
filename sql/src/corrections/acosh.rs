//! `acosh` takes the largest floats, for which DataFusion's gives infinity.

use std::f64::consts::LN_2;
use std::sync::LazyLock;

use datafusion::arrow::array::AsArray;
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::{DataType, Float64Type};
use datafusion::logical_expr::{ColumnarValue, Expr};
use lanesql_engine::own::{Nulls, OwnScalar};

use super::expressions::{Function, Scope, stock_call};
use crate::Result;

/// From here on, `acosh(x)` is `ln(2x)` to the last bit.
const LARGE: f64 = 1e9;

pub static ACOSH: Function = LazyLock::new(|| {
    OwnScalar::udf("acosh", 0, Nulls::Strict, |call| {
        let doubles = cast(&call.args[0].to_array(call.number_rows)?, &DataType::Float64)?;
        let acosh = |x: f64| if x < LARGE { x.acosh() } else { x.ln() + LN_2 };
        let results = doubles.as_primitive::<Float64Type>().unary::<_, Float64Type>(acosh);
        Ok(ColumnarValue::Array(cast(&results, call.return_type())?))
    })
});

pub fn of_any_float(expr: &Expr, scope: &Scope) -> Result<Option<Expr>> {
    let Some(("acosh", [value])) = stock_call(expr) else { return Ok(None) };
    Ok(scope.type_of(value)?.is_floating().then(|| ACOSH.call(vec![value.clone()])))
}
