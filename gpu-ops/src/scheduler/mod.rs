//! Runs a graph of pipelines, and hands its rows to the caller.
//!
//! A pipeline needs its join tables and its source. The tables are built as tasks, which run side by
//! side where the job has an [`Executor`](crate::Executor). An aggregate that occurs twice runs once.

mod fuse;
mod inputs;
mod results;
mod reuse;
mod run;
mod source;
mod tasks;

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::compute::concat_batches;
use arrow::datatypes::{Field, Schema, SchemaRef};
use itertools::Itertools;

pub use results::Batch;
use run::Run;

use crate::expr::columns_of;
use crate::select::{left_whole, passing};
use crate::{Chunk, Chunks, Expr, Job, Pipeline, Result};

impl Pipeline {
    /// Runs the pipeline and downloads `outputs`, each named as it is displayed.
    pub fn collect(&self, job: &Job, outputs: &[Expr]) -> Result<RecordBatch> {
        let field = |expr: &Expr| Field::new(expr.to_string(), expr.data_type().clone(), true);
        let schema = Arc::new(Schema::new(outputs.iter().map(field).collect::<Vec<_>>()));
        let batches = self.batches(job, outputs, schema.clone())?.map_ok(|batch| batch.rows);
        Ok(concat_batches(&schema, &batches.collect::<Result<Vec<_>>>()?)?)
    }

    /// Runs the pipeline as its batches are asked for. Each has `outputs` under the names of `schema`.
    pub fn batches<'a>(
        &'a self,
        job: &Job,
        outputs: &'a [Expr],
        schema: SchemaRef,
    ) -> Result<impl Iterator<Item = Result<Batch>> + use<'a>> {
        self.check_in_scope(outputs)?;
        let (job, needed) = (job.charged_to(self.id), columns_of(outputs));
        let rows =
            passing(&job, Run::start(&job, self, needed.clone())?, self.columns_among(&needed));
        let parts = outputs.iter().flat_map(Expr::parts).collect_vec();
        Ok(results::downloaded(job, rows, parts, schema))
    }

    /// Runs the pipeline as its chunks are asked for, and leaves `outputs` on the device.
    pub fn chunks<'a>(&'a self, job: &Job, outputs: &[Expr]) -> Result<Chunks<'a>> {
        self.check_in_scope(outputs)?;
        let job = job.charged_to(self.id);
        let chunks = left_whole(&job, Run::start(&job, self, columns_of(outputs))?, outputs);
        Ok(Box::new(
            chunks.inspect(move |chunk| job.note_rows_out(chunk.as_ref().map_or(0, Chunk::rows))),
        ))
    }
}
