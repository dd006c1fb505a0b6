//! The random choices of one seed.

use std::cell::RefCell;

use rand::distr::uniform::{SampleRange, SampleUniform};
use rand::rngs::SmallRng;
use rand::seq::SliceRandom;
use rand::{Rng, SeedableRng};

/// It is rolled through a shared reference, so that choices can nest within one expression.
pub struct Dice(RefCell<SmallRng>);

impl Dice {
    pub fn new(seed: u64) -> Self {
        Self(RefCell::new(SmallRng::seed_from_u64(seed)))
    }

    pub fn roll<T: SampleUniform>(&self, range: impl SampleRange<T>) -> T {
        self.0.borrow_mut().random_range(range)
    }

    pub fn percent(&self, chance: u32) -> bool {
        self.roll(0..100) < chance
    }

    pub fn pick<T: Clone>(&self, choices: &[T]) -> T {
        choices[self.roll(0..choices.len())].clone()
    }

    /// One of the words of `choices`.
    pub fn word(&self, choices: &'static str) -> &'static str {
        self.pick(&Vec::from_iter(choices.split(' ')))
    }

    pub fn any<T>(&self, choices: impl IntoIterator<Item = T>) -> Option<T> {
        self.shuffled(choices).pop()
    }

    pub fn shuffled<T>(&self, items: impl IntoIterator<Item = T>) -> Vec<T> {
        let mut items = Vec::from_iter(items);
        items.shuffle(&mut *self.0.borrow_mut());
        items
    }

    pub fn several<T>(&self, count: impl SampleRange<usize>, make: impl Fn() -> T) -> Vec<T> {
        (0..self.roll(count)).map(|_| make()).collect()
    }

    /// An optional piece of SQL.
    pub fn maybe(&self, chance: u32, make: impl FnOnce() -> String) -> String {
        if self.percent(chance) { make() } else { String::new() }
    }

    pub fn not(&self) -> &'static str {
        self.pick(&["", "", "NOT "])
    }
}
