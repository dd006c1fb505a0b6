//! Runs one pipeline: builds its join tables, starts its source, and binds its operations to each chunk.

use itertools::Itertools;

use crate::expr::{ColumnSet, columns_of};
use crate::join::{Built, Request, Sieve};
use crate::pipeline::Operation;
use crate::stage::{Binding, Stage, Stages, Step};
use crate::{Job, Pipeline, Result};

impl Pipeline {
    /// Gives stages that can compute `needed`.
    pub(super) fn stages(&self, job: &Job, needed: ColumnSet) -> Result<Stages<'_>> {
        self.run(job, needed, &[], Vec::new())
    }

    /// Builds a join's table of the rows that pass `sieves`.
    pub(super) fn build(&self, job: &Job, request: Request, sieves: &[Sieve]) -> Result<Built> {
        let stages = self.run(job, columns_of(&request.layout.exprs), sieves, sieves.to_vec())?;
        Built::new(job.charged_to(self.id), stages, request)
    }

    /// Some sieves are applied here, and some go on to the source and to the tables.
    pub(super) fn run(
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
                Operation::Probe(right, join) => {
                    let sieves =
                        for_inputs.iter().filter_map(|sieve| sieve.through(join.equal_keys()));
                    match right.build(job, join.right_table(reads), &Vec::from_iter(sieves))? {
                        Built::Whole(table) => {
                            fused.steps.extend(join.probe(&table, &mut fused.scope)?);
                            for_inputs.extend(Sieve::of(&table, join.filtered_left_keys()));
                        }
                        // The fused kernel is cut in two here: all the rows go through host memory.
                        Built::Partitioned(right) => {
                            let for_inputs = std::mem::take(&mut for_inputs);
                            let left = cut
                                .take()
                                .map_or_else(|| self.start(job, &needed, for_inputs), Ok)?;
                            let left = std::mem::take(&mut fused).after(left);
                            cut = Some(join.probe_partitions(job, *right, left, reads)?);
                        }
                    }
                }
            }
        }
        for sieve in as_steps {
            fused.steps.push(sieve.step(&mut fused.scope)?);
            job.note(|pipeline| pipeline.sieves += 1);
        }
        Ok(fused.after(cut.map_or_else(|| self.start(job, &needed, for_inputs), Ok)?))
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
