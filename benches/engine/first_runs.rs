//! Runs each of a folder of queries once in a new session with the default settings, for `first_runs.py`.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use clap::Args;
use lanesql::{Calibration, GpuOptions, Mode, Placement, Session, background_work_done};
use serde_json::{Value, json};

use crate::queries::{Query, Run, milliseconds_in};
use crate::workload::register_folder;
use crate::{Result, median, milliseconds_since};

/// The runs that a hot time is the median of.
const HOT_RUNS: usize = 3;

#[derive(Args)]
pub struct Options {
    /// Has a file or a folder for each table
    tables: PathBuf,
    /// Each NAME.sql in it is run, and its answer written to NAME.arrow
    queries: PathBuf,
    /// A statement to run once the tables are registered; may be repeated
    #[arg(long, value_name = "SQL")]
    setup: Vec<String>,
    /// The seconds after which a run is given up
    #[arg(long, default_value = "20")]
    timeout: f64,
    /// Then time each query's fifth run, and its hot runs in `auto` and in `force` mode
    #[arg(long)]
    fifth: bool,
    /// Leave the background no time between the five rounds
    #[arg(long)]
    no_pause: bool,
    /// Then time each query's kernels, interpreted and compiled
    #[arg(long)]
    kernels: bool,
}

pub async fn prepare(calibrate: bool) -> Result<()> {
    let (options, start) = (GpuOptions::default().with_mode(Mode::Force), Instant::now());
    options.prepare_device().await?;
    println!("{} was ready in {:.2?}", options.device()?.info().name, start.elapsed());
    options.prepare_full_interpreter().await?;
    println!("  and had its full interpreter after {:.2?}", start.elapsed());
    if calibrate {
        for (what, value, unit) in Calibration::measure(&options).await?.rates() {
            println!("  {what}: {value:.2} {unit}");
        }
    }
    Ok(())
}

/// Prints a line of JSON for each measurement as it ends. Its `stage` says which table it is for.
pub async fn run(options: &Options) -> Result<()> {
    let queries = Query::all_in(&options.queries)?;
    let start = Instant::now();
    let session = Session::new();
    register_folder(&session, &options.tables).await?;
    for statement in &options.setup {
        session.sql(statement).await?;
    }
    print("setup", json!({"setup_ms": milliseconds_since(start)}));

    // Nothing comes between the queries, since that would be time for the background.
    let mut finished = Vec::new();
    for query in &queries {
        match options.run_in_time(&session, query).await {
            Ok(run) => {
                print("first", query.line(Ok(describe(&run))));
                finished.push((query, run));
            }
            Err(error) => print("first", query.line(Err(error))),
        }
    }
    let written = finished.into_iter().map(|(query, run)| query.write_answer(&run).map(|()| query));
    let queries = written.collect::<Result<Vec<_>>>()?;
    if options.fifth {
        options.compare_modes(&session, &queries).await?;
    }
    if options.kernels {
        compare_kernels(&session, &queries).await?;
    }
    Ok(())
}

fn describe(run: &Run) -> Value {
    let placement = Placement::of(&*run.plan);
    json!({
        "first_ms": run.total_ms, "compile_ms": milliseconds_in(&run.plan, "compile_time"),
        "ran_on": placement.to_string(), "reasons": placement.on_cpu,
    })
}

impl Options {
    async fn run_in_time(&self, session: &Session, query: &Query) -> Result<Run> {
        tokio::time::timeout(Duration::from_secs_f64(self.timeout), query.run(session)).await?
    }

    /// The fifth runs are the fifth round of all the queries. Background work ends between rounds.
    async fn compare_modes(&self, session: &Session, queries: &[&Query]) -> Result<()> {
        let mut fifths = Vec::new();
        for round in 2..=5 {
            if !self.no_pause {
                background_work_done().await;
            }
            for query in queries {
                let run = self.run_in_time(session, query).await;
                if round == 5 {
                    fifths.push(run.map(|run| (run.total_ms, Placement::of(&*run.plan))));
                }
            }
        }
        background_work_done().await;
        for (query, fifth) in queries.iter().zip(fifths) {
            let figures = async {
                let (fifth_ms, placement) = fifth?;
                Ok(json!({
                    "fifth_ms": fifth_ms, "ran_on": placement.to_string(),
                    "auto_ms": self.hot_ms(session, query, Mode::Auto).await?,
                    "force_ms": self.hot_ms(session, query, Mode::Force).await?,
                }))
            };
            print("fifth", query.line(figures.await));
        }
        Ok(())
    }

    async fn hot_ms(&self, session: &Session, query: &Query, mode: Mode) -> Result<f64> {
        session.sql(&format!("SET gpu.mode = '{mode}'")).await?;
        for _ in 0..2 {
            self.run_in_time(session, query).await?;
            background_work_done().await;
        }
        let mut times = Vec::new();
        for _ in 0..HOT_RUNS {
            times.push(self.run_in_time(session, query).await?.total_ms);
        }
        Ok(median(times))
    }
}

async fn compare_kernels(session: &Session, queries: &[&Query]) -> Result<()> {
    background_work_done().await;
    session.sql("SET gpu.mode = 'force'").await?;
    for query in queries {
        let time = async |kernels: &str| {
            session.sql(&format!("SET gpu.kernels = '{kernels}'")).await?;
            // This one loads and compiles whatever is missing.
            query.run(session).await?;
            query.kernel_ms(session).await
        };
        let figures = async {
            Ok(json!({
                "interpreted_ms": time("interpreted").await?, "compiled_ms": time("compiled").await?,
            }))
        };
        print("kernels", query.line(figures.await));
    }
    Ok(())
}

fn print(stage: &str, mut line: Value) {
    line["stage"] = json!(stage);
    println!("{line}");
}
