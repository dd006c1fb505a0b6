//! Aggregates of distinct values: the rows are grouped by the values too, and those groups again.
//!
//! Where several values are told apart, a row goes through once for each, with NULL for the others.
//! That keeps the groups to the sum of their numbers rather than the product.

use super::{Accumulator, Aggregate, Grouping, as_key};
use crate::error::unsupported;
use crate::{Comparison, Expr, Pipeline, Result};

#[derive(Debug, Clone)]
pub struct Distinct {
    /// Each value's column among the finer groups, and its expression over the input.
    pub values: Vec<(Expr, Expr)>,
    /// The aggregates of those columns.
    pub grouping: Grouping,
}

impl Grouping {
    /// As [`aggregate`](Self::aggregate), but a value counts only once in each group.
    ///
    /// ```text
    /// v: [2, 2, NULL, 5]   aggregate_distinct(Sum(v))   7
    /// ```
    pub fn aggregate_distinct(&mut self, mut aggregate: Aggregate) -> Result<Expr> {
        let value = aggregate.argument_mut().filter(|_| self.reducer.is_none());
        let value = value.ok_or_else(|| {
            unsupported!("only values can be told apart, and not beside a reducer")
        })?;
        let grouping = Self { keys: self.merging().keys, ..Self::default() };
        let distinct = self
            .distinct
            .get_or_insert_with(|| Box::new(Distinct { values: Vec::new(), grouping }));
        *value = match distinct.values.iter().find(|(_, known)| known == value) {
            Some((column, _)) => column.clone(),
            None => {
                let column = Expr::new_column(&format!("distinct {value}"), value.data_type())?;
                distinct.values.push_mut((column, value.clone())).0.clone()
            }
        };
        distinct.grouping.aggregate(aggregate)
    }
}

impl Distinct {
    /// The groups of `rows`, with these aggregates and the ordinary ones of `finer`.
    pub fn aggregate(mut self, mut rows: Pipeline, mut finer: Grouping) -> Result<Pipeline> {
        self.grouping.accumulators.extend(finer.merging().accumulators);
        if self.values.len() > 1 {
            let copies = Expr::from(self.values.len() as u32).positions()?;
            let copy = copies.new_element()?;
            rows = rows.expand(&copy, &copies)?;
            let is_copy =
                |number: usize| copy.field(0)?.compare(Comparison::Equal, &(number as u32).into());
            for (number, (_, value)) in self.values.iter_mut().enumerate() {
                *value = value.only_if(&is_copy(number)?)?;
            }
            for (_, accumulator) in &mut finer.accumulators {
                if let Accumulator::Count(counted @ None) = accumulator {
                    *counted = Some(true.into());
                }
                if let Some(argument) = accumulator.argument_mut() {
                    *argument = argument.only_if(&is_copy(0)?)?;
                }
            }
        }
        for (column, value) in self.values {
            finer.keys.push((column, as_key(&value)?));
        }
        rows.aggregate(finer)?.aggregate(self.grouping)
    }
}
