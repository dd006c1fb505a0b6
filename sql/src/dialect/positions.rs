//! Two places where DataFusion does not find an item of the `SELECT`: by its position in a grouping set, and
//! by its expression in the `ORDER BY` of a `SELECT DISTINCT`.

use sqlparser::ast::{
    Distinct, Expr, GroupByExpr, OrderBy, OrderByKind, Query, Select, SelectItem, Value,
};

use super::order_by_all::position;

/// The expressions of the first items, up to any `*`.
fn known(items: &[SelectItem]) -> impl Iterator<Item = &Expr> {
    items.iter().map_while(|item| match item {
        SelectItem::UnnamedExpr(expr) | SelectItem::ExprWithAlias { expr, .. } => Some(expr),
        _ => None,
    })
}

/// Writes out the items that `GROUP BY ROLLUP (1, 2)` names.
pub fn in_grouping_sets(select: &mut Select) {
    let GroupByExpr::Expressions(keys, _) = &mut select.group_by else { return };
    for key in keys {
        let (Expr::Rollup(sets) | Expr::Cube(sets) | Expr::GroupingSets(sets)) = key else {
            continue;
        };
        for member in sets.iter_mut().flatten() {
            if let Some(item) = index(member).and_then(|at| known(&select.projection).nth(at)) {
                *member = item.clone();
            }
        }
    }
}

/// The inverse of [`position`].
fn index(expr: &Expr) -> Option<usize> {
    let Expr::Value(value) = expr else { return None };
    let Value::Number(digits, _) = &value.value else { return None };
    digits.parse::<usize>().ok()?.checked_sub(1)
}

/// Puts a position in place of the sort key in `SELECT DISTINCT year(ts) ... ORDER BY year(ts)`.
pub fn in_order_of_distinct(query: &mut Query) {
    let (
        Some(Select { distinct: Some(Distinct::Distinct), projection, .. }),
        Some(OrderBy { kind: OrderByKind::Expressions(keys), .. }),
    ) = (query.body.as_select(), &mut query.order_by)
    else {
        return;
    };
    // A bare name may be an alias, and a number is a position already.
    for key in
        keys.iter_mut().filter(|key| !matches!(key.expr, Expr::Identifier(_) | Expr::Value(_)))
    {
        if let Some(index) = known(projection).position(|item| *item == key.expr) {
            key.expr = position(index);
        }
    }
}
