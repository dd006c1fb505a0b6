//! `x IN tags` and `x NOT IN [1, 2]`, where a list stands in place of the parentheses.

use sqlparser::ast::{Expr, Ident, UnaryOperator};
use sqlparser::keywords::Keyword;
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::Token;

use crate::ast::call;

/// None unless such a test of `value` comes next.
pub fn parse(
    parser: &mut Parser,
    value: &Expr,
    precedence: u8,
) -> Option<Result<Expr, ParserError>> {
    let keyword = |ahead| match &parser.peek_nth_token_ref(ahead).token {
        Token::Word(word) => Some(word.keyword),
        _ => None,
    };
    let is_negated = keyword(0) == Some(Keyword::NOT);
    let at = usize::from(is_negated);
    let starts_list = parser.peek_nth_token_ref(at + 1).token == Token::LBracket
        || keyword(at + 1).is_some_and(|word| word != Keyword::UNNEST);
    if keyword(at) != Some(Keyword::IN) || !starts_list {
        return None;
    }
    (0..=at).for_each(|_| parser.advance_token());
    Some(parser.parse_subexpr(precedence).map(|list| {
        let found = call(Ident::new("contains"), vec![list, value.clone()]);
        if is_negated {
            Expr::UnaryOp { op: UnaryOperator::Not, expr: Box::new(found) }
        } else {
            found
        }
    }))
}
