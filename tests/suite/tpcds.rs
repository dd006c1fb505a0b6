//! The 99 TPC-DS queries give stock DataFusion's answers in `force` mode, and run wholly
//! on the device.
//!
//! | Variable | Chooses | Default |
//! |---|---|---|
//! | `LANESQL_TPCDS_SCALE` | The scale factor | 0.01 |
//! | `LANESQL_TPCDS_QUERIES` | Those that are executed: `all`, or a list such as `3,14` | A few |
//! | `LANESQL_TPCDS_DIR` | The folder of `q1.sql` to `q99.sql` | datafusion-distributed's |

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, LazyLock};

use crate::runtimes::interpreting;
use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use datafusion::datasource::MemTable;
use datafusion::error::Result;
use datafusion::logical_expr::{Expr, FetchType, LogicalPlan, LogicalPlanBuilder};
use datafusion::physical_plan::ExecutionPlanProperties;
use datafusion::prelude::{SessionConfig, SessionContext, ident};
use futures::{StreamExt, stream};
use lanesql::{Mode, Placement, Session};
use rayon::prelude::*;
use serde_json::Value;

use crate::answers::{Expected, Tolerance, execute, floats, setting, texts};
use crate::tpcds_tables::{Part, parts};

const QUERIES: Range<usize> = 1..100;

/// Between them: a star join, a rollup, windows, set operations, subqueries and a full join.
const USUALLY_EXECUTED: [usize; 6] = [3, 27, 38, 69, 97, 98];

/// For columns of floats, which here are sums or come of them.
const SUMS: Tolerance = Tolerance { relative: 1e-9, absolute: 1e-9 };

const PARTITIONS: usize = 4;

static FOLDER: LazyLock<PathBuf> =
    LazyLock::new(|| setting("LANESQL_TPCDS_DIR").unwrap_or_else(folder_in_crate));

fn folder_in_crate() -> PathBuf {
    let advice = "without cargo, set LANESQL_TPCDS_DIR";
    let mut cargo = Command::new(setting("CARGO").unwrap_or("cargo".to_owned()));
    cargo.args(["metadata", "--format-version=1", "--locked"]);
    let output = cargo.current_dir(env!("CARGO_MANIFEST_DIR")).output().expect(advice);
    assert!(output.status.success(), "{}{advice}", String::from_utf8_lossy(&output.stderr));
    let metadata: Value = serde_json::from_slice(&output.stdout).unwrap();
    let mut packages = metadata["packages"].as_array().unwrap().iter();
    let package = packages.find(|package| package["name"] == "datafusion-distributed").unwrap();
    Path::new(package["manifest_path"].as_str().unwrap()).with_file_name("testdata/tpcds/queries")
}

fn text(query: usize) -> String {
    let path = FOLDER.join(format!("q{query}.sql"));
    std::fs::read_to_string(&path).unwrap_or_else(|error| panic!("{}: {error}", path.display()))
}

static TABLES: LazyLock<Vec<(&str, Arc<MemTable>)>> = LazyLock::new(|| {
    let scale = setting("LANESQL_TPCDS_SCALE").unwrap_or(0.01);
    let read = |Part { table, number, batches }| {
        (table, number, batches.schema(), batches.map(Result::unwrap).collect::<Vec<_>>())
    };
    let parts: Vec<_> = parts(scale).unwrap().into_par_iter().map(read).collect();
    let whole = |parts: &[(_, _, SchemaRef, Vec<_>)]| {
        let batches = Vec::from_iter(parts.iter().flat_map(|part| part.3.clone()));
        (parts[0].0, table(parts[0].2.clone(), &batches))
    };
    parts.chunk_by(|_, next| next.1 > 0).map(whole).collect()
});

fn table(schema: SchemaRef, batches: &[RecordBatch]) -> Arc<MemTable> {
    let partitions = batches.chunks(batches.len().div_ceil(PARTITIONS)).map(<[_]>::to_vec);
    Arc::new(MemTable::try_new(schema, partitions.collect()).unwrap())
}

fn config() -> SessionConfig {
    SessionConfig::new().with_target_partitions(PARTITIONS)
}

fn register_tables(context: &SessionContext) {
    for (name, table) in TABLES.iter() {
        context.register_table(*name, table.clone()).unwrap();
    }
}

fn session(mode: Mode) -> Session {
    let session = interpreting().with_mode(mode).with_config(config()).build();
    register_tables(session.context());
    session
}

/// Stock DataFusion's answer. Its limit is left out and its sort keys are added, which shows the ties.
async fn expected(sql: &str) -> Result<Expected> {
    let stock = SessionContext::new_with_config(config());
    register_tables(&stock);
    let (plan, limit) = without_limit(stock.sql(sql).await?.into_unoptimized_plan())?;
    let width = plan.schema().fields().len();
    let plan = stock.state().create_physical_plan(&with_sort_keys(plan)?).await?;
    let is_sorted = plan.schema().fields().len() > width;
    assert!(!is_sorted || plan.output_partitioning().partition_count() == 1, "the order is lost");
    let all = execute(&plan, &stock).await?;
    let part = |columns: Range<usize>| all.project(&Vec::from_iter(columns));
    let rows = part(0..width)?;
    let is_float = rows.columns().iter().map(|column| column.data_type().is_floating());
    let tolerances = is_float.map(|is_float| is_float.then_some(SUMS)).collect();
    Ok(Expected { ties: ties(&part(width..all.num_columns())?), rows, limit, tolerances })
}

fn without_limit(plan: LogicalPlan) -> Result<(LogicalPlan, Option<usize>)> {
    let LogicalPlan::Limit(limit) = plan else { return Ok((plan, None)) };
    let FetchType::Literal(fetch) = limit.get_fetch_type()? else { panic!("a computed limit") };
    Ok((Arc::unwrap_or_clone(limit.input), fetch))
}

fn with_sort_keys(plan: LogicalPlan) -> Result<LogicalPlan> {
    // A projection follows the sort if a key needs a column that is not selected.
    let (outputs, sorted) = match &plan {
        LogicalPlan::Projection(projection) => (projection.expr.clone(), &*projection.input),
        _ => (plan.schema().columns().into_iter().map(Expr::Column).collect(), &plan),
    };
    let LogicalPlan::Sort(sort) = sorted else { return Ok(plan) };
    let named = sort.expr.iter().enumerate().map(|(index, key)| (format!("sort key {index}"), key));
    let keys = named.clone().map(|(name, key)| key.expr.clone().alias(name));
    let rows =
        LogicalPlanBuilder::from(sort.input.clone()).project(outputs.into_iter().chain(keys))?;
    // The sort comes last: to compute keys after it, DataFusion would deal its batches out to threads.
    rows.sort(named.map(|(name, key)| key.with_expr(ident(name))))?.build()
}

/// The runs of rows whose keys leave their order open. Floats that are close may compare either
/// way, so the keys after them settle nothing.
fn ties(keys: &RecordBatch) -> Vec<Range<usize>> {
    let is_float = |key: &&arrow::array::ArrayRef| key.data_type().is_floating();
    let exact: Vec<_> = keys.columns().iter().take_while(|key| !is_float(key)).map(texts).collect();
    let float = keys.columns().iter().find(is_float).map(floats);
    let are_tied = |&a: &usize, &b: &usize| {
        exact.iter().all(|key| key[a] == key[b])
            && float.as_ref().is_none_or(|key| SUMS.admits(key[a], key[b]))
    };
    let rows = Vec::from_iter(0..keys.num_rows());
    rows.chunk_by(are_tied).map(|run| run[0]..run[0] + run.len()).collect()
}

/// What is wrong with the query, if anything.
async fn check(query: usize) -> Result<(), String> {
    let sql = text(query);
    let expected = expected(&sql).await.map_err(|error| format!("stock DataFusion: {error}"))?;
    let session = session(Mode::Force);
    let plan = async { session.sql(&sql).await?.create_physical_plan().await };
    let plan = plan.await.map_err(|error| error.to_string())?;
    let answer = execute(&plan, session.context()).await.map_err(|error| error.to_string())?;
    let placement = Placement::of(&*plan);
    if placement.fragments == 0 || !placement.on_cpu.is_empty() {
        return Err(format!("it ran on {placement}: {:?}", placement.on_cpu));
    }
    println!("q{query}: {} rows", answer.num_rows());
    expected.first_difference(&answer).map_or(Ok(()), Err)
}

#[tokio::test(flavor = "multi_thread")]
async fn answers_are_those_of_stock_datafusion() {
    let queries = match setting::<String>("LANESQL_TPCDS_QUERIES").as_deref() {
        None => USUALLY_EXECUTED.to_vec(),
        Some("all") => QUERIES.collect(),
        Some(list) => list.split(',').map(|query| query.parse().expect(list)).collect(),
    };
    let at_once = std::thread::available_parallelism().unwrap().get().div_ceil(2);
    let checks = stream::iter(queries).map(|query| async move {
        let checked = tokio::spawn(check(query)).await;
        checked
            .unwrap_or_else(|panic| Err(panic.to_string()))
            .map_err(|why| format!("q{query}: {why}"))
    });
    let checked = checks.buffer_unordered(at_once).collect::<Vec<_>>().await;
    let failures = Vec::from_iter(checked.into_iter().filter_map(Result::err));
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[tokio::test]
async fn every_query_is_planned_wholly_for_the_device() {
    let session = session(Mode::Require);
    let mut refusals = Vec::new();
    for query in QUERIES {
        let plan = async { session.sql(&text(query)).await?.create_physical_plan().await };
        refusals.extend(plan.await.err().map(|error| format!("q{query}: {error}\n")));
    }
    assert!(refusals.is_empty(), "{}", refusals.concat());
}
