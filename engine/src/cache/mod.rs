//! The column cache: base columns of files and in-memory tables, kept on the device.
//!
//! There is one for the whole process. A column is found by the identity of its data, never by a
//! table's name, so a table that has changed cannot be answered from what it was.

mod decoded;
mod direct;
mod kept;
mod load;
mod memory;
mod parquet;
mod resident;
mod store;
mod versions;

use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, Field, FieldRef};
use datafusion::execution::TaskContext;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::empty::EmptyExec;
use lanesql_gpu_ops::{Column, Device, Job, Result, is_supported};

use decoded::DecodedTable;
pub use kept::keep;
pub use load::Loader;
use memory::MemoryTable;
use store::{Entry, Identity, STORE};
pub use versions::Versions;

use crate::error::into_datafusion;
use crate::fragment::Plan;
use crate::identity::has_validator;
use crate::parquet::{Accounts, ParquetTable};
use crate::parts::has_handles;
use crate::source::{file_source, memory_source, provided_source};
use crate::worker::StopOnDrop;
use crate::{GpuOptions, Mode};

/// A scan whose rows can be had column by column, in the same order every time.
#[derive(Debug)]
pub enum Source {
    Parquet(ParquetTable),
    Decoded(Box<DecodedTable>),
    Memory(MemoryTable),
}

/// A source that has been opened and divided into chunks.
trait Reader {
    /// The rows in each chunk.
    fn chunk_rows(&self) -> Vec<usize>;

    /// The chunks of the scan's columns at `positions`. Those of each column come in order.
    fn read(&self, positions: Vec<usize>) -> Result<Columns<'_>>;
}

/// Chunks, each with the position of its column.
type Columns<'a> = Box<dyn Iterator<Item = Result<(usize, Column)>> + 'a>;

impl Source {
    /// A scan that the cache can answer: one with no column that has to stay on the host.
    pub fn of(plan: &Plan) -> Option<Self> {
        Self::of_any_types(plan).filter(|_| !has_handles(&plan.schema()))
    }

    fn of_any_types(plan: &Plan) -> Option<Self> {
        ParquetTable::of(plan)
            .ok()
            .filter(|table| table.files.iter().all(|file| has_validator(&file.meta)))
            .map(Self::Parquet)
            .or_else(|| DecodedTable::of(plan).map(Box::new).map(Self::Decoded))
            .or_else(|| MemoryTable::of(plan).map(Self::Memory))
    }

    fn column(&self, position: usize) -> (&FieldRef, Identity) {
        match self {
            Self::Parquet(table) => parquet::column(table, position),
            Self::Decoded(table) => table.column(position),
            Self::Memory(table) => table.column(position),
        }
    }

    fn name(&self) -> &str {
        match self {
            Self::Parquet(table) => &table.name,
            Self::Decoded(table) => &table.name,
            Self::Memory(_) => MEMORY,
        }
    }

    /// Its number of columns.
    fn width(&self) -> usize {
        match self {
            Self::Parquet(table) => table.fields.len(),
            Self::Decoded(table) => table.fields.len(),
            Self::Memory(table) => table.projection.len(),
        }
    }

    /// Whether all of its columns are on `device`.
    pub fn is_cached(&self, device: &Device) -> bool {
        (0..self.width()).all(|position| {
            let identity = self.column(position).1;
            STORE.lock().contains(device.index(), &identity)
        })
    }

    fn open<'a>(&'a self, loader: &Loader) -> Result<Box<dyn Reader + 'a>> {
        Ok(match self {
            Self::Parquet(table) => Box::new(parquet::open(table, loader)?),
            Self::Decoded(table) => Box::new(table.open(loader)),
            Self::Memory(table) => Box::new(table.open(loader.job)),
        })
    }
}

/// Whether the cache has the scan's column at `position`, as dictionary codes.
pub fn has_dictionary(scan: &Plan, position: usize) -> bool {
    Source::of(scan).is_some_and(|source| {
        let identity = source.column(position).1;
        STORE
            .lock()
            .chunks_of(&identity)
            .is_some_and(|chunks| chunks.iter().all(Column::is_dictionary))
    })
}

/// An in-memory scan does not know its table's name.
const MEMORY: &str = "memory";

/// What to call the rows of `plan`: its table or first file if it scans files.
pub fn source_name(plan: &Plan) -> String {
    match file_source(plan)
        .and_then(|files| files.file_groups.iter().flat_map(|group| group.iter()).next())
    {
        Some(file) => match &file.table_reference {
            Some(table) => table.table().to_owned(),
            None => file.object_meta.location.filename().unwrap_or_default().to_owned(),
        },
        None if memory_source(plan).is_some() => MEMORY.to_owned(),
        None => provided_source(plan).map_or("input", |source| source.rows.name()).to_owned(),
    }
}

/// Splits `sizes` into runs of at most `limit` in all, or of one item where that is larger.
pub fn runs(sizes: impl Iterator<Item = usize>, limit: usize) -> Vec<std::ops::Range<usize>> {
    let (mut runs, mut total) = (Vec::<std::ops::Range<usize>>::new(), 0);
    for (index, size) in sizes.enumerate() {
        match runs.last_mut() {
            Some(run) if size.saturating_add(total) <= limit => run.end += 1,
            _ => {
                runs.push(index..index + 1);
                total = 0;
            }
        }
        total = size.saturating_add(total);
    }
    runs
}

/// The bytes that one fragment's inputs may hold in the cache. The rest is for its operators.
pub fn allowance(device: &Device) -> usize {
    device.memory_limit() / 2
}

/// Drops the least recently used column, or else broadcast array or dataset, that no query is reading, and says whether there was one.
pub fn evict(device: usize) -> bool {
    let found = STORE.lock().evict(device);
    found || kept::evict(device)
}

/// Loads the columns of a table's scan into the cache, listed under the name `table`.
///
/// It returns false unless the scan is of Parquet or of memory. Any other is slow on the CPU too, and
/// so is better kept in memory first.
/// Columns of a type that the device does not support are left out. Where the settings select no
/// device, nothing is loaded, which is an error only in `require` mode.
pub async fn cache_scan(
    table: &str,
    scan: Arc<dyn ExecutionPlan>,
    context: Arc<TaskContext>,
) -> datafusion::error::Result<bool> {
    let Some(source @ (Source::Parquet(_) | Source::Memory(_))) = Source::of_any_types(&scan)
    else {
        // A table without files has nothing to load, now, and nothing to take a snapshot of.
        return Ok(scan.is::<EmptyExec>());
    };
    let (table, schema) = (table.to_owned(), scan.schema());
    let supported = |&position: &usize| is_supported(schema.field(position).data_type());
    let positions: Vec<_> = (0..source.width()).filter(supported).collect();
    let guard = StopOnDrop::default();
    let stop = guard.0.clone();
    let load =
        move || {
            let options = GpuOptions::of(context.session_config().options());
            let job = match options.select_device() {
                Ok(device) => stop.cancelling(Job::new(&device)),
                Err(error) if options.mode() == Mode::Require => return Err(error),
                Err(_) => return Ok(true),
            };
            Loader { job: &job, context: &context, stop: &stop, accounts: &Accounts::default() }
                .load(&source, &positions, Some(&table), usize::MAX)?;
            Ok(true)
        };
    guard.0.spawn(load).await.map_err(into_datafusion)
}

/// Drops the columns of a table's scan, and of earlier versions of its data, from the cache.
pub fn uncache_scan(scan: &Arc<dyn ExecutionPlan>) {
    if let Some(source) = Source::of_any_types(scan) {
        for position in 0..scan.schema().fields().len() {
            STORE.lock().remove(&source.column(position).1);
        }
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
    fn of(device: usize, table: &str, field: &Field, chunks: &[Column]) -> Self {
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

/// What the cache holds, for all the sessions of the process, by table and then column.
pub fn cached_columns() -> Vec<CachedColumn> {
    let describe =
        |entry: &Entry| CachedColumn::of(entry.device, &entry.table, &entry.field, &entry.chunks);
    let mut columns = kept::columns();
    columns.extend(STORE.lock().entries().iter().map(describe));
    columns.sort_by(|a, b| (&a.table, &a.column).cmp(&(&b.table, &b.column)));
    columns
}

pub struct Evictor(pub usize);

impl lanesql_gpu_ops::Cache for Evictor {
    fn touch(&self, _: std::sync::Weak<dyn lanesql_gpu_ops::Evictable>) {}

    fn evict(&self) -> bool {
        evict(self.0)
    }
}
