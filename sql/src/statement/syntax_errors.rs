//! Explains a syntax error: a plain message, its place in the SQL, and the keyword that may have been meant.

use datafusion::common::{Diagnostic, Location, Span};
use itertools::Itertools;
use lanesql_files::similar::did_you_mean;
use sqlparser::keywords::Keyword;
use sqlparser::parser::ParserError;
use sqlparser::tokenizer::{Token, TokenWithSpan};

use crate::Error;

#[rustfmt::skip]
const COMMON_KEYWORDS: &[&str] = &[
    "ANALYZE", "BETWEEN", "CACHE", "COPY", "CREATE", "DELETE", "DESC", "DESCRIBE", "DISTINCT", "DROP",
    "EXPLAIN", "FROM", "GROUP", "HAVING", "INNER", "INSERT", "JOIN", "LEFT", "LIKE", "LIMIT", "ORDER",
    "SELECT", "SHOW", "SUMMARIZE", "TABLE", "UNION", "UPDATE", "VALUES", "VIEW", "WHERE", "WITH",
];

/// Adds a `Diagnostic` to an error of the parser's, and returns any other error as it is. sqlparser
/// gives the place of a mistake only in the text of its message.
pub fn explained(error: Error, tokens: &[TokenWithSpan]) -> Error {
    let Error::SQL(cause, _) = error.find_root() else { return error };
    let text = match &**cause {
        ParserError::ParserError(text) | ParserError::TokenizerError(text) => text,
        ParserError::RecursionLimitExceeded => return error,
    };
    let words =
        tokens.iter().filter(|word| !matches!(word.token, Token::Whitespace(_))).collect_vec();
    let (message, start) = split_location(text);
    let found = words.iter().position(|word| Some(word.span.start.into()) == start);
    let span = match (found, start) {
        (Some(found), _) => Span::try_from_sqlparser_span(words[found].span),
        (None, Some(start)) => Some(Span::new(start, start)),
        (None, None) => words
            .last()
            .filter(|_| message.ends_with("EOF"))
            .map(|last| Span::new(last.span.end.into(), last.span.end.into())),
    };
    // A misspelt keyword may pass for an alias, and the error then comes a word later.
    let suspects = found.map_or(&[][..], |found| &words[found.saturating_sub(1)..=found]);
    let hint = suspects.iter().rev().find_map(|suspect| match &suspect.token {
        Token::Word(word) if word.keyword == Keyword::NoKeyword && word.value.len() > 3 => {
            did_you_mean(&word.value, COMMON_KEYWORDS)
        }
        _ => None,
    });
    let message = message.replacen("Expected:", "expected", 1).replacen("found:", "found", 1);
    let message = message.replace("found EOF", "found the end");
    let mut diagnostic = Diagnostic::new_error(message, span);
    if let Some(hint) = hint {
        diagnostic.add_help(hint, None);
    }
    error.with_diagnostic(diagnostic)
}

fn split_location(text: &str) -> (&str, Option<Location>) {
    let split = || {
        let (message, place) = text.rsplit_once(" at Line: ")?;
        let (line, column) = place.split_once(", Column: ")?;
        Some((message, Some(Location { line: line.parse().ok()?, column: column.parse().ok()? })))
    };
    split().unwrap_or((text, None))
}
