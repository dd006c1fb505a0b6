//! The rows of `DESCRIBE`, and of lanesql's own `SHOW` statements.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, BooleanArray, RecordBatch, StringArray, UInt64Array};
use datafusion::arrow::datatypes::Schema;
use datafusion::common::human_readable_size;
use datafusion::execution::SessionState;
use datafusion::execution::memory_pool::MemoryLimit;

use crate::display::sql_type;
use crate::{Device, GpuOptions, Result};

/// A machine without a driver has no rows. `selected` marks the device that `options` choose.
pub fn devices(options: &GpuOptions) -> Result<RecordBatch> {
    let devices = options.runtime().devices().unwrap_or_default();
    let selected = options.device().ok().map(|device| device.index());
    Ok(RecordBatch::try_from_iter([
        ("index", numbers(&devices, Device::index)),
        ("name", texts(&devices, |device| device.info().name.clone())),
        ("kind", texts(&devices, |device| device.info().kind.to_string())),
        ("platform", texts(&devices, |device| device.info().platform.clone())),
        ("driver", texts(&devices, |device| device.info().driver.clone())),
        ("compute_units", numbers(&devices, |device| device.info().compute_units)),
        ("memory_bytes", numbers(&devices, |device| device.info().memory)),
        ("used_bytes", numbers(&devices, Device::memory_used)),
        ("selected", flags(&devices, |device| Some(device.index()) == selected)),
    ])?)
}

pub fn cache(options: &GpuOptions) -> Result<RecordBatch> {
    let columns = options.runtime().cached_columns();
    Ok(RecordBatch::try_from_iter([
        ("table_name", texts(&columns, |column| column.table.clone())),
        ("column_name", texts(&columns, |column| column.column.clone())),
        ("data_type", texts(&columns, |column| column.data_type.to_string())),
        ("encoding", texts(&columns, |column| column.encoding.clone())),
        ("rows", numbers(&columns, |column| column.rows)),
        ("bytes", numbers(&columns, |column| column.bytes)),
        ("device", numbers(&columns, |column| column.device)),
    ])?)
}

pub fn threads(state: &SessionState) -> Result<RecordBatch> {
    setting("threads", &state.config().target_partitions().to_string())
}

pub fn memory_limit(state: &SessionState) -> Result<RecordBatch> {
    match state.runtime_env().memory_pool.memory_limit() {
        MemoryLimit::Finite(bytes) => setting("memory_limit", &human_readable_size(bytes)),
        _ => setting("memory_limit", "none"),
    }
}

/// It has the columns of DataFusion's `SHOW`.
fn setting(name: &str, value: &str) -> Result<RecordBatch> {
    let column = |text| texts(&[text], |text: &&str| text.to_string());
    Ok(RecordBatch::try_from_iter([("name", column(name)), ("value", column(value))])?)
}

pub fn columns(table: &Schema) -> Result<RecordBatch> {
    let fields = table.fields();
    Ok(RecordBatch::try_from_iter([
        ("column_name", texts(fields, |field| field.name().clone())),
        ("data_type", texts(fields, |field| sql_type(field.data_type()))),
        (
            "is_nullable",
            texts(fields, |field| if field.is_nullable() { "YES" } else { "NO" }.into()),
        ),
    ])?)
}

fn numbers<T>(rows: &[T], value: impl Fn(&T) -> usize) -> ArrayRef {
    Arc::new(UInt64Array::from_iter_values(rows.iter().map(|row| value(row) as u64)))
}

fn texts<T>(rows: &[T], value: impl Fn(&T) -> String) -> ArrayRef {
    Arc::new(StringArray::from_iter_values(rows.iter().map(value)))
}

fn flags<T>(rows: &[T], value: impl Fn(&T) -> bool) -> ArrayRef {
    Arc::new(BooleanArray::from(rows.iter().map(value).collect::<Vec<_>>()))
}
