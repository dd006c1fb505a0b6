//! How a job divides the memory that it may use.
//!
//! Its *working memory* is what its inputs leave. A quarter of that is the *quota* of whichever
//! operator is gathering rows, and about as much goes to the piece of a chunk that is passing through.
//! The other half is for the join tables that stay in place meanwhile. What outgrows its quota goes
//! through host memory.
//!
//! Under a [`Reservation`], an operator asks for the quota that it would like, and the reservation
//! grows to match if the memory is free. So a job that is alone behaves as if it had reserved all.

use std::fmt::Debug;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::Job;
use crate::device::{Account, Buffer};
use crate::tuning::{LARGEST_QUOTA, SMALLEST_PIECE_SHARE, WORKING_BYTES_PER_ROW};
use crate::{Error, Result};

/// The working memory is this many quotas.
const QUOTAS: usize = 4;

/// Host memory that has been set aside, until this is dropped.
pub type HostLease = Box<dyn Debug + Send + Sync>;

/// Keeps account of the host memory that spilled rows and results take.
pub trait HostMemory: Debug + Send + Sync {
    /// Sets `bytes` aside, unless there are not that many left.
    fn lease(&self, bytes: usize) -> Option<HostLease>;

    /// Whether so much is left that some may go to rows which nobody has asked for yet.
    fn is_ample(&self) -> bool;
}

/// Device memory that no other job will take.
pub trait Reservation: Debug + Send + Sync {
    /// Its size, after it has grown as near to `bytes` as it can without waiting. It never shrinks.
    fn grow_to(&self, bytes: usize) -> usize;
}

#[derive(Debug, Clone)]
pub(super) struct Budget {
    /// The most that it plans for, its inputs included.
    planned_bytes: usize,
    reservation: Option<Arc<dyn Reservation>>,
    host: Option<Arc<dyn HostMemory>>,
    pub allocated: Account,
    /// Input columns that stay on the device throughout.
    input_bytes: usize,
    in_tables: Arc<AtomicUsize>,
}

impl Budget {
    pub fn new(planned_bytes: usize) -> Self {
        let (allocated, in_tables) = Default::default();
        Self { planned_bytes, reservation: None, host: None, allocated, input_bytes: 0, in_tables }
    }

    fn most_working_memory(&self) -> usize {
        self.planned_bytes.saturating_sub(self.input_bytes)
    }

    /// The working memory that it can count on, after trying to make that `wanted`.
    fn working_memory(&self, wanted: usize) -> usize {
        let (most, inputs) = (self.most_working_memory(), self.input_bytes);
        let Some(reservation) = &self.reservation else { return most };
        reservation.grow_to(inputs + wanted.min(most)).saturating_sub(inputs).min(most)
    }

    /// Fails unless the reservation, if there is one, covers `bytes` more.
    pub fn check_allocation(&self, bytes: usize) -> Result<()> {
        let Some(reservation) = &self.reservation else { return Ok(()) };
        let held = self.input_bytes + self.allocated.bytes();
        match reservation.grow_to(held + bytes) {
            reserved if reserved >= held + bytes => Ok(()),
            reserved => Err(Error::OutOfMemory(format!(
                "{bytes} more bytes are needed, with {held} in use of the {reserved} that the query can have"
            ))),
        }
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
        self.budget.planned_bytes = bytes.min(self.device.memory_limit());
        self
    }

    /// Allocates only within `reservation`, and plans for no more than that can grow to.
    pub fn with_reservation(mut self, reservation: Arc<dyn Reservation>) -> Self {
        self.budget.reservation = Some(reservation);
        self
    }

    /// Takes host memory only by leave of `host`. A refusal is [`Error::OutOfHostMemory`].
    pub fn with_host_memory(mut self, host: Arc<dyn HostMemory>) -> Self {
        self.budget.host = Some(host);
        self
    }

    /// Leaves `bytes` of its memory to columns that stay on the device for it to read. Those are
    /// all that counts of what it has allocated so far.
    pub fn with_inputs_of(mut self, bytes: usize) -> Self {
        (self.budget.input_bytes, self.budget.allocated) = (bytes, Account::default());
        self
    }

    /// As many of `wanted` bytes as a chunk of a stream may have, or an operator gather on the device.
    pub fn quota(&self, wanted: usize) -> usize {
        let wanted = wanted.min(self.largest_quota());
        wanted.min(self.budget.working_memory(QUOTAS * wanted) / QUOTAS)
    }

    /// Whether a [quota](Self::quota) of `bytes` can be had.
    pub(crate) fn fits(&self, bytes: usize) -> bool {
        self.quota(bytes) == bytes
    }

    /// The quota of an operator that has outgrown the device, and so can use all that it gets.
    pub(crate) fn spilling_quota(&self) -> usize {
        self.quota(usize::MAX)
    }

    /// The quota that it can have when it is alone. Asking for this reserves nothing.
    pub(crate) fn largest_quota(&self) -> usize {
        self.quota_of(self.budget.most_working_memory())
    }

    fn quota_of(&self, working_memory: usize) -> usize {
        let largest = self.device.info().largest_allocation;
        (working_memory / QUOTAS).min(largest).min(LARGEST_QUOTA.try_into().unwrap_or(usize::MAX))
    }

    /// The most rows that are worked on at once. Few pieces need all the bytes that are allowed for
    /// their rows, so inputs make them smaller only once those have half of the memory.
    pub fn rows_per_piece(&self) -> usize {
        let memory = self.budget.planned_bytes.min(2 * self.budget.most_working_memory());
        (self.quota_of(memory) / WORKING_BYTES_PER_ROW).max(1)
    }

    /// The rows of a piece that the reservation covers as it is, whatever they need.
    pub(crate) fn rows_reserved(&self) -> usize {
        (self.quota_of(self.budget.working_memory(0)) / WORKING_BYTES_PER_ROW).max(1)
    }

    pub(crate) fn piece_sizes(&self) -> std::ops::RangeInclusive<usize> {
        self.rows_reserved().div_ceil(SMALLEST_PIECE_SHARE)..=self.rows_per_piece()
    }

    /// The bytes of the buffers that it has allocated and not freed.
    pub(crate) fn allocated_bytes(&self) -> usize {
        self.budget.allocated.bytes()
    }

    /// Whether `buffer` is one of those, and not an input's.
    pub(crate) fn has_allocated(&self, buffer: &Buffer) -> bool {
        self.budget.allocated.counts(buffer)
    }

    /// The most that a sparse array may take in a piece, where a hash table would be smaller but slower.
    pub(crate) fn scratch_bytes(&self) -> usize {
        self.largest_quota() / 2
    }

    /// Whether one more join table of `bytes` fits beside the others. A small one always does.
    pub(crate) fn fits_table(&self, bytes: usize) -> bool {
        let taken = self.budget.in_tables.load(Ordering::Relaxed);
        if !self.fits(bytes) {
            return false;
        }
        let working = self.budget.working_memory(2 * (taken + bytes));
        taken + bytes <= working / 2 || bytes <= working / QUOTAS / 8
    }

    pub(crate) fn claim_for_table(&self, bytes: usize) -> TableClaim {
        self.budget.in_tables.fetch_add(bytes, Ordering::Relaxed);
        TableClaim(self.budget.in_tables.clone(), bytes)
    }

    pub(crate) fn has_ample_host_memory(&self) -> bool {
        self.budget.host.as_ref().is_none_or(|host| host.is_ample())
    }

    pub(crate) fn lease_host(&self, bytes: usize) -> Result<HostLease> {
        let Some(host) = &self.budget.host else { return Ok(Box::new(())) };
        host.lease(bytes).ok_or(Error::OutOfHostMemory(bytes))
    }
}
