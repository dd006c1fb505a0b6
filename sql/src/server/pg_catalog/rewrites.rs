//! Simplifies the catalog queries that DataFusion cannot plan as they are.
//!
//! Tools ask for a table's indexes, defaults, sequences and collations along with its columns. lanesql has none, so the
//! parts of a query that read those give no rows, whatever else they call.

use std::ops::ControlFlow;

use itertools::Itertools;
use sqlparser::ast::{
    Expr, GroupByExpr, Ident, JoinOperator, Query, Select, SelectItem, SetExpr, TableFactor, Value,
    visit_expressions_mut,
};

use crate::ast::call;

const EMPTY_TABLES: [&str; 4] = ["pg_attrdef", "pg_collation", "pg_index", "pg_sequence"];

/// The column of `pg_class` that has a table's options of storage. The library leaves it out.
const OPTIONS: &str = "reloptions";

pub fn simplify(query: &mut Query) {
    if let SetExpr::Select(select) = &mut *query.body {
        for (position, item) in select.projection.iter_mut().enumerate() {
            if item.to_string().rsplit('.').next() == Some(OPTIONS) {
                *item = null_of_its_name((position, item));
            }
        }
    }
    let _ = visit_expressions_mut(query, |expr| {
        simplify_part(expr);
        ControlFlow::<()>::Continue(())
    });
    if is_empty(query)
        && let SetExpr::Select(select) = &mut *query.body
    {
        select.projection = select.projection.iter().enumerate().map(null_of_its_name).collect();
        (select.from, select.selection) = (Vec::new(), Some(Expr::value(Value::Boolean(false))));
        (select.group_by, select.having) = (GroupByExpr::Expressions(Vec::new(), Vec::new()), None);
        query.order_by = None;
    }
}

fn simplify_part(expr: &mut Expr) {
    let null = Expr::value(Value::Null);
    match expr {
        Expr::Subquery(query) if is_empty(query) => *expr = null,
        Expr::Case { conditions, else_result, .. }
            if conditions
                .iter()
                .map(|when| &when.result)
                .chain(else_result.as_deref())
                .all(|it| *it == null) =>
        {
            *expr = null;
        }
        // DataFusion's only escape is the backslash.
        Expr::Like { pattern, escape_char, .. } if let Some(escape) = escape_char.clone() => {
            *escape_char = None;
            let backslash = Expr::value(Value::SingleQuotedString("\\".to_owned()));
            **pattern =
                call("replace".into(), vec![Expr::clone(pattern), Expr::Value(escape), backslash]);
        }
        _ => {}
    }
}

fn is_empty(query: &Query) -> bool {
    let SetExpr::Select(select) = &*query.body else { return false };
    let mut inner_tables = select.from.iter().flat_map(|from| {
        let is_inner = |join| matches!(join, &JoinOperator::Join(_) | &JoinOperator::Inner(_));
        let joined = from.joins.iter().filter(move |join| is_inner(&join.join_operator));
        [&from.relation].into_iter().chain(joined.map(|join| &join.relation))
    });
    let is_empty_table = |table: &TableFactor| match table {
        TableFactor::Table { name, .. } => {
            name.0.last().is_some_and(|last| EMPTY_TABLES.contains(&last.to_string().as_str()))
        }
        TableFactor::Derived { subquery, .. } => is_empty(subquery),
        _ => false,
    };
    !gives_rows_of_none(select) && inner_tables.any(is_empty_table)
}

/// Whether it may have rows although its first table has none.
fn gives_rows_of_none(select: &Select) -> bool {
    use JoinOperator::{FullOuter, Right, RightOuter};
    let mut joins = select.from.iter().flat_map(|from| &from.joins);
    joins.any(|join| matches!(join.join_operator, FullOuter(_) | Right(_) | RightOuter(_)))
        || select.projection.iter().join(" ").to_lowercase().contains("count(")
}

fn null_of_its_name((position, item): (usize, &SelectItem)) -> SelectItem {
    let alias = match item {
        SelectItem::ExprWithAlias { alias, .. }
        | SelectItem::UnnamedExpr(Expr::Identifier(alias)) => alias.clone(),
        SelectItem::UnnamedExpr(Expr::CompoundIdentifier(parts)) if let [.., last] = &parts[..] => {
            last.clone()
        }
        _ => Ident::new(format!("column_{position}")),
    };
    SelectItem::ExprWithAlias { expr: Expr::value(Value::Null), alias }
}
