//! The cases that a property is checked on.

use std::env;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use rand::SeedableRng;
use rand::rngs::StdRng;

use crate::device::is_simulated;

/// Around the words of a bitmap, a work-group, and the tiles of the sort and of the prefix sum.
const BORDERS: [usize; 17] =
    [0, 1, 31, 32, 33, 63, 64, 65, 255, 256, 257, 2047, 2048, 2049, 4095, 4096, 4097];

/// Few, since a case with new types or widths has its kernels compiled.
const CASES: u32 = 3;

/// A case is this small, and its arrays are made from it, so that a failure is short to print.
#[derive(Debug, Clone, Copy)]
pub struct Sample {
    pub rows: usize,
    pub seed: u64,
}

impl Sample {
    pub fn random(self) -> StdRng {
        StdRng::seed_from_u64(self.seed)
    }
}

pub fn samples(rows: std::ops::Range<usize>) -> impl Strategy<Value = Sample> {
    (rows, any::<u64>()).prop_map(|(rows, seed)| Sample { rows, seed })
}

/// Enough rows for several work-groups, and for every edge value of a type.
pub fn small_samples() -> impl Strategy<Value = Sample> {
    samples(260..400)
}

/// Checks `property` on generated values.
pub fn for_any<S: Strategy>(values: S, property: impl Fn(S::Value)) {
    let max_shrink_iters = if is_simulated() { 0 } else { 32 };
    let mut config = Config { failure_persistence: None, max_shrink_iters, ..Config::default() };
    if env::var_os("PROPTEST_CASES").is_none() {
        config.cases = if is_simulated() { 1 } else { CASES };
    }
    if config.rng_seed == RngSeed::Random {
        config.rng_seed = RngSeed::Fixed(0);
    }
    let outcome = TestRunner::new(config).run(&values, |value| {
        property(value);
        Ok(())
    });
    outcome.unwrap_or_else(|failure| panic!("{failure}"));
}

/// Checks `property` at the border sizes, and on generated samples.
pub fn for_all_sizes(property: impl Fn(Sample)) {
    let borders = if is_simulated() { &[0, 1, 33, 257][..] } else { &BORDERS };
    for &rows in borders {
        let sample = Sample { rows, seed: rows as u64 };
        println!("{sample:?}");
        property(sample);
    }
    for_any(small_samples(), property);
}
