//! Fills the cache, and reads from it. Both block, so they are for a worker.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use datafusion::execution::TaskContext;
use lanesql_gpu_ops::{Chunk, Chunks, Column, Error, Job, Result};

use super::Source;
use super::store::{Entry, STORE};
use crate::Task;
use crate::parquet::Accounts;
use crate::worker::Stop;

pub struct Loader<'a> {
    pub job: &'a Job,
    pub context: &'a Arc<TaskContext>,
    pub stop: &'a Stop,
    pub accounts: &'a Accounts,
}

/// Columns that cannot be evicted while this lasts.
pub struct Loaded {
    chunk_rows: Vec<usize>,
    /// Each one's chunks.
    columns: Vec<Arc<Vec<Column>>>,
}

fn size_of(chunks: &[Column]) -> usize {
    chunks.iter().map(Column::size_in_bytes).sum()
}

impl Loader<'_> {
    /// The chunks of the source's columns at `positions`, if the source is cached or fits what is
    /// left of `allowance`. `estimate` is its size as far as is known without loading it.
    pub fn read_within(
        &self,
        allowance: &AtomicUsize,
        source: &Source,
        estimate: usize,
        positions: &[usize],
    ) -> Result<Option<Chunks<'static>>> {
        let (all, room) = (Vec::from_iter(0..source.width()), allowance.load(Ordering::Relaxed));
        let identities =
            || all.iter().map(|&position| source.column(position).1).collect::<Vec<_>>();
        if !source.is_cached(self.job.device())
            && (estimate > room || STORE.lock().is_too_large(&identities(), room))
        {
            return Ok(None);
        }
        let Loaded { chunk_rows, columns } = match self.load(source, &all, None, room) {
            Ok(Some(loaded)) => loaded,
            Ok(None) => {
                STORE.lock().note_too_large(identities(), room);
                return Ok(None);
            }
            // This shortage may pass.
            Err(Error::OutOfMemory(why)) => {
                tracing::debug!(table = source.name(), why, "streaming rather than caching");
                return Ok(None);
            }
            Err(error) => return Err(error),
        };
        allowance.store(
            room.saturating_sub(columns.iter().map(|chunks| size_of(chunks)).sum()),
            Ordering::Relaxed,
        );
        let wanted: Vec<_> = positions.iter().map(|&position| columns[position].clone()).collect();
        let chunk = move |(index, rows)| {
            Chunk::new(
                rows,
                wanted
                    .iter()
                    .map(|chunks: &Arc<Vec<Column>>| Column::clone(&chunks[index]))
                    .collect(),
            )
        };
        Ok(Some(Box::new(chunk_rows.into_iter().enumerate().map(chunk))))
    }

    /// The source's columns at `positions`, listed under `table` if that is given. Those that are
    /// not cached are loaded, unless that takes more than `room` bytes.
    pub fn load(
        &self,
        source: &Source,
        positions: &[usize],
        table: Option<&str>,
        mut room: usize,
    ) -> Result<Option<Loaded>> {
        let device = self.job.device().index();
        // Those that are there are taken first, so that loading the rest does not evict them.
        let cached =
            |&position: &usize| STORE.lock().get(device, &source.column(position).1, table);
        let cached: Vec<_> = positions.iter().map(cached).collect();
        if let Some(columns) = cached.iter().cloned().collect::<Option<Vec<_>>>()
            && let Some(first) = columns.first()
        {
            return Ok(Some(Loaded {
                chunk_rows: first.iter().map(Column::len).collect(),
                columns,
            }));
        }

        let reader = source.open(self)?;
        let chunk_rows = reader.chunk_rows();
        let missing = positions.iter().zip(&cached).filter(|(_, cached)| cached.is_none());
        let missing = Vec::from_iter(missing.map(|(&position, _)| position));
        let steps = missing.len() * chunk_rows.len();
        let name = table.unwrap_or(source.name());
        let task =
            Task::start(self.context.session_config(), format!("loading {name}"), steps as u64);
        let mut loaded: HashMap<_, Vec<_>> = HashMap::new();
        let mut columns: HashMap<_, _> = positions
            .iter()
            .copied()
            .zip(cached)
            .filter_map(|(position, cached)| Some((position, cached?)))
            .collect();
        let mut keep = |position: usize, chunks: Vec<Column>| {
            self.job.finish()?;
            let ((field, identity), chunks) = (source.column(position), Arc::new(chunks));
            let entry = Entry {
                device,
                identity,
                table: name.to_owned(),
                field: field.clone(),
                chunks: chunks.clone(),
            };
            STORE.lock().insert(entry);
            columns.insert(position, chunks);
            Ok::<_, Error>(())
        };
        if steps == 0 {
            missing.into_iter().try_for_each(|position| keep(position, Vec::new()))?;
        } else {
            for next in reader.read(missing)? {
                let (position, chunk) = next?;
                let Some(left) = room.checked_sub(chunk.size_in_bytes()) else { return Ok(None) };
                room = left;
                task.advance(1);
                let chunks = loaded.entry(position).or_default();
                chunks.push(chunk);
                if chunks.len() == chunk_rows.len() {
                    keep(position, std::mem::take(chunks))?;
                }
            }
        }
        let columns = positions.iter().map(|position| columns.get(position).cloned());
        Ok(columns.collect::<Option<_>>().map(|columns| Loaded { chunk_rows, columns }))
    }
}
