//! An outer join and a grouping set pad columns with NULLs. A column that was constant, sorted or equal
//! to another is then so no longer, but DataFusion goes on believing it, and drops sorts or ends groups
//! early. Such a column is hidden from it before it is padded.

use std::collections::HashSet;
use std::sync::Arc;

use datafusion::common::JoinType;
use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_expr::utils::collect_columns;
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::aggregates::{AggregateExec, AggregateInputMode};
use datafusion::physical_plan::execution_plan::replace_children_if_necessary;
use datafusion::physical_plan::joins::{HashJoinExec, NestedLoopJoinExec, SortMergeJoinExec};
use datafusion::physical_plan::projection::ProjectionExec;
use datafusion::physical_plan::{ExecutionPlan, ExecutionPlanProperties, PhysicalExpr};
use itertools::Itertools;

use super::opaque::unrelated;
use crate::Result;

type Plan = Arc<dyn ExecutionPlan>;

#[derive(Debug)]
pub struct Padding;

impl PhysicalOptimizerRule for Padding {
    fn name(&self) -> &str {
        "correct_padding"
    }

    fn schema_check(&self) -> bool {
        false
    }

    fn optimize(&self, plan: Plan, _: &ConfigOptions) -> Result<Plan> {
        let corrected = plan.transform_up(|node| {
            let misjudged = misjudged_columns(&node);
            if misjudged.iter().all(HashSet::is_empty) {
                return Ok(Transformed::no(node));
            }
            let inputs = node.children().into_iter().zip(&misjudged);
            let inputs = inputs.map(|(input, columns)| hiding(input, columns)).try_collect()?;
            replace_children_if_necessary(node, inputs).map(Transformed::yes)
        });
        Ok(corrected?.data)
    }
}

/// For each input, the columns of which something is known that `node` makes untrue.
fn misjudged_columns(node: &Plan) -> Vec<HashSet<Column>> {
    if let Some(aggregate) = node.downcast_ref::<AggregateExec>() {
        return vec![in_grouping_sets(aggregate)];
    }
    let join_type = (node.downcast_ref::<HashJoinExec>().map(|join| *join.join_type()))
        .or_else(|| node.downcast_ref::<NestedLoopJoinExec>().map(|join| *join.join_type()))
        .or_else(|| node.downcast_ref::<SortMergeJoinExec>().map(SortMergeJoinExec::join_type));
    let is_padded = match join_type {
        Some(JoinType::Left) => [false, true],
        Some(JoinType::Right) => [true, false],
        Some(JoinType::Full) => [true, true],
        _ => return Vec::new(),
    };
    let inputs = node.children().into_iter().zip(is_padded);
    inputs
        .map(|(input, is_padded)| if is_padded { in_join(input) } else { HashSet::new() })
        .collect()
}

/// Columns that are just equal to each other stay so, since they are padded together.
fn in_join(input: &Plan) -> HashSet<Column> {
    let known = input.equivalence_properties();
    let at_risk = known.eq_group().iter().filter(|class| {
        class
            .iter()
            .any(|member| !member.is::<Column>() || known.is_expr_constant(member).is_some())
    });
    at_risk
        .flat_map(|class| class.iter())
        .filter_map(|member| member.downcast_ref().cloned())
        .collect()
}

fn in_grouping_sets(aggregate: &AggregateExec) -> HashSet<Column> {
    let keys = aggregate.group_expr();
    if !keys.has_grouping_set() || aggregate.mode().input_mode() != AggregateInputMode::Raw {
        return HashSet::new();
    }
    let known = aggregate.input().equivalence_properties();
    let sorted = known.oeq_class().iter().flatten().map(|key| &key.expr);
    let related = known.eq_group().iter().flat_map(|class| class.iter()).chain(sorted);
    let related: HashSet<_> = related.flat_map(collect_columns).collect();
    let used = keys.expr().iter().flat_map(|(key, _)| collect_columns(key));
    used.filter(|column| related.contains(column)).collect()
}

fn hiding(input: &Plan, hidden: &HashSet<Column>) -> Result<Plan> {
    if hidden.is_empty() {
        return Ok(input.clone());
    }
    let schema = input.schema();
    let columns = schema.fields().iter().enumerate().map(|(index, field)| {
        let column = Column::new(field.name(), index);
        let value: Arc<dyn PhysicalExpr> =
            if hidden.contains(&column) { unrelated(column, field) } else { Arc::new(column) };
        (value, field.name().clone())
    });
    Ok(Arc::new(ProjectionExec::try_new(columns, input.clone())?))
}
