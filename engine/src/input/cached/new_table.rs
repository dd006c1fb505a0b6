//! Leaves the rows of a new table on the device that has computed them, for the queries that follow.

use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::datasource::memory::MemorySourceConfig;
use lanesql_gpu_ops::{Chunk, Job, Result};

use super::{MemoryTable, Reader, Source};
use crate::error::external;
use crate::plans::Plan;
use crate::runtime::cache::Cache;

/// The rows may take one part in this many of the device's memory. Their query still needs the rest, and at
/// the end they are there twice for a moment.
const SHARE_OF_MEMORY: usize = 8;

/// The batches that a table will consist of, each with the same rows on the device.
#[derive(Default)]
pub struct NewTable {
    batches: Vec<RecordBatch>,
    pieces: Vec<Chunk>,
    bytes: usize,
}

impl NewTable {
    /// The table with one more batch, unless that makes it too large to keep.
    pub fn with(mut self, job: &Job, batch: &RecordBatch, piece: Chunk) -> Option<Self> {
        self.bytes += piece.size_in_bytes();
        let fits = self.bytes <= job.device().memory_limit() / SHARE_OF_MEMORY
            && job.quota(self.bytes) == self.bytes
            && piece.rows() <= job.device().rows_per_chunk();
        self.batches.push(batch.clone());
        self.pieces.push(piece);
        fits.then_some(self)
    }

    /// Caches its columns as loading them from the batches would, but for those that take several.
    pub fn cache(self, job: &Job, cache: &Cache, name: &str) -> Result<()> {
        let Some(schema) = self.batches.first().map(RecordBatch::schema) else { return Ok(()) };
        let is_flat = schema.fields().len() == self.pieces[0].columns().len();
        let scan: Plan =
            MemorySourceConfig::try_new_exec(&[self.batches], schema, None).map_err(external)?;
        let Some(table) = MemoryTable::of(&scan, None).filter(|_| is_flat) else { return Ok(()) };

        // A column that is evicted and loaded again must line up with the others.
        let (mut pieces, mut chunks) = (self.pieces.into_iter(), Vec::new());
        for mut rows in table.open(job).chunk_rows() {
            let own = std::iter::from_fn(|| {
                (rows > 0).then(|| pieces.next().inspect(|piece| rows -= piece.rows()))?
            });
            chunks.push(Chunk::concat(job, own.collect())?);
        }
        // What a failed kernel has written must not be cached.
        job.finish()?;
        let source = Source::Memory(table);
        for position in 0..source.width() {
            let (field, key) = source.column(position);
            let column = Vec::from_iter(chunks.iter().map(|it| it.columns()[position].clone()));
            if column.iter().all(|chunk| chunk.data_type() == field.data_type()) {
                cache.insert(key, name, field, Arc::new(column));
            }
        }
        Ok(())
    }
}
