//! A join table's bits, passed sideways to the scans of rows that the join would drop later.
//!
//! It may be applied or not: the join itself has the last word. It is worth applying ahead of an
//! aggregate or of another table, which the join's own probe cannot get past.

use std::sync::Arc;

use crate::expr::{ColumnSet, columns_of};
use crate::index::JoinTable;
use crate::stage::{Probe, Stage, Step, Yield};
use crate::tuning::SIEVE_SHARE;
use crate::{Expr, Result};

#[derive(Debug, Clone)]
pub struct Sieve {
    table: Arc<JoinTable>,
    keys: Vec<Expr>,
}

impl Sieve {
    /// For rows that matter only if their `keys` are in `table`, provided that few are.
    pub fn of(table: &JoinTable, keys: &[Expr]) -> Option<Self> {
        let (table, positions) = table.only_bits().filter(|_| table.share_kept <= SIEVE_SHARE)?;
        let keys =
            positions.iter().map(|&position| keys.get(position).cloned()).collect::<Option<_>>()?;
        Some(Self { table: Arc::new(table), keys })
    }

    /// The same for other rows, given pairs of one of ours and what it equals among those.
    pub fn through<'a>(
        &self,
        equal: impl Iterator<Item = (&'a Expr, &'a Expr)> + Clone,
    ) -> Option<Self> {
        let theirs = |key| equal.clone().find(|(ours, _)| *ours == key).map(|pair| pair.1.clone());
        let keys: Vec<_> = self.keys.iter().map(theirs).collect::<Option<_>>()?;
        (!keys.iter().any(Expr::can_fail)).then(|| Self { table: self.table.clone(), keys })
    }

    pub fn columns(&self) -> ColumnSet {
        columns_of(&self.keys)
    }

    pub fn step(&self, stage: &mut Stage) -> Result<Step> {
        let yields = Yield { unmatched: false, every_match: false };
        Probe::bind(stage, &self.table, &self.keys, None, yields).map(Step::Probe)
    }
}
