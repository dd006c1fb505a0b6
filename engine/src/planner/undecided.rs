//! Work over inputs of unknown size, in `auto` mode: it reads a little of them, and is routed then.

use std::fmt;
use std::sync::Arc;

use datafusion::common::internal_err;
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::error::Result;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{DisplayAs, DisplayFormatType, ExecutionPlan, PlanProperties};
use futures::{TryStreamExt, stream};
use parking_lot::Mutex;

use super::{Placement, Planner, Position};
use crate::error::into_datafusion;
use crate::exec::{as_one_partition, execute_as_one};
use crate::plans::peeked::PeekedExec;
use crate::plans::{Plan, replace_nodes, source_rows};

#[derive(Debug, Clone)]
pub struct UndecidedExec {
    work: Plan,
    properties: Arc<PlanProperties>,
    decided: Arc<Mutex<Option<Plan>>>,
}

/// Whether some leaf of `plan` does not say how large it is.
pub fn has_unknown_size(plan: &Plan) -> bool {
    plan.exists(|node| Ok(node.children().is_empty() && source_rows(node).is_none()))
        .unwrap_or(true)
}

impl UndecidedExec {
    pub fn new(work: Plan) -> Self {
        Self { properties: as_one_partition(&work), work, decided: Arc::default() }
    }

    /// The plan that its last execution ran.
    pub fn decided(&self) -> Option<Plan> {
        self.decided.lock().clone()
    }

    async fn run(self, context: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        let planner = Planner::new(context.session_config().options());
        let mut inputs = planner.lower(&self.work).map_err(into_datafusion)?.inputs();
        inputs.retain(has_unknown_size);
        let rewritten = planner.rewrite_all(&inputs, Position::UNDER_FRAGMENT)?;
        let peeked = futures::future::try_join_all(
            rewritten.into_iter().map(|input| PeekedExec::peek(input, &context)),
        )
        .await?;
        let plan = planner
            .rewrite(&replace_nodes(self.work.clone(), &inputs, &peeked)?, Position::ROOT)?;
        *self.decided.lock() = Some(plan.clone());
        execute_as_one(plan, context)
    }
}

impl DisplayAs for UndecidedExec {
    fn fmt_as(&self, format: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(if format == DisplayFormatType::TreeRender {
            "reason="
        } else {
            "routed at run time: "
        })?;
        f.write_str("the size of an input is unknown")?;
        match self.decided().map(|plan| Placement::of(&*plan)) {
            Some(placement) => write!(
                f,
                "; ran on {}",
                [vec![placement.to_string()], placement.on_cpu].concat().join(": ")
            ),
            None => Ok(()),
        }
    }
}

impl ExecutionPlan for UndecidedExec {
    fn name(&self) -> &str {
        "UndecidedExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Plan> {
        vec![&self.work]
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn with_new_children(self: Arc<Self>, children: Vec<Plan>) -> Result<Plan> {
        match &children[..] {
            [work] => Ok(Arc::new(Self::new(work.clone()))),
            _ => internal_err!("UndecidedExec has one child"),
        }
    }

    fn execute(&self, _: usize, context: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        let batches = stream::once(self.clone().run(context)).try_flatten();
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), batches)))
    }
}
