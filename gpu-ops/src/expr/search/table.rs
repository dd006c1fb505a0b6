//! A search as the table that `search.cl` describes.

use std::fmt;

use regex_automata::PatternID;
use regex_automata::nfa::thompson::NFA;
use regex_automata::util::interpolate;

use super::tagged::{self, Groups, Tagged, Target, is_set};
use super::{Matches, Wanted};
use crate::Result;

/// As in `search.cl`.
const ANSWERS: usize = 257;
const IS_ANSWER: u32 = 1 << 31;
const IS_LITERAL: u32 = 1 << 31;
const LAST_PIECE: u32 = u32::MAX;

/// What a kernel makes of a search.
#[derive(Debug, Clone, PartialEq)]
pub enum Outcome {
    /// A part of the string, or NULL.
    Part,
    /// A part of the string, or else all of it.
    PartOrWhole,
    /// A new string. The replacement's `literals` are all of its text but its groups.
    Replaced { literals: String, matches: Matches },
}

pub struct Search {
    pub pattern: String,
    pub wanted: Wanted,
    pub outcome: Outcome,
    pub table: Vec<u32>,
    pub needs_ascii: bool,
}

/// A part of a replacement.
enum Piece {
    Literal(String),
    Group(usize),
}

impl Search {
    pub fn new(pattern: &str, wanted: Wanted) -> Result<Self> {
        let nfa = tagged::nfa(pattern)?;
        let (table, outcome) = match &wanted {
            Wanted::Group(number) => (extracting(&nfa, *number)?, Outcome::Part),
            Wanted::Replacement(replacement, matches) => {
                replacing(&nfa, &pieces(&nfa, replacement), *matches)?
            }
        };
        let needs_ascii = tagged::needs_ascii(&nfa);
        Ok(Self { pattern: pattern.to_owned(), wanted, outcome, table, needs_ascii })
    }
}

fn group_count(nfa: &NFA) -> usize {
    nfa.group_info().group_len(PatternID::ZERO)
}

fn extracting(nfa: &NFA, number: i32) -> Result<Vec<u32>> {
    let listed = super::listed_groups(group_count(nfa));
    let automaton = Tagged::new(nfa, &Vec::from_iter(listed))?;
    Ok(table(&automaton, |groups| {
        let group = super::element(Vec::from_iter(groups.iter().filter(|g| is_set(g))), number)?;
        Some(group.map(u32::from).into())
    }))
}

fn replacing(nfa: &NFA, pieces: &[Piece], matches: Matches) -> Result<(Vec<u32>, Outcome)> {
    let (mut tracked, mut literals) = (vec![0], String::new());
    for piece in pieces {
        match piece {
            Piece::Literal(text) => literals += text,
            Piece::Group(group) => tracked.push(*group),
        }
    }
    let automaton = Tagged::new(nfa, &tracked)?;
    // This is the usual way to extract a group, and needs no bytes to be copied.
    if let (&[Piece::Group(group)], true) = (pieces, automaton.matches_whole_text) {
        let table = table(&automaton, |groups| {
            let part = Some(groups[group]).filter(is_set).unwrap_or([groups[0][0]; 2]);
            Some(part.map(u32::from).into())
        });
        return Ok((table, Outcome::PartOrWhole));
    }
    let table = table(&automaton, |groups| {
        let (mut answer, mut start) = (Vec::from(groups[0].map(u32::from)), 0);
        for piece in pieces {
            match *piece {
                Piece::Literal(ref text) => {
                    answer.extend([IS_LITERAL | start, text.len() as u32]);
                    start += text.len() as u32;
                }
                Piece::Group(group) if is_set(&groups[group]) => {
                    answer.extend(groups[group].map(u32::from));
                }
                Piece::Group(_) => {}
            }
        }
        answer.push(LAST_PIECE);
        Some(answer)
    });
    Ok((table, Outcome::Replaced { literals, matches }))
}

/// A group that the pattern lacks stands for nothing.
fn pieces(nfa: &NFA, replacement: &str) -> Vec<Piece> {
    let (mut pieces, mut literal) = (Vec::new(), String::new());
    let add_group = |group, literal: &mut String| {
        if group < group_count(nfa) {
            pieces.extend([Piece::Literal(std::mem::take(literal)), Piece::Group(group)]);
        }
    };
    let named = |name: &str| nfa.group_info().to_index(PatternID::ZERO, name);
    interpolate::string(replacement, add_group, named, &mut literal);
    pieces.push(Piece::Literal(literal));
    pieces.retain(|piece| !matches!(piece, Piece::Literal(text) if text.is_empty()));
    pieces
}

/// `answer` gives the words that a kernel gets for a match, unless it is to count as none.
fn table(automaton: &Tagged, answer: impl Fn(&Groups) -> Option<Vec<u32>>) -> Vec<u32> {
    // No answer is at place zero, which stands for none.
    let mut answers = vec![0];
    let places = Vec::from_iter(automaton.matches.iter().map(|groups| {
        let Some(words) = answer(groups) else { return 0 };
        let place = answers.len() as u32;
        answers.extend(words);
        place
    }));
    let classes = automaton.starts.len();
    let first_row = (ANSWERS + 1 + classes).next_multiple_of(2);
    let row = |state: usize| (first_row + 2 * classes * state) as u32;

    let mut table = Vec::from(automaton.classes.map(u32::from));
    table.extend([classes as u32 - 1, row(automaton.transitions.len())]);
    table.extend(automaton.starts.iter().map(|&state| row(state)));
    table.resize(first_row, 0);
    for transition in automaton.transitions.iter().flatten() {
        let target = match transition.target {
            Target::State(state) => row(state),
            Target::End(found) => IS_ANSWER | found.map_or(0, |found| places[found]),
        };
        table.extend([target, transition.kept]);
    }
    table.extend(answers);
    table
}

impl PartialEq for Search {
    fn eq(&self, other: &Self) -> bool {
        (&self.pattern, &self.wanted) == (&other.pattern, &other.wanted)
    }
}

impl fmt::Debug for Search {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Search({:?}, {:?})", self.pattern, self.wanted)
    }
}
