//! Brings a pipeline's rows to the host.
//!
//! Columns cross the link in their narrow encodings, and widening them to Arrow's takes far longer than
//! that. So the pieces of a large result are decoded side by side, while the device writes the next ones.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::mpsc;
use std::time::Instant;

use arrow::array::RecordBatch;
use arrow::datatypes::{DataType, SchemaRef};

use crate::select::in_pieces;
use crate::stage::Stages;
use crate::table::ChunkDownload;
use crate::tuning::{BYTES_DECODED_AHEAD, PARALLEL_DECODE_ROWS, ROWS_PER_BATCH, UNLEASED_ROWS};
use crate::{Chunk, Error, Expr, HostLease, Job, Result, timeline};

/// Some rows of a result.
#[derive(Debug)]
pub struct Batch {
    /// The rows on the host.
    pub rows: RecordBatch,
    /// Their [host memory](Job::with_host_memory).
    pub lease: HostLease,
    /// The same rows on the device, with no strings but their own.
    pub chunk: Chunk,
}

/// The values of `parts` for the rows of `stages`, as batches of `schema`.
pub fn downloaded<'a>(
    job: Job,
    stages: Stages<'a>,
    parts: Vec<Expr>,
    schema: SchemaRef,
) -> impl Iterator<Item = Result<Batch>> + 'a {
    let (writer, sizes) = (job.clone(), 1..=job.rows_per_piece().min(ROWS_PER_BATCH));
    let mut pieces = in_pieces(job.clone(), stages, sizes, move |stage| {
        Piece::start(&writer, &stage.materialize(&writer, &parts)?, &schema)
    })
    .fuse();
    let mut started = VecDeque::new();
    std::iter::from_fn(move || {
        while may_start_another(&job, &mut started)
            && let Some(piece) = pieces.next()
        {
            started.push_back(piece.unwrap_or_else(|error| Piece::Finished(Err(error))));
        }
        started.pop_front().map(Piece::finish)
    })
}

/// The next piece may be long in coming, so none is started while a batch is ready to leave.
fn may_start_another(job: &Job, started: &mut VecDeque<Piece>) -> bool {
    started.iter_mut().take(1).for_each(Piece::poll);
    let (mut on_host, mut on_device) = (0, 0);
    for piece in &*started {
        let Piece::Decoding(piece) = piece else { return false };
        on_host += piece.host_bytes;
        on_device += piece.device_bytes;
    }
    started.is_empty()
        || started.len() < job.threads()
            && on_host < BYTES_DECODED_AHEAD
            && job.has_ample_host_memory()
            && job.fits(2 * on_device)
}

enum Piece {
    Decoding(Decoding),
    Finished(Result<Batch>),
}

struct Decoding {
    outcome: mpsc::Receiver<std::thread::Result<Result<Batch>>>,
    host_bytes: usize,
    device_bytes: usize,
}

impl Piece {
    /// A shortage of memory shows here, where the piece can still be made smaller.
    fn start(job: &Job, chunk: &Chunk, schema: &SchemaRef) -> Result<Self> {
        let download = chunk.for_download(job)?;
        let (host_bytes, device_bytes) = (download.arrow_bytes(), download.chunk().size_in_bytes());
        let lease = job.lease_host(if chunk.rows > UNLEASED_ROWS { host_bytes } else { 0 })?;
        // One of the pool's own threads could wait for ever for its turn in it.
        let is_in_pool = rayon::current_thread_index().is_some();
        if chunk.rows < PARALLEL_DECODE_ROWS || may_overflow(schema, host_bytes) || is_in_pool {
            return Ok(Self::Finished(Ok(decode(job, &download, schema.clone(), lease)?)));
        }
        let ((sender, outcome), own_job, schema) = (mpsc::channel(), job.clone(), schema.clone());
        job.spawn_on_its_threads(move || {
            let work = AssertUnwindSafe(move || decode(&own_job, &download, schema, lease));
            drop(sender.send(catch_unwind(work)));
        });
        Ok(Self::Decoding(Decoding { outcome, host_bytes, device_bytes }))
    }

    fn poll(&mut self) {
        if let Self::Decoding(piece) = self
            && let Ok(outcome) = piece.outcome.try_recv()
        {
            *self = Self::Finished(outcome.unwrap_or_else(|panic| resume_unwind(panic)));
        }
    }

    fn finish(self) -> Result<Batch> {
        match self {
            Self::Finished(batch) => batch,
            Self::Decoding(piece) => {
                let outcome = piece.outcome.recv().map_err(|_| Error::Cancelled)?;
                outcome.unwrap_or_else(|panic| resume_unwind(panic))
            }
        }
    }
}

/// No thread is left in the driver when a run has ended.
impl Drop for Decoding {
    fn drop(&mut self) {
        drop(self.outcome.recv());
    }
}

/// Whether Arrow's offsets, or the keys of a dictionary, may be too narrow for a batch of so many bytes.
fn may_overflow(schema: &SchemaRef, bytes: usize) -> bool {
    let has_narrow_keys = |data_type: &DataType| matches!(data_type, DataType::Dictionary(keys, _) if keys.primitive_width() < Some(4));
    bytes > i32::MAX as usize
        || schema.flattened_fields().iter().any(|field| has_narrow_keys(field.data_type()))
}

fn decode(
    job: &Job,
    download: &ChunkDownload,
    schema: SchemaRef,
    lease: HostLease,
) -> Result<Batch> {
    let start = Instant::now();
    let rows = download.to_arrow(job, schema).map_err(|error| match error {
        Error::Arrow(error) => {
            Error::OutOfMemory(format!("a result does not fit one batch: {error}"))
        }
        other => other,
    })?;
    timeline::note_since(start, "decode", "batch");
    job.note_rows_out(rows.num_rows());
    Ok(Batch { rows, lease, chunk: download.chunk() })
}
