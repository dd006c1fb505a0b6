//! `auto` mode. Each test is given rates so lopsided that no real time could change its outcome.

use std::path::Path;

use crate::runtimes::{device_of, options_of};
use lanesql::{Calibration, Device, GpuRuntime, Session};
use serde_json::json;
use tempfile::{TempDir, tempdir};

use crate::program::{lanesql, output};
use crate::results::{assert_contains, prepare, run, try_run};
use crate::sources::{Then, register_counting};

const FREE: f64 = 1e-15;
const SUM: &str = "SELECT sum(a) FROM t WHERE a > 0";

/// A session whose runtime has been calibrated to these seconds for a unit of work on the CPU, and for
/// starting the driver. All else but results is free. The folder is its cache's.
async fn session_with_rates(cpu: f64, startup: f64) -> (Session, TempDir) {
    let folder = tempdir().unwrap();
    let operators = |rate| json!({"value": rate, "hash": rate, "sort": rate});
    let rates = json!({
        "startup": startup, "compile": FREE, "pipeline": FREE, "encode": FREE, "link": FREE, "download": 1e-6,
        "parquet": FREE, "device_parquet": FREE, "device": operators(FREE), "cpu": operators(cpu),
    });
    let stored = json!({"0": {"device": Device::find("0").unwrap().info().name, "rates": rates}});
    std::fs::write(folder.path().join("calibration-v2.json"), stored.to_string()).unwrap();
    (session(folder.path()).await, folder)
}

/// Naming the device lets `auto` use one that is no GPU.
async fn session(cache_folder: &Path) -> Session {
    let runtime = GpuRuntime::builder().with_cache_folder(cache_folder).build();
    let session = Session::builder().with_gpu_runtime(runtime).with_device("0").build();
    prepare(&session, &["CREATE TABLE t AS SELECT value AS a FROM range(100000)"]).await;
    session
}

async fn ran_on(session: &Session, sql: &str, answer: &str) -> String {
    let (rows, placement) = try_run(session, sql).await.unwrap();
    assert_eq!(rows, [answer]);
    placement.to_string()
}

#[tokio::test]
async fn a_query_that_does_not_pay_never_starts_the_driver() {
    let (session, _cache) = session_with_rates(1e-9, 1e6).await;
    for _ in 0..3 {
        assert_eq!(ran_on(&session, SUM, "4999950000").await, "CPU");
        assert_eq!(ran_on(&session, "SELECT sum(value) FROM range(10)", "45").await, "CPU");
    }
    run(&session, "SET datafusion.execution.target_partitions = 2").await;
    let explained = run(&session, &format!("EXPLAIN {SUM}")).await.concat();
    assert_contains(&explained, "on CPU: ");
    assert_contains(
        &explained,
        "the device does not pay: estimate=0.0 ms + 1000000000 ms start-up + 0 ms compiling unless cached (CPU ",
    );
    // The CPU gets the plan that DataFusion's rules make.
    assert_contains(&explained, "CoalescePartitionsExec");
    options_of(&session).runtime().background_work_done().await;
    assert!(!options_of(&session).runtime().has_listed_devices());
}

#[tokio::test]
async fn a_query_that_pays_goes_to_the_device_at_once() {
    let (session, _cache) = session_with_rates(1.0, 1.0).await;
    assert_eq!(
        ran_on(&session, "SELECT a FROM t WHERE a % 7 = 6 AND a < 7 LIMIT 1", "6").await,
        "CPU"
    );
    assert_eq!(ran_on(&session, SUM, "4999950000").await, "device");
    let explained = run(&session, &format!("EXPLAIN {SUM}")).await.concat();
    assert_contains(&explained, ", estimate=0.0 ms (CPU ");
}

#[tokio::test]
async fn a_large_column_with_no_device_encoding_is_not_held_in_memory() {
    let (session, _cache) = session_with_rates(1.0, 1.0).await;
    let explain = async |rows: &str| {
        let sql = format!("EXPLAIN SELECT [a] AS list, a FROM {rows} ORDER BY a % 7");
        run(&session, &sql).await.concat()
    };
    assert_contains(&explain("t").await, "GpuExec");
    // Its size is unknown, and so taken to be large.
    assert_contains(&explain("range(100000) AS r(a)").await, "would have to be held in memory");
}

#[tokio::test]
async fn repetition_has_columns_cached_and_kernels_compiled_in_the_background() {
    // The model takes the CPU to be free too, so the first run goes there and shows that it is not.
    let (session, folder) = session_with_rates(FREE / 1e3, 1e-9).await;
    let path = folder.path().join("often.parquet").display().to_string();
    prepare(&session, &[&format!("COPY t TO '{path}'"), "CACHE TABLE t"]).await;
    session.register_parquet("often", &path).await.unwrap();
    device_of(&session).start().unwrap();

    assert_eq!(ran_on(&session, "SELECT sum(a) FROM often WHERE a > 0", "4999950000").await, "CPU");
    options_of(&session).runtime().background_work_done().await;
    assert_contains(&run(&session, "SHOW CACHE").await.concat(), "often|a|Int64");
    let (rows, placement) =
        try_run(&session, "SELECT sum(a) FROM often WHERE a > 99997").await.unwrap();
    assert_eq!((rows, placement.to_string()), (vec!["199997".to_owned()], "device".to_owned()));
}

#[tokio::test]
async fn an_input_of_unknown_size_is_routed_once_some_of_it_has_been_read() {
    let (session, _cache) = session_with_rates(1.0, 1.0).await;
    let (few, many) = (
        register_counting(&session, "few", 1, Then::Ends),
        register_counting(&session, "many", 3000, Then::Ends),
    );
    assert_contains(
        &run(&session, "EXPLAIN SELECT max(n) FROM few").await.concat(),
        "routed at run time",
    );
    assert_eq!(ran_on(&session, "SELECT sum(n) FROM few", "499500").await, "CPU");
    assert_eq!(ran_on(&session, "SELECT sum(n) FROM many", "4499998500000").await, "device");
    assert_eq!(
        [few, many].map(|taken| taken.load(std::sync::atomic::Ordering::Relaxed)),
        [1, 3000]
    );
    let recursive = "WITH RECURSIVE r(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM r JOIN t ON i = a WHERE i < 4) SELECT sum(i) FROM r";
    assert_eq!(run(&session, recursive).await, ["10"]);
}

#[tokio::test]
async fn rates_are_measured_in_the_background_after_the_first_use() {
    let folder = tempdir().unwrap();
    let session = session(folder.path()).await;
    let options = options_of(&session);
    run(&session, "CACHE TABLE t").await;
    assert!(Calibration::stored(&options).is_none());
    // A CPU this slow loses to any device, so a warm-up follows, and the measuring after that.
    run(&session, "SET datafusion.execution.batch_size = 1").await;
    assert_eq!(ran_on(&session, SUM, "4999950000").await, "CPU");
    options_of(&session).runtime().background_work_done().await;
    assert_eq!(
        Calibration::stored(&options).unwrap().device(),
        Device::find("0").unwrap().info().name
    );
}

#[test]
fn the_program_measures_rates_and_shows_them() {
    let devices = |folder: &Path, args: &str| {
        output(lanesql(args.split(' ')).env("LANESQL_CACHE_DIR", folder), 0).0
    };
    let folder = tempdir().unwrap();
    std::fs::write(folder.path().join("calibration-v2.json"), "{\"auto\": 7").unwrap();
    assert!(!devices(folder.path(), "devices").contains("the link"));
    let rates = |printed: String| printed.split_once("measured").unwrap().1.to_owned();
    let measured = rates(devices(folder.path(), "devices --calibrate"));
    assert_contains(&measured, "the link");
    assert_eq!(rates(devices(folder.path(), "devices")), measured);
}

#[tokio::test]
async fn a_run_corrects_the_guessed_size_of_a_result() {
    let (session, _cache) = session_with_rates(1e-9, 1e6).await;
    let sql = "SELECT a FROM t WHERE a * a = 49";
    let estimate = async || {
        let explained = run(&session, &format!("EXPLAIN {sql}")).await.concat();
        explained.split_once("estimate=").unwrap().1.split_once(' ').unwrap().0.to_owned()
    };
    // A tenth of the rows is guessed, and downloading one is rated at a microsecond.
    assert_eq!(estimate().await, "10.0");
    run(&session, sql).await;
    assert_eq!(estimate().await, "0.0");
}
