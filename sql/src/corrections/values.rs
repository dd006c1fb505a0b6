//! DataFusion computes `VALUES` while it plans, and so fails on a subquery there. Such a list becomes a
//! union of its rows.

use std::sync::Arc;

use datafusion::common::config::ConfigOptions;
use datafusion::logical_expr::{Expr, ExprSchemable, LogicalPlan, LogicalPlanBuilder, Union};
use datafusion::optimizer::AnalyzerRule;
use itertools::Itertools;

use super::expressions::{has_expr, rewrite_nodes};
use crate::Result;

#[derive(Debug)]
pub struct Values;

impl AnalyzerRule for Values {
    fn name(&self) -> &str {
        "correct_values"
    }

    fn analyze(&self, plan: LogicalPlan, _: &ConfigOptions) -> Result<LogicalPlan> {
        let is_subquery = |expr: &Expr| {
            matches!(
                expr,
                Expr::ScalarSubquery(_)
                    | Expr::Exists(_)
                    | Expr::InSubquery(_)
                    | Expr::SetComparison(_)
            )
        };
        rewrite_nodes(plan, |node| {
            let LogicalPlan::Values(list) = node else { return Ok(None) };
            if !has_expr(node, is_subquery) || !node.all_out_ref_exprs().is_empty() {
                return Ok(None);
            }
            let select = |row: &Vec<Expr>| {
                let one_row = LogicalPlanBuilder::empty(true);
                let values = row.iter().zip(list.schema.fields()).map(|(value, field)| {
                    Ok(value
                        .clone()
                        .cast_to(field.data_type(), one_row.schema())?
                        .alias(field.name()))
                });
                let values = values.collect::<Result<Vec<_>>>()?;
                one_row.project(values)?.build()
            };
            let rows: Vec<_> = list.values.iter().map(select).try_collect()?;
            Ok(Some(match rows.into_iter().exactly_one() {
                Ok(only) => only,
                Err(rows) => LogicalPlan::Union(Union::try_new_with_loose_types(
                    rows.map(Arc::new).collect(),
                )?),
            }))
        })
    }
}
