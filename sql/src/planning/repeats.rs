//! Lets a `SELECT` have several columns of one name, which DataFusion refuses. The second `id` becomes
//! `id_1`, as it does in a subquery of DuckDB's. Only a statement that has been refused for this is changed.

use std::collections::HashSet;
use std::ops::ControlFlow;

use datafusion::common::{Column, SchemaError};
use datafusion::execution::SessionState;
use datafusion::sql::parser::Statement;
use itertools::Itertools;
use sqlparser::ast::{
    BinaryOperator, Expr, Ident, OrderByExpr, OrderByKind, Query, Select, SelectItem,
    SelectItemQualifiedWildcardKind, SetExpr, Value, VisitorMut,
};

use super::columns::missing;
use crate::ast::{binary, flow, outcome, visit_mut};
use crate::corrections::syntax::stock_name;
use crate::corrections::using::expanded;
use crate::{Error, Result};

/// The start of a name that no column has. The error from planning it lists those that a `*` stands for.
const PROBE: &str = "\0star ";

/// Whether `error` may come from two columns of one name.
pub fn is_possible_cause(error: &Error) -> bool {
    error.iter().any(|error| match error.find_root() {
        Error::Plan(message) => message.contains("require unique expression names"),
        Error::SchemaError(error, _) => !matches!(**error, SchemaError::FieldNotFound { .. }),
        _ => false,
    })
}

pub async fn rename(state: &SessionState, statement: &mut Statement) -> Result<()> {
    let mut probes = 0;
    each_select(statement, |select, _| {
        if select.projection.len() > 1 && select.projection.iter().any(is_star) {
            probes += 1;
            let probe = Expr::Identifier(Ident::with_quote('"', format!("{PROBE}{probes}")));
            let own = select.selection.take().unwrap_or(Expr::value(Value::Boolean(true)));
            select.selection = Some(binary(probe, &BinaryOperator::And, own));
        }
        Ok(())
    })?;
    // A subquery is planned before the query around it, and so has its final names by then.
    for _ in 0..probes {
        each_select(statement, rename_items)?;
        let Err(error) = state.statement_to_plan(statement.clone()).await else { break };
        let Some((probe, columns)) = missing(&error).find(|(it, _)| it.name.starts_with(PROBE))
        else {
            return Err(error);
        };
        each_select(statement, |select, _| answer(select, &probe.name, columns))?;
    }
    each_select(statement, rename_items)
}

fn is_star(item: &SelectItem) -> bool {
    matches!(item, SelectItem::Wildcard(_) | SelectItem::QualifiedWildcard(..))
}

/// If `select` has the probe, takes that out and writes out each `*`.
fn answer(select: &mut Select, probe: &str, columns: &[Column]) -> Result<()> {
    let Some(Expr::BinaryOp { left, right, .. }) = &select.selection else { return Ok(()) };
    if !matches!(&**left, Expr::Identifier(name) if name.value == probe) {
        return Ok(());
    }
    select.selection = Some(Expr::clone(right));
    for item in std::mem::take(&mut select.projection) {
        let items = match &item {
            SelectItem::Wildcard(star) if star.opt_rename.is_none() => expanded(star, columns)?,
            SelectItem::QualifiedWildcard(
                SelectItemQualifiedWildcardKind::ObjectName(table),
                star,
            ) if star.opt_rename.is_none() => {
                let table = table.0.last().and_then(|part| part.as_ident());
                let is_of_table = |column: &&Column| {
                    let names = column.relation.as_ref().zip(table);
                    names.is_some_and(|(own, table)| own.table().eq_ignore_ascii_case(&table.value))
                };
                expanded(star, &columns.iter().filter(is_of_table).cloned().collect_vec())?
            }
            _ => Vec::new(),
        };
        select.projection.extend(if items.is_empty() { vec![item] } else { items });
    }
    Ok(())
}

/// The name that an item has been given, or has from its column.
fn name_of(item: &SelectItem) -> Option<&Ident> {
    match item {
        SelectItem::ExprWithAlias { alias: name, .. }
        | SelectItem::UnnamedExpr(Expr::Identifier(name)) => Some(name),
        SelectItem::UnnamedExpr(Expr::CompoundIdentifier(parts)) => parts.last(),
        _ => None,
    }
}

fn set_name(item: &mut SelectItem, alias: Ident) {
    if let SelectItem::UnnamedExpr(expr) | SelectItem::ExprWithAlias { expr, .. } = item {
        *item = SelectItem::ExprWithAlias { expr: expr.clone(), alias };
    }
}

/// DataFusion gives `x` and `CAST(x AS INT)` one name, so such an expression is named by its text.
pub fn name_casts(statement: &mut Statement) -> Result<()> {
    each_select(statement, |select, _| {
        name_by_text(&mut select.projection);
        Ok(())
    })
}

fn name_by_text(items: &mut [SelectItem]) {
    let stock = |item: &SelectItem| match item {
        SelectItem::UnnamedExpr(expr) => Some(stock_name(expr).replace('"', "")),
        _ => None,
    };
    let counts = items.iter().filter_map(stock).counts();
    for item in items.iter_mut() {
        // A subquery has the name of its own column.
        let is_subquery = matches!(item, SelectItem::UnnamedExpr(Expr::Subquery(_)));
        let is_repeated = stock(item).is_some_and(|name| counts[&name] > 1);
        if name_of(item).is_none() && (is_repeated || is_subquery) {
            set_name(item, Ident::with_quote('"', item.to_string()));
        }
    }
}

fn rename_items(select: &mut Select, order: &mut [OrderByExpr]) -> Result<()> {
    let items = &mut select.projection;
    if items.iter().any(is_star) {
        return Ok(());
    }
    name_by_text(items);
    let key = |name: &Ident| name.value.to_lowercase();
    let mut taken = HashSet::<_>::from_iter(items.iter().filter_map(name_of).map(key));
    let mut seen = HashSet::new();
    for item in items {
        let Some(name) = name_of(item).filter(|name| !seen.insert(key(name))).cloned() else {
            continue;
        };
        let numbered = |number| Ident { value: format!("{}_{number}", name.value), ..name.clone() };
        let Some(new) = (1..).map(numbered).find(|new| taken.insert(key(new))) else { continue };
        // In `ORDER BY`, an alias comes before a column of the same name.
        for sorted in order.iter_mut().filter(|_| matches!(item, SelectItem::ExprWithAlias { .. }))
        {
            if matches!(&sorted.expr, Expr::Identifier(word) if key(word) == key(&name)) {
                sorted.expr = Expr::Identifier(new.clone());
            }
        }
        set_name(item, new);
    }
    Ok(())
}

/// Calls `change` with each `SELECT` and its `ORDER BY`.
fn each_select(
    statement: &mut Statement,
    change: impl FnMut(&mut Select, &mut [OrderByExpr]) -> Result<()>,
) -> Result<()> {
    struct Queries<F>(F);
    impl<F: FnMut(&mut Select, &mut [OrderByExpr]) -> Result<()>> Queries<F> {
        fn change(&mut self, body: &mut SetExpr, order: &mut [OrderByExpr]) -> Result<()> {
            match body {
                SetExpr::Select(select) => self.0(select, order),
                SetExpr::SetOperation { left, right, .. } => {
                    self.change(left, &mut []).and_then(|()| self.change(right, &mut []))
                }
                _ => Ok(()),
            }
        }
    }
    impl<F: FnMut(&mut Select, &mut [OrderByExpr]) -> Result<()>> VisitorMut for Queries<F> {
        type Break = Error;

        fn post_visit_query(&mut self, query: &mut Query) -> ControlFlow<Error> {
            let order = match query.order_by.as_mut().map(|order| &mut order.kind) {
                Some(OrderByKind::Expressions(keys)) => &mut keys[..],
                _ => &mut [],
            };
            flow(self.change(&mut query.body, order))
        }
    }

    outcome(visit_mut(statement, &mut Queries(change)))
}
