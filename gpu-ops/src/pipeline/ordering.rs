//! Adds sorts, top-k, k-th largest and limits to a pipeline.

use arrow::compute::SortOptions;

use super::{Pipeline, Source};
use crate::error::invalid;
use crate::sort::Ordering;
use crate::{Expr, Result, SortKey};

impl Pipeline {
    /// The rows in the order of `keys`. Rows with equal keys keep their order.
    ///
    /// Strings sort by bytes, and floats by total order.
    ///
    /// ```text
    /// a: [2, NULL, 1]   sort(ascending(a))   a: [1, 2, NULL]
    /// ```
    pub fn sort(self, keys: Vec<SortKey>) -> Result<Self> {
        self.ordered(keys, 0, None)
    }

    /// The first `k` rows that [`sort`](Self::sort) would give, found without sorting the others.
    ///
    /// ```text
    /// a: [2, 9, 4, 7]   top_k(descending(a), 2)   a: [9, 7]
    /// ```
    pub fn top_k(self, keys: Vec<SortKey>, k: usize) -> Result<Self> {
        self.ordered(keys, 0, Some(k))
    }

    /// The row with the greatest `value` if `k` is 1, the next if it is 2, and so on. There is no
    /// row if fewer than `k` values are not NULL. Of equal values, the earlier counts first.
    ///
    /// It is found by radix selection, in a few passes over the values whatever `k` is. Only where the
    /// rows outgrow the job's [quota](crate::Job::quota) are they sorted, through host memory.
    ///
    /// ```
    /// # use arrow::array::record_batch;
    /// # use lanesql_gpu_ops::{Device, Job, Pipeline, Table};
    /// let job = Job::new(&Device::best()?);
    /// let batch = record_batch!(("a", Int32, [Some(2), Some(9), None, Some(4), Some(9)]))?;
    /// let rows = Pipeline::scan(Table::upload(&job, &batch)?)?;
    /// let a = [rows.column("a")?];
    ///
    /// let third = rows.clone().kth_largest(&a[0], 3)?.collect(&job, &a)?;
    /// assert_eq!(third, record_batch!(("a", Int32, [4]))?);
    /// assert_eq!(rows.kth_largest(&a[0], 5)?.collect(&job, &a)?.num_rows(), 0);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn kth_largest(self, value: &Expr, k: usize) -> Result<Self> {
        let skip = k.checked_sub(1).ok_or_else(|| invalid!("kth_largest counts from 1"))?;
        // With NULLs last, only the one row that is found has to be tested.
        let key = SortKey::new(value, SortOptions::new(true, false));
        self.ordered(vec![key], skip, Some(1))?.filter(&value.is_null()?.not()?)
    }

    /// At most `fetch` rows, after the first `skip`. The input is read no further than that.
    ///
    /// Straight after a sort or a top-k, both ends are selected and only the rows between are sorted.
    ///
    /// ```text
    /// a: [2, 9, 4, 7]   limit(1, 2)   a: [9, 4]
    /// ```
    pub fn limit(self, skip: usize, fetch: Option<usize>) -> Result<Self> {
        match &*self.source {
            Source::Ordered(input, sort) if !sort.keys.is_empty() && self.operations.is_empty() => {
                let left = sort.fetch.map(|fetched| fetched.saturating_sub(skip));
                let fetch = left.into_iter().chain(fetch).min();
                input.clone().ordered(sort.keys.clone(), sort.skip.saturating_add(skip), fetch)
            }
            _ => self.ordered(Vec::new(), skip, fetch),
        }
    }

    fn ordered(self, keys: Vec<SortKey>, skip: usize, fetch: Option<usize>) -> Result<Self> {
        self.check_in_scope(keys.iter().map(SortKey::expr))?;
        let columns = self.columns.clone();
        Ok(Self::starting_at(Source::Ordered(self, Ordering { keys, skip, fetch }), columns))
    }
}
