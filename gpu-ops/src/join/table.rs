//! The built side of a join: its rows, and an index from keys to them.

use super::build::Layout;
use super::index::Index;
use super::indexer::Indexer;
use crate::job::TableClaim;
use crate::{Chunk, Column, Expr, Job, Result};

#[derive(Debug)]
pub struct JoinTable {
    pub rows: usize,
    /// The rows of its whole side of the join, of which it may be one partition.
    pub side_rows: usize,
    /// The share of its pipeline's rows that it has.
    pub share_kept: f64,
    /// The columns that are read after the join, and their values.
    pub payload: Vec<(Expr, Column)>,
    /// Of its whole side, too.
    pub has_null_key: bool,
    pub index: Index,
    _claim: Option<TableClaim>,
}

/// What a table is built from, and what it must be able to do.
#[derive(Debug, Clone)]
pub struct Request {
    pub layout: Layout,
    pub nulls_match: bool,
    /// Whether a row with a NULL key can make no difference to the result.
    pub drops_null_keys: bool,
    /// Whether it is enough to know that there is a match, and not which or how many.
    pub existence_only: bool,
    /// How many of the layout's first columns are read of a match. None if a match must be a row's number.
    pub columns_read: Option<usize>,
}

impl JoinTable {
    /// The table of `chunk`, which is what a pipeline kept of `scanned` rows.
    pub fn new(job: &Job, request: &Request, chunk: Chunk, scanned: usize) -> Result<Self> {
        let Chunk { rows, columns } = chunk;
        let scanned = scanned.max(rows);
        let index = Indexer { job, request, rows, scanned, columns: &columns }.build()?;
        let bytes: usize = columns.iter().map(Column::size_in_bytes).sum();
        Ok(Self {
            rows,
            side_rows: rows,
            share_kept: rows as f64 / scanned.max(1) as f64,
            payload: request.layout.exprs.iter().cloned().zip(columns).collect(),
            has_null_key: index.has_null_key,
            _claim: Some(job.claim_for_table(bytes + index.size_in_bytes())),
            index,
        })
    }

    /// A table of [only its bits](Index::only_bits), and the positions of the keys that those are of.
    pub fn only_bits(&self) -> Option<(Self, &[usize])> {
        let (index, keys) = self.index.only_bits()?;
        Some((Self { payload: Vec::new(), index, _claim: None, ..*self }, keys))
    }
}
