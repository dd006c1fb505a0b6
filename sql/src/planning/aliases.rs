//! Lets a `SELECT` use an alias again, in its later items and in its `WHERE`.
//!
//! A column of that name comes first, and only DataFusion knows whether there is one. So a name is
//! [marked](mark) once it has been reported missing, and then replaced by what the alias stands for.

use std::collections::{HashMap, HashSet};
use std::ops::ControlFlow;

use datafusion::common::plan_err;
use datafusion::execution::SessionState;
use datafusion::logical_expr::Volatility;
use datafusion::sql::parser::Statement;
use sqlparser::ast::{
    Expr, Ident, Select, SelectItem, Visit, VisitMut, Visitor, VisitorMut, visit_expressions_mut,
};
use sqlparser::tokenizer::{Location, Token};

use super::scopes::names_in;
use crate::ast::{flow, outcome, visit, visit_mut};
use crate::{Error, Result};

const MARK: &str = "\0alias ";

/// The most operators that an alias may stand for, and their depth. Both grow with each alias in a chain.
const OPERATORS: usize = 10_000;
const DEPTH: usize = 200;

pub fn mark(name: &str) -> Token {
    Token::make_word(&format!("{MARK}{name}"), Some('"'))
}

/// The places of the names that an alias is in scope for.
pub fn possible_uses(statement: &Statement, state: &SessionState) -> HashSet<Location> {
    struct Selects<'a>(&'a SessionState, HashSet<Location>);
    impl Selects<'_> {
        fn add(&mut self, clause: &impl Visit, aliases: &HashSet<String>) {
            let names = names_in(clause, self.0).into_iter();
            let uses = names.filter(|(name, _)| aliases.contains(&key(name.trim_matches('"'))));
            self.1.extend(uses.map(|(_, place)| place));
        }
    }
    impl Visitor for Selects<'_> {
        type Break = ();

        fn pre_visit_select(&mut self, select: &Select) -> ControlFlow<()> {
            let mut aliases = HashSet::new();
            for item in &select.projection {
                self.add(item, &aliases);
                if let SelectItem::ExprWithAlias { alias, .. } = item {
                    aliases.insert(key(&alias.value));
                }
            }
            self.add(&select.selection, &aliases);
            ControlFlow::Continue(())
        }
    }

    let mut selects = Selects(state, HashSet::new());
    let _ = visit(statement, &mut selects);
    selects.1
}

fn key(name: &str) -> String {
    name.to_lowercase()
}

/// Replaces each marked name.
pub fn inline(statement: &mut Statement, state: &SessionState) -> Result<()> {
    outcome(visit_mut(statement, &mut Inliner(state)))
}

struct Inliner<'a>(&'a SessionState);

impl Inliner<'_> {
    /// Says whether `clause` had a marked name.
    fn replace(&self, clause: &mut impl VisitMut, aliases: &HashMap<String, Expr>) -> Result<bool> {
        let mut has_replaced = false;
        outcome(visit_expressions_mut(clause, |part| {
            if let Expr::Identifier(word) = part
                && let Some(name) = word.value.strip_prefix(MARK)
                && let Some(value) = aliases.get(&key(name))
            {
                let mut check = Check { state: self.0, name, operators: 0, depth: 0 };
                Visit::visit(value, &mut check)?;
                (*part, has_replaced) = (Expr::Nested(Box::new(value.clone())), true);
            }
            ControlFlow::Continue(())
        }))?;
        Ok(has_replaced)
    }

    fn inline(&self, select: &mut Select) -> Result<()> {
        let mut aliases = HashMap::new();
        for item in &mut select.projection {
            match item {
                SelectItem::ExprWithAlias { expr, alias } => {
                    self.replace(expr, &aliases)?;
                    aliases.insert(key(&alias.value), expr.clone());
                }
                SelectItem::UnnamedExpr(expr) => {
                    let written = unmarked(expr);
                    if self.replace(expr, &aliases)? {
                        let (expr, alias) = (expr.clone(), Ident::with_quote('"', written));
                        *item = SelectItem::ExprWithAlias { expr, alias };
                    }
                }
                star => _ = self.replace(star, &aliases)?,
            }
        }
        self.replace(&mut select.selection, &aliases).map(drop)
    }
}

/// The text of `expr` as it was before any name was marked.
fn unmarked(expr: &Expr) -> String {
    let mut expr = expr.clone();
    let _ = visit_expressions_mut(&mut expr, |part| {
        if let Expr::Identifier(word) = part
            && let Some(name) = word.value.strip_prefix(MARK)
        {
            *word = Ident::new(name);
        }
        ControlFlow::<()>::Continue(())
    });
    expr.to_string()
}

impl VisitorMut for Inliner<'_> {
    type Break = Error;

    fn post_visit_select(&mut self, select: &mut Select) -> ControlFlow<Error> {
        flow(self.inline(select))
    }
}

/// Refuses to copy what the alias `name` stands for if that is large, or would have another value.
struct Check<'a> {
    state: &'a SessionState,
    name: &'a str,
    operators: usize,
    depth: usize,
}

impl Visitor for Check<'_> {
    type Break = Error;

    fn pre_visit_expr(&mut self, expr: &Expr) -> ControlFlow<Error> {
        let name = self.name;
        (self.operators, self.depth) = (self.operators + 1, self.depth + 1);
        if self.operators > OPERATORS || self.depth > DEPTH {
            return flow(plan_err!(
                "{name} is too large to be used again in its SELECT; use a subquery"
            ));
        }
        if let Expr::Function(call) = expr
            && let Some(function) = self.state.scalar_functions().get(&key(&call.name.to_string()))
            && function.signature().volatility == Volatility::Volatile
        {
            return flow(plan_err!(
                "{name} cannot be used again in its SELECT, since {call} would give another value; use a subquery"
            ));
        }
        ControlFlow::Continue(())
    }

    fn post_visit_expr(&mut self, _: &Expr) -> ControlFlow<Error> {
        self.depth -= 1;
        ControlFlow::Continue(())
    }
}
