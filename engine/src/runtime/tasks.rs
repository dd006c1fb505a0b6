//! Threads that may block on the driver, which the async runtime's must never do.

use std::collections::VecDeque;
use std::sync::{Arc, OnceLock, mpsc};

use datafusion::common::runtime::SpawnedTask;
use datafusion::error::Result as DataFusionResult;
use futures::{StreamExt, TryStreamExt, stream};
use lanesql_gpu_ops::{Device, Error, Executor, Job, Result};
use rayon::{ThreadPool, ThreadPoolBuilder};
use tokio::runtime::{Builder, Handle, Runtime};
use tokio::sync::oneshot;
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::error::external;

/// A driver's compiler runs on the stack of the thread that calls it, and a long kernel takes more
/// than Rust's usual 2 MiB.
const STACK_BYTES: usize = 64 << 20;

/// A runtime's threads. Each kind is started when it is first needed.
#[derive(Debug, Default)]
pub struct Threads {
    /// Only its blocking threads are used. The caller's own would not do: fragments wait for files to
    /// be read on those, so enough fragments at once would leave none to read them.
    blocking: OnceLock<std::io::Result<Runtime>>,
    /// Work in the background encodes on these.
    background: OnceLock<Option<Arc<ThreadPool>>>,
}

/// Work in the background keeps to a quarter of the machine's threads.
pub fn background_threads() -> usize {
    std::thread::available_parallelism().map_or(1, |threads| threads.get().div_ceil(4))
}

impl Threads {
    fn blocking(&self) -> Result<&Runtime> {
        let runtime = self.blocking.get_or_init(|| {
            let mut builder = Builder::new_current_thread();
            builder.max_blocking_threads(1 << 20).thread_stack_size(STACK_BYTES);
            builder.thread_name("lanesql").build()
        });
        runtime.as_ref().map_err(failed)
    }
}

/// The last owner may be async code or one of these very threads, neither of which may wait.
impl Drop for Threads {
    fn drop(&mut self) {
        if let Some(Ok(runtime)) = self.blocking.take() {
            runtime.shutdown_background();
        }
    }
}

/// Starts the branches of a job's graph of pipelines. The job itself waits for them.
#[derive(Debug)]
struct Branches {
    threads: Arc<Threads>,
    runtime: Handle,
}

impl Executor for Branches {
    fn execute(&self, work: Box<dyn FnOnce() + Send>) {
        let runtime = self.runtime.clone();
        match self.threads.blocking() {
            Ok(pool) => drop(pool.spawn_blocking(move || {
                let _context = runtime.enter();
                work();
            })),
            Err(_) => work(),
        }
    }
}

/// Blocking tasks that are cancelled together. Clones share the group.
#[derive(Debug, Clone)]
pub struct TaskGroup {
    threads: Arc<Threads>,
    cancellation: CancellationToken,
}

impl TaskGroup {
    pub(super) fn new(threads: Arc<Threads>) -> Self {
        Self { threads, cancellation: CancellationToken::new() }
    }

    /// Cancels the group when whatever wants its work is dropped.
    pub fn cancel_on_drop(&self) -> DropGuard {
        self.cancellation.clone().drop_guard()
    }

    pub fn is_cancelled(&self) -> bool {
        self.cancellation.is_cancelled()
    }

    /// Fails if it has been cancelled.
    pub fn check(&self) -> Result<()> {
        if self.is_cancelled() { Err(Error::Cancelled) } else { Ok(()) }
    }

    /// A group that is cancelled with this one, and can be by itself.
    pub fn subgroup(&self) -> Self {
        Self { cancellation: self.cancellation.child_token(), ..self.clone() }
    }

    /// A job that is cancelled with the group.
    pub fn job(&self, device: &Device) -> Job {
        Job::new(device).with_cancellation(&self.cancellation)
    }

    /// The same, but one that keeps to the threads of work in the background.
    pub fn background_job(&self, device: &Device) -> Job {
        let build = || ThreadPoolBuilder::new().num_threads(background_threads()).build();
        match self.threads.background.get_or_init(|| build().ok().map(Arc::new)) {
            Some(threads) => self.job(device).with_threads(threads.clone()),
            None => self.job(device),
        }
    }

    /// Threads for a job's independent pipelines, inside the present async runtime's context.
    pub fn executor(&self) -> Arc<dyn Executor> {
        Arc::new(Branches { threads: self.threads.clone(), runtime: Handle::current() })
    }

    /// The outcome of `future`, unless the group is cancelled first.
    pub async fn or<T>(&self, future: impl Future<Output = T>) -> Result<T> {
        self.cancellation.run_until_cancelled(future).await.ok_or(Error::Cancelled)
    }

    /// As [`or`](Self::or), for a task. All its waiting for async code goes through here.
    pub fn wait<T>(&self, future: impl Future<Output = T>) -> Result<T> {
        futures::executor::block_on(self.or(future))
    }

    /// Runs `work` as a task, inside the present runtime's context, whether or not the result
    /// is awaited. If that runtime shuts down first, it cancels the group and waits: a process that
    /// exits with a thread inside the driver may crash.
    pub fn spawn<T: Send + 'static, W: FnOnce() -> Result<T> + Send + 'static>(
        &self,
        work: W,
    ) -> impl Future<Output = Result<T>> + Send + use<T, W> {
        let runtime = Handle::current();
        let (running, ended) = mpsc::channel::<()>();
        let (supervised, released) = oneshot::channel::<()>();
        let supervision = Supervision { tasks: self.clone(), ended };
        let (sender, result) = oneshot::channel();
        let task = self.threads.blocking().map(|pool| {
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
            let task = task?;
            match result.await {
                Ok(result) => result,
                Err(closed) => Err(task.await.map_or_else(failed, |()| failed(closed))),
            }
        }
    }

    /// The outcome of `work` on a task of the group. Dropping the future cancels the group.
    pub async fn run<T: Send + 'static>(
        self,
        work: impl FnOnce(&Self) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (_guard, tasks) = (self.cancel_on_drop(), self.clone());
        self.spawn(move || work(&tasks)).await
    }

    /// The same items, from a task that keeps up to two ahead of the caller.
    pub fn ahead<T: Send + 'static, I: Iterator<Item = Result<T>> + Send + 'static>(
        &self,
        items: I,
    ) -> impl Iterator<Item = Result<T>> + Send + use<T, I> {
        let (sender, mut receiver) = tokio::sync::mpsc::channel(1);
        let tasks = self.clone();
        // The end is announced, so that a task that has died is not mistaken for it.
        drop(self.spawn(move || {
            for item in items.map(Some).chain([None]) {
                tasks.wait(sender.send(item))?.map_err(|_| Error::Cancelled)?;
            }
            Ok(())
        }));
        let tasks = self.clone();
        let items = std::iter::from_fn(move || match tasks.wait(receiver.recv()) {
            Ok(item) => item.unwrap_or_else(|| Some(Err(failed("it stopped before its end")))),
            Err(cancelled) => Some(Err(cancelled)),
        });
        items.fuse()
    }

    /// What `work` makes of each item, in order. Each has a task, and `width` are ahead of the caller.
    pub fn side_by_side<T: Send + 'static, U: Send + 'static, W>(
        &self,
        items: Vec<T>,
        width: usize,
        work: W,
    ) -> impl Iterator<Item = Result<U>> + Send + use<T, U, W>
    where
        W: FnOnce(T) -> Result<U> + Clone + Send + 'static,
    {
        let (starter, tasks) = (self.clone(), self.clone());
        let mut waiting = items.into_iter().map(move |item| {
            let work = work.clone();
            starter.spawn(move || work(item))
        });
        let mut running = VecDeque::from_iter(waiting.by_ref().take(width.max(1)));
        std::iter::from_fn(move || {
            let outcome = tasks.wait(running.pop_front()?).flatten();
            running.extend(waiting.next());
            Some(outcome)
        })
    }

    /// Runs the futures on the async runtime, `threads` at a time, and waits for their results in order.
    pub fn in_parallel<T: Send + 'static>(
        &self,
        futures: impl Iterator<Item = impl Future<Output = DataFusionResult<T>> + Send + 'static>,
        threads: usize,
    ) -> Result<Vec<T>> {
        let spawned = stream::iter(futures).map(|future| async {
            SpawnedTask::spawn(future).join().await.map_err(failed)?.map_err(external)
        });
        self.wait(spawned.buffered(threads.max(1)).try_collect())?
    }
}

fn failed(error: impl std::fmt::Display) -> Error {
    external(datafusion::common::exec_datafusion_err!("a thread failed: {error}"))
}

struct Supervision {
    tasks: TaskGroup,
    ended: mpsc::Receiver<()>,
}

impl Drop for Supervision {
    fn drop(&mut self) {
        if self.ended.try_recv() == Err(mpsc::TryRecvError::Empty) {
            self.tasks.cancellation.cancel();
            let _ = self.ended.recv();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_task_has_the_stack_that_a_compiler_needs() {
        let work = || Ok(std::hint::black_box(&mut [1_u8; 8 << 20]).len());
        assert_eq!(TaskGroup::new(Arc::default()).spawn(work).await.unwrap(), 8 << 20);
    }

    #[tokio::test]
    async fn a_task_that_dies_is_not_taken_to_have_ended() {
        let tasks = TaskGroup::new(Arc::default());
        let items = tasks.ahead((0..3).map(|item| if item < 2 { Ok(item) } else { panic!() }));
        let outcomes = tasks.spawn(|| Ok(Vec::from_iter(items.take(3).map(Result::ok))));
        assert_eq!(outcomes.await.unwrap(), [Some(0), Some(1), None]);
    }
}
