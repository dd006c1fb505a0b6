//! `date_bin` of timestamps in any unit. DataFusion's works in nanoseconds, and gives NULL past 2262.

use std::sync::LazyLock;

use chrono::{DateTime, Datelike, Months, NaiveDateTime};
use datafusion::arrow::array::{Array, AsArray};
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::{
    DataType, Int64Type, IntervalMonthDayNano, IntervalUnit, TimeUnit,
};
use datafusion::common::{ScalarValue, exec_datafusion_err};
use datafusion::functions::datetime::date_bin;
use datafusion::logical_expr::{ColumnarValue, Expr, ExprSchemable, ScalarFunctionArgs};
use lanesql_engine::own::{Nulls, OwnScalar};

use super::zones::ticks_per_second;
use crate::Result;
use crate::corrections::expressions::{Function, Scope, stock_call};

const SECOND: i128 = 1_000_000_000;

pub static DATE_BIN: Function =
    LazyLock::new(|| OwnScalar::udf("date_bin", 1, Nulls::Strict, invoke));

/// The origin in nanoseconds. DataFusion would otherwise cast the times to those too.
pub fn fine_origin(expr: &Expr, scope: &Scope) -> Result<Option<Expr>> {
    let Some(("date_bin", [stride, time, origin])) = stock_call(expr) else { return Ok(None) };
    Ok(match scope.type_of(origin)? {
        DataType::Timestamp(unit, zone) if unit != TimeUnit::Nanosecond => {
            let origin = origin
                .clone()
                .cast_to(&DataType::Timestamp(TimeUnit::Nanosecond, zone), &*scope.schema)?;
            Some(date_bin().call(vec![stride.clone(), time.clone(), origin]))
        }
        _ => None,
    })
}

fn invoke(mut call: ScalarFunctionArgs) -> Result<ColumnarValue> {
    let values = call.args[1].to_array(call.number_rows)?;
    call.args[1] = ColumnarValue::Array(values.clone());
    let stride = call.args[0].cast_to(&DataType::Interval(IntervalUnit::MonthDayNano), None)?;
    let origin = match call.args.get(2) {
        Some(ColumnarValue::Scalar(ScalarValue::TimestampNanosecond(Some(origin), _))) => *origin,
        _ => 0,
    };
    let stock = date_bin().invoke_with_args(call)?.into_array(values.len())?;
    let (
        ColumnarValue::Scalar(ScalarValue::IntervalMonthDayNano(Some(stride))),
        DataType::Timestamp(unit, _),
        true,
    ) = (stride, values.data_type(), stock.null_count() > values.null_count())
    else {
        return Ok(ColumnarValue::Array(stock));
    };
    let tick = SECOND / i128::from(ticks_per_second(*unit));
    let bin = |ticks: i64| {
        let start = start(i128::from(ticks) * tick, stride, origin.into());
        let start = start.and_then(|start| i64::try_from(start / tick).ok());
        start.ok_or_else(|| exec_datafusion_err!("Timestamp {ticks} out of range"))
    };
    let bins = cast(&values, &DataType::Int64)?
        .as_primitive::<Int64Type>()
        .try_unary::<_, Int64Type, _>(bin)?;
    Ok(ColumnarValue::Array(cast(&bins, values.data_type())?))
}

/// The start of the bin that `time` is in. All are in nanoseconds.
fn start(time: i128, stride: IntervalMonthDayNano, origin: i128) -> Option<i128> {
    if stride.months == 0 {
        let length = i128::from(stride.days) * 86_400 * SECOND + i128::from(stride.nanoseconds);
        return Some(time - (time - origin).checked_rem_euclid(length)?);
    }
    let month = |time: NaiveDateTime| time.year() * 12 + time.month0() as i32;
    let first = calendar(origin)?;
    let later = |months: i32| {
        let step = Months::new(months.unsigned_abs());
        let moved = if months < 0 {
            first.checked_sub_months(step)
        } else {
            first.checked_add_months(step)
        };
        Some(i128::from(moved?.and_utc().timestamp()) * SECOND + origin.rem_euclid(SECOND))
    };
    let elapsed = month(calendar(time)?) - month(first);
    let elapsed = elapsed - elapsed.rem_euclid(stride.months);
    later(elapsed)
        .filter(|&start| start <= time)
        .or_else(|| later(elapsed.checked_sub(stride.months)?))
}

fn calendar(time: i128) -> Option<NaiveDateTime> {
    Some(DateTime::from_timestamp(time.div_euclid(SECOND).try_into().ok()?, 0)?.naive_utc())
}
