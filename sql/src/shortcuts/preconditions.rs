//! Some of DataFusion's rules rebuild a node, or the schema of its inputs, before they find that they have nothing
//! to do. Each of those runs only where a quick test says that it may have.

use std::sync::Arc;

use datafusion::common::JoinType;
use datafusion::common::tree_node::{Transformed, TreeNodeRecursion};
use datafusion::logical_expr::{Expr, Filter, Join, LogicalPlan};
use datafusion::optimizer::{ApplyOrder, OptimizerConfig, OptimizerRule};
use itertools::Itertools;

use crate::Result;
use crate::corrections::expressions::has_expr;

type Rule = Arc<dyn OptimizerRule + Send + Sync>;

pub fn install(rules: &mut [Rule]) {
    for rule in rules {
        let precondition = match rule.name() {
            "simplify_expressions" => computes,
            "eliminate_duplicated_expr" => may_repeat_keys,
            "eliminate_cross_join" => may_gain_join_keys,
            _ => continue,
        };
        *rule = Arc::new(Conditional { rule: rule.clone(), precondition });
    }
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
    let visit = |node: &LogicalPlan| {
        let may_gain = match node {
            LogicalPlan::Join(Join { join_type: JoinType::Inner, on, filter, .. }) => {
                on.is_empty() || filter.is_some()
            }
            LogicalPlan::Filter(Filter { input, .. }) => matches!(**input, LogicalPlan::Join(_)),
            _ => false,
        };
        Ok(if may_gain { TreeNodeRecursion::Stop } else { TreeNodeRecursion::Continue })
    };
    !matches!(plan.apply_with_subqueries(visit), Ok(TreeNodeRecursion::Continue))
}

#[derive(Debug)]
struct Conditional {
    rule: Rule,
    precondition: fn(&LogicalPlan) -> bool,
}

impl OptimizerRule for Conditional {
    fn name(&self) -> &str {
        self.rule.name()
    }

    fn apply_order(&self) -> Option<ApplyOrder> {
        self.rule.apply_order()
    }

    fn rewrite(
        &self,
        node: LogicalPlan,
        config: &dyn OptimizerConfig,
    ) -> Result<Transformed<LogicalPlan>> {
        if (self.precondition)(&node) {
            self.rule.rewrite(node, config)
        } else {
            Ok(Transformed::no(node))
        }
    }
}
