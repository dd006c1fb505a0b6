//! What is done to rows that belong together: reductions, groups and joins.

use std::ops::Range;

use datafusion::arrow::compute::{concat_batches, partition};
use datafusion::arrow::datatypes::DataType;
use datafusion::common::{Column, JoinType, NullEquality};
use datafusion::error::Result;
use datafusion::functions_aggregate::expr_fn::{count, max, min};
use datafusion::logical_expr::{AggregateUDF, Expr as Logical, cast, lit};
use futures::TryStreamExt;
use lanesql_gpu_ops::{Expr, Fold, Lambda, Reducer};

use super::rows::{Rows, column, planning};
use super::{Data, Dataset, Maybe, Symbolic, Val};
use crate::symbolic::{exprs_of, fields_of, from_exprs, read_row, trace};
use crate::udf::Reduce;
use crate::udf::own::WRAPPING_SUM;

/// Records what `combine` makes of two values.
pub(super) fn reducer<T: Data>(combine: impl FnOnce(T::Sym, T::Sym) -> T::Sym) -> Result<Reducer> {
    let side = |side: &str| {
        let fields = fields_of::<T>().into_iter();
        let name =
            |field: &str| if T::IS_SCALAR { side.to_owned() } else { format!("{side}.{field}") };
        Vec::from_iter(fields.map(|field| Expr::parameter(&name(field.name()), field.data_type())))
    };
    let (a, b) = (side("a"), side("b"));
    trace(|| {
        let results = exprs_of(combine(from_exprs(Ok(a.clone())), from_exprs(Ok(b.clone()))))?;
        Reducer::new(Lambda::new([a, b].concat(), Expr::record(&results)?)?)
    })
}

fn sum_type(data_type: &DataType) -> DataType {
    match data_type {
        _ if data_type.is_floating() => DataType::Float64,
        _ if data_type.is_signed_integer() => DataType::Int64,
        _ => DataType::UInt64,
    }
}

impl Rows {
    /// One row for each key, which is the first `key_count` values. The values become the key's
    /// and then the results of `calls`.
    fn aggregate(self, key_count: usize, calls: Vec<Logical>) -> Result<Self> {
        let keys: Vec<_> = self.values[..key_count].iter().map(column).collect();
        let steps = self.steps + 1;
        let calls =
            (0..).zip(calls).map(|(position, call)| call.alias(format!("c{steps}_{position}")));
        let groups = self.unordered().build(|plan| plan.aggregate(keys, calls))?;
        Ok(Self { values: groups.plan_columns(), steps, ..groups })
    }

    fn reduce(self, key_count: usize, reducer: Reducer) -> Result<Self> {
        let values = self.values[key_count..].to_vec();
        // DataFusion's own min and max of floats treat NaN and infinity otherwise.
        let call = |(fold, value): (Fold, &Expr)| match fold {
            Fold::Sum => {
                Some(WRAPPING_SUM.call(vec![cast(column(value), sum_type(value.data_type()))]))
            }
            _ if value.data_type().is_floating() => None,
            Fold::Least => Some(min(column(value))),
            Fold::Greatest => Some(max(column(value))),
            _ => None,
        };
        let built_in =
            reducer.folds().and_then(|folds| folds.into_iter().zip(&values).map(call).collect());
        let (groups, results) = match built_in {
            Some(calls) => {
                let groups = self.aggregate(key_count, calls)?;
                let results = groups.values[key_count..].iter().zip(&values);
                let results =
                    results.map(|(result, value)| result.convert(value.data_type())).collect();
                (groups, results)
            }
            None => {
                let call = AggregateUDF::from(Reduce::new(reducer))
                    .call(values.iter().map(column).collect());
                let groups = self.aggregate(key_count, vec![call])?;
                let results = groups.values[key_count].fields();
                (groups, results)
            }
        };
        let values = [&groups.values[..key_count], &results.map_err(planning)?].concat();
        groups.select(&values)
    }

    /// This side's values and then the other's, without its key. None equals None, as in Rust.
    fn join<K: Data>(self, other: Self, kind: JoinType) -> Result<Self> {
        let (keys, left) = (fields_of::<K>(), self.unordered());
        // Names come from the count of steps, so the two sides must have different ones.
        let theirs = other.values.iter().map(column).collect();
        let (right, theirs) =
            Self { steps: left.steps.max(other.steps), ..other }.project(theirs)?;
        let right = Self { values: theirs, ..right };
        let key_columns = |side: &Self| {
            Vec::from_iter(
                side.values[..keys.len()]
                    .iter()
                    .map(|key| Column::new_unqualified(key.to_string())),
            )
        };
        let nulls = match keys.iter().any(|key| key.is_nullable()) {
            true => NullEquality::NullEqualsNull,
            false => NullEquality::NullEqualsNothing,
        };
        let (on, values) = (
            (key_columns(&left), key_columns(&right)),
            [&left.values[..], &right.values[keys.len()..]].concat(),
        );
        let joined =
            left.build(|plan| plan.join_detailed((*right.plan).clone(), kind, on, None, nulls))?;
        Self { steps: right.steps, depth: joined.depth.max(right.depth + 1), ..joined }
            .select(&values)
    }
}

impl<T: Data> Dataset<T> {
    /// All the rows as one, or None if there are none. `combine` must be associative and
    /// commutative, as for [`reduce_by_key`](Dataset::reduce_by_key).
    pub async fn reduce(
        &self,
        combine: impl FnOnce(T::Sym, T::Sym) -> T::Sym,
    ) -> Result<Option<T>> {
        let all = self.map(|row| (Val::from(0_u8), row)).reduce_by_key(combine);
        Ok(all.map(|(_, row)| row).collect().await?.pop())
    }

    /// The number of rows.
    pub async fn count(&self) -> Result<u64> {
        let count: Dataset<i64> = self.then(|rows| rows.aggregate(0, vec![count(lit(1_i64))]));
        Ok(count.collect().await?.pop().unwrap_or(0) as u64)
    }

    /// Each row once, in any order.
    pub fn distinct(&self) -> Self {
        self.then(|rows| rows.aggregate(fields_of::<T>().len(), Vec::new()))
    }

    /// Each row once, with the number of times that it occurs.
    pub fn count_by_value(&self) -> Dataset<(T, u64)> {
        self.then(|rows| {
            let groups = rows.aggregate(fields_of::<T>().len(), vec![count(lit(1_i64))])?;
            let mut values = groups.values.clone();
            if let Some(count) = values.last_mut() {
                *count = count.convert(&DataType::UInt64).map_err(planning)?;
            }
            groups.select(&values)
        })
    }
}

impl<K: Data, V: Data> Dataset<(K, V)> {
    /// Each key once, with its values combined in any order. So `combine` must be associative and
    /// commutative, and a sum of floats varies in its last bits.
    ///
    /// Where it is `+`, `min` or `max` of each part by itself, it takes the paths that SQL's
    /// aggregates do. Anything else sorts the rows by key first.
    pub fn reduce_by_key(&self, combine: impl FnOnce(V::Sym, V::Sym) -> V::Sym) -> Self {
        self.then(|rows| rows.reduce(fields_of::<K>().len(), reducer::<V>(combine)?))
    }

    /// Each key once, with its number of rows.
    pub fn count_by_key(&self) -> Dataset<(K, u64)> {
        self.map(|(key, _)| key).count_by_value()
    }

    /// Each row with its value as `function` makes it.
    pub fn map_values<U: Symbolic>(
        &self,
        function: impl FnOnce(V::Sym) -> U,
    ) -> Dataset<(K, U::Data)> {
        self.map(|(key, value)| (key, function(value)))
    }

    /// Each key with all of its values, which keep any order that they have.
    pub fn group_by_key(&self) -> Grouped<K, V> {
        let rows: Self = self.then(|rows| rows.with_one_zero(fields_of::<K>().len()));
        Grouped(rows.sort_by_key(|(key, _)| key))
    }

    /// A row for each pair of rows with equal keys.
    pub fn join<W: Data>(&self, other: &Dataset<(K, W)>) -> Dataset<(K, (V, W))> {
        self.then(|rows| rows.join::<K>(other.rows()?, JoinType::Inner))
    }

    /// As [`join`](Self::join), and also each of its own rows that has no match, with None.
    pub fn left_join<W: Data>(&self, other: &Dataset<(K, W)>) -> Dataset<(K, (V, Option<W>))> {
        self.then(|rows| rows.join::<K>(other.map_values(Maybe::some).rows()?, JoinType::Left))
    }
}

/// The result of [`Dataset::group_by_key`]. The rows are sorted by key where the job runs, and cut
/// into groups as they are collected. To reduce the groups, use [`Dataset::reduce_by_key`] instead.
#[derive(Debug, Clone)]
#[must_use = "groups do nothing until they are collected"]
pub struct Grouped<K, V>(Dataset<(K, V)>);

impl<K: Data, V: Data> Grouped<K, V> {
    /// Runs the job, and gives the groups in the order of their keys.
    pub async fn collect(&self) -> Result<Vec<(K, Vec<V>)>> {
        let batches = self.0.run().await?;
        let all = concat_batches(&batches.schema(), &batches.try_collect::<Vec<_>>().await?)?;
        let (keys, values) = all.columns().split_at(fields_of::<K>().len());
        let group = |rows: Range<usize>| {
            Ok((
                read_row(rows.start, keys)?,
                rows.map(|row| read_row(row, values)).collect::<Result<_, _>>()?,
            ))
        };
        partition(keys)?.ranges().into_iter().map(group).collect()
    }

    /// As [`Dataset::explain`].
    pub async fn explain(&self) -> Result<String> {
        self.0.explain().await
    }

    /// The keys and values again, one group after another.
    pub fn flatten(&self) -> Dataset<(K, V)> {
        self.0.clone()
    }
}
