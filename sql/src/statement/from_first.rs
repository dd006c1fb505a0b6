//! Makes `FROM t` mean `SELECT * FROM t`. DataFusion would select no columns, and allow no `WHERE`.

use sqlparser::keywords::Keyword::*;
use sqlparser::tokenizer::{Token, TokenWithSpan};

/// What is between a pair of brackets, as far as it has been read.
#[derive(Default)]
struct Level {
    /// Whether a `FROM` would start a query, rather than be a part of one or of a function.
    awaits_query: bool,
    /// A `FROM` that has started one, and has had no `SELECT` after it.
    from: Option<usize>,
}

pub fn select_all(tokens: &mut Vec<TokenWithSpan>) {
    let (mut level, mut outer, mut bare) = (Level::default(), Vec::new(), Vec::new());
    let (mut previous, mut is_first) = (NoKeyword, true);
    for (position, TokenWithSpan { token, .. }) in tokens.iter().enumerate() {
        let keyword = match token {
            Token::Whitespace(_) => continue,
            Token::Word(word) => word.keyword,
            _ => NoKeyword,
        };
        let starts_level = std::mem::take(&mut is_first);
        match (token, keyword) {
            (Token::LParen, _) => {
                // After `* EXCEPT`, this is a list of columns.
                level.awaits_query &= !matches!(previous, UNION | INTERSECT | EXCEPT);
                outer.push(std::mem::take(&mut level));
                is_first = previous != TRIM;
            }
            (Token::RParen, _) => {
                bare.extend(std::mem::replace(&mut level, outer.pop().unwrap_or_default()).from);
            }
            (Token::VerticalBarRightAngleBracket, _) => bare.extend(level.from.take()),
            (_, WITH | EXPLAIN | DESCRIBE | CREATE | INSERT) if starts_level => {
                level.awaits_query = true;
            }
            (_, UNION | INTERSECT | EXCEPT) => {
                bare.extend(level.from.take());
                level.awaits_query = true;
            }
            (_, SELECT) => level = Level::default(),
            (_, DELETE | UPDATE | SHOW | RETURN) => level.awaits_query = false,
            (_, FROM) if starts_level || level.awaits_query => {
                level = Level { awaits_query: false, from: Some(position) };
            }
            _ => {}
        }
        previous = keyword;
    }
    bare.extend(level.from);
    bare.sort_unstable();
    for position in bare.into_iter().rev() {
        let span = tokens[position].span;
        let added = [Token::make_keyword("SELECT"), Token::Mul];
        tokens.splice(position..position, added.map(|token| TokenWithSpan { token, span }));
    }
}
