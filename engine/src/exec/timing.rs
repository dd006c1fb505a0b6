//! Times a fragment's plan as it runs on the CPU.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};
use std::task::Poll;
use std::time::Instant;

use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use futures::{StreamExt, stream};

use super::Observer;

/// From the first poll of any partition to the end of the last. A run that is cut short says nothing.
#[derive(Debug)]
pub struct CpuTiming {
    observer: Arc<dyn Observer>,
    start: OnceLock<Instant>,
    unfinished: AtomicUsize,
    rows: AtomicUsize,
}

impl CpuTiming {
    pub fn new(observer: Arc<dyn Observer>, partitions: usize) -> Arc<Self> {
        Arc::new(Self {
            observer,
            start: OnceLock::new(),
            unfinished: partitions.into(),
            rows: 0.into(),
        })
    }

    pub fn watch(
        self: Arc<Self>,
        mut partition: SendableRecordBatchStream,
        context: Arc<TaskContext>,
    ) -> SendableRecordBatchStream {
        let (schema, mut has_failed) = (partition.schema(), false);
        let watched = stream::poll_fn(move |task| {
            let start = *self.start.get_or_init(Instant::now);
            let next = partition.poll_next_unpin(task);
            if let Poll::Ready(Some(Ok(batch))) = &next {
                self.rows.fetch_add(batch.num_rows(), Ordering::Relaxed);
            }
            has_failed |= matches!(next, Poll::Ready(Some(Err(_))));
            if matches!(next, Poll::Ready(None))
                && !has_failed
                && self.unfinished.fetch_sub(1, Ordering::AcqRel) == 1
            {
                self.observer.clone().ran_on_cpu(
                    start.elapsed(),
                    self.rows.load(Ordering::Relaxed),
                    context.clone(),
                );
            }
            next
        });
        Box::pin(RecordBatchStreamAdapter::new(schema, watched.fuse()))
    }
}
