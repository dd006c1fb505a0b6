//! The step that looks a row up in a join's table.

use std::sync::Arc;

use arrow::datatypes::DataType;

use super::{Binding, Stage, Step};
use crate::device::Buffer;
use crate::index::JoinTable;
use crate::{Expr, Result};

/// What becomes of a row, by the number of its matches.
#[derive(Debug, Clone, Copy)]
pub struct Yield {
    /// A row with no match goes on, with NULL for its match.
    pub unmatched: bool,
    /// A row with several matches goes on once for each.
    pub every_match: bool,
}

#[derive(Debug)]
pub struct Probe {
    pub table: Arc<JoinTable>,
    pub keys: Vec<Expr>,
    pub residual: Option<Expr>,
    pub yields: Yield,
    /// The column that holds the number of the matching row.
    pub matched: Expr,
}

impl Probe {
    /// A probe of `table`, whose payload comes into scope in `stage`.
    pub fn bind(
        stage: &mut Stage,
        table: &Arc<JoinTable>,
        keys: &[Expr],
        residual: Option<&Expr>,
        yields: Yield,
    ) -> Result<Arc<Self>> {
        let matched = Expr::new_column("match", &DataType::UInt32)?;
        for (position, (name, column)) in table.payload.iter().enumerate() {
            let (column, row) = (column.clone(), matched.clone());
            match table.index.inlined().map(|read| read.get(position).cloned()) {
                None => stage.bind(name, Binding::Fetched { column, row }),
                Some(Some(slots)) => stage.bind(name, Binding::Inlined { column, slots, row }),
                Some(None) => {}
            }
        }
        let probe = Arc::new(Self {
            table: table.clone(),
            keys: keys.to_vec(),
            residual: residual.cloned(),
            yields,
            matched,
        });
        stage.bind(&probe.matched, Binding::Match(probe.clone()));
        Ok(probe)
    }

    /// Its step. A probe that neither drops nor multiplies rows has none, and runs when its match is read.
    pub fn step(self: &Arc<Self>) -> Option<Step> {
        (!self.yields.unmatched || self.multiplies()).then(|| Step::Probe(self.clone()))
    }

    pub fn exprs(&self) -> impl Iterator<Item = &Expr> {
        self.keys.iter().chain(&self.residual)
    }

    pub fn is_optional(&self) -> bool {
        self.yields.unmatched
    }

    pub fn multiplies(&self) -> bool {
        self.chains().is_some()
    }

    pub fn most_matches(&self) -> u64 {
        if self.multiplies() { self.table.rows as u64 } else { 1 }
    }

    /// The share of rows that it is likely to keep: that which its table's pipeline kept.
    pub fn share_kept(&self) -> f64 {
        if self.multiplies() {
            return f64::MAX;
        }
        self.table.share_kept
    }

    /// The next row with the same key, for each row, if the probe has to walk those.
    pub fn chains(&self) -> Option<&Buffer> {
        self.table.index.next.as_ref().filter(|_| self.yields.every_match)
    }
}
