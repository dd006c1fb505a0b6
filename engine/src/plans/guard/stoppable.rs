//! A join with a filter, which stops when no one reads it any more.
//!
//! While its filter rejects every pair, a join neither gives a batch nor waits, so only the filter can
//! stop it. And it runs on threads of its own, which leaves the runtime's free to drop its readers.

use std::hash::{Hash, Hasher};
use std::sync::Arc;
use std::{fmt, thread};

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::{DataType, Schema};
use datafusion::common::exec_err;
use datafusion::error::Result;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::ColumnarValue;
use datafusion::physical_plan::PhysicalExpr;
use datafusion::physical_plan::joins::utils::JoinFilter;
use datafusion::physical_plan::joins::{
    HashJoinExec, NestedLoopJoinExec, NestedLoopJoinExecBuilder,
};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use futures::{StreamExt, TryStreamExt, stream};
use tokio::runtime::Handle;
use tokio::sync::{mpsc, watch};

use crate::plans::Plan;

/// A join's thread also polls the operators below it, which recurses.
const STACK_BYTES: usize = 16 << 20;

#[derive(Debug)]
pub struct StoppableJoin {
    pub join: Plan,
    /// Each stream of its rows holds a receiver.
    readers: watch::Sender<()>,
}

impl StoppableJoin {
    /// None unless `node` is a join with a filter.
    pub fn of(node: &Plan) -> Result<Option<Self>> {
        let readers = watch::Sender::new(());
        let stoppable = |filter: &JoinFilter| {
            let condition = Arc::new(WhileRead {
                condition: filter.expression().clone(),
                readers: readers.clone(),
            });
            Some(JoinFilter::new(
                condition,
                filter.column_indices().to_vec(),
                filter.schema().clone(),
            ))
        };
        let join = if let Some(join) = node.downcast_ref::<NestedLoopJoinExec>()
            && let Some(filter) = join.filter()
        {
            Arc::new(NestedLoopJoinExecBuilder::from(join).with_filter(stoppable(filter)).build()?)
        } else if let Some(join) = node.downcast_ref::<HashJoinExec>()
            && let Some(filter) = join.filter()
        {
            join.builder().with_filter(stoppable(filter)).build_exec()?
        } else {
            return Ok(None);
        };
        Ok(Some(Self { join, readers }))
    }

    pub fn execute(
        &self,
        partition: usize,
        context: Arc<TaskContext>,
    ) -> Result<SendableRecordBatchStream> {
        let (mut batches, reader) =
            (self.join.execute(partition, context)?, self.readers.subscribe());
        let start = async move {
            let ((sender, mut receiver), runtime) = (mpsc::channel(1), Handle::current());
            let send_all = async move {
                // The end is sent too, so that a thread that has died is not mistaken for it.
                while let Ok(permit) = sender.reserve().await {
                    let next = tokio::select! {
                        next = batches.next() => next,
                        () = sender.closed() => break,
                    };
                    let has_ended = !matches!(next, Some(Ok(_)));
                    permit.send(next);
                    if has_ended {
                        break;
                    }
                }
            };
            thread::Builder::new()
                .stack_size(STACK_BYTES)
                .spawn(move || runtime.block_on(send_all))?;
            let died = || Some(exec_err!("a join stopped before its end"));
            let received = stream::poll_fn(move |task| {
                let _held = &reader;
                receiver.poll_recv(task).map(|next| next.unwrap_or_else(died))
            });
            Result::<_>::Ok(received)
        };
        Ok(Box::pin(RecordBatchStreamAdapter::new(
            self.join.schema(),
            stream::once(start).try_flatten(),
        )))
    }
}

/// A join's condition, which is an error once the join has no reader.
#[derive(Debug)]
struct WhileRead {
    condition: Arc<dyn PhysicalExpr>,
    readers: watch::Sender<()>,
}

impl PartialEq for WhileRead {
    fn eq(&self, other: &Self) -> bool {
        self.condition.eq(&other.condition)
    }
}

impl Eq for WhileRead {}

impl Hash for WhileRead {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.condition.hash(hasher);
    }
}

impl fmt::Display for WhileRead {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.condition.fmt(f)
    }
}

impl PhysicalExpr for WhileRead {
    fn data_type(&self, input: &Schema) -> Result<DataType> {
        self.condition.data_type(input)
    }

    fn nullable(&self, input: &Schema) -> Result<bool> {
        self.condition.nullable(input)
    }

    fn evaluate(&self, pairs: &RecordBatch) -> Result<ColumnarValue> {
        if self.readers.is_closed() {
            return exec_err!("the query has been cancelled");
        }
        self.condition.evaluate(pairs)
    }

    fn children(&self) -> Vec<&Arc<dyn PhysicalExpr>> {
        vec![&self.condition]
    }

    fn with_new_children(
        self: Arc<Self>,
        mut children: Vec<Arc<dyn PhysicalExpr>>,
    ) -> Result<Arc<dyn PhysicalExpr>> {
        Ok(Arc::new(Self { condition: children.remove(0), readers: self.readers.clone() }))
    }

    fn fmt_sql(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.condition.fmt_sql(f)
    }
}
