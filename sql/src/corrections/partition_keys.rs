//! For `key = 'NULL'`, an external table lists only the folder `key=NULL`. That text's folder has
//! an escaped name, so the condition is put in a form that has all folders looked at.

use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::logical_expr::{Expr, LogicalPlan, Operator, binary_expr};
use datafusion::optimizer::{ApplyOrder, OptimizerConfig, OptimizerRule};
use lanesql_files::HIVE_NULLS;

use crate::Result;

#[derive(Debug)]
pub struct EscapedKeys;

impl OptimizerRule for EscapedKeys {
    fn name(&self) -> &str {
        "escaped_partition_keys"
    }

    fn apply_order(&self) -> Option<ApplyOrder> {
        Some(ApplyOrder::BottomUp)
    }

    fn rewrite(
        &self,
        node: LogicalPlan,
        _: &dyn OptimizerConfig,
    ) -> Result<Transformed<LogicalPlan>> {
        match node {
            LogicalPlan::TableScan(_) => node.map_expressions(unlisted),
            _ => Ok(Transformed::no(node)),
        }
    }
}

/// DataFusion looks for equalities only at the top of a filter and under its `AND`s, where NULL is as false.
fn unlisted(filter: Expr) -> Result<Transformed<Expr>> {
    let is_escaped = |value: &Expr| {
        let text = value.as_literal().and_then(|value| value.try_as_str().flatten());
        text.is_some_and(|text| HIVE_NULLS.contains(&text))
    };
    match filter {
        Expr::BinaryExpr(equal) if equal.op == Operator::Eq && is_escaped(&equal.right) => {
            let same = binary_expr(*equal.left, Operator::IsNotDistinctFrom, *equal.right);
            Ok(Transformed::yes(same))
        }
        Expr::BinaryExpr(ref both) if both.op == Operator::And => filter.map_children(unlisted),
        _ => Ok(Transformed::no(filter)),
    }
}
