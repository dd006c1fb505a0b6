//! The threads that serve and make calls.
//!
//! An operator on the CPU may hold a thread for a long time. If those same threads had to answer
//! pings, a worker that is only busy would be taken for lost.

use std::sync::LazyLock;
use std::thread;

use datafusion::common::exec_datafusion_err;
use tokio::runtime::{Builder, Handle, Runtime};

use crate::Result;

/// Plans are read by recursion. Only the part of a stack that is used takes memory.
const STACK_BYTES: usize = 64 << 20;

/// Routing a task may hold a thread while the driver starts.
const FEWEST_THREADS: usize = 4;

static RUNTIME: LazyLock<std::io::Result<Runtime>> = LazyLock::new(|| {
    Builder::new_multi_thread()
        .worker_threads(thread::available_parallelism().map_or(0, usize::from).max(FEWEST_THREADS))
        .thread_name("lanesql-transport")
        .thread_stack_size(STACK_BYTES)
        .enable_all()
        .build()
});

/// One runtime serves the whole process, and outlives any that the caller has.
pub fn runtime() -> Result<&'static Handle> {
    let failed = |error| exec_datafusion_err!("cannot start the threads for workers: {error}");
    RUNTIME.as_ref().map(Runtime::handle).map_err(failed)
}
