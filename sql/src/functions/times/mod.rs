//! Functions of dates and times.

pub mod buckets;
pub mod differences;
pub mod epochs;
pub mod formats;
pub mod intervals;
pub mod parts;
pub mod zone;

use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, TimeUnit};
use datafusion::logical_expr::{Expr, cast};

use super::macros::Call;
use crate::Result;

const TIMESTAMP: DataType = DataType::Timestamp(TimeUnit::Microsecond, None);

/// In microseconds.
const SECOND: i64 = 1_000_000;
const MINUTE: i64 = 60 * SECOND;
const HOUR: i64 = 60 * MINUTE;
const DAY: i64 = 24 * HOUR;

/// A date, a time of day, a timestamp or a length of time.
#[derive(Clone)]
struct Time {
    value: Expr,
    data_type: DataType,
}

impl Time {
    /// An argument of `call`. Text is read as a timestamp.
    fn of(call: &Call, position: usize) -> Result<Self> {
        let time = Self { value: call.arg(position), data_type: call.types[position].clone() };
        match &time.data_type {
            other if other.is_string() || other.is_null() => Ok(time.cast(TIMESTAMP)),
            other if other.is_temporal() => Ok(time),
            _ => Err(call.wrong_type(position, "a date or a time")),
        }
    }

    /// An argument that must have a date.
    fn dated(call: &Call, position: usize) -> Result<Self> {
        Some(Self::of(call, position)?)
            .filter(Self::has_date)
            .ok_or_else(|| call.wrong_type(position, "a date or a timestamp"))
    }

    fn has_date(&self) -> bool {
        matches!(self.data_type, DataType::Date32 | DataType::Date64 | DataType::Timestamp(..))
    }

    fn zone(&self) -> Option<Arc<str>> {
        match &self.data_type {
            DataType::Timestamp(_, zone) => zone.clone(),
            _ => None,
        }
    }

    fn cast(self, to: DataType) -> Self {
        let value = if self.data_type == to { self.value } else { cast(self.value, to.clone()) };
        Self { value, data_type: to }
    }

    /// As a timestamp of microseconds in `zone`.
    fn in_zone(self, zone: Option<Arc<str>>) -> Self {
        self.cast(DataType::Timestamp(TimeUnit::Microsecond, zone))
    }

    /// Its microseconds since 1970 or since midnight, or its length in them.
    fn microseconds(&self) -> Expr {
        let unit = TimeUnit::Microsecond;
        let counted = match self.data_type {
            DataType::Time32(_) | DataType::Time64(_) => DataType::Time64(unit),
            DataType::Duration(_) => DataType::Duration(unit),
            DataType::Interval(_) => {
                let seconds = parts::date_part("epoch", self.value.clone());
                return epochs::from_seconds(seconds);
            }
            _ => DataType::Timestamp(unit, self.zone()),
        };
        cast(self.clone().cast(counted).value, DataType::Int64)
    }
}
