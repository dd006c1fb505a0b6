//! Runs a graph of pipelines, and hands its rows to the caller.
//!
//! A pipeline needs its join tables and its source. The tables are built as tasks, which run side by
//! side where the job has an [`Executor`](crate::Executor). An aggregate that occurs twice runs once.

mod fuse;
mod inputs;
mod reuse;
mod run;
mod source;
mod tasks;

use std::sync::Arc;
use std::time::Instant;

use arrow::array::RecordBatch;
use arrow::compute::concat_batches;
use arrow::datatypes::{Field, Schema, SchemaRef};
use itertools::Itertools;

use run::Run;

use crate::expr::columns_of;
use crate::select::{in_pieces, left_whole, passing};
use crate::tuning::{ROWS_PER_BATCH, UNLEASED_ROWS};
use crate::{Chunk, Chunks, Error, Expr, HostLease, Job, Pipeline, Result, timeline};

impl Pipeline {
    /// Runs the pipeline and downloads `outputs`, each named as it is displayed.
    pub fn collect(&self, job: &Job, outputs: &[Expr]) -> Result<RecordBatch> {
        let field = |expr: &Expr| Field::new(expr.to_string(), expr.data_type().clone(), true);
        let schema = Arc::new(Schema::new(outputs.iter().map(field).collect::<Vec<_>>()));
        let batches: Vec<_> = self.batches(job, outputs, schema.clone())?.try_collect()?;
        Ok(concat_batches(&schema, batches.iter().map(|(batch, _)| batch))?)
    }

    /// Runs the pipeline as its batches are asked for. Each has `outputs` under the names of
    /// `schema`, and comes with the lease of its [host memory](Job::with_host_memory).
    pub fn batches<'a>(
        &'a self,
        job: &Job,
        outputs: &'a [Expr],
        schema: SchemaRef,
    ) -> Result<impl Iterator<Item = Result<(RecordBatch, HostLease)>> + use<'a>> {
        self.check_in_scope(outputs)?;
        let (job, needed) = (job.charged_to(self.id), columns_of(outputs));
        let rows =
            passing(&job, Run::start(&job, self, needed.clone())?, self.columns_among(&needed));
        let parts = outputs.iter().flat_map(Expr::parts).collect_vec();
        Ok(in_pieces(
            job.clone(),
            rows,
            1..=job.rows_per_piece().min(ROWS_PER_BATCH),
            move |stage| {
                let chunk = stage.materialize(&job, &parts)?;
                let start = Instant::now();
                let batch = chunk.to_arrow(&job, schema.clone()).map_err(|error| match error {
                    Error::Arrow(error) => {
                        Error::OutOfMemory(format!("a result does not fit one batch: {error}"))
                    }
                    other => other,
                })?;
                timeline::note_since(start, "decode", "batch");
                let lease = job.lease_host(if chunk.rows > UNLEASED_ROWS {
                    batch.get_array_memory_size()
                } else {
                    0
                })?;
                job.note_rows_out(chunk.rows);
                Ok((batch, lease))
            },
        ))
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
