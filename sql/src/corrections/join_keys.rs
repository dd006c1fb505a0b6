//! A join on an expression of a struct's field. DataFusion has the field read beneath the table's alias, but
//! leaves the alias off its name in the key, and then cannot plan the join.

use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::logical_expr::{Expr, LogicalPlan};
use datafusion::optimizer::{ApplyOrder, OptimizerConfig, OptimizerRule};

use crate::Result;

#[derive(Debug)]
pub struct QualifiedKeys;

impl OptimizerRule for QualifiedKeys {
    fn name(&self) -> &str {
        "qualify_join_keys"
    }

    fn apply_order(&self) -> Option<ApplyOrder> {
        Some(ApplyOrder::BottomUp)
    }

    fn rewrite(
        &self,
        node: LogicalPlan,
        _: &dyn OptimizerConfig,
    ) -> Result<Transformed<LogicalPlan>> {
        let LogicalPlan::Join(mut join) = node else { return Ok(Transformed::no(node)) };
        let mut has_changed = false;
        for (left, right) in &mut join.on {
            for (key, side) in [(left, &join.left), (right, &join.right)] {
                let new = std::mem::take(key).transform_up(|part| Ok(qualified(part, side)))?;
                (*key, has_changed) = (new.data, has_changed || new.transformed);
            }
        }
        Ok(Transformed::new_transformed(LogicalPlan::Join(join), has_changed))
    }
}

fn qualified(part: Expr, side: &LogicalPlan) -> Transformed<Expr> {
    let bare = part.try_as_col().filter(|column| column.relation.is_none());
    match bare
        .and_then(|column| side.schema().qualified_field_with_unqualified_name(&column.name).ok())
    {
        Some(field @ (Some(_), _)) => Transformed::yes(field.into()),
        _ => Transformed::no(part),
    }
}
