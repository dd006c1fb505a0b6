//! The threads on which statements run, while the caller waits without the GIL and watches for Ctrl-C.

use std::sync::OnceLock;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use lanesql::datafusion::common::runtime::SpawnedTask;
use lanesql::tokio::runtime::{Builder, Handle, Runtime};
use parking_lot::Mutex;
use pyo3::prelude::*;

use crate::errors::exception;

/// Planning and running both recurse. Only the part of a stack that is used takes memory.
const STACK_BYTES: usize = 64 << 20;

/// How often a waiting caller looks for Ctrl-C.
const TICK: Duration = Duration::from_millis(50);

/// How long the interpreter's exit waits for a call of the driver, such as to compile a program.
const LONGEST_CALL: Duration = Duration::from_secs(60);

struct Threads {
    /// A forked child has none of the threads, and its driver is unusable.
    process: u32,
    handle: Handle,
    /// None once it has been shut down.
    runtime: Mutex<Option<Runtime>>,
}

static THREADS: OnceLock<std::io::Result<Threads>> = OnceLock::new();

/// Starts the threads if they have not been.
pub fn handle(py: Python) -> PyResult<&'static Handle> {
    let threads = THREADS.get_or_init(|| {
        let mut builder = Builder::new_multi_thread();
        let runtime = builder.thread_stack_size(STACK_BYTES).enable_all().build()?;
        let handle = runtime.handle().clone();
        Ok(Threads { process: std::process::id(), handle, runtime: Mutex::new(Some(runtime)) })
    });
    let refusal = match threads {
        Ok(threads) if threads.process == std::process::id() => return Ok(&threads.handle),
        Ok(_) => {
            "lanesql cannot run in a process that was forked after its first use; start processes with multiprocessing.get_context('spawn')"
        }
        Err(error) => &format!("lanesql cannot start its threads: {error}"),
    };
    Err(exception(py, "OperationalError", refusal))
}

/// The output of `work`, which is cancelled if a signal's handler or `tick` raises an exception.
/// `tick` is called now and then, with the time so far.
pub fn wait<T: Send + 'static>(
    py: Python,
    work: impl Future<Output = T> + Send + 'static,
    mut tick: impl FnMut(Duration) -> PyResult<()>,
) -> PyResult<T> {
    let (start, (sender, mut receiver)) = (Instant::now(), mpsc::channel());
    let _cancelled_when_dropped = {
        let _inside = handle(py)?.enter();
        SpawnedTask::spawn(async move { drop(sender.send(work.await)) })
    };
    loop {
        let receiver = &mut receiver;
        match py.detach(move || receiver.recv_timeout(TICK)) {
            Ok(output) => return Ok(output),
            Err(RecvTimeoutError::Timeout) => {
                py.check_signals().and_then(|()| tick(start.elapsed()))?
            }
            Err(RecvTimeoutError::Disconnected) => {
                let why = "the statement met an internal error, or the interpreter is exiting";
                return Err(exception(py, "InternalError", why));
            }
        }
    }
}

/// Cancels all work and waits for the threads, since a process that exits while one is in the driver may crash.
#[pyfunction]
pub fn shut_down(py: Python) {
    if let Some(Ok(threads)) = THREADS.get()
        && threads.process == std::process::id()
    {
        let runtime = threads.runtime.lock().take();
        py.detach(|| runtime.map(|runtime| runtime.shutdown_timeout(LONGEST_CALL)));
    }
}
