//! Runs SQL, and gives its results in forms that are easy to compare.

use std::sync::Arc;

use crate::runtimes::gpu_options;
use crate::runtimes::interpreting;
use arrow::array::RecordBatch;
use arrow::util::display::{ArrayFormatter, FormatOptions};
use datafusion::execution::SessionStateBuilder;
use datafusion::physical_plan::collect;
use datafusion::prelude::{DataFrame, SessionConfig, SessionContext};
use lanesql::{GpuOptions, GpuRuntime, Mode, Placement, Session, WithGpu};

use crate::runtimes::options_of;

pub fn requiring_device() -> Session {
    interpreting().with_mode(Mode::Require).build()
}

/// A DataFusion session that must use the device, and keeps DataFusion's own answers.
pub fn uncorrected(config: SessionConfig) -> SessionContext {
    uncorrected_in(GpuRuntime::default(), config)
}

pub fn uncorrected_in(runtime: GpuRuntime, config: SessionConfig) -> SessionContext {
    uncorrected_with(gpu_options(Mode::Require).with_runtime(runtime), config)
}

pub fn uncorrected_with(gpu: GpuOptions, config: SessionConfig) -> SessionContext {
    let state = SessionStateBuilder::new().with_config(config).with_default_features();
    SessionContext::from(state.with_gpu(gpu).build())
}

/// A session that must use the device, and one that may not.
pub fn both_ways() -> [Session; 2] {
    [requiring_device(), Session::builder().with_mode(Mode::Off).build()]
}

/// Each row as its values with `|` between them.
pub fn lines(batches: &[RecordBatch]) -> Vec<String> {
    let options = FormatOptions::new().with_null("NULL");
    let mut lines = Vec::new();
    for batch in batches {
        let columns = batch.columns().iter();
        let columns: Vec<_> =
            columns.map(|column| ArrayFormatter::try_new(column, &options).unwrap()).collect();
        for row in 0..batch.num_rows() {
            let values: Vec<_> =
                columns.iter().map(|column| column.value(row).to_string()).collect();
            lines.push(values.join("|"));
        }
    }
    lines
}

pub async fn try_run(session: &Session, sql: &str) -> lanesql::Result<(Vec<String>, Placement)> {
    rows_and_placement(session.sql(sql).await?).await
}

pub async fn rows_and_placement(query: DataFrame) -> lanesql::Result<(Vec<String>, Placement)> {
    let context = Arc::new(query.task_ctx());
    let plan = query.create_physical_plan().await?;
    let batches = collect(plan.clone(), context).await?;
    Ok((lines(&batches), Placement::of(&*plan)))
}

pub async fn run(session: &Session, sql: &str) -> Vec<String> {
    try_run(session, sql).await.unwrap_or_else(|error| panic!("{sql}: {error}")).0
}

/// Runs statements that prepare a test, with the device off.
pub async fn prepare(session: &Session, statements: &[&str]) {
    let mode = options_of(session).mode();
    run(session, "SET gpu.mode = 'off'").await;
    for statement in statements {
        run(session, statement).await;
    }
    run(session, &format!("SET gpu.mode = '{mode}'")).await;
}

#[track_caller]
pub fn assert_contains(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in:\n{text}");
}

pub async fn assert_fails(session: &Session, sql: &str, message: &str) {
    match try_run(session, sql).await {
        Ok((rows, _)) => panic!("{sql} gave {rows:?}"),
        Err(error) => assert_contains(&error.to_string(), message),
    }
}

/// The value of the first metric of this name in the output of EXPLAIN ANALYZE.
pub fn metric<'a>(explained: &'a str, name: &str) -> &'a str {
    let (_, rest) = explained
        .split_once(&format!("{name}="))
        .unwrap_or_else(|| panic!("no {name} in {explained}"));
    rest.split([',', ']']).next().unwrap()
}
