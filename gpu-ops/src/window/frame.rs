//! Aggregates over frames, in time that does not depend on their width.
//!
//! A partition is cut into blocks, and each block is scanned forwards and backwards. Blocks are as
//! long as a frame, so any frame is the end of one and the start of the next (van Herk's method).

use std::mem::discriminant;

use arrow::datatypes::DataType;

use super::{Position, Window};
use crate::accumulator::{Accumulator, Accumulators};
use crate::error::unsupported;
use crate::expr::Structure;
use crate::reduce::Sweep;
use crate::stage::{Binding, Stage};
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
}

pub fn positions(window: &Window, start: Bound, end: Bound) -> Result<(Expr, Expr)> {
    let (first, all) = (Expr::from(0_i64), window.position(Position::End)?);
    let position = |bound, unbounded: &Expr, peers, past: i64| match bound {
        Bound::Unbounded => Ok(unbounded.clone()),
        Bound::Peers => window.position(peers),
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
    pub fn new(start: Bound, end: Bound) -> Result<Self> {
        if matches!((start, end), (Bound::Peers, Bound::Rows(_)) | (Bound::Rows(_), Bound::Peers)) {
            return Err(unsupported!("a frame between a row and a peer has no kernel"));
        }
        Ok(Self { start, end, accumulators: Accumulators::default() })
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

        let accumulators = &self.accumulators;
        let results = match &parts[..] {
            [tail, head] => Accumulator::combined(accumulators, tail, head)?,
            _ => parts.concat(),
        };
        for ((column, accumulator), mut result) in accumulators.iter().zip(results) {
            if matches!(accumulator, Accumulator::Count(_) | Accumulator::Total(_)) {
                result = result.or_else(&0_i64.into())?;
            }
            stage.bind(column, Binding::Computed(result));
        }
        Ok(())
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
