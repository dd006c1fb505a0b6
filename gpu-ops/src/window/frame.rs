//! Aggregates over frames, in time that hardly depends on their width.
//!
//! A partition is cut into blocks, and each block is scanned forwards and backwards. Blocks are as
//! long as a frame, so any frame is the end of one and the start of the next (van Herk's method).
//! Frames whose widths differ are put together from runs of 1, 2, 4 and more rows, with a pass for each size.

use std::mem::discriminant;

use arrow::datatypes::DataType;

use super::{Position, Window};
use crate::accumulator::{Accumulator, Accumulators};
use crate::error::invalid;
use crate::expr::Structure;
use crate::reduce::Sweep;
use crate::stage::{Binding, Stage, Step};
use crate::{Aggregate, Chunk, Column, Expr, Job, Lambda, Reducer, Result};

/// Where a frame begins or ends. The row that it names is in the frame.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Bound {
    /// At the partition's first or last row.
    Unbounded,
    /// At the current row's first or last peer.
    Peers,
    /// This many rows after the current one or, if that is negative, before it.
    Rows(i64),
    /// Where a [search](Window::search) of the same window ends.
    Found(usize),
}

pub fn positions(window: &Window, start: Bound, end: Bound) -> Result<(Expr, Expr)> {
    let (first, all) = (Expr::from(0_i64), window.position(Position::End)?);
    let position = |bound, unbounded: &Expr, peers, past: i64| match bound {
        Bound::Unbounded => Ok(unbounded.clone()),
        Bound::Peers => window.position(peers),
        Bound::Found(number) => (window.searches.get(number).map(|search| search.position.clone()))
            .ok_or_else(|| invalid!("a frame's bound is that of another window")),
        Bound::Rows(offset) => {
            let offset = offset.clamp(i32::MIN.into(), i32::MAX.into()) + past;
            window
                .position(Position::Row)?
                .plus(offset)?
                .wrapped(&DataType::Int64)?
                .greatest(&first)?
                .least(&all)
        }
    };
    Ok((
        position(start, &first, Position::FirstPeer, 0)?,
        position(end, &all, Position::PastPeers, 1)?,
    ))
}

/// The aggregates that have the same bounds.
#[derive(Debug, Clone)]
pub struct Frame {
    start: Bound,
    end: Bound,
    accumulators: Accumulators,
}

impl Frame {
    pub fn new(start: Bound, end: Bound) -> Self {
        Self { start, end, accumulators: Accumulators::default() }
    }

    pub fn is(&self, start: Bound, end: Bound) -> bool {
        (self.start, self.end) == (start, end)
    }

    pub fn add_to(&self, structure: &mut Structure) {
        structure.add((discriminant(&self.start), discriminant(&self.end)));
        structure.add_constant((self.start, self.end));
        self.accumulators.add_to(structure);
    }

    pub fn reads_peers(&self) -> bool {
        [self.start, self.end].contains(&Bound::Peers)
    }

    pub fn aggregate(&mut self, aggregate: Aggregate) -> Result<Expr> {
        self.accumulators.aggregate(aggregate)
    }

    pub fn columns(&self) -> impl Iterator<Item = &Expr> {
        self.accumulators.iter().map(|(column, _)| column)
    }

    /// Each accumulator's value for one row.
    pub fn inputs(&self) -> Result<Vec<Expr>> {
        let accumulators = self.accumulators.iter();
        accumulators
            .map(|(column, accumulator)| accumulator.of_one_row(column.data_type()))
            .collect()
    }

    /// Binds its columns in `stage`, which has the window's positions. `values` are its [inputs](Self::inputs).
    pub fn bind(
        &self,
        job: &Job,
        window: &Window,
        stage: &mut Stage,
        values: &[Column],
    ) -> Result<()> {
        use Bound::{Peers, Rows, Unbounded};
        let results = match (self.start, self.end) {
            (Unbounded, _) | (_, Unbounded) | (Rows(_), Rows(_)) | (Peers, Peers) => {
                self.by_blocks(job, window, stage, values)?
            }
            _ => self.by_doubling(job, window, stage, values)?,
        };
        for ((column, accumulator), mut result) in self.accumulators.iter().zip(results) {
            if matches!(accumulator, Accumulator::Count(_) | Accumulator::Total(_)) {
                result = result.or_else(&0_i64.into())?;
            }
            stage.bind(column, Binding::Computed(result));
        }
        Ok(())
    }

    /// Each accumulator's value for a row's frame, over columns that it binds in `stage`. It is NULL
    /// for an empty frame.
    fn by_blocks(
        &self,
        job: &Job,
        window: &Window,
        stage: &mut Stage,
        values: &[Column],
    ) -> Result<Vec<Expr>> {
        let (from, to) = window.frame(self.start, self.end)?;
        let (has_rows, last) = (from.is_below(&to)?, to.minus(1)?);
        let (mut block, mut reads_head, mut reads_tail) =
            (window.partition.start.clone(), None, None);
        match (self.start, self.end) {
            (Bound::Unbounded, _) => reads_head = Some(has_rows),
            (_, Bound::Unbounded) => reads_tail = Some(has_rows),
            (Bound::Rows(start), Bound::Rows(end)) => {
                let width = (i128::from(end) - i128::from(start) + 1).clamp(1, i32::MAX.into());
                block = block.plus(window.position(Position::Row)?.floored(width)?)?;
                let is_aligned = from.floor_mod(width)?.is_below(1)?;
                let has_two = from.over(width)?.is_below(last.over(width)?)?;
                reads_head = Some(has_rows.and(&is_aligned.or(&has_two)?)?);
                reads_tail = Some(has_rows.and(&is_aligned.not()?)?);
            }
            _ => (block, reads_head) = (window.peers.start.clone(), Some(has_rows)),
        }
        let columns = [&stage.clone().materialize(job, &[block])?.columns[..], values].concat();
        let (blocks, reducer) = (Chunk::new(stage.rows, columns)?, self.reducer()?);

        let (first_row, last_row) = (&window.partition.start, Expr::from(stage.rows as i64 - 1));
        let mut sweep = Sweep { stage: std::mem::take(stage), row: window.row.clone() };
        let mut parts = Vec::new();
        if let Some(reads) = reads_tail {
            let mut backwards = Sweep::new(blocks.rows)?;
            let reversed = backwards.fetch(&blocks.columns, &last_row.minus(&backwards.row)?)?;
            let tails = reducer.scan(
                job,
                &Chunk::new(blocks.rows, backwards.write(job, &reversed)?)?,
                1,
            )?;
            parts.push(
                sweep.fetch(&tails, &last_row.minus(first_row.plus(from)?)?.only_if(&reads)?)?,
            );
        }
        if let Some(reads) = reads_head {
            parts.push(
                sweep.fetch(
                    &reducer.scan(job, &blocks, 1)?,
                    &first_row.plus(last)?.only_if(&reads)?,
                )?,
            );
        }
        *stage = sweep.stage;
        match &parts[..] {
            [tail, head] => Accumulator::combined(&self.accumulators, tail, head),
            _ => Ok(parts.concat()),
        }
    }

    /// The same for frames of any width. A frame has a run of each size that is a bit of its width.
    fn by_doubling(
        &self,
        job: &Job,
        window: &Window,
        stage: &mut Stage,
        values: &[Column],
    ) -> Result<Vec<Expr>> {
        let (from, to) = window.frame(self.start, self.end)?;
        let (first, width) =
            (window.partition.start.plus(&from)?, to.greatest(&from)?.minus(&from)?);
        let new_sweep = || Sweep { stage: stage.clone(), row: window.row.clone() };
        let combined = |ours: &[Expr], theirs: &[Expr]| {
            Accumulator::combined(&self.accumulators, ours, theirs)
        };
        // For each row, the values of the `size` rows from it on, and those of its frame's shorter runs.
        let mut runs =
            values.iter().map(|column| column.widened(job)).collect::<Result<Vec<_>>>()?;
        let (mut size, mut so_far) = (1_i64, Vec::new());
        loop {
            let mut sweep = new_sweep();
            let has_run = width.floor_div(size)?.floor_mod(2)?.is_below(1)?.not()?;
            let mut frames =
                sweep.fetch(&runs, &first.plus(width.floor_mod(size)?)?.only_if(&has_run)?)?;
            if size > 1 {
                frames = combined(&sweep.fetch(&so_far, &window.row)?, &frames)?;
            }
            let mut wider = stage.clone();
            wider.push(Step::Filter(width.is_below(2 * size)?.not()?));
            if wider.run_steps(job)?.rows == 0 {
                *stage = sweep.stage;
                return Ok(frames);
            }
            so_far = sweep.write(job, &frames)?;

            let (mut sweep, next) = (new_sweep(), window.row.plus(size)?);
            let later =
                sweep.fetch(&runs, &next.only_if(&next.is_below(&window.partition.end)?)?)?;
            let doubled = combined(&sweep.fetch(&runs, &window.row)?, &later)?;
            (runs, size) = (sweep.write(job, &doubled)?, 2 * size);
        }
    }

    fn reducer(&self) -> Result<Reducer> {
        let row = |name| {
            Vec::from_iter(self.columns().map(|column| Expr::parameter(name, column.data_type())))
        };
        let (ours, theirs) = (row("a"), row("b"));
        let both = Accumulator::combined(&self.accumulators, &ours, &theirs)?;
        Reducer::new(Lambda::new([ours, theirs].concat(), Expr::record(&both)?)?)
    }
}
