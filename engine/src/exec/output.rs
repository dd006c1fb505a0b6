//! Hands a run's batches from the thread that drives the device to whoever reads them.
//!
//! One batch waits at a time, so a slow reader holds the device back. But a reader may itself be waiting
//! for another query, which waits for this one's memory. So while anyone does, batches pile up on the
//! host to let the run end, and when too many have, the run's memory is no longer waited for.

use std::pin::pin;
use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::execution::TaskContext;
use datafusion::execution::memory_pool::MemoryPool;
use futures::future::{Either, select};
use futures::stream::{self, Stream, StreamExt};
use lanesql_gpu_ops::{Error, HostLease, Result};
use tokio::sync::{mpsc, watch};

use crate::host_memory::is_ample;
use crate::runtime::Permit;

/// The most that piles up.
const MOST_QUEUED_BYTES: usize = 256 << 20;

struct Queued {
    batch: RecordBatch,
    bytes: usize,
    lease: HostLease,
}

pub struct Output {
    sender: mpsc::UnboundedSender<Queued>,
    queued_bytes: watch::Sender<usize>,
    pool: Arc<dyn MemoryPool>,
}

impl Output {
    /// With the stream of what it is sent, in batches of at most so many `rows`.
    pub fn new(
        session: &TaskContext,
        rows: usize,
    ) -> (Self, impl Stream<Item = RecordBatch> + use<>) {
        let pool = session.memory_pool().clone();
        let ((sender, mut receiver), queued_bytes) =
            (mpsc::unbounded_channel(), watch::Sender::new(0));
        let output = Self { sender, queued_bytes: queued_bytes.clone(), pool };
        let batches = stream::poll_fn(move |task| receiver.poll_recv(task));
        let slices = move |Queued { batch, bytes, lease }| {
            queued_bytes.send_modify(|queued| *queued -= bytes);
            stream::iter((0..batch.num_rows()).step_by(rows).map(move |start| {
                // The lease lasts until the last slice has been taken.
                let _held = &lease;
                if batch.num_rows() <= rows {
                    return batch.clone();
                }
                batch.slice(start, rows.min(batch.num_rows() - start))
            }))
        };
        (output, batches.flat_map(slices))
    }

    /// Batches stop piling up before they would take the host's memory from operators.
    fn is_full(&self) -> bool {
        *self.queued_bytes.borrow() > MOST_QUEUED_BYTES || !is_ample(&*self.pool)
    }

    pub async fn send(&self, batch: RecordBatch, lease: HostLease, permit: &Permit) -> Result<()> {
        let taken =
            async { drop(self.queued_bytes.subscribe().wait_for(|&bytes| bytes == 0).await) };
        if let Either::Right(((), taken)) = select(pin!(taken), pin!(permit.contended())).await
            && self.is_full()
        {
            let _stall = permit.stall();
            taken.await;
        }
        let bytes = batch.get_array_memory_size().max(size_of::<Queued>());
        self.queued_bytes.send_modify(|queued| *queued += bytes);
        self.sender.send(Queued { batch, bytes, lease }).map_err(|_| Error::Cancelled)
    }
}
