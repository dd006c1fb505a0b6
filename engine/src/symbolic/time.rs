//! Symbolic dates and times.

use chrono::{NaiveDate, NaiveDateTime};
use datafusion::arrow::datatypes::DataType;
use lanesql_gpu_ops::DatePart;

use super::{Operand, Scalar, Val};

/// In microseconds.
const SECOND: i64 = 1_000_000;
const DAY: i64 = 86_400 * SECOND;

macro_rules! parts {
    ($($(#[$doc:meta])* $method:ident: $part:ident -> $type:ty;)*) => {$(
        $(#[$doc])*
        pub fn $method(self) -> Val<$type> {
            self.then::<i32>(|time| time.date_part(DatePart::$part)).cast()
        }
    )*};
}

macro_rules! calendar {
    () => {
        parts! {
            /// The year.
            year: Year -> i32;
            /// The quarter, from 1.
            quarter: Quarter -> u32;
            /// The month, from 1.
            month: Month -> u32;
            /// The day of the month, from 1.
            day: Day -> u32;
            /// The day of the year, from 1.
            ordinal: DayOfYear -> u32;
            /// The day of the week, from 1 for Monday to 7 for Sunday.
            weekday: Weekday -> u32;
            /// The ISO week, from 1.
            iso_week: Week -> u32;
        }

        /// Its text in one of [chrono's formats](chrono::format::strftime), such as `%Y-%m`.
        pub fn format(self, format: &str) -> Val<String> {
            self.then(|time| time.format_time(format)?.cast(&String::DATA_TYPE))
        }
    };
}

impl Val<NaiveDate> {
    calendar!();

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

impl Val<NaiveDateTime> {
    calendar!();

    parts! {
        /// The hour, from 0 to 23.
        hour: Hour -> u32;
        /// The minute of the hour.
        minute: Minute -> u32;
        /// The second of the minute.
        second: Second -> u32;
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

    /// The units since 1970, rounded down.
    fn count_of(self, unit: i64) -> Val<i64> {
        let micros = self.timestamp_micros();
        micros / unit - (micros % unit).lt(0).cast::<i64>()
    }
}
