//! Makes calls to one device's driver fail, to test what depends on them.

use std::ops::Range;
use std::sync::OnceLock;

use parking_lot::Mutex;

/// The faults that are injected into one [opening](crate::Device::reopened) of a device.
#[derive(Debug, Default)]
pub struct Faults(OnceLock<Mutex<Plan>>);

#[derive(Debug, Default)]
struct Plan {
    calls_made: usize,
    failing_calls: Range<usize>,
    failing_actions: &'static [&'static str],
    short_action: Option<&'static str>,
    staging_bytes: Option<usize>,
    largest_group: Option<usize>,
    without_dictionaries: bool,
}

/// How a call is to fail.
pub(super) enum Fault {
    Failure,
    Shortage,
}

#[cfg(feature = "fault-injection")]
impl Faults {
    fn plan(&self) -> parking_lot::MutexGuard<'_, Plan> {
        self.0.get_or_init(Mutex::default).lock()
    }

    /// Counts calls from 0 again, and fails those with these numbers. Returns the count until now.
    pub fn fail_calls(&self, numbers: Range<usize>) -> usize {
        let mut plan = self.plan();
        plan.failing_calls = numbers;
        std::mem::take(&mut plan.calls_made)
    }

    /// Fails every call from now on that is to do one of `actions`, such as "upload".
    pub fn fail_actions(&self, actions: &'static [&'static str]) {
        self.plan().failing_actions = actions;
    }

    /// Makes the next call that is to do `action`, such as "upload", fail for want of resources.
    pub fn run_short_once(&self, action: &'static str) {
        self.plan().short_action = Some(action);
    }

    /// Makes the buffers that are pinned from now on no larger than `bytes`, which no transfer may
    /// then exceed. A race detector goes over every byte of every buffer after each kernel.
    pub fn shrink_staging(&self, bytes: usize) {
        self.plan().staging_bytes = Some(bytes);
    }

    /// Makes the kernels that are created from now on seem to allow no larger work-groups.
    pub fn shrink_groups(&self, items: usize) {
        self.plan().largest_group = Some(items);
    }

    /// Sets whether encoders make dictionaries. Without them, small tables reach the string kernels.
    pub fn use_dictionaries(&self, used: bool) {
        self.plan().without_dictionaries = !used;
    }
}

impl Faults {
    /// Counts a call that is to do `action`.
    pub(super) fn of_call(&self, action: &str) -> Option<Fault> {
        let mut plan = self.0.get()?.lock();
        plan.calls_made += 1;
        if plan.failing_calls.contains(&(plan.calls_made - 1))
            || plan.failing_actions.contains(&action)
        {
            return Some(Fault::Failure);
        }
        plan.short_action.take_if(|short| *short == action).map(|_| Fault::Shortage)
    }

    pub(super) fn staging_bytes(&self) -> Option<usize> {
        self.0.get()?.lock().staging_bytes
    }

    pub(super) fn largest_group(&self) -> Option<usize> {
        self.0.get()?.lock().largest_group
    }

    pub(crate) fn allow_dictionaries(&self) -> bool {
        self.0.get().is_none_or(|plan| !plan.lock().without_dictionaries)
    }
}
