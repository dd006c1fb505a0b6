//! Words that sqlparser takes for an alias, though they belong to a number or a join, and a query that it
//! takes for a value.

use datafusion::common::{not_impl_err, plan_err};
use itertools::Itertools;
use sqlparser::keywords::Keyword;
use sqlparser::tokenizer::{Token, TokenWithSpan, Whitespace};

use crate::Result;

pub fn correct_tokens(tokens: &mut Vec<TokenWithSpan>) -> Result<()> {
    select_from_set_operations(tokens);
    spell_out_null_tests(tokens);
    read_escaped_bytes(tokens);
    // sqlparser takes the word for a function, of which DataFusion has none.
    for token in tokens.iter_mut() {
        if let Token::Word(word) = &mut token.token
            && word.keyword == Keyword::USER
        {
            word.keyword = Keyword::NoKeyword;
        }
    }
    for start in 1..tokens.len() {
        if let [number, word, ..] = &tokens[start - 1..]
            && let (Token::Number(..), Token::Word(word)) = (&number.token, &word.token)
            && word.quote_style.is_none()
            && word.keyword == Keyword::NoKeyword
        {
            join_number(&mut tokens[start - 1..])?;
        }
    }
    let words = tokens
        .iter()
        .map(|token| &token.token)
        .filter(|token| !matches!(token, Token::Whitespace(_)));
    let is_positional_join = |pair: (&Token, &Token)| {
        matches!(pair, (Token::Word(kind), Token::Word(join))
            if join.keyword == Keyword::JOIN && kind.quote_style.is_none() && kind.value.eq_ignore_ascii_case("positional"))
    };
    if words.tuple_windows().any(is_positional_join) {
        return not_impl_err!(
            "POSITIONAL JOIN is not supported; join on a row_number() of each side"
        );
    }
    Ok(())
}

/// PostgreSQL's `'\x01ff'::BYTEA` and DuckDB's `'\x01\xff'::BYTEA` are two bytes, not the text's own.
fn read_escaped_bytes(tokens: &mut [TokenWithSpan]) {
    let words = tokens.iter().positions(|token| !matches!(token.token, Token::Whitespace(_)));
    for (value, cast, to) in words.collect_vec().into_iter().tuple_windows() {
        let is = |at: usize, keyword| matches!(&tokens[at].token, Token::Word(word) if word.keyword == keyword);
        if let Token::SingleQuotedString(text) = &tokens[value].token
            && (tokens[cast].token == Token::DoubleColon || is(cast, Keyword::AS))
            && is(to, Keyword::BYTEA)
            && let Some(groups) = text.strip_prefix("\\x").map(|rest| rest.split("\\x"))
            && groups.clone().all(|digits| {
                digits.len() % 2 == 0 && digits.bytes().all(|it| it.is_ascii_hexdigit())
            })
        {
            tokens[value].token = Token::HexStringLiteral(groups.collect());
        }
    }
}

/// `x ISNULL` becomes `x IS NULL`, and `x NOTNULL` likewise.
fn spell_out_null_tests(tokens: &mut Vec<TokenWithSpan>) {
    use Keyword::*;
    let words =
        tokens.iter().positions(|token| !matches!(token.token, Token::Whitespace(_))).collect_vec();
    for (before, at) in words.into_iter().rev().tuple_windows().map(|(at, before)| (before, at)) {
        let test: &[_] = match &tokens[at].token {
            Token::Word(word) if word.quote_style.is_some() => continue,
            Token::Word(word) if word.value.eq_ignore_ascii_case("isnull") => &["IS", "NULL"],
            Token::Word(word) if word.keyword == NOTNULL => &["IS", "NOT", "NULL"],
            _ => continue,
        };
        let follows_a_value = match &tokens[before].token {
            Token::Word(word) => ![
                AS, SELECT, DISTINCT, FROM, JOIN, TABLE, WHERE, ON, BY, HAVING, AND, OR, NOT, CASE,
                WHEN, THEN, ELSE, SET,
            ]
            .contains(&word.keyword),
            token => matches!(
                token,
                Token::RParen | Token::RBracket | Token::Number(..) | Token::SingleQuotedString(_)
            ),
        };
        if follows_a_value {
            let span = tokens[at].span;
            tokens.splice(
                at..=at,
                test.iter().map(|word| TokenWithSpan::new(Token::make_keyword(word), span)),
            );
        }
    }
}

/// Makes one token of the number with underscores that `tokens` start with, and blanks of its other parts.
fn join_number(tokens: &mut [TokenWithSpan]) -> Result<()> {
    let is_part = |token: &&TokenWithSpan| {
        matches!(token.token, Token::Number(..) | Token::Word(_) | Token::Period)
    };
    let parts = tokens.iter().take_while(is_part).count();
    let text = tokens[..parts].iter().join("");
    let is_between_digits = |(at, _)| {
        text[..at].ends_with(|before: char| before.is_ascii_digit())
            && text[at + 1..].starts_with(|after: char| after.is_ascii_digit())
    };
    let digits = text.replace('_', "");
    if !text.match_indices('_').all(is_between_digits) || digits.parse::<f64>().is_err() {
        return plan_err!(
            "{text} is not a number; put a space before an alias, and quotes around a name"
        );
    }
    tokens[0].token = Token::Number(digits, false);
    tokens[1..parts].iter_mut().for_each(|part| part.token = Token::Whitespace(Whitespace::Space));
    Ok(())
}

/// `ANY ((query) UNION (query))` becomes `ANY (SELECT * FROM ((query) UNION (query)))`.
fn select_from_set_operations(tokens: &mut Vec<TokenWithSpan>) {
    let is = |token: &TokenWithSpan, keywords: &[Keyword]| matches!(&token.token, Token::Word(word) if keywords.contains(&word.keyword));
    let next = |tokens: &[TokenWithSpan], after: usize| {
        (after + 1..tokens.len()).find(|at| !matches!(tokens[*at].token, Token::Whitespace(_)))
    };
    // The brackets around the operation.
    let operation = |tokens: &[TokenWithSpan], quantifier: usize| {
        let start = next(tokens, quantifier)?;
        let operator = next(tokens, closing(tokens, next(tokens, start)?)?)?;
        let is_one = is(&tokens[operator], &[Keyword::UNION, Keyword::INTERSECT, Keyword::EXCEPT]);
        closing(tokens, start).filter(|_| is_one).map(|end| (start, end))
    };
    // From the end, so that what is inserted moves nothing that is still to come.
    for at in (0..tokens.len()).rev() {
        if is(&tokens[at], &[Keyword::ANY, Keyword::SOME, Keyword::ALL])
            && let Some((start, end)) = operation(tokens, at)
        {
            let span = tokens[start].span;
            let words = [
                Token::LParen,
                Token::make_keyword("SELECT"),
                Token::Mul,
                Token::make_keyword("FROM"),
            ];
            tokens.insert(end, tokens[end].clone());
            tokens.splice(start..start, words.map(|token| TokenWithSpan { token, span }));
        }
    }
}

/// The bracket that closes the token at `start`, if that is an opening one.
fn closing(tokens: &[TokenWithSpan], start: usize) -> Option<usize> {
    let mut depth = 0;
    let end = (start..tokens.len()).find(|at| {
        depth += i32::from(tokens[*at].token == Token::LParen)
            - i32::from(tokens[*at].token == Token::RParen);
        depth <= 0
    });
    end.filter(|end| *end > start)
}
