//! How a job divides the memory that it may use.
//!
//! A quarter of it is the *room* of whichever operator is gathering rows, and about as much goes to
//! the piece of a chunk that is passing through. The other half is for the join tables that stay in
//! place meanwhile. What outgrows its room goes through host memory.

use std::fmt::Debug;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::Job;
use crate::tuning::{MOST_ROOM, SMALLEST_PIECE_SHARE, WORKING_BYTES_PER_ROW};
use crate::{Error, Result};

/// Host memory that has been set aside, until this is dropped.
pub type HostLease = Box<dyn Debug + Send + Sync>;

/// Keeps account of the host memory that spilled rows and results take.
pub trait HostMemory: Debug + Send + Sync {
    /// Sets `bytes` aside, unless there are not that many left.
    fn lease(&self, bytes: usize) -> Option<HostLease>;
}

#[derive(Debug, Clone)]
pub(super) struct Budget {
    device_bytes: usize,
    in_tables: Arc<AtomicUsize>,
    host: Option<Arc<dyn HostMemory>>,
}

impl Budget {
    pub fn new(device_bytes: usize) -> Self {
        Self { device_bytes, in_tables: Arc::default(), host: None }
    }
}

/// A join table's bytes, counted until this is dropped.
#[derive(Debug)]
pub(crate) struct TableClaim(Arc<AtomicUsize>, usize);

impl Drop for TableClaim {
    fn drop(&mut self) {
        self.0.fetch_sub(self.1, Ordering::Relaxed);
    }
}

impl Job {
    /// Plans for `bytes` of device memory rather than the device's whole limit, which others may
    /// be sharing. Joins, groups and sorts that need more go through host memory.
    pub fn with_working_memory(mut self, bytes: usize) -> Self {
        self.budget.device_bytes = bytes.min(self.device.memory_limit());
        self
    }

    /// Takes host memory only by leave of `host`. A refusal is [`Error::OutOfMemory`].
    pub fn with_host_memory(mut self, host: Arc<dyn HostMemory>) -> Self {
        self.budget.host = Some(host);
        self
    }

    /// The most bytes that a chunk of a stream should have, or an operator gather on the device.
    pub fn room(&self) -> usize {
        let largest = self.device.info().largest_allocation;
        (self.budget.device_bytes / 4).min(largest).min(MOST_ROOM.try_into().unwrap_or(usize::MAX))
    }

    /// The most rows that are worked on at once.
    pub fn rows_per_piece(&self) -> usize {
        (self.room() / WORKING_BYTES_PER_ROW).max(1)
    }

    pub(crate) fn piece_sizes(&self) -> std::ops::RangeInclusive<usize> {
        self.rows_per_piece().div_ceil(SMALLEST_PIECE_SHARE)..=self.rows_per_piece()
    }

    /// The most that a sparse array may take, where a hash table would be smaller but slower.
    pub(crate) fn scratch_bytes(&self) -> usize {
        self.room() / 2
    }

    /// The room for one more join table. A small one always has some.
    pub(crate) fn room_for_table(&self) -> usize {
        let taken = self.budget.in_tables.load(Ordering::Relaxed);
        (self.budget.device_bytes / 2).saturating_sub(taken).clamp(self.room() / 8, self.room())
    }

    pub(crate) fn claim_for_table(&self, bytes: usize) -> TableClaim {
        self.budget.in_tables.fetch_add(bytes, Ordering::Relaxed);
        TableClaim(self.budget.in_tables.clone(), bytes)
    }

    pub(crate) fn lease_host(&self, bytes: usize) -> Result<HostLease> {
        let lease = self
            .budget
            .host
            .as_ref()
            .map_or_else(|| Some(Box::new(()) as _), |host| host.lease(bytes));
        lease.ok_or_else(|| {
            Error::OutOfMemory(format!(
                "the host's memory limit leaves no room for {bytes} more bytes either"
            ))
        })
    }
}
