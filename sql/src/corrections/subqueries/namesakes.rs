//! DataFusion takes two scans for equal if their tables have the same name, and then runs only one of two scalar
//! subqueries over them. Every call of a table function has the function's name, and every `DataFrame`'s own
//! table has one name too. So different tables in subqueries get different names, under an alias of the old one.

use std::collections::HashMap;
use std::sync::Arc;

use datafusion::common::TableReference;
use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::datasource::cte_worktable::CteWorkTable;
use datafusion::datasource::source_as_provider;
use datafusion::logical_expr::expr_rewriter::unnormalize_cols;
use datafusion::logical_expr::{LogicalPlan, SubqueryAlias, TableScan, TableScanBuilder};
use datafusion::optimizer::AnalyzerRule;

use crate::Result;

#[derive(Debug)]
pub struct Namesakes;

impl AnalyzerRule for Namesakes {
    fn name(&self) -> &str {
        "tell_tables_apart"
    }

    fn analyze(&self, plan: LogicalPlan, _: &ConfigOptions) -> Result<LogicalPlan> {
        let mut seen = Seen::default();
        let mut of_subquery = |subquery: LogicalPlan| {
            subquery.transform_up_with_subqueries(|node| match node {
                LogicalPlan::TableScan(scan) => seen.named_apart(scan),
                other => Ok(Transformed::no(other)),
            })
        };
        Ok(plan.transform_up(|node| node.map_subqueries(&mut of_subquery))?.data)
    }
}

/// For each name, the addresses of the tables that have it.
#[derive(Default)]
struct Seen(HashMap<TableReference, Vec<usize>>);

impl Seen {
    fn named_apart(&mut self, scan: TableScan) -> Result<Transformed<LogicalPlan>> {
        // The rest of a recursive query says what its work table holds.
        let table = source_as_provider(&scan.source).ok().filter(|it| !it.is::<CteWorkTable>());
        let number = table.map_or(0, |table| {
            let (address, tables) =
                (Arc::as_ptr(&table).addr(), self.0.entry(scan.table_name.clone()).or_default());
            tables.iter().position(|&known| known == address).unwrap_or_else(|| {
                tables.push(address);
                tables.len() - 1
            })
        });
        if number == 0 {
            return Ok(Transformed::no(LogicalPlan::TableScan(scan)));
        }
        let (alias, filters) = (scan.table_name.clone(), unnormalize_cols(scan.filters.clone()));
        let table_name = TableReference::bare(format!("{alias} #{}", number + 1));
        let scan = TableScanBuilder::from(TableScan { table_name, filters, ..scan }).build()?;
        let aliased = SubqueryAlias::try_new(Arc::new(LogicalPlan::TableScan(scan)), alias)?;
        Ok(Transformed::yes(LogicalPlan::SubqueryAlias(aliased)))
    }
}
