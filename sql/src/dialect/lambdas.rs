//! Lambdas, as `lambda x: x + 1` or `x -> x + 1`, and list comprehensions.
//!
//! sqlparser's own would take every `j -> 'key'` for a lambda. Here an arrow makes one only in a later
//! argument of a function that takes lambdas.

use std::ops::ControlFlow;

use sqlparser::ast::{
    AccessExpr, Expr, Ident, LambdaFunction, LambdaFunctionParameter, LambdaSyntax,
    OneOrManyWithParens, Value, visit_expressions_mut,
};
use sqlparser::keywords::Keyword;
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::Token;

use crate::ast::call;

type Parsed<T> = Result<T, ParserError>;

/// The functions that take a lambda, each with DataFusion's name for it if that is another.
const FUNCTIONS: [(&str, Option<&str>); 12] = [
    ("list_transform", None),
    ("array_transform", None),
    ("list_apply", Some("list_transform")),
    ("array_apply", Some("array_transform")),
    ("list_filter", None),
    ("array_filter", None),
    ("list_any_match", None),
    ("array_any_match", None),
    ("any_match", None),
    ("array_first", None),
    // There are no such functions, which is a better error than one of syntax.
    ("list_reduce", None),
    ("array_reduce", None),
];

/// None unless a call of such a function or a comprehension comes next.
pub fn parse(parser: &mut Parser) -> Option<Parsed<Expr>> {
    match &parser.peek_token_ref().token {
        Token::LBracket if is_comprehension(parser) => Some(parse_comprehension(parser)),
        Token::Word(word) if parser.peek_nth_token_ref(1).token == Token::LParen => {
            let (_, stock) =
                FUNCTIONS.iter().find(|(name, _)| word.value.eq_ignore_ascii_case(name))?;
            Some(parse_call(parser, *stock))
        }
        _ => None,
    }
}

fn parse_call(parser: &mut Parser, stock_name: Option<&str>) -> Parsed<Expr> {
    let mut name = parser.parse_identifier()?;
    name.value = stock_name.map_or(name.value, str::to_owned);
    parser.expect_token(&Token::LParen)?;
    let mut args = vec![parser.parse_expr()?];
    while parser.consume_token(&Token::Comma) {
        args.push(match parser.maybe_parse(parse_parameters)? {
            Some((parameters, syntax)) => lambda(parameters, syntax, parser.parse_expr()?),
            None => parser.parse_expr()?,
        });
    }
    parser.expect_token(&Token::RParen)?;
    Ok(call(name, args))
}

/// All of a lambda that comes before its body.
fn parse_parameters(parser: &mut Parser) -> Parsed<(Vec<Ident>, LambdaSyntax)> {
    let (syntax, end) = if parser.parse_keyword(Keyword::LAMBDA) {
        (LambdaSyntax::LambdaKeyword, Token::Colon)
    } else {
        (LambdaSyntax::Arrow, Token::Arrow)
    };
    let has_brackets = parser.consume_token(&Token::LParen);
    let mut parameters = vec![parser.parse_identifier()?];
    while (has_brackets || end == Token::Colon) && parser.consume_token(&Token::Comma) {
        parameters.push(parser.parse_identifier()?);
    }
    if has_brackets {
        parser.expect_token(&Token::RParen)?;
    }
    parser.expect_token(&end)?;
    Ok((parameters, syntax))
}

/// Whether the first element of the list that comes next is followed by `FOR`.
fn is_comprehension(parser: &Parser) -> bool {
    let mut depth = 0;
    for index in parser.index().. {
        match &parser.token_at(index).token {
            Token::LBracket | Token::LParen | Token::LBrace => depth += 1,
            Token::RBracket | Token::RParen | Token::RBrace if depth > 1 => depth -= 1,
            Token::Word(word) if depth == 1 && word.keyword == Keyword::FOR => return true,
            Token::Comma | Token::RBracket if depth == 1 => break,
            Token::EOF => break,
            _ => {}
        }
    }
    false
}

/// `[value FOR x IN list IF condition]`.
fn parse_comprehension(parser: &mut Parser) -> Parsed<Expr> {
    parser.expect_token(&Token::LBracket)?;
    let value = parser.parse_expr()?;
    parser.expect_keyword_is(Keyword::FOR)?;
    let element = parser.parse_identifier()?;
    parser.expect_keyword_is(Keyword::IN)?;
    let apply = |function, list, body| {
        let lambda = lambda(vec![element.clone()], LambdaSyntax::LambdaKeyword, body);
        call(Ident::new(function), vec![list, lambda])
    };
    let mut list = parser.parse_expr()?;
    if parser.parse_keyword(Keyword::IF) {
        list = apply("list_filter", list, parser.parse_expr()?);
    }
    parser.expect_token(&Token::RBracket)?;
    Ok(apply("list_transform", list, value))
}

fn lambda(parameters: Vec<Ident>, syntax: LambdaSyntax, mut body: Expr) -> Expr {
    let _ = visit_expressions_mut(&mut body, |part| {
        reveal_parameters(part, &parameters);
        ControlFlow::<()>::Continue(())
    });
    let untyped = |name| LambdaFunctionParameter { name, data_type: None };
    let params = OneOrManyWithParens::Many(parameters.into_iter().map(untyped).collect());
    Expr::Lambda(LambdaFunction { params, body: Box::new(body), syntax })
}

/// DataFusion takes the `item` of `item.price` for a table, and forgets the parameters inside `[...]`.
fn reveal_parameters(part: &mut Expr, parameters: &[Ident]) {
    let is_parameter =
        |name: &Ident| parameters.iter().any(|it| it.value.eq_ignore_ascii_case(&name.value));
    let field =
        |name: &Ident| AccessExpr::Dot(Expr::value(Value::SingleQuotedString(name.value.clone())));
    match part {
        Expr::CompoundIdentifier(names) if is_parameter(&names[0]) => {
            let root = Box::new(Expr::Identifier(names[0].clone()));
            *part = Expr::CompoundFieldAccess {
                root,
                access_chain: names[1..].iter().map(field).collect(),
            };
        }
        Expr::CompoundFieldAccess { root, access_chain } if matches!(&**root, Expr::Identifier(name) if is_parameter(name)) => {
            for access in access_chain {
                if let AccessExpr::Dot(Expr::Identifier(name)) = access {
                    *access = field(name);
                }
            }
        }
        Expr::Array(list) => *part = call(Ident::new("make_array"), std::mem::take(&mut list.elem)),
        _ => {}
    }
}
