//! Rows that an operator gathers on the device.

use std::sync::Arc;

use crate::column::Domain;
use crate::device::Buffer;
use crate::tuning::{INDEX_BYTES_PER_ROW, SMALL_CHUNK_BYTES, SMALL_CHUNKS};
use crate::{Chunk, Column, Job, Result};

/// The device memory that it takes to index, group or sort rows: they themselves, their copy in
/// one piece, what is made of that, and a hash table or sort keys.
pub fn footprint(rows: usize, bytes: usize) -> usize {
    3 * bytes + INDEX_BYTES_PER_ROW * rows
}

/// Chunks on the device that will be used as one.
#[derive(Debug, Default)]
pub struct ChunkList {
    chunks: Vec<Chunk>,
    /// Whether the chunks still have their sources' heaps, which are then the same for all.
    has_source_heaps: bool,
    /// The bytes of those heaps that belong to the job's inputs, and so take none of its working memory.
    input_heap_bytes: usize,
}

impl ChunkList {
    pub fn of(job: &Job, chunks: impl IntoIterator<Item = Result<Chunk>>) -> Result<Self> {
        let mut gathered = Self::default();
        chunks.into_iter().try_for_each(|chunk| gathered.push(job, chunk?))?;
        Ok(gathered)
    }

    /// Adds `chunk`. Its strings would keep the heap of their whole source alive, so they are copied to a
    /// heap of their own. That is spared where all the chunks have one heap which is an input's, and for a
    /// lone chunk of modest size.
    pub fn push(&mut self, job: &Job, chunk: Chunk) -> Result<()> {
        // An empty chunk's domains would only widen the result's: it is kept only while there is no other.
        self.chunks.retain(|earlier| earlier.rows > 0);
        if chunk.rows == 0 && !self.chunks.is_empty() {
            return Ok(());
        }
        // However few its rows, a chunk takes a block of memory for each column.
        if let Some(recent) = self.chunks.last_chunk::<SMALL_CHUNKS>()
            && recent
                .iter()
                .all(|chunk| chunk.size_in_bytes() - self.input_heap_bytes < SMALL_CHUNK_BYTES)
        {
            let recent = self.chunks.split_off(self.chunks.len() - SMALL_CHUNKS);
            self.chunks.push(Chunk::concat(job, recent)?);
        }
        let borrowed = chunk.input_heap_bytes(job);
        // If a later chunk has another heap, the strings of all these are copied at once.
        let are_borrowed = chunk.heaps().map(Buffer::len).sum::<usize>() == borrowed
            && borrowed <= job.largest_quota() / 2;
        let stays = match self.chunks.first() {
            None => are_borrowed || chunk.size_in_bytes() <= job.largest_quota() / 8,
            Some(first) => self.has_source_heaps && are_borrowed && first.has_heaps_of(&chunk),
        };
        if self.has_source_heaps && !stays {
            for earlier in &mut self.chunks {
                *earlier = earlier.shrunk(job)?;
            }
        }
        (self.has_source_heaps, self.input_heap_bytes) = (stays, if stays { borrowed } else { 0 });
        self.chunks.push(if stays { chunk } else { chunk.shrunk(job)? });
        Ok(())
    }

    pub fn chunks(&self) -> &[Chunk] {
        &self.chunks
    }

    pub fn rows(&self) -> usize {
        self.chunks.iter().map(Chunk::rows).sum()
    }

    pub fn footprint(&self) -> usize {
        let bytes = self.chunks.iter().map(|chunk| chunk.size_in_bytes() - self.input_heap_bytes);
        footprint(self.rows(), bytes.sum())
    }

    /// Takes all the rows out as one chunk. At least one chunk must have been pushed.
    pub fn take(&mut self, job: &Job) -> Result<Chunk> {
        Chunk::concat(job, std::mem::take(self).chunks)
    }
}

impl Chunk {
    fn heaps(&self) -> impl Iterator<Item = &Buffer> {
        self.columns.iter().filter_map(Column::heap)
    }

    /// The bytes of those of its heaps that `job` has not allocated.
    pub(crate) fn input_heap_bytes(&self, job: &Job) -> usize {
        self.heaps().filter(|heap| !job.has_allocated(heap)).map(Buffer::len).sum()
    }

    fn has_heaps_of(&self, other: &Self) -> bool {
        self.columns.iter().zip(&other.columns).all(|(a, b)| match (&a.domain, &b.domain) {
            (Domain::Text(a), Domain::Text(b)) => a.same_as(b),
            (Domain::Codes(a), Domain::Codes(b)) => Arc::ptr_eq(a, b),
            (a, _) => matches!(a, Domain::Integer(_) | Domain::Float),
        })
    }
}
