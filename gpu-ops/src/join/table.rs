//! Makes a join's table of the rows that have been gathered.

use super::build::Layout;
use super::indexer::Indexer;
use crate::index::JoinTable;
use crate::{Chunk, Job, Result};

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
        let bytes = chunk.size_in_bytes() - chunk.input_heap_bytes(job);
        let Chunk { rows, columns } = chunk;
        let scanned = scanned.max(rows);
        let index = Indexer { job, request, rows, scanned, columns: &columns }.build()?;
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
}
