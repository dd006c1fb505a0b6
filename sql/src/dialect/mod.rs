//! DuckDB's syntax that DataFusion lacks. Each construct has a module, and passes through up to three steps:
//!
//! 1. What sqlparser cannot parse is respelt as something that it can ([`rewrite_tokens`]), unless a hook of
//!    the [`Grammar`] can read it.
//! 2. The syntax tree is rearranged, so that the construct is one table of a `FROM` ([`rewrite`]).
//! 3. [`Tables`] plans that table with DataFusion's own nodes.

mod asof;
mod from;
mod grammar;
mod group_by_all;
mod intervals;
mod lambdas;
mod membership;
mod order_by_all;
mod pivot;
mod positions;
mod sample;
mod summarize;
mod tokens;
mod unnest;
mod unpivot;
mod zones;

use std::ops::ControlFlow;

use datafusion::execution::SessionState;
use datafusion::logical_expr::planner::{
    PlannedRelation, RelationPlanner, RelationPlannerContext, RelationPlanning,
};
use datafusion::sql::parser::Statement;
use sqlparser::ast::{self, Expr, Query, Select, TableFactor, UpdateTableFromKind, VisitorMut};
use sqlparser::tokenizer::TokenWithSpan;

pub use grammar::Grammar;

use crate::Result;
use crate::ast::visit_mut;

pub fn rewrite_tokens(tokens: &mut Vec<TokenWithSpan>) -> Result<()> {
    let rewrites = [asof::respell, pivot::respell, sample::respell, summarize::respell];
    tokens::rewrite(tokens, &rewrites)
}

pub fn rewrite(statement: &mut Statement, state: &SessionState) {
    let _ = visit_mut(statement, &mut Rewriter(state));
}

/// It changes a node after its parts, and so never meets what it has made.
struct Rewriter<'a>(&'a SessionState);

impl VisitorMut for Rewriter<'_> {
    type Break = ();

    fn post_visit_statement(&mut self, statement: &mut ast::Statement) -> ControlFlow<()> {
        use UpdateTableFromKind::{AfterSet, BeforeSet};
        if let ast::Statement::Update(update) = statement
            && let Some(AfterSet(tables) | BeforeSet(tables)) = &mut update.from
        {
            from::arrange(tables);
        }
        ControlFlow::Continue(())
    }

    fn post_visit_query(&mut self, query: &mut Query) -> ControlFlow<()> {
        order_by_all::rewrite(query);
        positions::in_order_of_distinct(query);
        ControlFlow::Continue(())
    }

    fn post_visit_select(&mut self, select: &mut Select) -> ControlFlow<()> {
        from::arrange(&mut select.from);
        group_by_all::rewrite(select, self.0);
        positions::in_grouping_sets(select);
        ControlFlow::Continue(())
    }

    fn post_visit_table_factor(&mut self, table: &mut TableFactor) -> ControlFlow<()> {
        unnest::drop_lateral(table);
        if let TableFactor::NestedJoin { table_with_joins, .. } = table {
            from::arrange_joins(table_with_joins);
        }
        ControlFlow::Continue(())
    }

    fn post_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<()> {
        intervals::quote(expr);
        zones::as_operator(expr);
        ControlFlow::Continue(())
    }
}

#[derive(Debug)]
pub struct Tables;

impl RelationPlanner for Tables {
    fn plan_relation(
        &self,
        mut table: TableFactor,
        context: &mut dyn RelationPlannerContext,
    ) -> Result<RelationPlanning> {
        let planned = |plan, alias| {
            Ok(RelationPlanning::Planned(Box::new(PlannedRelation::new(plan, alias))))
        };
        if let TableFactor::NestedJoin { table_with_joins, alias: None } = &mut table
            && let Some(join) = table_with_joins.joins.pop_if(|join| from::is_own(join))
        {
            return planned(from::plan(table, join, context)?, None);
        }
        if let TableFactor::Derived { subquery, alias, .. } = &mut table {
            if alias.take_if(|alias| alias.name.value == summarize::MARK).is_some() {
                return planned(summarize::plan(context.plan(table)?)?, None);
            }
            if let Some(order) = order_by_all::take(subquery) {
                let alias = alias.take();
                return planned(order_by_all::plan(table, order, context)?, alias);
            }
        }
        match table {
            TableFactor::Pivot {
                table,
                aggregate_functions,
                value_column,
                value_source,
                default_on_null,
                alias,
            } => {
                let pivot = pivot::Pivot::new(
                    aggregate_functions,
                    value_column,
                    value_source,
                    default_on_null,
                )?;
                planned(pivot.plan(context.plan(*table)?, context)?, alias)
            }
            TableFactor::Unpivot { table, value, name, columns, null_inclusion, alias } => {
                let unpivot = unpivot::Unpivot { value, name, columns, null_inclusion };
                planned(unpivot.plan(context.plan(*table)?, context)?, alias)
            }
            other => Ok(RelationPlanning::Original(Box::new(other))),
        }
    }
}
