//! DataFusion names a call by another name of its function, such as `ifnull` for `nvl`, with two copies
//! of its arguments' text. That doubles with each such call around it, so deep ones get the function's own.

use std::ops::ControlFlow;

use datafusion::execution::SessionState;
use datafusion::sql::parser::Statement;
use sqlparser::ast::{Expr, Ident, Spanned, VisitorMut};

use crate::ast::visit_mut;

/// Calls inside so many others keep their names, which show in the name of the column.
const DEPTH: usize = 2;

pub fn rename_deep_calls(statement: &mut Statement, state: &SessionState) {
    let _ = visit_mut(statement, &mut Renamer { state, around: Vec::new() });
}

struct Renamer<'a> {
    state: &'a SessionState,
    /// For each call that the visit is inside, whether it has kept a synonym.
    around: Vec<bool>,
}

impl VisitorMut for Renamer<'_> {
    type Break = ();

    fn pre_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<()> {
        let Expr::Function(call) = expr else { return ControlFlow::Continue(()) };
        let name = call.name.to_string().to_lowercase();
        let scalar = self.state.scalar_functions().get(&name).map(|function| function.name());
        let of_lambda = || Some(self.state.higher_order_functions().get(&name)?.name());
        let own = scalar.or_else(of_lambda).filter(|own| *own != name);
        let is_deep = self.around.iter().filter(|has_synonym| **has_synonym).count() >= DEPTH;
        if let Some(own) = own.filter(|_| is_deep) {
            call.name = Ident::with_span(call.name.span(), own).into();
        }
        self.around.push(own.is_some() && !is_deep);
        ControlFlow::Continue(())
    }

    fn post_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<()> {
        if matches!(expr, Expr::Function(_)) {
            self.around.pop();
        }
        ControlFlow::Continue(())
    }
}
