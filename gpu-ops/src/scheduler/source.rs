//! Starts a pipeline's source: a scan, or an operator over the stages of other pipelines.

use itertools::Itertools;

use crate::error::invalid;
use crate::expr::{ColumnSet, columns_of};
use crate::join::{Built, Sieve};
use crate::pipeline::Source;
use crate::stage::{Binding, Stage, Stages, chained, only, stages_over};
use crate::{Chunk, Encoder, Expr, Input, Job, Pipeline, Result, Union};

impl Pipeline {
    pub(super) fn start(
        &self,
        job: &Job,
        needed: &ColumnSet,
        sieves: Vec<Sieve>,
    ) -> Result<Stages<'_>> {
        // An operator's kernels are charged to the pipeline that ends in it.
        let stages = match &*self.source {
            Source::Scan(input, columns) => scan(job, &**input, columns, needed)?,
            Source::Groups(aggregation) => {
                let (input, grouping) = (&aggregation.input, &aggregation.grouping);
                let sieves = sieves.iter().filter_map(|sieve| sieve.through(grouping.equal_keys()));
                let sieves = Vec::from_iter(sieves);
                let rows =
                    input.run(job, columns_of(grouping.inputs()), &sieves, sieves.clone())?;
                grouping.groups(&job.charged_to(input.id), rows, 0)?
            }
            Source::Ordered(input, ordering) => {
                let columns = input.columns_among(needed);
                let rows = input.stages(job, ordering.reads(&columns))?;
                ordering.run(job.charged_to(input.id), rows, columns)?
            }
            Source::Marked { left, right, join } => {
                let needed = needed | &columns_of(join.right_keys.iter().chain(&join.residual));
                let built = left.build(job, join.left_table(&needed), &[])?;
                let sieve = match &built {
                    Built::Whole(table) => Sieve::of(table, join.filtered_right_keys()),
                    Built::Partitioned(_) => None,
                };
                let rows = right.run(job, needed.clone(), &[], Vec::from_iter(sieve))?;
                join.probe_left(job.charged_to(right.id), built, rows, needed)?
            }
            Source::Running(input, running) => {
                let passed = input.columns_among(needed);
                let rows = input.stages(job, running.reads(&passed))?;
                running.run(job.charged_to(input.id), rows, passed)
            }
            Source::Window(input, windowing) => {
                let rows = input.stages(job, windowing.reads(needed))?;
                windowing.run(job.charged_to(input.id), rows, needed)?
            }
            Source::Union(inputs, union) => united(job, inputs, union, needed),
        };
        let job = job.clone();
        Ok(Box::new(stages.inspect(move |stage| {
            job.note(|pipeline| pipeline.rows_in += stage.as_ref().map_or(0, |stage| stage.rows));
        })))
    }
}

/// The stages of each of `inputs` in turn. An input is started only when the one before it has ended.
fn united<'a>(
    job: &Job,
    inputs: &'a [Pipeline],
    union: &'a Union,
    needed: &ColumnSet,
) -> Stages<'a> {
    let (job, needed) = (job.clone(), needed.clone());
    chained(inputs.iter().enumerate().map(move |(number, input)| {
        let wanted = union.values_in(number, &needed);
        let stages = input.stages(&job, columns_of(wanted.iter().map(|&(_, value)| value)))?;
        Ok(Box::new(stages.map_ok(move |mut stage| {
            for &(column, value) in &wanted {
                stage.bind(column, Binding::Computed(value.clone()));
            }
            stage
        })) as Stages)
    }))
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
