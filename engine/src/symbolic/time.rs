//! Symbolic dates and times.

use chrono::{NaiveDate, NaiveDateTime};
use datafusion::arrow::datatypes::DataType;
use lanesql_gpu_ops::DatePart;

use super::Val;

impl Val<NaiveDate> {
    /// The year.
    pub fn year(self) -> Val<i32> {
        self.then(|date| date.date_part(DatePart::Year))
    }

    /// The month, from 1.
    pub fn month(self) -> Val<u32> {
        self.then::<i32>(|date| date.date_part(DatePart::Month)).cast()
    }

    /// The day of the month, from 1.
    pub fn day(self) -> Val<u32> {
        self.then::<i32>(|date| date.date_part(DatePart::Day)).cast()
    }

    /// The date so many days later.
    pub fn add_days(self, days: impl Into<Val<i32>>) -> Self {
        (self.days() + days).then(|days| days.cast(&DataType::Date32))
    }

    /// The days from `earlier` to this date.
    pub fn days_since(self, earlier: impl Into<Self>) -> Val<i32> {
        self.days() - earlier.into().days()
    }

    fn days(self) -> Val<i32> {
        self.then(|date| date.cast(&DataType::Int32))
    }
}

impl Val<NaiveDateTime> {
    /// The microseconds since 1970, which is as finely as a dataset holds a time.
    pub fn timestamp_micros(self) -> Val<i64> {
        self.then(|time| time.cast(&DataType::Int64))
    }

    /// Its day.
    pub fn date(self) -> Val<NaiveDate> {
        const DAY: i64 = 86_400_000_000;
        let micros = self.timestamp_micros();
        let days = micros / DAY - (micros % DAY).lt(0).cast::<i64>();
        days.cast::<i32>().then(|days| days.cast(&DataType::Date32))
    }
}
