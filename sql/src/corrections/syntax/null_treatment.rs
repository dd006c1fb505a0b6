//! In `last_value(abs(x) IGNORE NULLS)`, sqlparser takes the last two words for a part of the inner call.

use sqlparser::ast::{
    Expr, Function, FunctionArg, FunctionArgExpr, FunctionArguments, NullTreatment,
};

/// The functions whose result the words change.
const TAKERS: [&str; 8] =
    ["first_value", "last_value", "nth_value", "lag", "lead", "first", "last", "array_agg"];

pub fn lift(call: &mut Function) {
    if let FunctionArguments::List(list) = &mut call.args
        && let Some(FunctionArg::Unnamed(FunctionArgExpr::Expr(last))) = list.args.last_mut()
        && call.null_treatment.is_none()
        && TAKERS.iter().any(|name| call.name.to_string().eq_ignore_ascii_case(name))
    {
        call.null_treatment = take_from_end(last);
    }
}

fn take_from_end(expr: &mut Expr) -> Option<NullTreatment> {
    match expr {
        Expr::Function(call) if call.over.is_none() => call.null_treatment.take(),
        Expr::BinaryOp { right: end, .. }
        | Expr::UnaryOp { expr: end, .. }
        | Expr::IsDistinctFrom(_, end)
        | Expr::IsNotDistinctFrom(_, end)
        | Expr::Between { high: end, .. }
        | Expr::Like { pattern: end, .. }
        | Expr::ILike { pattern: end, .. }
        | Expr::AtTimeZone { time_zone: end, .. } => take_from_end(end),
        _ => None,
    }
}
