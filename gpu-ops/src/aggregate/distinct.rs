//! Aggregates of distinct values: the rows are grouped by the values too, and those groups again.
//!
//! Where several values are told apart, a row goes through once for each, with NULL for the others.
//! That keeps the groups to the sum of their numbers rather than the product.
//!
//! Both steps are ordinary aggregates, so they stream and spill as those do.

use super::{Grouping, as_key};
use crate::accumulator::Accumulator;
use crate::error::unsupported;
use crate::{Aggregate, Comparison, Expr, Result, SortKey};

#[derive(Debug, Clone)]
pub struct Distinct {
    /// Each value's column among the finer groups, and its expression over the input.
    pub values: Vec<(Expr, Expr)>,
    /// The aggregates of those columns.
    pub grouping: Grouping,
}

/// What it takes, besides the finer grouping, to aggregate distinct values.
pub struct Regrouping {
    /// The element and the list that copy each row before the finer grouping, if rows are copied.
    pub expansion: Option<(Expr, Expr)>,
    /// The grouping of the finer groups.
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
        let raw = value.clone();
        if raw.parts().len() > 1 {
            return Err(unsupported!("telling structs apart has no kernel"));
        }
        *value = raw.map_parts(&mut |part| {
            Ok(match distinct.values.iter().find(|(_, known)| known == part) {
                Some((column, _)) => column.clone(),
                None => {
                    let column = Expr::new_column(&format!("distinct {part}"), part.data_type())?;
                    distinct.values.push_mut((column, part.clone())).0.clone()
                }
            })
        })?;
        if let Aggregate::Flattened(lists, order) = &mut aggregate {
            let first = lists.element(&0_u32.into())?;
            order.iter_mut().for_each(|key| *key = SortKey::new(&first, key.options()));
        }
        if let Aggregate::Joined(value, order, _) = &mut aggregate {
            if order.iter().any(|key| *key.expr() != raw) {
                return Err(unsupported!("distinct strings can be joined only in their own order"));
            }
            order.iter_mut().for_each(|key| *key = SortKey::new(value, key.options()));
        }
        distinct.grouping.aggregate(aggregate)
    }

    /// Takes out its distinct aggregates, if it has any. It then makes the finer groups, and what is
    /// returned makes the wanted groups of those.
    pub(crate) fn take_distinct(&mut self) -> Result<Option<Regrouping>> {
        let Some(distinct) = self.distinct.take() else { return Ok(None) };
        let Distinct { mut values, mut grouping } = *distinct;
        grouping.accumulators.append(&mut self.merging().accumulators);
        let mut expansion = None;
        if values.len() > 1 {
            let copies = Expr::from(values.len() as u32).positions()?;
            let copy = copies.new_element()?;
            let is_copy =
                |number: usize| copy.field(0)?.compare(Comparison::Equal, &(number as u32).into());
            for (number, (_, value)) in values.iter_mut().enumerate() {
                *value = value.only_if(&is_copy(number)?)?;
            }
            for (_, accumulator) in self.accumulators.iter_mut() {
                if let Accumulator::Count(counted @ None) = accumulator {
                    *counted = Some(true.into());
                }
                if let Some(argument) = accumulator.argument_mut() {
                    *argument = argument.only_if(&is_copy(0)?)?;
                }
            }
            expansion = Some((copy, copies));
        }
        for (column, value) in values {
            self.keys.push((column, as_key(&value)?));
        }
        Ok(Some(Regrouping { expansion, grouping }))
    }
}
