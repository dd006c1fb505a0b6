//! Finds the wrong names that DataFusion lets into a plan.

use std::collections::HashSet;
use std::ops::ControlFlow;

use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::common::utils::quote_identifier;
use datafusion::common::{Column, SchemaError, plan_err, schema_err};
use datafusion::logical_expr::{Expr, LogicalPlan};
use sqlparser::ast::{self, Visitor};

use crate::Result;
use crate::statement::visit;

/// The unqualified, unquoted names of columns in any query but the outermost, in lower case.
pub fn bare_names_in_subqueries(statement: &datafusion::sql::parser::Statement) -> HashSet<String> {
    #[derive(Default)]
    struct Names {
        /// The subqueries in expressions that the visit is inside.
        depth: usize,
        found: HashSet<String>,
    }
    fn has_subquery(expression: &ast::Expr) -> bool {
        use ast::Expr::{Exists, InSubquery, Subquery};
        matches!(expression, Exists { .. } | InSubquery { .. } | Subquery(_))
    }
    impl Visitor for Names {
        type Break = ();

        fn pre_visit_expr(&mut self, expression: &ast::Expr) -> ControlFlow<()> {
            self.depth += usize::from(has_subquery(expression));
            if let ast::Expr::Identifier(name) = expression
                && self.depth > 0
                && name.quote_style.is_none()
            {
                self.found.insert(name.value.to_lowercase());
            }
            ControlFlow::Continue(())
        }

        fn post_visit_expr(&mut self, expression: &ast::Expr) -> ControlFlow<()> {
            self.depth -= usize::from(has_subquery(expression));
            ControlFlow::Continue(())
        }
    }
    let mut names = Names::default();
    let _ = visit(statement, &mut names);
    names.found
}

/// Fails on a condition's unknown column, which DataFusion finds only when the plan runs, and on
/// a name in a subquery that only its letter case sends to the outer query.
pub fn check(plan: &LogicalPlan, inner_names: &HashSet<String>) -> Result<()> {
    let check_node = |node: &LogicalPlan| {
        let is_condition = matches!(node, LogicalPlan::Filter(_) | LogicalPlan::Join(_));
        if !is_condition && inner_names.is_empty() {
            return Ok(TreeNodeRecursion::Continue);
        }
        let inputs = node.inputs();
        let in_scope = || inputs.iter().flat_map(|input| input.schema().columns());
        let is_known =
            |column: &Column| inputs.iter().any(|input| input.schema().has_column(column));
        node.apply_expressions(|expression| {
            expression.apply(|expression| match expression {
                Expr::Column(column) if is_condition && !is_known(column) => {
                    let (field, valid_fields) = (Box::new(column.clone()), in_scope().collect());
                    schema_err!(SchemaError::FieldNotFound { field, valid_fields })
                }
                Expr::OuterReferenceColumn(_, outer) if inner_names.contains(&outer.name) => {
                    let is_twin =
                        |inner: &Column| inner.name != outer.name && inner.name.to_lowercase() == outer.name;
                    match in_scope().find(is_twin) {
                        Some(inner) => plan_err!(
                            "{} in a subquery may be its own column or the outer query's; write {} or {}",
                            outer.name,
                            quote_identifier(&inner.name),
                            outer.quoted_flat_name()
                        ),
                        None => Ok(TreeNodeRecursion::Continue),
                    }
                }
                _ => Ok(TreeNodeRecursion::Continue),
            })
        })
    };
    plan.apply_with_subqueries(check_node).map(drop)
}
