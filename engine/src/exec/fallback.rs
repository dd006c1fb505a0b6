//! Running the plan that a fragment replaced.

use std::sync::Arc;

use datafusion::error::Result;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_plan::empty::EmptyExec;
use datafusion::physical_plan::execution_plan::reset_plan_states;
use datafusion::physical_plan::joins::HashJoinExec;
use datafusion::physical_plan::memory::LazyMemoryExec;
use datafusion::physical_plan::placeholder_row::PlaceholderRowExec;
use datafusion::physical_plan::sorts::sort_preserving_merge::SortPreservingMergeExec;
use datafusion::physical_plan::{ExecutionPlanProperties, execute_stream};

use super::{GpuExec, PeekedExec, replace_nodes};
use crate::fragment::Plan;
use crate::route::{Replaced, Route};
use crate::source::{file_source, memory_source, provided_source};

/// Whether a second execution of `plan` gives the same rows as the first.
pub fn can_replay(plan: &Plan) -> bool {
    if let Some(peeked) = plan.downcast_ref::<PeekedExec>() {
        return can_replay(peeked.input());
    }
    // A top-k or a max leaves its last bound in the scan below, which would then skip rows.
    let narrows_its_scan =
        !plan.is::<HashJoinExec>() && !plan.dynamic_expressions_produced().is_empty();
    match &plan.children()[..] {
        [] => {
            file_source(plan).is_some()
                || memory_source(plan).is_some()
                || provided_source(plan).is_some()
                || plan.is::<LazyMemoryExec>()
                || plan.is::<EmptyExec>()
                || plan.is::<PlaceholderRowExec>()
        }
        children => !narrows_its_scan && children.iter().copied().all(can_replay),
    }
}

/// Copies of `plans` that start from the beginning.
pub fn afresh(plans: &[Plan]) -> Result<Vec<Plan>> {
    plans.iter().cloned().map(reset_plan_states).collect()
}

/// Runs the replaced plan over fresh copies of the fragment's present inputs.
pub fn execute(exec: &GpuExec, context: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
    let Route { replaced, fragment, .. } = &*exec.route;
    // The inputs may have been rewritten since: a recursive query, for one, swaps its work table in.
    let plan = replace_nodes(replaced.plan().clone(), &fragment.inputs(), &exec.inputs)?;
    let plan = match replaced {
        Replaced::Draft(_, rules) => rules.finished(&plan, context.session_config().options())?,
        Replaced::Finished(_) => plan,
    };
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
