//! Sorting more than fits the device: sorted runs wait in host memory, and are merged block by block.
//!
//! Blocks are uploaded in the order of their first rows, and sorted together with what is left of
//! earlier ones. No row still on the host comes before the first row of the latest block, so
//! everything up to that row is final. At most one block of each run is left over.

use std::collections::VecDeque;
use std::ops;

use arrow::compute::SortOptions;
use arrow::datatypes::DataType;
use itertools::Itertools;

use super::{Sorter, sort_kernels};
use crate::column::{Domain, Range};
use crate::device::args;
use crate::error::invalid;
use crate::select::in_pieces;
use crate::spill::SpilledChunk;
use crate::stage::{Stage, Stages, only};
use crate::table::ChunkList;
use crate::tuning::{BLOCKS_PER_RUN, MERGED_RUNS};
use crate::{Chunk, Column, Expr, Job, Result};

/// Sorted rows in host memory.
pub struct Run {
    blocks: Vec<Block>,
    block_rows: usize,
}

struct Block {
    first_row: SpilledChunk,
    rows: SpilledChunk,
}

impl Sorter {
    /// Sorts the rows in `gathered`, which fill a quota, into a run of at most `most_rows` rows.
    pub(super) fn run_of(&self, gathered: &mut ChunkList, most_rows: usize) -> Result<Run> {
        let block_rows = gathered.rows().div_ceil(BLOCKS_PER_RUN).max(1);
        self.spill(only(self.at_places(std::mem::take(gathered), 0..most_rows)?), block_rows)
    }

    /// The rows of `runs` in order. Among equal keys, an earlier run's come first.
    pub(super) fn merged(&self, mut runs: Vec<Run>) -> Result<Stages<'static>> {
        while runs.len() > MERGED_RUNS {
            let groups = runs.into_iter().chunks(MERGED_RUNS);
            let longer = groups.into_iter().map(|group| {
                let group: Vec<_> = group.collect();
                let block_rows = group.iter().map(|run| run.block_rows).max().unwrap_or(1);
                self.spill(self.merged(group)?, block_rows)
            });
            runs = longer.try_collect()?;
        }
        let mut merge = Merge::new(self.clone(), runs)?;
        Ok(Box::new(std::iter::from_fn(move || {
            (!merge.blocks.is_empty()).then(|| merge.advance())
        })))
    }

    fn spill(&self, sorted: Stages, block_rows: usize) -> Result<Run> {
        let spill = |stage: Stage| {
            SpilledChunk::new(&self.job, &stage.materialize(&self.job, &self.names)?)
        };
        let blocks = |stage: Stage| {
            let rows = spill(stage.clone())?;
            let block = |part: ops::Range<usize>| {
                let first_row = Stage { skip: stage.skip + part.start, rows: 1, ..stage.clone() };
                Ok(Block { first_row: spill(first_row)?, rows: rows.slice(part) })
            };
            let parts =
                parts_within(&rows, 0..rows.rows(), self.job.spilling_quota() / BLOCKS_PER_RUN);
            parts.into_iter().map(block).collect::<Result<Vec<_>>>()
        };
        let blocks = in_pieces(self.job.clone(), sorted, 1..=block_rows, blocks).flatten_ok();
        Ok(Run { blocks: blocks.try_collect()?, block_rows })
    }
}

/// Divides `part` of `rows` until each piece is within `bytes`, or is one row.
///
/// Long strings may sort together, and the blocks that hold them would then meet in the merge, when
/// rows have left and the caller can no longer turn to the CPU. A row that is too large alone is a
/// block's first, and those are all sorted together before any row leaves.
fn parts_within(
    rows: &SpilledChunk,
    part: ops::Range<usize>,
    bytes: usize,
) -> Vec<ops::Range<usize>> {
    if part.len() <= 1 || rows.slice(part.clone()).bytes() <= bytes {
        return Vec::from_iter((!part.is_empty()).then_some(part));
    }
    let middle = part.start.midpoint(part.end);
    [part.start..middle, middle..part.end].map(|half| parts_within(rows, half, bytes)).concat()
}

struct Merge {
    /// With the number of a row's run as one more column, and the last key.
    sorter: Sorter,
    /// Each with the number of its run.
    blocks: VecDeque<(usize, SpilledChunk)>,
    left_over: Option<Chunk>,
}

impl Merge {
    fn new(mut sorter: Sorter, runs: Vec<Run>) -> Result<Self> {
        sorter.keys.push((sorter.names.len(), SortOptions::default()));
        sorter.names.push(Expr::new_column("run", &DataType::UInt8)?);
        let job = &sorter.job;

        let numbered = runs
            .into_iter()
            .enumerate()
            .flat_map(|(number, run)| run.blocks.into_iter().map(move |block| (number, block)));
        let blocks: Vec<_> = numbered.collect();
        let first_rows = blocks.iter().map(|(run, block)| upload(job, &block.first_row, *run));
        let sorted = sorter.sorted(ChunkList::of(job, first_rows)?.take(job)?, 0..usize::MAX)?;
        let order = sorted.selection.ok_or_else(|| invalid!("a sort gave no order"))?;
        let mut blocks: Vec<_> =
            blocks.into_iter().map(|(run, block)| Some((run, block.rows))).collect();
        let blocks = job
            .download::<u32>(&order, blocks.len())?
            .into_iter()
            .filter_map(|index| blocks[index as usize].take())
            .collect();
        Ok(Self { sorter, blocks, left_over: None })
    }

    /// Takes in some more blocks, and gives the rows that are then final.
    fn advance(&mut self) -> Result<Stage> {
        let job = &self.sorter.job;
        let mut gathered = ChunkList::of(job, self.left_over.take().map(Ok))?;
        let mut latest_first_row = 0;
        for (run, block) in self.blocks.drain(..self.blocks.len().min(BLOCKS_PER_RUN - MERGED_RUNS))
        {
            latest_first_row = gathered.rows();
            gathered.push(job, upload(job, &block, run)?)?;
        }
        let sorted = self.sorter.sorted(gathered.take(job)?, 0..usize::MAX)?;
        if self.blocks.is_empty() {
            return Ok(sorted);
        }
        let place = job.allocate(1, 4)?;
        sort_kernels(job)?.for_rows(
            "find_row",
            sorted.rows,
            args![sorted.selection.as_ref(), latest_first_row, &place],
        )?;
        let ready = job.read::<u32>(&place)? as usize + 1;
        let rest = Stage { skip: ready, rows: sorted.rows - ready, ..sorted.clone() };
        self.left_over = Some(rest.materialize(job, &self.sorter.names)?.shrunk(job)?);
        Ok(Stage { rows: ready, ..sorted })
    }
}

/// The rows, with one more column that is `run` throughout.
fn upload(job: &Job, rows: &SpilledChunk, run: usize) -> Result<Chunk> {
    let mut chunk = rows.upload(job)?;
    chunk.columns.push(Column {
        data_type: DataType::UInt8,
        len: chunk.rows,
        domain: Domain::Integer(Range::single(run as i128)),
        values: job.filled(chunk.rows, 1, 0)?,
        width: 1,
        validity: None,
    });
    Ok(chunk)
}
