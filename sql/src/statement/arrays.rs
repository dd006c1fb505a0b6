//! PostgreSQL's text of an array, such as `'{a,"b c",NULL}'`, which its drivers write for a list.

use itertools::Itertools;
use sqlparser::keywords::Keyword;
use sqlparser::tokenizer::{Token, TokenWithSpan};

/// The elements, if `text` is an array of one dimension.
pub fn elements(text: &str) -> Option<Vec<Option<String>>> {
    let mut rest = text.trim().strip_prefix('{')?.strip_suffix('}')?.trim_start();
    let mut elements = Vec::new();
    while !rest.is_empty() {
        if !elements.is_empty() {
            rest = rest.strip_prefix(',')?.trim_start();
        }
        let (element, after) = match rest.strip_prefix('"') {
            Some(quoted) => up_to_quote(quoted).map(|(element, after)| (Some(element), after))?,
            None => {
                let (bare, after) = rest.split_at(rest.find(',').unwrap_or(rest.len()));
                let bare = Some(bare.trim())
                    .filter(|it| !it.is_empty() && !it.contains(['{', '}', '"', '\\']))?;
                ((!bare.eq_ignore_ascii_case("null")).then(|| bare.to_owned()), after)
            }
        };
        elements.push(element);
        rest = after.trim_start();
    }
    Some(elements)
}

/// The text before the first quote that has no backslash, and what follows that quote.
fn up_to_quote(text: &str) -> Option<(String, &str)> {
    let (mut characters, mut unescaped) = (text.chars(), String::new());
    loop {
        match characters.next()? {
            '"' => return Some((unescaped, characters.as_str())),
            '\\' => unescaped.push(characters.next()?),
            plain => unescaped.push(plain),
        }
    }
}

/// Writes such a text as a list where one is wanted: in `ANY (...)` or `ALL (...)`, and in a cast to a list.
pub fn write_as_lists(tokens: &mut Vec<TokenWithSpan>) {
    let is_array = |found: &TokenWithSpan| matches!(&found.token, Token::SingleQuotedString(text) if text.starts_with('{'));
    for at in tokens.iter().positions(is_array).rev().collect_vec() {
        let TokenWithSpan { token: Token::SingleQuotedString(text), span } = &tokens[at] else {
            continue;
        };
        let Some(elements) = elements(text).filter(|_| is_list_wanted(tokens, at)) else {
            continue;
        };
        let literal =
            |it: Option<String>| it.map_or(Token::make_keyword("NULL"), Token::SingleQuotedString);
        let items = Itertools::intersperse(elements.into_iter().map(literal), Token::Comma);
        let (list, span) =
            ([Token::LBracket].into_iter().chain(items).chain([Token::RBracket]), *span);
        tokens.splice(at..=at, list.map(|token| TokenWithSpan { token, span }));
    }
}

fn is_list_wanted(tokens: &[TokenWithSpan], at: usize) -> bool {
    let is_word = |token: &&Token| !matches!(token, Token::Whitespace(_));
    let mut before = tokens[..at].iter().rev().map(|found| &found.token).filter(is_word);
    let mut after = tokens[at + 1..].iter().map(|found| &found.token).filter(is_word);
    let is = |token: Option<&Token>, keywords: &[Keyword]| matches!(token, Some(Token::Word(word)) if keywords.contains(&word.keyword));
    match after.next() {
        Some(Token::RParen) => {
            before.next() == Some(&Token::LParen)
                && is(before.next(), &[Keyword::ANY, Keyword::ALL])
        }
        cast if cast == Some(&Token::DoubleColon) || is(cast, &[Keyword::AS]) => {
            after.find(|token| !matches!(token, Token::Word(_))) == Some(&Token::LBracket)
                && after.next() == Some(&Token::RBracket)
        }
        _ => false,
    }
}
