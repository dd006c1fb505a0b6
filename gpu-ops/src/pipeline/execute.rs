//! Runs a pipeline: asks its source for the columns that are needed, and binds its operations to
//! each chunk.

use std::sync::Arc;
use std::time::Instant;

use arrow::array::RecordBatch;
use arrow::compute::concat_batches;
use arrow::datatypes::{Field, Schema, SchemaRef};
use itertools::Itertools;

use super::{
    Binding, Operation, Pipeline, Source, Stage, Step, in_pieces, materialized, only, passing,
    stages_over,
};
use crate::error::invalid;
use crate::expr::{ColumnSet, columns_of};
use crate::join::Built;
use crate::tuning::{ROWS_PER_BATCH, UNLEASED_ROWS};
use crate::{Chunk, Chunks, Encoder, Error, Expr, HostLease, Input, Job, Result, timeline};

/// A pipeline's chunks, each with its steps still to run. There is always at least one.
pub type Stages<'a> = Box<dyn Iterator<Item = Result<Stage>> + 'a>;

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
        let rows = passing(&job, self.stages(&job, needed.clone())?, self.columns_among(&needed));
        Ok(in_pieces(
            job.clone(),
            rows,
            1..=job.rows_per_piece().min(ROWS_PER_BATCH),
            move |stage| {
                let chunk = stage.materialize(&job, outputs)?;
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
        let chunks = materialized(&job, self.stages(&job, columns_of(outputs))?, outputs);
        Ok(Box::new(
            chunks.inspect(move |chunk| job.note_rows_out(chunk.as_ref().map_or(0, Chunk::rows))),
        ))
    }

    /// Builds the join tables, starts the source, and gives stages that can compute `needed`.
    pub(crate) fn stages(&self, job: &Job, needed: ColumnSet) -> Result<Stages<'_>> {
        self.stages_after(self.operations.len(), &job.charged_to(self.id), needed)
    }

    /// As [`stages`](Self::stages), for just the first `count` operations.
    fn stages_after(&self, count: usize, job: &Job, mut needed: ColumnSet) -> Result<Stages<'_>> {
        // What every stage gets from the operations is the same: it is bound once, here.
        let (mut bound, mut steps) = (Stage::default(), Vec::new());
        let mut operations = self.operations[..count].iter().map(Arc::as_ref).enumerate().rev();
        let stages = loop {
            match operations.next() {
                None => break self.start(job, needed)?,
                Some((_, Operation::Filter(condition))) => {
                    needed.extend(condition.columns());
                    steps.push(Step::Filter(condition.clone()));
                }
                Some((_, Operation::Define(column, expr)))
                    if column.columns().is_subset(&needed) =>
                {
                    needed.extend(expr.columns());
                    bound.bind(column, Binding::Computed(expr.clone()));
                }
                Some((_, Operation::Define(..))) => {}
                Some((_, Operation::Expand(expansion))) => {
                    needed.extend(expansion.list.columns());
                    for column in &expansion.columns {
                        bound.bind(column, Binding::Element(expansion.list.clone()));
                    }
                    steps.push(Step::Expand(expansion.clone()));
                }
                Some((position, Operation::Probe(join))) => {
                    match join.build_right(job, &mut needed)? {
                        Built::Whole(table) => steps.extend(join.probe(&table, &mut bound)?),
                        // The fused kernel is cut in two here: all the rows go through host memory.
                        Built::Partitioned(right) => {
                            let left = self.stages_after(position, job, needed.clone())?;
                            break join.probe_partitions(job, *right, left, &needed)?;
                        }
                    }
                }
            }
        };
        Ok(Box::new(stages.map_ok(move |mut stage| {
            stage.bindings.extend(bound.bindings.clone());
            steps.iter().rev().for_each(|step| stage.push(step.clone()));
            stage
        })))
    }

    fn start(&self, job: &Job, needed: ColumnSet) -> Result<Stages<'_>> {
        let stages = match &*self.source {
            Source::Scan(input, columns) => scan(job, &**input, columns, &needed)?,
            Source::Groups(aggregation) => aggregation.run(job)?,
            Source::Ordered(ordering) => ordering.run(job, needed)?,
            Source::Marked(left, join) => join.build_left(job, left, needed)?,
            Source::Running(running) => running.run(job, &needed)?,
            Source::Window(windowing) => windowing.run(job, &needed)?,
            Source::Union(inputs, union) => union.run(job, inputs, needed),
        };
        let job = job.clone();
        Ok(Box::new(stages.inspect(move |stage| {
            job.note(|pipeline| pipeline.rows_in += stage.as_ref().map_or(0, |stage| stage.rows));
        })))
    }
}

fn scan<'a>(
    job: &Job,
    input: &'a dyn Input,
    columns: &[(usize, Expr)],
    needed: &ColumnSet,
) -> Result<Stages<'a>> {
    let (positions, columns): (Vec<_>, Vec<_>) =
        columns.iter().filter(|(_, column)| column.columns().is_subset(needed)).cloned().unzip();
    let mut chunks = input.read(job, &positions)?.peekable();
    if chunks.peek().is_none() {
        let empty = columns.iter().map(|column| Encoder::new(column.data_type())?.encode(job, &[]));
        return Ok(only(Stage::over(&columns, Chunk::new(0, empty.try_collect()?)?)));
    }
    let types: Vec<_> = columns.iter().map(|column| column.data_type().clone()).collect();
    let checked = chunks.map(move |chunk| match chunk? {
        chunk if chunk.columns.iter().map(|column| column.data_type()).eq(&types) => Ok(chunk),
        _ => Err(invalid!("{} gave other columns than were asked for", input.name())),
    });
    Ok(stages_over(&columns, checked))
}
