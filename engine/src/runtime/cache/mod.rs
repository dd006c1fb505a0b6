//! What stays on a device between queries: columns of tables, cached datasets and broadcast arrays,
//! all in one order of eviction.
//!
//! A column is found by the identity of its data, never by a table's name, so a table that has
//! changed cannot be answered from what it was.

mod key;

use std::collections::HashSet;
use std::sync::{Arc, Weak};

use datafusion::arrow::datatypes::{DataType, Field, FieldRef};
use datafusion::execution::cache::lru_queue::LruQueue;
use lanesql_gpu_ops::{Column, Evictable};
use parking_lot::Mutex;
use tokio::sync::Notify;

pub use key::{ColumnData, ColumnKey, FilePart};

/// Sets of columns that are remembered not to fit.
const REMEMBERED_MISFITS: usize = 256;

/// A column's chunks. It cannot be evicted while a query holds a clone.
pub type Chunks = Arc<Vec<Column>>;

/// Rows that a dataset owns, and that the cache may evict.
pub trait DatasetRows: Evictable {
    /// Its columns, or none once it has been evicted.
    fn columns(&self) -> Vec<CachedColumn>;
}

pub struct Cache {
    device: usize,
    state: Mutex<State>,
    load_ended: Notify,
}

struct State {
    entries: LruQueue<Key, Entry>,
    /// The columns that someone is loading.
    loading: HashSet<ColumnKey>,
    /// Sets of columns, each with a number of bytes that loading them has been found to exceed.
    misfits: Vec<(Vec<ColumnKey>, usize)>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Key {
    Column(ColumnKey),
    /// Of an entry that has another owner. The weak reference keeps the address from being used again.
    Address(usize),
}

enum Entry {
    Column { table: String, field: FieldRef, chunks: Chunks },
    Dataset(Weak<dyn DatasetRows>),
    Broadcast(Weak<dyn Evictable>),
}

impl Entry {
    fn chunks(&self) -> Option<&Chunks> {
        match self {
            Self::Column { chunks, .. } => Some(chunks),
            _ => None,
        }
    }

    /// Unless a query is reading it, gives up its memory, or has that go when it is dropped.
    fn evict(&self) -> bool {
        match self {
            Self::Column { chunks, .. } => Arc::strong_count(chunks) == 1,
            Self::Dataset(rows) => rows.upgrade().is_some_and(|rows| rows.evict()),
            Self::Broadcast(array) => array.upgrade().is_some_and(|array| array.evict()),
        }
    }
}

impl State {
    fn remove_columns(&mut self, is_unwanted: impl Fn(&ColumnKey) -> bool) {
        self.remove(|key, _| matches!(key, Key::Column(column) if is_unwanted(column)));
    }

    /// Removes the entries whose tables or owners have been dropped, and says whether a column was among them.
    fn remove_orphans(&mut self) -> bool {
        let removed = self.remove(|key, entry| match (key, entry) {
            (_, Entry::Dataset(rows)) => rows.strong_count() == 0,
            (_, Entry::Broadcast(array)) => array.strong_count() == 0,
            (key, _) => matches!(key, Key::Column(column) if column.data.is_gone()),
        });
        removed.iter().any(|entry| entry.chunks().is_some())
    }

    fn remove(&mut self, is_unwanted: impl Fn(&Key, &Entry) -> bool) -> Vec<Entry> {
        let unwanted = self.entries.list_entries().into_iter();
        let unwanted = unwanted.filter(|(key, entry)| is_unwanted(key, entry));
        let keys = Vec::from_iter(unwanted.map(|(key, _)| key.clone()));
        keys.iter().filter_map(|key| self.entries.remove(key)).collect()
    }
}

impl Cache {
    pub(super) fn new(device: usize) -> Self {
        let state =
            State { entries: LruQueue::new(), loading: HashSet::new(), misfits: Vec::new() };
        Self { device, state: Mutex::new(state), load_ended: Notify::new() }
    }

    /// The column, if it is cached. That counts as a use of it.
    pub fn get(&self, column: ColumnKey) -> Option<Chunks> {
        self.state.lock().entries.get(&Key::Column(column))?.chunks().cloned()
    }

    /// The same for planning, which is no use of it.
    pub fn peek(&self, column: ColumnKey) -> Option<Chunks> {
        self.state.lock().entries.peek(&Key::Column(column))?.chunks().cloned()
    }

    /// Adds a column, listed under `table`, and drops what was cached of earlier versions of its data.
    pub fn insert(&self, column: ColumnKey, table: &str, field: &FieldRef, chunks: Chunks) {
        let mut state = self.state.lock();
        state.remove_orphans();
        state.remove_columns(|older| column.data.replaces(&older.data));
        let entry = Entry::Column { table: table.to_owned(), field: field.clone(), chunks };
        state.entries.put(Key::Column(column), entry);
    }

    /// Drops a column, and earlier versions of its data.
    pub fn remove(&self, column: &ColumnKey) {
        self.state
            .lock()
            .remove_columns(|other| column == other || column.data.replaces(&other.data));
    }

    /// Waits until nobody is loading any of `columns`, and leaves them to the caller until the claim
    /// is dropped. So two queries that want one column load it once.
    pub async fn claim(&self, columns: Vec<ColumnKey>) -> LoadClaim<'_> {
        loop {
            let load_ended = self.load_ended.notified();
            {
                let loading = &mut self.state.lock().loading;
                if !columns.iter().any(|column| loading.contains(column)) {
                    loading.extend(columns.iter().cloned());
                    return LoadClaim { cache: self, columns };
                }
            }
            load_ended.await;
        }
    }

    /// Whether some of `columns` together have been found to take more than `bytes`.
    pub fn is_too_large(&self, columns: &[ColumnKey], bytes: usize) -> bool {
        let shows_it = |(misfits, exceeded): &(Vec<ColumnKey>, usize)| {
            bytes <= *exceeded && misfits.iter().all(|misfit| columns.contains(misfit))
        };
        self.state.lock().misfits.iter().any(shows_it)
    }

    pub fn note_too_large(&self, columns: Vec<ColumnKey>, bytes: usize) {
        let misfits = &mut self.state.lock().misfits;
        misfits.truncate(REMEMBERED_MISFITS);
        misfits.insert(0, (columns, bytes));
    }

    /// The order in which it has columns of a table in memory that has so many `batches`, one of
    /// which is at `address`.
    pub fn order_of_batches(&self, batches: usize, address: usize) -> Option<Arc<[usize]>> {
        self.state.lock().entries.keys().find_map(|key| match key {
            Key::Column(ColumnKey {
                data: column @ ColumnData::Arrays { batches: order, .. },
                ..
            }) if order.len() == batches && order.contains(&address) && !column.is_gone() => {
                Some(order.clone())
            }
            _ => None,
        })
    }

    /// Notes that a dataset's rows have just been used.
    pub fn touch_dataset(&self, rows: Weak<dyn DatasetRows>) {
        self.touch_entry(rows.as_ptr().addr(), Entry::Dataset(rows));
    }

    fn touch_entry(&self, address: usize, entry: Entry) {
        let mut state = self.state.lock();
        if state.entries.put(Key::Address(address), entry).is_none() {
            state.remove_orphans();
        }
    }

    pub(super) fn columns(&self) -> Vec<CachedColumn> {
        let mut state = self.state.lock();
        state.remove_orphans();
        let describe = |entry: &Entry| match entry {
            Entry::Column { table, field, chunks } => {
                vec![CachedColumn::of(self.device, table, field, chunks)]
            }
            Entry::Dataset(rows) => rows.upgrade().map(|rows| rows.columns()).unwrap_or_default(),
            Entry::Broadcast(_) => Vec::new(),
        };
        state.entries.list_entries().into_values().flat_map(describe).collect()
    }
}

impl lanesql_gpu_ops::Cache for Cache {
    fn touch(&self, array: Weak<dyn Evictable>) {
        self.touch_entry(array.as_ptr().addr(), Entry::Broadcast(array));
    }

    /// Drops the least recently used entry that no query is reading.
    fn evict(&self) -> bool {
        let mut state = self.state.lock();
        if state.remove_orphans() {
            return true;
        }
        for _ in 0..state.entries.len() {
            match state.entries.pop() {
                // An entry that a query is reading goes back as the one that was used last.
                Some((key, entry)) if !entry.evict() => drop(state.entries.put(key, entry)),
                _ => return true,
            }
        }
        false
    }
}

/// The sole right to load some columns.
pub struct LoadClaim<'a> {
    cache: &'a Cache,
    columns: Vec<ColumnKey>,
}

impl Drop for LoadClaim<'_> {
    fn drop(&mut self) {
        self.cache.state.lock().loading.retain(|column| !self.columns.contains(column));
        self.cache.load_ended.notify_waiters();
    }
}

/// One column in the cache.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct CachedColumn {
    /// The index of the device that holds it.
    pub device: usize,
    /// Its table's name, `dataset` for a cached one, or `memory` for an in-memory table that a query loaded by itself.
    pub table: String,
    /// Its name.
    pub column: String,
    /// Its type.
    pub data_type: DataType,
    /// How it is stored, for a person to read.
    pub encoding: String,
    /// Its number of rows.
    pub rows: usize,
    /// The device memory that it takes.
    pub bytes: usize,
}

impl CachedColumn {
    pub(crate) fn of(device: usize, table: &str, field: &Field, chunks: &[Column]) -> Self {
        Self {
            device,
            table: table.to_owned(),
            column: field.name().clone(),
            data_type: field.data_type().clone(),
            // Encodings only widen, so the last chunk's is the one that holds for all.
            encoding: chunks.last().map(Column::encoding).unwrap_or_default(),
            rows: chunks.iter().map(Column::len).sum(),
            bytes: chunks.iter().map(Column::size_in_bytes).sum(),
        }
    }
}
