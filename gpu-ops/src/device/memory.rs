//! Device memory: recycled, counted, and kept within a limit.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use parking_lot::Mutex;

use super::driver::Memory;
use super::queue::{Command, Queue, QueueId};
use super::{Context, Device};
use crate::error::invalid;
use crate::{Error, Result};

/// Kernels may read this far past a buffer's end, so that wide loads need no tail case.
const PADDING: usize = 32;

/// A reference-counted allocation, returned to the pool when the last reference goes.
///
/// Only the queue that allocated it may write it, unless the host waits for the other's writes.
#[derive(Clone)]
pub struct Buffer(Arc<Lease>);

struct Lease {
    /// Its `users` are the previous owner's.
    block: Block,
    len: usize,
    writer: QueueId,
    uses: Mutex<Uses>,
    context: Arc<Context>,
    account: Account,
}

#[derive(Default)]
struct Uses {
    last_of_writer: Option<Command>,
    last_of_each_stream: Vec<Command>,
    /// Whether it holds flags that have been seen to be clear since its last command.
    has_clear_flags: bool,
}

#[derive(Clone)]
struct Block {
    memory: Arc<Memory>,
    size: usize,
    /// The commands that may still be using it.
    users: Vec<Command>,
    has_clear_flags: bool,
}

/// The bytes of the buffers that one job has allocated, for as long as those last.
#[derive(Debug, Clone, Default)]
pub struct Account(Arc<AtomicUsize>);

impl Account {
    pub fn counts(&self, buffer: &Buffer) -> bool {
        Arc::ptr_eq(&self.0, &buffer.0.account.0)
    }

    pub fn bytes(&self) -> usize {
        self.0.load(Ordering::Relaxed)
    }
}

/// What touches a new buffer first.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FirstUse {
    /// A command of the allocating queue, which follows that queue's earlier ones for free.
    Command,
    /// An upload, for which the host would have to wait until every earlier user has ended.
    Upload,
    /// As `Command`, for flags. Memory whose flags are clear already is preferred.
    Flags,
}

impl Buffer {
    /// The bytes that were asked for.
    pub fn len(&self) -> usize {
        self.0.len
    }

    pub fn same_as(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    /// Whether its previous owner left flags in it, all clear.
    pub(crate) fn came_with_clear_flags(&self) -> bool {
        self.0.block.has_clear_flags
    }

    pub(crate) fn note_clear_flags(&self) {
        self.0.uses.lock().has_clear_flags = true;
    }

    pub(super) fn memory(&self) -> &Memory {
        &self.0.block.memory
    }

    pub(super) fn check_context(&self, context: &Arc<Context>) -> Result<()> {
        let is_there = Arc::ptr_eq(&self.0.context, context);
        is_there.then_some(()).ok_or_else(|| invalid!("a column is on another device"))
    }

    /// Visits the commands that must end before another may use it.
    pub(super) fn for_each_prerequisite(&self, visit: impl FnMut(&Command)) {
        self.0.block.users.iter().chain(&self.0.uses.lock().last_of_writer).for_each(visit);
    }

    /// Waits for those commands on the host.
    pub(super) fn wait_for_prerequisites(&self) -> Result<()> {
        let mut commands = Vec::new();
        self.for_each_prerequisite(|command| commands.push(command.clone()));
        commands.iter().try_for_each(Command::wait)
    }

    pub(super) fn note_use(&self, queue: QueueId, command: &Command) {
        let mut uses = self.0.uses.lock();
        uses.has_clear_flags = false;
        if queue == self.0.writer {
            uses.last_of_writer = Some(command.clone());
        }
        let matters = |earlier: &Command| {
            !earlier.shares_stream_with(command) && !earlier.is_known_to_have_ended()
        };
        uses.last_of_each_stream.retain(matters);
        uses.last_of_each_stream.push(command.clone());
    }
}

impl fmt::Debug for Buffer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Buffer({} bytes)", self.len())
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let has_clear_flags = self.uses.get_mut().has_clear_flags;
        let mut block = Block { has_clear_flags, ..self.block.clone() };
        let own = std::mem::take(&mut self.uses.get_mut().last_of_each_stream);
        // Any command of its own came after the previous owner's.
        if !own.is_empty() {
            block.users = own;
        }
        block.users.retain(|user| !user.is_known_to_have_ended());
        self.account.0.fetch_sub(block.size, Ordering::Relaxed);
        self.context.pool.give_back(block);
    }
}

/// The allocations of one context. Memory is allocated and freed only outside its lock, since that
/// may wait for the whole device.
pub struct Pool {
    state: Mutex<State>,
    /// Idle blocks beyond this many bytes go back to the driver, for other programs' sake.
    idle_limit: usize,
}

#[derive(Default)]
struct State {
    /// By size, and the latest to be given back last.
    idle: BTreeMap<usize, Vec<Block>>,
    idle_bytes: usize,
    used_bytes: usize,
}

impl State {
    /// The latest idle block of this size that `suits`.
    fn take_idle(&mut self, size: usize, suits: impl Fn(&Block) -> bool) -> Option<Block> {
        let blocks = self.idle.get_mut(&size)?;
        let block = blocks.remove(blocks.iter().rposition(suits)?);
        if blocks.is_empty() {
            self.idle.remove(&size);
        }
        self.idle_bytes -= size;
        Some(block)
    }

    /// Takes out idle blocks, the largest first, until at most `to_bytes` are left.
    #[must_use]
    fn trim_idle(&mut self, to_bytes: usize) -> Vec<Block> {
        let mut trimmed = Vec::new();
        while self.idle_bytes > to_bytes
            && let Some((&largest, _)) = self.idle.last_key_value()
        {
            trimmed.extend(self.take_idle(largest, |_| true));
        }
        trimmed
    }
}

impl Pool {
    pub fn new(device_memory: usize) -> Self {
        Self { state: Mutex::default(), idle_limit: device_memory / 8 }
    }

    pub fn used_bytes(&self) -> usize {
        self.state.lock().used_bytes
    }

    /// A block of `size` bytes, unless that would pass `limit`. One that needs no waiting
    /// is best, a new one is next, and one that has to be waited for comes last.
    fn take(&self, size: usize, limit: usize, queue: &Queue, first_use: FirstUse) -> Result<Block> {
        let harmless = |user: &Command| match first_use {
            FirstUse::Command | FirstUse::Flags => user.precedes(queue),
            FirstUse::Upload => user.is_known_to_have_ended(),
        };
        let is_best = |block: &Block| {
            block.has_clear_flags == (first_use == FirstUse::Flags)
                && block.users.iter().all(harmless)
        };
        let mut state = self.state.lock();
        let used = state.used_bytes;
        let spare = limit.checked_sub(used + size).ok_or_else(|| {
            Error::OutOfMemory(format!(
                "{size} more bytes are needed, with {used} in use under a limit of {limit}"
            ))
        })?;
        state.used_bytes += size;
        let is_full = state.idle_bytes + size > spare.min(self.idle_limit);
        let is_free = |block: &Block| {
            block.users.iter().all(|user| harmless(user) || !user.event.is_pending())
        };
        if let Some(block) = (state.take_idle(size, is_best))
            .or_else(|| state.take_idle(size, |block| is_full || is_free(block)))
        {
            return Ok(block);
        }
        let trimmed = state.trim_idle(spare);
        drop((state, trimmed));
        let driver = &queue.context.driver;
        let memory = driver.allocate(size).or_else(|_| {
            self.free_idle();
            driver.allocate(size)
        });
        let memory = memory.inspect_err(|_| self.state.lock().used_bytes -= size)?;
        Ok(Block { memory: Arc::new(memory), size, users: Vec::new(), has_clear_flags: false })
    }

    fn give_back(&self, block: Block) {
        let mut state = self.state.lock();
        state.used_bytes -= block.size;
        state.idle_bytes += block.size;
        state.idle.entry(block.size).or_default().push(block);
        let trimmed = state.trim_idle(self.idle_limit);
        drop((state, trimmed));
    }

    fn free_idle(&self) {
        let trimmed = self.state.lock().trim_idle(0);
        drop(trimmed);
    }
}

impl Device {
    /// Empties its cache of all that no job is reading, and gives all unused memory back to the driver.
    pub fn release_memory(&self) {
        while self.cache.as_ref().is_some_and(|cache| cache.evict()) {}
        if let Some(Ok(context)) = self.opening.context.get() {
            context.pool.free_idle();
        }
    }

    /// The memory that a buffer of `len` bytes takes. It is one of eight sizes per power of two, so
    /// that blocks fit later requests.
    pub(crate) fn block_size(&self, len: usize) -> Result<usize> {
        let largest = self.info().largest_allocation;
        if len.saturating_add(PADDING) > largest {
            return Err(Error::OutOfMemory(format!(
                "{len} bytes are needed in one piece, and the largest allocation is {largest}"
            )));
        }
        let padded = (len + PADDING).max(512);
        Ok(padded.next_multiple_of(1 << (padded.ilog2() - 3)).min(largest))
    }

    /// `len` bytes with arbitrary contents, for `queue` to write.
    pub(crate) fn allocate(
        &self,
        queue: &Queue,
        account: &Account,
        len: usize,
        first_use: FirstUse,
    ) -> Result<Buffer> {
        let (context, size) = (queue.context.clone(), self.block_size(len)?);
        let take = || context.pool.take(size, self.memory_limit, queue, first_use);
        let block = if size <= self.memory_limit { self.evicting(take) } else { take() }?;
        account.0.fetch_add(size, Ordering::Relaxed);
        let (writer, uses, account) = (queue.id, Mutex::default(), account.clone());
        Ok(Buffer(Arc::new(Lease { block, len, writer, uses, context, account })))
    }

    /// Repeats `call` for as long as it lacks memory and something can be evicted. Some drivers
    /// allocate lazily, so that a buffer's first use may be what fails.
    pub(super) fn evicting<T>(&self, mut call: impl FnMut() -> Result<T>) -> Result<T> {
        loop {
            match call() {
                Err(Error::OutOfMemory(_))
                    if self.cache.as_ref().is_some_and(|cache| cache.evict()) =>
                {
                    self.context()?.pool.free_idle();
                }
                outcome => return outcome,
            }
        }
    }
}
