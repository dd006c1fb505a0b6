//! Hides a plan that has been routed as a [draft](super::draft) from DataFusion's rules.

use std::fmt;
use std::sync::Arc;

use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::error::Result;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_plan::execution_plan::SchedulingType;
use datafusion::physical_plan::{DisplayAs, DisplayFormatType, ExecutionPlan, PlanProperties};

use crate::leaf_methods;
use crate::plans::Plan;

/// The last rule takes the plan out again.
#[derive(Debug)]
pub struct RoutedExec {
    pub plan: Plan,
    properties: Arc<PlanProperties>,
}

impl RoutedExec {
    pub fn new(plan: Plan) -> Self {
        // Any other leaf would get a node above it.
        let properties = PlanProperties::clone(plan.properties())
            .with_scheduling_type(SchedulingType::Cooperative);
        Self { plan, properties: Arc::new(properties) }
    }
}

impl DisplayAs for RoutedExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("RoutedExec")
    }
}

impl ExecutionPlan for RoutedExec {
    leaf_methods!("RoutedExec");

    fn execute(
        &self,
        partition: usize,
        context: Arc<TaskContext>,
    ) -> Result<SendableRecordBatchStream> {
        self.plan.execute(partition, context)
    }
}
