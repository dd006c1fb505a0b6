//! Rows that an operator gathers on the device.

use crate::error::invalid;
use crate::tuning::{INDEX_BYTES_PER_ROW, SMALL_CHUNK_BYTES, SMALL_CHUNKS};
use crate::{Chunk, Column, Job, Result};

/// The device memory that it takes to index, group or sort rows: they themselves, their copy in
/// one piece, what is made of that, and a hash table or sort keys.
pub fn footprint(rows: usize, bytes: usize) -> usize {
    3 * bytes + INDEX_BYTES_PER_ROW * rows
}

/// Chunks on the device that will be used as one.
#[derive(Debug, Default)]
pub struct ChunkList(Vec<Chunk>);

impl ChunkList {
    pub fn of(job: &Job, chunks: impl IntoIterator<Item = Result<Chunk>>) -> Result<Self> {
        let mut gathered = Self::default();
        chunks.into_iter().try_for_each(|chunk| gathered.push(job, chunk?))?;
        Ok(gathered)
    }

    /// Adds `chunk`. Its strings would keep the heap of their whole source alive, so they are copied to a
    /// heap of their own, unless it is the only chunk and is of modest size.
    pub fn push(&mut self, job: &Job, chunk: Chunk) -> Result<()> {
        // An empty chunk's domains would only widen the result's: it is kept only while there is no other.
        self.0.retain(|earlier| earlier.rows > 0);
        if chunk.rows == 0 && !self.0.is_empty() {
            return Ok(());
        }
        // However few its rows, a chunk takes a block of memory for each column.
        if let Some(recent) = self.0.last_chunk::<SMALL_CHUNKS>()
            && recent.iter().all(|chunk| chunk.size_in_bytes() < SMALL_CHUNK_BYTES)
        {
            let joined = Self(self.0.split_off(self.0.len() - SMALL_CHUNKS)).take(job)?;
            self.0.push(joined);
        }
        if let [first] = &mut self.0[..] {
            *first = first.shrunk(job)?;
        }
        let stays = self.0.is_empty() && chunk.size_in_bytes() <= job.largest_quota() / 8;
        self.0.push(if stays { chunk } else { chunk.shrunk(job)? });
        Ok(())
    }

    pub fn chunks(&self) -> &[Chunk] {
        &self.0
    }

    pub fn rows(&self) -> usize {
        self.0.iter().map(Chunk::rows).sum()
    }

    pub fn footprint(&self) -> usize {
        footprint(self.rows(), self.0.iter().map(Chunk::size_in_bytes).sum())
    }

    /// Takes all the rows out as one chunk. At least one chunk must have been pushed.
    pub fn take(&mut self, job: &Job) -> Result<Chunk> {
        let mut chunks = std::mem::take(&mut self.0);
        if chunks.len() <= 1 {
            return chunks.pop().ok_or_else(|| invalid!("there is nothing to concatenate"));
        }
        let concat = |position: usize| {
            let parts: Vec<_> = chunks.iter().map(|chunk| &chunk.columns[position]).collect();
            Column::concat(job, &parts)
        };
        let columns = (0..chunks[0].columns.len()).map(concat).collect::<Result<_>>()?;
        Chunk::new(chunks.iter().map(Chunk::rows).sum(), columns)
    }
}
