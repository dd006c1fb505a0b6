//! Times a folder of queries over a folder of Parquet tables, for `versus_duckdb.py`.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use arrow::ipc::writer::FileWriter;
use clap::Args;
use datafusion::physical_plan::collect;
use lanesql::Session;
use lanesql_engine::plans::{Plan, total};
use serde_json::{Value, json};

use crate::workload::register_folder;
use crate::{Result, median};

#[derive(Args)]
pub struct Options {
    /// Has a file or a folder for each table
    tables: PathBuf,
    /// Each NAME.sql in it is run, and its answer written to NAME.arrow
    queries: PathBuf,
    /// Runs of each query after its first
    #[arg(long, default_value = "5", value_parser = clap::value_parser!(u32).range(1..))]
    runs: u32,
    /// Read the files in every run, rather than cache their columns
    #[arg(long)]
    files: bool,
}

/// Prints a line of JSON for each query as it ends.
pub async fn run(options: &Options) -> Result<()> {
    let builder = Session::builder().with_mode(lanesql::Mode::Require);
    let session = builder.with_cache(!options.files).build();
    register_folder(&session, &options.tables).await?;
    let files = options.queries.read_dir()?.map(|file| Ok(file?.path()));
    let mut files: Vec<PathBuf> = files.collect::<Result<_>>()?;
    files.retain(|file| file.extension().is_some_and(|extension| extension == "sql"));
    files.sort();
    for file in files {
        let measured = measure(&session, &file, options.runs).await;
        let mut line = measured.unwrap_or_else(|error| json!({"error": error.to_string()}));
        line["name"] = json!(file.file_stem().map(|name| name.to_string_lossy()));
        let cached = lanesql::GpuRuntime::default().cached_columns();
        line["cached_bytes"] = json!(cached.iter().map(|column| column.bytes).sum::<usize>());
        line["device"] = json!(lanesql::Device::best()?.info().name);
        println!("{line}");
    }
    Ok(())
}

async fn measure(session: &Session, file: &Path, runs: u32) -> Result<Value> {
    let sql = std::fs::read_to_string(file)?;
    let (mut totals, mut plannings, mut compile_ms) = (Vec::new(), Vec::new(), 0.0);
    for run in 0..=runs {
        let start = Instant::now();
        let rows = session.sql(&sql).await?;
        let plan = rows.create_physical_plan().await?;
        plannings.push(start.elapsed().as_secs_f64() * 1e3);
        let batches = collect(plan.clone(), Arc::new(rows.task_ctx())).await?;
        totals.push(start.elapsed().as_secs_f64() * 1e3);
        compile_ms += milliseconds_in(&plan, "compile_time");
        if run == runs {
            let answer = File::create(file.with_extension("arrow"))?;
            let mut answer = FileWriter::try_new_buffered(answer, &plan.schema())?;
            batches.iter().try_for_each(|batch| answer.write(batch))?;
            answer.finish()?;
        }
    }
    let [hot_ms, planning_ms] = [&totals, &plannings].map(|times| median(times[1..].to_vec()));
    // Timing the kernels slows a query down, so that gets a run of its own.
    let analyzed = session.sql(&sql).await?.explain(false, true)?;
    let plan = analyzed.create_physical_plan().await?;
    collect(plan.clone(), Arc::new(analyzed.task_ctx())).await?;
    let kernel_ms = milliseconds_in(&plan, "kernel_time");
    Ok(json!({
        "first_ms": totals[0], "compile_ms": compile_ms,
        "hot_ms": hot_ms, "planning_ms": planning_ms, "kernel_ms": kernel_ms,
    }))
}

fn milliseconds_in(plan: &Plan, metric: &str) -> f64 {
    total(plan, metric) as f64 / 1e6
}
