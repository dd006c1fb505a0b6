//! Compiles the kernels that have earned it, one at a time, on one thread in the background.

use std::collections::VecDeque;
use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use lanesql_gpu_ops::Executor;
use parking_lot::Mutex;
use tokio::runtime::Handle;

use super::background::{Background, Start};
use super::tasks::{TaskGroup, Threads};

type Compilation = Box<dyn FnOnce() + Send>;

/// A runtime's queue. It is None while no task is working through it.
#[derive(Clone, Default)]
pub struct CompileQueue(Arc<Mutex<Option<VecDeque<Compilation>>>>);

impl CompileQueue {
    /// Adds `work`, and says whether the caller has to start the task.
    fn push(&self, work: Compilation) -> bool {
        let mut queue = self.0.lock();
        let has_task = queue.is_some();
        queue.get_or_insert_default().push_back(work);
        !has_task
    }

    /// The task ends at the first None.
    fn pop(&self) -> Option<Compilation> {
        let mut queue = self.0.lock();
        let next = queue.as_mut()?.pop_front();
        queue.take_if(|_| next.is_none());
        next
    }
}

/// A job's way into the queue.
pub struct Compiler {
    pub queue: CompileQueue,
    pub background: Arc<Background>,
    pub threads: Arc<Threads>,
    /// When this shuts down, it waits for the kernel in progress, and the others are dropped.
    pub runtime: Handle,
}

impl Executor for Compiler {
    fn execute(&self, work: Compilation) {
        let pending = self.background.pending();
        let counted = move || {
            let _pending = pending;
            work();
        };
        if !self.queue.push(Box::new(counted)) {
            return;
        }
        let (queue, background) = (self.queue.clone(), self.background.clone());
        let (tasks, _context) = (TaskGroup::new(self.threads.clone()), self.runtime.enter());
        drop(tasks.clone().spawn(move || {
            background.wait_for(Start::SOON, &tasks);
            while let Some(work) = queue.pop() {
                if !tasks.is_cancelled() {
                    // A panic has been reported, and must not strand the rest of the queue.
                    drop(catch_unwind(AssertUnwindSafe(work)));
                }
            }
            Ok(())
        }));
    }
}

impl fmt::Debug for Compiler {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Compiler")
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;
    use std::thread;

    use crate::GpuRuntime;

    #[tokio::test]
    async fn kernels_are_compiled_in_turn_on_one_thread_and_waited_for() {
        let (runtime, (sender, ran)) = (GpuRuntime::builder().build(), mpsc::channel());
        let (open, gate) = mpsc::channel::<()>();
        runtime.compiler().execute(Box::new(move || gate.recv().unwrap()));
        runtime.compiler().execute(Box::new(|| panic!("in the compiler")));
        for number in 0..100 {
            let sender = sender.clone();
            let work = move || sender.send((number, thread::current().id())).unwrap();
            runtime.compiler().execute(Box::new(work));
        }
        open.send(()).unwrap();
        runtime.background_work_done().await;
        let (numbers, threads): (Vec<_>, Vec<_>) = ran.try_iter().unzip();
        assert_eq!(numbers, Vec::from_iter(0..100));
        assert_eq!(threads, [threads[0]; 100]);
    }

    #[test]
    fn shutting_down_waits_for_one_kernel_and_drops_the_others() {
        let tokio = tokio::runtime::Builder::new_current_thread().build().unwrap();
        let (runtime, (sender, events)) = (GpuRuntime::builder().build(), mpsc::channel());
        let compiler = tokio.block_on(async { runtime.compiler() });
        // Each outlasts the next step of the test by far, and all of them would take over an hour.
        for _ in 0..20_000 {
            let sender = sender.clone();
            compiler.execute(Box::new(move || {
                sender.send("started").unwrap();
                thread::sleep(std::time::Duration::from_millis(200));
                sender.send("ended").unwrap();
            }));
        }
        assert_eq!(events.recv(), Ok("started"));
        drop((tokio, sender));
        assert_eq!(events.try_iter().last(), Some("ended"));
        assert_eq!(events.try_recv(), Err(mpsc::TryRecvError::Disconnected));
    }
}
