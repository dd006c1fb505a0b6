//! The threads on which statements run, while the caller waits without the GIL and watches for Ctrl-C.

use std::sync::OnceLock;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use lanesql::statement_thread::{STACK_BYTES, StatementThread};
use lanesql::tokio::runtime::{Builder, Handle, Runtime};
use parking_lot::{Mutex, RwLock};
use pyo3::prelude::*;
use tokio_util::sync::CancellationToken;

use crate::errors::exception;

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
    /// Cancels all statements.
    exit: CancellationToken,
    /// Each statement that is running has it for reading.
    running: RwLock<()>,
}

static THREADS: OnceLock<std::io::Result<Threads>> = OnceLock::new();

/// Starts the threads if they have not been.
pub fn handle(py: Python) -> PyResult<&'static Handle> {
    Ok(&threads(py)?.handle)
}

fn threads(py: Python) -> PyResult<&'static Threads> {
    let threads = THREADS.get_or_init(|| {
        let mut builder = Builder::new_multi_thread();
        let runtime = builder.thread_stack_size(STACK_BYTES).enable_all().build()?;
        let handle = runtime.handle().clone();
        let (runtime, (exit, running)) = (Mutex::new(Some(runtime)), Default::default());
        Ok(Threads { process: std::process::id(), handle, runtime, exit, running })
    });
    let refusal = match threads {
        Ok(threads) if threads.process == std::process::id() => return Ok(threads),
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
    let (threads, thread) = (threads(py)?, StatementThread::take()?);
    let cancellation = threads.exit.child_token();
    let _cancelled_when_dropped = cancellation.clone().drop_guard();
    thread.run(move || {
        let _running = threads.running.read();
        if let Some(output) = threads.handle.block_on(cancellation.run_until_cancelled(work)) {
            drop(sender.send(output));
        }
    });
    loop {
        let receiver = &mut receiver;
        match py.detach(move || receiver.recv_timeout(TICK)) {
            Ok(output) => {
                thread.put_back();
                return Ok(output);
            }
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

/// Drops `value` on the thread whose work has made it, while the caller goes on.
pub fn discard(py: Python, value: impl Send + 'static) -> PyResult<()> {
    let (threads, thread) = (threads(py)?, StatementThread::take()?);
    thread.run(move || {
        let _running = threads.running.read();
        // It may hold Python's buffers, which an interpreter that is exiting can no longer take back.
        if threads.exit.is_cancelled() { std::mem::forget(value) } else { drop(value) }
    });
    thread.put_back();
    Ok(())
}

/// Cancels all work and waits for the threads, since a process that exits while one is in the driver may crash.
#[pyfunction]
pub fn shut_down(py: Python) {
    if let Some(Ok(threads)) = THREADS.get()
        && threads.process == std::process::id()
    {
        let runtime = threads.runtime.lock().take();
        threads.exit.cancel();
        py.detach(|| {
            drop(threads.running.try_write_for(LONGEST_CALL));
            runtime.map(|runtime| runtime.shutdown_timeout(LONGEST_CALL))
        });
    }
}
