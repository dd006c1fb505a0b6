//! Joins, groups and sorts that are larger than the device go through host memory.

use crate::runtimes::isolated;
use datafusion::execution::runtime_env::RuntimeEnvBuilder;
use lanesql::{Mode, Session};

use crate::results::{assert_contains, metric, prepare, run, try_run};

/// `hot` is 0 in most rows. `s` is too varied for a dictionary.
const TABLE: &str = "CREATE TABLE t AS SELECT value AS id, nullif(value * 7919 % 15000, 7) * 1000003 AS k, \
    CASE WHEN value % 10 = 0 THEN value ELSE 0 END AS hot, 'string ' || (value * 31 % 9000) AS s FROM range(20000)";

/// Each query spills with a limit of 400 kB, and gives the CPU's answer.
async fn check(queries: &[&str]) {
    let (cpu, device) = (
        Session::builder().with_mode(Mode::Off).build(),
        isolated(Mode::Require).with_memory_limit(400_000).build(),
    );
    for session in [&cpu, &device] {
        prepare(session, &[TABLE]).await;
    }
    for sql in queries {
        assert!(run(&device, sql).await == run(&cpu, sql).await, "{sql}");
        let explained = run(&device, &format!("EXPLAIN ANALYZE {sql}")).await.concat();
        assert!(!metric(&explained, "spilled_bytes").starts_with('0'), "{explained}");
    }
}

#[tokio::test]
async fn windows_and_distinct_values() {
    check(&[
        "SELECT sum(id * n), max(l) FROM (SELECT id, sum(id) OVER w AS n, lag(s) OVER w AS l FROM t WINDOW w AS (PARTITION BY id % 300 ORDER BY id))",
        "SELECT sum(m), count(*) FROM (SELECT median(id) AS m FROM t GROUP BY id % 700)",
        "SELECT count(DISTINCT s), count(DISTINCT k), round(stddev(id), 3) FROM t",
    ])
    .await;
}

#[tokio::test]
async fn joins() {
    check(&[
        "SELECT count(*), sum(a.id * b.id), max(b.s) FROM t a JOIN t b ON a.k = b.k",
        "SELECT count(*), sum(a.id * b.id), count(b.id) FROM t a LEFT JOIN t b ON a.s = b.s AND a.id < b.id",
        "SELECT count(*), count(a.id), count(b.id), sum(a.id * b.id) FROM t a FULL JOIN t b ON a.k = b.k AND a.id < b.id",
        "SELECT count(*), sum(id) FROM t a WHERE id % 2 = 0 AND NOT EXISTS (SELECT 1 FROM t b WHERE a.k = b.k AND a.id < b.id)",
        "SELECT count(*) FROM t WHERE id NOT IN (SELECT k FROM t)",
        "SELECT count(*) FROM t WHERE k NOT IN (SELECT id * 1000003 + id % 2 FROM t)",
        "SELECT count(*), sum(b.id) FROM t a LEFT JOIN t b ON a.id = CASE WHEN b.hot > 0 THEN b.hot END",
        // The built side has a key that alone is too large.
        "SELECT count(*), sum(a.id * b.id) FROM t a JOIN t b ON a.id = b.hot JOIN t c ON c.id = a.id + 0 * b.id",
        "SELECT count(*), sum(id) FROM t WHERE id IN (SELECT hot FROM t)",
        "SELECT count(*), sum(a.id) FROM t a LEFT JOIN t b ON a.hot = b.id WHERE a.id % 100 <> 1",
    ])
    .await;
}

#[tokio::test]
async fn the_matches_of_one_row_come_in_pieces() {
    let session = isolated(Mode::Require).with_memory_limit(400_000).build();
    let table = "CREATE TABLE t AS SELECT value AS id, CASE WHEN value < 500 THEN value + 1 ELSE 0 END AS k FROM range(800)";
    prepare(&session, &[table]).await;
    let sql = "SELECT a.id + b.id + c.id FROM t a LEFT JOIN t b ON a.id = b.k LEFT JOIN t c ON a.id = c.k";
    let mut rows = run(&session, sql).await;
    prepare(&session, &["SET gpu.mode = 'off'"]).await;
    let mut expected = run(&session, sql).await;
    rows.sort();
    expected.sort();
    assert!(rows.len() == 300 * 300 + 799 && rows == expected);
}

#[tokio::test]
async fn groups() {
    check(&[
        "SELECT k, count(*), sum(id), min(s) FROM t GROUP BY k ORDER BY k",
        "SELECT count(*), sum(n * n) FROM (SELECT s, hot, count(*) AS n FROM t GROUP BY s, hot)",
    ])
    .await;
}

#[tokio::test]
async fn sorts() {
    check(&[
        "SELECT id, s FROM t ORDER BY k DESC, id",
        "SELECT id FROM t ORDER BY s, id DESC LIMIT 9000 OFFSET 100",
        &format!(
            "SELECT id FROM t ORDER BY CASE WHEN id % 9999 = 1 THEN '{}' ELSE s END, id",
            "z".repeat(1100)
        ),
        // These are more runs than one pass merges, of rows that a join has multiplied.
        "SELECT id, value FROM t, range(6) ORDER BY hot, value DESC, id",
    ])
    .await;
}

#[tokio::test]
async fn what_cannot_be_divided_goes_to_the_cpu_before_any_row_has_left() {
    let session = isolated(Mode::Force).with_memory_limit(400_000).build();
    prepare(&session, &[TABLE]).await;
    let sql = "SELECT a.id, b.id FROM t a LEFT JOIN t b ON a.id = b.hot";
    let (rows, placement) = try_run(&session, sql).await.unwrap();
    assert_eq!(rows.len(), 38_000);
    assert_contains(&placement.on_cpu.concat(), "have one key");

    let explained = run(&session, "EXPLAIN ANALYZE SELECT median(id) FROM t").await.concat();
    assert_contains(&explained, "or group of a median, has over");
}

#[tokio::test]
async fn what_does_not_fit_the_host_either_is_left_to_datafusion() {
    let runtime = RuntimeEnvBuilder::new().with_memory_limit(1 << 20, 1.0).build_arc().unwrap();
    let config = datafusion::prelude::SessionConfig::new()
        .with_target_partitions(1)
        .with_sort_spill_reservation_bytes(1 << 18)
        .with_batch_size(1024);
    let session = isolated(Mode::Force)
        .with_memory_limit(4 << 20)
        .with_runtime(runtime)
        .with_config(config)
        .build();
    let (rows, placement) = try_run(
        &session,
        "SELECT value FROM range(400000) ORDER BY value % 1000, value OFFSET 399999",
    )
    .await
    .unwrap();
    assert_eq!(rows, ["399999"]);
    assert_contains(&placement.on_cpu.concat(), "the host's memory limit leaves no room");
}
