//! In-memory tables as a source of cached columns.

use std::collections::HashMap;
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, RecordBatch};
use datafusion::datasource::source::DataSource;
use lanesql_gpu_ops::{Job, Result};

use super::{Columns, Reader};
use crate::chunks::runs;
use crate::parts::{self, Part};
use crate::plans::Plan;
use crate::plans::scans::memory_source;
use crate::runtime::cache::{Cache, ColumnData};

#[derive(Debug)]
pub struct MemoryTable {
    pub parts: Vec<Part>,
    /// For each of the scan's columns, its position in the batches.
    projection: Vec<usize>,
    batches: Vec<RecordBatch>,
    addresses: Arc<[usize]>,
}

/// A batch is known by the address of its first array.
fn address(batch: &RecordBatch) -> usize {
    batch.columns().first().map_or(0, |array| Arc::as_ptr(array).addr())
}

impl MemoryTable {
    pub fn of(plan: &Plan, cache: Option<&Cache>) -> Option<Self> {
        let source = memory_source(plan).filter(|source| source.fetch().is_none())?;
        let mut batches: Vec<_> = source
            .partitions()
            .iter()
            .flatten()
            .filter(|batch| batch.num_rows() > 0)
            .cloned()
            .collect();
        // The order of a lone partition may mean something.
        if let Some(cache) = cache.filter(|_| source.partitions().len() > 1) {
            sort_as_cached(&mut batches, cache);
        }
        let schema = plan.schema();
        Some(Self {
            projection: source
                .projection()
                .clone()
                .unwrap_or_else(|| (0..schema.fields().len()).collect()),
            addresses: batches.iter().map(address).collect(),
            parts: parts::of(&schema),
            batches,
        })
    }

    pub fn data(&self, part: &Part) -> ColumnData {
        let stored = self.projection[part.column];
        let arrays = self.batches.iter().map(|batch| Arc::downgrade(batch.column(stored)));
        ColumnData::Arrays { arrays: arrays.collect(), batches: self.addresses.clone() }
    }

    pub(super) fn open(&self, job: &Job) -> impl Reader + use<'_> {
        let rows_per_chunk = job.device().rows_per_chunk();
        let slices = self.batches.iter().flat_map(|batch| {
            let starts = (0..batch.num_rows()).step_by(rows_per_chunk);
            starts.map(|start| batch.slice(start, rows_per_chunk.min(batch.num_rows() - start)))
        });
        let slices: Vec<_> = slices.collect();
        let chunks = runs(slices.iter().map(RecordBatch::num_rows), rows_per_chunk);
        MemoryReader {
            table: self,
            job: job.clone(),
            chunks: chunks.into_iter().map(|run| slices[run].to_vec()).collect(),
        }
    }
}

/// DataFusion deals a table's batches out to partitions differently from one plan to the next.
/// If the cache has columns of these batches, this puts them in the order that those are in.
fn sort_as_cached(batches: &mut [RecordBatch], cache: &Cache) {
    let Some(first) = batches.first().map(address) else { return };
    if let Some(order) = cache.order_of_batches(batches.len(), first) {
        let places: HashMap<_, _> = order.iter().copied().zip(0_usize..).collect();
        batches.sort_by_cached_key(|batch| places.get(&address(batch)).copied());
    }
}

struct MemoryReader<'a> {
    table: &'a MemoryTable,
    job: Job,
    chunks: Vec<Vec<RecordBatch>>,
}

impl Reader for MemoryReader<'_> {
    fn chunk_rows(&self) -> Vec<usize> {
        self.chunks.iter().map(|batches| batches.iter().map(RecordBatch::num_rows).sum()).collect()
    }

    fn read(&self, positions: Vec<usize>) -> Result<Columns<'_>> {
        Ok(Box::new(positions.into_iter().flat_map(move |position| -> Columns {
            let part = &self.table.parts[position];
            let mut encoder = match part.encoder() {
                Ok(encoder) => encoder,
                Err(error) => return Box::new(std::iter::once(Err(error))),
            };
            let stored = self.table.projection[part.column];
            Box::new(self.chunks.iter().map(move |batches| {
                let arrays: Vec<ArrayRef> = batches
                    .iter()
                    .map(|batch| part.values(batch.column(stored)))
                    .collect::<Result<_>>()?;
                Ok((position, encoder.encode(&self.job, &arrays)?))
            }))
        })))
    }
}
