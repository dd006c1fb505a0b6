//! Intervals whose length is computed: `n * INTERVAL 1 DAY`, and `to_days(n)` and its kin.

use std::sync::{Arc, LazyLock};

use datafusion::arrow::array::{AsArray, IntervalMonthDayNanoArray};
use datafusion::arrow::compute::try_binary;
use datafusion::arrow::datatypes::{
    DataType, Float64Type, IntervalMonthDayNano, IntervalMonthDayNanoType,
};
use datafusion::arrow::error::ArrowError;
use datafusion::common::ScalarValue;
use datafusion::logical_expr::{ColumnarValue, Expr, ScalarFunctionArgs, lit};
use lanesql_engine::own::{Nulls, OwnScalar};

use super::{DAY, HOUR, MINUTE, SECOND, TIMESTAMP, Time};
use crate::Result;
use crate::corrections::expressions::Function;
use crate::functions::macros::{Call, Macro};

pub static PRODUCT: Macro = Macro::new("*", 2..=2, |call| {
    let factor = usize::from(matches!(call.types[0], DataType::Interval(_)));
    Ok(SCALE.call(vec![call.arg(1 - factor), call.number(factor, DataType::Float64)?]))
});

pub static MACROS: &[Macro] = &[
    Macro::new("to_years", 1..=1, |call| multiple(call, 12, 0, 0)),
    Macro::new("to_quarters", 1..=1, |call| multiple(call, 3, 0, 0)),
    Macro::new("to_months", 1..=1, |call| multiple(call, 1, 0, 0)),
    Macro::new("to_weeks", 1..=1, |call| multiple(call, 0, 7, 0)),
    Macro::new("to_days", 1..=1, |call| multiple(call, 0, 1, 0)),
    Macro::new("to_hours", 1..=1, |call| multiple(call, 0, 0, HOUR)),
    Macro::new("to_minutes", 1..=1, |call| multiple(call, 0, 0, MINUTE)),
    Macro::new("to_seconds", 1..=1, |call| multiple(call, 0, 0, SECOND)),
    Macro::new("to_milliseconds", 1..=1, |call| multiple(call, 0, 0, 1000)),
    Macro::new("to_microseconds", 1..=1, |call| multiple(call, 0, 0, 1)),
    Macro::new("date_add", 2..=2, |call| {
        let time = Time::of(call, 0)?;
        let gains_hours = time.data_type == DataType::Date32 && !call.types[1].is_integer();
        Ok(if gains_hours { time.cast(TIMESTAMP) } else { time }.value + call.arg(1))
    }),
];

fn multiple(call: &Call, months: i32, days: i32, microseconds: i64) -> Result<Expr> {
    let unit = ScalarValue::new_interval_mdn(months, days, microseconds * 1000);
    Ok(SCALE.call(vec![lit(unit), call.number(0, DataType::Float64)?]))
}

/// Takes an interval and a float.
pub static SCALE: Function =
    LazyLock::new(|| OwnScalar::udf("scale_interval", 0, Nulls::Strict, scale));

fn scale(call: ScalarFunctionArgs) -> Result<ColumnarValue> {
    let argument = |position: usize| call.args[position].to_array(call.number_rows);
    let products: IntervalMonthDayNanoArray = try_binary(
        argument(0)?.as_primitive::<IntervalMonthDayNanoType>(),
        argument(1)?.as_primitive::<Float64Type>(),
        |interval, factor| {
            let overflow = || format!("an interval cannot be multiplied by {factor}");
            scaled(interval, factor).ok_or_else(|| ArrowError::ArithmeticOverflow(overflow()))
        },
    )?;
    Ok(ColumnarValue::Array(Arc::new(products)))
}

/// A fraction of a month becomes days, of which it has 30, and a fraction of a day microseconds.
fn scaled(interval: IntervalMonthDayNano, factor: f64) -> Option<IntervalMonthDayNano> {
    let months = f64::from(interval.months) * factor;
    let days = f64::from(interval.days) * factor + months.fract() * 30.0;
    let microseconds = interval.nanoseconds as f64 / 1000.0 * factor + days.fract() * DAY as f64;
    factor.is_finite().then_some(IntervalMonthDayNano::new(
        (months as i64).try_into().ok()?,
        (days as i64).try_into().ok()?,
        (microseconds.round() as i64).checked_mul(1000)?,
    ))
}
