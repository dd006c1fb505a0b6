//! One file in an object store, and blocking reads of it.

use std::fmt::Display;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::sync::Arc;

use bytes::{Buf, Bytes};
use datafusion::common::exec_datafusion_err;
use datafusion::common::runtime::SpawnedTask;
use datafusion::datasource::file_format::file_compression_type::FileCompressionType;
use datafusion::execution::object_store::ObjectStoreUrl;
use futures::{Stream, StreamExt, TryStreamExt, stream};
use lanesql_engine::Task;
use lanesql_engine::identity::pinned;
use object_store::{ObjectMeta, ObjectStore};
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

    /// Its bytes as they are stored. This and the reads are for [`blocking`] code.
    pub fn stored(&self, task: Option<Arc<Task>>) -> Stored {
        let request = *REQUEST_BYTES.start();
        Stored { file: self.clone(), task, position: 0, ahead: Bytes::new(), request }
    }

    /// Its bytes, decompressed if they start as those of a compressed file do.
    pub fn contents(&self, task: Option<Arc<Task>>) -> Result<Box<dyn Read + Send>> {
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
        compression.convert_read(stored)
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

impl Stored {
    async fn fetch(&self) -> io::Result<Bytes> {
        let File { store, store_url, meta, .. } = &self.file;
        let range = self.position..meta.size.min(self.position + self.request);
        let store = pinned(store.clone(), store_url, [meta]);
        Ok(store.get_ranges(&meta.location, &[range]).await?.remove(0))
    }
}

impl Read for Stored {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        if self.ahead.is_empty() && self.position < self.file.meta.size {
            self.ahead = Handle::current().block_on(self.fetch())?;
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

/// Runs `work` where it may block.
pub async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    let joined = SpawnedTask::spawn_blocking(work).join().await;
    joined.map_err(|error| exec_datafusion_err!("reading or writing a file failed: {error}"))?
}

/// The items of an iterator that blocks. No thread is held between one and the next.
pub fn blocking_items<T: Send + 'static>(
    items: impl Iterator<Item = Result<T>> + Send + 'static,
) -> impl Stream<Item = Result<T>> + Send {
    stream::try_unfold(items, |mut items| {
        blocking(move || Ok(items.next().transpose()?.map(|item| (item, items))))
    })
}

/// The results of `work` on each of `items`, in order, `threads` at a time.
pub fn in_parallel<T: Send + 'static, U: Send + 'static>(
    items: impl Stream<Item = Result<T>> + Send + 'static,
    threads: usize,
    work: impl Fn(T) -> Result<U> + Send + Sync + 'static,
) -> stream::BoxStream<'static, Result<U>> {
    let work = Arc::new(work);
    let start = move |item: Result<T>| {
        let work = work.clone();
        blocking(move || work(item?))
    };
    items.into_stream().map(start).buffered(threads.max(1)).boxed()
}
