//! An input that is uploaded as it comes.
//!
//! Three things go on at once: the plan fills the next chunk's batches, a task encodes and uploads
//! those of this one, and the caller's kernels run on the one before. Each hands over through a
//! channel of one, so a slow stage holds the others back.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use datafusion::arrow::array::RecordBatch;
use datafusion::common::exec_datafusion_err;
use datafusion::common::runtime::SpawnedTask;
use datafusion::error::Result as DataFusionResult;
use datafusion::physical_plan::execute_stream;
use futures::stream::{self, BoxStream, StreamExt, TryStreamExt};
use lanesql_gpu_ops::{Chunks, HostLease, HostMemory, Job, Result};
use tokio::sync::mpsc;

use super::ReadContext;
use crate::error::external;
use crate::host_memory::bytes_of;
use crate::parts::{Encoders, Part};
use crate::plans::Plan;
use crate::plans::scans::memory_source;

/// A stream has this many chunks on the device at once: one at each of its stages.
pub const CHUNKS_AT_ONCE: usize = 3;

/// Batches gathered into one chunk: four million rows by default, which fills the device.
const BATCHES_PER_CHUNK: usize = 512;

/// The same for a table in memory. Its batches need no waiting for, so the encoder sets the pace,
/// and that loses a millisecond a chunk to starting and stopping its threads.
const BATCHES_PER_CHUNK_IN_MEMORY: usize = 2048;

/// The most Arrow data that is gathered for one chunk. With the two that wait, it bounds an input's host memory.
const BYTES_PER_CHUNK: usize = 512 << 20;

/// A larger chunk would leave the device idle for long while the first is on the link.
const ENCODED_BYTES_PER_CHUNK: usize = 256 << 20;

/// The most that encoding is counted on to shrink a chunk: the next may shrink less.
const MOST_SHRINKAGE: usize = 8;

pub fn chunks(
    plan: &Plan,
    context: &ReadContext,
    job: &Job,
    parts: Vec<Part>,
) -> Result<Chunks<'static>> {
    let (mut encoders, mut gatherer) = (Encoders::new(parts)?, Gatherer::new(plan, context, job)?);
    let shrinkage = gatherer.shrinkage.clone();
    let (to_encode, mut gathered) = mpsc::channel(1);
    let gatherer = SpawnedTask::spawn(async move {
        loop {
            let next = gatherer.next().await.map_err(external);
            let more = matches!(next, Ok(Some(_)));
            if to_encode.send(next).await.is_err() || !more {
                break;
            }
        }
    });
    // The end is announced, so that a task that has died is not mistaken for it.
    let died = || Err(external(exec_datafusion_err!("an input stopped before its end")));
    let (job, tasks) = (job.clone(), context.tasks.clone());
    let gathered = std::iter::from_fn(move || {
        tasks.wait(gathered.recv()).and_then(|next| next.unwrap_or_else(died)).transpose()
    });
    let chunks = context.tasks.ahead(gathered.map(move |gathered| {
        let gathered = gathered?;
        let chunk = encoders.encode(&job, &gathered.batches)?;
        let times = gathered.bytes / chunk.size_in_bytes().max(1);
        shrinkage.store(times.clamp(1, MOST_SHRINKAGE), Ordering::Relaxed);
        Ok(chunk)
    }));
    Ok(Box::new(chunks.inspect(move |_| {
        let _keep_running = &gatherer;
    })))
}

#[derive(Default)]
struct Gathered {
    batches: Vec<RecordBatch>,
    /// An estimate of their size.
    bytes: usize,
    leases: Vec<HostLease>,
}

/// Cuts and joins a plan's batches into chunks of a size.
struct Gatherer {
    batches: BoxStream<'static, DataFusionResult<RecordBatch>>,
    /// What the last chunk had no room for.
    left_over: Option<RecordBatch>,
    rows: usize,
    host_bytes: usize,
    job: Job,
    /// How many times smaller the latest chunk became as it was encoded.
    shrinkage: Arc<AtomicUsize>,
    /// None if the batches are a table's, and in memory anyway.
    host: Option<Arc<dyn HostMemory>>,
}

impl Gatherer {
    fn new(plan: &Plan, context: &ReadContext, job: &Job) -> Result<Self> {
        // Executing a scan of memory would only cut its batches up small.
        let table = memory_source(plan).filter(|_| plan.fetch().is_none());
        let batches = if let Some(table) = table {
            let project = |batch: &RecordBatch| match table.projection() {
                Some(positions) => Ok(batch.project(positions)?),
                None => Ok(batch.clone()),
            };
            stream::iter(table.partitions().iter().flatten().map(project).collect::<Vec<_>>())
                .boxed()
        } else {
            context.has_executed.store(true, Ordering::Relaxed);
            execute_stream(plan.clone(), context.session.clone()).map_err(external)?.fuse().boxed()
        };
        let wanted =
            context.session.session_config().batch_size().saturating_mul(if table.is_some() {
                BATCHES_PER_CHUNK_IN_MEMORY
            } else {
                BATCHES_PER_CHUNK
            });
        Ok(Self {
            batches,
            left_over: None,
            rows: wanted.min(job.device().rows_per_chunk()),
            host_bytes: if table.is_some() { usize::MAX } else { BYTES_PER_CHUNK },
            job: job.clone(),
            shrinkage: Arc::new(AtomicUsize::new(1)),
            host: table.is_none().then(|| context.host.clone()),
        })
    }

    /// As many of `wanted` bytes of Arrow as a chunk may have, if encoding shrinks it so many times.
    fn allowed_bytes(&self, wanted: usize, shrinkage: usize) -> usize {
        let encoded = wanted.div_ceil(shrinkage).min(ENCODED_BYTES_PER_CHUNK);
        let encoded = self.job.quota(CHUNKS_AT_ONCE * encoded) / CHUNKS_AT_ONCE;
        (encoded * shrinkage).min(self.host_bytes)
    }

    async fn next(&mut self) -> DataFusionResult<Option<Gathered>> {
        let shrinkage = self.shrinkage.load(Ordering::Relaxed);
        let (mut chunk, mut rows, mut is_full) = (Gathered::default(), self.rows, false);
        while rows > 0 && !is_full {
            let batch = match self.left_over.take() {
                Some(batch) => batch,
                None => match self.batches.try_next().await? {
                    Some(batch) if batch.num_rows() == 0 => continue,
                    Some(batch) => batch,
                    None => break,
                },
            };
            let row_bytes = batch
                .columns()
                .iter()
                .map(bytes_of)
                .sum::<usize>()
                .div_ceil(batch.num_rows())
                .max(1);
            let wanted = chunk.bytes + batch.num_rows().min(rows) * row_bytes;
            let allowed = self.allowed_bytes(wanted, shrinkage);
            let fitting = allowed.saturating_sub(chunk.bytes).div_ceil(row_bytes).max(1);
            let taken = batch.num_rows().min(rows).min(fitting);
            self.left_over =
                (taken < batch.num_rows()).then(|| batch.slice(taken, batch.num_rows() - taken));
            chunk.batches.push(batch.slice(0, taken));
            chunk.bytes += taken * row_bytes;
            (rows, is_full) = (rows - taken, allowed < wanted);
            // When the pool is full the chunk ends here. Like any operator, this may hold one batch anyway.
            match self.host.as_ref().map(|host| host.lease(taken * row_bytes)) {
                Some(None) => break,
                lease => chunk.leases.extend(lease.flatten()),
            }
        }
        Ok((!chunk.batches.is_empty()).then_some(chunk))
    }
}
