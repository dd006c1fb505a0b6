//! Some of DataFusion's rules rebuild a node, or the schema of its inputs, before they find that they have nothing
//! to do. Each of those runs only where a quick test says that it may have.

use std::sync::Arc;

use datafusion::common::JoinType;
use datafusion::common::tree_node::Transformed;
use datafusion::logical_expr::{Expr, Filter, Join, LogicalPlan};
use datafusion::optimizer::{OptimizerConfig, OptimizerRule};
use itertools::Itertools;

use crate::Result;
use crate::corrections::expressions::{has_expr, has_node};
use crate::corrections::stand_in::{Rewrite, StandIn};

pub fn install(rules: &mut [Arc<dyn OptimizerRule + Send + Sync>]) {
    for rule in rules {
        let rewrite: Rewrite = match rule.name() {
            "simplify_expressions" => |rule, node, config| only_if(computes, rule, node, config),
            "eliminate_duplicated_expr" => {
                |rule, node, config| only_if(may_repeat_keys, rule, node, config)
            }
            "eliminate_cross_join" => {
                |rule, plan, config| only_if(may_gain_join_keys, rule, plan, config)
            }
            _ => continue,
        };
        *rule = Arc::new(StandIn { stock: rule.clone(), rewrite });
    }
}

fn only_if(
    precondition: fn(&LogicalPlan) -> bool,
    rule: &dyn OptimizerRule,
    node: LogicalPlan,
    config: &dyn OptimizerConfig,
) -> Result<Transformed<LogicalPlan>> {
    if precondition(&node) { rule.rewrite(node, config) } else { Ok(Transformed::no(node)) }
}

fn computes(node: &LogicalPlan) -> bool {
    has_expr(node, |expr| !matches!(expr, Expr::Column(_) | Expr::Alias(_)))
}

fn may_repeat_keys(node: &LogicalPlan) -> bool {
    match node {
        LogicalPlan::Aggregate(aggregate) => !aggregate.group_expr.iter().all_unique(),
        _ => true,
    }
}

/// This rule is given the whole plan.
fn may_gain_join_keys(plan: &LogicalPlan) -> bool {
    has_node(plan, |node| match node {
        LogicalPlan::Join(Join { join_type: JoinType::Inner, on, filter, .. }) => {
            on.is_empty() || filter.is_some()
        }
        LogicalPlan::Filter(Filter { input, .. }) => matches!(**input, LogicalPlan::Join(_)),
        _ => false,
    })
}
