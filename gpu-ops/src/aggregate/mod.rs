//! Aggregation. Each chunk is reduced by the strategy that its own ranges allow, and the partial
//! results are merged by the same code.

mod accumulator;
mod general;
mod merge;
mod reduce;

use std::fmt;

use arrow::datatypes::{DECIMAL128_MAX_PRECISION, DataType};

use accumulator::Accumulator;

use crate::error::unsupported;
use crate::expr::columns_of;
use crate::pipeline::{Source, Stages, list, materialized, stages_over};
use crate::spill::Pile;
use crate::{Arithmetic, Chunk, Chunks, Comparison, Expr, Job, Pipeline, Reducer, Result};

/// A function of all the rows in a group. All but `CountRows` skip NULLs, and all but the counts
/// are NULL where there are no values.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub enum Aggregate {
    /// The number of rows, as `Int64`.
    CountRows,
    /// The number of values, as `Int64`.
    Count(Expr),
    /// The sum: a wrapping `Int64` or `UInt64`, a `Float64`, or a decimal of ten more digits.
    Sum(Expr),
    /// The mean: a `Float64`, or a decimal of four more digits of scale, truncated.
    Average(Expr),
    /// The least value.
    Min(Expr),
    /// The greatest value.
    Max(Expr),
}

/// Group keys and aggregates, for [`Pipeline::aggregate`].
#[derive(Debug, Clone, Default)]
pub struct Grouping {
    /// Each key's column, and its expression over the input.
    keys: Vec<(Expr, Expr)>,
    /// Each accumulator's column. Aggregates share them: a sum and an average need one sum.
    accumulators: Vec<(Expr, Accumulator)>,
    reducer: Option<Reducer>,
}

impl Grouping {
    /// One group of all the rows, which exists even if there are none, until a key is added.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a key, and returns its column among the groups. NULL is a key like any other,
    /// and both zeros of a float are the key 0.0.
    pub fn key(&mut self, key: &Expr) -> Result<Expr> {
        let column = Expr::new_column(&key.to_string(), key.data_type())?;
        let mut key = key.clone();
        if key.data_type().is_floating() {
            let zero = Expr::from(0.0).cast(key.data_type())?;
            key = key.compare(Comparison::Equal, &zero)?.if_else(&zero, &key)?;
        }
        self.keys.push((column.clone(), key));
        Ok(column)
    }

    /// Adds an aggregate, and returns its value as an expression over the groups.
    pub fn aggregate(&mut self, aggregate: Aggregate) -> Result<Expr> {
        match aggregate {
            Aggregate::CountRows => self.accumulate(Accumulator::Count(None), &DataType::Int64),
            Aggregate::Count(value) => {
                self.accumulate(Accumulator::Count(Some(value)), &DataType::Int64)
            }
            Aggregate::Sum(value) => {
                self.accumulate(Accumulator::Sum(value.clone()), &sum_type(value.data_type())?)
            }
            Aggregate::Min(value) => {
                self.accumulate(Accumulator::Min(value.clone()), value.data_type())
            }
            Aggregate::Max(value) => {
                self.accumulate(Accumulator::Max(value.clone()), value.data_type())
            }
            Aggregate::Average(value) => self.average(value),
        }
    }

    /// Whether its rows are sorted, for a [reducer](Self::reduce_by) that has no fast path.
    pub fn sorts(&self) -> bool {
        self.reducer.is_some()
    }

    /// The number of values that each group accumulates.
    pub fn width(&self) -> usize {
        self.accumulators.len()
    }

    /// The distinct rows of `chunks`, whose columns are `columns`.
    pub(crate) fn distinct(job: &Job, columns: &[Expr], chunks: Chunks) -> Result<Chunk> {
        let mut grouping = Self::new();
        let keys: Vec<_> = columns.iter().map(|key| grouping.key(key)).collect::<Result<_>>()?;
        let groups = grouping.groups(job, stages_over(columns, chunks), 0)?;
        Pile::of(job, materialized(job, groups, &keys))?.take(job)
    }

    fn average(&mut self, value: Expr) -> Result<Expr> {
        let (value, count_type, mean_type) = match *value.data_type() {
            DataType::Decimal128(precision, scale) => {
                let mean_type = DataType::Decimal128(
                    DECIMAL128_MAX_PRECISION.min(precision + 4),
                    38.min(scale + 4),
                );
                (value, DataType::Decimal128(20, 0), mean_type)
            }
            _ => (value.cast(&DataType::Float64)?, DataType::Float64, DataType::Float64),
        };
        let sum = self.aggregate(Aggregate::Sum(value.clone()))?;
        let count = self.aggregate(Aggregate::Count(value))?.cast(&count_type)?;
        sum.arithmetic(Arithmetic::Divide, &count)?.cast(&mean_type)
    }

    fn accumulate(&mut self, accumulator: Accumulator, data_type: &DataType) -> Result<Expr> {
        if self.reducer.is_some() {
            return Err(unsupported!("a reducer has a kernel only alone, and with a key"));
        }
        if let Some((column, _)) = self.accumulators.iter().find(|(_, known)| *known == accumulator)
        {
            return Ok(column.clone());
        }
        let column = Expr::new_column(&accumulator.to_string(), data_type)?;
        self.accumulators.push((column.clone(), accumulator));
        Ok(column)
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

fn sum_type(data_type: &DataType) -> Result<DataType> {
    Ok(match *data_type {
        DataType::Decimal128(precision, scale) => {
            DataType::Decimal128(DECIMAL128_MAX_PRECISION.min(precision + 10), scale)
        }
        _ if data_type.is_signed_integer() => DataType::Int64,
        _ if data_type.is_unsigned_integer() => DataType::UInt64,
        _ if data_type.is_floating() => DataType::Float64,
        _ => return Err(unsupported!("the sum of {data_type} has no kernel")),
    })
}

/// A grouping with its input.
#[derive(Debug)]
pub(crate) struct Aggregation {
    pub input: Pipeline,
    grouping: Grouping,
}

impl Aggregation {
    /// The stages whose rows are the groups.
    pub fn run(&self, job: &Job) -> Result<Stages<'static>> {
        let job = &job.charged_to(self.input.id);
        self.grouping.groups(job, self.input.stages(job, columns_of(self.grouping.inputs()))?, 0)
    }
}

impl fmt::Display for Aggregation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Grouping { keys, accumulators, reducer } = &self.grouping;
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
    pub fn aggregate(self, grouping: Grouping) -> Result<Self> {
        self.check_in_scope(grouping.inputs())?;
        let columns = grouping.columns();
        Ok(Self::starting_at(Source::Groups(Aggregation { input: self, grouping }), columns))
    }
}
