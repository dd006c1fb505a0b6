//! Brings a pipeline's rows to the host.
//!
//! Columns cross the link in their narrow encodings, and widening them to Arrow's takes far longer than
//! that. So the device writes large pieces, and each is decoded as many batches, side by side.

use std::collections::VecDeque;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::{Arc, mpsc};
use std::time::Instant;

use arrow::array::RecordBatch;
use arrow::datatypes::{DataType, SchemaRef};

use crate::select::in_pieces;
use crate::stage::Stages;
use crate::table::ChunkDownload;
use crate::tuning::{
    BYTES_DECODED_AHEAD, PARALLEL_DECODE_ROWS, RESULT_PIECE_ROWS, ROWS_PER_BATCH, UNLEASED_ROWS,
};
use crate::{Chunk, Error, Expr, HostLease, Job, Result, timeline};

/// Some rows of a result.
#[derive(Debug)]
pub struct Batch {
    /// The rows on the host.
    pub rows: RecordBatch,
    /// Their [host memory](Job::with_host_memory).
    pub lease: HostLease,
    /// If they are the last of a piece, all of that piece on the device, with no strings but its own.
    pub piece: Option<Chunk>,
}

/// The values of `parts` for the rows of `stages`, as batches of `schema`.
pub fn downloaded<'a>(
    job: Job,
    stages: Stages<'a>,
    parts: Vec<Expr>,
    schema: SchemaRef,
) -> impl Iterator<Item = Result<Batch>> + 'a {
    let (writer, sizes) = (job.clone(), 1..=job.rows_per_piece().min(RESULT_PIECE_ROWS));
    let pieces = in_pieces(job.clone(), stages, sizes, move |stage| {
        let download = stage.materialize(&writer, &parts)?.for_download(&writer)?;
        Ok(Slice { rows: 0..download.rows(), piece: Arc::new(download), schema: schema.clone() })
    });
    let (rest, started) = Default::default();
    Batches { job, pieces: pieces.fuse(), rest, batch_rows: ROWS_PER_BATCH, started }
}

struct Batches<P> {
    job: Job,
    pieces: P,
    /// The rows of the latest piece that no batch has yet.
    rest: Option<Slice>,
    /// It is halved where a batch does not fit the host's memory or Arrow's offsets, and then grows back.
    batch_rows: usize,
    started: VecDeque<Started>,
}

impl<P: Iterator<Item = Result<Slice>>> Iterator for Batches<P> {
    type Item = Result<Batch>;

    fn next(&mut self) -> Option<Result<Batch>> {
        while self.may_start_another()
            && let Some(rest) = self.rest.take().map(Ok).or_else(|| self.pieces.next())
        {
            let batch = rest.and_then(|rest| self.start_first_of(rest));
            self.started.push_back(batch.unwrap_or_else(|error| Started::Finished(Err(error))));
        }
        self.started.pop_front().map(Started::finish)
    }
}

impl<P> Batches<P> {
    /// The next piece may be long in coming, so nothing is started while a batch is ready to leave.
    fn may_start_another(&mut self) -> bool {
        let Self { job, started, .. } = self;
        let Some(first) = started.front_mut() else { return true };
        first.poll();
        let (mut on_host, mut on_device) = (0, 0);
        for batch in &*started {
            let Started::Decoding(batch) = batch else { return false };
            on_host += batch.host_bytes;
            on_device += batch.device_bytes;
        }
        started.len() < job.threads()
            && on_host < BYTES_DECODED_AHEAD
            && job.has_ample_host_memory()
            && job.fits(2 * on_device)
    }

    fn start_first_of(&mut self, rest: Slice) -> Result<Started> {
        loop {
            let Range { start, end } = rest.rows;
            let middle = end.min(start + self.batch_rows);
            match (Slice { rows: start..middle, ..rest.clone() }).start(&self.job) {
                Err(error) if error.is_out_of_memory() && middle - start > 1 => {
                    self.batch_rows = (middle - start) / 2
                }
                started => {
                    let is_more = started.is_ok() && middle < end;
                    self.rest = is_more.then_some(Slice { rows: middle..end, ..rest });
                    self.batch_rows = ROWS_PER_BATCH.min(self.batch_rows + self.batch_rows / 4 + 1);
                    return started;
                }
            }
        }
    }
}

/// Some rows of a piece.
#[derive(Clone)]
struct Slice {
    piece: Arc<ChunkDownload>,
    rows: Range<usize>,
    schema: SchemaRef,
}

impl Slice {
    /// A shortage of memory shows here, where the slice can still be made smaller.
    fn start(self, job: &Job) -> Result<Started> {
        let (rows, piece) = (self.rows.len(), &self.piece);
        let host_bytes = piece.arrow_bytes().div_ceil(piece.rows().max(1)) * rows;
        let lease = job.lease_host(if rows > UNLEASED_ROWS { host_bytes } else { 0 })?;
        // One of the pool's own threads could wait for ever for its turn in it.
        let is_in_pool = rayon::current_thread_index().is_some();
        if piece.rows() < PARALLEL_DECODE_ROWS || self.may_overflow() || is_in_pool {
            return Ok(Started::Finished(Ok(self.decode(job, lease)?)));
        }
        let device_bytes = self.ended_piece().map_or(0, |piece| piece.size_in_bytes());
        let ((sender, outcome), own_job) = (mpsc::channel(), job.clone());
        job.spawn_on_its_threads(move || {
            let work = AssertUnwindSafe(move || self.decode(&own_job, lease));
            drop(sender.send(catch_unwind(work)));
        });
        Ok(Started::Decoding(Decoding { outcome, host_bytes, device_bytes }))
    }

    fn ended_piece(&self) -> Option<Chunk> {
        (self.rows.end == self.piece.rows()).then(|| self.piece.chunk())
    }

    /// Whether Arrow's offsets, or the keys of a dictionary, may be too narrow for it.
    fn may_overflow(&self) -> bool {
        let has_narrow_keys = |data_type: &DataType| match data_type {
            DataType::Dictionary(keys, _) => keys.primitive_width() < Some(4),
            _ => false,
        };
        self.piece.widest_column_bytes() > i32::MAX as usize
            || self.schema.flattened_fields().iter().any(|field| has_narrow_keys(field.data_type()))
    }

    fn decode(self, job: &Job, mut lease: HostLease) -> Result<Batch> {
        let (start, piece) = (Instant::now(), self.ended_piece());
        let rows =
            self.piece.to_arrow(job, self.rows, self.schema).map_err(|error| match error {
                Error::Arrow(error) => {
                    Error::OutOfMemory(format!("a result does not fit one batch: {error}"))
                }
                other => other,
            })?;
        timeline::note_since(start, "decode", "batch");
        job.note_rows_out(rows.num_rows());
        // The estimate was for the worst case. If another has taken the memory meanwhile, the rows are there all the same.
        if rows.num_rows() > UNLEASED_ROWS {
            drop(lease);
            lease = job.lease_host(rows.get_array_memory_size()).or_else(|_| job.lease_host(0))?;
        }
        Ok(Batch { rows, lease, piece })
    }
}

enum Started {
    Decoding(Decoding),
    Finished(Result<Batch>),
}

struct Decoding {
    outcome: mpsc::Receiver<std::thread::Result<Result<Batch>>>,
    host_bytes: usize,
    /// Those of the piece that it ends, if it does.
    device_bytes: usize,
}

impl Started {
    fn poll(&mut self) {
        if let Self::Decoding(batch) = self
            && let Ok(outcome) = batch.outcome.try_recv()
        {
            *self = Self::Finished(outcome.unwrap_or_else(|panic| resume_unwind(panic)));
        }
    }

    fn finish(self) -> Result<Batch> {
        match self {
            Self::Finished(batch) => batch,
            Self::Decoding(batch) => {
                let outcome = batch.outcome.recv().map_err(|_| Error::Cancelled)?;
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
