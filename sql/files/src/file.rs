//! One file in an object store, and blocking reads of it.

use std::fmt::Display;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::ops::Range;
use std::sync::Arc;

use bytes::{Buf, Bytes};
use datafusion::common::exec_datafusion_err;
use datafusion::datasource::file_format::file_compression_type::FileCompressionType;
use datafusion::execution::object_store::ObjectStoreUrl;
use lanesql_engine::identity::{CHANGED, local_e_tag, pinned};
use lanesql_engine::progress::Task;
use object_store::{GetResultPayload, ObjectMeta, ObjectStore, ObjectStoreExt};
use tempfile::TempPath;
use tokio::runtime::Handle;

use crate::{Error, Result};

/// Requests start small, for those who want only a file's head, and double up to the largest.
const REQUEST_BYTES: std::ops::RangeInclusive<u64> = 64 << 10..=8 << 20;

#[derive(Debug, Clone)]
pub struct File {
    /// Its path as the user would write it.
    pub name: String,
    pub meta: ObjectMeta,
    pub store: Arc<dyn ObjectStore>,
    pub store_url: ObjectStoreUrl,
    /// Set if this is a copy of what can be read only once, or only whole. It goes with its last user.
    pub copy: Option<Arc<TempPath>>,
}

impl File {
    /// An error that names the file.
    pub fn fault(&self, what: impl Display) -> Error {
        exec_datafusion_err!("{}: {what}", self.name)
    }

    /// For what a reader of its format reports.
    pub fn damaged(&self, error: impl Display) -> Error {
        match self.meta.size {
            0 => self.fault("the file is empty"),
            _ => self.fault(format_args!("the file is cut short, damaged or unreadable ({error})")),
        }
    }

    /// Some of its bytes as they are stored, unless it has changed since it was listed.
    pub async fn fetch(&self, range: Range<u64>) -> io::Result<Bytes> {
        if range.is_empty() {
            return Ok(Bytes::new());
        }
        let store = pinned(self.store.clone(), &self.store_url, [&self.meta]);
        Ok(store.get_ranges(&self.meta.location, &[range]).await?.remove(0))
    }

    /// The means to read parts of it side by side, for code that may block.
    pub fn ranges(&self) -> Result<Ranges> {
        let store = pinned(self.store.clone(), &self.store_url, [&self.meta]);
        let is_local = cfg!(unix) && self.store_url == ObjectStoreUrl::local_filesystem();
        let opened = is_local
            .then(|| Handle::current().block_on(store.get(&self.meta.location)))
            .transpose();
        let local = match opened.map_err(|error| self.damaged(error))?.map(|opened| opened.payload)
        {
            Some(GetResultPayload::File(local, _)) => Some(local),
            _ => None,
        };
        Ok(Ranges { file: self.clone(), local })
    }

    /// All of its bytes as they are stored. This and the reads are for code that may block.
    pub fn stored(&self, task: Option<Arc<Task>>) -> Stored {
        let request = *REQUEST_BYTES.start();
        Stored { file: self.clone(), task, position: 0, ahead: Bytes::new(), request }
    }

    /// Its bytes, decompressed if they start as those of a compressed file do.
    pub fn contents(
        &self,
        task: Option<Arc<Task>>,
    ) -> Result<(Box<dyn Read + Send>, FileCompressionType)> {
        let mut stored = BufReader::new(self.stored(task));
        let compression = match stored.fill_buf().map_err(|error| self.fault(error))? {
            [0x1f, 0x8b, ..] => FileCompressionType::GZIP,
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => {
                FileCompressionType::ZSTD
            }
            [b'B', b'Z', b'h', _, b'1', b'A', b'Y', ..] => FileCompressionType::BZIP2,
            [0xfd, b'7', b'z', b'X', b'Z', ..] => FileCompressionType::XZ,
            _ => FileCompressionType::UNCOMPRESSED,
        };
        Ok((compression.convert_read(stored)?, compression))
    }
}

/// Names some files for a message: the first one, and how many others there are.
pub fn describe<'a>(files: impl IntoIterator<Item = &'a File>) -> String {
    describe_names(files.into_iter().map(|file| file.name.as_str()))
}

pub fn describe_names<'a>(mut names: impl Iterator<Item = &'a str>) -> String {
    let first = names.next().unwrap_or_default();
    match names.count() {
        0 => first.to_owned(),
        others => format!("{first} and {others} more"),
    }
}

pub struct Ranges {
    file: File,
    /// A store would read a local file on another thread, and so into another core's cache.
    local: Option<std::fs::File>,
}

impl Ranges {
    pub fn size(&self) -> u64 {
        self.file.meta.size
    }

    pub fn read(&self, range: Range<u64>) -> Result<Bytes> {
        #[cfg(unix)]
        if let Some(local) = &self.local {
            let mut bytes = vec![0; (range.end - range.start) as usize];
            let read = std::os::unix::fs::FileExt::read_exact_at(local, &mut bytes, range.start);
            if local.metadata().ok().map(|now| local_e_tag(&now)) != self.file.meta.e_tag {
                return Err(self.file.fault(CHANGED));
            }
            return read.map(|()| bytes.into()).map_err(|error| self.file.damaged(error));
        }
        Handle::current().block_on(self.file.fetch(range)).map_err(|error| self.file.damaged(error))
    }
}

pub struct Stored {
    file: File,
    task: Option<Arc<Task>>,
    position: u64,
    /// The bytes from `position` on that have been fetched.
    ahead: Bytes,
    request: u64,
}

impl Read for Stored {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        if self.ahead.is_empty() && self.position < self.file.meta.size {
            let range = self.position..self.file.meta.size.min(self.position + self.request);
            self.ahead = Handle::current().block_on(self.file.fetch(range))?;
            self.request = (self.request * 2).min(*REQUEST_BYTES.end());
        }
        let count = into.len().min(self.ahead.len());
        self.ahead.copy_to_slice(&mut into[..count]);
        self.position += count as u64;
        self.task.iter().for_each(|task| task.advance(count as u64));
        Ok(count)
    }
}

impl Seek for Stored {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let position = match to {
            SeekFrom::Start(position) => Some(position),
            SeekFrom::End(offset) => self.file.meta.size.checked_add_signed(offset),
            SeekFrom::Current(offset) => self.position.checked_add_signed(offset),
        };
        let position = position.ok_or_else(|| io::Error::other("it is too short"))?;
        match position.checked_sub(self.position) {
            Some(forward) if forward <= self.ahead.len() as u64 => {
                self.ahead.advance(forward as usize)
            }
            _ => self.ahead.clear(),
        }
        self.position = position;
        Ok(position)
    }
}
