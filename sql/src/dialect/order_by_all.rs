//! `ORDER BY ALL` sorts by each column of the result, from left to right.

use datafusion::logical_expr::planner::RelationPlannerContext;
use datafusion::logical_expr::{LogicalPlan, LogicalPlanBuilder};
use datafusion::sql::planner::NullOrdering;
use sqlparser::ast::{
    Expr, OrderBy, OrderByExpr, OrderByKind, OrderByOptions, Query, SelectItem, TableFactor,
    TableWithJoins, Value,
};

use crate::Result;
use crate::ast::query_of;
use crate::corrections::expressions::columns_of;

/// Writes out the columns' positions. Where the text does not show how many there are, the sort is left to
/// [`plan`], in a subquery that has nothing after it.
pub fn rewrite(query: &mut Query) {
    let Some(OrderBy { kind: kind @ OrderByKind::All(_), .. }) = &mut query.order_by else {
        return;
    };
    let items = query.body.as_select().map(|select| &select.projection);
    if let (Some(items), OrderByKind::All(options)) = (items, &*kind)
        && items.iter().all(is_single)
    {
        let key = |index| OrderByExpr { expr: position(index), options: *options, with_fill: None };
        *kind = OrderByKind::Expressions((0..items.len()).map(key).collect());
        return;
    }
    let mut subquery = query_of(Vec::new(), Vec::new());
    std::mem::swap(&mut subquery.body, &mut query.body);
    subquery.order_by = query.order_by.take();
    let relation = TableFactor::Derived { lateral: false, subquery, alias: None, sample: None };
    let from = vec![TableWithJoins { relation, joins: Vec::new() }];
    query.body = query_of(vec![SelectItem::Wildcard(Default::default())], from).body;
}

/// Whether it is one column, unlike a `*`.
pub fn is_single(item: &SelectItem) -> bool {
    matches!(item, SelectItem::UnnamedExpr(_) | SelectItem::ExprWithAlias { .. })
}

/// The number by which a clause names the item at `index`.
pub fn position(index: usize) -> Expr {
    Expr::value(Value::Number((index + 1).to_string(), false))
}

/// Takes the order from a subquery that [`rewrite`] has made.
pub fn take(query: &mut Query) -> Option<OrderByOptions> {
    match query.order_by {
        Some(OrderBy { kind: OrderByKind::All(options), .. }) if query.limit_clause.is_none() => {
            query.order_by = None;
            Some(options)
        }
        _ => None,
    }
}

pub fn plan(
    table: TableFactor,
    order: OrderByOptions,
    context: &mut dyn RelationPlannerContext,
) -> Result<LogicalPlan> {
    let (rows, ascends) = (context.plan(table)?, order.asc.unwrap_or(true));
    let usual = &context.context_provider().options().sql_parser.default_null_ordering;
    let usual = NullOrdering::from(usual.as_str());
    let nulls_first = order.nulls_first.unwrap_or(usual.nulls_first(ascends));
    let keys = columns_of(&rows).into_iter().map(|column| column.sort(ascends, nulls_first));
    LogicalPlanBuilder::from(rows).sort(keys)?.build()
}
