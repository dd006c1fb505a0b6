//! Aggregation. Each chunk is reduced by the strategy that its own ranges allow, and the partial
//! results are merged by the same code.

mod accumulator;
mod cells;
mod clustered;
mod distinct;
mod functions;
mod general;
mod merge;
mod placement;
mod ranked;
mod reduce;

use std::fmt;

use arrow::datatypes::DataType;

pub(crate) use accumulator::Accumulator;
use distinct::Distinct;
pub use functions::Aggregate;
use ranked::Ranking;

use crate::error::unsupported;
use crate::expr::{Structure, columns_of};
use crate::join::Sieve;
use crate::pipeline::{Source, Stage, Stages, list, materialized, stages_over};
use crate::spill::Pile;
use crate::{Chunk, Chunks, Comparison, Expr, Job, Pipeline, Reducer, Result};

/// Group keys and aggregates, for [`Pipeline::aggregate`].
#[derive(Debug, Clone, Default)]
pub struct Grouping {
    /// Each key's column, and its expression over the input.
    keys: Vec<(Expr, Expr)>,
    /// Each accumulator's column. Aggregates share them: a sum and an average need one sum.
    accumulators: Vec<(Expr, Accumulator)>,
    reducer: Option<Reducer>,
    /// The orders that its rows must be numbered in first.
    rankings: Vec<Ranking>,
    distinct: Option<Box<Distinct>>,
    /// Whether its rows are partial results, rather than a pipeline's.
    is_merging: bool,
}

impl Grouping {
    /// One group of all the rows, which exists even if there are none, until a key is added.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a key, and returns its column among the groups. NULL is a key like any other,
    /// and both zeros of a float are the key 0.0.
    pub fn key(&mut self, key: &Expr) -> Result<Expr> {
        if !self.rankings.is_empty() || self.distinct.is_some() {
            return Err(unsupported!("keys must be added before medians and distinct aggregates"));
        }
        let column = Expr::new_column(&key.to_string(), key.data_type())?;
        self.keys.push((column.clone(), as_key(key)?));
        Ok(column)
    }

    /// Whether its rows are sorted: for a median, or a [reducer](Self::reduce_by) that has no fast path.
    pub fn sorts(&self) -> bool {
        let distinct_sorts =
            self.distinct.as_ref().is_some_and(|distinct| distinct.grouping.sorts());
        self.reducer.is_some() || !self.rankings.is_empty() || distinct_sorts
    }

    /// The number of values that each group accumulates.
    pub fn width(&self) -> usize {
        self.accumulators.len()
            + self.distinct.as_ref().map_or(0, |distinct| distinct.grouping.width())
    }

    /// The values that are [told apart](Self::aggregate_distinct) within each group.
    pub fn distinct_values(&self) -> impl Iterator<Item = &Expr> {
        self.distinct.iter().flat_map(|distinct| distinct.values.iter().map(|(_, value)| value))
    }

    pub(crate) fn accumulators(&self) -> &[(Expr, Accumulator)] {
        &self.accumulators
    }

    /// Rankings and distinct aggregates are left out: they have become pipelines of their own by now.
    pub(crate) fn add_to(&self, structure: &mut Structure) {
        structure.add_exprs(self.keys.iter().flat_map(|(column, key)| [column, key]));
        structure.add((self.accumulators.len(), self.reducer.is_some()));
        for (column, accumulator) in &self.accumulators {
            structure.add_expr(column);
            accumulator.add_to(structure);
        }
        if let Some(reducer) = &self.reducer {
            structure.add_lambda(reducer.function());
        }
    }

    /// The distinct rows of `chunks`, whose columns are `columns`.
    pub(crate) fn distinct(job: &Job, columns: &[Expr], chunks: Chunks) -> Result<Chunk> {
        let mut grouping = Self::new();
        let keys: Vec<_> = columns.iter().map(|key| grouping.key(key)).collect::<Result<_>>()?;
        let groups = grouping.groups(job, stages_over(columns, chunks), 0)?;
        Pile::of(job, materialized(job, groups, &keys))?.take(job)
    }

    fn accumulate(&mut self, accumulator: Accumulator, data_type: &DataType) -> Result<Expr> {
        let [column] = self.accumulate_together([(accumulator, data_type.clone())])?;
        Ok(column)
    }

    /// The columns of accumulators that must stand one after another.
    fn accumulate_together<const N: usize>(
        &mut self,
        wanted: [(Accumulator, DataType); N],
    ) -> Result<[Expr; N]> {
        if self.reducer.is_some() {
            return Err(unsupported!("a reducer has a kernel only alone, and with a key"));
        }
        let are_wanted = |known: &[(Expr, Accumulator)]| {
            known.iter().zip(&wanted).all(|((column, known), (new, data_type))| {
                known == new && column.data_type() == data_type
            })
        };
        let first =
            self.accumulators.windows(N).position(are_wanted).unwrap_or(self.accumulators.len());
        if first == self.accumulators.len() {
            for (accumulator, data_type) in wanted {
                self.accumulators
                    .push((Expr::new_column(&accumulator.to_string(), &data_type)?, accumulator));
            }
        }
        Ok(std::array::from_fn(|offset| self.accumulators[first + offset].0.clone()))
    }

    /// Writes out the [inputs](Self::inputs) of the rows of `stage`.
    fn written_inputs(&self, job: &Job, stage: Stage) -> Result<Chunk> {
        let chunk = stage.materialize(job, &Vec::from_iter(self.inputs().cloned()))?;
        if !self.is_merging {
            job.note_rows_out(chunk.rows);
        }
        Ok(chunk)
    }

    fn columns(&self) -> Vec<Expr> {
        let keys = self.keys.iter().map(|(column, _)| column);
        keys.chain(self.accumulators.iter().map(|(column, _)| column)).cloned().collect()
    }

    /// The keys' expressions, and then the accumulators' arguments.
    pub fn inputs(&self) -> impl Iterator<Item = &Expr> {
        let arguments =
            self.accumulators.iter().filter_map(|(_, accumulator)| accumulator.argument());
        self.keys.iter().map(|(_, key)| key).chain(arguments)
    }
}

/// `value`, with one zero for a float's two.
fn as_key(value: &Expr) -> Result<Expr> {
    if !value.data_type().is_floating() {
        return Ok(value.clone());
    }
    let zero = Expr::from(0.0).cast(value.data_type())?;
    value.compare(Comparison::Equal, &zero)?.if_else(&zero, value)
}

/// A grouping with its input.
#[derive(Debug)]
pub(crate) struct Aggregation {
    pub input: Pipeline,
    pub grouping: Grouping,
}

impl Aggregation {
    /// The stages whose rows are the groups. Any that `sieves` would stop may be left out.
    pub fn run(&self, job: &Job, sieves: &[Sieve]) -> Result<Stages<'static>> {
        let (job, Self { input, grouping }) = (&job.charged_to(self.input.id), self);
        let keys = grouping.keys.iter().map(|(column, key)| (column, key));
        let sieves: Vec<_> =
            sieves.iter().filter_map(|sieve| sieve.through(keys.clone())).collect();
        grouping.groups(job, input.sifted_stages(job, columns_of(grouping.inputs()), &sieves)?, 0)
    }
}

impl fmt::Display for Aggregation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Grouping { keys, accumulators, reducer, .. } = &self.grouping;
        f.write_str("aggregate")?;
        if !accumulators.is_empty() {
            write!(f, " {}", list(accumulators.iter().map(|(column, _)| column)))?;
        }
        if let Some(reducer) = reducer {
            write!(f, " with {reducer}")?;
        }
        if !keys.is_empty() {
            write!(f, " by {}", list(keys.iter().map(|(column, _)| column)))?;
        }
        Ok(())
    }
}

impl Pipeline {
    /// One row for each group, in no particular order. Only the grouping's columns stay in scope.
    ///
    /// ```text
    /// k: [a, b, a, NULL]   v: [1, NULL, 2, 5]   sum(v) by k   (a, 3), (b, NULL), (NULL, 5)
    /// ```
    pub fn aggregate(mut self, mut grouping: Grouping) -> Result<Self> {
        for ranking in std::mem::take(&mut grouping.rankings) {
            self = ranking.number(self)?;
        }
        if let Some(distinct) = grouping.distinct.take() {
            return distinct.aggregate(self, grouping);
        }
        self.check_in_scope(grouping.inputs())?;
        let columns = grouping.columns();
        Ok(Self::starting_at(Source::Groups(Aggregation { input: self, grouping }), columns))
    }
}
