//! Queries that run at once share a device without failing, compiling or waiting for each other for ever.

use std::sync::Arc;

use crate::runtimes::interpreting;
use datafusion::physical_plan::collect;
use datafusion::prelude::SessionConfig;
use futures::TryStreamExt;
use futures::future::{join_all, try_join_all};
use lanesql::{Device, GpuRuntime, Mode, Placement, Session};
use lanesql_engine::plans::total;

use crate::results::{assert_contains, lines, prepare, run, try_run};
use crate::runtimes::{device_of, eventually, isolated, options_of};

const TABLE: &str = "CREATE TABLE t AS SELECT value AS id, value * 7919 % 20011 * 1000003 AS k, \
    's' || (value % 9000) AS s FROM range(40000)";

const QUERIES: [&str; 4] = [
    "SELECT count(*), sum(a.id * b.id) FROM t a JOIN t b ON a.k = b.k",
    "SELECT s, count(*), max(id) FROM t GROUP BY s ORDER BY s",
    "SELECT id FROM t ORDER BY k, id",
    "SELECT sum(id) FROM t WHERE id % 3 = 1",
];

/// The rows of `sql`, and the sum of one of its metrics.
async fn measured(session: &Session, sql: &str, metric: &str) -> (Vec<String>, usize) {
    let plan = session.sql(sql).await.unwrap().create_physical_plan().await.unwrap();
    let batches = collect(plan.clone(), session.context().task_ctx()).await;
    (lines(&batches.unwrap_or_else(|error| panic!("{sql}: {error}"))), total(&plan, metric))
}

/// Creates `t`, and gives the CPU's answers to `queries`.
async fn answers(session: &Session, queries: &[&str]) -> Vec<Vec<String>> {
    let cpu = Session::builder().with_mode(Mode::Off).build();
    prepare(session, &[TABLE]).await;
    prepare(&cpu, &[TABLE]).await;
    join_all(queries.iter().map(|sql| run(&cpu, sql))).await
}

#[tokio::test(flavor = "multi_thread", worker_threads = 4)]
async fn many_clients_in_little_memory_get_right_answers_from_the_same_kernels() {
    // With an empty kernel cache, any kernel that is new has to be compiled.
    let kernels = tempfile::tempdir().unwrap();
    let runtime = GpuRuntime::builder().with_cache_folder(kernels.path()).build();
    let session = Session::builder().with_mode(Mode::Require).with_gpu_runtime(runtime);
    let session = session.with_kernels(lanesql::Kernels::Compiled).build();
    let answers = Arc::new(answers(&session, &QUERIES).await);
    // The first holds a few of the queries, and under the second even one has to spill.
    for limit in [32 << 20, 2 << 20] {
        run(&session, &format!("SET gpu.memory_limit = '{limit}'")).await;
        for sql in QUERIES {
            run(&session, sql).await;
        }
        let clients = (0..32).map(|client| {
            let (session, answers) = (session.clone(), answers.clone());
            tokio::spawn(async move {
                for query in [client % 4, client / 4 % 4] {
                    let (rows, compiled) =
                        measured(&session, QUERIES[query], "programs_compiled").await;
                    assert!(rows == answers[query], "{}", QUERIES[query]);
                    assert_eq!(compiled, 0, "{} under {limit}", QUERIES[query]);
                    assert!(device_of(&session).memory_used() <= limit);
                }
            })
        });
        try_join_all(clients).await.unwrap();
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_union_of_many_joins_runs_in_little_memory() {
    let join = |part| {
        format!("SELECT a.id + b.id AS n FROM t a JOIN t b ON a.k = b.k WHERE a.id % 40 = {part}")
    };
    let union = Vec::from_iter((0..40).map(join)).join(" UNION ALL ");
    // The first has a fragment for each join, and the second is one fragment.
    let queries =
        [&union, &format!("SELECT count(*), sum(n) FROM ({union})")].map(String::to_owned);
    let session = isolated(Mode::Require).with_memory_limit(8 << 20).build();
    let answers = answers(&session, &queries.each_ref().map(String::as_str)).await;
    for (sql, mut answer) in queries.iter().zip(answers) {
        let mut rows = run(&session, sql).await;
        rows.sort();
        answer.sort();
        assert!(rows == answer);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn work_that_cannot_spill_gets_its_memory_whatever_earlier_runs_needed() {
    let window = |end| {
        format!(
            "SELECT max(n) FROM (SELECT sum(k) OVER (ORDER BY id) AS n FROM t WHERE id < {end})"
        )
    };
    let queries =
        [10, 39990].map(|end| Vec::from_iter((end..end + 8).map(window)).join(" UNION ALL "));
    let session = isolated(Mode::Require).with_memory_limit(12 << 20).build();
    let answers = answers(&session, &queries.each_ref().map(String::as_str)).await;
    for query in [0, 0, 1] {
        let (mut rows, mut answer) = (run(&session, &queries[query]).await, answers[query].clone());
        rows.sort();
        answer.sort();
        assert_eq!(rows, answer);
    }
}

#[tokio::test]
async fn a_query_runs_while_the_rows_of_another_are_left_unread() {
    let session = isolated(Mode::Require).with_memory_limit(16 << 20).build();
    let answers = answers(&session, &QUERIES[3..]).await;
    // The first result fits the host's memory, and the second has no end in sight.
    for rows in [1_u64 << 20, 1 << 40] {
        let unread = session.range(0..rows).map(|n| (n * 3, n * 5));
        let mut unread = unread.stream().await.unwrap();
        unread.try_next().await.unwrap();
        assert_eq!(run(&session, QUERIES[3]).await, answers[0]);
        unread.try_next().await.unwrap().unwrap();
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn fragments_that_feed_each_other_share_little_memory() {
    // The window has no kernel, so it parts two fragments.
    let sql = "SELECT n, count(*), max(ids) FROM (SELECT count(*) AS n, \
        median(max(id)) OVER (PARTITION BY k % 100) AS ids FROM t GROUP BY k) GROUP BY n ORDER BY n";
    let session = isolated(Mode::Force).with_memory_limit(4 << 20).build();
    let answers = answers(&session, &[sql]).await;
    for outcome in join_all((0..16).map(|_| try_run(&session, sql))).await {
        let (rows, placement) = outcome.unwrap();
        assert_eq!((&rows, placement.fragments), (&answers[0], 2), "{placement:?}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn queries_that_want_one_column_load_it_once() {
    let session =
        isolated(Mode::Require).with_config(SessionConfig::new().with_target_partitions(1)).build();
    prepare(&session, &[TABLE]).await;
    let uploaded = async || measured(&session, QUERIES[3], "uploaded_bytes").await.1;
    let once = uploaded().await;
    run(&session, "UNCACHE TABLE t").await;
    assert!(once > 0);
    assert_eq!(join_all((0..16).map(|_| uploaded())).await.iter().sum::<usize>(), once);
}

#[tokio::test]
async fn a_plan_runs_again_and_twice_at_once() {
    let (session, folder) = (isolated(Mode::Require).build(), tempfile::tempdir().unwrap());
    let answers = answers(&session, &QUERIES[..1]).await;
    let path = folder.path().join("t.parquet").display().to_string();
    prepare(&session, &[&format!("COPY t TO '{path}'"), "DROP TABLE t", "SET gpu.parquet = 'cpu'"])
        .await;
    session.register_parquet("t", &path).await.unwrap();
    for cache in [false, true] {
        run(&session, &format!("SET gpu.cache = {cache}")).await;
        let plan = session.sql(QUERIES[0]).await.unwrap().create_physical_plan().await.unwrap();
        let rows =
            async || lines(&collect(plan.clone(), session.context().task_ctx()).await.unwrap());
        assert_eq!(rows().await, answers[0]);
        assert_eq!(join_all([rows(), rows()]).await, [answers[0].clone(), answers[0].clone()]);
        assert_eq!(Placement::of(&*plan).to_string(), "device");
    }
}

/// A machine with one device opens it twice, which gives two that cannot read each other's memory.
#[tokio::test]
async fn two_devices_in_one_process_each_have_their_own_cache_and_faults() {
    let all = Device::all().unwrap();
    let devices = Vec::from_iter((0..2).map(|index| all[index % all.len()].reopened(index)));
    let runtime = GpuRuntime::builder().with_devices(devices.clone()).build();
    let session = interpreting().with_mode(Mode::Force).with_gpu_runtime(runtime).build();
    let answers = answers(&session, &QUERIES[3..]).await;
    let on = async |device: usize| {
        run(&session, &format!("SET gpu.device = '{device}'")).await;
        let (rows, placement) = try_run(&session, QUERIES[3]).await.unwrap();
        assert_eq!(rows, answers[0]);
        placement
    };
    assert_eq!(on(0).await.fragments, 1);
    assert_eq!(devices[1].memory_used(), 0);
    let dataset = session.range(0..1000_u32).map(|n| n * 2).cache().await.unwrap();
    assert_eq!(on(1).await.fragments, 1);
    assert_eq!(dataset.reduce(|a, b| a + b).await.unwrap(), Some(999_000));
    let cached = options_of(&session).runtime().cached_columns();
    let holders = cached.iter().filter(|column| column.column == "id").map(|column| column.device);
    assert_eq!(Vec::from_iter(holders), [0, 1]);

    devices[0].faults().fail_calls(0..usize::MAX);
    assert_contains(&on(0).await.on_cpu.concat(), "an injected fault");
    assert_eq!(on(1).await.fragments, 1);
    drop(dataset);
    run(&session, "UNCACHE TABLE t").await;
    eventually("both are empty", || devices.iter().all(|device| device.memory_used() == 0)).await;
}
