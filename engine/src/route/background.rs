//! Work that gets the device ready for later queries, one piece at a time and on few threads.

use std::sync::LazyLock;
use std::time::{Duration, Instant};

use lanesql_gpu_ops::Result;
use parking_lot::Mutex;
use tokio::runtime::Builder;
use tokio::sync::watch;

use crate::error::external;
use crate::worker::Stop;

/// Loading a compiler or pinning memory stalls a process's other threads for milliseconds. So work
/// waits until no query has been planned or finished for `LULL`, but no longer than `PATIENCE`.
const LULL: Duration = Duration::from_millis(20);
const PATIENCE: Duration = Duration::from_millis(500);

static LAST_ACTIVITY: Mutex<Option<Instant>> = Mutex::new(None);
static PENDING: LazyLock<watch::Sender<usize>> = LazyLock::new(watch::Sender::default);
static TURN: Mutex<()> = Mutex::new(());

/// Waits until nothing is being compiled, cached or calibrated in the background.
///
/// No query needs this. A benchmark calls it between runs, so that they are not disturbed and the
/// later ones are hot.
pub async fn background_work_done() {
    let _ = PENDING.subscribe().wait_for(|&pending| pending == 0).await;
}

pub fn note_activity() {
    *LAST_ACTIVITY.lock() = Some(Instant::now());
}

fn wait_for_lull(stop: &Stop) {
    let start = Instant::now();
    let is_busy = || LAST_ACTIVITY.lock().is_some_and(|last| last.elapsed() < LULL);
    while is_busy() && start.elapsed() < PATIENCE && !stop.is_stopped() {
        std::thread::sleep(LULL / 4);
    }
}

struct Pending;

impl Drop for Pending {
    fn drop(&mut self) {
        PENDING.send_modify(|pending| *pending -= 1);
    }
}

/// Starts `work` on a worker. It is stopped when the present runtime shuts down, but the tasks that
/// it spawns go to a small runtime of its own, where they hold up no query. That one ends
/// with `work`, which must therefore not start more work this way.
pub fn start(work: impl FnOnce(&Stop) -> Result<()> + Send + 'static) {
    note_activity();
    PENDING.send_modify(|pending| *pending += 1);
    let (pending, stop) = (Pending, Stop::default());
    drop(stop.clone().spawn(move || {
        let (_pending, _turn) = (pending, TURN.lock());
        wait_for_lull(&stop);
        let threads =
            std::thread::available_parallelism().map_or(1, |threads| threads.get().div_ceil(4));
        let runtime = Builder::new_multi_thread()
            .worker_threads(threads)
            .enable_all()
            .build()
            .map_err(external)?;
        let _context = runtime.enter();
        work(&stop).inspect_err(|error| tracing::debug!(%error, "work in the background failed"))
    }));
}
