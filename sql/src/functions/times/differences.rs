//! The time from one value to another. `date_diff` counts the boundaries between them, and `date_sub` the
//! whole units: from 31 January to 1 February there is one month by the first, and none by the second.

use datafusion::arrow::datatypes::{DataType, TimeUnit};
use datafusion::common::plan_err;
use datafusion::functions::expr_fn::least;
use datafusion::logical_expr::{Expr, cast, lit, when};

use super::parts::{date_part, last_day};
use super::{DAY, HOUR, MINUTE, SECOND, TIMESTAMP, Time};
use crate::Result;
use crate::functions::macros::{Call, Macro};

pub static MACROS: &[Macro] = &[
    Macro::new("date_diff datediff", 3..=3, boundaries),
    Macro::new("date_sub datesub", 3..=3, whole_units),
];

/// A whole number of days, some 110,000 years. A time after it is added is positive, so `/` rounds it down.
const BIAS: i64 = 40_000_000 * DAY;

#[derive(Clone, Copy)]
enum Unit {
    Months(i64),
    Days(i64),
    Microseconds(i64),
}

fn unit(call: &Call) -> Result<Unit> {
    let name = call.constant_text(0, "a unit such as 'day'")?;
    Ok(match name.to_lowercase().as_str() {
        "millennium" | "millennia" => Unit::Months(12_000),
        "century" | "centuries" => Unit::Months(1200),
        "decade" | "decades" => Unit::Months(120),
        "year" | "years" | "yr" | "yrs" | "y" => Unit::Months(12),
        "quarter" | "quarters" => Unit::Months(3),
        "month" | "months" | "mon" | "mons" => Unit::Months(1),
        "week" | "weeks" | "w" => Unit::Days(7),
        "day" | "days" | "d" => Unit::Days(1),
        "hour" | "hours" | "hr" | "hrs" | "h" => Unit::Microseconds(HOUR),
        "minute" | "minutes" | "min" | "mins" | "m" => Unit::Microseconds(MINUTE),
        "second" | "seconds" | "sec" | "secs" | "s" => Unit::Microseconds(SECOND),
        "millisecond" | "milliseconds" | "msec" | "msecs" | "ms" => Unit::Microseconds(1000),
        "microsecond" | "microseconds" | "usec" | "usecs" | "us" => Unit::Microseconds(1),
        _ => return plan_err!("{} has no unit '{name}'", call.name),
    })
}

/// The start and the end, on one clock. Two times of day will do for a unit below a day.
fn ends(call: &Call, unit: Unit) -> Result<[Time; 2]> {
    let is_of_day = |it: &DataType| matches!(it, DataType::Time32(_) | DataType::Time64(_));
    if matches!(unit, Unit::Microseconds(_)) && call.types[1..].iter().all(is_of_day) {
        return Ok([Time::of(call, 1)?, Time::of(call, 2)?]);
    }
    let ends = [Time::dated(call, 1)?, Time::dated(call, 2)?];
    Ok(match ends.iter().find_map(Time::zone) {
        Some(zone) => ends.map(|end| end.in_zone(Some(zone.clone()))),
        None => ends,
    })
}

fn whole(part: &str, time: &Time) -> Expr {
    cast(date_part(part, time.value.clone()), DataType::Int64)
}

/// The months since the start of the year 0.
fn months(time: &Time) -> Expr {
    whole("year", time) * lit(12_i64) + whole("month", time) - lit(1_i64)
}

fn boundaries(call: &Call) -> Result<Expr> {
    let unit = unit(call)?;
    let [start, end] = ends(call, unit)?.map(|time| match unit {
        Unit::Months(length) => months(&time) / lit(length),
        Unit::Days(_) => cast(time.cast(DataType::Date32).value, DataType::Int64),
        Unit::Microseconds(length) => (time.microseconds() + lit(BIAS)) / lit(length),
    });
    // DuckDB's weeks are whole ones, wherever they start.
    Ok(if let Unit::Days(length @ 2..) = unit { (end - start) / lit(length) } else { end - start })
}

fn whole_units(call: &Call) -> Result<Expr> {
    let unit = unit(call)?;
    let ends = ends(call, unit)?;
    let [start, end] = if let Unit::Microseconds(_) = unit { ends } else { ends.map(local) };
    let elapsed = end.microseconds() - start.microseconds();
    Ok(match unit {
        Unit::Microseconds(length) => elapsed / lit(length),
        Unit::Days(length) => elapsed / lit(length * DAY),
        Unit::Months(length) => {
            let (forward, backward) = (whole_months(&start, &end), -whole_months(&end, &start));
            when(elapsed.gt_eq(lit(0_i64)), forward).otherwise(backward)? / lit(length)
        }
    })
}

/// What its clock shows, on which every day has 24 hours.
fn local(time: Time) -> Time {
    if time.zone().is_none() {
        return time;
    }
    // Unlike `to_local_time`, these casts go by the session's zone if one is set.
    let day = time.clone().cast(DataType::Date32).microseconds();
    let value =
        cast(day + time.cast(DataType::Time64(TimeUnit::Microsecond)).microseconds(), TIMESTAMP);
    Time { value, data_type: TIMESTAMP }
}

/// A month from the 31st is over on the last day of a shorter one.
fn whole_months(start: &Time, end: &Time) -> Expr {
    let days = cast(date_part("day", last_day(end.clone())), DataType::Int64);
    let position =
        |day: Expr, time: &Time| day * lit(DAY) + (time.microseconds() + lit(BIAS)) % lit(DAY);
    let due = position(least(vec![whole("day", start), days]), start);
    months(end) - months(start) - cast(position(whole("day", end), end).lt(due), DataType::Int64)
}
