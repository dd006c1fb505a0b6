//! What depends on the order of rows.

use std::sync::Arc;

use datafusion::common::plan_err;
use datafusion::error::Result;
use datafusion::logical_expr::expr::WindowFunction;
use datafusion::logical_expr::{Expr as Logical, WindowUDF};
use lanesql_gpu_ops::Reducer;

use super::keyed::reducer;
use super::rows::{Key, Rows, column, planning};
use super::{Data, Dataset, Symbolic};
use crate::symbolic::fields_of;
use crate::udf::Running;

impl Rows {
    fn ordered_by<A: Symbolic, K: Symbolic>(
        self,
        key: impl FnOnce(A) -> K,
        descending: bool,
    ) -> Result<Self> {
        let keys = self.record(key)?;
        let (mut rows, keys) = self.compute(&keys)?;
        rows.order.splice(0..0, keys.into_iter().map(|value| Key { value, descending }));
        Ok(rows)
    }

    fn limit(self, skip: usize, count: usize) -> Result<Self> {
        let most = i64::MAX as usize / 2;
        self.sorted()?.build(|plan| plan.limit(skip.min(most), Some(count.min(most))))
    }

    fn check_ordered(self, method: &str) -> Result<Self> {
        match self.order.is_empty() {
            true => plan_err!("{method} needs rows that have an order: call sort_by_key first"),
            false => Ok(self),
        }
    }

    /// The first `key_count` values stay, and the rest become their reduction so far.
    fn scan(self, key_count: usize, reducer: Reducer) -> Result<Self> {
        let (keys, values) = self.values.split_at(key_count);
        let mut call = WindowFunction::new(
            Arc::new(WindowUDF::from(Running::new(reducer))),
            values.iter().map(column).collect(),
        );
        call.params.partition_by = keys.iter().map(column).collect();
        call.params.order_by = self.order.iter().map(Key::sort).collect();
        let (keys, name) = (keys.to_vec(), format!("scanned{}", self.steps));
        let rows = self.build(|plan| plan.window([Logical::from(call).alias(&name)]))?;
        let values = [keys, rows.named(&name)?.fields().map_err(planning)?].concat();
        rows.select(&values)
    }
}

impl<T: Data> Dataset<T> {
    /// The rows in the order of `key`, least first. Those with equal keys keep any order that they
    /// had. Keys order as they do in Rust, and floats as by [`f64::total_cmp`].
    pub fn sort_by_key<K: Symbolic>(&self, key: impl FnOnce(T::Sym) -> K) -> Self {
        self.then(|rows| rows.ordered_by(key, false))
    }

    /// The rows in the opposite order. They must have one.
    pub fn rev(&self) -> Self {
        self.then(|rows| {
            let mut rows = rows.check_ordered("rev")?;
            rows.order.iter_mut().for_each(|key| key.descending = !key.descending);
            Ok(rows)
        })
    }

    /// The first `count` rows or, if they have no order, any that many.
    pub fn take(&self, count: usize) -> Self {
        self.then(|rows| rows.limit(0, count))
    }

    /// The `count` rows with the greatest keys, greatest first. The others are never sorted.
    pub fn top_by<K: Symbolic>(&self, count: usize, key: impl FnOnce(T::Sym) -> K) -> Self {
        self.then(|rows| rows.ordered_by(key, true)?.limit(0, count))
    }

    /// The greatest row if `k` is 1, the next if it is 2, and so on. None if there are fewer than `k`.
    pub async fn kth_largest(&self, k: usize) -> Result<Option<T>> {
        let Some(skip) = k.checked_sub(1) else {
            return plan_err!("kth_largest counts from 1");
        };
        let kth: Self =
            self.then(|rows| rows.unordered().ordered_by(|row: T::Sym| row, true)?.limit(skip, 1));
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
