//! The note that EXPLAIN shows above work that stays on the CPU.

use std::fmt;
use std::sync::Arc;

use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{Statistics, internal_err};
use datafusion::error::Result;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_plan::statistics::{ChildStats, StatisticsArgs};
use datafusion::physical_plan::{DisplayAs, DisplayFormatType, ExecutionPlan, PlanProperties};

use super::CpuTiming;
use crate::plans::Plan;

/// Stands above a node, and carries the reason why that node is not on the device.
#[derive(Debug)]
pub struct OnCpuExec {
    node: Plan,
    reason: String,
    /// If the reason is cost, the node's runs are timed, to learn whether that was right.
    timing: Option<Arc<CpuTiming>>,
}

impl OnCpuExec {
    pub fn new(node: Plan, reason: String, timing: Option<Arc<CpuTiming>>) -> Self {
        Self { node, reason, timing }
    }

    pub fn reason(&self) -> String {
        format!("{}: {}", self.node.name(), self.reason)
    }
}

impl DisplayAs for OnCpuExec {
    fn fmt_as(&self, format: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        match format {
            DisplayFormatType::TreeRender => write!(f, "reason={}", self.reason),
            _ => write!(f, "on CPU: {}", self.reason()),
        }
    }
}

impl ExecutionPlan for OnCpuExec {
    fn name(&self) -> &str {
        "OnCpuExec"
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
            [node] => Ok(Arc::new(Self::new(node.clone(), self.reason.clone(), None))),
            _ => internal_err!("OnCpuExec has one child"),
        }
    }

    fn execute(
        &self,
        partition: usize,
        context: Arc<TaskContext>,
    ) -> Result<SendableRecordBatchStream> {
        let batches = self.node.execute(partition, context.clone())?;
        Ok(match self.timing.clone() {
            Some(timing) => timing.watch(batches, context),
            None => batches,
        })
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
