//! Running reductions over rows as they come, one piece after another.

use std::fmt;

use super::Reducer;
use crate::expr::{ColumnSet, Structure, columns_of, list};
use crate::select::materialized;
use crate::stage::{Stage, Stages};
use crate::table::ChunkList;
use crate::{Chunk, Column, Expr, Job, Result};

#[derive(Debug)]
pub(crate) struct Running {
    pub keys: Vec<Expr>,
    pub reducer: Reducer,
    pub values: Vec<Expr>,
    pub results: Vec<Expr>,
}

impl Running {
    pub fn add_to(&self, structure: &mut Structure) {
        for exprs in [&self.keys, &self.values, &self.results] {
            structure.add_exprs(exprs);
        }
        structure.add_lambda(self.reducer.function());
    }

    /// The columns that it reads in order to give its results beside `passed`.
    pub fn reads(&self, passed: &[Expr]) -> ColumnSet {
        columns_of(passed.iter().chain(&self.keys).chain(&self.values))
    }

    /// The rows of `input`, with the columns `passed` and its results.
    pub fn run<'a>(&'a self, job: Job, input: Stages<'a>, passed: Vec<Expr>) -> Stages<'a> {
        let chunks = materialized(&job, input, &[&passed[..], &self.keys, &self.values].concat());
        let mut previous = None;
        Box::new(chunks.map(move |chunk| {
            let Chunk { rows, mut columns } = chunk?;
            job.note_rows_out(rows);
            let own = Chunk::new(rows, columns.split_off(passed.len()))?;
            columns.extend(self.scan(&job, own, &mut previous)?);
            Ok(Stage::over(&[&passed[..], &self.results].concat(), Chunk::new(rows, columns)?))
        }))
    }

    /// The results for a piece of keys and values. `previous` is the keys and the results of the
    /// last row so far, which goes in front of the piece as if it had been the only one.
    fn scan(&self, job: &Job, piece: Chunk, previous: &mut Option<Chunk>) -> Result<Vec<Column>> {
        let (rows, key_count) = (piece.rows, self.keys.len());
        let all =
            ChunkList::of(job, previous.take().into_iter().chain([piece]).map(Ok))?.take(job)?;
        let columns =
            [&all.columns[..key_count], &self.reducer.scan(job, &all, key_count)?].concat();
        let scanned = Chunk::new(all.rows, columns)?;
        let names = scanned.new_names()?;
        let last =
            |rows| Stage { skip: all.rows - rows, rows, ..Stage::over(&names, scanned.clone()) };
        *previous = Some(last(all.rows.min(1)).materialize(job, &names)?.shrunk(job)?);
        Ok(last(rows).materialize(job, &names[key_count..])?.columns)
    }
}

impl fmt::Display for Running {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "running {} over {}", self.reducer, list(&self.values))?;
        if !self.keys.is_empty() {
            write!(f, " by {}", list(&self.keys))?;
        }
        Ok(())
    }
}
