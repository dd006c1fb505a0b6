//! Running the plan that a fragment replaced.

use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::datasource::physical_plan::FileScanConfig;
use datafusion::datasource::source::DataSourceExec;
use datafusion::error::Result;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_plan::empty::EmptyExec;
use datafusion::physical_plan::execution_plan::reset_plan_states;
use datafusion::physical_plan::joins::HashJoinExec;
use datafusion::physical_plan::memory::LazyMemoryExec;
use datafusion::physical_plan::placeholder_row::PlaceholderRowExec;
use datafusion::physical_plan::sorts::sort_preserving_merge::SortPreservingMergeExec;
use datafusion::physical_plan::{ExecutionPlanProperties, execute_stream};

use super::GpuExec;
use crate::cache::memory_source;
use crate::fragment::Plan;

/// Whether a second execution of `plan` gives the same rows as the first.
pub fn can_replay(plan: &Plan) -> bool {
    // A top-k or a max leaves its last bound in the scan below, which would then skip rows.
    let narrows_its_scan =
        !plan.is::<HashJoinExec>() && !plan.dynamic_expressions_produced().is_empty();
    let reads_files = plan
        .downcast_ref::<DataSourceExec>()
        .is_some_and(|scan| scan.data_source().is::<FileScanConfig>());
    match &plan.children()[..] {
        [] => {
            reads_files
                || memory_source(plan).is_some()
                || plan.is::<LazyMemoryExec>()
                || plan.is::<EmptyExec>()
                || plan.is::<PlaceholderRowExec>()
        }
        children => !narrows_its_scan && children.iter().copied().all(can_replay),
    }
}

/// Runs the replaced plan over fresh copies of the fragment's present inputs, into one stream.
pub fn execute(exec: &GpuExec, context: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
    // The inputs may have been rewritten since: a recursive query, for one, swaps its work table in.
    let scans = exec.fragment.root.scans();
    let with_present_input = |node: Plan| {
        let mut inputs = scans.iter().zip(&exec.inputs);
        Ok(match inputs.find(|(scan, _)| Arc::ptr_eq(&scan.plan, &node)) {
            Some((_, input)) => Transformed::new(input.clone(), true, TreeNodeRecursion::Jump),
            None => Transformed::no(node),
        })
    };
    let mut plan =
        reset_plan_states(exec.replaced.clone().transform_down(with_present_input)?.data)?;
    if let Some(ordering) = exec.replaced.output_ordering() {
        plan = Arc::new(SortPreservingMergeExec::new(ordering.clone(), plan));
    }
    execute_stream(plan, context)
}
