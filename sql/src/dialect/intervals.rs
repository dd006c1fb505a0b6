//! Intervals whose length is not in quotes: `INTERVAL 3 DAY` and `INTERVAL (n) DAY`.

use sqlparser::ast::{BinaryOperator, Expr, Value};
use sqlparser::keywords::Keyword;
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::Token;

use crate::ast::binary;

/// sqlparser would take the start of `INTERVAL (3) DAY` for a type with a precision.
pub fn parse(parser: &mut Parser) -> Option<Result<Expr, ParserError>> {
    let has_brackets = parser.peek_nth_token_ref(1).token == Token::LParen;
    (has_brackets && parser.parse_keyword(Keyword::INTERVAL)).then(|| parser.parse_interval())
}

/// A window's frame takes a length only in quotes, and nothing takes one that is computed. So a number
/// gets quotes, and `INTERVAL (n) DAY` becomes `(n) * INTERVAL '1' DAY`.
pub fn quote(expr: &mut Expr) {
    let Expr::Interval(interval) = expr else { return };
    let quoted = |length: &str| Expr::value(Value::SingleQuotedString(length.to_owned()));
    let (length, has_brackets) = match &*interval.value {
        Expr::Nested(length) => (&**length, true),
        length => (length, false),
    };
    if let Expr::Value(length) = length
        && let Value::Number(length, false) = &length.value
    {
        *interval.value = quoted(length);
    } else if has_brackets && interval.leading_field.is_some() {
        let factor = std::mem::replace(&mut *interval.value, quoted("1"));
        *expr = binary(factor, &BinaryOperator::Multiply, expr.clone());
    }
}
