//! The partitions of a sort with a limit share one threshold, past which all of them drop rows. DataFusion
//! leaves out of such a sort the keys that are constant in each partition, as in the branches of a `UNION ALL`.
//! Where those constants differ, one partition's threshold then drops rows that belong before its own.

use std::sync::Arc;

use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::physical_expr::AcrossPartitions;
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::execution_plan::replace_children_if_necessary;
use datafusion::physical_plan::limit::LocalLimitExec;
use datafusion::physical_plan::sorts::sort::SortExec;
use datafusion::physical_plan::sorts::sort_preserving_merge::SortPreservingMergeExec;
use datafusion::physical_plan::{ExecutionPlan, ExecutionPlanProperties};

use crate::Result;

type Plan = Arc<dyn ExecutionPlan>;

/// The rule goes before the one that hands thresholds to scans.
pub fn install(rules: &mut Vec<Arc<dyn PhysicalOptimizerRule + Send + Sync>>) {
    let place = rules.iter().position(|rule| rule.name() == "FilterPushdown(Post)");
    rules.insert(place.unwrap_or(rules.len()), Arc::new(WholeThresholds));
}

#[derive(Debug)]
struct WholeThresholds;

impl PhysicalOptimizerRule for WholeThresholds {
    fn name(&self) -> &str {
        "correct_top_k"
    }

    fn schema_check(&self) -> bool {
        true
    }

    fn optimize(&self, plan: Plan, _: &ConfigOptions) -> Result<Plan> {
        let corrected = plan.transform_up(|node| {
            if !node.children().into_iter().any(|input| at_risk(input).is_some()) {
                return Ok(Transformed::no(node));
            }
            let merge = node.downcast_ref::<SortPreservingMergeExec>();
            let correct = |input: &Plan| -> Plan {
                let Some((sort, limit)) = at_risk(input) else { return input.clone() };
                let keys = merge.map_or(sort.expr(), SortPreservingMergeExec::expr).clone();
                let sort =
                    SortExec::new(keys, sort.input().clone()).with_preserve_partitioning(true);
                match merge {
                    Some(_) => Arc::new(sort.with_fetch(Some(limit))),
                    // Only a merge knows all the keys, so this one gets no threshold.
                    None => Arc::new(LocalLimitExec::new(Arc::new(sort), limit)),
                }
            };
            let inputs = node.children().into_iter().map(correct).collect();
            replace_children_if_necessary(node, inputs).map(Transformed::yes)
        });
        Ok(corrected?.data)
    }
}

/// The sort and its limit, if it has several partitions in which some value is a different constant.
fn at_risk(plan: &Plan) -> Option<(&SortExec, usize)> {
    let sort = plan.downcast_ref::<SortExec>()?;
    let (limit, constants) = (sort.fetch()?, sort.input().equivalence_properties().constants());
    let differs =
        constants.iter().any(|it| it.across_partitions == AcrossPartitions::Heterogeneous);
    (differs && plan.output_partitioning().partition_count() > 1).then_some((sort, limit))
}
