//! SQL that sqlparser misreads, or that DataFusion parses and then ignores. Each form is given its
//! meaning, or refused by name.

mod namesakes;
mod precedence;
mod refusals;
mod rows;
mod tokens;
mod windows;

use std::ops::ControlFlow;

use datafusion::execution::SessionState;
use datafusion::sql::parser::Statement;
use sqlparser::ast::{
    self, Expr, GroupByExpr, GroupByWithModifier, Ident, Select, Set, VisitorMut,
};

pub use namesakes::NamedCasts;
pub use tokens::correct_tokens;

use crate::ast::{flow, outcome, visit_mut};
use crate::{Error, Result};

pub fn correct(statement: &mut Statement, state: &SessionState) -> Result<()> {
    outcome(visit_mut(statement, &mut Corrector(state)))?;
    refusals::check(statement, state)
}

struct Corrector<'a>(&'a SessionState);

impl VisitorMut for Corrector<'_> {
    type Break = Error;

    fn pre_visit_statement(&mut self, statement: &mut ast::Statement) -> ControlFlow<Error> {
        if let ast::Statement::Set(set) = statement
            && let Set::SetTimeZone { local: false, value } = set
        {
            let (variable, values) = (Ident::new("timezone").into(), vec![value.clone()]);
            *set = Set::SingleAssignment { scope: None, hivevar: false, variable, values };
        }
        ControlFlow::Continue(())
    }

    fn post_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<Error> {
        precedence::correct(expr);
        flow(rows::compare_by_columns(expr))
    }

    fn post_visit_select(&mut self, select: &mut Select) -> ControlFlow<Error> {
        apply_modifier(&mut select.group_by);
        namesakes::tell_apart(select, |name| self.0.aggregate_functions().contains_key(name));
        flow(windows::inherit(select))
    }
}

/// `GROUP BY a, b WITH ROLLUP` is `GROUP BY ROLLUP (a, b)`.
fn apply_modifier(group_by: &mut GroupByExpr) {
    let GroupByExpr::Expressions(keys, modifiers) = group_by else { return };
    let sets = match modifiers[..] {
        [GroupByWithModifier::Rollup] => Expr::Rollup,
        [GroupByWithModifier::Cube] => Expr::Cube,
        _ => return,
    };
    *keys = vec![sets(keys.drain(..).map(|key| vec![key]).collect())];
    modifiers.clear();
}
