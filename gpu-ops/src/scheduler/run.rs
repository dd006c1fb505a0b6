//! The state of one run of a graph. None of it is in the pipelines, which may be in several runs at once.

use std::sync::Arc;

use super::reuse::ReusedGroups;
use super::tasks::FirstError;
use crate::expr::ColumnSet;
use crate::stage::Stages;
use crate::{Job, Pipeline, Result};

pub struct Run {
    pub first_error: Arc<FirstError>,
    pub reused: ReusedGroups,
}

impl Run {
    /// Starts a run of `root` and all that feeds it, and gives stages that can compute `needed`.
    pub fn start<'a>(job: &Job, root: &'a Pipeline, needed: ColumnSet) -> Result<Stages<'a>> {
        let run = Arc::new(Self { first_error: Arc::default(), reused: ReusedGroups::of(root) });
        // A branch that fails cancels the others, and the caller's job must stay usable after that.
        let stages = run.stages(&job.cancellable_alone(), root, needed, &[]);
        let first_error = run.first_error.clone();
        let stages = stages.map_err(|error| first_error.or(error))?;
        Ok(Box::new(stages.map(move |stage| stage.map_err(|error| first_error.or(error)))))
    }
}
