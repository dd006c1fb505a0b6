//! Runs a pipeline: asks its source for the columns that are needed, and binds its operations to
//! each chunk.

use std::sync::Arc;
use std::time::Instant;

use arrow::array::RecordBatch;
use arrow::compute::concat_batches;
use arrow::datatypes::{Field, Schema, SchemaRef};
use itertools::Itertools;

use super::{
    Binding, Operation, Pipeline, Source, Stage, Step, in_pieces, left_whole, only, passing,
    stages_over,
};
use crate::error::invalid;
use crate::expr::{ColumnSet, columns_of};
use crate::join::{Built, Sieve};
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
        let chunks = left_whole(&job, self.stages(&job, columns_of(outputs))?, outputs);
        Ok(Box::new(
            chunks.inspect(move |chunk| job.note_rows_out(chunk.as_ref().map_or(0, Chunk::rows))),
        ))
    }

    /// Builds the join tables, starts the source, and gives stages that can compute `needed`.
    pub(crate) fn stages(&self, job: &Job, needed: ColumnSet) -> Result<Stages<'_>> {
        self.run(job, needed, &[], Vec::new())
    }

    /// The same without the rows that `sieves` stop.
    pub(crate) fn sifted_stages(
        &self,
        job: &Job,
        needed: ColumnSet,
        sieves: &[Sieve],
    ) -> Result<Stages<'_>> {
        self.run(job, needed, sieves, sieves.to_vec())
    }

    /// The same for rows that go straight on to the join that `sieve` comes from.
    pub(crate) fn stages_for_join(
        &self,
        job: &Job,
        needed: ColumnSet,
        sieve: Option<Sieve>,
    ) -> Result<Stages<'_>> {
        self.run(job, needed, &[], Vec::from_iter(sieve))
    }

    /// Some sieves are applied here, and some go on to the source and to the tables.
    fn run(
        &self,
        job: &Job,
        mut needed: ColumnSet,
        as_steps: &[Sieve],
        mut for_inputs: Vec<Sieve>,
    ) -> Result<Stages<'_>> {
        let job = &job.charged_to(self.id);
        needed.extend(as_steps.iter().flat_map(Sieve::columns));
        // For each operation, the columns that it and those after it read.
        let mut reads = Vec::new();
        for operation in self.operations.iter().rev() {
            needed.extend(operation.reads(&needed));
            reads.push(needed.clone());
        }

        let (mut fused, mut cut) = (Fused::default(), None);
        // The tables are built in order, so each can sift the later ones.
        for (operation, reads) in self.operations.iter().zip(reads.iter().rev()) {
            match &**operation {
                Operation::Filter(condition) => fused.steps.push(Step::Filter(condition.clone())),
                Operation::Define(column, expr) => {
                    fused.scope.bind(column, Binding::Computed(expr.clone()))
                }
                Operation::Expand(expansion) => {
                    for column in &expansion.columns {
                        fused.scope.bind(column, Binding::Element(expansion.list.clone()));
                    }
                    fused.steps.push(Step::Expand(expansion.clone()));
                }
                Operation::Probe(join) => match join.build_right(job, reads, &for_inputs)? {
                    Built::Whole(table) => {
                        fused.steps.extend(join.probe(&table, &mut fused.scope)?);
                        for_inputs.extend(join.sieve(&table));
                    }
                    // The fused kernel is cut in two here: all the rows go through host memory.
                    Built::Partitioned(right) => {
                        let for_inputs = std::mem::take(&mut for_inputs);
                        let left =
                            cut.take().map_or_else(|| self.start(job, &needed, for_inputs), Ok)?;
                        let left = std::mem::take(&mut fused).after(left);
                        cut = Some(join.probe_partitions(job, *right, left, reads)?);
                    }
                },
            }
        }
        for sieve in as_steps {
            fused.steps.push(sieve.step(&mut fused.scope)?);
            job.note(|pipeline| pipeline.sieves += 1);
        }
        Ok(fused.after(cut.map_or_else(|| self.start(job, &needed, for_inputs), Ok)?))
    }

    fn start(&self, job: &Job, needed: &ColumnSet, sieves: Vec<Sieve>) -> Result<Stages<'_>> {
        let stages = match &*self.source {
            Source::Scan(input, columns) => scan(job, &**input, columns, needed)?,
            Source::Groups(aggregation) => aggregation.run(job, &sieves)?,
            Source::Ordered(ordering) => ordering.run(job, needed.clone())?,
            Source::Marked(left, join) => join.build_left(job, left, needed.clone())?,
            Source::Running(running) => running.run(job, needed)?,
            Source::Window(windowing) => windowing.run(job, needed)?,
            Source::Union(inputs, union) => union.run(job, inputs, needed.clone()),
        };
        let job = job.clone();
        Ok(Box::new(stages.inspect(move |stage| {
            job.note(|pipeline| pipeline.rows_in += stage.as_ref().map_or(0, |stage| stage.rows));
        })))
    }
}

impl Operation {
    /// The columns that it reads, given those that are `needed` after it.
    fn reads(&self, needed: &ColumnSet) -> ColumnSet {
        match self {
            Self::Filter(condition) => condition.columns(),
            Self::Define(column, expr) if column.columns().is_subset(needed) => expr.columns(),
            Self::Define(..) => ColumnSet::new(),
            Self::Expand(expansion) => expansion.list.columns(),
            Self::Probe(join) => join.columns_compared(),
        }
    }
}

/// What every stage gets from some operations. It is the same for all, and so is bound once.
#[derive(Default)]
struct Fused {
    scope: Stage,
    steps: Vec<Step>,
}

impl Fused {
    fn after(self, stages: Stages) -> Stages {
        Box::new(stages.map_ok(move |mut stage| {
            stage.bindings.extend(self.scope.bindings.clone());
            self.steps.iter().for_each(|step| stage.push(step.clone()));
            stage
        }))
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
