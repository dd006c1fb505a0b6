//! What a pipeline waits for: its join tables, and the first rows of its source.
//!
//! A table depends on an earlier one if that one's runtime filter could reach it, and so does the
//! source. Everything else may run at once. So the same filters are applied whichever thread is first.

use std::sync::{Arc, OnceLock};

use super::run::Run;
use super::tasks::{Task, Tasks};
use crate::expr::{ColumnSet, columns_of};
use crate::join::{Built, EqualKeys, Joining, Request, RuntimeFilter, key_through};
use crate::pipeline::Source;
use crate::stage::Stages;
use crate::{Expr, Job, Pipeline, Result};

/// A table that some rows will probe.
pub struct Build {
    pipeline: Pipeline,
    request: Request,
    /// The keys of the probing rows on which this table can give a runtime filter.
    filtered_keys: Vec<Expr>,
    /// The pairs of keys through which filters of the probing rows reach this table's rows.
    equal_keys: Vec<(Expr, Expr)>,
}

impl Build {
    /// The table of a join's `right` side, with its columns among `needed`.
    pub fn of_right(right: &Pipeline, join: &Joining, needed: &ColumnSet) -> Self {
        let equal_keys = join.equal_keys().map(|(left, right)| (left.clone(), right.clone()));
        Self {
            pipeline: right.clone(),
            request: join.right_table(needed),
            filtered_keys: join.filtered_left_keys().to_vec(),
            equal_keys: equal_keys.collect(),
        }
    }

    /// The table of a join's `left` side, whose rows will be marked.
    pub fn of_left(left: &Pipeline, join: &Joining, needed: &ColumnSet) -> Self {
        Self {
            pipeline: left.clone(),
            request: join.left_table(needed),
            filtered_keys: join.filtered_right_keys().to_vec(),
            equal_keys: Vec::new(),
        }
    }

    fn equal_keys(&self) -> impl EqualKeys<'_> {
        self.equal_keys.iter().map(|(probing, own)| (probing, own))
    }

    /// Whether its runtime filter, if it gives one, could pass through `equal`.
    fn may_filter<'a>(&self, equal: impl EqualKeys<'a>) -> bool {
        self.filtered_keys.iter().any(|key| key_through(key, equal.clone()).is_some())
    }

    /// Builds the table at `position` among its pipeline's, and adds its filter to `filters`.
    fn run(self, run: &Arc<Run>, job: &Job, filters: &Filters, position: usize) -> Result<Built> {
        let own = filters.before(position).filter_map(|filter| filter.through(self.equal_keys()));
        let needed = columns_of(&self.request.layout.exprs);
        let rows = run.stages(job, &self.pipeline, needed, &Vec::from_iter(own))?;
        let built = Built::new(job.charged_to(self.pipeline.id), rows, self.request)?;
        if let Built::Whole(table) = &built {
            filters.of_tables[position]
                .get_or_init(|| RuntimeFilter::of(table, &self.filtered_keys));
        }
        Ok(built)
    }
}

/// The runtime filters of a pipeline's rows.
struct Filters {
    /// Those of the joins that read the pipeline.
    inherited: Vec<RuntimeFilter>,
    /// That of each of its own tables, once that is built.
    of_tables: Vec<OnceLock<Option<RuntimeFilter>>>,
}

impl Filters {
    /// The inherited ones, and those of the tables before `position` that have been built.
    fn before(&self, position: usize) -> impl Iterator<Item = &RuntimeFilter> {
        let of_tables = self.of_tables[..position].iter().filter_map(OnceLock::get).flatten();
        self.inherited.iter().chain(of_tables)
    }
}

/// A pipeline that is about to run.
#[derive(Clone, Copy)]
pub struct Demand<'a, 'd> {
    pub pipeline: &'a Pipeline,
    /// The columns that its source must be able to compute.
    pub needed: &'d ColumnSet,
    /// The runtime filters of the joins that read it.
    pub filters: &'d [RuntimeFilter],
}

/// A pipeline's tables, which are taken in order, and the rows that will probe them.
pub struct Inputs<'a, 'i> {
    run: &'i Arc<Run>,
    pub job: &'i Job,
    demand: Demand<'a, 'i>,
    filters: &'i Filters,
    tables: &'i Arc<Tasks<Built>>,
    tables_taken: usize,
    /// How many of the tables must be built before the source can start.
    tables_before_source: usize,
    /// The source's rows, once it has started. A join that cuts the fused kernel puts its own in their place.
    pub rows: Option<Stages<'a>>,
}

impl<'a> Inputs<'a, '_> {
    /// Calls `body` with the inputs of a pipeline that probes `builds`. No build outlives the call.
    pub fn scope<R>(
        run: &Arc<Run>,
        job: &Job,
        demand: Demand<'a, '_>,
        builds: Vec<Build>,
        body: impl FnOnce(&mut Inputs<'a, '_>) -> Result<R>,
    ) -> Result<R> {
        let job = &job.charged_to(demand.pipeline.id);
        let last_before_source = match &*demand.pipeline.source {
            Source::Groups(aggregation) => {
                builds.iter().rposition(|build| build.may_filter(aggregation.grouping.equal_keys()))
            }
            _ => None,
        };
        let dependencies = Vec::from_iter(builds.iter().enumerate().map(|(position, build)| {
            (0..position)
                .filter(|&earlier| builds[earlier].may_filter(build.equal_keys()))
                .collect()
        }));
        let of_tables = vec![OnceLock::new(); builds.len()];
        let filters = &Arc::new(Filters { inherited: demand.filters.to_vec(), of_tables });
        let tasks =
            builds.into_iter().zip(dependencies).enumerate().map(|(position, (build, after))| {
                let (run, filters) = (run.clone(), filters.clone());
                Task { after, work: Box::new(move |job| build.run(&run, job, &filters, position)) }
            });
        Tasks::scope(job, &run.first_error, tasks, |tables| {
            let tables_before_source = last_before_source.map_or(0, |last| last + 1);
            let (tables_taken, rows) = (0, None);
            body(&mut Inputs {
                run,
                job,
                demand,
                filters,
                tables,
                tables_taken,
                tables_before_source,
                rows,
            })
        })
    }

    /// The next table. If other threads can build it, this one starts the source meanwhile: the source's
    /// stages cannot move between threads.
    pub fn next_table(&mut self) -> Result<Built> {
        if self.job.executor().is_some() && self.tables_taken == self.tables_before_source {
            self.tables.call_helpers();
            self.rows = Some(self.take_rows()?);
        }
        self.tables_taken += 1;
        self.tables.take(self.tables_taken - 1)
    }

    /// Takes the rows out, after starting the source if that has not been done.
    pub fn take_rows(&mut self) -> Result<Stages<'a>> {
        if let Some(rows) = self.rows.take() {
            return Ok(rows);
        }
        let filters = Vec::from_iter(self.filters.before(self.tables_taken).cloned());
        self.run.start_source(self.job, self.demand.pipeline, self.demand.needed, &filters)
    }
}
