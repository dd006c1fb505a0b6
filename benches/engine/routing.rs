//! Whether `auto` is ever regretted.
//!
//! Each workload runs in a new process, so that its first query is a process's first. `auto` runs
//! each query back to back while it gets ready in the background, and is then timed.
//! `force` comes after that, since `auto` would learn from it. `off` comes last: it keeps every core
//! busy, so that whichever of the other two followed it would not be timed on equal terms.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use clap::Args;
use lanesql::{Session, background_work_done};
use serde::{Deserialize, Serialize};

use crate::workload::{OPERATORS, register_numbers, register_tpch, tpch_query};
use crate::{Result, median, time};

#[derive(Args)]
pub struct Options {
    /// The operators' tables have 10^N rows
    #[arg(long, num_args = 0.., default_values = ["3", "4", "5", "6", "7", "8"])]
    powers: Vec<u32>,
    /// The scale factors of TPC-H, over Parquet
    #[arg(long, num_args = 0.., default_values = ["0.01", "1", "10"])]
    scales: Vec<f64>,
    /// Also write the points to this file
    #[arg(long)]
    json: Option<PathBuf>,
    /// Run just this workload, in this process
    #[arg(long, hide = true)]
    child: Option<String>,
}

#[derive(Clone, Serialize, Deserialize)]
enum Workload {
    Operator { index: usize, rows: usize, cached: bool },
    Tpch { scale: f64 },
}

/// In milliseconds.
#[derive(Default, Serialize, Deserialize)]
struct Point {
    query: String,
    /// Rows, or the scale factor.
    size: f64,
    data: String,
    /// Hot medians.
    auto: f64,
    off: f64,
    force: f64,
    /// The query's first run in a process.
    auto_first: f64,
    off_first: f64,
    /// Every run after the first.
    auto_runs: Vec<f64>,
    off_runs: Vec<f64>,
}

pub async fn run(options: &Options, root: &Path) -> Result<()> {
    if let Some(request) = &options.child {
        let (workload, only_first_off) = serde_json::from_str(request)?;
        println!("{}", serde_json::to_string(&measure(&workload, root, only_first_off).await?)?);
        return Ok(());
    }
    let sizes = options
        .powers
        .iter()
        .flat_map(|&power| [true, false].map(|cached| (10_usize.pow(power), cached)));
    let operators = sizes.flat_map(|(rows, cached)| {
        (0..OPERATORS.len()).map(move |index| Workload::Operator { index, rows, cached })
    });
    let kernels = tempfile::tempdir()?;
    let child = |workload: &Workload, only_first_off: bool| -> Result<Vec<Point>> {
        let mut command = Command::new(std::env::current_exe()?);
        command
            .args([
                "routing",
                "--child",
                &serde_json::to_string(&(workload, only_first_off))?,
                "--dir",
            ])
            .arg(root);
        let output =
            command.env("LANESQL_CACHE_DIR", kernels.path()).stderr(Stdio::inherit()).output()?;
        output
            .status
            .success()
            .then_some(())
            .ok_or_else(|| format!("a workload failed: {}", output.status))?;
        Ok(serde_json::from_slice(&output.stdout)?)
    };

    println!(
        "| Query | Size | Data | off | force | auto | off, first | auto, first | auto, slowest | |\n|---|--:|---|--:|--:|--:|--:|--:|--:|---|"
    );
    let mut points = Vec::new();
    for workload in operators.chain(options.scales.iter().map(|&scale| Workload::Tpch { scale })) {
        for (cold, point) in child(&workload, true)?.into_iter().zip(child(&workload, false)?) {
            points.push_mut(Point { off_first: cold.off_first, ..point }).print();
        }
        if let Some(path) = &options.json {
            std::fs::write(path, serde_json::to_string(&points)?)?;
        }
    }
    let count = |test: fn(&Point) -> usize| points.iter().map(test).sum::<usize>();
    let all = points.len();
    println!(
        "\nWithin 15% + 1 ms of the better mode: {} of {all} points",
        count(|point| point.is_near_best().into())
    );
    println!(
        "Over 1.5 x off + 2 ms: {} hot medians",
        count(|point| is_regretted(point.auto, point.off).into())
    );
    println!(
        "  {} of {all} first runs",
        count(|point| is_regretted(point.auto_first, point.off_first).into())
    );
    println!(
        "  {} of {} later runs",
        count(|point| point.regretted(&point.auto_runs)),
        count(|point| point.auto_runs.len())
    );
    println!(
        "  and, as noise, {} of {} runs of off itself",
        count(|point| point.regretted(&point.off_runs)),
        count(|point| point.off_runs.len())
    );
    Ok(())
}

fn is_regretted(time: f64, off: f64) -> bool {
    time > 1.5 * off + 2.0
}

impl Point {
    fn is_near_best(&self) -> bool {
        self.auto <= 1.15 * self.off.min(self.force) + 1.0
    }

    fn regretted(&self, runs: &[f64]) -> usize {
        runs.iter().filter(|&&run| is_regretted(run, self.off)).count()
    }

    fn print(&self) {
        let slowest = self.auto_runs.iter().copied().fold(0.0, f64::max);
        let times = [self.off, self.force, self.auto, self.off_first, self.auto_first, slowest]
            .map(|time| format!("{time:.1}"));
        let misses = [
            (!self.is_near_best(), "hot"),
            (is_regretted(self.auto_first, self.off_first), "first"),
            (is_regretted(slowest, self.off), "slowest"),
        ];
        let misses: Vec<_> =
            misses.into_iter().filter_map(|(missed, what)| missed.then_some(what)).collect();
        println!(
            "| {} | {} | {} | {} | {} |",
            self.query,
            self.size,
            self.data,
            times.join(" | "),
            misses.join(", ")
        );
    }
}

async fn measure(workload: &Workload, root: &Path, only_first_off: bool) -> Result<Vec<Point>> {
    let session = Session::new();
    let set = async |setting: &str| session.sql(&format!("SET gpu.{setting}")).await;
    if only_first_off {
        set("mode = 'off'").await?;
    }
    let point = |query: String, size, data: &str| Point {
        query,
        size,
        data: data.to_owned(),
        ..Point::default()
    };
    let mut queries = match *workload {
        Workload::Operator { index, rows, cached } => {
            register_numbers(&session, rows)?;
            session.sql(if cached { "CACHE TABLE t" } else { "SET gpu.cache = false" }).await?;
            let (name, sql) = OPERATORS[index];
            vec![(
                sql.to_owned(),
                point(name.to_owned(), rows as f64, if cached { "cached" } else { "streamed" }),
            )]
        }
        Workload::Tpch { scale } => {
            register_tpch(&session, root, scale).await?;
            (1..=22)
                .map(|number| {
                    Ok((tpch_query(number, scale)?, point(format!("Q{number}"), scale, "Parquet")))
                })
                .collect::<Result<_>>()?
        }
    };

    for (sql, point) in &mut queries {
        let first = time(&session, sql).await?;
        (point.auto_first, point.off_first) = (first, first);
        if only_first_off {
            continue;
        }
        for _ in 0..4 {
            point.auto_runs.extend(repeat(1, async || time(&session, sql).await).await?);
            background_work_done().await;
        }
        let hot = repeat(3, async || time(&session, sql).await).await?;
        point.auto_runs.extend(&hot);
        point.auto = median(hot);
    }
    set("mode = 'force'").await?;
    for (sql, point) in queries.iter_mut().filter(|_| !only_first_off) {
        // A kernel has earned compiling by its second run.
        for _ in 0..2 {
            time(&session, sql).await?;
        }
        background_work_done().await;
        point.force = median(repeat(3, async || time(&session, sql).await).await?);
    }
    set("mode = 'off'").await?;
    for (sql, point) in queries.iter_mut().filter(|_| !only_first_off) {
        point.off_runs = repeat(3, async || time(&session, sql).await).await?;
        point.off = median(point.off_runs.clone());
    }
    Ok(queries.into_iter().map(|(_, point)| point).collect())
}

/// Up to 25 runs in a tenth of a second or, if that is more, up to `enough` in two seconds.
async fn repeat<T>(enough: usize, run: impl AsyncFn() -> Result<T>) -> Result<Vec<T>> {
    let start = Instant::now();
    let mut results = vec![run().await?];
    let is_within = |runs, most, time| runs < most && start.elapsed() < Duration::from_millis(time);
    while is_within(results.len(), 25, 100) || is_within(results.len(), enough, 2000) {
        results.push(run().await?);
    }
    Ok(results)
}
