//! DuckDB's syntax that DataFusion lacks. Each construct has a module, and passes through up to three steps:
//!
//! 1. What sqlparser cannot parse is respelt as something that it can ([`rewrite_tokens`]), unless a hook of
//!    the [`Grammar`] can read it.
//! 2. The syntax tree is rearranged, so that the construct is one table of a `FROM` ([`rewrite`]).
//! 3. [`Tables`] plans that table with DataFusion's own nodes.

mod asof;
mod from;
mod grammar;
mod lambdas;
mod order_by_all;
mod pivot;
mod sample;
mod summarize;
mod tokens;
mod unnest;
mod unpivot;

use std::ops::ControlFlow;

use datafusion::logical_expr::planner::{
    PlannedRelation, RelationPlanner, RelationPlannerContext, RelationPlanning,
};
use datafusion::sql::parser::Statement;
use sqlparser::ast::{
    self, BinaryOperator, Expr, Query, Select, TableFactor, UpdateTableFromKind, Value, VisitorMut,
};
use sqlparser::tokenizer::TokenWithSpan;

pub use grammar::Grammar;

use crate::Result;
use crate::ast::{binary, visit_mut};

pub fn rewrite_tokens(tokens: &mut Vec<TokenWithSpan>) -> Result<()> {
    let rewrites = [asof::respell, pivot::respell, sample::respell, summarize::respell];
    tokens::rewrite(tokens, &rewrites)
}

pub fn rewrite(statement: &mut Statement) {
    let _ = visit_mut(statement, &mut Rewriter);
}

/// It changes a node after its parts, and so never meets what it has made.
struct Rewriter;

impl VisitorMut for Rewriter {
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
        ControlFlow::Continue(())
    }

    fn post_visit_select(&mut self, select: &mut Select) -> ControlFlow<()> {
        from::arrange(&mut select.from);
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
        quote_interval(expr);
        ControlFlow::Continue(())
    }
}

/// A window's frame takes an interval's length only in quotes, and nothing takes one that is computed.
/// So `INTERVAL 3 DAY` becomes `INTERVAL '3' DAY`, and `INTERVAL (n) DAY` becomes `(n) * INTERVAL '1' DAY`.
fn quote_interval(expr: &mut Expr) {
    let Expr::Interval(interval) = expr else { return };
    let quoted = |length: &str| Expr::value(Value::SingleQuotedString(length.to_owned()));
    match &*interval.value {
        Expr::Value(length) if let Value::Number(length, false) = &length.value => {
            *interval.value = quoted(length);
        }
        Expr::Nested(_) if interval.leading_field.is_some() => {
            let factor = std::mem::replace(&mut *interval.value, quoted("1"));
            *expr = binary(factor, &BinaryOperator::Multiply, expr.clone());
        }
        _ => {}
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
