//! Keeps DataFusion's operators within a query's limits, where they would not keep to them alone.
//!
//! A join may work for hours on one batch of its input, and never let a cancellation be seen. A window
//! or a table in memory holds all of its rows, and does not count them in the memory pool.

mod stoppable;

use std::fmt;
use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::common::{Statistics, internal_err};
use datafusion::datasource::sink::DataSinkExec;
use datafusion::error::Result;
use datafusion::execution::memory_pool::MemoryConsumer;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_plan::coop::make_cooperative;
use datafusion::physical_plan::execution_plan::replace_children_if_necessary;
use datafusion::physical_plan::joins::{CrossJoinExec, HashJoinExec, NestedLoopJoinExec};
use datafusion::physical_plan::metrics::MetricsSet;
use datafusion::physical_plan::statistics::{ChildStats, StatisticsArgs};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::windows::WindowAggExec;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, PhysicalExpr, PlanProperties,
};
use datafusion_datasource::memory::MemSink;
use futures::StreamExt;

use crate::host_memory::bytes_of;
use crate::plans::{Plan, calendar_frames};
use stoppable::StoppableJoin;

/// `plan` with a guard on each operator that needs one, and with a search for each frame of months or zoned days.
pub fn guarded(plan: Plan) -> Result<Plan> {
    let guarded = plan.transform_up(|node| {
        if node.is::<CrossJoinExec>()
            || node.is::<NestedLoopJoinExec>()
            || node.is::<HashJoinExec>()
        {
            return GuardExec::around(node, Guard::Cancellation).map(Transformed::yes);
        }
        let searching = calendar_frames::searching(&node)?;
        let (holds_partitions, node) = (searching.is_some(), searching.unwrap_or(node));
        let holder = match node.downcast_ref::<DataSinkExec>() {
            Some(sink) if sink.sink().is::<MemSink>() => TABLE,
            _ if holds_partitions || node.is::<WindowAggExec>() => "a window",
            _ => return Ok(Transformed::no(node)),
        };
        let input = GuardExec::around(node.children()[0].clone(), Guard::Memory(holder))?;
        replace_children_if_necessary(node, vec![input]).map(Transformed::yes)
    });
    Ok(guarded?.data)
}

/// What the memory pool calls the rows that are gathered for a table.
pub const TABLE: &str = "a table in memory";

/// `batches`, each of which is counted in the pool as the `holder`'s until the stream is dropped.
pub fn metered(
    batches: SendableRecordBatchStream,
    holder: &str,
    context: &TaskContext,
) -> SendableRecordBatchStream {
    let (schema, reservation) =
        (batches.schema(), MemoryConsumer::new(holder).register(context.memory_pool()));
    let count = move |batch: Result<RecordBatch>| {
        let batch = batch?;
        reservation.try_grow(batch.columns().iter().map(bytes_of).sum()).map(|()| batch)
    };
    Box::pin(RecordBatchStreamAdapter::new(schema, batches.map(count)))
}

#[derive(Debug, Clone, Copy)]
enum Guard {
    Cancellation,
    /// With the name of what holds the rows.
    Memory(&'static str),
}

/// Gives the rows of the node below it.
#[derive(Debug)]
pub struct GuardExec {
    node: Plan,
    guard: Guard,
    /// What runs in the place of a join that has a filter.
    stoppable: Option<StoppableJoin>,
}

impl GuardExec {
    fn around(node: Plan, guard: Guard) -> Result<Plan> {
        let stoppable = match guard {
            Guard::Cancellation => StoppableJoin::of(&node)?,
            Guard::Memory(_) => None,
        };
        Ok(Arc::new(Self { node, guard, stoppable }))
    }
}

impl DisplayAs for GuardExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self.guard {
            Guard::Cancellation => "GuardExec: cancellation",
            Guard::Memory(_) => "GuardExec: memory",
        })
    }
}

impl ExecutionPlan for GuardExec {
    fn name(&self) -> &str {
        "GuardExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        self.node.properties()
    }

    fn children(&self) -> Vec<&Plan> {
        vec![&self.node]
    }

    fn maintains_input_order(&self) -> Vec<bool> {
        vec![true]
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn with_new_children(self: Arc<Self>, children: Vec<Plan>) -> Result<Plan> {
        match &children[..] {
            [node] => Self::around(node.clone(), self.guard),
            _ => internal_err!("GuardExec has one child"),
        }
    }

    fn execute(
        &self,
        partition: usize,
        context: Arc<TaskContext>,
    ) -> Result<SendableRecordBatchStream> {
        if let Some(join) = &self.stoppable {
            return join.execute(partition, context);
        }
        let batches = self.node.execute(partition, context.clone())?;
        Ok(match self.guard {
            Guard::Cancellation => make_cooperative(batches),
            Guard::Memory(holder) => metered(batches, holder, &context),
        })
    }

    fn metrics(&self) -> Option<MetricsSet> {
        self.stoppable.as_ref()?.join.metrics()
    }

    fn child_stats_requests(&self, partition: Option<usize>) -> Vec<ChildStats> {
        vec![ChildStats::At(partition)]
    }

    fn statistics_from_inputs(
        &self,
        inputs: &[Arc<Statistics>],
        _: &StatisticsArgs,
    ) -> Result<Arc<Statistics>> {
        Ok(inputs[0].clone())
    }
}
