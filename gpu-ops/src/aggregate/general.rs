//! Groups that are reduced by a [`Reducer`].

use arrow::compute::SortOptions;

use super::Grouping;
use crate::accumulator::Accumulator;
use crate::error::unsupported;
use crate::sort::sorted_rows;
use crate::stage::Stage;
use crate::{Aggregate, Comparison, Expr, Fold, Job, Reducer, Result};

impl Grouping {
    /// Reduces each group's `values` to one row, in any order, and returns that row as expressions
    /// over the groups. There must be a key already, and no other aggregate may be added.
    ///
    /// Sums, least and greatest values become ordinary aggregates. Anything else sorts the rows.
    ///
    /// ```text
    /// k: [a, b, a]   v: [2, 5, 3]   reduce(*, v) by k   (a, 6), (b, 5)
    /// ```
    pub fn reduce_by(&mut self, reducer: &Reducer, values: &[Expr]) -> Result<Vec<Expr>> {
        let results = reducer.new_results(values)?;
        if self.keys.is_empty() || self.width() > 0 {
            return Err(unsupported!("a reducer has a kernel only alone, and with a key"));
        }
        if let Some(folds) = reducer.folds() {
            return folds
                .into_iter()
                .zip(values)
                .map(|(fold, value)| self.fold(fold, value))
                .collect();
        }
        for (result, value) in results.iter().zip(values) {
            let value = value.cast(result.data_type())?;
            self.accumulators.push((result.clone(), Accumulator::Reduced(value)));
        }
        self.reducer = Some(reducer.clone());
        Ok(results)
    }

    fn fold(&mut self, fold: Fold, value: &Expr) -> Result<Expr> {
        let (data_type, extreme) = match fold {
            Fold::Sum => {
                return self.aggregate(Aggregate::Sum(value.clone()))?.convert(value.data_type());
            }
            Fold::Least => (value.data_type(), Aggregate::Min as fn(_) -> _),
            Fold::Greatest => (value.data_type(), Aggregate::Max as _),
        };
        if !data_type.is_floating() {
            return self.aggregate(extreme(value.clone()));
        }
        // A NaN gives way to a number here, as a NULL does in an aggregate.
        let is_number = value.compare_partially(Comparison::Equal, value)?;
        let best = self.aggregate(extreme(is_number.select(value, &Expr::null(data_type)?)?))?;
        best.is_null()?.select(&Expr::from(f64::NAN).cast(data_type)?, &best)
    }

    /// The stage whose rows are the groups of `stage`: it is sorted by key, and each run is reduced.
    pub(super) fn reduce_sorted(
        &self,
        job: &Job,
        stage: Stage,
        reducer: &Reducer,
    ) -> Result<Stage> {
        let (names, key_count) = (self.columns(), self.keys.len());
        let chunk = self.written_inputs(job, stage)?;
        let keys = chunk.columns[..key_count].iter().map(|key| (key, SortOptions::default()));
        let (order, _) = sorted_rows(job, &Vec::from_iter(keys), chunk.rows, None)?;
        let sorted = Stage { selection: Some(order), ..Stage::over(&names, chunk) };
        job.note_strategy("sort and scan");
        reducer.reduce_runs(job, &sorted.materialize(job, &names)?, key_count, &names)
    }
}
