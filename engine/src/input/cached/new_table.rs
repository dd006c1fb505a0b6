//! Leaves the rows of a new table on the device that has computed them, for the queries that follow.

use std::collections::VecDeque;
use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::datasource::memory::MemorySourceConfig;
use lanesql_gpu_ops::{Chunk, Job, Result};

use super::{MemoryTable, Reader, Source};
use crate::error::{bug, external};
use crate::parts;
use crate::plans::Plan;
use crate::runtime::cache::Cache;

/// The rows may take one part in this many of the device's memory. Their query still needs the rest, and at
/// the end they are there twice for a moment.
const SHARE_OF_MEMORY: usize = 8;

/// The batches that a table will consist of, and the same rows as pieces on the device.
#[derive(Default)]
pub struct NewTable {
    batches: Vec<RecordBatch>,
    pieces: VecDeque<Chunk>,
    bytes: usize,
}

impl NewTable {
    /// The table with one more batch, unless that makes it too large to keep.
    pub fn with(mut self, job: &Job, batch: &RecordBatch, piece: Option<Chunk>) -> Option<Self> {
        self.bytes += piece.as_ref().map_or(0, Chunk::size_in_bytes);
        let fits = self.bytes <= job.device().memory_limit() / SHARE_OF_MEMORY
            && job.quota(self.bytes) == self.bytes;
        self.batches.push(batch.clone());
        self.pieces.extend(piece);
        fits.then_some(self)
    }

    /// Caches its columns as loading them from the batches would, but for those that take several.
    pub fn cache(self, job: &Job, cache: &Cache, name: &str) -> Result<()> {
        let Some(schema) = self.batches.first().map(RecordBatch::schema) else { return Ok(()) };
        let is_flat = !parts::has_structs(&schema);
        let scan: Plan =
            MemorySourceConfig::try_new_exec(&[self.batches], schema, None).map_err(external)?;
        let Some(table) = MemoryTable::of(&scan, None).filter(|_| is_flat) else { return Ok(()) };

        // A column that is evicted and loaded again must line up with the others.
        let (mut pieces, sizes) = (self.pieces, table.open(job).chunk_rows());
        let chunks = sizes.into_iter().map(|rows| take_rows(job, &mut pieces, rows));
        let chunks = chunks.collect::<Result<Vec<_>>>()?;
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

/// Takes the first so many `rows` out of `pieces`, as one chunk.
fn take_rows(job: &Job, pieces: &mut VecDeque<Chunk>, mut rows: usize) -> Result<Chunk> {
    let mut taken = Vec::new();
    while rows > 0 {
        let mut piece = pieces.pop_front().ok_or_else(|| bug("a batch is in no piece"))?;
        if piece.rows() > rows {
            pieces.push_front(piece.slice(job, rows..piece.rows())?);
            piece = piece.slice(job, 0..rows)?.shrunk(job)?;
        }
        rows -= taken.push_mut(piece).rows();
    }
    Chunk::concat(job, taken)
}

#[cfg(test)]
mod tests {
    use datafusion::arrow::array::{AsArray, StringArray};
    use lanesql_gpu_ops::{Device, Encoder};

    use super::*;

    #[test]
    fn rows_are_taken_across_pieces() {
        let job = Job::new(&Device::best().unwrap());
        let piece = |words: &[&str]| {
            let words = Arc::new(StringArray::from(words.to_vec()));
            let encoder = Encoder::new(&datafusion::arrow::datatypes::DataType::Utf8).unwrap();
            let column = encoder.without_dictionary().encode(&job, &[words]).unwrap();
            Chunk::new(column.len(), vec![column]).unwrap()
        };
        let mut pieces = VecDeque::from([piece(&["a", "bb"]), piece(&["c", "dd", "e"])]);
        for wanted in [&["a"][..], &["bb", "c", "dd"], &["e"]] {
            let chunk = take_rows(&job, &mut pieces, wanted.len()).unwrap();
            let words = chunk.columns()[0].to_arrow(&job).unwrap();
            assert_eq!(Vec::from_iter(words.as_string::<i32>().iter().flatten()), wanted);
        }
    }
}
