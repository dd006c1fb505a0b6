//! Runs tasks that depend on each other, on the calling thread and on those of a job's executor.
//!
//! No task is assigned to a thread. The executor is asked for helpers, and whichever thread comes first
//! takes the next task that is ready. So the caller never waits for a thread to wake up, and a helper
//! that comes late finds nothing to do.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;

use parking_lot::{Condvar, Mutex, MutexGuard};

use crate::{Error, Job, Result};

/// The error that ended a run. Its branches pass only [`Error::Cancelled`] upwards once it is set.
#[derive(Default)]
pub struct FirstError(Mutex<Option<Error>>);

impl FirstError {
    /// Takes the first error out, or gives `error` if none has been recorded.
    pub fn or(&self, error: Error) -> Error {
        self.0.lock().take().unwrap_or(error)
    }
}

type Work<T> = Box<dyn FnOnce(&Job) -> Result<T> + Send>;

pub struct Task<T> {
    /// The positions of the earlier tasks that must have ended before it starts.
    pub after: Vec<usize>,
    pub work: Work<T>,
}

enum Slot<T> {
    Waiting(Task<T>),
    Started,
    /// With its result, until that is taken.
    Ended(Option<T>),
}

pub struct Tasks<T> {
    state: Mutex<State<T>>,
    task_ended: Condvar,
    first_error: Arc<FirstError>,
}

struct State<T> {
    slots: Vec<Slot<T>>,
    /// It is taken away after a failure and at the end, so that no further task starts.
    job: Option<Job>,
    running: usize,
    /// The helpers that have been asked for and have not come yet.
    helpers_coming: usize,
    panic: Option<Box<dyn Any + Send>>,
}

impl<T> State<T> {
    /// The positions of the tasks that could start now.
    fn ready(&self) -> impl Iterator<Item = usize> {
        let has_ended = |&position: &usize| matches!(self.slots[position], Slot::Ended(_));
        self.slots.iter().enumerate().filter_map(move |(position, slot)| match slot {
            Slot::Waiting(task) if task.after.iter().all(has_ended) => Some(position),
            _ => None,
        })
    }
}

impl<T: Send + 'static> Tasks<T> {
    /// Calls `body`, which [takes](Self::take) the results of `tasks`. When this returns, no task is
    /// running, and whatever they held has been dropped.
    ///
    /// If a task or `body` fails, its error goes to `first_error` and `job` is cancelled. A panic does
    /// the same, and then goes on in the calling thread.
    pub fn scope<R>(
        job: &Job,
        first_error: &Arc<FirstError>,
        tasks: impl Iterator<Item = Task<T>>,
        body: impl FnOnce(&Arc<Self>) -> Result<R>,
    ) -> Result<R> {
        let (slots, job) = (tasks.map(Slot::Waiting).collect(), Some(job.clone()));
        let state = Mutex::new(State { slots, job, running: 0, helpers_coming: 0, panic: None });
        let this =
            Arc::new(Self { state, task_ended: Condvar::new(), first_error: first_error.clone() });
        let result = this.attempt(|| body(&this));

        let mut state = this.state.lock();
        let job = state.job.take();
        this.task_ended.wait_while(&mut state, |state| state.running > 0);
        let (slots, panic) = (std::mem::take(&mut state.slots), state.panic.take());
        drop((state, slots, job));
        if let Some(panic) = panic {
            resume_unwind(panic);
        }
        result.ok_or(Error::Cancelled)
    }

    /// The result of the task at `position`. The caller runs tasks itself until that is there.
    pub fn take(self: &Arc<Self>, position: usize) -> Result<T> {
        let mut state = self.state.lock();
        while state.job.is_some() {
            if let Slot::Ended(result) = &mut state.slots[position]
                && let Some(result) = result.take()
            {
                return Ok(result);
            }
            if !self.run_next(&mut state, Job::clone) {
                self.task_ended.wait(&mut state);
            }
        }
        Err(Error::Cancelled)
    }

    /// Sees to it that a helper is coming for each task that is ready. A thread calls this before it
    /// starts on other work.
    pub fn call_helpers(self: &Arc<Self>) {
        let mut state = self.state.lock();
        let Some(executor) = state.job.as_ref().and_then(Job::executor).cloned() else { return };
        let missing = state.ready().count().saturating_sub(state.helpers_coming);
        state.helpers_coming += missing;
        drop(state);
        for _ in 0..missing {
            let tasks = Arc::downgrade(self);
            executor.execute(Box::new(move || {
                if let Some(tasks) = tasks.upgrade() {
                    tasks.help();
                }
            }));
        }
    }

    fn help(self: &Arc<Self>) {
        let mut state = self.state.lock();
        state.helpers_coming -= 1;
        while self.run_next(&mut state, Job::fork) {}
    }

    /// Runs the first task that is ready, on the job that `own_job` makes. Says whether there was one.
    fn run_next(
        self: &Arc<Self>,
        state: &mut MutexGuard<State<T>>,
        own_job: fn(&Job) -> Job,
    ) -> bool {
        let (Some(job), Some(position)) = (&state.job, state.ready().next()) else { return false };
        let job = own_job(job);
        let Slot::Waiting(task) = std::mem::replace(&mut state.slots[position], Slot::Started)
        else {
            unreachable!("a task that is ready is waiting");
        };
        state.running += 1;
        // The task and its job are dropped in here, before anyone learns that it has ended.
        let result = MutexGuard::unlocked(state, || {
            self.attempt(move || {
                self.call_helpers();
                (task.work)(&job)
            })
        });
        state.slots[position] = Slot::Ended(result);
        state.running -= 1;
        self.task_ended.notify_all();
        true
    }

    /// The result of `work`. If there is none, this records why and stops the other tasks.
    fn attempt<R>(&self, work: impl FnOnce() -> Result<R>) -> Option<R> {
        match catch_unwind(AssertUnwindSafe(work)) {
            Ok(Ok(result)) => return Some(result),
            Ok(Err(Error::Cancelled)) => {}
            Ok(Err(error)) => _ = self.first_error.0.lock().get_or_insert(error),
            Err(panic) => _ = self.state.lock().panic.get_or_insert(panic),
        }
        let job = self.state.lock().job.take();
        job.inspect(Job::cancel);
        None
    }
}
