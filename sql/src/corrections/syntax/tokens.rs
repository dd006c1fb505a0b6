//! Words that sqlparser takes for an alias, though they belong to a number or a join.

use datafusion::common::{not_impl_err, plan_err};
use itertools::Itertools;
use sqlparser::keywords::Keyword;
use sqlparser::tokenizer::{Token, TokenWithSpan, Whitespace};

use crate::Result;

pub fn correct_tokens(tokens: &mut [TokenWithSpan]) -> Result<()> {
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
