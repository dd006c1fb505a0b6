//! Many clients of one session: their rate and their latencies on hot TPC-H, and a small query
//! beside a long one.

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use clap::Args;
use datafusion::physical_plan::execute_stream;
use futures::TryStreamExt;
use futures::future::try_join_all;
use lanesql::Session;
use lanesql_engine::plans::total;
use rand::SeedableRng;
use rand::rngs::StdRng;
use rand::seq::SliceRandom;

use crate::workload::{register_tpch, tpch_query};
use crate::{Result, compiling};

/// The first spends most of its time on its result, and the second keeps the device busy.
const LONG_SORTS: [(&str, &str); 2] = [
    (
        "a sort of lineitem",
        "SELECT l_orderkey, l_partkey FROM lineitem ORDER BY l_extendedprice, 2, 1",
    ),
    (
        "that sort with one row as its result",
        "SELECT max(l_orderkey + n) FROM (SELECT l_orderkey, \
        row_number() OVER (ORDER BY l_extendedprice, l_partkey, l_orderkey) AS n FROM lineitem)",
    ),
];
const SMALL_QUERY: &str = "SELECT s_nationkey, sum(s_acctbal) FROM supplier GROUP BY 1";

#[derive(Args)]
pub struct Options {
    #[arg(long, default_value = "10")]
    sf: f64,
    /// The numbers of clients to try
    #[arg(long, value_delimiter = ',', default_value = "1,4,16,64")]
    clients: Vec<u64>,
    /// How long each number of clients runs
    #[arg(long, default_value = "5")]
    seconds: f64,
    /// gpu.memory_limit
    #[arg(long, default_value = "auto")]
    memory_limit: String,
}

/// A query, and the number of rows that it gives when it runs alone.
#[derive(Clone)]
struct Query {
    sql: String,
    rows: usize,
}

/// One run of a query. Times are in milliseconds.
struct Sample {
    rows: usize,
    latency: f64,
    planning: f64,
    admission: f64,
    programs_compiled: usize,
}

pub async fn run(options: &Options, dir: &Path) -> Result<()> {
    let session = compiling().build();
    session.sql(&format!("SET gpu.memory_limit = '{}'", options.memory_limit)).await?;
    register_tpch(&session, dir, options.sf).await?;
    let mut queries = Vec::new();
    for number in 1..=22 {
        queries.push(made_hot(&session, tpch_query(number, options.sf)?).await?);
    }
    let time = Duration::from_secs_f64(options.seconds);

    println!(
        "| Clients | Queries/s | Median ms | p99 ms | Planning ms | Admission ms | Compiled |"
    );
    println!("|--:|--:|--:|--:|--:|--:|--:|");
    for &count in &options.clients {
        let start = Instant::now();
        let clients = (0..count).map(|seed| {
            let mut own = queries.clone();
            own.shuffle(&mut StdRng::seed_from_u64(seed));
            tokio::spawn(client(session.clone(), own, time))
        });
        let mut samples = Vec::new();
        for own in try_join_all(clients).await? {
            samples.extend(own?);
        }
        let rate = samples.len() as f64 / start.elapsed().as_secs_f64();
        let mean =
            |of: fn(&Sample) -> f64| samples.iter().map(of).sum::<f64>() / samples.len() as f64;
        println!(
            "| {count} | {rate:.0} | {:.1} | {:.1} | {:.1} | {:.1} | {} |",
            percentile(&samples, 50),
            percentile(&samples, 99),
            mean(|sample| sample.planning),
            mean(|sample| sample.admission),
            samples.iter().map(|sample| sample.programs_compiled).sum::<usize>(),
        );
    }

    println!("\n| The small query | Median ms | The sort's median ms |\n|---|--:|--:|");
    let small = vec![made_hot(&session, SMALL_QUERY.to_owned()).await?];
    let alone = client(session.clone(), small.clone(), time / 4).await?;
    println!("| alone | {:.2} | |", percentile(&alone, 50));
    for (name, sort) in LONG_SORTS {
        let sort = sort.to_owned();
        let sort =
            tokio::spawn(client(session.clone(), vec![made_hot(&session, sort).await?], time / 2));
        let beside = client(session.clone(), small.clone(), time / 2).await?;
        println!(
            "| beside {name} | {:.2} | {:.0} |",
            percentile(&beside, 50),
            percentile(&sort.await??, 50)
        );
    }
    Ok(())
}

async fn made_hot(session: &Session, sql: String) -> lanesql::Result<Query> {
    measure(session, &sql).await?;
    Ok(Query { rows: measure(session, &sql).await?.rows, sql })
}

/// Runs `queries` in turn for so long.
async fn client(
    session: Session,
    queries: Vec<Query>,
    time: Duration,
) -> lanesql::Result<Vec<Sample>> {
    let (start, mut samples) = (Instant::now(), Vec::new());
    for Query { sql, rows } in queries.iter().cycle().take_while(|_| start.elapsed() < time) {
        let sample = measure(&session, sql).await?;
        assert_eq!(sample.rows, *rows, "{sql}");
        samples.push(sample);
    }
    Ok(samples)
}

async fn measure(session: &Session, sql: &str) -> lanesql::Result<Sample> {
    let start = Instant::now();
    let query = session.sql(sql).await?;
    let (context, plan) = (Arc::new(query.task_ctx()), query.create_physical_plan().await?);
    let planning = start.elapsed().as_secs_f64() * 1e3;
    let batches = execute_stream(plan.clone(), context)?;
    let rows = batches.try_fold(0, async |rows, batch| Ok(rows + batch.num_rows())).await?;
    let latency = start.elapsed().as_secs_f64() * 1e3;
    let admission = total(&plan, "admission_time") as f64 / 1e6;
    let programs_compiled = total(&plan, "programs_compiled");
    Ok(Sample { rows, latency, planning, admission, programs_compiled })
}

fn percentile(samples: &[Sample], percent: usize) -> f64 {
    let mut latencies = Vec::from_iter(samples.iter().map(|sample| sample.latency));
    latencies.sort_by(f64::total_cmp);
    latencies[latencies.len() * percent / 100]
}
