//! Which parts of a subquery use the columns of the query just outside it.

use std::cell::Cell;

use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::common::{DFSchema, DFSchemaRef};
use datafusion::logical_expr::{Expr, ExprSchemable, LogicalPlan};
use itertools::Itertools;

use crate::Result;
use crate::corrections::expressions::{has_expr, has_part};

/// Names that nothing else in a plan has.
#[derive(Default)]
pub struct Names(Cell<usize>);

impl Names {
    pub fn next(&self, kind: &str) -> String {
        self.0.update(|last| last + 1);
        format!("__{kind}_{}", self.0.get())
    }
}

fn any_node(plan: &LogicalPlan, test: impl Fn(&LogicalPlan) -> bool) -> bool {
    matches!(plan.exists(|node| Ok(test(node))), Ok(true))
}

/// Whether it uses a column of any query outside it.
pub fn has_outer_references(plan: &LogicalPlan) -> bool {
    any_node(plan, LogicalPlan::contains_outer_reference)
}

/// The references to one outer query. Those to a query further out are constants here, and wait their turn.
#[derive(Clone)]
pub struct Correlation(pub DFSchemaRef);

impl Correlation {
    fn is_reference(&self, expr: &Expr) -> bool {
        matches!(expr, Expr::OuterReferenceColumn(_, column) if self.0.has_column(column))
    }

    pub fn in_expr(&self, expr: &Expr) -> bool {
        has_part(expr, |part| self.is_reference(part))
    }

    /// Whether the node's own expressions have one.
    pub fn in_node(&self, node: &LogicalPlan) -> bool {
        has_expr(node, |part| self.is_reference(part))
    }

    pub fn in_plan(&self, plan: &LogicalPlan) -> bool {
        any_node(plan, |node| self.in_node(node))
    }

    /// Those that `plan` has, each once.
    pub fn references(&self, plan: &LogicalPlan) -> Result<Vec<Expr>> {
        let mut found = Vec::new();
        plan.apply(|node| {
            node.apply_expressions(|expr| {
                expr.apply(|part| {
                    found.extend(Some(part).filter(|part| self.is_reference(part)).cloned());
                    Ok(TreeNodeRecursion::Continue)
                })
            })
        })?;
        Ok(found.into_iter().unique().collect())
    }

    /// `expr` as the outer query would write it.
    pub fn resolved(&self, expr: Expr) -> Result<Expr> {
        let resolved = expr.transform_up(|part| match part {
            // The column may have been coerced since the reference was made.
            Expr::OuterReferenceColumn(field, column) if self.0.has_column(&column) => {
                Expr::from(self.0.qualified_field_from_column(&column)?)
                    .cast_to(field.data_type(), &*self.0)
                    .map(Transformed::yes)
            }
            other => Ok(Transformed::no(other)),
        });
        Ok(resolved?.data)
    }
}

/// `expr` with each column of `schema` replaced by the value at its position.
pub fn substituted(expr: Expr, schema: &DFSchema, values: &[Expr]) -> Result<Expr> {
    let substituted = expr.transform_up(|part| match &part {
        Expr::Column(column) => {
            Ok(Transformed::yes(values[schema.index_of_column(column)?].clone()))
        }
        _ => Ok(Transformed::no(part)),
    });
    Ok(substituted?.data)
}
