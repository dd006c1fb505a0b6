//! Random queries over random tables give the same answers and kinds of error on the device, cached and
//! streamed, as on the CPU. The CPU's are compared with DuckDB's in [`oracle`](crate::oracle).
//!
//! A seed decides the tables, the query and the settings. Where the answers may differ, the generator
//! avoids the case or gives that column a tolerance, and says why at that place.
//!
//! | Variable | Chooses | Default |
//! |---|---|---|
//! | `LANESQL_TEST_SEED` | The first seed | 0 |
//! | `LANESQL_TEST_QUERIES` | How many seeds are run | 240 interpreted, and 24 compiled |
//! | `LANESQL_TEST_SQL` | A query to run in place of the seed's, to narrow a difference down | |

mod aggregates;
mod case;
mod expressions;
mod lists;
mod numbers;
mod predicates;
mod relations;
mod selects;
mod strings;
mod tables;
mod times;
mod values;
mod workers;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Mutex;

use lanesql::Kernels;

pub use self::case::Case;
use self::case::Outcome;
use crate::answers::setting;

const INTERPRETED_QUERIES: u64 = 240;
/// Each takes some seconds to compile.
const COMPILED_QUERIES: u64 = 24;
const PROGRESS_EVERY: u64 = 50;

/// Of all queries, so that neither invalid ones nor the CPU can make the test pass.
const LEAST_PERCENT_ON_DEVICE: u64 = 80;

#[derive(Default)]
struct Tally {
    done: u64,
    on_device: u64,
    /// The seeds of each other ending that is not a difference.
    others: BTreeMap<(&'static str, String), BTreeSet<u64>>,
    different: BTreeSet<u64>,
}

impl Tally {
    fn add(&mut self, seed: u64, outcome: Outcome) {
        self.done += 1;
        if self.done.is_multiple_of(PROGRESS_EVERY) {
            println!("{} queries have run", self.done);
        }
        let (ending, reasons) = match outcome {
            Outcome::Same { on_cpu } => {
                self.on_device += u64::from(on_cpu.is_empty());
                ("partly on the CPU", on_cpu)
            }
            Outcome::BothFailed(error) => ("both failed", vec![error]),
            Outcome::NoReference(why) => ("the CPU cannot run it", vec![why]),
            Outcome::Different(difference) => {
                let case = workers::runtime().block_on(Case::new(seed));
                println!("seed {seed}: {case}\n{difference}\n");
                self.different.insert(seed);
                return;
            }
        };
        for reason in reasons {
            self.others.entry((ending, gist(&reason))).or_default().insert(seed);
        }
    }

    fn print(&self) {
        let mut endings: BTreeMap<_, BTreeSet<u64>> = BTreeMap::new();
        for ((ending, reason), seeds) in &self.others {
            println!("{ending}: {reason} ({} like seed {})", seeds.len(), seeds.first().unwrap());
            endings.entry(ending).or_default().extend(seeds);
        }
        println!("of {} queries:", self.done);
        println!("{:>6} the same, wholly on the device", self.on_device);
        for (ending, seeds) in endings {
            println!("{:>6} {ending}", seeds.len());
        }
        println!("{:>6} different", self.different.len());
    }
}

/// The start of a message without its numbers, so that like ones are counted together.
fn gist(message: &str) -> String {
    let cause = message.rsplit("caused by\n").next().unwrap();
    cause
        .chars()
        .filter(|letter| !letter.is_ascii_digit() && !letter.is_control())
        .take(110)
        .collect()
}

#[test]
fn interpreted_queries_give_the_answers_of_the_cpu() {
    check_random_queries(Kernels::Interpreted, INTERPRETED_QUERIES);
}

#[test]
fn compiled_queries_give_the_answers_of_the_cpu() {
    check_random_queries(Kernels::Compiled, COMPILED_QUERIES);
}

fn check_random_queries(kernels: Kernels, usual_queries: u64) {
    if workers::served(kernels) {
        return;
    }
    let first = setting("LANESQL_TEST_SEED").unwrap_or(0);
    let queries = setting("LANESQL_TEST_QUERIES").unwrap_or(usual_queries);
    let tally = Mutex::new(Tally::default());
    workers::run(first..first + queries, |seed, outcome| tally.lock().unwrap().add(seed, outcome));
    let tally = tally.into_inner().unwrap();
    tally.print();
    assert!(tally.different.is_empty(), "these seeds differ: {:?}", tally.different);
    // A few queries say nothing about the share.
    assert!(
        queries < COMPILED_QUERIES || tally.on_device * 100 >= queries * LEAST_PERCENT_ON_DEVICE,
        "too few queries ran wholly on the device"
    );
}
