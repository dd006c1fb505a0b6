//! Counts a fragment's host memory against DataFusion's memory pool.

use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray};
use datafusion::arrow::datatypes::DataType;
use datafusion::execution::TaskContext;
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryReservation};
use lanesql_gpu_ops::{HostLease, HostMemory};

/// Strings that are looked at to estimate an array's size.
const SAMPLE_ROWS: usize = 8;

#[derive(Debug)]
pub struct Pool(MemoryReservation);

impl Pool {
    pub fn of(context: &TaskContext) -> Arc<Self> {
        Arc::new(Self(MemoryConsumer::new("GpuExec").register(context.memory_pool())))
    }
}

impl HostMemory for Pool {
    fn lease(&self, bytes: usize) -> Option<HostLease> {
        let reservation = self.0.new_empty();
        reservation.try_grow(bytes).ok()?;
        Some(Box::new(reservation))
    }
}

/// About how many bytes the array's own rows take. Arrow counts all of the buffers that a slice shares.
pub fn bytes_of(array: &ArrayRef) -> usize {
    let length = |row| match array.data_type() {
        DataType::Utf8 => array.as_string::<i32>().value(row).len(),
        DataType::LargeUtf8 => array.as_string::<i64>().value(row).len(),
        DataType::Utf8View => array.as_string_view().value(row).len(),
        _ => 0,
    };
    if let Some(width) = array.data_type().primitive_width() {
        return width * array.len();
    }
    let rows = (0..array.len()).step_by(array.len() / SAMPLE_ROWS + 1);
    (size_of::<u128>() + rows.clone().map(length).sum::<usize>() / rows.len().max(1)) * array.len()
}
