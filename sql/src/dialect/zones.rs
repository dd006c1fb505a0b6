//! `timezone(zone, time)` is `time AT TIME ZONE zone`.

use sqlparser::ast::{Expr, FunctionArg, FunctionArgExpr, FunctionArguments};

pub fn as_operator(expr: &mut Expr) {
    use {FunctionArg::Unnamed, FunctionArgExpr::Expr as Plain};
    if let Expr::Function(call) = expr
        && call.name.to_string().eq_ignore_ascii_case("timezone")
        && let FunctionArguments::List(list) = &call.args
        && let [Unnamed(Plain(zone)), Unnamed(Plain(time))] = &list.args[..]
        && call.over.is_none()
        && call.filter.is_none()
    {
        let (timestamp, time_zone) = (Box::new(time.clone()), Box::new(zone.clone()));
        *expr = Expr::AtTimeZone { timestamp, time_zone };
    }
}
