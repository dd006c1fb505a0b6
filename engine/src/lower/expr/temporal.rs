//! Functions of dates and times.

use datafusion::arrow::compute::kernels::cast_utils::IntervalUnit;
use datafusion::arrow::datatypes::{DataType, TimeUnit};
use datafusion::common::ScalarValue;
use lanesql_gpu_ops::Arithmetic::{Add, Divide, Multiply, Remainder, Subtract};
use lanesql_gpu_ops::{DatePart, Expr, Result};

use super::functions::Call;
use super::intervals::{self, interval_constant};
use super::{Physical, constant, text_constant};
use crate::error::{decline, external};

pub fn lower(call: &Call) -> Option<Result<Expr>> {
    let unit = call.arguments.first().and_then(text_constant).map(str::to_lowercase);
    Some(match (call.name, unit.as_deref(), &call.values[..]) {
        ("date_part", Some("epoch"), [_, value]) => epoch(value),
        ("date_part", Some(part), [_, value]) => date_part(part, value),
        ("date_trunc", Some(unit), [_, value]) => date_trunc(call, unit, value),
        ("to_local_time", _, [value]) => value.wall_time().and_then(|time| call.strictly(&time)),
        ("from_unixtime", _, [seconds, ..]) => seconds.cast(call.data_type),
        ("to_unixtime", _, [value]) if value.data_type().is_temporal() => {
            let zone = if let DataType::Timestamp(_, zone) = value.data_type() {
                zone.clone()
            } else {
                None
            };
            value
                .cast(&DataType::Timestamp(TimeUnit::Second, zone))
                .and_then(|seconds| seconds.cast(&DataType::Int64))
        }
        ("date_part" | "date_trunc" | "to_unixtime", ..) => call.no_kernel(),
        _ => return None,
    })
}

pub fn is_date(data_type: &DataType) -> bool {
    matches!(data_type, DataType::Date32 | DataType::Date64)
}

pub fn days_between(later: &Expr, earlier: &Expr) -> Result<Expr> {
    let ticks =
        later.cast(&DataType::Int64)?.arithmetic(Subtract, &earlier.cast(&DataType::Int64)?)?;
    let days = match (later.data_type(), earlier.data_type()) {
        (DataType::Date32, DataType::Date32) => ticks,
        (DataType::Date64, DataType::Date64) => ticks.arithmetic(Divide, &86_400_000_i64.into())?,
        (a, b) => return Err(decline!("{a} - {b} has no kernel")),
    };
    Ok(days.shown_as("{} - {}", [later, earlier]))
}

fn date_part(name: &str, value: &Expr) -> Result<Expr> {
    // DataFusion's fractions of a second in those are not their fields.
    let has_fractions = !matches!(value.data_type(), DataType::Date64 | DataType::Duration(_));
    value.date_part(match (name.parse(), name) {
        (Ok(IntervalUnit::Year), _) => DatePart::Year,
        (Ok(IntervalUnit::Month), _) => DatePart::Month,
        (Ok(IntervalUnit::Week), _) => DatePart::Week,
        (Ok(IntervalUnit::Day), _) => DatePart::Day,
        (Ok(IntervalUnit::Hour), _) => DatePart::Hour,
        (Ok(IntervalUnit::Minute), _) => DatePart::Minute,
        (Ok(IntervalUnit::Second), _) => DatePart::Second,
        (Ok(IntervalUnit::Millisecond), _) if has_fractions => DatePart::Millisecond,
        (Ok(IntervalUnit::Microsecond), _) if has_fractions => DatePart::Microsecond,
        (Ok(IntervalUnit::Nanosecond), _) if has_fractions => DatePart::Nanosecond,
        (_, "isoyear") => DatePart::IsoYear,
        (_, "qtr" | "quarter") => DatePart::Quarter,
        (_, "doy") => DatePart::DayOfYear,
        (_, "isodow") => DatePart::Weekday,
        (_, "dow") => return value.date_part(DatePart::Weekday)?.arithmetic(Remainder, &7.into()),
        _ => return Err(decline!("date_part({name}) of {} has no kernel", value.data_type())),
    })
}

fn epoch(value: &Expr) -> Result<Expr> {
    let double = |count: Expr| count.cast(&DataType::Int64)?.cast(&DataType::Float64);
    let per_second = match value.data_type() {
        DataType::Date32 => return double(value.clone())?.arithmetic(Multiply, &86_400.0.into()),
        DataType::Duration(_) => {
            // As in DataFusion, the fraction is lost once the nanoseconds outgrow 32 bits.
            let nanoseconds = value.date_part(DatePart::Nanosecond)?.or_else(&0.into())?;
            let fraction = double(nanoseconds.arithmetic(Remainder, &1_000_000_000.into())?)?
                .arithmetic(Divide, &1e9.into())?;
            return double(value.date_part(DatePart::Second)?)?.arithmetic(Add, &fraction);
        }
        DataType::Date64 => 1e3,
        DataType::Timestamp(unit, _) | DataType::Time32(unit) | DataType::Time64(unit) => {
            match unit {
                TimeUnit::Second => 1.0,
                TimeUnit::Millisecond => 1e3,
                TimeUnit::Microsecond => 1e6,
                TimeUnit::Nanosecond => 1e9,
            }
        }
        other => return Err(decline!("date_part(epoch) of {other} has no kernel")),
    };
    double(value.clone())?.arithmetic(Divide, &per_second.into())
}

fn date_trunc(call: &Call, unit: &str, value: &Expr) -> Result<Expr> {
    let (unit, has_limits) = match unit {
        "microsecond" => (DatePart::Microsecond, false),
        "millisecond" => (DatePart::Millisecond, false),
        "second" => (DatePart::Second, false),
        "minute" => (DatePart::Minute, false),
        "hour" => (DatePart::Hour, true),
        "day" => (DatePart::Day, true),
        "week" => (DatePart::Week, true),
        "month" => (DatePart::Month, true),
        "quarter" => (DatePart::Quarter, true),
        "year" => (DatePart::Year, true),
        _ => return call.no_kernel(),
    };
    let start = value.date_trunc(unit)?;
    if has_limits { call.strictly(&start) } else { Ok(start) }
}

/// It is NULL where a step does not fit `nanoseconds`.
pub fn date_bin(
    stride: &Physical,
    value: &Expr,
    origin: Option<&Physical>,
    nanoseconds: &DataType,
) -> Result<Expr> {
    let (length, start) = match (interval_constant(stride), origin.map(constant)) {
        (Some(length), None) => (length, None),
        (Some(length), Some(Some(start @ &ScalarValue::TimestampNanosecond(Some(ticks), _)))) => {
            (length, Some((ticks, Expr::literal(&start.to_array().map_err(external)?)?)))
        }
        _ => return Err(decline!("date_bin has a kernel only for a constant stride and origin")),
    };
    let (ticks, origin) = start.unzip();
    let rest = if origin.is_some() { "{}, {}" } else { "{}" };
    let template = format!("date_bin({}, {rest})", intervals::shown(stride));
    let bin = value.date_bin(length, ticks.unwrap_or(0), nanoseconds)?;
    Ok(bin.shown_as(&template, [value].into_iter().chain(&origin)))
}
