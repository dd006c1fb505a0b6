//! Threads that may block on the driver, which the async runtime's must never do.

use std::pin::pin;
use std::sync::{Arc, LazyLock, mpsc};

use futures::future::{Either, select};
use lanesql_gpu_ops::{Error, Job, Result};
use parking_lot::Mutex;
use tokio::runtime::{Builder, Handle, Runtime};
use tokio::sync::watch;

use crate::error::external;

/// A driver's compiler runs on the stack of the thread that calls it, and a long kernel takes more
/// than Rust's usual 2 MiB.
const STACK_BYTES: usize = 64 << 20;

/// Only its blocking threads are used. The caller's own would not do: workers wait for files to be
/// read on those, so enough workers at once would leave none to read them.
static POOL: LazyLock<std::io::Result<Runtime>> = LazyLock::new(|| {
    let mut builder = Builder::new_current_thread();
    builder
        .max_blocking_threads(1 << 20)
        .thread_stack_size(STACK_BYTES)
        .thread_name("lanesql")
        .build()
});

/// Tells some workers to give up. Clones share the signal.
#[derive(Debug, Clone, Default)]
pub struct Stop {
    signal: watch::Sender<bool>,
    jobs: Arc<Mutex<Vec<Job>>>,
}

impl Stop {
    pub fn stop(&self) {
        self.signal.send_replace(true);
        self.jobs.lock().iter().for_each(Job::cancel);
    }

    pub fn is_stopped(&self) -> bool {
        *self.signal.borrow()
    }

    /// Makes the signal cancel `job` too.
    pub fn cancelling(&self, job: Job) -> Job {
        self.jobs.lock().push(job.clone());
        if self.is_stopped() {
            job.cancel();
        }
        job
    }

    /// The outcome of `future`, unless the signal comes first.
    pub async fn or<T>(&self, future: impl Future<Output = T>) -> Result<T> {
        let mut signal = self.signal.subscribe();
        match select(pin!(signal.wait_for(|&stopped| stopped)), pin!(future)).await {
            Either::Left(_) => Err(Error::Cancelled),
            Either::Right((outcome, _)) => Ok(outcome),
        }
    }

    /// As [`or`](Self::or), for a worker. All its waiting for async code goes through here.
    pub fn wait<T>(&self, future: impl Future<Output = T>) -> Result<T> {
        futures::executor::block_on(self.or(future))
    }

    /// Runs `work` on a worker, inside the present runtime's context, whether or not the result
    /// is awaited. If that runtime shuts down first, it gives the signal and waits: a process that
    /// exits with a thread inside the driver may crash.
    pub fn spawn<T: Send + 'static, W: FnOnce() -> Result<T> + Send + 'static>(
        &self,
        work: W,
    ) -> impl Future<Output = Result<T>> + Send + use<T, W> {
        let runtime = Handle::current();
        let (running, ended) = mpsc::channel::<()>();
        let supervision = Supervision { stop: self.clone(), ended };
        let worker = POOL.as_ref().map(|pool| {
            pool.spawn_blocking(move || {
                let (_running, _context) = (running, runtime.enter());
                work()
            })
        });
        let supervisor = tokio::spawn(async move {
            let _supervision = supervision;
            worker.map_err(failed)?.await.map_err(failed)?
        });
        async { supervisor.await.map_err(failed)? }
    }
}

fn failed(error: impl std::fmt::Display) -> Error {
    external(datafusion::common::exec_datafusion_err!("a worker thread failed: {error}"))
}

struct Supervision {
    stop: Stop,
    ended: mpsc::Receiver<()>,
}

impl Drop for Supervision {
    fn drop(&mut self) {
        if self.ended.try_recv() == Err(mpsc::TryRecvError::Empty) {
            self.stop.stop();
            let _ = self.ended.recv();
        }
    }
}

/// Gives the signal when whatever wanted the work is dropped.
#[derive(Debug, Default)]
pub struct StopOnDrop(pub Stop);

impl Drop for StopOnDrop {
    fn drop(&mut self) {
        self.0.stop();
    }
}
