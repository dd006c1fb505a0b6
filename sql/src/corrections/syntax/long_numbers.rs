//! A number with more digits than a `DOUBLE` has is still one, but is written as a cast of its text. So it
//! has all its digits if it [becomes a decimal](crate::corrections::decimals).

use sqlparser::ast::{CastKind, DataType, Expr, UnaryOperator, Value};

/// For an expression whose operands have not been visited yet.
pub fn keep_digits(expr: &mut Expr) {
    let (sign, number) = match &*expr {
        Expr::UnaryOp { op: UnaryOperator::Minus, expr } => ("-", &**expr),
        other => ("", other),
    };
    if let Expr::Value(literal) = number
        && let Value::Number(digits, _) = &literal.value
        && is_long(digits)
    {
        *expr = Expr::Cast {
            kind: CastKind::Cast,
            expr: Box::new(Expr::value(Value::SingleQuotedString(format!("{sign}{digits}")))),
            data_type: DataType::DoublePrecision,
            array: false,
            format: None,
        };
    }
}

fn is_long(digits: &str) -> bool {
    let significant = if digits.contains('.') { digits.trim_end_matches('0') } else { digits };
    significant.len() > f64::DIGITS as usize
        && digits.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.')
        && digits.parse::<u64>().is_err()
        && digits
            .parse::<f64>()
            .is_ok_and(|number| number.to_string() != significant.trim_end_matches('.'))
}
