//! `GROUP BY ALL` groups by each item that has no aggregate and no window. DataFusion's own would group by
//! the windows too, and would not find a key that has an alias inside them.

use std::ops::ControlFlow;

use datafusion::execution::SessionState;
use itertools::Itertools;
use sqlparser::ast::{Expr, GroupByExpr, Query, Select, SelectItem, Visit, Visitor};

use super::order_by_all::{is_single, position};

/// Writes out the keys' positions, where the text shows them.
pub fn rewrite(select: &mut Select, state: &SessionState) {
    let GroupByExpr::All(modifiers) = &select.group_by else { return };
    if modifiers.is_empty() && select.projection.iter().all(is_single) {
        let is_key = |item: &SelectItem| item.visit(&mut Calls { state, depth: 0 }).is_continue();
        let keys = select.projection.iter().positions(is_key).map(position).collect();
        select.group_by = GroupByExpr::Expressions(keys, Vec::new());
    }
}

/// Stops at an aggregate or a window outside any subquery.
struct Calls<'a> {
    state: &'a SessionState,
    depth: usize,
}

impl Visitor for Calls<'_> {
    type Break = ();

    fn pre_visit_query(&mut self, _: &Query) -> ControlFlow<()> {
        self.depth += 1;
        ControlFlow::Continue(())
    }

    fn post_visit_query(&mut self, _: &Query) -> ControlFlow<()> {
        self.depth -= 1;
        ControlFlow::Continue(())
    }

    fn pre_visit_expr(&mut self, expr: &Expr) -> ControlFlow<()> {
        let (Expr::Function(call), 0) = (expr, self.depth) else {
            return ControlFlow::Continue(());
        };
        let name = call.name.0.iter().filter_map(|part| Some(&part.as_ident()?.value)).join(".");
        let aggregates = self.state.aggregate_functions();
        let is_aggregate = [name.to_lowercase(), name].iter().any(|it| aggregates.contains_key(it));
        if is_aggregate || call.over.is_some() {
            return ControlFlow::Break(());
        }
        ControlFlow::Continue(())
    }
}
