//! `auto` mode. Each test is given rates so lopsided that no real time could change its outcome.

use std::path::Path;

use crate::runtimes::interpreting;
use crate::runtimes::{device_of, eventually, options_of};
use lanesql::{Calibration, Device, GpuRuntime, Kernels, Mode, Session};
use serde_json::json;
use tempfile::{TempDir, tempdir};

use crate::program::{lanesql, output};
use crate::results::{assert_contains, metric, prepare, run, try_run};
use crate::sources::{Then, register_counting};

const FREE: f64 = 1e-15;
const SUM: &str = "SELECT sum(a) FROM t WHERE a > 0";

/// A cache folder that has been calibrated to these seconds for a unit of work on the CPU, and for starting
/// the driver. All else but results is free.
fn folder_with_rates(cpu: f64, startup: f64) -> TempDir {
    let folder = tempdir().unwrap();
    let operators = |rate| json!({"value": rate, "hash": rate, "sort": rate});
    let rates = json!({
        "startup": startup, "compile": FREE, "pipeline": FREE, "encode": FREE, "link": FREE, "download": 1e-6,
        "parquet": FREE, "device_parquet": FREE, "device": operators(FREE), "cpu": operators(cpu),
    });
    let stored = json!({"0": {"device": Device::find("0").unwrap().info().name, "rates": rates}});
    std::fs::write(folder.path().join("calibration-v3.json"), stored.to_string()).unwrap();
    folder
}

/// A session with such a folder, into which another runtime has compiled the fixed programs.
async fn session_with_rates(cpu: f64, startup: f64) -> (Session, TempDir) {
    let folder = folder_with_rates(cpu, startup);
    options_of(&session(folder.path()).await).prepare_device().await.unwrap();
    (session(folder.path()).await, folder)
}

/// Naming the device lets `auto` use one that is no GPU.
async fn session(cache_folder: &Path) -> Session {
    let runtime = GpuRuntime::builder().with_cache_folder(cache_folder).build();
    let session = interpreting().with_gpu_runtime(runtime).with_device("0").build();
    prepare(&session, &["CREATE TABLE t AS SELECT value AS a FROM range(100000)"]).await;
    session
}

fn has_fixed_programs(device: Device, cache_folder: &Path) -> bool {
    device.reopened(0).with_cache_folder(cache_folder).has_fixed_programs()
}

async fn ran_on(session: &Session, sql: &str, answer: &str) -> String {
    let (rows, placement) = try_run(session, sql).await.unwrap();
    assert_eq!(rows, [answer]);
    placement.to_string()
}

#[tokio::test]
async fn a_query_that_does_not_pay_never_starts_the_driver() {
    let folder = folder_with_rates(1e-9, 1e6);
    let session = session(folder.path()).await;
    for _ in 0..3 {
        assert_eq!(ran_on(&session, SUM, "4999950000").await, "CPU");
        assert_eq!(ran_on(&session, "SELECT sum(value) FROM range(10)", "45").await, "CPU");
    }
    run(&session, "SET datafusion.execution.target_partitions = 2").await;
    let explained = run(&session, &format!("EXPLAIN {SUM}")).await.concat();
    assert_contains(&explained, "on CPU: ");
    assert_contains(
        &explained,
        "the device does not pay: estimate=0.0 ms + 1000000000 ms start-up (CPU ",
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
    options_of(&session).runtime().background_work_done().await;
    let explained = run(&session, &format!("EXPLAIN {SUM}")).await.concat();
    assert_contains(&explained, ", estimate=0.0 ms (CPU ");
}

#[tokio::test]
async fn a_loss_on_the_cpu_has_columns_cached_in_the_background() {
    // The model takes the CPU to be free too, so the first run goes there and shows that it is not.
    let (session, folder) = session_with_rates(FREE / 1e3, 1e-9).await;
    let path = folder.path().join("often.parquet").display().to_string();
    prepare(&session, &[&format!("COPY t TO '{path}'")]).await;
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
    options.runtime().background_work_done().await;
    assert!(device_of(&session).has_fixed_programs());
    assert!(Calibration::stored(&options).is_none());
    // A CPU this slow loses to any device, so the next run goes there.
    run(&session, "SET datafusion.execution.batch_size = 1").await;
    assert_eq!(ran_on(&session, SUM, "4999950000").await, "CPU");
    assert_eq!(ran_on(&session, SUM, "4999950000").await, "device");
    options.runtime().background_work_done().await;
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
    std::fs::write(folder.path().join("calibration-v3.json"), "{\"auto\": 7").unwrap();
    assert!(!devices(folder.path(), "devices").contains("the link"));
    let rates = |printed: String| printed.split_once("measured").unwrap().1.to_owned();
    let measured = rates(devices(folder.path(), "devices --calibrate"));
    assert_contains(&measured, "the link");
    assert!(has_fixed_programs(Device::best().unwrap(), folder.path()));
    assert_eq!(rates(devices(folder.path(), "devices")), measured);
}

#[tokio::test]
async fn a_run_corrects_the_guessed_size_of_a_result() {
    let folder = folder_with_rates(1e-9, 1e6);
    let session = session(folder.path()).await;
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

#[tokio::test]
async fn the_cpu_answers_until_the_fixed_programs_have_been_compiled() {
    let folder = folder_with_rates(1.0, 1.0);
    let session = session(folder.path()).await;
    let (rows, placement) = try_run(&session, SUM).await.unwrap();
    assert_eq!((rows, placement.fragments), (vec!["4999950000".to_owned()], 0));
    assert_contains(&placement.on_cpu.concat(), "the device's fixed programs are not compiled yet");

    options_of(&session).runtime().background_work_done().await;
    let explained = run(&session, "EXPLAIN ANALYZE SELECT max(a % 9) FROM t").await.concat();
    assert_eq!(metric(&explained, "programs_compiled"), "0");
    assert_ne!(metric(&explained, "interpreted_kernels"), "0");
}

#[tokio::test]
async fn a_run_that_ends_first_leaves_the_fixed_programs_to_another_process() {
    let folder = folder_with_rates(1.0, 1.0);
    let table = "CREATE TABLE t AS SELECT value AS a FROM range(100000)";
    let sql = format!("SET gpu.mode = 'off'; {table}; RESET gpu.mode; SET gpu.device = 0; {SUM}");
    let printed = output(lanesql(["-c", &sql]).env("LANESQL_CACHE_DIR", folder.path()), 0).0;
    assert_contains(&printed, "4999950000");
    let are_compiled = || has_fixed_programs(Device::find("0").unwrap(), folder.path());
    eventually("the fixed programs were compiled", are_compiled).await;
}

#[tokio::test]
async fn only_large_files_start_the_driver_before_any_query() {
    let folder = tempdir().unwrap();
    let options = options_of(&session(folder.path()).await);
    options.expect_files(1 << 20);
    options.clone().with_mode(Mode::Off).expect_files(1 << 40);
    options.runtime().background_work_done().await;
    assert!(!options.runtime().has_listed_devices());

    options.expect_files(1 << 40);
    options.runtime().background_work_done().await;
    assert!(options.device().unwrap().is_started());
    assert!(options.device().unwrap().has_fixed_programs());
}

#[tokio::test]
async fn statistics_show_what_the_cpu_would_skip() {
    let folder = folder_with_rates(1e-6, 1e6);
    let (session, path) = (session(folder.path()).await, folder.path().join("sorted.parquet"));
    let rows = "SELECT value AS a, value % 1000 AS b FROM range(1000000)";
    let copy = format!("COPY ({rows}) TO '{}' (ROW_GROUP_SIZE 100000)", path.display());
    prepare(&session, &[&copy]).await;
    session.register_parquet("sorted", path.to_str().unwrap()).await.unwrap();
    let estimate = async |column: &str| -> f64 {
        let sql = format!("EXPLAIN SELECT sum(a + b) FROM sorted WHERE {column} < 500");
        let explained = run(&session, &sql).await.concat();
        explained.split_once("(CPU ").unwrap().1.split_once(' ').unwrap().0.parse().unwrap()
    };
    let share = estimate("a").await / estimate("b").await;
    assert!((0.09..0.11).contains(&share), "one row group of ten is read, not {share}");
}

#[tokio::test]
async fn a_fragment_that_has_failed_is_not_sent_to_the_device_again_at_once() {
    let (session, _cache) = session_with_rates(1.0, 1.0).await;
    options_of(&session).prepare_device().await.unwrap();
    // Otherwise it would depend on the CPU's speed whether loading the table pays.
    run(&session, "CACHE TABLE t").await;
    device_of(&session).faults().fail_calls(0..usize::MAX);
    assert_eq!(ran_on(&session, SUM, "4999950000").await, "CPU");
    device_of(&session).faults().fail_calls(0..0);
    for _ in 0..3 {
        let (_, placement) = try_run(&session, SUM).await.unwrap();
        assert_contains(&placement.on_cpu.concat(), "it has lately failed on the device");
    }
    assert_eq!(ran_on(&session, SUM, "4999950000").await, "device");
}

#[tokio::test]
async fn kernels_are_compiled_in_the_background_once_they_have_earned_it() {
    let (session, _cache) = session_with_rates(1.0, 1.0).await;
    options_of(&session).prepare_device().await.unwrap();
    run(&session, "SET gpu.mode = 'require'").await;
    // Whether it interpreted, ran compiled kernels, and waited for a compiler.
    let run_with = async |kernels: Kernels, sql: &str| {
        run(&session, &format!("SET gpu.kernels = '{kernels}'")).await;
        let explained = run(&session, &format!("EXPLAIN ANALYZE {sql}")).await.concat();
        options_of(&session).runtime().background_work_done().await;
        ["interpreted_kernels", "compiled_kernels", "programs_compiled"]
            .map(|name| metric(&explained, name) != "0")
    };
    assert_eq!(run_with(Kernels::Auto, SUM).await, [true, false, false]);
    run_with(Kernels::Auto, SUM).await;
    assert_eq!(run_with(Kernels::Auto, SUM).await, [false, true, false]);
    assert_eq!(run_with(Kernels::Interpreted, SUM).await, [true, false, false]);
    assert_eq!(run_with(Kernels::Compiled, "SELECT min(a % 5) FROM t").await, [false, true, true]);
}
