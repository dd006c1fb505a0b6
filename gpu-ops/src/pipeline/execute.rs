//! Runs a pipeline: asks its source for the columns that are needed, and binds its operations to
//! each chunk.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::compute::concat_batches;
use arrow::datatypes::{Field, Schema};

use super::{Binding, Operation, Pipeline, Source, Stage, Step};
use crate::error::invalid;
use crate::expr::{ColumnSet, columns_of};
use crate::{Chunk, Chunks, Encoder, Expr, Input, Job, Result};

/// A pipeline's chunks, each with its steps still to run. There is always at least one.
pub type Stages<'a> = Box<dyn Iterator<Item = Result<Stage>> + 'a>;

impl Pipeline {
    /// Runs the pipeline and downloads `outputs`, each named as it is displayed.
    pub fn collect(&self, job: &Job, outputs: &[Expr]) -> Result<RecordBatch> {
        let field = |expr: &Expr| Field::new(expr.to_string(), expr.data_type().clone(), true);
        let schema = Arc::new(Schema::new(outputs.iter().map(field).collect::<Vec<_>>()));
        let batches = self.chunks(job, outputs)?.map(|chunk| chunk?.to_arrow(job, schema.clone()));
        Ok(concat_batches(&schema, &batches.collect::<Result<Vec<_>>>()?)?)
    }

    /// Runs the pipeline as its chunks are asked for, and leaves `outputs` on the device.
    pub fn chunks<'a>(&'a self, job: &Job, outputs: &'a [Expr]) -> Result<Chunks<'a>> {
        self.check_in_scope(outputs)?;
        let job = job.charged_to(self.id);
        let stages = self.stages(&job, columns_of(outputs))?;
        Ok(Box::new(stages.map(move |stage| {
            let chunk = stage?.materialize(&job, outputs)?;
            job.note_rows_out(chunk.rows);
            Ok(chunk)
        })))
    }

    /// Runs the pipeline into one chunk. Also gives the number of rows that it started from.
    pub(crate) fn gather(&self, job: &Job, outputs: &[Expr]) -> Result<(Chunk, usize)> {
        let (mut chunks, mut scanned) = (Vec::new(), 0);
        for stage in self.stages(job, columns_of(outputs))? {
            let stage = stage?;
            scanned += stage.rows;
            chunks.push(stage.materialize(job, outputs)?);
        }
        let chunk = Chunk::concat(job, chunks)?;
        job.note_rows_out(chunk.rows);
        Ok((chunk, scanned))
    }

    /// Builds the join tables, starts the source, and gives stages that can compute `needed`.
    pub(crate) fn stages(&self, job: &Job, mut needed: ColumnSet) -> Result<Stages<'_>> {
        // What every stage gets from the operations is the same: it is bound once, here.
        let (mut bound, mut steps) = (Stage::default(), Vec::new());
        for operation in self.operations.iter().rev() {
            match &**operation {
                Operation::Filter(condition) => {
                    needed.extend(condition.columns());
                    steps.push(Step::Filter(condition.clone()));
                }
                Operation::Define(column, expr) if column.columns().is_subset(&needed) => {
                    needed.extend(expr.columns());
                    bound.bind(column, Binding::Computed(expr.clone()));
                }
                Operation::Define(..) => {}
                Operation::Probe(join) => {
                    steps.extend(join.build_right(job, &mut needed, &mut bound)?)
                }
            }
        }
        let stages: Stages = match &*self.source {
            Source::Scan(input, columns) => scan(job, &**input, columns, &needed)?,
            Source::Groups(aggregation) => Box::new([aggregation.run(job)].into_iter()),
            Source::Ordered(ordering) => ordering.run(job, needed)?,
            Source::Marked(left, join) => join.build_left(job, left, needed)?,
        };
        let job = job.charged_to(self.id);
        Ok(Box::new(stages.map(move |stage| {
            let mut stage = stage?;
            job.note(|pipeline| pipeline.rows_in += stage.rows);
            stage.bindings.extend(bound.bindings.clone());
            steps.iter().rev().for_each(|step| stage.push(step.clone()));
            Ok(stage)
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
        let chunk = Chunk::new(0, empty.collect::<Result<_>>()?)?;
        return Ok(Box::new([Ok(Stage::over(&columns, chunk))].into_iter()));
    }
    Ok(Box::new(chunks.map(move |chunk| {
        let chunk = chunk?;
        if !chunk
            .columns
            .iter()
            .map(|column| column.data_type())
            .eq(columns.iter().map(Expr::data_type))
        {
            return Err(invalid!("{} gave other columns than were asked for", input.name()));
        }
        Ok(Stage::over(&columns, chunk))
    })))
}
