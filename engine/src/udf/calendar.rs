//! Adds months and days to a zoned time. Arrow's own addition fails where they end in the hour in which the
//! clocks change.

use std::sync::{Arc, LazyLock};

use chrono::{DateTime, Months, NaiveDateTime, Offset, TimeDelta, TimeZone};
use datafusion::arrow::array::timezone::Tz;
use datafusion::arrow::array::{AsArray, Int64Array};
use datafusion::arrow::compute::{self, try_binary};
use datafusion::arrow::datatypes::{
    DataType, Int64Type, IntervalMonthDayNano, IntervalMonthDayNanoType, IntervalUnit, TimeUnit,
};
use datafusion::arrow::error::ArrowError;
use datafusion::common::internal_err;
use datafusion::logical_expr::{ColumnarValue, ScalarUDF};

use super::own::{Nulls, OwnScalar};

/// The zone of a session that has been given none.
pub const UTC: &str = "+00:00";

/// Whether `zone` is a name of that zone.
pub fn is_utc(zone: &str) -> bool {
    matches!(zone, UTC | "UTC" | "Etc/UTC")
}

/// Whether it is the type of a time in a named zone, which may have summer time.
pub fn has_changing_offset(data_type: &DataType) -> bool {
    matches!(data_type, DataType::Timestamp(_, Some(zone)) if !is_utc(zone) && !zone.starts_with(['+', '-']))
}

/// How many of `unit` make a second.
pub fn ticks_per_second(unit: TimeUnit) -> i64 {
    match unit {
        TimeUnit::Second => 1,
        TimeUnit::Millisecond => 1_000,
        TimeUnit::Microsecond => 1_000_000,
        TimeUnit::Nanosecond => 1_000_000_000,
    }
}

/// The seconds by which `zone` is ahead of UTC when its clocks show `local`.
///
/// As in PostgreSQL and DuckDB, a time that comes twice is the later one, and a time that the clocks
/// skip is read as they were before.
pub fn offset_at(zone: Tz, local: NaiveDateTime) -> i64 {
    let offset = zone.offset_from_local_datetime(&local).latest().unwrap_or_else(|| {
        zone.offset_from_utc_datetime(
            &local.checked_sub_signed(TimeDelta::days(1)).unwrap_or(local),
        )
    });
    offset.fix().local_minus_utc().into()
}

/// A zoned time and an interval, whose months and days are those of the zone's calendar.
pub static ADD_IN_ZONE: LazyLock<Arc<ScalarUDF>> = LazyLock::new(|| {
    OwnScalar::udf("add_in_zone", 0, Nulls::Strict, |call| {
        let to @ DataType::Timestamp(unit, Some(zone)) = call.return_type() else {
            return internal_err!("a time has no zone");
        };
        let (zone, per_second) = (zone.parse()?, ticks_per_second(*unit));
        let ticks = compute::cast(&call.args[0].to_array(call.number_rows)?, &DataType::Int64)?;
        let intervals = compute::cast(
            &call.args[1].to_array(call.number_rows)?,
            &DataType::Interval(IntervalUnit::MonthDayNano),
        )?;
        let intervals = intervals.as_primitive::<IntervalMonthDayNanoType>();
        let sums: Int64Array =
            try_binary(ticks.as_primitive::<Int64Type>(), intervals, |ticks, interval| {
                add(ticks, per_second, zone, interval)
                    .ok_or_else(|| ArrowError::ComputeError("Timestamp out of range".to_owned()))
            })?;
        Ok(ColumnarValue::Array(compute::cast(&sums, to)?))
    })
});

fn add(mut ticks: i64, per_second: i64, zone: Tz, interval: IntervalMonthDayNano) -> Option<i64> {
    if (interval.months, interval.days) != (0, 0) {
        let local = DateTime::from_timestamp(ticks.div_euclid(per_second), 0)?
            .with_timezone(&zone)
            .naive_local();
        let months = Months::new(interval.months.unsigned_abs());
        let local = if interval.months < 0 {
            local.checked_sub_months(months)
        } else {
            local.checked_add_months(months)
        };
        let local = local?.checked_add_signed(TimeDelta::days(interval.days.into()))?;
        let seconds = local.and_utc().timestamp() - offset_at(zone, local);
        ticks = seconds.checked_mul(per_second)?.checked_add(ticks.rem_euclid(per_second))?;
    }
    ticks.checked_add(interval.nanoseconds / (ticks_per_second(TimeUnit::Nanosecond) / per_second))
}
