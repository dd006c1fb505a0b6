//! Device memory: recycled, counted, and kept within a budget.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use parking_lot::Mutex;

use super::driver::{Driver, Event, Memory};
use super::{Device, Runtime};
use crate::{Error, Result};

/// Kernels may read this far past a buffer's end, so that wide loads need no tail case.
const PADDING: usize = 32;

/// A reference-counted allocation, returned to the pool when the last reference goes.
#[derive(Clone)]
pub struct Buffer(Arc<Lease>);

struct Lease {
    block: Block,
    len: usize,
    runtime: &'static Runtime,
}

#[derive(Clone)]
struct Block {
    memory: Arc<Memory>,
    size: usize,
    /// After this, the previous owner's kernels are done with the block. Later kernels follow
    /// them in the same queue; only an upload has to wait.
    released: Option<Event>,
}

impl Buffer {
    /// The bytes that were asked for.
    pub fn len(&self) -> usize {
        self.0.len
    }

    pub fn same_as(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    pub(super) fn memory(&self) -> &Memory {
        &self.0.block.memory
    }

    pub(super) fn released(&self) -> Option<&Event> {
        self.0.block.released.as_ref()
    }

    /// The memory, after checking that it is on the device that is about to use it.
    pub(super) fn memory_on(&self, runtime: &Runtime) -> Result<&Memory> {
        if std::ptr::eq(self.0.runtime, runtime) {
            Ok(self.memory())
        } else {
            Err(Error::Invalid("a column is on another device".to_owned()))
        }
    }
}

impl fmt::Debug for Buffer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Buffer({} bytes)", self.len())
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let released = self.runtime.driver.latest();
        self.runtime.pool.give_back(Block { released, ..self.block.clone() });
    }
}

/// The allocations of one device, shared by every handle to it in the process.
pub struct Pool {
    state: Mutex<State>,
    /// Idle blocks beyond this many bytes go back to the driver, for other programs' sake.
    idle_limit: usize,
}

#[derive(Default)]
struct State {
    idle: BTreeMap<usize, Vec<Block>>,
    idle_bytes: usize,
    used_bytes: usize,
}

impl State {
    fn take_idle(&mut self, size: usize) -> Option<Block> {
        let blocks = self.idle.get_mut(&size)?;
        let block = blocks.pop();
        if blocks.is_empty() {
            self.idle.remove(&size);
        }
        self.idle_bytes -= size;
        block
    }

    fn trim_idle(&mut self, to_bytes: usize) {
        while self.idle_bytes > to_bytes
            && let Some((&largest, _)) = self.idle.last_key_value()
        {
            self.take_idle(largest);
        }
    }
}

impl Pool {
    pub fn new(device_memory: usize) -> Self {
        Self { state: Mutex::default(), idle_limit: device_memory / 8 }
    }

    pub fn used_bytes(&self) -> usize {
        self.state.lock().used_bytes
    }

    /// A block of `size` bytes, or none if that would pass `limit`.
    fn take(&self, driver: &Driver, size: usize, limit: usize) -> Result<Option<Block>> {
        let mut state = self.state.lock();
        let Some(spare) = limit.checked_sub(state.used_bytes + size) else {
            return Ok(None);
        };
        let block = match state.take_idle(size) {
            Some(block) => block,
            None => {
                state.trim_idle(spare);
                let memory = driver.allocate(size).or_else(|_| {
                    state.trim_idle(0);
                    driver.allocate(size)
                })?;
                Block { memory: Arc::new(memory), size, released: None }
            }
        };
        state.used_bytes += size;
        Ok(Some(block))
    }

    fn give_back(&self, block: Block) {
        let mut state = self.state.lock();
        state.used_bytes -= block.size;
        state.idle_bytes += block.size;
        state.idle.entry(block.size).or_default().push(block);
        state.trim_idle(self.idle_limit);
    }
}

/// Rounds up to one of eight sizes per power of two, so that blocks fit later requests.
fn block_size(len: usize) -> usize {
    let padded = (len + PADDING).max(512);
    padded.next_multiple_of(1 << (padded.ilog2() - 3))
}

impl Device {
    /// `len` bytes with arbitrary contents.
    pub(crate) fn allocate(&self, len: usize) -> Result<Buffer> {
        let largest = self.info().largest_allocation;
        if len.saturating_add(PADDING) > largest {
            return Err(Error::OutOfMemory(format!(
                "{len} bytes are needed in one piece, and the largest allocation is {largest}"
            )));
        }
        let runtime = self.runtime()?;
        let size = block_size(len).min(largest);
        let take = || {
            runtime.pool.take(&runtime.driver, size, self.memory_limit)?.ok_or_else(|| {
                let (used, limit) = (runtime.pool.used_bytes(), self.memory_limit);
                Error::OutOfMemory(format!(
                    "{size} more bytes are needed, with {used} in use under a limit of {limit}"
                ))
            })
        };
        let block = if size <= self.memory_limit { self.evicting(take) } else { take() }?;
        Ok(Buffer(Arc::new(Lease { block, len, runtime })))
    }

    /// Repeats `call` for as long as it lacks memory and something can be evicted. Some drivers
    /// allocate lazily, so that a buffer's first use may be what fails.
    pub(super) fn evicting<T>(&self, mut call: impl FnMut() -> Result<T>) -> Result<T> {
        loop {
            match call() {
                Err(Error::OutOfMemory(_))
                    if self.evictor.as_ref().is_some_and(|evict| evict()) =>
                {
                    self.runtime()?.pool.state.lock().trim_idle(0);
                }
                outcome => return outcome,
            }
        }
    }
}
