//! What the kernels have found wrong with a file.

use super::{ColumnChunk, Pages};
use crate::device::Buffer;
use crate::{Job, Result};

/// In the order of the kinds in `page.cl`.
const KINDS: [&str; 7] = [
    "a page cannot be decompressed",
    "a page has fewer definition levels than rows",
    "a page's differences cannot be read",
    "a string goes past the end of its page",
    "a string is not UTF-8",
    "a page has fewer values than it says",
    "a value is not in its dictionary",
];

/// A report is its kind, and below that the number of its column chunk in this many bits.
pub const CHUNK_BITS: u32 = 24;

pub struct Damage<'a> {
    job: &'a Job,
    chunks: &'a [ColumnChunk],
    word: &'a Buffer,
}

impl<'a> Damage<'a> {
    pub fn empty_report(job: &Job) -> Result<Buffer> {
        job.filled(1, 4, -1)
    }

    pub fn of(job: &'a Job, pages: &'a Pages) -> Self {
        Self { job, chunks: &pages.chunks, word: &pages.report }
    }

    /// Where kernels report.
    pub fn word(&self) -> &Buffer {
        self.word
    }

    /// Waits for the kernels that are queued. What they have written means nothing until this has passed.
    pub fn check(&self) -> Result<()> {
        let report = self.job.read::<u32>(self.word)? as usize;
        match KINDS.get(report >> CHUNK_BITS).zip(self.chunks.get(report % (1 << CHUNK_BITS))) {
            Some((kind, chunk)) => Err(chunk.damaged(kind)),
            None => Ok(()),
        }
    }
}
