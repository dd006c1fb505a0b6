//! Work that gets a device ready for later queries, on few threads.

use std::sync::Arc;
use std::time::{Duration, Instant};

use lanesql_gpu_ops::Result;
use parking_lot::Mutex;
use tokio::runtime::Builder;
use tokio::sync::watch;

use super::tasks::{TaskGroup, background_threads};
use crate::error::external;

const POLLING_INTERVAL: Duration = Duration::from_millis(5);

/// When work starts.
#[derive(Debug, Clone, Copy)]
pub enum Start {
    /// At once, and beside any other.
    Now,
    /// Once no fragment is running, and no query has been planned or finished for `idle`, but no later than `at_most`.
    WhenIdle { idle: Duration, at_most: Duration },
}

impl Start {
    /// Loading a compiler or pinning memory stalls a process's other threads for milliseconds, which a
    /// small query would feel.
    pub const SOON: Self =
        Self::WhenIdle { idle: Duration::from_millis(20), at_most: Duration::from_millis(500) };

    /// For work that no query is waiting to gain from, and that queries would disturb.
    pub const AT_LEISURE: Self =
        Self::WhenIdle { idle: Duration::from_secs(1), at_most: Duration::from_secs(60) };
}

#[derive(Debug, Default)]
pub struct Background {
    last_activity: Mutex<Option<Instant>>,
    /// Each fragment that is running has a clone.
    running: Arc<()>,
    /// The pieces of work that have not ended.
    pending: watch::Sender<usize>,
    /// Those that have waited until it is idle take turns.
    turn: Mutex<()>,
}

/// Counts as pending until it is dropped, even if its work never starts.
pub struct Pending(Arc<Background>);

impl Drop for Pending {
    fn drop(&mut self) {
        self.0.pending.send_modify(|pending| *pending -= 1);
    }
}

impl Background {
    pub async fn done(&self) {
        let _ = self.pending.subscribe().wait_for(|&pending| pending == 0).await;
    }

    pub fn note_activity(&self) {
        *self.last_activity.lock() = Some(Instant::now());
    }

    /// Counts as activity for as long as it lasts.
    pub fn ongoing_activity(&self) -> impl Sized + use<> {
        self.running.clone()
    }

    pub fn has_work(&self) -> bool {
        *self.pending.borrow() > 0
    }

    /// Keeps [`done`](Self::done) waiting.
    pub fn pending(self: &Arc<Self>) -> Pending {
        self.note_activity();
        self.pending.send_modify(|pending| *pending += 1);
        Pending(self.clone())
    }

    /// Runs `work` in `tasks`. It is cancelled when the present async runtime shuts down, but the
    /// futures that it spawns go to a small runtime of its own, where they hold up no query. That one
    /// ends with `work`, which must therefore not start more work this way.
    pub fn spawn(
        self: Arc<Self>,
        start: Start,
        tasks: TaskGroup,
        work: impl FnOnce(&TaskGroup) -> Result<()> + Send + 'static,
    ) {
        let pending = self.pending();
        drop(tasks.clone().spawn(move || {
            let _pending = pending;
            self.wait_for(start, &tasks);
            let _turn = matches!(start, Start::WhenIdle { .. }).then(|| self.turn.lock());
            let mut builder = Builder::new_multi_thread();
            let runtime = builder.worker_threads(background_threads()).enable_all().build();
            let runtime = runtime.map_err(external)?;
            let _context = runtime.enter();
            work(&tasks)
                .inspect_err(|error| tracing::debug!(%error, "work in the background failed"))
        }));
    }

    /// Blocks until `start`, or until `tasks` are cancelled.
    pub fn wait_for(&self, start: Start, tasks: &TaskGroup) {
        let Start::WhenIdle { idle, at_most } = start else { return };
        let arrival = Instant::now();
        let is_busy = || {
            Arc::strong_count(&self.running) > 1
                || self.last_activity.lock().is_some_and(|last| last.elapsed() < idle)
        };
        while is_busy() && arrival.elapsed() < at_most && !tasks.is_cancelled() {
            std::thread::sleep(POLLING_INTERVAL);
        }
    }
}
