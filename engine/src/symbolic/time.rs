//! Symbolic dates and times.

use chrono::{NaiveDate, NaiveDateTime};
use datafusion::arrow::datatypes::DataType;
use lanesql_gpu_ops::DatePart;

use super::{Operand, Scalar, Val};

/// In microseconds.
const SECOND: i64 = 1_000_000;
const DAY: i64 = 86_400 * SECOND;

impl Val<NaiveDate> {
    /// The year.
    pub fn year(self) -> Val<i32> {
        self.then(|date| date.date_part(DatePart::Year))
    }

    /// The quarter, from 1.
    pub fn quarter(self) -> Val<u32> {
        (self.month() + 2) / 3
    }

    /// The month, from 1.
    pub fn month(self) -> Val<u32> {
        self.then::<i32>(|date| date.date_part(DatePart::Month)).cast()
    }

    /// The day of the month, from 1.
    pub fn day(self) -> Val<u32> {
        self.then::<i32>(|date| date.date_part(DatePart::Day)).cast()
    }

    /// The day of the year, from 1.
    pub fn ordinal(self) -> Val<u32> {
        let (year, month) = (self.year(), self.month());
        let is_leap = (year % 4).eq(0) & ((year % 100).ne(0) | (year % 400).eq(0));
        // This is right up to February, and after that counts 30 days for it.
        let earlier_days = (367 * month - 362) / 12;
        earlier_days + self.day() - month.gt(2).cast::<u32>() * (2 - is_leap.cast::<u32>())
    }

    /// The day of the week, from 1 for Monday to 7 for Sunday.
    pub fn weekday(self) -> Val<u32> {
        // The first of January 1970 was a Thursday, and the remainder may be negative.
        (self.days() % 7 + 10).cast::<u32>() % 7 + 1
    }

    /// The ISO week, from 1. It belongs to the year that its Thursday is in.
    pub fn iso_week(self) -> Val<u32> {
        (self.add_days(4 - self.weekday().cast::<i32>()).ordinal() + 6) / 7
    }

    /// The date so many days later.
    pub fn add_days(self, days: impl Operand<i32>) -> Self {
        (self.days() + days).then(|days| days.cast(&DataType::Date32))
    }

    /// The days from `earlier` to this date.
    pub fn days_since(self, earlier: impl Operand<NaiveDate>) -> Val<i32> {
        self.days() - earlier.into().days()
    }

    fn days(self) -> Val<i32> {
        self.then(|date| date.cast(&DataType::Int32))
    }
}

macro_rules! parts_of_its_date {
    ($($method:ident -> $type:ty),*) => {$(
        #[doc = concat!("`self.date().", stringify!($method), "()`")]
        pub fn $method(self) -> Val<$type> {
            self.date().$method()
        }
    )*};
}

impl Val<NaiveDateTime> {
    parts_of_its_date!(year -> i32, quarter -> u32, month -> u32, day -> u32);
    parts_of_its_date!(ordinal -> u32, weekday -> u32, iso_week -> u32);

    /// The hour, from 0 to 23.
    pub fn hour(self) -> Val<u32> {
        self.second_of_day() / 3600
    }

    /// The minute of the hour.
    pub fn minute(self) -> Val<u32> {
        self.second_of_day() / 60 % 60
    }

    /// The second of the minute.
    pub fn second(self) -> Val<u32> {
        self.second_of_day() % 60
    }

    /// The microseconds since 1970, which is as finely as a dataset holds a time.
    pub fn timestamp_micros(self) -> Val<i64> {
        self.then(|time| time.cast(&DataType::Int64))
    }

    /// The whole seconds since 1970.
    pub fn timestamp(self) -> Val<i64> {
        self.count_of(SECOND)
    }

    /// Its day.
    pub fn date(self) -> Val<NaiveDate> {
        self.count_of(DAY).cast::<i32>().then(|days| days.cast(&DataType::Date32))
    }

    /// The time so many seconds later.
    pub fn add_seconds(self, seconds: impl Operand<i64>) -> Self {
        let micros = self.timestamp_micros() + seconds.into() * SECOND;
        micros.then(|micros| micros.cast(&NaiveDateTime::DATA_TYPE))
    }

    /// The whole seconds from `earlier` to this time.
    pub fn seconds_since(self, earlier: impl Operand<NaiveDateTime>) -> Val<i64> {
        (self.timestamp_micros() - earlier.into().timestamp_micros()) / SECOND
    }

    fn second_of_day(self) -> Val<u32> {
        ((self.timestamp_micros() - self.count_of(DAY) * DAY) / SECOND).cast()
    }

    /// The units since 1970, rounded down.
    fn count_of(self, unit: i64) -> Val<i64> {
        let micros = self.timestamp_micros();
        micros / unit - (micros % unit).lt(0).cast::<i64>()
    }
}
