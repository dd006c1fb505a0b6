//! Random inputs, the same in every run.

use arrow::array::{StringArray, StringBuilder};
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};
use rayon::prelude::*;

const VALUES_PER_SEED: usize = 1 << 20;
const VOCABULARY: usize = 1_000_000;
const WORDS_PER_LINE: usize = 12;
const BYTES_PER_ARRAY: usize = 4 << 20;

fn random<T: Default + Clone + Send>(
    count: usize,
    seed: u64,
    draw: impl Fn(&mut SmallRng) -> T + Sync,
) -> Vec<T> {
    let mut values = vec![T::default(); count];
    values.par_chunks_mut(VALUES_PER_SEED).enumerate().for_each(|(part, values)| {
        let mut random = SmallRng::seed_from_u64(seed << 32 | part as u64);
        values.fill_with(|| draw(&mut random));
    });
    values
}

/// Uniform from 0 to 1.
pub fn floats(count: usize, seed: u64) -> Vec<f32> {
    random(count, seed, Rng::random)
}

/// The two ends of links between uniformly random pages, in the order of the pages that they lead to.
pub fn links(count: usize, pages: usize) -> (Vec<u32>, Vec<u32>) {
    let [from, mut to] =
        [1, 2].map(|seed| random(count, seed, |random| random.random_range(0..pages as u32)));
    to.par_sort_unstable();
    (from, to)
}

/// Lines of words whose frequencies follow Zipf's law. Each starts with a capital, and ends with a full stop.
pub fn text(bytes: usize) -> Vec<StringArray> {
    let mut random = SmallRng::seed_from_u64(0);
    // The more frequent a word is, the shorter.
    let word = |rank: usize| -> String {
        (0..2 + rank.ilog(10) + random.random_range(0..3))
            .map(|_| random.random_range('a'..='z'))
            .collect()
    };
    let words: Vec<_> = (1..=VOCABULARY).map(word).collect();
    let array = |seed: usize| {
        let (mut random, mut lines) = (SmallRng::seed_from_u64(seed as u64), StringBuilder::new());
        while lines.values_slice().len() < BYTES_PER_ARRAY.min(bytes - seed * BYTES_PER_ARRAY) {
            // A rank whose logarithm is uniform has a probability in proportion to 1 / rank.
            let mut draw = |_| &*words[(VOCABULARY as f64).powf(random.random()) as usize - 1];
            let mut line = Vec::from_iter((0..WORDS_PER_LINE).map(&mut draw)).join(" ") + ".";
            line[..1].make_ascii_uppercase();
            lines.append_value(line);
        }
        lines.finish()
    };
    (0..bytes.div_ceil(BYTES_PER_ARRAY)).into_par_iter().map(array).collect()
}
