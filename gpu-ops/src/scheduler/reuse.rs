//! Keeps the groups of an aggregate that occurs more than once, so that it runs only once.
//!
//! The groups are kept as the stages that the aggregate gave. So keeping them launches nothing, and each
//! reader's kernels are those that it would have had alone.
//!
//! A runtime filter lets its occurrence skip three quarters of the keys or more, in the joins beneath the
//! aggregate too, but leaves groups that are of no use to the others. So an occurrence with a filter runs
//! by itself, unless another is certain to need all the groups.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use itertools::Itertools;
use parking_lot::Mutex;

use crate::job::TableClaim;
use crate::join::RuntimeFilter;
use crate::pipeline::{Aggregation, Repeat, Repeats};
use crate::stage::{Stage, Stages};
use crate::{Expr, Grouping, Job, Pipeline, Result};

pub struct ReusedGroups {
    repeats: Repeats,
    /// One for each of the repeats.
    entries: Vec<Entry>,
}

struct Entry {
    readers_left: AtomicUsize,
    /// It is locked while the groups are computed, which makes other readers wait for them. That takes
    /// only the locks of aggregates beneath this one, so no two threads wait for each other.
    state: Mutex<State>,
}

enum State {
    NotRun,
    Kept {
        columns: Vec<Expr>,
        stages: Vec<Stage>,
        _claim: TableClaim,
    },
    /// The groups did not fit, could not be computed, or have had their last reader.
    Gone,
}

impl ReusedGroups {
    pub fn of(root: &Pipeline) -> Self {
        let repeats = Repeats::of(root);
        let entry = |repeat: &Repeat| Entry {
            readers_left: repeat.occurrences.into(),
            state: Mutex::new(State::NotRun),
        };
        Self { entries: repeats.all.iter().map(entry).collect(), repeats }
    }

    /// The groups of `aggregation`, or none if it should run by itself, with its `filters`. The first
    /// reader has them made by `compute`.
    pub fn read(
        &self,
        job: &Job,
        aggregation: &Arc<Aggregation>,
        filters: &[RuntimeFilter],
        compute: impl FnOnce(&Pipeline, &Grouping) -> Result<Stages<'static>>,
    ) -> Result<Option<Stages<'static>>> {
        let Some(position) = self.repeats.position_of(aggregation) else { return Ok(None) };
        let (repeat, entry) = (&self.repeats.all[position], &self.entries[position]);
        let mut groups = None;
        if filters.is_empty() || repeat.is_needed_whole {
            groups = entry.read(job, &repeat.first, compute)?;
        }
        // A reader that was not counted, beneath an occurrence that ran by itself, may find none left.
        let one_fewer = |readers: usize| readers.checked_sub(1);
        if entry.readers_left.try_update(Ordering::AcqRel, Ordering::Acquire, one_fewer) == Ok(1) {
            *entry.state.lock() = State::Gone;
        }
        Ok(groups.map(|groups| groups.named(aggregation.grouping.columns())))
    }
}

impl Entry {
    fn read(
        &self,
        job: &Job,
        first: &Aggregation,
        compute: impl FnOnce(&Pipeline, &Grouping) -> Result<Stages<'static>>,
    ) -> Result<Option<Groups>> {
        let mut state = self.state.lock();
        match &*state {
            State::Kept { columns, stages, .. } => {
                return Ok(Some(Groups::of(columns, stages.clone())));
            }
            State::NotRun if self.readers_left.load(Ordering::Acquire) > 1 => *state = State::Gone,
            State::NotRun | State::Gone => return Ok(None),
        }
        // One reader may probe a table of another's groups, so the kept columns must be neither's.
        let grouping = first.grouping.with_new_columns()?;
        let (columns, mut rest) = (grouping.columns(), compute(&first.input, &grouping)?);
        let (mut stages, mut bytes) = (Vec::new(), 0);
        while let Some(stage) = rest.next() {
            bytes += stages.push_mut(stage?).size_in_bytes();
            if !job.fits_table(bytes) {
                let stages = Box::new(stages.into_iter().map(Ok).chain(rest));
                return Ok(Some(Groups { columns, stages }));
            }
        }
        let groups = Groups::of(&columns, stages.clone());
        *state = State::Kept { columns, stages, _claim: job.claim_for_table(bytes) };
        Ok(Some(groups))
    }
}

/// Stages of groups, and the columns that those are bound to.
struct Groups {
    columns: Vec<Expr>,
    stages: Stages<'static>,
}

impl Groups {
    fn of(columns: &[Expr], stages: Vec<Stage>) -> Self {
        Self { columns: columns.to_vec(), stages: Box::new(stages.into_iter().map(Ok)) }
    }

    /// The stages, with each column also bound to the reader's own name for it.
    fn named(self, names: Vec<Expr>) -> Stages<'static> {
        let Self { columns, stages } = self;
        Box::new(stages.map_ok(move |mut stage| {
            for (column, name) in columns.iter().zip(&names) {
                if let Some(binding) = column.as_column().and_then(|id| stage.binding(id)) {
                    stage.bind(name, binding.clone());
                }
            }
            stage
        }))
    }
}
