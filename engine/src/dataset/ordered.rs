//! What depends on the order of rows.

use std::convert::identity;
use std::sync::Arc;

use datafusion::common::plan_err;
use datafusion::error::Result;
use datafusion::logical_expr::expr::WindowFunction;
use datafusion::logical_expr::{Expr as Logical, WindowUDF, lit};
use lanesql_gpu_ops::{Arithmetic, Expr, Reducer};

use super::keyed::reducer;
use super::rows::{Key, Rows, column, planning};
use super::{Data, Dataset, Symbolic};
use crate::symbolic::fields_of;
use crate::udf::Running;

impl Rows {
    fn ordered_by<A: Symbolic, K: Symbolic>(
        self,
        key: impl FnOnce(A) -> K,
        direction: fn(Key) -> Key,
    ) -> Result<Self> {
        let keys = self.record(key)?;
        let (mut rows, keys) = self.compute(&keys)?;
        rows.has_ties |= rows.order.is_empty();
        rows.awaits_sort = true;
        rows.order.splice(0..0, keys.into_iter().map(Key::ascending).map(direction));
        Ok(rows)
    }

    fn limit(self, skip: usize, count: usize) -> Result<Self> {
        let (most, columns) = (i64::MAX as usize / 2, self.plan_columns());
        let limited =
            self.sorted()?.build(|plan| plan.limit(skip.min(most), Some(count.min(most))))?;
        // SQL's planner drops a view's sorts, and misses a limit that stands right below one.
        limited.build(|plan| plan.project(columns.iter().map(column)))
    }

    fn check_ordered(self, method: &str) -> Result<Self> {
        match self.order.is_empty() {
            true => plan_err!("{method} needs rows that have an order: call sort_by_key first"),
            false => Ok(self),
        }
    }

    /// The same rows, with any ties in their order settled. Keys that are added after these then
    /// cannot mix up what tied rows become. If nothing reads the order, none of this is computed.
    pub fn without_ties(self) -> Result<Self> {
        match self.has_ties && !self.order.is_empty() {
            true => Ok(self.running(&[], None)?.0),
            false => Ok(self),
        }
    }

    /// The first `key_count` values stay, and the rest become their reduction so far.
    fn scan(self, key_count: usize, reducer: Reducer) -> Result<Self> {
        let rows = self.with_one_zero(key_count)?;
        let (keys, values) = rows.values.split_at(key_count);
        let (keys, values) = (keys.to_vec(), values.iter().map(column).collect());
        let (rows, results) = rows.running(&keys, Some((reducer, values)))?;
        let values = [&rows.values[..key_count], &results].concat();
        rows.select(&values)
    }

    /// Scans each key's rows, and gives the reducer's results. Tied rows are counted as they are
    /// met, and that count becomes the order's last key.
    fn running(
        self,
        keys: &[Expr],
        scan: Option<(Reducer, Vec<Logical>)>,
    ) -> Result<(Self, Vec<Expr>)> {
        let names = ["scanned", "counted"].map(|name| format!("{name}{}", self.steps));
        let (scans, counts) = (scan.is_some(), self.has_ties);
        let count = counts.then(|| reducer::<u64>(|a, b| a + b)).transpose()?;
        let calls = [scan, count.map(|count| (count, vec![lit(1_u64)]))].into_iter().zip(&names);
        let calls = calls.filter_map(|(call, name)| {
            let (reducer, values) = call?;
            let mut call =
                WindowFunction::new(Arc::new(WindowUDF::from(Running::new(reducer))), values);
            call.params.partition_by = keys.iter().map(column).collect();
            call.params.order_by = self.order.iter().map(Key::sort).collect();
            Some(Logical::from(call).alias(name))
        });
        let calls: Vec<_> = calls.collect();
        let mut rows = Self { steps: self.steps + 1, ..self }.build(|plan| plan.window(calls))?;
        let fields = |name: &str| rows.named(name)?.fields().map_err(planning);
        let mut results = if scans { fields(&names[0])? } else { Vec::new() };
        if counts {
            results.extend(fields(&names[1])?);
            (rows, results) = rows.compute(&results)?;
            rows.order.extend(results.pop().map(Key::ascending));
            rows.has_ties = !keys.is_empty();
        }
        Ok((rows, results))
    }

    /// With -0.0 as 0.0 in the first `key_count` values. A sort would put other keys between the two.
    pub fn with_one_zero(self, key_count: usize) -> Result<Self> {
        let mut values = self.values.clone();
        for key in values[..key_count].iter_mut().filter(|key| key.data_type().is_floating()) {
            let zero = Expr::from(0.0).cast(key.data_type());
            *key =
                zero.and_then(|zero| key.arithmetic(Arithmetic::Add, &zero)).map_err(planning)?;
        }
        self.select(&values)
    }
}

impl<T: Data> Dataset<T> {
    /// The rows in the order of `key`, least first. Those with equal keys keep any order that they
    /// had. Keys order as they do in Rust, and floats as by [`f64::total_cmp`].
    pub fn sort_by_key<K: Symbolic>(&self, key: impl FnOnce(T::Sym) -> K) -> Self {
        self.then(|rows| rows.ordered_by(key, identity))
    }

    /// The rows in the opposite order. They must have one.
    pub fn rev(&self) -> Self {
        self.then(|rows| {
            let mut rows = rows.check_ordered("rev")?;
            rows.order = rows.order.into_iter().map(Key::reversed).collect();
            Ok(rows)
        })
    }

    /// The first `count` rows or, if they have no order, any that many.
    pub fn take(&self, count: usize) -> Self {
        self.then(|rows| rows.limit(0, count))
    }

    /// The `count` rows with the greatest keys, greatest first. The others are never sorted.
    pub fn top_by<K: Symbolic>(&self, count: usize, key: impl FnOnce(T::Sym) -> K) -> Self {
        self.then(|rows| rows.ordered_by(key, Key::reversed)?.limit(0, count))
    }

    /// The greatest row if `k` is 1, the next if it is 2, and so on. None if there are fewer than `k`.
    pub async fn kth_largest(&self, k: usize) -> Result<Option<T>> {
        let Some(skip) = k.checked_sub(1) else {
            return plan_err!("kth_largest counts from 1");
        };
        let kth: Self = self.then(|rows| {
            rows.unordered().ordered_by(|row: T::Sym| row, Key::reversed)?.limit(skip, 1)
        });
        Ok(kth.collect().await?.pop())
    }

    /// Each row combined with all before it: a running total, say. The rows must have an order.
    /// `combine` gets the earlier part first, and must be associative, but need not be commutative.
    pub fn scan(&self, combine: impl FnOnce(T::Sym, T::Sym) -> T::Sym) -> Self {
        self.then(|rows| rows.check_ordered("scan")?.scan(0, reducer::<T>(combine)?))
    }
}

impl<K: Data, V: Data> Dataset<(K, V)> {
    /// As [`scan`](Self::scan), over each key's values by themselves.
    pub fn scan_by_key(&self, combine: impl FnOnce(V::Sym, V::Sym) -> V::Sym) -> Self {
        self.then(|rows| {
            rows.check_ordered("scan_by_key")?.scan(fields_of::<K>().len(), reducer::<V>(combine)?)
        })
    }
}
