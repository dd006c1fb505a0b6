//! From what a clock in some zone shows to the instant that is meant.

use std::sync::Arc;

use chrono::DateTime;
use datafusion::arrow::array::{Array, ArrayRef, AsArray};
use datafusion::arrow::compute::kernels::zip::zip;
use datafusion::arrow::compute::{cast, is_not_null, is_null, nullif};
use datafusion::arrow::datatypes::{DataType, Int64Type, TimeUnit};
use datafusion::common::exec_datafusion_err;
pub use lanesql_engine::own::calendar::{UTC, is_utc, offset_at, ticks_per_second};

use crate::Result;

/// Whether values of this type may be times with no zone.
pub fn is_local_time(data_type: &DataType) -> bool {
    data_type.is_string() || matches!(data_type, DataType::Timestamp(_, None))
}

/// [Local times](is_local_time) as timestamps in `zone`, by means of Arrow's `convert`. That alone fails
/// on the hour in which the clocks change.
pub fn instants(
    values: ArrayRef,
    unit: TimeUnit,
    zone: Arc<str>,
    convert: impl Fn(ArrayRef, &DataType) -> Result<ArrayRef>,
) -> Result<ArrayRef> {
    let (rules, to) = (zone.parse()?, DataType::Timestamp(unit, Some(zone)));
    let plain = cast(&values, &to)?;
    if plain.null_count() == values.null_count() {
        return Ok(plain);
    }
    let rest = convert(nullif(&values, &is_not_null(&plain)?)?, &DataType::Timestamp(unit, None))?;
    let per_second = ticks_per_second(unit);
    let instant = |ticks: i64| {
        let local = DateTime::from_timestamp(ticks.div_euclid(per_second), 0)?.naive_utc();
        ticks.checked_sub(offset_at(rules, local) * per_second)
    };
    let rest = cast(&rest, &DataType::Int64)?
        .as_primitive::<Int64Type>()
        .try_unary::<_, Int64Type, _>(|ticks| {
            instant(ticks).ok_or_else(|| exec_datafusion_err!("a time is out of the range of {to}"))
        })?;
    Ok(zip(&is_null(&plain)?, &cast(&rest, &to)?, &plain)?)
}
