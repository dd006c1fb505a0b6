//! A runtime filter: the bitmap of a join table's keys, used to drop rows before they reach the join.
//!
//! Applying one is optional, since the join would drop the same rows. It is worth applying ahead of an
//! aggregate or of another table's build, which the join's own probe cannot be moved past.

use std::sync::Arc;

use crate::expr::{ColumnSet, columns_of};
use crate::index::JoinTable;
use crate::stage::{Probe, Stage, Step, Yield};
use crate::tuning::RUNTIME_FILTER_SHARE;
use crate::{Expr, Result};

#[derive(Debug, Clone)]
pub struct RuntimeFilter {
    table: Arc<JoinTable>,
    keys: Vec<Expr>,
}

impl RuntimeFilter {
    /// The filter for rows that matter only if their `keys` are in `table`. There is none unless the
    /// table has kept few of its rows.
    pub fn of(table: &JoinTable, keys: &[Expr]) -> Option<Self> {
        let (table, positions) =
            table.only_bits().filter(|_| table.share_kept <= RUNTIME_FILTER_SHARE)?;
        let keys =
            positions.iter().map(|&position| keys.get(position).cloned()).collect::<Option<_>>()?;
        Some(Self { table: Arc::new(table), keys })
    }

    /// The same filter for other rows. `equal` pairs expressions over our rows with what they equal
    /// among those.
    pub fn through<'a>(&self, equal: impl EqualKeys<'a>) -> Option<Self> {
        let keys = self.keys.iter().map(|key| key_through(key, equal.clone()).cloned());
        Some(Self { table: self.table.clone(), keys: keys.collect::<Option<_>>()? })
    }

    pub fn columns(&self) -> ColumnSet {
        columns_of(&self.keys)
    }

    pub fn step(&self, stage: &mut Stage) -> Result<Step> {
        let yields = Yield { unmatched: false, every_match: false };
        Probe::bind(stage, &self.table, &self.keys, None, yields).map(Step::Probe)
    }
}

/// Pairs of an expression over some rows, and the one that it equals over others.
pub trait EqualKeys<'a>: Iterator<Item = (&'a Expr, &'a Expr)> + Clone {}

impl<'a, T: Iterator<Item = (&'a Expr, &'a Expr)> + Clone> EqualKeys<'a> for T {}

/// What a filter on `key` tests once it has passed [through](RuntimeFilter::through) `equal`, if it can pass.
pub fn key_through<'a>(key: &Expr, mut equal: impl EqualKeys<'a>) -> Option<&'a Expr> {
    let (_, theirs) = equal.find(|(ours, _)| *ours == key)?;
    (!theirs.can_fail()).then_some(theirs)
}
