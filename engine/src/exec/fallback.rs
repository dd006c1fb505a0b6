//! Running the plan that a fragment replaced.

use std::sync::Arc;

use datafusion::error::Result;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_plan::execution_plan::reset_plan_states;
use datafusion::physical_plan::sorts::sort_preserving_merge::SortPreservingMergeExec;
use datafusion::physical_plan::{ExecutionPlanProperties, execute_stream};

use super::{FragmentPlan, GpuExec};
use crate::plans::{Plan, replace_nodes};

/// Copies of `plans` that start from the beginning.
pub fn afresh(plans: &[Plan]) -> Result<Vec<Plan>> {
    plans.iter().cloned().map(reset_plan_states).collect()
}

/// Runs the replaced plan over fresh copies of the fragment's present inputs.
pub fn execute(exec: &GpuExec, context: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
    let FragmentPlan { replaced, pending_rules, fragment, .. } = &*exec.plan;
    // The inputs may have been rewritten since: a recursive query, for one, swaps its work table in.
    let plan = replace_nodes(replaced.clone(), &fragment.inputs(), &exec.inputs)?;
    let plan = pending_rules.apply(&plan, context.session_config().options())?;
    execute_as_one(reset_plan_states(plan)?, context)
}

/// All the rows of `plan` as one stream, in the order that it promises.
pub fn execute_as_one(
    mut plan: Plan,
    context: Arc<TaskContext>,
) -> Result<SendableRecordBatchStream> {
    if let Some(ordering) = plan.output_ordering().cloned() {
        plan = Arc::new(SortPreservingMergeExec::new(ordering, plan));
    }
    execute_stream(plan, context)
}
