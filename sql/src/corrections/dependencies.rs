//! A key of one table is no key of `GROUP BY key, other` unless it determines `other`, and none once
//! `unnest` has repeated its rows. DataFusion takes it for one, and then drops joins, `DISTINCT` and keys
//! of sorts and groups. Such a key is hidden from it.

use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::logical_expr::{Aggregate, Expr, LogicalPlan, Projection};
use datafusion::optimizer::{OptimizerConfig, OptimizerRule};

use super::expressions::{has_node, rewrite_nodes};
use super::opaque::opaque;
use crate::Result;

/// Rules find new keys as they go, so this comes first in each pass, and before the last rule that uses keys.
pub fn install(rules: &mut Vec<Arc<dyn OptimizerRule + Send + Sync>>) {
    if let Some(last) = rules.iter().rposition(|rule| rule.name() == "optimize_projections") {
        rules.insert(last, Arc::new(FalseKeys));
    }
    rules.insert(0, Arc::new(FalseKeys));
}

#[derive(Debug)]
struct FalseKeys;

impl OptimizerRule for FalseKeys {
    fn name(&self) -> &str {
        "hide_false_keys"
    }

    fn rewrite(
        &self,
        plan: LogicalPlan,
        _: &dyn OptimizerConfig,
    ) -> Result<Transformed<LogicalPlan>> {
        if !has_node(&plan, |node| !false_keys(node).is_empty()) {
            return Ok(Transformed::no(plan));
        }
        rewrite_nodes(plan, hidden).map(Transformed::yes)
    }
}

/// The positions in the input of the columns that would be taken for a key.
fn false_keys(node: &LogicalPlan) -> Vec<usize> {
    match node {
        LogicalPlan::Aggregate(aggregate) => false_keys_of_groups(aggregate),
        LogicalPlan::Unnest(unnest) if !unnest.list_type_columns.is_empty() => {
            let keys = unnest.input.schema().functional_dependencies().iter();
            keys.filter_map(|key| key.source_indices.first().copied()).collect()
        }
        _ => Vec::new(),
    }
}

fn false_keys_of_groups(Aggregate { input, group_expr, .. }: &Aggregate) -> Vec<usize> {
    let schema = input.schema();
    let is_grouped = |position: &usize| {
        let mut columns = group_expr.iter().filter_map(Expr::try_as_col);
        columns.any(|column| schema.maybe_index_of_column(column) == Some(*position))
    };
    let keys = schema.functional_dependencies().iter().filter(|key| {
        let is_determined = |column| {
            schema
                .maybe_index_of_column(column)
                .is_some_and(|position| key.target_indices.contains(&position))
        };
        key.source_indices.iter().all(is_grouped)
            && !group_expr.iter().flat_map(Expr::column_refs).all(is_determined)
    });
    keys.filter_map(|key| key.source_indices.first().copied()).collect()
}

fn hidden(node: &LogicalPlan) -> Result<Option<LogicalPlan>> {
    let keys = false_keys(node);
    if keys.is_empty() {
        return Ok(None);
    }
    let input = node.inputs()[0];
    let columns = input.schema().iter().enumerate().map(|(position, (table, field))| {
        let column = Expr::from((table, field));
        if keys.contains(&position) {
            opaque(column).alias_qualified(table.cloned(), field.name())
        } else {
            column
        }
    });
    let input =
        LogicalPlan::Projection(Projection::try_new(columns.collect(), Arc::new(input.clone()))?);
    let hidden = node.clone().map_children(|_| Ok(Transformed::yes(input.clone())))?;
    hidden.data.recompute_schema().map(Some)
}
