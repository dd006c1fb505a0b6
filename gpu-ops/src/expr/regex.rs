//! Regular expressions, as tables that a kernel can walk a byte at a time.

use std::fmt;
use std::sync::Arc;

use foldhash::HashMap;
use regex_automata::dfa::{Automaton as _, StartKind, dense};
use regex_automata::nfa::thompson;
use regex_automata::util::start;

use crate::error::unsupported;
use crate::tuning::AUTOMATON_BYTES;
use crate::{Error, Result};

/// The states in which the answer is known, as in `regex.cl`. The walk starts in the one after them.
const REJECTED: u32 = 0;
const MATCHED: u32 = 1;
const START: u32 = 2;

/// The table that `regex.cl` describes, and the pattern that it was made of.
#[derive(Clone)]
pub struct Automaton {
    table: Arc<[u32]>,
    pattern: String,
    /// A word boundary makes it right only for ASCII strings.
    pub needs_ascii: bool,
}

impl Automaton {
    pub fn new(pattern: &str) -> Result<Self> {
        let limit = Some(AUTOMATON_BYTES);
        let config = dense::Config::new()
            .start_kind(StartKind::Unanchored)
            .accelerate(false)
            .unicode_word_boundary(true);
        let dfa = dense::Builder::new()
            .configure(config.dfa_size_limit(limit).determinize_size_limit(limit))
            .thompson(thompson::Config::new().nfa_size_limit(limit))
            .build(pattern)
            .map_err(|error| refusal(&error))?;
        let start = dfa.start_state(&start::Config::new()).map_err(|error| refusal(&error))?;

        let classes = dfa.byte_classes();
        let mut table = Vec::from_iter((0..=u8::MAX).map(|byte| u32::from(classes.get(byte))));
        table.push(classes.alphabet_len() as u32);
        let (mut states, mut numbers) = (vec![start], HashMap::from_iter([(start, START)]));
        let mut done = 0;
        while let Some(&state) = states.get(done) {
            for unit in classes.representatives(..) {
                let next = match unit.as_u8() {
                    Some(byte) => dfa.next_state(state, byte),
                    None => dfa.next_eoi_state(state),
                };
                table.push(match () {
                    () if dfa.is_match_state(next) => MATCHED,
                    () if dfa.is_dead_state(next) || dfa.is_quit_state(next) || unit.is_eoi() => {
                        REJECTED
                    }
                    () => *numbers.entry(next).or_insert_with(|| {
                        states.push(next);
                        START + states.len() as u32 - 1
                    }),
                });
            }
            done += 1;
        }
        let needs_ascii =
            states.iter().any(|&state| dfa.is_quit_state(dfa.next_state(state, u8::MAX)));
        Ok(Self { table: table.into(), pattern: pattern.to_owned(), needs_ascii })
    }

    pub fn table(&self) -> &[u32] {
        &self.table
    }

    pub fn pattern(&self) -> &str {
        &self.pattern
    }
}

pub fn refusal(why: &dyn std::error::Error) -> Error {
    unsupported!("a regular expression has no kernel: {}", why.source().unwrap_or(why))
}

impl PartialEq for Automaton {
    fn eq(&self, other: &Self) -> bool {
        self.pattern() == other.pattern()
    }
}

impl fmt::Debug for Automaton {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Automaton({:?})", self.pattern())
    }
}
