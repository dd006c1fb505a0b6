//! Register allocation by a linear scan. The interpreter's registers are memory, so the fewer of them are
//! used, the more stay in the device's cache.

use std::collections::BTreeSet;
use std::ops::Range;

use super::assemble::{Control, Instruction, Word};
use crate::spec::Source;

/// The place of each word of a spec's registers. One that is only read from the accumulator has none.
pub struct Allocation {
    places: Vec<Option<usize>>,
    pub count: usize,
}

fn index(word: Word) -> Option<usize> {
    match word.source {
        Source::Register(number) => Some(2 * number + word.half),
        _ => None,
    }
}

impl Allocation {
    pub fn new(instructions: &[Instruction]) -> Self {
        let lifetimes = lifetimes(instructions);
        let mut order = Vec::from_iter(lifetimes.iter().enumerate());
        order.retain(|(_, lifetime)| lifetime.is_some());
        order.sort_by_key(|(_, lifetime)| lifetime.as_ref().map(|lifetime| lifetime.start));

        let mut this = Self { places: vec![None; lifetimes.len()], count: 0 };
        // Each place, after the instruction that is the last to need what it holds.
        let mut taken = BTreeSet::<(usize, usize)>::new();
        for (word, lifetime) in order {
            let Some(Range { start, end }) = lifetime.clone() else { continue };
            // An instruction reads its operands before it writes its result.
            let free = taken.first().copied().filter(|&(needed_until, _)| needed_until <= start);
            let place = match free {
                Some(free) if taken.remove(&free) => free.1,
                _ => this.count,
            };
            this.count = this.count.max(place + 1);
            taken.insert((end, place));
            this.places[word] = Some(place);
        }
        this
    }

    pub fn place(&self, word: Word) -> Option<usize> {
        self.places[index(word)?]
    }
}

/// For each word that is read from memory, the instructions from its first assignment to its last use.
fn lifetimes(instructions: &[Instruction]) -> Vec<Option<Range<usize>>> {
    let results = instructions.iter().flat_map(|instruction| &instruction.results);
    let words = results.filter_map(|&word| index(word)).max().map_or(0, |last| last + 1);
    let mut lifetimes: Vec<Option<Range<usize>>> = vec![None; words];
    let mut is_read = vec![false; words];
    for (number, instruction) in instructions.iter().enumerate() {
        for word in instruction.operands.iter().flatten().filter_map(|&word| index(word)) {
            is_read[word] = true;
            lifetimes[word].get_or_insert(number..number).end = number;
        }
        for word in instruction.results.iter().filter_map(|&word| index(word)) {
            lifetimes[word].get_or_insert(number..number).end = number + 1;
        }
        if instruction.control == Control::Repeat {
            // What a loop takes from outside is needed again in its next iteration.
            let head = instruction.target;
            for lifetime in lifetimes.iter_mut().flatten() {
                if lifetime.start < head && lifetime.end >= head {
                    lifetime.end = number + 1;
                }
            }
        }
    }
    lifetimes
        .into_iter()
        .zip(is_read)
        .map(|(lifetime, is_read)| lifetime.filter(|_| is_read))
        .collect()
}
