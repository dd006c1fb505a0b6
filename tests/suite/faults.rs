//! Nothing that the device does can lose a query, repeat a row, or leak memory.

use std::sync::Arc;

use crate::runtimes::interpreting;
use crate::runtimes::{device_of, eventually, isolated};
use datafusion::physical_plan::expressions::lit;
use datafusion::physical_plan::filter::FilterExec;
use datafusion::prelude::SessionConfig;
use futures::{FutureExt, StreamExt, TryStreamExt};
use lanesql::{Device, GpuRuntime, Mode, Session};
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};

use crate::program::{lanesql, output};
use crate::results::{assert_contains, assert_fails, lines, prepare, run, try_run};
use crate::sources::{Then, register_counting};

const QUERIES: [&str; 4] = [
    "SELECT k, count(*), sum(id), max(s) FROM t WHERE id > 3 GROUP BY k ORDER BY k",
    "SELECT a.id, b.s FROM t a LEFT JOIN t b ON a.id = b.k * 2 AND b.id < 20 ORDER BY 1, 2 LIMIT 40",
    "SELECT id / k FROM t WHERE s LIKE '%77%' AND k > (SELECT min(k) FROM t) ORDER BY id DESC",
    "SELECT count(*) FROM (SELECT s FROM t GROUP BY s, id)",
];

/// A session with the table `t`, and the answers to `QUERIES` without the device.
async fn session(rows: usize) -> (Session, Vec<Vec<String>>) {
    session_in(GpuRuntime::builder().build(), rows).await
}

async fn session_in(runtime: GpuRuntime, rows: usize) -> (Session, Vec<Vec<String>>) {
    let session = interpreting()
        .with_mode(Mode::Off)
        .with_gpu_runtime(runtime)
        .with_config(SessionConfig::new().with_target_partitions(2))
        .build();
    run(&session, &format!("CREATE TABLE t AS SELECT value AS id, nullif(value % 11, 5) AS k, 's' || value AS s FROM range({rows})")).await;
    let answers = futures::future::join_all(QUERIES.map(|sql| run(&session, sql))).await;
    run(&session, "SET gpu.mode = 'force'").await;
    (session, answers)
}

async fn assert_all_memory_returns(session: &Session) {
    prepare(session, &["UNCACHE TABLE IF EXISTS t"]).await;
    let (device, host) = (device_of(session), session.context().runtime_env());
    eventually("all memory is returned", || {
        device.memory_used() == 0 && host.memory_pool.reserved() == 0
    })
    .await;
}

/// Fails each device call of a query in turn.
async fn sweep(session: &Session, sql: &str, answer: &[String]) {
    let device = device_of(session);
    for cache in [true, false] {
        run(session, &format!("SET gpu.cache = {cache}")).await;
        run(session, sql).await;
        assert_all_memory_returns(session).await;
        device.faults().fail_calls(0..0);
        assert_eq!(try_run(session, sql).await.unwrap().1.on_cpu, [""; 0]);
        assert_all_memory_returns(session).await;
        let (calls, mut fallbacks) = (device.faults().fail_calls(0..0), 0);

        // With the cache, the device is lost for good; without, it fails once.
        for call in 0..calls {
            device.faults().fail_calls(call..if cache { usize::MAX } else { call + 1 });
            let (rows, placement) = try_run(session, sql)
                .await
                .unwrap_or_else(|error| panic!("call {call} of {sql}: {error}"));
            assert_eq!(rows, answer, "call {call} of {sql}");
            fallbacks += usize::from(
                placement.on_cpu.iter().any(|reason| reason.contains("an injected fault")),
            );
            assert_all_memory_returns(session).await;
        }
        device.faults().fail_calls(0..0);
        // The rest of the calls only ask how long a kernel took.
        assert!(fallbacks > calls / 2, "{fallbacks} of {calls} faults were seen in {sql}");
    }
}

#[tokio::test]
async fn a_failure_at_any_call_ends_in_the_right_answer() {
    let (session, answers) = session(5000).await;
    for (sql, answer) in QUERIES.into_iter().zip(&answers) {
        sweep(&session, sql, answer).await;
    }
}

#[tokio::test]
async fn a_failure_in_decoding_parquet_or_in_a_window_ends_in_the_right_answer() {
    let ((session, answers), folder) = (session(5000).await, tempfile::tempdir().unwrap());
    let path = folder.path().join("t.parquet").display().to_string();
    let options = "max_row_group_size 2000, compression snappy";
    prepare(&session, &[&format!("COPY t TO '{path}' OPTIONS ({options})"), "DROP TABLE t"]).await;
    session.register_parquet("t", &path).await.unwrap();
    let explained = run(&session, &format!("EXPLAIN {}", QUERIES[0])).await.concat();
    assert_contains(&explained, "device=[id, k, s]");
    sweep(&session, QUERIES[0], &answers[0]).await;

    let steps = "SELECT id - lag(id) OVER (PARTITION BY id % 11 ORDER BY id) AS step FROM t";
    let sql = format!("SELECT sum(step) FROM ({steps})");
    sweep(&session, &sql, &[(11 * (5000 - 11)).to_string()]).await;
}

#[tokio::test]
async fn a_failed_compile_or_load_falls_back() {
    let kernels = tempfile::tempdir().unwrap();
    let runtime = GpuRuntime::builder().with_cache_folder(kernels.path()).build();
    let (session, answers) = session_in(runtime, 100).await;
    let mut reasons = String::new();
    for call in 0..40 {
        device_of(&session).faults().fail_calls(call..usize::MAX);
        let (rows, placement) = try_run(&session, QUERIES[0]).await.unwrap();
        assert_eq!(rows, answers[0]);
        reasons += &placement.on_cpu.concat();
        assert_all_memory_returns(&session).await;
    }
    assert_contains(&reasons, "cannot compile a kernel");
}

#[tokio::test]
async fn a_missing_capability_falls_back() {
    let runtime =
        GpuRuntime::builder().with_devices(vec![Device::best().unwrap().without_doubles()]);
    let session = interpreting().with_mode(Mode::Force).with_gpu_runtime(runtime.build()).build();
    let (rows, placement) =
        try_run(&session, "SELECT sum(value * 0.5) FROM range(5)").await.unwrap();
    assert_eq!(rows, ["5.0"]);
    assert_contains(&placement.on_cpu.concat(), "the device has no 64-bit floats");
    let explained =
        run(&session, "EXPLAIN SELECT count(*) FROM range(5) WHERE sqrt(value) > 1").await;
    assert_contains(&explained.concat(), "on CPU: FilterExec: the device has no 64-bit floats");
    let (_, placement) = try_run(&session, "SELECT sum(value) FROM range(5)").await.unwrap();
    assert_eq!(placement.to_string(), "device");

    // This shows in a kernel that is new, which the interpreter no longer is.
    run(&session, "SET gpu.kernels = 'compiled'").await;
    device_of(&session).faults().shrink_groups(1);
    let (rows, placement) = try_run(&session, "SELECT max(value % 3) FROM range(5)").await.unwrap();
    assert_eq!(rows, ["2"]);
    assert_contains(&placement.on_cpu.concat(), "in groups of at most 1");
}

#[tokio::test]
async fn any_call_that_runs_short_evicts_from_the_cache() {
    let (session, answers) = session(100).await;
    prepare(&session, &["CREATE TABLE idle AS FROM range(10)"]).await;
    run(&session, "SET gpu.mode = 'require'").await;
    for action in ["upload", "launch a kernel", "download"] {
        run(&session, "UNCACHE TABLE t").await;
        run(&session, "CACHE TABLE idle").await;
        device_of(&session).faults().run_short_once(action);
        assert_eq!(run(&session, QUERIES[0]).await, answers[0]);
        assert!(!run(&session, "SHOW CACHE").await.concat().contains("idle"), "{action}");
        assert_eq!(run(&session, QUERIES[0]).await, answers[0]);
    }
}

#[tokio::test]
async fn a_kernel_that_ends_in_an_error_fails_its_job_and_caches_nothing() {
    let (session, _) = session(100).await;
    let file = tempfile::NamedTempFile::with_suffix(".parquet").unwrap();
    let table = format!("'{}'", file.path().display());
    prepare(&session, &[&format!("COPY t TO {table}")]).await;
    run(&session, "SET gpu.mode = 'require'").await;
    device_of(&session).faults().run_short_once("run a command");
    assert_fails(&session, &format!("CACHE TABLE {table} (id)"), "cannot run a command").await;
    assert!(run(&session, "SHOW CACHE").await.is_empty());
    assert_eq!(run(&session, &format!("SELECT sum(id) FROM {table}")).await, ["4950"]);
}

#[tokio::test]
async fn a_plan_that_is_too_deep_is_declined() {
    let session = interpreting().with_mode(Mode::Require).build();
    let state = session.context().state();
    let mut plan =
        session.sql("SELECT * FROM range(5)").await.unwrap().create_physical_plan().await.unwrap();
    for _ in 0..200 {
        plan = Arc::new(FilterExec::try_new(lit(true), plan).unwrap());
    }
    let rule = state.physical_optimizers().iter().find(|rule| rule.name() == "lanesql_gpu");
    let error = rule.unwrap().optimize(plan, state.config_options()).unwrap_err();
    assert_contains(&error.to_string(), "over the limit of 200 nodes deep");
}

#[tokio::test]
async fn a_fault_is_an_error_where_the_cpu_cannot_take_over() {
    let session =
        isolated(Mode::Force).with_config(SessionConfig::new().with_batch_size(2)).build();
    register_counting(&session, "once", 100, Then::Ends);
    let mut batches =
        session.sql("SELECT n + 1 FROM once").await.unwrap().execute_stream().await.unwrap();
    batches.try_next().await.unwrap();
    device_of(&session).faults().fail_calls(0..usize::MAX);
    assert_contains(
        &batches.try_collect::<Vec<_>>().await.unwrap_err().to_string(),
        "rows have already been returned",
    );
    assert_fails(&session, "SELECT sum(n) FROM once", "an input cannot be read twice").await;
    run(&session, "SET gpu.mode = 'require'").await;
    assert_fails(
        &session,
        "SELECT sum(value) FROM range(5)",
        "an injected fault; the CPU cannot take over",
    )
    .await;
    assert_all_memory_returns(&session).await;
}

#[tokio::test]
async fn a_dropped_query_frees_its_memory_even_while_its_input_stalls() {
    let session =
        isolated(Mode::Require).with_config(SessionConfig::new().with_batch_size(2)).build();
    let taken = register_counting(&session, "stalling", 20, Then::Stalls);
    let mut batches = session
        .sql("SELECT n FROM stalling ORDER BY n DESC")
        .await
        .unwrap()
        .execute_stream()
        .await
        .unwrap();
    assert!(batches.next().now_or_never().is_none());
    let device = device_of(&session);
    eventually("it has read all there is", || {
        taken.load(std::sync::atomic::Ordering::Relaxed) == 20 && device.memory_used() > 0
    })
    .await;
    drop(batches);
    assert_all_memory_returns(&session).await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 4)]
async fn concurrent_queries_with_cancellations_share_one_budget() {
    let (session, answers) = session(20_000).await;
    let answers = Arc::new(answers);
    run(&session, "SET gpu.mode = 'require'").await;
    // The second limit is enough for a query or two, not for 32.
    for setting in ["memory_limit = 'auto'", "memory_limit = '16M'", "cache = false"] {
        run(&session, &format!("SET gpu.{setting}")).await;
        for sql in QUERIES {
            run(&session, sql).await;
        }
        let clients = (0..32).map(|seed| {
            let (session, answers, mut random) =
                (session.clone(), answers.clone(), StdRng::seed_from_u64(seed));
            tokio::spawn(async move {
                for _ in 0..4 {
                    let query = random.random_range(0..QUERIES.len());
                    let mut batches =
                        session.sql(QUERIES[query]).await.unwrap().execute_stream().await.unwrap();
                    if random.random_bool(0.4) {
                        for _ in 0..random.random_range(1..2000) {
                            batches.next().now_or_never();
                            tokio::task::yield_now().await;
                        }
                        continue;
                    }
                    assert_eq!(
                        lines(&batches.try_collect::<Vec<_>>().await.unwrap()),
                        answers[query]
                    );
                }
            })
        });
        futures::future::try_join_all(clients).await.unwrap();
        assert_all_memory_returns(&session).await;
    }
}

#[test]
fn fragments_do_not_use_up_the_runtimes_blocking_threads() {
    let runtime =
        tokio::runtime::Builder::new_current_thread().max_blocking_threads(1).build().unwrap();
    runtime.block_on(async {
        let (session, folder) = (crate::results::requiring_device(), tempfile::tempdir().unwrap());
        let path = folder.path().join("file.parquet").display().to_string();
        prepare(&session, &[&format!("COPY (SELECT * FROM range(100)) TO '{path}'")]).await;
        let sql = Vec::from_iter(
            (0..8).map(|bound| format!("SELECT value FROM '{path}' WHERE value < {bound}")),
        )
        .join(" UNION ALL ");
        for cache in [false, true] {
            run(&session, &format!("SET gpu.cache = {cache}")).await;
            assert_eq!(run(&session, &sql).await.len(), 28);
        }
    });
}

#[test]
fn the_kernel_cache_may_be_shared_or_unwritable() {
    let sum = |folder: &std::path::Path| {
        let mut command = lanesql([
            "--mode",
            "require",
            "--format",
            "csv",
            "-c",
            "SELECT sum(value) AS n FROM range(5)",
        ]);
        assert_eq!(
            output(command.env("LANESQL_CACHE_DIR", folder), 0),
            ("n\n10\n".to_owned(), String::new())
        );
    };
    let shared = tempfile::tempdir().unwrap();
    std::thread::scope(|scope| (0..3).for_each(|_| drop(scope.spawn(|| sum(shared.path())))));
    sum(shared.path());
    sum("/dev/null/folder".as_ref());
}
