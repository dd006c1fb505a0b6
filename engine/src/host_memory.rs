//! Counts a fragment's host memory against DataFusion's memory pool.

use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray};
use datafusion::arrow::datatypes::DataType;
use datafusion::execution::TaskContext;
use datafusion::execution::memory_pool::{
    MemoryConsumer, MemoryLimit, MemoryPool, MemoryReservation,
};
use lanesql_gpu_ops::{HostLease, HostMemory};

/// Strings that are looked at to estimate an array's size.
const SAMPLE_ROWS: usize = 8;

#[derive(Debug)]
pub struct Pool {
    pool: Arc<dyn MemoryPool>,
    reservation: MemoryReservation,
}

impl Pool {
    pub fn of(context: &TaskContext) -> Arc<Self> {
        let pool = context.memory_pool().clone();
        Arc::new(Self { reservation: MemoryConsumer::new("GpuExec").register(&pool), pool })
    }
}

impl HostMemory for Pool {
    fn lease(&self, bytes: usize) -> Option<HostLease> {
        let reservation = self.reservation.new_empty();
        reservation.try_grow(bytes).ok()?;
        Some(Box::new(reservation))
    }

    fn is_ample(&self) -> bool {
        is_ample(&*self.pool)
    }
}

/// Whether rows may pile up on the host without taking the memory that operators need.
pub fn is_ample(pool: &dyn MemoryPool) -> bool {
    !matches!(pool.memory_limit(), MemoryLimit::Finite(limit) if pool.reserved() > limit / 2)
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
    if !array.data_type().is_string() {
        return match array.data_type() {
            DataType::List(_) => {
                let (offsets, items) =
                    (array.as_list::<i32>().offsets(), array.as_list::<i32>().values());
                let (first, last) = (offsets[0] as usize, offsets[array.len()] as usize);
                size_of_val(&offsets[..]) + bytes_of(&items.slice(first, last - first))
            }
            DataType::Struct(_) => array.as_struct().columns().iter().map(bytes_of).sum(),
            DataType::Binary | DataType::LargeBinary | DataType::FixedSizeBinary(_) => {
                array.to_data().get_slice_memory_size().unwrap_or_default()
            }
            _ => size_of::<u128>() * array.len(),
        };
    }
    let rows = (0..array.len()).step_by(array.len() / SAMPLE_ROWS + 1);
    (size_of::<u128>() + rows.clone().map(length).sum::<usize>() / rows.len().max(1)) * array.len()
}
