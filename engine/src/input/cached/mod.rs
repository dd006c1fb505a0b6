//! Scans whose columns can stay in the [cache](crate::runtime::cache): of files and of tables in memory.

mod decoded;
mod load;
mod memory;
mod new_table;
mod parquet;
mod pin;
mod statements;

use datafusion::arrow::datatypes::FieldRef;
use lanesql_gpu_ops::{Column, Job, Result};

use decoded::DecodedTable;
use load::Loader;
pub use load::Pinned;
use memory::MemoryTable;
pub use new_table::NewTable;
pub use pin::{Pinning, loadable_bytes};
pub use statements::{cache_scan, uncache_scan};

use super::ReadContext;
use super::parquet::ParquetTable;
use crate::identity::has_validator;
use crate::parts::Part;
use crate::plans::Plan;
use crate::plans::scans::MEMORY;
use crate::runtime::cache::{Cache, ColumnKey};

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
    /// A scan that the cache can answer. Where the order of its rows means nothing, they are in the order
    /// in which `cache` has them.
    pub fn of(plan: &Plan, cache: Option<&Cache>) -> Option<Self> {
        ParquetTable::of(plan)
            .ok()
            .filter(|table| table.files.iter().all(|file| has_validator(&file.meta)))
            .map(Self::Parquet)
            .or_else(|| DecodedTable::of(plan).map(Box::new).map(Self::Decoded))
            .or_else(|| MemoryTable::of(plan, cache).map(Self::Memory))
    }

    fn parts(&self) -> &[Part] {
        match self {
            Self::Parquet(table) => &table.parts,
            Self::Decoded(table) => &table.parts,
            Self::Memory(table) => &table.parts,
        }
    }

    fn column(&self, position: usize) -> (&FieldRef, ColumnKey) {
        let part = &self.parts()[position];
        let data = match self {
            Self::Parquet(table) => parquet::data(table, part),
            Self::Decoded(table) => table.data(part),
            Self::Memory(table) => table.data(part),
        };
        (&part.field, ColumnKey { data, path: part.path.clone() })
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
        self.parts().len()
    }

    /// Of all its columns.
    pub fn keys(&self) -> Vec<ColumnKey> {
        (0..self.width()).map(|position| self.column(position).1).collect()
    }

    /// How many of its columns `cache` lacks.
    pub fn missing_from(&self, cache: &Cache) -> usize {
        (0..self.width()).filter(|&position| cache.peek(self.column(position).1).is_none()).count()
    }

    /// The positions of the columns that `cache` has as dictionary codes.
    pub fn dictionaries_in(&self, cache: &Cache) -> Vec<usize> {
        let is_dictionary = |&position: &usize| {
            let (field, key) = self.column(position);
            field.data_type().is_string()
                && cache.peek(key).is_some_and(|chunks| chunks.iter().all(Column::is_dictionary))
        };
        (0..self.width()).filter(is_dictionary).collect()
    }

    fn open<'a>(&'a self, job: &Job, context: &ReadContext) -> Result<Box<dyn Reader + 'a>> {
        Ok(match self {
            Self::Parquet(table) => Box::new(parquet::open(table, job, context)?),
            Self::Decoded(table) => Box::new(table.open(job, context)),
            Self::Memory(table) => Box::new(table.open(job)),
        })
    }
}
