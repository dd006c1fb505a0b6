//! Fuses a pipeline's operations with each stage of its source.

use std::sync::Arc;

use itertools::Itertools;

use super::inputs::{Build, Demand, Inputs};
use super::run::Run;
use crate::expr::{ColumnSet, columns_of};
use crate::join::{Built, Joining, RuntimeFilter};
use crate::pipeline::Operation;
use crate::select::drawing;
use crate::stage::{Binding, Stage, Stages, Step};
use crate::{Job, Pipeline, Result};

impl Run {
    /// Stages that can compute `needed`, of the rows of `pipeline` that pass `filters`.
    pub fn stages<'a>(
        self: &Arc<Self>,
        job: &Job,
        pipeline: &'a Pipeline,
        needed: ColumnSet,
        filters: &[RuntimeFilter],
    ) -> Result<Stages<'a>> {
        let plan = Plan::new(pipeline, needed, filters);
        Inputs::scope(self, job, plan.demand(), plan.builds().collect(), |inputs| plan.fuse(inputs))
    }

    /// The stages of a join that builds `left`. That table counts as the first of those that `right` probes.
    pub fn marked_stages<'a>(
        self: &Arc<Self>,
        job: &Job,
        [left, right]: [&'a Pipeline; 2],
        join: &'a Joining,
        needed: &ColumnSet,
    ) -> Result<Stages<'a>> {
        let needed = needed | &columns_of(join.right_keys.iter().chain(&join.residual));
        let plan = Plan::new(right, needed.clone(), &[]);
        let builds = [Build::of_left(left, join, &needed)].into_iter().chain(plan.builds());
        let (built, rows) = Inputs::scope(self, job, plan.demand(), builds.collect(), |inputs| {
            Ok((inputs.next_table()?, plan.fuse(inputs)?))
        })?;
        join.probe_left(job.charged_to(right.id), built, rows, needed)
    }
}

/// A pipeline, and the columns that are read at each point of it.
struct Plan<'a, 'f> {
    pipeline: &'a Pipeline,
    filters: &'f [RuntimeFilter],
    /// The columns that are read of the source.
    needed: ColumnSet,
    /// Each operation, with the columns that it and those after it read.
    operations: Vec<(&'a Operation, ColumnSet)>,
}

impl<'a, 'f> Plan<'a, 'f> {
    fn new(pipeline: &'a Pipeline, mut needed: ColumnSet, filters: &'f [RuntimeFilter]) -> Self {
        needed.extend(filters.iter().flat_map(RuntimeFilter::columns));
        let mut operations = Vec::new();
        for operation in pipeline.operations.iter().rev() {
            needed.extend(operation.reads(&needed));
            operations.push((&**operation, needed.clone()));
        }
        operations.reverse();
        Self { pipeline, filters, needed, operations }
    }

    fn demand(&self) -> Demand<'a, '_> {
        Demand { pipeline: self.pipeline, needed: &self.needed, filters: self.filters }
    }

    fn builds(&self) -> impl Iterator<Item = Build> {
        self.operations.iter().filter_map(|(operation, reads)| match operation {
            Operation::Probe(right, join) => Some(Build::of_right(right, join, reads)),
            _ => None,
        })
    }

    fn fuse(&self, inputs: &mut Inputs<'a, '_>) -> Result<Stages<'a>> {
        let mut fused = Fused::default();
        for &(operation, ref reads) in &self.operations {
            match operation {
                Operation::Filter(condition) => fused.steps.push(Step::Filter(condition.clone())),
                Operation::Define(column, expr) if expr.is_random() => {
                    let rows = std::mem::take(&mut fused).after(inputs.take_rows()?);
                    inputs.rows = Some(drawing(inputs.job, rows, column, reads));
                }
                Operation::Define(column, expr) => {
                    fused.scope.bind(column, Binding::Computed(expr.clone()))
                }
                Operation::Expand(expansion) => {
                    for column in &expansion.columns {
                        fused.scope.bind(column, Binding::Element(expansion.list.clone()));
                    }
                    fused.steps.push(Step::Expand(expansion.clone()));
                }
                Operation::Probe(_, join) => match inputs.next_table()? {
                    Built::Whole(table) => match join.long_chains(inputs.job, &table)? {
                        None => fused.steps.extend(join.probe(&table, &mut fused.scope)?),
                        Some(length) => {
                            let left = std::mem::take(&mut fused).after(inputs.take_rows()?);
                            let (job, right) = (inputs.job.clone(), (table, length));
                            inputs.rows =
                                Some(join.probe_long_chains(job, right, left, reads.clone()));
                        }
                    },
                    // The fused kernel is cut in two here: all the rows go through host memory.
                    Built::Partitioned(right) => {
                        let left = std::mem::take(&mut fused).after(inputs.take_rows()?);
                        inputs.rows = Some(join.probe_partitions(inputs.job, *right, left, reads)?);
                    }
                },
            }
        }
        for filter in self.filters {
            fused.steps.push(filter.step(&mut fused.scope)?);
            inputs.job.note(|pipeline| pipeline.runtime_filters += 1);
        }
        Ok(fused.after(inputs.take_rows()?))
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
            Self::Probe(_, join) => join.columns_compared(),
        }
    }
}

/// The bindings and steps that some operations add. They are the same for every stage, so they are made once.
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
