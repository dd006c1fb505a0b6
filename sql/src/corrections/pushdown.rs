//! Keeps some of DataFusion's rules from pushing work down to where it has another result.
//!
//! - A projection goes below a filter or a limit if it has fewer columns than its input, so that
//!   `SELECT b, a / b ... WHERE b <> 0` can fail.
//! - A sort goes below a limit, and keeps no rows for the limit's `OFFSET`.
//! - A sort goes into a union, and leaves out keys there that the merge above still expects.
//! - A limit goes into an aggregate, whose heap cannot order NaN.
//! - A filter goes down by the names of its columns, and so to another table's column of the same name.

use std::fmt;
use std::sync::Arc;

use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::common::{JoinType, internal_err};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_optimizer::sanity_checker::SanityCheckPlan;
use datafusion::physical_plan::aggregates::AggregateExec;
use datafusion::physical_plan::execution_plan::replace_children_if_necessary;
use datafusion::physical_plan::filter::FilterExec;
use datafusion::physical_plan::joins::HashJoinExec;
use datafusion::physical_plan::limit::GlobalLimitExec;
use datafusion::physical_plan::projection::ProjectionExec;
use datafusion::physical_plan::union::UnionExec;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, PhysicalExpr, PlanProperties,
};
use itertools::Itertools;
use lanesql_engine::leaf_methods;

use super::growth::tops_a_stack;
use crate::Result;

type Plan = Arc<dyn ExecutionPlan>;

type Rule = Arc<dyn PhysicalOptimizerRule + Send + Sync>;

pub fn guard(rules: &mut [Rule]) {
    for rule in rules {
        let guarded = |is_border| Arc::new(Guarded(rule.clone(), is_border));
        *rule = match rule.name() {
            "ProjectionPushdown" => guarded(|node, input| {
                computes_after_a_loss(node, input) || tops_a_stack(node, input)
            }),
            "FilterPushdown" | "FilterPushdown(Post)" => {
                guarded(|node, input| confuses_names(node, input) || tops_a_stack(node, input))
            }
            "LimitAggregation" => guarded(|_, input| aggregates_floats(input)),
            "EnsureRequirements" => Arc::new(Checked(guarded(|_, input| has_an_offset(input)))),
            _ => continue,
        };
    }
}

/// Stands in for DataFusion's rule, under its name, and runs that on each side of a border apart. The
/// function says whether there is one between a node and its input.
#[derive(Debug)]
struct Guarded(Rule, fn(&Plan, &Plan) -> bool);

impl PhysicalOptimizerRule for Guarded {
    fn name(&self) -> &str {
        self.0.name()
    }

    fn schema_check(&self) -> bool {
        self.0.schema_check()
    }

    fn optimize(&self, plan: Plan, config: &ConfigOptions) -> Result<Plan> {
        let hidden = plan.transform_up(|node| {
            let is_border = |input: &Plan| self.1(&node, input);
            if !node.children().into_iter().any(is_border) {
                return Ok(Transformed::no(node));
            }
            let hide = |input: &Plan| -> Result<Plan> {
                if !is_border(input) {
                    return Ok(input.clone());
                }
                let plan = self.0.optimize(input.clone(), config)?;
                Ok(Arc::new(Hidden { properties: plan.properties().clone(), plan }))
            };
            let inputs = node.children().into_iter().map(hide).collect::<Result<_>>()?;
            replace_children_if_necessary(node, inputs).map(Transformed::yes)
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

/// Runs the rule that places sorts, and again with a border at each union if its plan is not sound.
#[derive(Debug)]
struct Checked(Rule);

impl PhysicalOptimizerRule for Checked {
    fn name(&self) -> &str {
        self.0.name()
    }

    fn schema_check(&self) -> bool {
        self.0.schema_check()
    }

    fn optimize(&self, plan: Plan, config: &ConfigOptions) -> Result<Plan> {
        let sorted = self.0.optimize(plan.clone(), config)?;
        if !plan.exists(|node| Ok(node.is::<UnionExec>()))?
            || SanityCheckPlan::new().optimize(sorted.clone(), config).is_ok()
        {
            return Ok(sorted);
        }
        Guarded(self.0.clone(), |_, input| input.is::<UnionExec>()).optimize(plan, config)
    }
}

fn confuses_names(node: &Plan, input: &Plan) -> bool {
    let schema = input.schema();
    if !schema.fields().iter().map(|field| field.name()).all_unique() {
        return true;
    }
    // A filter on a key of a semi join goes to the other side as well.
    let Some(join) = node.downcast_ref::<HashJoinExec>() else { return false };
    let is_mistaken = |kept: &Arc<dyn PhysicalExpr>, own: &Arc<dyn PhysicalExpr>| {
        let name =
            |key: &Arc<dyn PhysicalExpr>| Some(key.downcast_ref::<Column>()?.name().to_owned());
        name(kept).is_some_and(|kept| schema.index_of(&kept).is_ok() && name(own) != Some(kept))
    };
    join.on().iter().any(|(left, right)| match join.join_type() {
        JoinType::LeftSemi => Arc::ptr_eq(input, join.right()) && is_mistaken(left, right),
        JoinType::RightSemi => Arc::ptr_eq(input, join.left()) && is_mistaken(right, left),
        _ => false,
    })
}

/// Whether it is an aggregate of the kind that takes a limit, and would be ordered by floats.
fn aggregates_floats(plan: &Plan) -> bool {
    plan.downcast_ref::<AggregateExec>().is_some_and(|aggregate| aggregate.aggr_expr().len() <= 1)
        && plan.schema().fields().iter().any(|field| field.data_type().is_floating())
}

fn has_an_offset(plan: &Plan) -> bool {
    plan.downcast_ref::<GlobalLimitExec>().is_some_and(|limit| limit.skip() > 0)
}

fn computes_after_a_loss(node: &Plan, input: &Plan) -> bool {
    let Some(projection) = node.downcast_ref::<ProjectionExec>() else { return false };
    // DataFusion marks what is cheap and cannot fail, such as taking a field of a struct.
    let computes = |expr: &Arc<dyn PhysicalExpr>| {
        !expr.children().is_empty() && !expr.placement().should_push_to_leaves()
    };
    projection.expr().iter().any(|output| computes(&output.expr)) && loses_rows(input)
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
