//! Fills the cache, and reads from it. Both block.

use std::collections::HashMap;
use std::sync::Arc;

use lanesql_gpu_ops::{Chunk, Chunks, Column, Job, Result};

use super::Source;
use crate::input::ReadContext;
use crate::progress::Task;
use crate::runtime::cache::{self, Cache};

/// Columns of one source, which cannot be evicted while this lasts.
pub struct Pinned {
    chunk_rows: Vec<usize>,
    pub(super) columns: Vec<cache::Chunks>,
}

impl Pinned {
    /// None if there are no columns to tell the rows by.
    pub(super) fn of(columns: Vec<cache::Chunks>) -> Option<Self> {
        Some(Self { chunk_rows: columns.first()?.iter().map(Column::len).collect(), columns })
    }

    /// The chunks of its columns at `positions`.
    pub fn chunks(&self, positions: &[usize]) -> Chunks<'static> {
        let wanted =
            Vec::from_iter(positions.iter().map(|&position| self.columns[position].clone()));
        let chunk = move |(index, rows): (usize, usize)| {
            Chunk::new(rows, wanted.iter().map(|chunks| chunks[index].clone()).collect())
        };
        Box::new(self.chunk_rows.clone().into_iter().enumerate().map(chunk))
    }
}

pub struct Loader<'a> {
    pub job: &'a Job,
    pub context: &'a ReadContext,
    pub cache: &'a Cache,
}

impl Loader<'_> {
    /// The source's columns at `positions`. Those that are not cached are loaded and listed under
    /// `table`, unless `accept` refuses the bytes of one of their chunks.
    pub fn load(
        &self,
        source: &Source,
        positions: &[usize],
        table: &str,
        mut accept: impl FnMut(usize) -> bool,
    ) -> Result<Option<Pinned>> {
        // Those that are there are taken first, so that loading the rest does not evict them.
        let mut columns = HashMap::new();
        let missing = self.take_cached(source, positions, &mut columns);
        let keys = missing.iter().map(|&position| source.column(position).1).collect();
        let _claim = self.context.tasks.wait(self.cache.claim(keys))?;
        let missing = self.take_cached(source, &missing, &mut columns);
        let in_order = |columns: HashMap<_, cache::Chunks>| -> Option<Vec<_>> {
            positions.iter().map(|position| columns.get(position).cloned()).collect()
        };
        if missing.is_empty() && !positions.is_empty() {
            return Ok(in_order(columns).and_then(Pinned::of));
        }

        let reader = source.open(self.job, self.context)?;
        let chunk_rows = reader.chunk_rows();
        let steps = missing.len() * chunk_rows.len();
        let settings = self.context.session.session_config();
        let task = Task::start(settings, format!("loading {table}"), steps as u64);
        let mut keep = |position: usize, chunks: Vec<Column>| {
            // What a failed kernel has written must not be cached.
            self.job.finish()?;
            let ((field, key), chunks) = (source.column(position), Arc::new(chunks));
            self.cache.insert(key, table, field, chunks.clone());
            columns.insert(position, chunks);
            Result::<_>::Ok(())
        };
        if steps == 0 {
            missing.into_iter().try_for_each(|position| keep(position, Vec::new()))?;
        } else {
            let mut unfinished: HashMap<_, Vec<_>> = HashMap::new();
            for next in reader.read(missing)? {
                let (position, chunk) = next?;
                if !accept(chunk.size_in_bytes()) {
                    return Ok(None);
                }
                task.advance(1);
                let chunks = unfinished.entry(position).or_default();
                chunks.push(chunk);
                if chunks.len() == chunk_rows.len() {
                    keep(position, std::mem::take(chunks))?;
                }
            }
        }
        Ok(in_order(columns).map(|columns| Pinned { chunk_rows, columns }))
    }

    /// Adds the cached ones of the columns at `positions` to `columns`, and gives the others' positions.
    fn take_cached(
        &self,
        source: &Source,
        positions: &[usize],
        columns: &mut HashMap<usize, cache::Chunks>,
    ) -> Vec<usize> {
        let cached =
            |&position: &usize| Some((position, self.cache.get(source.column(position).1)?));
        columns.extend(positions.iter().filter_map(cached));
        positions.iter().copied().filter(|position| !columns.contains_key(position)).collect()
    }
}
