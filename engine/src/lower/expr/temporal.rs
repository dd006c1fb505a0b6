//! Functions and operators of dates and times.

use datafusion::arrow::compute::kernels::cast_utils::IntervalUnit;
use datafusion::arrow::datatypes::{
    DataType, IntervalMonthDayNano, IntervalUnit::MonthDayNano, TimeUnit,
};
use datafusion::common::ScalarValue;
use datafusion::logical_expr::Operator;
use datafusion::physical_plan::expressions::{BinaryExpr, CastExpr};
use lanesql_gpu_ops::Arithmetic::{Add, Divide, Multiply, Remainder, Subtract};
use lanesql_gpu_ops::{Comparison, DatePart, Expr, Result};

use super::functions::Call;
use super::{Physical, Scope, constant, text_constant};
use crate::error::decline;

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
    match (later.data_type(), earlier.data_type()) {
        (DataType::Date32, DataType::Date32) => Ok(ticks),
        (DataType::Date64, DataType::Date64) => ticks.arithmetic(Divide, &86_400_000_i64.into()),
        (a, b) => Err(decline!("{a} - {b} has no kernel")),
    }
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

pub fn date_bin(stride: &Physical, value: &Expr, origin: Option<&Physical>) -> Result<Expr> {
    match (interval_constant(stride), origin.map(constant)) {
        (Some(stride), None) => value.date_bin(stride, 0),
        (Some(stride), Some(Some(&ScalarValue::TimestampNanosecond(Some(origin), _)))) => {
            value.date_bin(stride, origin)
        }
        _ => Err(decline!("date_bin has a kernel only for a constant stride and origin")),
    }
}

fn interval_constant(expr: &Physical) -> Option<IntervalMonthDayNano> {
    let interval =
        constant(expr).filter(|value| matches!(value.data_type(), DataType::Interval(_)))?;
    match interval.cast_to(&DataType::Interval(MonthDayNano)) {
        Ok(ScalarValue::IntervalMonthDayNano(interval)) => interval,
        _ => None,
    }
}

/// An interval's months, days and nanoseconds, and the part of it that varies, if one does.
type Interval<'a> = ([Expr; 3], Option<(&'a Physical, Expr)>);

impl Scope<'_> {
    pub(super) fn is_interval(&self, expr: &Physical) -> bool {
        matches!(self.type_of(expr), Ok(DataType::Interval(_)))
    }

    /// A date, time or timestamp plus or minus an interval.
    pub(super) fn interval_operator(
        &self,
        expr: &Physical,
        binary: &BinaryExpr,
    ) -> Option<Result<Expr>> {
        let (time, interval, sign) = match (binary.op(), binary.left(), binary.right()) {
            (Operator::Plus, left, right) if self.is_interval(right) => (left, right, 1),
            (Operator::Minus, left, right) if self.is_interval(right) => (left, right, -1),
            (Operator::Plus, left, right) if self.is_interval(left) => (right, left, 1),
            _ => return None,
        };
        Some(self.interval(interval, sign).and_then(|([months, days, nanoseconds], varying)| {
            let value = self.lower(time)?;
            let moved = value.add_interval(&months, &days, &nanoseconds)?;
            let operands = [(time, &value)]
                .into_iter()
                .chain(varying.iter().map(|(part, value)| (*part, value)));
            self.failing_if(expr, &Vec::from_iter(operands), &moved, &moved.is_null()?)
        }))
    }

    /// A comparison of intervals. Arrow's is by months, then days, and only then nanoseconds.
    pub(super) fn compare_intervals(
        &self,
        expr: &Physical,
        binary: &BinaryExpr,
        op: Comparison,
    ) -> Result<Expr> {
        let (ours, left) = self.interval(binary.left(), 1)?;
        let (theirs, right) = self.interval(binary.right(), 1)?;
        let mut holds = ours[2].compare(op, &theirs[2])?;
        let is_null = holds.is_null()?;
        for (ours, theirs) in ours.iter().zip(&theirs).take(2).rev() {
            let differ = ours.compare(Comparison::NotEqual, theirs)?;
            holds = differ.if_else(&ours.compare(op, theirs)?, &holds)?;
        }
        let operands = left.iter().chain(&right).map(|(part, value)| (*part, value));
        self.failing_if(expr, &Vec::from_iter(operands), &holds.only_if(&is_null.not()?)?, &is_null)
    }

    /// `expr` times `sign`.
    fn interval<'e>(&self, expr: &'e Physical, sign: i64) -> Result<Interval<'e>> {
        if let Some(IntervalMonthDayNano { months, days, nanoseconds }) = interval_constant(expr)
            && nanoseconds > i64::MIN
        {
            return Ok((
                [months.into(), days.into(), nanoseconds].map(|count| Expr::from(sign * count)),
                None,
            ));
        }
        match expr.downcast_ref::<CastExpr>().map(CastExpr::expr) {
            Some(duration) if matches!(self.type_of(duration)?, DataType::Duration(_)) => {
                let value = self.lower(duration)?;
                let nanoseconds = value
                    .try_cast(&DataType::Duration(TimeUnit::Nanosecond))?
                    .cast(&DataType::Int64)?;
                let nanoseconds = nanoseconds.arithmetic(Multiply, &sign.into())?;
                Ok(([0_i64.into(), 0_i64.into(), nanoseconds], Some((duration, value))))
            }
            _ => Err(decline!("an interval has a kernel only if it is a constant or a duration")),
        }
    }
}
