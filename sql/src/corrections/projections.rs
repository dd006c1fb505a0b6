//! A value is computed only for the rows that reach it. DataFusion moves a projection below a filter or
//! a limit if it has fewer columns than its input, so that `SELECT b, a / b ... WHERE b <> 0` can fail.

use std::fmt;
use std::sync::Arc;

use datafusion::common::config::ConfigOptions;
use datafusion::common::internal_err;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::execution_plan::replace_children_if_necessary;
use datafusion::physical_plan::filter::FilterExec;
use datafusion::physical_plan::limit::GlobalLimitExec;
use datafusion::physical_plan::projection::ProjectionExec;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, PhysicalExpr, PlanProperties,
};
use lanesql_engine::leaf_methods;

use crate::Result;

type Plan = Arc<dyn ExecutionPlan>;

/// Stands in for DataFusion's rule, under its name, and runs that on each side of such a place apart.
#[derive(Debug)]
pub struct Guarded(pub Arc<dyn PhysicalOptimizerRule + Send + Sync>);

impl PhysicalOptimizerRule for Guarded {
    fn name(&self) -> &str {
        self.0.name()
    }

    fn schema_check(&self) -> bool {
        self.0.schema_check()
    }

    fn optimize(&self, plan: Plan, config: &ConfigOptions) -> Result<Plan> {
        let hidden = plan.transform_up(|node| {
            let Some(input) = guarded_input(&node) else { return Ok(Transformed::no(node)) };
            let plan = self.0.optimize(input.clone(), config)?;
            let hidden = Arc::new(Hidden { properties: plan.properties().clone(), plan });
            replace_children_if_necessary(node, vec![hidden]).map(Transformed::yes)
        })?;
        let optimized = self.0.optimize(hidden.data, config)?;
        if !hidden.transformed {
            return Ok(optimized);
        }
        let shown = optimized.transform_down(|node| {
            let plan = node.downcast_ref::<Hidden>().map(|hidden| hidden.plan.clone());
            Ok(plan.map_or(Transformed::no(node), Transformed::yes))
        });
        Ok(shown?.data)
    }
}

/// The input of a projection that computes something, if the rule could move that past a loss of rows.
fn guarded_input(node: &Plan) -> Option<&Plan> {
    let projection = node.downcast_ref::<ProjectionExec>()?;
    // DataFusion marks what is cheap and cannot fail, such as taking a field of a struct.
    let computes = |expr: &Arc<dyn PhysicalExpr>| {
        !expr.children().is_empty() && !expr.placement().should_push_to_leaves()
    };
    let is_at_risk = projection.expr().iter().any(|output| computes(&output.expr))
        && loses_rows(projection.input());
    is_at_risk.then_some(projection.input())
}

fn loses_rows(plan: &Plan) -> bool {
    let is_limit = plan.fetch().is_some() || plan.is::<GlobalLimitExec>();
    plan.is::<FilterExec>()
        || plan.is::<Hidden>()
        || is_limit && !plan.children().is_empty()
        || plan.children().into_iter().any(loses_rows)
}

#[derive(Debug)]
struct Hidden {
    plan: Plan,
    properties: Arc<PlanProperties>,
}

impl DisplayAs for Hidden {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl ExecutionPlan for Hidden {
    leaf_methods!("Hidden");

    fn execute(&self, _: usize, _: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        internal_err!("a hidden plan is never run")
    }
}
