//! `date_trunc` of timestamps in any unit. DataFusion's works in nanoseconds, and fails past 2262.

use std::sync::LazyLock;

use chrono::{DateTime, Datelike, Days, NaiveDate, NaiveDateTime, Offset, TimeZone, Timelike};
use datafusion::arrow::array::AsArray;
use datafusion::arrow::array::timezone::Tz;
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::{DataType, Int64Type};
use datafusion::common::exec_datafusion_err;
use datafusion::functions::datetime::date_trunc;
use datafusion::logical_expr::{ColumnarValue, ScalarFunctionArgs};
use lanesql_engine::own::{Nulls, OwnScalar};

use super::zones::{UTC, offset_at, ticks_per_second};
use crate::Result;
use crate::corrections::expressions::Function;

pub static DATE_TRUNC: Function =
    LazyLock::new(|| OwnScalar::udf("date_trunc", 1, Nulls::Strict, invoke));

/// From a time to the start of its hour, its day, or the like.
type Start = fn(NaiveDateTime) -> Option<NaiveDateTime>;

fn start_of(unit: &str) -> Option<Start> {
    fn midnight(day: Option<NaiveDate>) -> Option<NaiveDateTime> {
        day?.and_hms_opt(0, 0, 0)
    }
    Some(match unit.to_lowercase().as_str() {
        "hour" => |time| time.date().and_hms_opt(time.hour(), 0, 0),
        "day" => |time| midnight(Some(time.date())),
        "week" => |time| {
            midnight(
                time.date()
                    .checked_sub_days(Days::new(time.weekday().num_days_from_monday().into())),
            )
        },
        "month" => |time| midnight(time.date().with_day(1)),
        "quarter" => {
            |time| midnight(NaiveDate::from_ymd_opt(time.year(), time.month0() / 3 * 3 + 1, 1))
        }
        "year" => |time| midnight(NaiveDate::from_ymd_opt(time.year(), 1, 1)),
        _ => return None,
    })
}

fn invoke(call: ScalarFunctionArgs) -> Result<ColumnarValue> {
    let start = match &call.args[0] {
        ColumnarValue::Scalar(unit) => unit.try_as_str().flatten().and_then(start_of),
        ColumnarValue::Array(_) => None,
    };
    // DataFusion cuts an array down by plain arithmetic where it can, which is fast and has no limit.
    let values = call.args[1].to_array(call.number_rows)?;
    let arguments = vec![call.args[0].clone(), ColumnarValue::Array(values.clone())];
    let stock = date_trunc().invoke_with_args(ScalarFunctionArgs { args: arguments, ..call });
    let (Err(_), Some(start), DataType::Timestamp(unit, zone)) =
        (&stock, start, values.data_type())
    else {
        return stock;
    };
    let (zone, per_second): (Tz, _) =
        (zone.as_deref().unwrap_or(UTC).parse()?, ticks_per_second(*unit));
    let truncate = |ticks: i64| {
        let utc = DateTime::from_timestamp(ticks.div_euclid(per_second), 0)?.naive_utc();
        let own_offset = zone.offset_from_utc_datetime(&utc).fix();
        let start = start(utc.checked_add_offset(own_offset)?)?;
        // Of a time that comes twice, it is the one under the value's own offset.
        let offset = match zone.offset_from_local_datetime(&start).earliest() {
            Some(earlier) if earlier.fix() == own_offset => own_offset.local_minus_utc().into(),
            _ => offset_at(zone, start),
        };
        (start.and_utc().timestamp() - offset).checked_mul(per_second)
    };
    let results = cast(&values, &DataType::Int64)?
        .as_primitive::<Int64Type>()
        .try_unary::<_, Int64Type, _>(|ticks| {
            truncate(ticks).ok_or_else(|| exec_datafusion_err!("Timestamp {ticks} out of range"))
        })?;
    Ok(ColumnarValue::Array(cast(&results, values.data_type())?))
}
