//! An aggregate with no keys, or with an empty grouping set, has a row even when its input has none.
//! DataFusion moves a condition that names no column below it, so `HAVING (SELECT false)` keeps that row.

use datafusion::common::tree_node::Transformed;
use datafusion::logical_expr::{Expr, LogicalPlan};
use datafusion::optimizer::{OptimizerConfig, OptimizerRule};

use super::growth;
use crate::Result;

/// Runs `stock`, the rule that pushes filters down, unless the filter has to stay.
pub fn rewrite(
    stock: &dyn OptimizerRule,
    node: LogicalPlan,
    config: &dyn OptimizerConfig,
) -> Result<Transformed<LogicalPlan>> {
    let stays = is_total(&node) || growth::swells_below(&node);
    if stays { Ok(Transformed::no(node)) } else { stock.rewrite(node, config) }
}

/// Whether it is such an aggregate, below any number of filters.
fn is_total(plan: &LogicalPlan) -> bool {
    match plan {
        LogicalPlan::Filter(filter) => is_total(&filter.input),
        LogicalPlan::Aggregate(aggregate) => {
            matches!(aggregate.group_expr[..], [] | [Expr::GroupingSet(_)])
        }
        _ => false,
    }
}
