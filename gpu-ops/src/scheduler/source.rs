//! Starts a pipeline's source: a scan, or an operator over the stages of other pipelines.

use std::sync::Arc;

use itertools::Itertools;

use super::run::Run;
use crate::error::invalid;
use crate::expr::{ColumnSet, columns_of};
use crate::join::RuntimeFilter;
use crate::pipeline::Source;
use crate::stage::{Binding, Stage, Stages, chained, only, stages_over};
use crate::{Chunk, Encoder, Expr, Grouping, Input, Job, Pipeline, Result, Union};

impl Run {
    /// The stages of the source of `pipeline`. Rows that `filters` would drop may be left out.
    pub fn start_source<'a>(
        self: &Arc<Self>,
        job: &Job,
        pipeline: &'a Pipeline,
        needed: &ColumnSet,
        filters: &[RuntimeFilter],
    ) -> Result<Stages<'a>> {
        // An operator's kernels are charged to the pipeline that ends in it.
        let stages = match &*pipeline.source {
            Source::Scan(input, columns) => scan(job, &**input, columns, needed)?,
            Source::Groups(aggregation) => {
                let (input, grouping) = (&aggregation.input, &aggregation.grouping);
                let filters =
                    filters.iter().filter_map(|filter| filter.through(grouping.equal_keys()));
                let filters = Vec::from_iter(filters);
                let compute = |input: &_, grouping: &_| self.groups(job, input, grouping, &[]);
                match self.reused.read(job, aggregation, &filters, compute)? {
                    Some(groups) => groups,
                    None => self.groups(job, input, grouping, &filters)?,
                }
            }
            Source::Ordered(input, ordering) => {
                let columns = input.columns_among(needed);
                let rows = self.stages(job, input, ordering.reads(&columns), &[])?;
                ordering.run(job.charged_to(input.id), rows, columns)?
            }
            Source::Marked { left, right, join } => {
                self.marked_stages(job, [left, right], join, needed)?
            }
            Source::Running(input, running) => {
                let passed = input.columns_among(needed);
                let rows = self.stages(job, input, running.reads(&passed), &[])?;
                running.run(job.charged_to(input.id), rows, passed)
            }
            Source::Window(input, windowing) => {
                let rows = self.stages(job, input, windowing.reads(needed), &[])?;
                windowing.run(job.charged_to(input.id), rows, needed)?
            }
            Source::Host(input, call) if call.column().columns().is_subset(needed) => {
                let passed = input.columns_among(needed);
                let rows = self.stages(job, input, call.reads(&passed), &[])?;
                call.run(job.charged_to(input.id), rows, passed)
            }
            Source::Host(input, _) => self.stages(job, input, needed.clone(), &[])?,
            Source::Union(inputs, union) => self.united(job, inputs, union, needed),
        };
        let job = job.clone();
        Ok(Box::new(stages.inspect(move |stage| {
            job.note(|pipeline| pipeline.rows_in += stage.as_ref().map_or(0, |stage| stage.rows));
        })))
    }

    fn groups(
        self: &Arc<Self>,
        job: &Job,
        input: &Pipeline,
        grouping: &Grouping,
        filters: &[RuntimeFilter],
    ) -> Result<Stages<'static>> {
        let rows = self.stages(job, input, columns_of(grouping.inputs()), filters)?;
        grouping.groups(&job.charged_to(input.id), rows, 0)
    }

    /// The stages of each of `inputs` in turn. An input is started only when the one before it has ended.
    fn united<'a>(
        self: &Arc<Self>,
        job: &Job,
        inputs: &'a [Pipeline],
        union: &'a Union,
        needed: &ColumnSet,
    ) -> Stages<'a> {
        let (run, job, needed) = (self.clone(), job.clone(), needed.clone());
        chained(inputs.iter().enumerate().map(move |(number, input)| {
            let wanted = union.values_in(number, &needed);
            let stages =
                run.stages(&job, input, columns_of(wanted.iter().map(|&(_, value)| value)), &[])?;
            Ok(Box::new(stages.map_ok(move |mut stage| {
                for &(column, value) in &wanted {
                    stage.bind(column, Binding::Computed(value.clone()));
                }
                stage
            })) as Stages)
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
