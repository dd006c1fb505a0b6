//! Drops the columns that a statement never names from its scans, before any other rule runs.
//!
//! DataFusion prunes columns last. Until then each rule that touches a join copies and hashes every field of
//! its tables. Pruning by name is rougher than DataFusion's own, and needs no types.

use std::collections::HashSet;

use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::logical_expr::{Expr, LogicalPlan, TableScanBuilder};
use datafusion::optimizer::AnalyzerRule;

use crate::Result;

#[derive(Debug)]
pub struct NarrowScans;

impl AnalyzerRule for NarrowScans {
    fn name(&self) -> &str {
        "narrow_scans"
    }

    fn analyze(&self, plan: LogicalPlan, _: &ConfigOptions) -> Result<LogicalPlan> {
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
        use LogicalPlan::*;
        let (of_inputs, has_inputs_columns) = match plan {
            TableScan(scan) if wanted == Wanted::NamedColumns => return self.narrowed_scan(scan),
            Projection(_) | Aggregate(_) => (Wanted::NamedColumns, false),
            Filter(_) | Sort(_) | Limit(_) => (wanted, false),
            Join(_) | SubqueryAlias(_) | Window(_) => (wanted, true),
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

    fn narrowed_scan(
        &self,
        scan: datafusion::logical_expr::TableScan,
    ) -> Result<Transformed<LogicalPlan>> {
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
