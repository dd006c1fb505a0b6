//! A deterministic automaton that finds a regular expression's first match and its groups in one pass.
//!
//! A state is what a Pike VM would hold between two bytes: the NFA's threads in order of priority, and the
//! best match so far. In place of positions in the text, their groups have the numbers of *registers*, which
//! are ordered by age. A transition says which registers to keep, and whether to add the current position.
//! It follows the NFA's empty edges only once it knows the next byte, so it can settle `$` and `\b`, and
//! a loop such as `([^/]+)/` moves no register.

use foldhash::{HashMap, HashSet};
use regex_automata::nfa::thompson::{self, NFA};
use regex_automata::util::primitives::StateID;

use crate::Result;
use crate::error::unsupported;
use crate::expr::regex::refusal;
use crate::tuning::AUTOMATON_BYTES;

/// The groups that can be told apart, the whole match included.
const MOST_GROUPS: usize = 16;

/// The register that stands for the current position, as in `search.cl`. All others are below it.
const CURRENT: u8 = 31;
const UNSET: u8 = u8::MAX;

/// The registers that hold each group's start and end.
pub type Groups = [[u8; 2]; MOST_GROUPS];

pub fn is_set(group: &[u8; 2]) -> bool {
    !group.contains(&UNSET)
}

#[derive(Clone, Copy)]
pub enum Target {
    State(usize),
    /// The search is over. If there is a match, this is its place among the automaton's.
    End(Option<usize>),
}

#[derive(Clone, Copy)]
pub struct Transition {
    pub target: Target,
    /// A bit for each register that stays, or zero if all that stay are in their places.
    pub kept: u32,
}

pub struct Tagged {
    /// Each byte's class. One further class is that of the text's start and end.
    pub classes: [u8; 256],
    /// The first state of a search, by the class of the byte before it.
    pub starts: Vec<usize>,
    /// By state, and then by class.
    pub transitions: Vec<Vec<Transition>>,
    pub matches: Vec<Groups>,
    /// Whether every match is all of the text.
    pub matches_whole_text: bool,
}

pub fn nfa(pattern: &str) -> Result<NFA> {
    let config = NFA::config().nfa_size_limit(Some(AUTOMATON_BYTES));
    NFA::compiler().configure(config).build(pattern).map_err(|error| refusal(&error))
}

/// A word boundary makes the automaton right only for ASCII strings.
pub fn needs_ascii(nfa: &NFA) -> bool {
    nfa.look_set_any().contains_word_unicode()
}

impl Tagged {
    /// Only the `tracked` groups are ever set.
    pub fn new(nfa: &NFA, tracked: &[usize]) -> Result<Self> {
        if tracked.iter().any(|&group| group >= MOST_GROUPS) {
            let most = MOST_GROUPS - 1;
            return Err(unsupported!("a regular expression is over the limit of {most} groups"));
        }
        let (classes, samples) = byte_classes(nfa);
        let mut builder = Builder {
            nfa,
            tracked,
            states: Numbered::default(),
            matches: Numbered::default(),
            matches_whole_text: nfa.is_always_start_anchored(),
        };
        let starts = Vec::from_iter(samples.iter().map(|&byte| {
            let before = builder.kind_of(byte);
            builder.states.number(State { threads: Vec::new(), best: None, before })
        }));
        let (mut transitions, mut bytes) = (Vec::new(), 0);
        while let Some(state) = builder.states.all.get(transitions.len()).cloned() {
            // Threads count too, which bounds the time and memory that this takes.
            bytes += size_of::<u64>() * (samples.len() + state.threads.len());
            if bytes > AUTOMATON_BYTES {
                return Err(unsupported!(
                    "a regular expression is over the limit of {AUTOMATON_BYTES} bytes"
                ));
            }
            transitions.push(builder.transitions(&state, &samples)?);
        }
        let Builder { matches, matches_whole_text, .. } = builder;
        Ok(Self { classes, starts, transitions, matches: matches.all, matches_whole_text })
    }
}

fn is_inside_character(byte: u8) -> bool {
    byte & 0xC0 == 0x80
}

/// Each byte's class, and one byte of each class. No byte stands for the last, the text's start or end.
fn byte_classes(nfa: &NFA) -> ([u8; 256], Vec<Option<u8>>) {
    let kind =
        |byte: u8| (nfa.byte_classes().get(byte), byte.is_ascii(), is_inside_character(byte));
    let (mut classes, mut samples) = ([0; 256], vec![Some(0)]);
    for byte in 1..=u8::MAX {
        if kind(byte) != kind(byte - 1) {
            samples.push(Some(byte));
        }
        classes[usize::from(byte)] = (samples.len() - 1) as u8;
    }
    samples.push(None);
    (classes, samples)
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct State {
    threads: Vec<(StateID, Groups)>,
    best: Option<Groups>,
    /// The [kind](Builder::kind_of) of the previous byte.
    before: Option<u8>,
}

impl State {
    /// Closes the gaps between the registers that are in use, and gives [`Transition::kept`].
    fn renumber(&mut self) -> Result<u32> {
        let groups = self.threads.iter_mut().map(|(_, groups)| groups).chain(&mut self.best);
        let registers = groups.flat_map(|groups| groups.as_flattened_mut());
        let registers = Vec::from_iter(registers.filter(|register| **register != UNSET));
        let kept = registers.iter().fold(0_u32, |kept, register| kept | 1 << **register);
        if kept == u32::MAX {
            return Err(unsupported!(
                "a regular expression has to remember over {CURRENT} positions at once"
            ));
        }
        for register in registers {
            *register = (kept & ((1 << *register) - 1)).count_ones() as u8;
        }
        Ok(if (kept + 1).is_power_of_two() { 0 } else { kept })
    }
}

/// Distinct values, numbered from 0 as they come.
struct Numbered<T> {
    all: Vec<T>,
    numbers: HashMap<T, usize>,
}

impl<T> Default for Numbered<T> {
    fn default() -> Self {
        Self { all: Vec::new(), numbers: HashMap::default() }
    }
}

impl<T: Clone + Eq + std::hash::Hash> Numbered<T> {
    fn number(&mut self, value: T) -> usize {
        *self.numbers.entry(value).or_insert_with_key(|value| {
            self.all.push(value.clone());
            self.all.len() - 1
        })
    }
}

struct Builder<'a> {
    nfa: &'a NFA,
    tracked: &'a [usize],
    states: Numbered<State>,
    matches: Numbered<Groups>,
    matches_whole_text: bool,
}

impl Builder<'_> {
    /// One byte for all those that the pattern's assertions cannot tell apart.
    fn kind_of(&self, byte: Option<u8>) -> Option<u8> {
        let assertions = self.nfa.look_set_any();
        byte.map(|byte| match byte {
            b'\n' | b'\r' if assertions.contains_anchor_line() => byte,
            b'_' | b'0'..=b'9' | b'A'..=b'Z' | b'a'..=b'z' if assertions.contains_word() => b'a',
            _ => b' ',
        })
    }

    fn transitions(&mut self, state: &State, samples: &[Option<u8>]) -> Result<Vec<Transition>> {
        let (mut closures, mut transitions) = (HashMap::default(), Vec::new());
        for &byte in samples {
            if needs_ascii(self.nfa) && byte.is_some_and(|byte| !byte.is_ascii()) {
                transitions.push(Transition { target: Target::End(None), kept: 0 });
                continue;
            }
            let (kind, may_start) = (self.kind_of(byte), !byte.is_some_and(is_inside_character));
            let closure = closures
                .entry((kind, may_start))
                .or_insert_with(|| self.closure(state, kind, may_start));
            let threads = closure.threads.iter().filter_map(|&(id, groups)| {
                Some((byte.and_then(|byte| after_byte(self.nfa.state(id), byte))?, groups))
            });
            let mut next = State { threads: threads.collect(), best: closure.best, before: kind };
            let kept = next.renumber()?;
            let can_start_later =
                byte.is_some() && next.best.is_none() && !self.nfa.is_always_start_anchored();
            let target = if can_start_later || !next.threads.is_empty() {
                Target::State(self.states.number(next))
            } else {
                Target::End(next.best.map(|groups| self.matches.number(groups)))
            };
            transitions.push(Transition { target, kept });
        }
        Ok(transitions)
    }

    /// `state` once its threads have followed all empty edges, with a byte of this kind coming `next`.
    fn closure(&mut self, state: &State, next: Option<u8>, may_start: bool) -> State {
        let around = Vec::from_iter(state.before.into_iter().chain(next));
        let at = usize::from(state.before.is_some());
        let start = (self.nfa.start_anchored(), [[UNSET; 2]; MOST_GROUPS]);
        let start = (may_start && state.best.is_none()).then_some(start);
        // The thread of the highest priority is on top.
        let mut pending = Vec::from_iter(state.threads.iter().copied().chain(start).rev());
        let (mut seen, mut closure) = (HashSet::default(), State { threads: Vec::new(), ..*state });
        while let Some((id, mut groups)) = pending.pop() {
            if !seen.insert(id) {
                continue;
            }
            match *self.nfa.state(id) {
                thompson::State::Look { look, next } => {
                    let holds = self.nfa.look_matcher().matches(look, &around, at);
                    pending.extend(holds.then_some((next, groups)));
                }
                thompson::State::Union { ref alternates } => {
                    pending.extend(alternates.iter().rev().map(|&next| (next, groups)));
                }
                thompson::State::BinaryUnion { alt1, alt2 } => {
                    pending.extend([(alt2, groups), (alt1, groups)]);
                }
                thompson::State::Capture { next, group_index, slot, .. } => {
                    if self.tracked.contains(&group_index.as_usize()) {
                        groups.as_flattened_mut()[slot.as_usize()] = CURRENT;
                    }
                    pending.push((next, groups));
                }
                // No thread of a lower priority can give the first match now.
                thompson::State::Match { .. } => {
                    self.matches_whole_text &= next.is_none();
                    closure.best = Some(groups);
                    break;
                }
                _ => closure.threads.push((id, groups)),
            }
        }
        closure
    }
}

fn after_byte(state: &thompson::State, byte: u8) -> Option<StateID> {
    match state {
        thompson::State::ByteRange { trans } => trans.matches_byte(byte).then_some(trans.next),
        thompson::State::Sparse(transitions) => transitions.matches_byte(byte),
        thompson::State::Dense(transitions) => transitions.matches_byte(byte),
        _ => None,
    }
}
