//! Work that gets a device ready for later queries, one piece at a time and on few threads.

use std::sync::Arc;
use std::time::{Duration, Instant};

use lanesql_gpu_ops::Result;
use parking_lot::Mutex;
use tokio::runtime::Builder;
use tokio::sync::watch;

use super::tasks::{TaskGroup, background_threads};
use crate::error::external;

/// Loading a compiler or pinning memory stalls a process's other threads for milliseconds. So work
/// waits until no query has been planned or finished for `IDLE_TIME`, but no longer than `LONGEST_DELAY`.
const IDLE_TIME: Duration = Duration::from_millis(20);
const LONGEST_DELAY: Duration = Duration::from_millis(500);

#[derive(Default)]
pub struct Background {
    last_activity: Mutex<Option<Instant>>,
    /// The pieces of work that have not ended.
    pending: watch::Sender<usize>,
    /// Held by the piece that is running.
    running: Mutex<()>,
}

/// Counts as pending until it is dropped, even if its work never starts.
struct Pending(Arc<Background>);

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

    /// Starts `work` in `tasks`. It is cancelled when the present async runtime shuts down, but the
    /// futures that it spawns go to a small runtime of its own, where they hold up no query. That one
    /// ends with `work`, which must therefore not start more work this way.
    pub fn start(
        self: Arc<Self>,
        tasks: TaskGroup,
        work: impl FnOnce(&TaskGroup) -> Result<()> + Send + 'static,
    ) {
        self.note_activity();
        self.pending.send_modify(|pending| *pending += 1);
        let pending = Pending(self);
        drop(tasks.clone().spawn(move || {
            let pending = pending;
            let _running = pending.0.running.lock();
            pending.0.wait_until_idle(&tasks);
            let mut builder = Builder::new_multi_thread();
            let runtime = builder.worker_threads(background_threads()).enable_all().build();
            let runtime = runtime.map_err(external)?;
            let _context = runtime.enter();
            work(&tasks)
                .inspect_err(|error| tracing::debug!(%error, "work in the background failed"))
        }));
    }

    fn wait_until_idle(&self, tasks: &TaskGroup) {
        let start = Instant::now();
        let is_busy = || self.last_activity.lock().is_some_and(|last| last.elapsed() < IDLE_TIME);
        while is_busy() && start.elapsed() < LONGEST_DELAY && !tasks.is_cancelled() {
            std::thread::sleep(IDLE_TIME / 4);
        }
    }
}
