//! Finds the wrong names that DataFusion lets into a plan.

use std::collections::HashSet;
use std::ops::ControlFlow;

use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::common::utils::quote_identifier;
use datafusion::common::{Column, SchemaError, plan_err, schema_err};
use datafusion::logical_expr::{Expr, LogicalPlan};
use datafusion::sql::parser::Statement;
use sqlparser::ast::{self, Select, SelectItem, Visitor, VisitorMut};

use crate::Result;
use crate::ast::{visit, visit_mut};

/// What a statement has that lets letter case change its meaning without an error.
#[derive(Default)]
pub struct Risks {
    /// The unqualified, unquoted names in its expressions' subqueries, in lower case.
    inner_names: HashSet<String>,
    /// The subqueries that the visit is inside.
    depth: usize,
}

fn has_subquery(expression: &ast::Expr) -> bool {
    use ast::Expr::{Exists, InSubquery, Subquery};
    matches!(expression, Exists { .. } | InSubquery { .. } | Subquery(_))
}

impl Visitor for Risks {
    type Break = ();

    fn pre_visit_expr(&mut self, expression: &ast::Expr) -> ControlFlow<()> {
        self.depth += usize::from(has_subquery(expression));
        if let ast::Expr::Identifier(name) = expression
            && self.depth > 0
            && name.quote_style.is_none()
        {
            self.inner_names.insert(name.value.to_lowercase());
        }
        ControlFlow::Continue(())
    }

    fn post_visit_expr(&mut self, expression: &ast::Expr) -> ControlFlow<()> {
        self.depth -= usize::from(has_subquery(expression));
        ControlFlow::Continue(())
    }
}

/// Whether they differ, but only in letter case.
pub fn are_twins(one: &str, other: &str) -> bool {
    one != other && one.to_lowercase() == other.to_lowercase()
}

impl Risks {
    pub fn of(statement: &Statement) -> Self {
        let mut risks = Self::default();
        let _ = visit(statement, &mut risks);
        risks
    }

    /// Fails where one has come true, and on a condition's unknown column, which DataFusion would
    /// find only when the plan runs.
    pub fn check(&self, plan: &LogicalPlan) -> Result<()> {
        plan.apply_with_subqueries(|node| self.check_node(node)).map(drop)
    }

    fn check_node(&self, node: &LogicalPlan) -> Result<TreeNodeRecursion> {
        let is_condition = matches!(node, LogicalPlan::Filter(_) | LogicalPlan::Join(_));
        if !is_condition && self.inner_names.is_empty() {
            return Ok(TreeNodeRecursion::Continue);
        }
        let inputs = node.inputs();
        let in_scope = || inputs.iter().flat_map(|input| input.schema().columns());
        let is_known =
            |column: &Column| inputs.iter().any(|input| input.schema().has_column(column));
        let check = |expression: &Expr| match expression {
            Expr::Column(column) if is_condition && !is_known(column) => {
                let (field, valid_fields) = (Box::new(column.clone()), in_scope().collect());
                schema_err!(SchemaError::FieldNotFound { field, valid_fields })
            }
            Expr::OuterReferenceColumn(_, outer)
                if self.inner_names.contains(&outer.name)
                    && let Some(inner) =
                        in_scope().find(|inner| are_twins(&inner.name, &outer.name)) =>
            {
                plan_err!(
                    "{} in a subquery may be its own column or the outer query's; write {} or {}",
                    outer.name,
                    quote_identifier(&inner.name),
                    outer.quoted_flat_name()
                )
            }
            _ => Ok(TreeNodeRecursion::Continue),
        };
        node.apply_expressions(|expression| expression.apply(check))
    }
}

/// If it has a `* REPLACE (value AS column)`, a statement like it that also reads the column.
/// DataFusion passes over one that is not there.
pub fn reading_replaced_columns(statement: &Statement) -> Option<Statement> {
    fn replaced(select: &Select) -> Vec<ast::Ident> {
        let stars = select.projection.iter().filter_map(|item| match item {
            SelectItem::Wildcard(star) | SelectItem::QualifiedWildcard(_, star) => {
                star.opt_replace.as_ref()
            }
            _ => None,
        });
        stars.flat_map(|star| &star.items).map(|item| item.column_name.clone()).collect()
    }
    struct Stars;
    impl Visitor for Stars {
        type Break = ();

        fn pre_visit_select(&mut self, select: &Select) -> ControlFlow<()> {
            if replaced(select).is_empty() {
                ControlFlow::Continue(())
            } else {
                ControlFlow::Break(())
            }
        }
    }
    impl VisitorMut for Stars {
        type Break = ();

        fn pre_visit_select(&mut self, select: &mut Select) -> ControlFlow<()> {
            for column in replaced(select) {
                let left = Box::new(ast::Expr::IsNull(Box::new(ast::Expr::Identifier(column))));
                let right = Box::new(select.selection.take().unwrap_or_else(|| *left.clone()));
                select.selection =
                    Some(ast::Expr::BinaryOp { left, op: ast::BinaryOperator::And, right });
            }
            ControlFlow::Continue(())
        }
    }

    visit(statement, &mut Stars).break_value()?;
    let mut trial = statement.clone();
    let _ = visit_mut(&mut trial, &mut Stars);
    Some(trial)
}
