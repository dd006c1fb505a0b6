//! Drops the columns that a statement never names from its scans, before any other rule runs.
//!
//! DataFusion prunes columns last. Until then each rule that touches a join copies and hashes every field of
//! its tables. Pruning by name is rougher than DataFusion's own, and needs no types.

use std::collections::HashSet;

use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::datasource::source_as_provider;
use datafusion::logical_expr::{Expr, LogicalPlan, SubqueryAlias, TableScan, TableScanBuilder};
use datafusion::optimizer::AnalyzerRule;
use lanesql_files::FileTable;

use crate::Result;

#[derive(Debug)]
pub struct NarrowScans;

impl AnalyzerRule for NarrowScans {
    fn name(&self) -> &str {
        "narrow_scans"
    }

    fn analyze(&self, plan: LogicalPlan, options: &ConfigOptions) -> Result<LogicalPlan> {
        // That rule would take two scans that have come to share a name for one table.
        if options.optimizer.enable_unions_to_filter {
            return Ok(plan);
        }
        let mut names = Names::default();
        plan.apply_with_subqueries(|node| node.apply_expressions(|expr| names.add(expr)))?;
        Ok(names.narrowed(plan, Wanted::AllColumns)?.data)
    }
}

/// What the nodes above may read of a node.
#[derive(Clone, Copy, PartialEq)]
enum Wanted {
    AllColumns,
    NamedColumns,
}

/// Those of all the columns that a plan's expressions read.
#[derive(Default)]
struct Names(HashSet<String>);

impl Names {
    fn add(&mut self, expr: &Expr) -> Result<TreeNodeRecursion> {
        expr.apply(|part| {
            if let Expr::Column(column) | Expr::OuterReferenceColumn(_, column) = part
                && !self.0.contains(&column.name)
            {
                self.0.insert(column.name.clone());
            }
            Ok(TreeNodeRecursion::Continue)
        })
    }

    #[recursive::recursive]
    fn narrowed(&self, plan: LogicalPlan, wanted: Wanted) -> Result<Transformed<LogicalPlan>> {
        use LogicalPlan::{Aggregate, Filter, Join, Limit, Projection, Sort, Window};
        let (of_inputs, has_inputs_columns) = match plan {
            LogicalPlan::TableScan(scan) if wanted == Wanted::NamedColumns => {
                return self.narrowed_scan(scan);
            }
            LogicalPlan::SubqueryAlias(alias) if let Some(scan) = renamed_files(&alias)? => {
                return Ok(Transformed::yes(
                    self.narrowed(LogicalPlan::TableScan(scan), wanted)?.data,
                ));
            }
            Projection(_) | Aggregate(_) => (Wanted::NamedColumns, false),
            Filter(_) | Sort(_) | Limit(_) => (wanted, false),
            Join(_) | LogicalPlan::SubqueryAlias(_) | Window(_) => (wanted, true),
            _ => (Wanted::AllColumns, false),
        };
        let plan = plan
            .map_subqueries(|subquery| self.narrowed(subquery, Wanted::AllColumns))?
            .transform_data(|plan| plan.map_children(|input| self.narrowed(input, of_inputs)))?;
        if plan.transformed && has_inputs_columns && wanted == Wanted::NamedColumns {
            return plan.map_data(LogicalPlan::recompute_schema);
        }
        Ok(plan)
    }

    fn narrowed_scan(&self, scan: TableScan) -> Result<Transformed<LogicalPlan>> {
        let fields = scan.projected_schema.fields();
        let named = (0..fields.len()).filter(|&position| self.0.contains(fields[position].name()));
        let named = Vec::from_iter(named);
        if scan.projection.is_some() || named.is_empty() || named.len() == fields.len() {
            return Ok(Transformed::no(LogicalPlan::TableScan(scan)));
        }
        let scan = TableScanBuilder::from(scan).with_projection(Some(named)).build()?;
        Ok(Transformed::yes(LogicalPlan::TableScan(scan)))
    }
}

/// The scan under `alias` with that name of its own, if it is one of files. Every path in a `FROM` has such an
/// alias, through which the rules would have to rename each filter and projection. A correction tells
/// tables apart that come to share a name.
fn renamed_files(alias: &SubqueryAlias) -> Result<Option<TableScan>> {
    let LogicalPlan::TableScan(scan) = &*alias.input else { return Ok(None) };
    let is_files = source_as_provider(&scan.source).is_ok_and(|table| table.is::<FileTable>());
    if !is_files || !scan.filters.is_empty() {
        return Ok(None);
    }
    let renamed = TableScan { table_name: alias.alias.clone(), ..scan.clone() };
    TableScanBuilder::from(renamed).build().map(Some)
}
