//! Runs a session's work for a Python caller, who is shown its progress and notes.

use std::sync::Arc;
use std::time::Duration;

use lanesql::datafusion::physical_plan::ExecutionPlan;
use lanesql::display::progress_line;
use parking_lot::Mutex;
use pyo3::prelude::*;

use crate::{errors, runtime};

/// Work that takes less shows no progress.
const PROGRESS_DELAY: Duration = Duration::from_millis(500);

/// A query's plan, while it runs.
pub type PlanSlot = Arc<Mutex<Option<Arc<dyn ExecutionPlan>>>>;

#[derive(Clone)]
pub struct Runner {
    pub session: lanesql::Session,
    /// What the session has guessed about files, and nobody has been told yet.
    pub notes: Arc<Mutex<Vec<String>>>,
    /// A `lanesql._reporter.Reporter`.
    pub reporter: Arc<Py<PyAny>>,
}

impl Runner {
    /// The output of `work`. Meanwhile the reporter shows its progress, and then it is given any notes.
    pub fn wait<T: Send + 'static>(
        &self,
        py: Python,
        plan: PlanSlot,
        work: impl Future<Output = T> + Send + 'static,
    ) -> PyResult<T> {
        let (reporter, mut is_shown) = (self.reporter.bind(py), false);
        let output = runtime::wait(py, work, |time| {
            if time >= PROGRESS_DELAY {
                is_shown = true;
                let line = progress_line(self.session.progress(), plan.lock().as_ref(), time);
                reporter.call_method1("show", (line,))?;
            }
            Ok(())
        });
        if is_shown {
            reporter.call_method0("clear")?;
        }
        let notes = std::mem::take(&mut *self.notes.lock());
        notes.into_iter().try_for_each(|note| reporter.call_method1("note", (note,)).map(drop))?;
        output
    }

    /// As [`wait`](Self::wait), for work that has no plan to follow, and whose error has no place in a statement.
    pub fn complete<T: Send + 'static>(
        &self,
        py: Python,
        work: impl Future<Output = lanesql::Result<T>> + Send + 'static,
    ) -> PyResult<T> {
        self.wait(py, PlanSlot::default(), work)?.map_err(|error| errors::of(py, error))
    }
}
