//! Working on stages a piece at a time, so that no step needs more memory than there is.

use std::ops::RangeInclusive;

use crate::column::MAX_ROWS;
use crate::stage::{Binding, Stage, Stages, Step};
use crate::{Chunk, Error, Expr, Job, Result};

/// The results of `work` on consecutive slices of `stages`. Every stage gives at least one.
///
/// What a row will need is not known beforehand: a join may multiply it, and its strings may be
/// long. So a slice on which `work` runs out of memory is halved, down to the fewest
/// of `sizes`. If its steps multiply rows, it is halved down to one row, and then the rows that this one
/// becomes are sliced. That one rule bounds a join that multiplies rows and a result with long strings.
/// It must be harmless to call `work` again.
pub fn in_pieces<'a, T>(
    job: Job,
    mut stages: impl Iterator<Item = Result<Stage>> + 'a,
    sizes: RangeInclusive<usize>,
    mut work: impl FnMut(Stage) -> Result<T> + 'a,
) -> impl Iterator<Item = Result<T>> + 'a {
    let (fewest, most) = sizes.into_inner();
    let (mut rest, mut size) = (Vec::<Stage>::new(), most);
    std::iter::from_fn(move || {
        let mut stage = match rest.pop().map(Ok).or_else(|| stages.next())? {
            Ok(stage) => stage,
            Err(error) => return Some(Err(error)),
        };
        loop {
            let rows = size.min(stage.rows);
            let held_before = job.allocated_bytes();
            let result = work(Stage { rows, ..stage.clone() });
            let is_short = result.as_ref().is_err_and(Error::is_out_of_memory);
            // A piece of more rows than were reserved for must leave the other operators their share.
            let is_too_large = result.is_ok()
                && rows > fewest
                && !job.fits(job.allocated_bytes().saturating_sub(held_before))
                && rows > job.rows_reserved();
            match result {
                _ if is_too_large
                    || is_short && (rows > fewest || rows > 1 && stage.multiplies()) =>
                {
                    size = rows / 2
                }
                _ if is_short && stage.multiplies() => {
                    rest.extend(stage.after(rows));
                    match (Stage { rows, ..stage }).multiplied_once(&job) {
                        Ok(multiplied) => (stage, size) = (multiplied, most),
                        Err(error) => return Some(Err(error)),
                    }
                }
                result => {
                    rest.extend(stage.after(rows).filter(|_| result.is_ok()));
                    size = most.min(size + size / 4 + 1);
                    return Some(result);
                }
            }
        }
    })
}

impl Stage {
    /// The same rows, with the steps taken up to the first that multiplies them, so that what it
    /// makes of one row can be worked on in pieces.
    fn multiplied_once(mut self, job: &Job) -> Result<Self> {
        let taken = self.steps.iter().position(Step::multiplies).map_or(0, |first| first + 1);
        let steps = self.steps.split_off(taken);
        let made: Vec<_> = self.steps.iter().flat_map(Step::columns).collect();
        // Every other column is worked out from these.
        let tied_to_row = self.bindings.values().filter(|(column, binding)| match binding {
            Binding::Stored(_)
            | Binding::KeyOfSlot(_)
            | Binding::RowIn(_)
            | Binding::Number
            | Binding::Random { .. } => true,
            _ => made.contains(&column),
        });
        let columns: Vec<_> = tied_to_row.map(|(column, _)| column.clone()).collect();
        let mut bindings = self.bindings.clone();
        let written = Self::over(&columns, self.materialize(job, &columns)?);
        bindings.extend(written.bindings);
        Ok(Self { steps, bindings, ..written })
    }

    /// What is left after its first `rows` rows, if anything is.
    fn after(&self, rows: usize) -> Option<Self> {
        (self.rows > rows).then(|| Self {
            skip: self.skip + rows,
            rows: self.rows - rows,
            ..self.clone()
        })
    }
}

/// The values of `exprs` for the rows that pass the stages' steps.
pub fn materialized<'a>(
    job: &Job,
    stages: Stages<'a>,
    exprs: &[Expr],
) -> impl Iterator<Item = Result<Chunk>> + use<'a> {
    let (job, exprs) = (job.clone(), exprs.to_vec());
    in_pieces(job.clone(), stages, job.piece_sizes(), move |stage| stage.materialize(&job, &exprs))
}

/// As [`materialized`], for chunks that are not worked on further. Columns that are on the device
/// already need no more memory, so they are not cut into pieces, which would copy them.
pub fn left_whole<'a>(
    job: &Job,
    stages: Stages<'a>,
    exprs: &[Expr],
) -> impl Iterator<Item = Result<Chunk>> + use<'a> {
    let (job, exprs) = (job.clone(), exprs.to_vec());
    let (fewest, most) = job.piece_sizes().into_inner();
    in_pieces(job.clone(), stages, fewest..=MAX_ROWS, move |stage| {
        if stage.rows <= most || stage.stored(&exprs).is_some() {
            stage.materialize(&job, &exprs)
        } else {
            Err(Error::OutOfMemory(format!("{} rows are over a piece", stage.rows)))
        }
    })
}

/// The rows that pass, as stages with no steps left that can still compute the columns `wanted`.
pub fn passing<'a>(job: &Job, stages: Stages<'a>, wanted: Vec<Expr>) -> Stages<'a> {
    let job = job.clone();
    Box::new(in_pieces(job.clone(), stages, job.piece_sizes(), move |stage| {
        if stage.multiplies() {
            Ok(Stage::over(&wanted, stage.materialize(&job, &wanted)?))
        } else {
            stage.run_steps(&job)
        }
    }))
}
