//! Finds the names in a statement that must all mean the same column.

use std::collections::HashMap;
use std::ops::ControlFlow;

use datafusion::execution::SessionState;
use datafusion::sql::parser::Statement;
use sqlparser::ast::{Expr, Ident, Query, Select, SetExpr, Visit, Visitor};
use sqlparser::tokenizer::Location;

use crate::ast::visit;

/// Groups of places. Those of a group have one name, which is looked up in the input of one `SELECT`.
pub fn namesakes(statement: &Statement, state: &SessionState) -> Vec<Vec<Location>> {
    let mut selects = Selects { state, groups: HashMap::new() };
    let _ = visit(statement, &mut selects);
    selects.groups.into_values().collect()
}

/// The names of columns in `clause`, outside its subqueries and lambdas, with their places.
pub fn names_in(clause: &impl Visit, state: &SessionState) -> Vec<(String, Location)> {
    let mut names = Names { state, scopes: 0, aggregates: 1, found: Vec::new() };
    let _ = clause.visit(&mut names);
    names.found
}

struct Selects<'a> {
    state: &'a SessionState,
    /// By where the `SELECT` is, and the name.
    groups: HashMap<(Location, String), Vec<Location>>,
}

impl Selects<'_> {
    /// In a clause that `sees_aliases`, only a qualified name or an aggregate's argument is sure to be of the input.
    fn add(&mut self, select: &Select, clause: &impl Visit, sees_aliases: bool) {
        let aggregates = usize::from(!sees_aliases);
        let mut names = Names { state: self.state, scopes: 0, aggregates, found: Vec::new() };
        let _ = clause.visit(&mut names);
        for (name, place) in names.found {
            self.groups.entry((select.select_token.0.span.start, name)).or_default().push(place);
        }
    }
}

impl Visitor for Selects<'_> {
    type Break = ();

    fn pre_visit_select(&mut self, select: &Select) -> ControlFlow<()> {
        self.add(select, &select.projection, false);
        self.add(select, &select.selection, false);
        self.add(select, &select.group_by, false);
        self.add(select, &select.having, true);
        self.add(select, &select.qualify, true);
        ControlFlow::Continue(())
    }

    fn pre_visit_query(&mut self, query: &Query) -> ControlFlow<()> {
        if let SetExpr::Select(select) = &*query.body {
            self.add(select, &query.order_by, true);
        }
        ControlFlow::Continue(())
    }
}

struct Names<'a> {
    state: &'a SessionState,
    /// The subqueries and lambdas, and the aggregates, that the visit is inside.
    scopes: usize,
    aggregates: usize,
    found: Vec<(String, Location)>,
}

impl Names<'_> {
    fn depth_for(&mut self, expression: &Expr) -> Option<&mut usize> {
        let is_aggregate = |name: String| self.state.aggregate_functions().contains_key(&name);
        match expression {
            Expr::Lambda(_) => Some(&mut self.scopes),
            Expr::Function(call)
                if call.over.is_none() && is_aggregate(call.name.to_string().to_lowercase()) =>
            {
                Some(&mut self.aggregates)
            }
            _ => None,
        }
    }
}

impl Visitor for Names<'_> {
    type Break = ();

    fn pre_visit_query(&mut self, _: &Query) -> ControlFlow<()> {
        self.scopes += 1;
        ControlFlow::Continue(())
    }

    fn post_visit_query(&mut self, _: &Query) -> ControlFlow<()> {
        self.scopes -= 1;
        ControlFlow::Continue(())
    }

    fn pre_visit_expr(&mut self, expression: &Expr) -> ControlFlow<()> {
        self.depth_for(expression).into_iter().for_each(|depth| *depth += 1);
        let words = match expression {
            Expr::Identifier(word) => std::slice::from_ref(word),
            Expr::CompoundIdentifier(words) => words,
            _ => &[][..],
        };
        let is_of_input = self.aggregates > 0 || words.len() > 1;
        if let Some(last) = words.last().filter(|_| self.scopes == 0 && is_of_input) {
            let normalizes = self.state.config_options().sql_parser.enable_ident_normalization;
            let spelling = |word: &Ident| match word.quote_style {
                None if normalizes => word.value.to_lowercase(),
                _ => word.to_string(),
            };
            self.found.push((itertools::join(words.iter().map(spelling), "."), last.span.start));
        }
        ControlFlow::Continue(())
    }

    fn post_visit_expr(&mut self, expression: &Expr) -> ControlFlow<()> {
        self.depth_for(expression).into_iter().for_each(|depth| *depth -= 1);
        ControlFlow::Continue(())
    }
}
