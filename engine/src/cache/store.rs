//! The cache's entries, and what identifies them.

use std::sync::{Arc, Weak};

use datafusion::arrow::array::Array;
use datafusion::arrow::datatypes::FieldRef;
use datafusion::execution::object_store::ObjectStoreUrl;
use lanesql_gpu_ops::Column;
use parking_lot::Mutex;

use crate::identity::Reading;
use crate::parquet::FilePart;

pub static STORE: Mutex<Store> = Mutex::new(Store { entries: Vec::new(), too_large: Vec::new() });

/// The data that a column was made from.
#[derive(Debug, Clone)]
pub enum Identity {
    /// A field of these parts of files, each file with its [identity](crate::identity). Parquet
    /// has only one reading.
    Files { url: ObjectStoreUrl, files: Arc<[FilePart]>, field: FieldRef, reading: Option<Reading> },
    /// These very arrays. A weak reference keeps an array's address from being used again, but
    /// lets its buffers go when the table does.
    Arrays {
        arrays: Vec<Weak<dyn Array>>,
        /// The addresses that [`super::memory`] knows these arrays' batches by, in order.
        batches: Arc<[usize]>,
    },
}

impl Identity {
    fn is(&self, other: &Self) -> bool {
        match (self, other) {
            (
                Self::Files { url, files, field, reading },
                Self::Files {
                    url: other_url,
                    files: other_files,
                    field: other_field,
                    reading: other_reading,
                },
            ) => {
                field == other_field
                    && reading == other_reading
                    && url == other_url
                    && files == other_files
            }
            (
                Self::Arrays { arrays, batches },
                Self::Arrays { arrays: others, batches: other_batches },
            ) => batches == other_batches && arrays.iter().zip(others).all(|(a, b)| a.ptr_eq(b)),
            _ => false,
        }
    }

    /// Whether this is the data of `older` after a change, so that `older` will not be asked for again.
    fn replaces(&self, older: &Self) -> bool {
        match (self, older) {
            (
                Self::Files { url, files, .. },
                Self::Files { url: older_url, files: older_files, .. },
            ) => {
                let rewritten = |old: &FilePart| {
                    files
                        .binary_search_by_key(&&old.meta.location, |file| &file.meta.location)
                        .is_ok_and(|found| files[found].meta != old.meta)
                };
                url == older_url && older_files.iter().any(rewritten)
            }
            (Self::Arrays { arrays, .. }, Self::Arrays { arrays: fewer, .. }) => {
                fewer.len() < arrays.len()
                    && fewer
                        .first()
                        .is_some_and(|first| arrays.iter().any(|array| array.ptr_eq(first)))
            }
            _ => false,
        }
    }

    fn is_gone(&self) -> bool {
        matches!(self, Self::Arrays { arrays, .. } if arrays.iter().any(|array| array.strong_count() == 0))
    }
}

pub struct Entry {
    pub device: usize,
    pub identity: Identity,
    pub table: String,
    pub field: FieldRef,
    /// A query holds a clone for as long as it reads the column.
    pub chunks: Arc<Vec<Column>>,
}

/// Sets of columns that are remembered not to fit.
const REMEMBERED_MISFITS: usize = 256;

pub struct Store {
    /// Least recently used first.
    entries: Vec<Entry>,
    /// Sets of columns, each with a number of bytes that loading them has been found to exceed.
    too_large: Vec<(Vec<Identity>, usize)>,
}

impl Store {
    /// The entries whose tables still exist.
    pub fn entries(&mut self) -> &[Entry] {
        self.entries.retain(|entry| !entry.identity.is_gone());
        &self.entries
    }

    /// The column's chunks, if it is cached. It is listed under `table` from now on, if that is given.
    pub fn get(
        &mut self,
        device: usize,
        identity: &Identity,
        table: Option<&str>,
    ) -> Option<Arc<Vec<Column>>> {
        let position = self
            .entries
            .iter()
            .position(|entry| entry.device == device && entry.identity.is(identity))?;
        let mut entry = self.entries.remove(position);
        if let Some(table) = table {
            table.clone_into(&mut entry.table);
        }
        Some(self.entries.push_mut(entry).chunks.clone())
    }

    pub fn contains(&self, device: usize, identity: &Identity) -> bool {
        self.entries.iter().any(|entry| entry.device == device && entry.identity.is(identity))
    }

    /// The column's chunks on any device.
    pub fn chunks_of(&self, identity: &Identity) -> Option<&[Column]> {
        self.entries.iter().find(|entry| entry.identity.is(identity)).map(|entry| &entry.chunks[..])
    }

    pub fn is_too_large(&self, columns: &[Identity], room: usize) -> bool {
        let is_among = |misfit: &Identity| columns.iter().any(|column| column.is(misfit));
        self.too_large.iter().any(|(misfits, bytes)| room <= *bytes && misfits.iter().all(is_among))
    }

    pub fn note_too_large(&mut self, columns: Vec<Identity>, room: usize) {
        self.too_large.truncate(REMEMBERED_MISFITS);
        self.too_large.insert(0, (columns, room));
    }

    pub fn insert(&mut self, new: Entry) {
        let outdated = |old: &Entry| {
            old.identity.is_gone()
                || new.identity.replaces(&old.identity)
                || old.device == new.device && old.identity.is(&new.identity)
        };
        self.entries.retain(|old| !outdated(old));
        self.entries.push(new);
    }

    pub fn remove(&mut self, identity: &Identity) {
        self.entries
            .retain(|entry| !identity.is(&entry.identity) && !identity.replaces(&entry.identity));
    }

    pub fn evict(&mut self, device: usize) -> bool {
        let before = self.entries.len();
        if self.entries().len() < before {
            return true;
        }
        let idle = self
            .entries
            .iter()
            .position(|entry| entry.device == device && Arc::strong_count(&entry.chunks) == 1);
        idle.map(|position| self.entries.remove(position)).is_some()
    }
}
