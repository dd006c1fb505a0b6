//! Where DataFusion's coercion changes the name of a key of a grouping set, as that of `day + 1`, it names the
//! whole set instead, and then cannot find the key. So each computed key is given its name beforehand.

use datafusion::common::config::ConfigOptions;
use datafusion::logical_expr::{Expr, LogicalPlan};
use datafusion::optimizer::AnalyzerRule;

use super::expressions::{map_operands, rewrite_nodes};
use crate::Result;

#[derive(Debug)]
pub struct NamedKeys;

impl AnalyzerRule for NamedKeys {
    fn name(&self) -> &str {
        "name_keys_of_grouping_sets"
    }

    fn analyze(&self, plan: LogicalPlan, _: &ConfigOptions) -> Result<LogicalPlan> {
        rewrite_nodes(plan, |node| {
            let LogicalPlan::Aggregate(aggregate) = node else { return Ok(None) };
            let [sets @ Expr::GroupingSet(_)] = &aggregate.group_expr[..] else { return Ok(None) };
            let mut aggregate = aggregate.clone();
            aggregate.group_expr = vec![map_operands(sets, |key| Ok(named(key)))?];
            Ok(Some(LogicalPlan::Aggregate(aggregate)))
        })
    }
}

fn named(key: Expr) -> Expr {
    if matches!(key, Expr::Column(_) | Expr::Alias(_)) {
        return key;
    }
    let (table, name) = key.qualified_name();
    key.alias_qualified(table, name)
}
