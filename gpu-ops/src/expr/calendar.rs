//! Dates, times and timestamps.
//!
//! A result is NULL where Arrow's calendar or the type's range ends.

use std::sync::Arc;

use arrow::datatypes::{DataType, IntervalMonthDayNano, TimeUnit};
use serde::{Deserialize, Serialize};

use super::zone::Zone;
use super::{Expr, Op};
use crate::Result;
use crate::column::Range;
use crate::column::types::{exact_number, native_range};
use crate::error::unsupported;

/// The days that Arrow's calendar covers, the years -262143 to 262142.
pub const CALENDAR: Range = Range::new(-96_465_292, 95_026_236);
const CALENDAR_MONTHS: Range = Range::new(-262_143 * 12, 262_143 * 12);

/// In nanoseconds.
pub(super) const SECOND: i64 = 1_000_000_000;
const MINUTE: i64 = 60 * SECOND;
const HOUR: i64 = 60 * MINUTE;
const DAY: i64 = 24 * HOUR;

/// A field of a date or a time, or a unit to cut one down to.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum DatePart {
    /// The year.
    Year,
    /// The year that the ISO week belongs to.
    IsoYear,
    /// The quarter, from 1.
    Quarter,
    /// The month, from 1.
    Month,
    /// The ISO week, from 1. It begins on a Monday.
    Week,
    /// The day of the month, from 1.
    Day,
    /// The day of the year, from 1.
    DayOfYear,
    /// The day of the week, from 1 for Monday.
    Weekday,
    /// The hour.
    Hour,
    /// The minute of the hour.
    Minute,
    /// The second of the minute.
    Second,
    /// The millisecond of the minute.
    Millisecond,
    /// The microsecond of the minute.
    Microsecond,
    /// The nanosecond of the minute.
    Nanosecond,
}

impl DatePart {
    /// For a unit whose length never changes, that length and the length of what it is a part of.
    fn nanoseconds(self) -> Option<(i64, i64)> {
        Some(match self {
            Self::Hour => (HOUR, DAY),
            Self::Minute => (MINUTE, HOUR),
            Self::Second => (SECOND, MINUTE),
            Self::Millisecond => (1_000_000, MINUTE),
            Self::Microsecond => (1_000, MINUTE),
            Self::Nanosecond => (1, MINUTE),
            _ => return None,
        })
    }
}

/// The nanoseconds that one tick of a temporal type lasts.
pub(super) fn tick(data_type: &DataType) -> Option<i64> {
    use DataType::*;
    Some(match data_type {
        Date32 => DAY,
        Date64 => 1_000_000,
        Timestamp(unit, _) | Time32(unit) | Time64(unit) | Duration(unit) => match unit {
            TimeUnit::Second => SECOND,
            TimeUnit::Millisecond => 1_000_000,
            TimeUnit::Microsecond => 1_000,
            TimeUnit::Nanosecond => 1,
        },
        _ => return None,
    })
}

pub(super) fn is_time_of_day(data_type: &DataType) -> bool {
    matches!(data_type, DataType::Time32(_) | DataType::Time64(_))
}

/// How the ticks of a type are read as a date and a time of day.
pub(super) struct Clock {
    pub tick: i64,
    pub zone: Arc<Zone>,
}

impl Clock {
    pub fn of(data_type: &DataType) -> Result<Self> {
        let tick = tick(data_type).ok_or_else(|| unsupported!("{data_type} has no calendar"))?;
        Ok(match data_type {
            DataType::Timestamp(_, Some(zone)) => Self { tick, zone: Zone::named(zone)? },
            _ => Self::utc(tick),
        })
    }

    pub fn utc(tick: i64) -> Self {
        Self { tick, zone: Zone::fixed(0) }
    }

    /// The ticks by which local time is ahead of UTC.
    pub fn offset_at(&self, value: &Expr) -> Result<Expr> {
        self.zone.offset_at(value, self.tick)
    }

    /// The ticks that the zone's clocks show.
    fn local(&self, value: &Expr) -> Result<Expr> {
        value.plus(self.offset_at(value)?)
    }

    fn date_of_local(&self, local: &Expr) -> Result<Expr> {
        as_date(&local.floor_div(DAY / self.tick)?)
    }

    pub fn date(&self, value: &Expr) -> Result<Expr> {
        self.date_of_local(&self.local(value)?)
    }

    /// The date, and the time of day in ticks.
    pub fn date_and_time(&self, value: &Expr) -> Result<(Expr, Expr)> {
        let local = self.local(value)?;
        let (date, ticks) = (self.date_of_local(&local)?, local.floor_mod(DAY / self.tick)?);
        let time = match value.data_type() {
            DataType::Date32 => ticks,
            time if is_time_of_day(time) => {
                value.within(Range::new(0, (DAY / self.tick - 1).into()), ticks.data_type())?
            }
            _ => ticks.only_if(&date.is_null()?.not()?)?,
        };
        Ok((date, time))
    }

    pub fn time_of_day(&self, value: &Expr) -> Result<Expr> {
        Ok(self.date_and_time(value)?.1)
    }

    /// `ticks`, or NULL where this clock's date at `value` is outside the calendar.
    pub fn if_dated(&self, value: &Expr, ticks: &Expr) -> Result<Expr> {
        ticks.only_if(&self.date(value)?.is_null()?.not()?)
    }

    /// The ticks of the same time of day, some months later. The zone must be fixed.
    fn months_later(&self, value: &Expr, months: &Expr) -> Result<Expr> {
        let date = self.date(value)?;
        let mut later = date.clone();
        if !months.is_zero_literal() {
            let month = month_number(&date)?.plus(months)?;
            let (first, next) = (first_of_month(&month)?, first_of_month(&month.plus(1)?)?);
            let same_day = first.plus(date.date_part(DatePart::Day)?)?.minus(1)?;
            later = as_date(&same_day.least(&next.minus(1)?)?)?;
        }
        value.plus(later.minus(&date)?.times(DAY / self.tick)?)
    }

    /// `value` with the zone's clocks moved on by months and days. `instant` finds what they then mean.
    fn days_later(
        &self,
        value: &Expr,
        [months, days]: [&Expr; 2],
        instant: fn(&Zone, &Expr, i64) -> Result<Expr>,
    ) -> Result<Expr> {
        if months.is_zero_literal() && days.is_zero_literal() {
            return Ok(value.clone());
        }
        let utc = Self::utc(self.tick);
        let local = utc.months_later(&self.local(value)?, months)?;
        let local = local.plus(days.times(DAY / self.tick)?)?;
        let moved = instant(&self.zone, &utc.if_dated(&local, &local)?, self.tick)?;
        // A time that comes twice stays the one that it is.
        let stays = months.product(months)?.plus(days.product(days)?)?.is_below(1)?;
        stays.select(&value.wrapped(moved.data_type())?, &moved)
    }
}

fn as_date(days: &Expr) -> Result<Expr> {
    days.within(CALENDAR, &DataType::Date32)
}

/// Months since January of the year 0.
fn month_number(date: &Expr) -> Result<Expr> {
    date.date_part(DatePart::Year)?.times(12)?.plus(date.date_part(DatePart::Month)?)?.minus(1)
}

fn first_of_month(number: &Expr) -> Result<Expr> {
    let number = number.within(CALENDAR_MONTHS, &DataType::Int32)?;
    Expr::node(Op::FirstOfMonth, &[&number], &DataType::Date32, false)
}

/// The first day of the week, month, quarter or year.
fn first_of(part: DatePart, date: &Expr) -> Result<Expr> {
    match part {
        DatePart::Day => Ok(date.clone()),
        // 1970 began on a Thursday.
        DatePart::Week => date.minus(date.plus(3)?.floor_mod(7)?),
        DatePart::Month => first_of_month(&month_number(date)?),
        DatePart::Quarter => first_of_month(&month_number(date)?.floored(3)?),
        DatePart::Year => first_of_month(&date.date_part(DatePart::Year)?.times(12)?),
        _ => Err(unsupported!("{part:?} is not a unit of time")),
    }
}

impl Expr {
    /// A field of a date, time or timestamp, as an `Int32`, or for nanoseconds an `Int64`. Of a
    /// duration, how many whole weeks or shorter units it has, as an `Int32`.
    pub fn date_part(&self, part: DatePart) -> Result<Self> {
        use DatePart::*;
        let (data_type, clock) = (self.data_type(), Clock::of(self.data_type())?);
        let refusal = || unsupported!("{part:?} of {data_type} has no kernel");
        if let DataType::Duration(_) = data_type {
            let unit = match part {
                Week => 7 * DAY,
                Day => DAY,
                _ => part.nanoseconds().ok_or_else(refusal)?.0,
            };
            return self.times(clock.tick)?.over(unit)?.fitted(&DataType::Int32);
        }
        if let Some((unit, whole)) = part.nanoseconds() {
            let count = clock.time_of_day(self)?.times(clock.tick)?.floor_mod(whole)?.over(unit)?;
            return count.wrapped(if unit == 1 { &DataType::Int64 } else { &DataType::Int32 });
        }
        if is_time_of_day(data_type) {
            return Err(refusal());
        }
        let date = clock.date(self)?;
        let thursday = || as_date(&first_of(Week, &date)?.plus(3)?);
        let number = match part {
            IsoYear => thursday()?.date_part(Year)?,
            Week => thursday()?.date_part(DayOfYear)?.plus(6)?.over(7)?,
            DayOfYear => date.minus(first_of(Year, &date)?)?.plus(1)?,
            Weekday => date.plus(3)?.floor_mod(7)?.plus(1)?,
            _ => {
                let date = if *data_type == DataType::Date32 { self } else { &date };
                Self::node(Op::DatePart(part), &[date], &DataType::Int32, false)?
            }
        };
        number.wrapped(&DataType::Int32)
    }

    /// A timestamp or a time, cut down to the start of its `unit`. Where that takes a calendar or
    /// a time zone, it is NULL unless both are within the calendar and the type can hold them.
    pub fn date_trunc(&self, unit: DatePart) -> Result<Self> {
        let (data_type, clock) = (self.data_type(), Clock::of(self.data_type())?);
        let length = match (data_type, unit.nanoseconds()) {
            (DataType::Timestamp(_, None), None) if unit == DatePart::Day => Some(DAY),
            (DataType::Timestamp(..), length) => length.map(|(length, _)| length),
            (time, Some((length, _))) if is_time_of_day(time) => Some(length),
            _ => {
                return Err(unsupported!("cutting {data_type} down to its {unit:?} has no kernel"));
            }
        };
        let per_day = i128::from(DAY / clock.tick);
        let years = Range::new(CALENDAR.lo * per_day, (CALENDAR.hi + 1) * per_day - 1)
            .clamp(native_range(data_type));
        let countable = self.within(years, data_type)?;
        let offset = clock.offset_at(&countable)?;
        let local = countable.plus(&offset)?;
        let local_start = match length.map(|length| (length, (length / clock.tick).max(1))) {
            Some((HOUR, ticks)) if matches!(data_type, DataType::Timestamp(_, Some(_))) => {
                local.floored(ticks)?
            }
            Some((_, ticks)) => return self.floored(ticks)?.wrapped(data_type),
            None => first_of(unit, &clock.date_of_local(&local)?)?.times(per_day)?,
        };
        clock.zone.instant_under(&local_start, &offset, clock.tick)?.within(years, data_type)
    }

    /// What a clock in a timestamp's zone shows, as a timestamp with no zone. NULL if that does not fit.
    pub fn wall_time(&self) -> Result<Self> {
        let DataType::Timestamp(unit, _) = *self.data_type() else {
            return Err(unsupported!("{} has no time zone", self.data_type()));
        };
        Clock::of(self.data_type())?.local(self)?.fitted(&DataType::Timestamp(unit, None))
    }

    /// The instant at which the clocks of `zone` show a timestamp that has no zone. A time that comes twice
    /// is the later one, and one that is skipped is read as the clocks were before. A cast fails on those.
    ///
    /// ```text
    /// t: [2024-03-31T02:30:00]   in_zone("Europe/Oslo")   [2024-03-31T03:30:00+02:00]
    /// ```
    pub fn in_zone(&self, zone: &str) -> Result<Self> {
        let DataType::Timestamp(unit, None) = *self.data_type() else {
            return Err(unsupported!("{} is not a local time", self.data_type()));
        };
        let to = DataType::Timestamp(unit, Some(zone.into()));
        let Clock { tick, zone } = Clock::of(&to)?;
        Clock::utc(tick).if_dated(self, &zone.latest_instant(self, tick)?)?.fitted(&to)
    }

    /// The `Date32` that has these integers for its fields, or NULL if there is none.
    pub fn date_of(year: &Self, month: &Self, day: &Self) -> Result<Self> {
        let is_whole = |field: &Self| matches!(exact_number(field.data_type()), Some((_, 0)));
        if ![year, month, day].into_iter().all(is_whole) {
            return Err(unsupported!("a date whose fields are not whole numbers has no kernel"));
        }
        let month = month.within(Range::new(1, 12), &DataType::Int32)?;
        let number = year.times(12)?.plus(month)?.minus(1)?;
        let day = day.within(Range::new(1, 31), &DataType::Int32)?;
        let date = first_of_month(&number)?.plus(day)?.minus(1)?;
        as_date(&date)?.only_if(&date.is_below(first_of_month(&number.plus(1)?)?)?)
    }

    /// The start of a timestamp's bin. Bins last `stride`, which is either months or a fixed time,
    /// and one starts `origin` nanoseconds after 1970 began in UTC.
    ///
    /// It is NULL if the start does not fit the type. As in DataFusion, so it is if a step on the way does
    /// not fit `nanoseconds`, which is `Int64` there.
    pub fn date_bin(
        &self,
        stride: IntervalMonthDayNano,
        origin: i64,
        nanoseconds: &DataType,
    ) -> Result<Self> {
        let (data_type, utc) = (self.data_type(), Clock::utc(1));
        let (DataType::Timestamp(..), Some(tick)) = (data_type, tick(data_type)) else {
            return Err(unsupported!("bins of {data_type} have no kernel"));
        };
        let (source, origin) = (self.times(tick)?.fitted(nanoseconds)?, Self::from(origin));
        let length = i128::from(stride.days) * i128::from(DAY) + i128::from(stride.nanoseconds);
        let start = match (stride.months, i64::try_from(length)) {
            (0, Ok(length @ 1..)) => {
                let elapsed = source.minus(&origin)?.fitted(nanoseconds)?;
                elapsed.floored(length)?.fitted(nanoseconds)?.plus(&origin)?
            }
            (months @ 1.., _) if (stride.days, stride.nanoseconds) == (0, 0) => {
                let month = |value| month_number(&utc.date(value)?);
                let elapsed = month(&source)?.minus(month(&origin)?)?.floored(months)?;
                let start = utc.months_later(&origin, &elapsed)?;
                let earlier = utc.months_later(&origin, &elapsed.minus(months)?)?;
                source.is_below(&start)?.if_else(&earlier, &start)?
            }
            _ => return Err(unsupported!("bins of this stride have no kernel")),
        };
        start.fitted(nanoseconds)?.over(tick)?.fitted(data_type)
    }

    /// A date, time or timestamp moved by these integers, in this order. Months keep the day of the
    /// month, or take the last. A date moves by whole days, and a time goes round the clock.
    ///
    /// As in Arrow, it is NULL if the months or the days lead to a time that a zone skips or repeats.
    pub fn add_interval(&self, months: &Self, days: &Self, nanoseconds: &Self) -> Result<Self> {
        let (data_type, clock) = (self.data_type(), Clock::of(self.data_type())?);
        check_counts([months, days, nanoseconds])?;
        let per_day = DAY / clock.tick;
        match data_type {
            DataType::Date32 | DataType::Date64 => {
                let by_days = Clock::of(&DataType::Date32)?;
                let date =
                    as_date(&by_days.months_later(&self.over(per_day)?, months)?.plus(days)?)?;
                as_date(&date.plus(nanoseconds.over(DAY)?)?)?.times(per_day)?.wrapped(data_type)
            }
            DataType::Timestamp(..) if clock.zone.is_fixed() => {
                let moved = clock.months_later(self, months)?.plus(days.times(per_day)?)?;
                let moved = moved.plus(nanoseconds.floor_div(clock.tick)?)?;
                clock.if_dated(&moved, &moved)?.fitted(data_type)
            }
            DataType::Timestamp(..) => {
                let (utc, none) = (Clock::utc(clock.tick), Self::whole(0));
                let mut moved = utc.if_dated(self, self)?;
                for step in [[months, &none], [&none, days]] {
                    moved = clock.days_later(&moved, step, Zone::only_instant)?;
                }
                let moved = moved.plus(nanoseconds.floor_div(clock.tick)?)?;
                utc.if_dated(&moved, &moved)?.fitted(data_type)
            }
            time if is_time_of_day(time) => {
                let moved = self.times(clock.tick)?.plus(nanoseconds)?;
                moved.floor_mod(DAY)?.over(clock.tick)?.wrapped(data_type)
            }
            _ => Err(unsupported!("adding an interval to {data_type} has no kernel")),
        }
    }

    /// The same for a timestamp, where the time that the months and days lead to is read as by
    /// [`in_zone`](Self::in_zone). The nanoseconds are cut toward zero to whole ticks.
    pub fn add_interval_in_zone(
        &self,
        months: &Self,
        days: &Self,
        nanoseconds: &Self,
    ) -> Result<Self> {
        let data_type @ DataType::Timestamp(..) = self.data_type() else {
            return Err(unsupported!("{} has no time zone", self.data_type()));
        };
        check_counts([months, days, nanoseconds])?;
        let clock = Clock::of(data_type)?;
        let moved = clock.days_later(self, [months, days], Zone::latest_instant)?;
        moved.plus(nanoseconds.over(clock.tick)?)?.fitted(data_type)
    }
}

fn check_counts(counts: [&Expr; 3]) -> Result<()> {
    if counts.iter().any(|count| !count.data_type().is_integer()) {
        return Err(unsupported!("an interval that is not of integers has no kernel"));
    }
    Ok(())
}
