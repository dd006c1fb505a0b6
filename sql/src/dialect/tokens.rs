//! Replaces stretches of a statement's tokens, for the syntax that sqlparser has no hook for.

use std::ops::Range;

use datafusion::common::internal_datafusion_err;
use itertools::Itertools;
use sqlparser::dialect::GenericDialect;
use sqlparser::tokenizer::{Token, TokenWithSpan, Tokenizer};

use crate::Result;

/// The tokens of a statement without its spaces and comments.
pub struct Words<'a>(pub Vec<&'a Token>);

/// Some of the words, or the gap before one, and the SQL to put there.
pub type Edit = (Range<usize>, String);

/// The edits that a construct needs, if one starts at the word with this position.
pub type Respell = fn(&Words, usize) -> Result<Vec<Edit>>;

impl Words<'_> {
    /// Whether the word at `position` is one of `keywords`, without quotes.
    pub fn is(&self, position: usize, keywords: &[&str]) -> bool {
        matches!(self.0.get(position), Some(Token::Word(word)) if word.quote_style.is_none()
            && keywords.iter().any(|keyword| word.value.eq_ignore_ascii_case(keyword)))
    }

    pub fn has(&self, position: usize, token: &Token) -> bool {
        self.0.get(position) == Some(&token)
    }

    /// Whether nothing but a statement or a query can start at `position`.
    pub fn starts_query(&self, position: usize) -> bool {
        match position {
            0 => true,
            1 => self.is(0, &["EXPLAIN"]),
            _ if self.is(position - 1, &["AS"]) => {
                self.is(0, &["CREATE"]) && !(0..position - 1).any(|at| self.is(at, &["AS"]))
            }
            _ => {
                self.has(position - 1, &Token::LParen)
                    && self.is(position - 2, &["FROM", "JOIN", "AS", "COPY"])
            }
        }
    }

    /// Those of `positions` that are outside any further brackets, up to the first that ends the part of
    /// the statement in which they start. They may run backwards.
    pub fn same_level(
        &self,
        positions: impl Iterator<Item = usize>,
        [inward, outward]: [Token; 2],
    ) -> impl Iterator<Item = usize> {
        let depths = positions.scan(0_usize, move |depth, position| {
            match self.0[position] {
                Token::SemiColon => return None,
                token if *token == inward => *depth += 1,
                token if *token == outward => *depth = depth.checked_sub(1)?,
                _ => {}
            }
            Some((position, *depth))
        });
        depths.filter(|(_, depth)| *depth == 0).map(|(position, _)| position)
    }

    /// [The words](Self::same_level) from `start` on.
    pub fn level_from(&self, start: usize) -> impl Iterator<Item = usize> {
        self.same_level(start..self.0.len(), [Token::LParen, Token::RParen])
    }

    /// The position of the bracket, the semicolon or the end that closes what starts at `start`.
    pub fn end_of_level(&self, start: usize) -> usize {
        self.level_from(start).last().map_or(start, |last| last + 1)
    }
}

pub fn rewrite(tokens: &mut Vec<TokenWithSpan>, constructs: &[Respell]) -> Result<()> {
    let is_word = |token: &TokenWithSpan| !matches!(token.token, Token::Whitespace(_));
    let places = tokens.iter().positions(is_word).collect_vec();
    let words = Words(places.iter().map(|place| &tokens[*place].token).collect());
    let mut edits = Vec::new();
    for position in words.0.iter().positions(|word| matches!(word, Token::Word(_))) {
        for respell in constructs {
            edits.extend(respell(&words, position)?);
        }
    }
    if edits.is_empty() {
        return Ok(());
    }
    edits.sort_by_key(|(replaced, _)| (replaced.start, replaced.end));
    let (mut edited, mut done) = (Vec::new(), 0);
    for (replaced, sql) in edits {
        // What is new has the place of the word that it replaces or follows, so places still ascend.
        let anchor = if replaced.is_empty() { replaced.start - 1 } else { replaced.start };
        let start = places[anchor] + usize::from(replaced.is_empty());
        edited.extend_from_slice(&tokens[done.min(start)..start]);
        let new = Tokenizer::new(&GenericDialect, &sql).tokenize();
        let new = new.map_err(|error| internal_datafusion_err!("{error} in {sql}"))?;
        let span = tokens[places[anchor]].span;
        edited.extend(new.into_iter().map(|token| TokenWithSpan { token, span }));
        done = done.max(places[replaced.end - 1] + 1);
    }
    edited.extend_from_slice(&tokens[done..]);
    *tokens = edited;
    Ok(())
}
