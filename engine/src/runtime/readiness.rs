//! How far each device has come with getting ready for `auto` mode.

use std::collections::HashMap;
use std::time::Instant;

use parking_lot::Mutex;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Readiness {
    #[default]
    Untouched,
    Preparing {
        since: Instant,
    },
    /// Its driver has started, its staging memory is pinned, and its fixed programs are loaded.
    Ready,
    /// That has failed. Queries do not wait for it, and meet the fault themselves.
    Failed,
}

/// By the value of `gpu.device`, which is all that is known of a device until its driver starts.
#[derive(Default)]
pub struct Preparations(Mutex<HashMap<String, Readiness>>);

impl Preparations {
    pub fn get(&self, device_setting: &str) -> Readiness {
        self.0.lock().get(device_setting).copied().unwrap_or_default()
    }

    /// Takes on an untouched device, and says whether it was one.
    pub fn begin(&self, device_setting: &str) -> bool {
        let mut all = self.0.lock();
        let readiness = all.entry(device_setting.to_owned()).or_default();
        let is_untouched = *readiness == Readiness::Untouched;
        if is_untouched {
            *readiness = Readiness::Preparing { since: Instant::now() };
        }
        is_untouched
    }

    /// A device that another task has got ready stays so.
    pub fn end(&self, device_setting: &str, outcome: Readiness) {
        let mut all = self.0.lock();
        if let Some(readiness) = all.get_mut(device_setting).filter(|old| **old != Readiness::Ready)
        {
            *readiness = outcome;
        }
    }

    pub fn is_any_in_progress(&self) -> bool {
        self.0.lock().values().any(|readiness| matches!(readiness, Readiness::Preparing { .. }))
    }
}
