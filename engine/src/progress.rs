//! How far a session's long pieces of work have come.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak};

use datafusion::prelude::SessionConfig;
use parking_lot::Mutex;

/// A piece of work that is under way, as it was when it was asked about.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Progress {
    /// What is being done, for a person to read.
    pub what: String,
    /// The part that is done, from 0 to 1.
    pub fraction: f64,
}

/// A session's tasks. It is an extension of the session's settings.
#[derive(Debug, Default)]
pub struct Tasks(Mutex<Vec<Weak<Task>>>);

/// A piece of work, which is under way until it is dropped.
#[derive(Debug)]
pub struct Task {
    what: String,
    done: AtomicU64,
    total: u64,
}

impl Tasks {
    /// The task that started first, of those that are under way.
    pub fn progress(&self) -> Option<Progress> {
        let task = self.0.lock().iter().find_map(Weak::upgrade)?;
        let fraction = task.done.load(Ordering::Relaxed) as f64 / task.total.max(1) as f64;
        Some(Progress { what: task.what.clone(), fraction: fraction.min(1.0) })
    }
}

impl Task {
    /// A task of `total` steps, listed among the session's [`Tasks`] if it has those.
    pub fn start(config: &SessionConfig, what: String, total: u64) -> Arc<Self> {
        let task = Arc::new(Self { what, done: AtomicU64::new(0), total });
        if let Some(tasks) = config.get_extension::<Tasks>() {
            let mut tasks = tasks.0.lock();
            tasks.retain(|task| task.strong_count() > 0);
            tasks.push(Arc::downgrade(&task));
        }
        task
    }

    /// Counts `steps` more as done.
    pub fn advance(&self, steps: u64) {
        self.done.fetch_add(steps, Ordering::Relaxed);
    }
}
