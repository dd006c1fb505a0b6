//! Calls and subqueries in places where they have no meaning. DataFusion would find most of them only
//! when it runs the plan, and answer with a dump of their syntax tree.

use std::ops::ControlFlow;

use datafusion::common::plan_datafusion_err;
use datafusion::execution::SessionState;
use datafusion::sql::parser::Statement as DataFusionStatement;
use sqlparser::ast::{
    Expr, Query, Select, Statement, TableFactor, Visit, Visitor, visit_expressions,
};

use crate::ast::{outcome, visit};
use crate::{Error, Result};

pub fn check(statement: &DataFusionStatement, state: &SessionState) -> Result<()> {
    outcome(visit(statement, &mut Clauses(state)))
}

/// Visits the clauses that are computed for each row.
struct Clauses<'a>(&'a SessionState);

impl Clauses<'_> {
    fn check(
        &self,
        clause: &'static str,
        node: &impl Visit,
        aggregates: Aggregates,
    ) -> ControlFlow<Error> {
        node.visit(&mut Calls { state: self.0, clause, aggregates, depth: 0 })
    }
}

impl Visitor for Clauses<'_> {
    type Break = Error;

    fn pre_visit_statement(&mut self, statement: &Statement) -> ControlFlow<Error> {
        match statement {
            Statement::Update(update) => {
                self.check("SET", &update.assignments, Aggregates::Refused)?;
                self.check("WHERE", &update.selection, Aggregates::Refused)
            }
            Statement::Delete(delete) => {
                self.check("WHERE", &delete.selection, Aggregates::Refused)
            }
            _ => ControlFlow::Continue(()),
        }
    }

    fn pre_visit_select(&mut self, select: &Select) -> ControlFlow<Error> {
        self.check("FROM", &select.from, Aggregates::Refused)?;
        self.check("WHERE", &select.selection, Aggregates::LeftToDataFusion)?;
        self.check("GROUP BY", &select.group_by, Aggregates::LeftToDataFusion)?;
        self.check("HAVING", &select.having, Aggregates::LeftToDataFusion)
    }

    fn pre_visit_query(&mut self, query: &Query) -> ControlFlow<Error> {
        let is_subquery = |expr: &Expr| {
            if matches!(expr, Expr::Subquery(_)) {
                ControlFlow::Break(())
            } else {
                ControlFlow::Continue(())
            }
        };
        visit_expressions(&query.limit_clause, is_subquery)
            .map_break(|()| plan_datafusion_err!("LIMIT and OFFSET take constants, not subqueries"))
    }
}

#[derive(PartialEq)]
enum Aggregates {
    Refused,
    LeftToDataFusion,
}

/// Visits the calls of one clause, but not those of its subqueries and pivots.
struct Calls<'a> {
    state: &'a SessionState,
    clause: &'static str,
    aggregates: Aggregates,
    depth: usize,
}

impl Visitor for Calls<'_> {
    type Break = Error;

    fn pre_visit_query(&mut self, _: &Query) -> ControlFlow<Error> {
        self.depth += 1;
        ControlFlow::Continue(())
    }

    fn post_visit_query(&mut self, _: &Query) -> ControlFlow<Error> {
        self.depth -= 1;
        ControlFlow::Continue(())
    }

    fn pre_visit_table_factor(&mut self, table: &TableFactor) -> ControlFlow<Error> {
        self.depth += usize::from(matches!(table, TableFactor::Pivot { .. }));
        ControlFlow::Continue(())
    }

    fn post_visit_table_factor(&mut self, table: &TableFactor) -> ControlFlow<Error> {
        self.depth -= usize::from(matches!(table, TableFactor::Pivot { .. }));
        ControlFlow::Continue(())
    }

    fn pre_visit_expr(&mut self, expr: &Expr) -> ControlFlow<Error> {
        let (Expr::Function(call), 0) = (expr, self.depth) else {
            return ControlFlow::Continue(());
        };
        let (name, clause) = (call.name.to_string().to_lowercase(), self.clause);
        if call.over.is_some() {
            return ControlFlow::Break(plan_datafusion_err!(
                "the window function {name} cannot be in {clause}; use QUALIFY or a subquery"
            ));
        }
        if self.aggregates == Aggregates::Refused
            && self.state.aggregate_functions().contains_key(&name)
        {
            return ControlFlow::Break(plan_datafusion_err!(
                "the aggregate {name} cannot be in {clause}; use a subquery"
            ));
        }
        ControlFlow::Continue(())
    }
}
