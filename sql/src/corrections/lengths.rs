//! `lpad` and `rpad` give an empty string for a negative length. DataFusion's can panic instead.

use datafusion::common::ScalarValue;
use datafusion::logical_expr::{Expr, lit, when};

use super::expressions::{Scope, stock_call};
use crate::Result;

pub fn never_negative(expr: &Expr, _: &Scope) -> Result<Option<Expr>> {
    let (Expr::ScalarFunction(call), Some(("lpad" | "rpad", [_, length, ..]))) =
        (expr, stock_call(expr))
    else {
        return Ok(None);
    };
    let bounded =
        |length: &Expr| when(length.clone().lt(lit(0_i64)), lit(0_i64)).otherwise(length.clone());
    let is_bounded = matches!(length, Expr::Case(case)
        if case.else_expr.as_deref().is_some_and(|own| bounded(own).is_ok_and(|again| again == *length)));
    if is_bounded || matches!(length.as_literal(), Some(ScalarValue::Int64(Some(0..)))) {
        return Ok(None);
    }
    let mut call = call.clone();
    call.args[1] = bounded(length)?;
    Ok(Some(Expr::ScalarFunction(call)))
}
