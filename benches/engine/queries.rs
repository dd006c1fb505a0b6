//! Times a folder of queries over a folder of Parquet tables, for `versus_duckdb.py`.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use arrow::ipc::writer::FileWriter;
use clap::Args;
use datafusion::physical_plan::collect;
use lanesql::Session;
use lanesql_engine::plans::{Plan, total};
use serde_json::{Value, json};

use crate::workload::register_folder;
use crate::{Result, compiling, median, milliseconds_since, time};

#[derive(Args)]
pub struct Options {
    /// Has a file or a folder for each table
    tables: PathBuf,
    /// Each NAME.sql in it is run, and its answer written to NAME.arrow. Where there is a query
    /// NAME.summary, the rows become the table `answer`, and that query's answer is written
    queries: PathBuf,
    /// Runs of each query after its first
    #[arg(long, default_value = "5", value_parser = clap::value_parser!(u32).range(1..))]
    runs: u32,
    /// Read the files in every run, rather than cache their columns
    #[arg(long)]
    files: bool,
}

pub struct Query {
    pub name: String,
    sql: String,
    summary: Option<String>,
    file: PathBuf,
}

/// One run of a query.
pub struct Run {
    pub plan: Plan,
    answer: (SchemaRef, Vec<RecordBatch>),
    planning_ms: f64,
    pub total_ms: f64,
}

/// Prints a line of JSON for each query as it ends. Its first run compiles its kernels.
pub async fn run(options: &Options) -> Result<()> {
    let session = compiling().with_cache(!options.files).build();
    register_folder(&session, &options.tables).await?;
    for query in Query::all_in(&options.queries)? {
        let mut line = query.line(measure(&session, &query, options.runs).await);
        let cached = lanesql::GpuRuntime::default().cached_columns();
        line["cached_bytes"] = json!(cached.iter().map(|column| column.bytes).sum::<usize>());
        line["device"] = json!(lanesql::Device::best()?.info().name);
        println!("{line}");
    }
    Ok(())
}

async fn measure(session: &Session, query: &Query, runs: u32) -> Result<Value> {
    let (mut totals, mut plannings, mut compile_ms) = (Vec::new(), Vec::new(), 0.0);
    for number in 0..=runs {
        let run = query.run(session).await?;
        plannings.push(run.planning_ms);
        totals.push(run.total_ms);
        compile_ms += milliseconds_in(&run.plan, "compile_time");
        if number == runs {
            query.write_answer(&run)?;
        }
    }
    let [hot_ms, planning_ms] = [&totals, &plannings].map(|times| median(times[1..].to_vec()));
    Ok(json!({
        "first_ms": totals[0], "compile_ms": compile_ms,
        "hot_ms": hot_ms, "planning_ms": planning_ms, "kernel_ms": query.kernel_ms(session).await?,
    }))
}

impl Query {
    /// In the order of their names.
    pub fn all_in(folder: &Path) -> Result<Vec<Self>> {
        let files = folder.read_dir()?.map(|file| Ok(file?.path()));
        let mut files: Vec<PathBuf> = files.collect::<Result<_>>()?;
        files.retain(|file| file.extension().is_some_and(|extension| extension == "sql"));
        files.sort();
        let read = |file: PathBuf| {
            let name = file.file_stem().unwrap_or_default().to_string_lossy().into_owned();
            let summary = std::fs::read_to_string(file.with_extension("summary")).ok();
            Ok(Self { name, sql: std::fs::read_to_string(&file)?, summary, file })
        };
        files.into_iter().map(read).collect()
    }

    /// From SQL text to the last batch.
    pub async fn run(&self, session: &Session) -> Result<Run> {
        let start = Instant::now();
        let rows = session.sql(&self.sql).await?;
        let plan = rows.create_physical_plan().await?;
        let planning_ms = milliseconds_since(start);
        let Some(summary) = &self.summary else {
            let answer = (plan.schema(), collect(plan.clone(), Arc::new(rows.task_ctx())).await?);
            return Ok(Run { plan, answer, planning_ms, total_ms: milliseconds_since(start) });
        };
        // The statement makes a plan of its own, like the one that is reported.
        let statement = format!("CREATE OR REPLACE TABLE answer AS {}", self.sql);
        let (total_ms, reader) = (time(session, &statement).await?, session.connect());
        // Only on one thread does a table give its rows in their order.
        reader.sql("SET threads = 1").await?;
        let rows = reader.sql(summary).await?;
        let answer = (rows.schema().inner().clone(), rows.collect().await?);
        Ok(Run { plan, answer, planning_ms, total_ms })
    }

    /// Timing the kernels slows a query down, so that takes a run of its own.
    pub async fn kernel_ms(&self, session: &Session) -> Result<f64> {
        let analyzed = session.sql(&self.sql).await?.explain(false, true)?;
        let plan = analyzed.create_physical_plan().await?;
        collect(plan.clone(), Arc::new(analyzed.task_ctx())).await?;
        Ok(milliseconds_in(&plan, "kernel_time"))
    }

    pub fn write_answer(&self, run: &Run) -> Result<()> {
        let answer = File::create(self.file.with_extension("arrow"))?;
        let (schema, batches) = &run.answer;
        let mut answer = FileWriter::try_new_buffered(answer, schema)?;
        batches.iter().try_for_each(|batch| answer.write(batch))?;
        Ok(answer.finish()?)
    }

    /// Its `figures` or its error, with its name.
    pub fn line(&self, figures: Result<Value>) -> Value {
        let mut line = figures.unwrap_or_else(|error| json!({"error": error.to_string()}));
        line["name"] = json!(self.name);
        line
    }
}

pub fn milliseconds_in(plan: &Plan, metric: &str) -> f64 {
    total(plan, metric) as f64 / 1e6
}
