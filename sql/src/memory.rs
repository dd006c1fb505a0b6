//! The default limit of host memory, and the pool that keeps to it.

use std::fmt;
use std::sync::{Arc, LazyLock};

use datafusion::common::{human_readable_size, resources_datafusion_err};
use datafusion::execution::memory_pool::{
    MemoryConsumer, MemoryLimit, MemoryPool, MemoryReservation,
};
use datafusion::execution::runtime_env::{RuntimeEnv, RuntimeEnvBuilder};
use parking_lot::Mutex;
use sysinfo::{MemoryRefreshKind, ProcessRefreshKind, ProcessesToUpdate, System};

use crate::Result;

/// The share of the machine's memory, or its cgroup's, that operators may hold. The rest is for what
/// they do not count, such as batches on their way and a hash table while it doubles.
const SHARE_OF_MEMORY: f64 = 0.6;

/// The same for a limit on address space, which also counts threads' stacks and the allocator's reserves.
const SHARE_OF_ADDRESSES: f64 = 0.25;

/// Operators that can spill start to at this share of the limit, which leaves room for those that cannot.
const SHARE_BEFORE_SPILLING: f64 = 0.75;

/// None if the system does not say.
static LIMIT: LazyLock<Option<usize>> = LazyLock::new(|| {
    let share = |bytes: u64, share: f64| (bytes as f64 * share) as usize;
    let memory = memory().map(|bytes| share(bytes, SHARE_OF_MEMORY));
    memory.into_iter().chain(address_space().map(|bytes| share(bytes, SHARE_OF_ADDRESSES))).min()
});

/// The machine's memory, or its cgroup's if that is less.
fn memory() -> Option<u64> {
    let (mut system, process) = (System::new().ok()?, sysinfo::get_current_pid().ok()?);
    system.refresh_memory_specifics(MemoryRefreshKind::nothing().with_ram());
    system.refresh_processes_specifics(
        ProcessesToUpdate::Some(&[process]),
        false,
        ProcessRefreshKind::nothing().without_tasks(),
    );
    let cgroup = system.process(process).and_then(|process| process.cgroup_limits());
    cgroup
        .map(|limits| limits.total_memory)
        .into_iter()
        .chain([system.total_memory()])
        .filter(|bytes| *bytes > 0)
        .min()
}

fn address_space() -> Option<u64> {
    cfg_select! {
        unix => [rlimit::Resource::AS, rlimit::Resource::DATA].into_iter().filter_map(|limit| limit.get_soft().ok()).min(),
        _ => None,
    }
}

/// DataFusion's default runtime, but with a limit.
pub fn limited_runtime() -> Option<Arc<RuntimeEnv>> {
    RuntimeEnvBuilder::new().with_memory_pool(Arc::new(Pool::new((*LIMIT)?))).build_arc().ok()
}

/// `runtime`, with a pool of its own that has this limit, or the default one.
pub fn with_limit(runtime: &RuntimeEnv, bytes: Option<usize>) -> Result<Arc<RuntimeEnv>> {
    let pool = Pool::new(bytes.or(*LIMIT).unwrap_or(usize::MAX));
    RuntimeEnvBuilder::from_runtime_env(runtime).with_memory_pool(Arc::new(pool)).build_arc()
}

/// DataFusion's greedy pool lets a sort take what a join then lacks. Its fair one has a sort spill
/// at a small share of the limit, even if the rest is free.
#[derive(Debug)]
struct Pool {
    limit: usize,
    usage: Mutex<Usage>,
}

#[derive(Debug, Default)]
struct Usage {
    bytes: usize,
    /// The consumers that can spill.
    spillers: usize,
}

impl Pool {
    fn new(limit: usize) -> Self {
        Self { limit, usage: Mutex::default() }
    }
}

impl fmt::Display for Pool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} of {}", human_readable_size(self.reserved()), human_readable_size(self.limit))
    }
}

impl MemoryPool for Pool {
    fn name(&self) -> &str {
        "lanesql"
    }

    fn register(&self, consumer: &MemoryConsumer) {
        self.usage.lock().spillers += usize::from(consumer.can_spill());
    }

    fn unregister(&self, consumer: &MemoryConsumer) {
        self.usage.lock().spillers -= usize::from(consumer.can_spill());
    }

    fn grow(&self, _: &MemoryReservation, bytes: usize) {
        self.usage.lock().bytes += bytes;
    }

    fn shrink(&self, _: &MemoryReservation, bytes: usize) {
        self.usage.lock().bytes -= bytes;
    }

    fn try_grow(&self, reservation: &MemoryReservation, bytes: usize) -> Result<()> {
        let mut usage = self.usage.lock();
        let (total, before_spilling) = (
            usage.bytes.saturating_add(bytes),
            (self.limit as f64 * SHARE_BEFORE_SPILLING) as usize,
        );
        // One that holds little would gain nothing by spilling, and may have nothing to spill.
        let holds_much =
            reservation.size().saturating_add(bytes) > before_spilling / usage.spillers.max(1);
        let should_spill =
            reservation.consumer().can_spill() && holds_much && total > before_spilling;
        if total > self.limit || should_spill {
            return Err(resources_datafusion_err!(
                "{} needs more than the host's memory limit of {} leaves it; SET memory_limit to change that",
                reservation.consumer().name(),
                human_readable_size(self.limit)
            ));
        }
        usage.bytes = total;
        Ok(())
    }

    fn reserved(&self) -> usize {
        self.usage.lock().bytes
    }

    fn memory_limit(&self) -> MemoryLimit {
        MemoryLimit::Finite(self.limit)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_large_spiller_gives_way_to_a_small_one_and_to_those_that_cannot_spill() {
        let pool: Arc<dyn MemoryPool> = Arc::new(Pool::new(100));
        let [large, small, join] = [true, true, false]
            .map(|can_spill| MemoryConsumer::new("").with_can_spill(can_spill).register(&pool));
        large.try_grow(75).unwrap();
        assert!(large.try_grow(1).is_err());
        small.try_grow(10).unwrap();
        join.try_grow(15).unwrap();
        assert!(join.try_grow(1).is_err());
        drop(large);
        assert_eq!(pool.reserved(), 25);
    }
}
