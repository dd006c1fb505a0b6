//! A fragment's inputs: columns from the cache, or a plan's batches, uploaded as they come.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::exec_datafusion_err;
use datafusion::common::runtime::SpawnedTask;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_plan::execute_stream;
use futures::stream::{Fuse, StreamExt, TryStreamExt};
use lanesql_gpu_ops::{Chunk, Chunks, Encoder, Error, Input, Job, Result};
use tokio::sync::mpsc;

use crate::cache::{self, Source};
use crate::error::{decline, external};
use crate::fragment::Plan;

/// Batches gathered into one chunk: four million rows by default, which fills the device.
const BATCHES_PER_CHUNK: usize = 512;

/// A chunk is kept to about this share of the memory limit, at a generous 16 bytes a value.
const CHUNKS_PER_MEMORY_LIMIT: usize = 16;

/// What it takes to read an input rather than only describe it.
#[derive(Debug, Clone)]
pub struct Reading {
    pub context: Arc<TaskContext>,
    pub cache: bool,
    /// Set when a plan is executed, after which it may not give the same rows again.
    pub executed: Arc<AtomicBool>,
}

#[derive(Debug)]
pub struct PlanInput {
    plan: Plan,
    name: String,
    reading: Option<Reading>,
}

impl PlanInput {
    pub fn new(plan: &Plan, reading: Option<Reading>) -> Self {
        Self { name: cache::source_name(plan), plan: plan.clone(), reading }
    }

    /// Three things go on at once: the plan fills the next chunk's batches, a thread encodes and
    /// uploads those of this one, and the caller's kernels run on the one before.
    fn stream(&self, reading: &Reading, job: &Job, columns: &[usize]) -> Result<Chunks<'static>> {
        let schema = self.schema();
        let encoders = columns
            .iter()
            .map(|&position| Ok((position, Encoder::new(schema.field(position).data_type())?)));
        let mut encoders: Vec<_> = encoders.collect::<Result<_>>()?;
        let fitting =
            job.device().memory_limit() / CHUNKS_PER_MEMORY_LIMIT / (16 * columns.len().max(1));
        let wanted =
            reading.context.session_config().batch_size().saturating_mul(BATCHES_PER_CHUNK);
        let rows = wanted.min(fitting).min(job.device().rows_per_chunk() / 2).max(1);

        reading.executed.store(true, Ordering::Relaxed);
        let mut batches =
            execute_stream(self.plan.clone(), reading.context.clone()).map_err(external)?.fuse();
        let (to_encode, mut gathered) = mpsc::channel(1);
        let (to_run, mut encoded) = mpsc::channel(1);
        let gatherer = SpawnedTask::spawn(async move {
            loop {
                let next = gather(&mut batches, rows).await;
                let more = matches!(next, Ok(Some(_)));
                if to_encode.send(next).await.is_err() || !more {
                    break;
                }
            }
        });
        let job = job.clone();
        let encoder = SpawnedTask::spawn_blocking(move || {
            while let Some(next) = gathered.blocking_recv() {
                let chunk = next.and_then(|batches| {
                    batches.map(|batches| Chunk::encode(&job, &mut encoders, &batches)).transpose()
                });
                if to_run.blocking_send(chunk).is_err() {
                    break;
                }
            }
        });
        // The end is announced, so that a task that has died is not mistaken for it.
        let chunks = std::iter::from_fn(move || {
            let _keep_running = (&gatherer, &encoder);
            let died = || Err(external(exec_datafusion_err!("an input stopped before its end")));
            encoded.blocking_recv().unwrap_or_else(died).transpose()
        });
        Ok(Box::new(chunks.fuse()))
    }
}

/// The next batches, up to `rows` rows or just past that, unless there are no more.
async fn gather(
    stream: &mut Fuse<SendableRecordBatchStream>,
    rows: usize,
) -> Result<Option<Vec<RecordBatch>>> {
    let (mut batches, mut gathered) = (Vec::new(), 0);
    while gathered < rows
        && let Some(batch) = stream.try_next().await.map_err(external)?
    {
        gathered += batch.num_rows();
        batches.push(batch);
    }
    Ok((gathered > 0).then_some(batches))
}

impl Input for PlanInput {
    fn name(&self) -> &str {
        &self.name
    }

    fn schema(&self) -> SchemaRef {
        self.plan.schema()
    }

    fn read<'a>(&'a self, job: &Job, columns: &[usize]) -> Result<Chunks<'a>> {
        let reading =
            self.reading.as_ref().ok_or_else(|| decline!("this input is only for EXPLAIN"))?;
        if reading.cache
            && let Some(source) = Source::of(&self.plan)
        {
            match cache::read(job, &reading.context, &source, columns, None) {
                // What does not fit the device can still pass through it.
                Err(Error::OutOfMemory(why)) => {
                    tracing::debug!(table = self.name, why, "streaming rather than caching")
                }
                outcome => return outcome,
            }
        }
        self.stream(reading, job, columns)
    }
}
