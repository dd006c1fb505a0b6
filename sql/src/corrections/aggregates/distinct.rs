//! DataFusion computes `count(DISTINCT x)` by grouping on `x` first, which can spill and runs on all
//! threads. Its rule passes over a call that has an alias, as each does whose argument was rewritten. It
//! also adds up a `sum` beside the call twice, which makes a DECIMAL wider than the query declares.

use datafusion::common::tree_node::Transformed;
use datafusion::logical_expr::{Aggregate, Expr, ExprSchemable, LogicalPlan, Projection};
use datafusion::optimizer::{OptimizerConfig, OptimizerRule};
use itertools::Itertools;

use crate::Result;

/// Runs `stock` on the calls without their aliases, and gives its results the declared types.
pub fn rewrite(
    stock: &dyn OptimizerRule,
    node: LogicalPlan,
    config: &dyn OptimizerConfig,
) -> Result<Transformed<LogicalPlan>> {
    let Some(bare) = without_aliases(&node)? else { return Ok(Transformed::no(node)) };
    let LogicalPlan::Projection(named) = stock.rewrite(bare, config)?.data else {
        return Ok(Transformed::no(node));
    };
    let declared = named.expr.into_iter().zip(node.schema().iter());
    let values = declared.map(|(value, (table, field))| {
        let value = value.unalias().cast_to(field.data_type(), named.input.schema())?;
        Ok(value.alias_qualified(table.cloned(), field.name()))
    });
    let values = values.collect::<Result<_>>()?;
    Ok(Transformed::yes(LogicalPlan::Projection(Projection::try_new(values, named.input)?)))
}

/// An aggregate with a `DISTINCT` call, whose schema alone has the names of the calls.
fn without_aliases(node: &LogicalPlan) -> Result<Option<LogicalPlan>> {
    let LogicalPlan::Aggregate(Aggregate { input, group_expr, aggr_expr, schema, .. }) = node
    else {
        return Ok(None);
    };
    let calls = aggr_expr.iter().map(|call| call.clone().unalias_nested().data).collect_vec();
    let is_distinct =
        |call: &Expr| matches!(call, Expr::AggregateFunction(call) if call.params.distinct);
    if !calls.iter().any(is_distinct) || !calls.iter().all_unique() {
        return Ok(None);
    }
    let bare =
        Aggregate::try_new_with_schema(input.clone(), group_expr.clone(), calls, schema.clone())?;
    Ok(Some(LogicalPlan::Aggregate(bare)))
}
