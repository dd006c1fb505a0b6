//! Where a column chunk's bytes are read from.

use std::fs::File;
use std::io;
use std::path::Path;
use std::sync::Arc;

use bytes::Bytes;

/// Where the bytes of a [`ColumnChunk`](super::ColumnChunk) are.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub enum Location {
    /// In this file, from which they are read straight into pinned memory.
    File(Arc<Path>),
    /// These are the bytes of its [range](super::ColumnChunk::range).
    Memory(Bytes),
}

/// A location, from a chunk's start on.
pub(super) enum Opened {
    File(File, u64),
    Memory(Bytes),
}

impl Location {
    /// A file is open only while it is read, since a table may have more than a process can hold.
    pub(super) fn open(&self, chunk_start: u64) -> io::Result<Opened> {
        Ok(match self {
            Self::File(path) => Opened::File(File::open(path)?, chunk_start),
            Self::Memory(bytes) => Opened::Memory(bytes.clone()),
        })
    }
}

impl Opened {
    /// Fills `to` with the chunk's bytes from `at` on.
    pub fn read(&self, at: usize, to: &mut [u8]) -> io::Result<()> {
        match self {
            Self::File(file, start) => read_file(file, start + at as u64, to),
            Self::Memory(bytes) => io::Read::read_exact(&mut bytes.get(at..).unwrap_or(&[]), to),
        }
    }
}

#[cfg(unix)]
fn read_file(file: &File, at: u64, to: &mut [u8]) -> io::Result<()> {
    std::os::unix::fs::FileExt::read_exact_at(file, to, at)
}

#[cfg(not(unix))]
fn read_file(mut file: &File, at: u64, to: &mut [u8]) -> io::Result<()> {
    io::Seek::seek(&mut file, io::SeekFrom::Start(at))?;
    io::Read::read_exact(&mut file, to)
}
