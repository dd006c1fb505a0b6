//! An `IN` list with a `CASE` among its items. DataFusion tries the items on no rows to see whether they are
//! constants, and a `CASE` then gives the constant of a branch that no row may ever take.

use std::sync::LazyLock;

use datafusion::logical_expr::Expr;
use lanesql_engine::own::{Nulls, OwnScalar};

use super::canonical::CANONICAL;
use super::expressions::{Function, Scope, is_constant};
use crate::Result;

/// Its argument. Like all of lanesql's own functions, it gives no value for no rows.
pub static VARYING: Function =
    LazyLock::new(|| OwnScalar::udf("varying", 0, Nulls::Strict, |call| Ok(call.args[0].clone())));

/// Functions such as `coalesce` become a `CASE` later, so any item that is computed from columns is at risk.
pub fn varying_items(expr: &Expr, _: &Scope) -> Result<Option<Expr>> {
    let Expr::InList(test) = expr else { return Ok(None) };
    let is_at_risk = |item: &Expr| match item {
        Expr::Column(_) | Expr::Placeholder(_) | Expr::ScalarSubquery(_) => false,
        Expr::ScalarFunction(call) if call.func == *VARYING || call.func == *CANONICAL => false,
        _ => !is_constant(item),
    };
    if !test.list.iter().any(is_at_risk) {
        return Ok(None);
    }
    let mut test = test.clone();
    for item in test.list.iter_mut().filter(|item| is_at_risk(item)) {
        *item = VARYING.call(vec![std::mem::take(item)]);
    }
    Ok(Some(Expr::InList(test)))
}
