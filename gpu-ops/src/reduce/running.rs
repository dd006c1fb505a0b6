//! Running reductions over rows as they come, one piece after another.

use std::fmt;

use super::Reducer;
use crate::error::invalid;
use crate::expr::{ColumnSet, Structure, columns_of};
use crate::pipeline::{Source, Stage, Stages, list, materialized};
use crate::spill::Pile;
use crate::{Chunk, Column, Expr, Job, Pipeline, Result};

impl Pipeline {
    /// The same rows, each with the reduction of `values` over it and the rows just before it
    /// that have its `keys`. That is in `results`, which [`Reducer::new_results`] has made.
    ///
    /// ```text
    /// k: [a, a, b, a]   v: [1, 2, 3, 4]   running(k, +, v)   [1, 3, 3, 4]
    /// ```
    pub fn running(
        self,
        keys: &[Expr],
        reducer: &Reducer,
        values: &[Expr],
        results: &[Expr],
    ) -> Result<Self> {
        self.check_in_scope(keys.iter().chain(values))?;
        self.check_new(results)?;
        let expected = reducer.new_results(values)?;
        if !expected.iter().map(Expr::data_type).eq(results.iter().map(Expr::data_type)) {
            return Err(invalid!("{} cannot stand for the results of {reducer}", list(results)));
        }
        let typed =
            values.iter().zip(results).map(|(value, result)| value.cast(result.data_type()));
        let (values, columns) =
            (typed.collect::<Result<_>>()?, [&self.columns[..], results].concat());
        let (keys, reducer, results) = (keys.to_vec(), reducer.clone(), results.to_vec());
        let running = Running { input: self, keys, reducer, values, results };
        Ok(Self::starting_at(Source::Running(Box::new(running)), columns))
    }
}

#[derive(Debug)]
pub(crate) struct Running {
    pub input: Pipeline,
    keys: Vec<Expr>,
    reducer: Reducer,
    values: Vec<Expr>,
    results: Vec<Expr>,
}

impl Running {
    pub fn add_to(&self, structure: &mut Structure) {
        for exprs in [&self.keys, &self.values, &self.results] {
            structure.add_exprs(exprs);
        }
        structure.add_lambda(self.reducer.function());
    }

    pub fn run(&self, job: &Job, needed: &ColumnSet) -> Result<Stages<'_>> {
        let (job, passed) = (job.charged_to(self.input.id), self.input.columns_among(needed));
        let exprs = [&passed[..], &self.keys, &self.values].concat();
        let chunks = materialized(&job, self.input.stages(&job, columns_of(&exprs))?, &exprs);
        let mut carried = None;
        Ok(Box::new(chunks.map(move |chunk| {
            let Chunk { rows, mut columns } = chunk?;
            job.note_rows_out(rows);
            let own = Chunk::new(rows, columns.split_off(passed.len()))?;
            columns.extend(self.scan(&job, own, &mut carried)?);
            Ok(Stage::over(&[&passed[..], &self.results].concat(), Chunk::new(rows, columns)?))
        })))
    }

    /// The results for a piece of keys and values. `carried` is the keys and the results of the
    /// last row so far, which goes in front of the piece as if it had been the only one.
    fn scan(&self, job: &Job, piece: Chunk, carried: &mut Option<Chunk>) -> Result<Vec<Column>> {
        let (rows, key_count) = (piece.rows, self.keys.len());
        let all = Pile::of(job, carried.take().into_iter().chain([piece]).map(Ok))?.take(job)?;
        let columns =
            [&all.columns[..key_count], &self.reducer.scan(job, &all, key_count)?].concat();
        let scanned = Chunk::new(all.rows, columns)?;
        let names = scanned.new_names()?;
        let last =
            |rows| Stage { skip: all.rows - rows, rows, ..Stage::over(&names, scanned.clone()) };
        *carried = Some(last(all.rows.min(1)).materialize(job, &names)?.shrunk(job)?);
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
