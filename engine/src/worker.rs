//! Threads that may block on the driver, which the async runtime's must never do.

use std::collections::VecDeque;
use std::pin::pin;
use std::sync::{Arc, LazyLock, mpsc};

use datafusion::common::runtime::SpawnedTask;
use datafusion::error::Result as DataFusionResult;
use futures::future::{Either, select};
use futures::{StreamExt, TryStreamExt, stream};
use lanesql_gpu_ops::{Error, Job, Result};
use parking_lot::Mutex;
use tokio::runtime::{Builder, Handle, Runtime};
use tokio::sync::{oneshot, watch};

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
        let (supervised, released) = oneshot::channel::<()>();
        let supervision = Supervision { stop: self.clone(), ended };
        let (sender, result) = oneshot::channel();
        let worker = POOL.as_ref().map(|pool| {
            pool.spawn_blocking(move || {
                // These are dropped in this order, and after a result that nobody wants.
                let _while_working = (running, supervised, runtime.enter());
                drop(sender.send(work()));
            })
        });
        // The result does not pass through this task, since that would be one more thread to wake.
        tokio::spawn(async move {
            let _supervision = supervision;
            let _ = released.await;
        });
        async {
            let worker = worker.map_err(failed)?;
            match result.await {
                Ok(result) => result,
                Err(closed) => Err(worker.await.map_or_else(failed, |()| failed(closed))),
            }
        }
    }

    /// The same items, from a worker that keeps up to two ahead of the caller.
    pub fn ahead<T: Send + 'static, I: Iterator<Item = Result<T>> + Send + 'static>(
        &self,
        items: I,
    ) -> impl Iterator<Item = Result<T>> + Send + use<T, I> {
        let (sender, mut receiver) = tokio::sync::mpsc::channel(1);
        let stop = self.clone();
        // The end is announced, so that a worker that has died is not mistaken for it.
        drop(self.spawn(move || {
            for item in items.map(Some).chain([None]) {
                stop.wait(sender.send(item))?.map_err(|_| Error::Cancelled)?;
            }
            Ok(())
        }));
        let stop = self.clone();
        let items = std::iter::from_fn(move || match stop.wait(receiver.recv()) {
            Ok(item) => item.unwrap_or_else(|| Some(Err(failed("it stopped before its end")))),
            Err(cancelled) => Some(Err(cancelled)),
        });
        items.fuse()
    }

    /// What `work` makes of each item, in order. Each has a worker, and `width` are ahead of the caller.
    pub fn side_by_side<T: Send + 'static, U: Send + 'static, W>(
        &self,
        items: Vec<T>,
        width: usize,
        work: W,
    ) -> impl Iterator<Item = Result<U>> + Send + use<T, U, W>
    where
        W: FnOnce(T) -> Result<U> + Clone + Send + 'static,
    {
        let (starter, stop) = (self.clone(), self.clone());
        let mut waiting = items.into_iter().map(move |item| {
            let work = work.clone();
            starter.spawn(move || work(item))
        });
        let mut running = VecDeque::from_iter(waiting.by_ref().take(width.max(1)));
        std::iter::from_fn(move || {
            let outcome = stop.wait(running.pop_front()?).flatten();
            running.extend(waiting.next());
            Some(outcome)
        })
    }

    /// Runs the futures as tasks, `threads` at a time, and waits for their results in order.
    pub fn in_parallel<T: Send + 'static>(
        &self,
        futures: impl Iterator<Item = impl Future<Output = DataFusionResult<T>> + Send + 'static>,
        threads: usize,
    ) -> Result<Vec<T>> {
        let tasks = stream::iter(futures).map(|future| async {
            SpawnedTask::spawn(future).join().await.map_err(failed)?.map_err(external)
        });
        self.wait(tasks.buffered(threads.max(1)).try_collect())?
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

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_worker_has_the_stack_that_a_compiler_needs() {
        let work = || Ok(std::hint::black_box(&mut [1_u8; 8 << 20]).len());
        assert_eq!(Stop::default().spawn(work).await.unwrap(), 8 << 20);
    }

    #[tokio::test]
    async fn a_worker_that_dies_is_not_taken_to_have_ended() {
        let stop = Stop::default();
        let items = stop.ahead((0..3).map(|item| if item < 2 { Ok(item) } else { panic!() }));
        let outcomes = stop.spawn(|| Ok(Vec::from_iter(items.take(3).map(Result::ok))));
        assert_eq!(outcomes.await.unwrap(), [Some(0), Some(1), None]);
    }
}
