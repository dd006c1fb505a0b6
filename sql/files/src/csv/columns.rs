//! Makes an Arrow array of a column's cells.

use std::sync::Arc;

use chrono::Timelike;
use datafusion::arrow::array::{
    Array, ArrayRef, Date32Array, StringViewArray, Time64NanosecondArray,
    TimestampMicrosecondArray, TimestampNanosecondArray,
};
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::{DataType, Date32Type, TimeUnit};

use super::records::Cell;
use super::times::Clock;
use super::values::moment;
use crate::options::{DateOrder, Mark, Options};
use crate::{Result, numbers};

/// How a column's text becomes values.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Reading {
    Text,
    Number(Mark),
    Moment(DateOrder),
    Clock,
    /// As SQL's `CAST` does.
    Cast,
}

impl Reading {
    /// A value that is not of the type becomes NULL.
    pub fn array(
        self,
        cells: &[Cell],
        data_type: &DataType,
        options: &Options,
    ) -> Result<ArrayRef> {
        let values = cells.iter().map(|cell| cell.as_typed(options));
        let array: ArrayRef = match self {
            Self::Text => {
                Arc::new(StringViewArray::from_iter(cells.iter().map(|cell| cell.as_text(options))))
            }
            Self::Cast => Arc::new(StringViewArray::from_iter(values)),
            Self::Clock => {
                let times = values.map(|text| {
                    let time = Clock::read_alone(text?)?;
                    let seconds = i64::from(time.num_seconds_from_midnight());
                    Some(seconds * 1_000_000_000 + i64::from(time.nanosecond()))
                });
                Arc::new(Time64NanosecondArray::from_iter(times))
            }
            Self::Number(mark) => {
                numbers::array(values.map(|text| Some(mark.read(text?)?.plain)), data_type)
            }
            Self::Moment(order) => {
                let moments = values.map(|text| moment(text?, options));
                let DataType::Timestamp(unit, zone) = data_type else {
                    let dates = moments.map(|moment| moment?.dates[order as usize]);
                    let days = dates.map(|date| date.map(Date32Type::from_naive_date));
                    return Ok(cast(&Date32Array::from_iter(days), data_type)?);
                };
                let instants = moments.map(|moment| Some(moment?.instant(order)?.and_utc()));
                if *unit == TimeUnit::Nanosecond {
                    let nanos = instants.map(|instant| instant?.timestamp_nanos_opt());
                    Arc::new(
                        TimestampNanosecondArray::from_iter(nanos).with_timezone_opt(zone.clone()),
                    )
                } else {
                    let micros = instants.map(|instant| Some(instant?.timestamp_micros()));
                    Arc::new(
                        TimestampMicrosecondArray::from_iter(micros)
                            .with_timezone_opt(zone.clone()),
                    )
                }
            }
        };
        Ok(cast(&array, data_type)?)
    }

    /// The position of the first cell whose value is finer than the type, as one after a sample may be.
    pub fn first_rounded(
        self,
        cells: &[Cell],
        data_type: &DataType,
        options: &Options,
    ) -> Option<usize> {
        let is_rounded =
            |text| match self {
                Self::Number(mark) => mark
                    .read(text)
                    .is_some_and(|number| numbers::is_rounded(&number.plain, data_type)),
                Self::Moment(_) => moment(text, options)
                    .and_then(|moment| moment.clock)
                    .is_some_and(|clock| match data_type {
                        DataType::Timestamp(unit, zone) => {
                            *unit != TimeUnit::Nanosecond && clock.time.nanosecond() % 1000 != 0
                                || zone.is_none() && clock.offset.is_some()
                        }
                        _ => true,
                    }),
                _ => false,
            };
        cells.iter().position(|cell| cell.as_typed(options).is_some_and(is_rounded))
    }

    /// The position of the first cell whose value `array` lacks.
    pub fn first_lost(self, cells: &[Cell], array: &dyn Array, options: &Options) -> Option<usize> {
        let nulls = array.logical_nulls().filter(|_| self != Self::Text)?;
        (0..cells.len()).find(|&row| nulls.is_null(row) && cells[row].as_typed(options).is_some())
    }
}
