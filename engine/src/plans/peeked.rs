//! An input whose first batches have been read, to learn something of its size.

use std::fmt;
use std::sync::Arc;
use std::time::{Duration, Instant};

use datafusion::common::internal_datafusion_err;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::error::Result;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_plan::execution_plan::reset_plan_states;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, ExecutionPlanProperties, PlanProperties,
};
use futures::{StreamExt, TryStreamExt, stream};
use lanesql_gpu_ops::HostMemory;
use parking_lot::Mutex;

use crate::host_memory::{Pool, bytes_of};
use crate::leaf_methods;
use crate::plans::Plan;

/// Reading stops at this many rows or after this long, since no other work goes on meanwhile.
const PEEKED_ROWS: usize = 1 << 20;
const PEEKING_TIME: Duration = Duration::from_millis(2);

/// The rows of an input that has not ended. It does not depend on how far reading got, so that the
/// same work is recognised the next time.
const GUESSED_ROWS: usize = 4 * PEEKED_ROWS;

pub struct PeekedExec {
    input: Plan,
    properties: Arc<PlanProperties>,
    rows_read: usize,
    has_ended: bool,
    /// Each partition from its start, until it is executed.
    partitions: Mutex<Vec<Option<SendableRecordBatchStream>>>,
}

impl PeekedExec {
    pub async fn peek(input: Plan, context: &Arc<TaskContext>) -> Result<Plan> {
        let (count, pool, start) =
            (input.output_partitioning().partition_count(), Pool::of(context), Instant::now());
        let peek_at = async |partition| {
            let mut rest = input.execute(partition, context.clone())?.fuse();
            let (mut read, mut rows) = (Vec::new(), 0);
            // The second batch is always asked for, since a small input then turns out to have ended.
            while (read.len() < 2 || rows < PEEKED_ROWS / count && start.elapsed() < PEEKING_TIME)
                && let Some(batch) = rest.try_next().await?
            {
                rows += batch.num_rows();
                let lease = pool.lease(batch.columns().iter().map(bytes_of).sum());
                if read.push_mut((batch, lease)).1.is_none() {
                    break;
                }
            }
            let has_ended = rest.is_done();
            let whole = stream::iter(read).map(|(batch, _)| Ok(batch)).chain(rest);
            Result::<_>::Ok((
                rows,
                has_ended,
                Box::pin(RecordBatchStreamAdapter::new(input.schema(), whole)) as _,
            ))
        };
        let peeked = futures::future::try_join_all((0..count).map(&peek_at)).await?;
        Ok(Arc::new(Self {
            properties: input.properties().clone(),
            input,
            rows_read: peeked.iter().map(|(rows, ..)| rows).sum(),
            has_ended: peeked.iter().all(|&(_, has_ended, _)| has_ended),
            partitions: Mutex::new(peeked.into_iter().map(|(.., whole)| Some(whole)).collect()),
        }))
    }

    pub fn input(&self) -> &Plan {
        &self.input
    }

    pub fn has_ended(&self) -> bool {
        self.has_ended
    }

    pub fn rows(&self) -> usize {
        if self.has_ended { self.rows_read } else { GUESSED_ROWS }
    }
}

impl fmt::Debug for PeekedExec {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "PeekedExec: {}", self.input.name())
    }
}

impl DisplayAs for PeekedExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{self:?}")
    }
}

impl ExecutionPlan for PeekedExec {
    leaf_methods!("PeekedExec");

    fn reset_state(self: Arc<Self>) -> Result<Plan> {
        // One that has not been touched since may be one that cannot be read twice.
        let is_untouched = self.partitions.lock().iter().all(Option::is_some);
        if is_untouched { Ok(self) } else { reset_plan_states(self.input.clone()) }
    }

    fn execute(&self, partition: usize, _: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        let whole = self.partitions.lock().get_mut(partition).and_then(Option::take);
        whole.ok_or_else(|| internal_datafusion_err!("a peeked partition is executed once"))
    }
}
