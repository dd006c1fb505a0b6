//! Random statements give DuckDB's answers and its kinds of error, over tables in memory and over
//! Parquet files with small row groups.
//!
//! A seed decides three tables, a time zone, the settings and twenty statements. They avoid the
//! differences of dialect that `docs/answers.md` lists.
//!
//! | Variable | Chooses | Default |
//! |---|---|---|
//! | `LANESQL_TEST_SEED` | The first seed | 0 |
//! | `LANESQL_TEST_QUERIES` | How many statements are run | 400 |
//! | `LANESQL_TEST_MODE` | `gpu.mode` | `off` |
//! | `LANESQL_TEST_PYTHON` | A Python that has the `duckdb` package | `python3` |

mod case;
mod duckdb;
mod expressions;
mod queries;
mod scope;
mod statements;
mod tables;

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::time::Duration;

use lanesql::Mode;
use rayon::prelude::*;

use self::case::{Agreement, Case};
use self::duckdb::DuckDb;
use crate::answers::setting;
use crate::dice::Dice;

const USUAL_QUERIES: u64 = 400;
const QUERIES_PER_SEED: u64 = 20;

/// Of all statements, so that neither invalid ones nor empty results can make the test pass.
const LEAST_PERCENT_WITH_ROWS: u64 = 70;

#[test]
fn random_statements_give_the_answers_of_duckdb() {
    let first = setting("LANESQL_TEST_SEED").unwrap_or(0);
    let queries = setting("LANESQL_TEST_QUERIES").unwrap_or(USUAL_QUERIES);
    let mode = setting("LANESQL_TEST_MODE").unwrap_or(Mode::Off);
    let tally = Mutex::new(BTreeMap::new());
    let seeds = first..first + queries.div_ceil(QUERIES_PER_SEED);
    let engines = || (DuckDb::start(), tokio::runtime::Runtime::new().unwrap());
    // The global pool is the engine's, and would run one seed inside another.
    let threads = rayon::ThreadPoolBuilder::new().stack_size(16 << 20).build().unwrap();
    threads.install(|| {
        seeds.into_par_iter().for_each_init(engines, |(duckdb, runtime), seed| {
            for outcome in runtime.block_on(run(seed, mode, duckdb)) {
                *tally.lock().unwrap().entry(outcome).or_insert(0) += 1;
            }
        });
    });
    let tally = tally.into_inner().unwrap();
    for (outcome, count) in &tally {
        println!("{count:>6} {outcome:?}");
    }
    assert_eq!(tally.get(&None), None, "some statements differ");
    let with_rows = tally.get(&Some(Agreement::Rows)).unwrap_or(&0);
    assert!(queries < USUAL_QUERIES || with_rows * 100 >= queries * LEAST_PERCENT_WITH_ROWS);
}

/// One of this seed's statements never ends over Parquet if DataFusion's joins make dynamic filters.
#[tokio::test(flavor = "multi_thread")]
async fn joins_do_not_wait_for_partitions_that_nobody_starts() {
    let mut duckdb = DuckDb::start();
    let outcomes = tokio::time::timeout(Duration::from_secs(600), run(655, Mode::Off, &mut duckdb));
    assert!(outcomes.await.expect("a statement never ends").iter().all(Option::is_some));
}

/// How the engines agree on each statement, if they do.
async fn run(seed: u64, mode: Mode, duckdb: &mut DuckDb) -> Vec<Option<Agreement>> {
    let dice = Dice::new(seed);
    let case = Case::new(&dice, mode, duckdb).await;
    let mut outcomes = Vec::new();
    for _ in 0..QUERIES_PER_SEED {
        let (statement, expected) = case.draw(&dice, duckdb);
        let outcome = case.compare(&statement, &expected, duckdb).await;
        if let Err(difference) = &outcome {
            println!(
                "-- seed {seed}\n{};\n-- differs:\n{statement}\n/* {difference} */\n",
                case.setup.join(";\n")
            );
        }
        outcomes.push(outcome.ok());
    }
    outcomes
}
