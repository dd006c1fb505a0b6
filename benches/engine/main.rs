//! Benchmarks of planning, routing, concurrency, transfers, loading, sizes and map/reduce: `cargo bench --bench engine -- --help`.
//!
//! They read the files that `lanesql tpch` leaves in its folder, and print Markdown.

mod concurrency;
mod first_runs;
mod host_calls;
mod jobs;
mod loading;
mod planning;
mod queries;
mod routing;
mod sizes;
mod tpcds;
#[path = "../../tests/suite/tpcds_tables.rs"]
mod tpcds_tables;
mod transfers;
mod workload;

use std::path::PathBuf;
use std::time::Instant;

use clap::{Parser, Subcommand};
use lanesql::{Kernels, Mode, Session, SessionBuilder};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

type Result<T, E = Box<dyn std::error::Error>> = std::result::Result<T, E>;

#[derive(Parser)]
struct Program {
    #[command(subcommand)]
    command: Command,
    /// The folder of `lanesql tpch`
    #[arg(long, global = true, default_value = "tpch-data")]
    dir: PathBuf,
    /// Cargo passes this
    #[arg(long, global = true, hide = true)]
    bench: bool,
}

#[derive(Subcommand)]
enum Command {
    /// Time the stages of planning
    Planning(planning::Options),
    /// Compare `auto` with the better of `force` and `off`
    Routing(routing::Options),
    /// Run hot TPC-H from many clients at once
    Concurrency(concurrency::Options),
    /// Compare the encoder with memcpy, and streamed queries with their slowest stage
    Transfers {
        #[arg(long, default_value = "10")]
        sf: f64,
    },
    /// Compare the device with the CPU at decoding Parquet into the cache
    Loading {
        #[arg(long, default_value = "10")]
        sf: f64,
    },
    /// Compare a query that calls a Rust function with that function alone
    HostCalls {
        #[arg(long, default_value = "100000000")]
        rows: usize,
    },
    /// Check more than 2^32 rows and more than 4 GiB of strings
    Sizes,
    /// Compare map/reduce jobs with Rayon
    Jobs(jobs::Options),
    /// Time a folder of queries, and print JSON
    Queries(queries::Options),
    /// Time the first run of each of a folder of queries with the default settings, and print JSON
    FirstRuns(first_runs::Options),
    /// Compile the device's fixed programs into the kernel cache
    Prepare {
        /// Also measure its rates
        #[arg(long)]
        calibrate: bool,
    },
    /// Write the TPC-DS tables as Parquet
    Tpcds {
        folder: PathBuf,
        #[arg(long, default_value = "10")]
        sf: f64,
    },
}

#[tokio::main]
async fn main() -> Result<()> {
    let Program { command, dir, .. } = Program::parse();
    match command {
        Command::Planning(options) => planning::run(&options, &dir).await,
        Command::Routing(options) => routing::run(&options, &dir).await,
        Command::Concurrency(options) => concurrency::run(&options, &dir).await,
        Command::Transfers { sf } => transfers::run(&dir, sf).await,
        Command::Loading { sf } => loading::run(&dir, sf).await,
        Command::HostCalls { rows } => host_calls::run(rows).await,
        Command::Sizes => sizes::run().await,
        Command::Jobs(options) => jobs::run(&options).await,
        Command::Queries(options) => queries::run(&options).await,
        Command::FirstRuns(options) => first_runs::run(&options).await,
        Command::Prepare { calibrate } => first_runs::prepare(calibrate).await,
        Command::Tpcds { folder, sf } => tpcds::write(&folder, sf),
    }
}

/// For hot times: all work is on the device, and a query's first run compiles its kernels.
fn compiling() -> SessionBuilder {
    Session::builder().with_mode(Mode::Require).with_kernels(Kernels::Compiled)
}

/// Milliseconds from SQL text to the last batch.
async fn time(session: &Session, sql: &str) -> Result<f64> {
    let start = Instant::now();
    let _batches = session.sql(sql).await?.collect().await?;
    Ok(milliseconds_since(start))
}

fn milliseconds_since(start: Instant) -> f64 {
    start.elapsed().as_secs_f64() * 1e3
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}
