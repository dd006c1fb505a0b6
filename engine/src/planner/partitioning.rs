//! A fragment has one partition. The plan above it may rely on more.

use std::sync::Arc;

use datafusion::common::tree_node::TreeNode;
use datafusion::error::Result;
use datafusion::physical_plan::expressions::UnKnownColumn;
use datafusion::physical_plan::repartition::RepartitionExec;
use datafusion::physical_plan::{ExecutionPlanProperties, Partitioning};

use crate::lower::has_partition_constants;
use crate::plans::Plan;

/// Whether [`partitioned_like`] gives back all that a parent of `plan` may rely on.
pub fn can_be_partitioned_again(plan: &Plan) -> bool {
    !has_own_layout(plan) && !has_partition_constants(plan)
}

/// Whether the rows are partitioned by key in a way that repartitioning cannot reproduce.
fn has_own_layout(plan: &Plan) -> bool {
    let by_key = !matches!(
        plan.output_partitioning(),
        Partitioning::UnknownPartitioning(_) | Partitioning::RoundRobinBatch(_)
    );
    by_key
        && (plan.children().is_empty()
            || !plan.is::<RepartitionExec>() && plan.children().into_iter().any(has_own_layout))
}

/// Spreads the rows of `fragment` as the plan that it replaces did.
pub fn partitioned_like(replaced: &Plan, fragment: Plan) -> Result<Plan> {
    let is_known = |key: &Arc<dyn datafusion::physical_expr::PhysicalExpr>| {
        matches!(key.exists(|part| Ok(part.is::<UnKnownColumn>())), Ok(false))
    };
    let partitioning = match replaced.output_partitioning() {
        single if single.partition_count() <= 1 => return Ok(fragment),
        hash @ Partitioning::Hash(keys, _) if keys.iter().all(is_known) => hash.clone(),
        other => Partitioning::RoundRobinBatch(other.partition_count()),
    };
    Ok(Arc::new(RepartitionExec::try_new(fragment, partitioning)?))
}
