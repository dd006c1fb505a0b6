//! Timestamps beyond the year 262142, where Arrow's calendar ends. Spark's reach further.

use std::sync::Arc;

use chrono::{DateTime, Datelike};
use lanesql::arrow::array::{ArrayRef, AsArray, RecordBatch, StringArray};
use lanesql::arrow::compute::{max, min};
use lanesql::arrow::datatypes::{DataType, TimeUnit, TimestampMicrosecondType};

use crate::Result;

/// The calendar repeats itself after 400 years.
const CYCLE_YEARS: i64 = 400;
const CYCLE_MICROSECONDS: i64 = 146_097 * 86_400 * 1_000_000;

/// `batch`, with text in place of each column that has such a timestamp.
pub fn spelt_out(batch: &RecordBatch) -> Result<RecordBatch> {
    let texts = Vec::from_iter(batch.columns().iter().map(as_text));
    if texts.iter().all(Option::is_none) {
        return Ok(batch.clone());
    }
    let columns = batch.schema_ref().fields().iter().zip(batch.columns()).zip(texts);
    let columns = columns
        .map(|((field, column), text)| (field.name(), text.unwrap_or_else(|| column.clone())));
    Ok(RecordBatch::try_from_iter(columns)?)
}

fn as_text(column: &ArrayRef) -> Option<ArrayRef> {
    let DataType::Timestamp(TimeUnit::Microsecond, zone) = column.data_type() else { return None };
    let times = column.as_primitive::<TimestampMicrosecondType>();
    [min(times)?, max(times)?]
        .into_iter()
        .find(|time| DateTime::from_timestamp_micros(*time).is_none())?;
    let text = |time: i64| {
        let near = DateTime::from_timestamp_micros(time.rem_euclid(CYCLE_MICROSECONDS))?;
        let year = i64::from(near.year()) + time.div_euclid(CYCLE_MICROSECONDS) * CYCLE_YEARS;
        let (sign, zone) =
            (if year > 9999 { "+" } else { "" }, if zone.is_some() { "Z" } else { "" });
        Some(format!("{sign}{year:04}-{}{zone}", near.format("%m-%dT%H:%M:%S%.f")))
    };
    Some(Arc::new(StringArray::from_iter(times.iter().map(|time| text(time?)))))
}
