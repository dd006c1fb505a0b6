//! Runs a window over whole partitions, as many at a time as fit its quota.

use super::segments::starts;
use super::{Window, Windowing, concatenation};
use crate::error::unsupported;
use crate::expr::{ColumnSet, among, columns_of};
use crate::select::materialized;
use crate::spill::SpilledChunk;
use crate::stage::{Binding, Stage, Stages, only, stages_over};
use crate::table::ChunkList;
use crate::{Chunk, Column, Expr, Job, Result};

impl Windowing {
    /// The columns that it reads in order to give those that are `needed`.
    pub fn reads(&self, needed: &ColumnSet) -> ColumnSet {
        columns_of(self.inputs.iter().chain(&self.passed(needed)))
    }

    /// The input's columns that are read after the window's own values have been computed.
    fn passed(&self, needed: &ColumnSet) -> Vec<Expr> {
        among(&self.input_columns, &(needed | &columns_of(self.window.fetched_positions())))
    }

    /// The rows of `input`, with the columns that are `needed`.
    ///
    /// If the rows do not fit the device together, every result waits in host memory until the last is
    /// done. A partition that is too large must show before any row has left.
    pub fn run(&self, job: Job, input: Stages, needed: &ColumnSet) -> Result<Stages<'static>> {
        let (window, passed) = (&self.window, self.passed(needed));
        let positions = columns_of(window.fetched_positions());
        let wanted =
            [among(&self.input_columns, needed), among(&window.columns(), needed)].concat();
        let exprs = [&self.inputs[..], &passed].concat();
        let finish = |chunk: Chunk| {
            let mut stage = Stage::over(
                &passed,
                Chunk::new(chunk.rows, chunk.columns[self.inputs.len()..].to_vec())?,
            );
            window.bind(&job, &mut stage, &chunk.columns, &(needed | &positions)).map(|()| stage)
        };
        let spill = |chunk| SpilledChunk::new(&job, &finish(chunk)?.materialize(&job, &wanted)?);

        let (mut gathered, mut spilled, mut next_split) = (ChunkList::default(), Vec::new(), 0);
        for chunk in materialized(&job, input, &exprs) {
            if gathered.footprint() > next_split && !job.fits(2 * gathered.footprint()) {
                let (whole, open) = window.split(&job, gathered.take(&job)?)?;
                gathered.push(&job, open)?;
                spilled.extend(whole.map(spill).transpose()?);
                next_split = 2 * gathered.footprint();
                if gathered.footprint() > job.device().memory_limit() {
                    // It is a limit, since smaller pieces would not help.
                    return Err(unsupported!(
                        "one partition of a window, or group of a median, has over {} rows, \
                         which is more than the device's memory holds",
                        gathered.rows()
                    ));
                }
            }
            let chunk = chunk?;
            job.note_rows_out(chunk.rows);
            gathered.push(&job, chunk)?;
        }
        if spilled.is_empty() {
            return finish(gathered.take(&job)?).map(only);
        }
        spilled.push(spill(gathered.take(&job)?)?);
        let job = job.clone();
        Ok(stages_over(&wanted, spilled.into_iter().map(move |rows| rows.upload(&job))))
    }
}

impl Window {
    /// The rows before the last partition, if there are any, and those of it.
    fn split(&self, job: &Job, chunk: Chunk) -> Result<(Option<Chunk>, Chunk)> {
        let (starts, count) = starts(job, &chunk.columns[..self.partition_by.len()], chunk.rows)?;
        let Some(&last @ 1..) = job.download::<u32>(&starts, count)?.last() else {
            return Ok((None, chunk));
        };
        let (names, last, all) = (chunk.new_names()?, last as usize, chunk.rows);
        let stage = Stage::over(&names, chunk);
        let part = |skip, rows| {
            Stage { skip, rows, ..stage.clone() }.materialize(job, &names)?.shrunk(job)
        };
        Ok((Some(part(0, last)?), part(last, all - last)?))
    }

    /// Binds its columns in `stage`. `inputs` begins with the values of [its own](Self::inputs).
    fn bind(
        &self,
        job: &Job,
        stage: &mut Stage,
        inputs: &[Column],
        needed: &ColumnSet,
    ) -> Result<()> {
        let (keys, mut rest) = inputs.split_at(self.partition_by.len() + self.order_by.len());
        stage.bind(&self.row, Binding::Number);
        self.partition.bind(job, stage, &keys[..self.partition_by.len()])?;
        let reads_peers = !needed.is_disjoint(&columns_of(self.peers.columns()));
        if reads_peers || self.frames.iter().any(super::Frame::reads_peers) {
            let column = self.peers.bind(job, stage, keys)?;
            stage.bind(
                &self.first_peers,
                Binding::Fetched { column, row: self.partition.start.clone() },
            );
        }
        let mut take = |count: usize| rest.split_off(..count).unwrap_or_default();
        for ([name, _, position], column) in self.fetched.iter().zip(take(self.fetched.len())) {
            let row = self.partition.start.plus(position)?;
            stage.bind(name, Binding::Fetched { column: column.clone(), row });
        }
        for ([name, _], strings) in self.concatenations.iter().zip(take(self.concatenations.len()))
        {
            stage.bind(name, Binding::Stored(concatenation::of(job, self, stage, strings)?));
        }
        for (search, inputs) in
            self.searches.iter().zip(take(2 * self.searches.len()).as_chunks().0)
        {
            stage.bind(&search.position, Binding::Stored(search.run(job, self, stage, inputs)?));
        }
        self.frames
            .iter()
            .try_for_each(|frame| frame.bind(job, self, stage, take(frame.columns().count())))
    }
}
