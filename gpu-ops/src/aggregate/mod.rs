//! Aggregation. Each chunk is reduced by the strategy that its own ranges allow, and the partial
//! results are merged by the same code. So no table has to grow, and no bound on the whole source is needed.

mod cell;
mod cells;
mod clustered;
mod distinct;
mod general;
mod merge;
mod placement;
mod ranked;
mod reduce;

use arrow::datatypes::{DataType, Field, Schema};

use distinct::Distinct;
use ranked::Ranking;

use crate::accumulator::Accumulators;
use crate::error::unsupported;
use crate::expr::{Structure, list};
use crate::select::materialized;
use crate::stage::{Stage, stages_over};
use crate::table::ChunkList;
use crate::{Aggregate, Chunk, Chunks, Comparison, Expr, Job, Reducer, Result, is_supported};

/// Group keys and aggregates, for [`Pipeline::aggregate`](crate::Pipeline::aggregate).
#[derive(Debug, Clone, Default)]
pub struct Grouping {
    /// Each key's column, and its expression over the input.
    keys: Vec<(Expr, Expr)>,
    accumulators: Accumulators,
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
            return Err(unsupported!(
                "keys must be added before aggregates that sort, and distinct ones"
            ));
        }
        if packs_floats(key.data_type()) {
            return Err(unsupported!("grouping by {} has no kernel", key.data_type()));
        }
        key.map_parts(&mut |part| {
            let column = Expr::new_column(&part.to_string(), part.data_type())?;
            self.keys.push((column.clone(), as_key(part)?));
            Ok(column)
        })
    }

    /// Adds an aggregate, and returns its value as an expression over the groups.
    pub fn aggregate(&mut self, aggregate: Aggregate) -> Result<Expr> {
        if self.reducer.is_some() {
            return Err(unsupported!("a reducer has a kernel only alone, and with a key"));
        }
        match aggregate {
            Aggregate::Median(value) => self.median(&value),
            Aggregate::Percentile(value, fraction) => self.percentile(&value, fraction, None),
            Aggregate::CoarsePercentile(value, fraction) => {
                self.percentile(&value, fraction, Some(1e6))
            }
            Aggregate::First(value, order) => self.first(&value, &order),
            Aggregate::Last(value, order) => self.last(&value, &order),
            Aggregate::Joined(value, order, separator) => self.joined(&value, &order, &separator),
            Aggregate::Flattened(lists, order) => self.flattened(&lists, &order),
            other => self.accumulators.aggregate(other),
        }
    }

    /// Whether its rows are sorted: for a median, an aggregate with an order, or a [reducer](Self::reduce_by) that has no fast path.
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

    /// Each key's column among the groups, and its expression over the input.
    pub(crate) fn equal_keys(&self) -> impl Iterator<Item = (&Expr, &Expr)> + Clone {
        self.keys.iter().map(|(column, key)| (column, key))
    }

    /// The same grouping, with a new column in place of each of its [own](Self::columns).
    pub(crate) fn with_new_columns(&self) -> Result<Self> {
        let mut copy = self.clone();
        let keys = copy.keys.iter_mut().map(|(column, _)| column);
        for column in keys.chain(copy.accumulators.iter_mut().map(|(column, _)| column)) {
            *column = Expr::new_column(&column.to_string(), column.data_type())?;
        }
        Ok(copy)
    }

    /// What EXPLAIN says of it.
    pub(crate) fn describe(&self) -> String {
        let mut text = "aggregate".to_owned();
        if !self.accumulators.is_empty() {
            text += &format!(" {}", list(self.accumulators.iter().map(|(column, _)| column)));
        }
        if let Some(reducer) = &self.reducer {
            text += &format!(" with {reducer}");
        }
        if !self.keys.is_empty() {
            text += &format!(" by {}", list(self.keys.iter().map(|(column, _)| column)));
        }
        text
    }

    /// Rankings and distinct aggregates are left out: they have become pipelines of their own by now.
    pub(crate) fn add_to(&self, structure: &mut Structure) {
        structure.add_exprs(self.keys.iter().flat_map(|(column, key)| [column, key]));
        self.accumulators.add_to(structure);
        structure.add(self.reducer.is_some());
        if let Some(reducer) = &self.reducer {
            structure.add_lambda(reducer.function());
        }
    }

    /// The distinct rows of `chunks`, whose columns are `columns`.
    pub(crate) fn distinct(job: &Job, columns: &[Expr], chunks: Chunks) -> Result<Chunk> {
        let mut grouping = Self::new();
        let keys: Vec<_> = columns.iter().map(|key| grouping.key(key)).collect::<Result<_>>()?;
        let groups = grouping.groups(job, stages_over(columns, chunks), 0)?;
        ChunkList::of(job, materialized(job, groups, &keys))?.take(job)
    }

    /// Writes out the [inputs](Self::inputs) of the rows of `stage`.
    fn written_inputs(&self, job: &Job, stage: Stage) -> Result<Chunk> {
        let chunk = stage.materialize(job, &Vec::from_iter(self.inputs().cloned()))?;
        if !self.is_merging {
            job.note_rows_out(chunk.rows);
        }
        Ok(chunk)
    }

    /// The columns of its groups.
    pub(crate) fn columns(&self) -> Vec<Expr> {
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

/// Whether it is a nested type in which the two zeros of a float would be different keys.
fn packs_floats(data_type: &DataType) -> bool {
    let has_floats = || {
        let schema = Schema::new(vec![Field::new("", data_type.clone(), true)]);
        schema.flattened_fields().iter().any(|field| field.data_type().is_floating())
    };
    !is_supported(data_type) && has_floats()
}
