//! An expression that has no kernel is computed on the host, and the rest of its plan stays on the device.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use arrow::array::{AsArray, Int64Array};
use arrow::datatypes::{DataType, Int64Type};
use datafusion::common::exec_err;
use datafusion::logical_expr::{ColumnarValue, Volatility, create_udf};
use datafusion::prelude::SessionConfig;
use lanesql::{Mode, Session};

use crate::results::{assert_contains, assert_fails, prepare, run, try_run};
use crate::runtimes::interpreting;

const ROWS: usize = 20_000;

/// A session with the function `half`, which fails for an odd number, and the count of the values that
/// it has been given.
async fn session(mode: Mode, volatility: Volatility) -> (Session, Arc<AtomicUsize>) {
    let config = SessionConfig::new().with_target_partitions(2);
    let session = interpreting().with_mode(mode).with_config(config).build();
    let seen = Arc::new(AtomicUsize::new(0));
    let count = seen.clone();
    let half = move |arguments: &[ColumnarValue]| {
        let values = arguments[0].to_array(1)?;
        count.fetch_add(values.len(), Ordering::Relaxed);
        let halve =
            |value: i64| if value % 2 == 0 { Ok(value / 2) } else { exec_err!("{value} is odd") };
        let halves: Int64Array = values.as_primitive::<Int64Type>().try_unary(halve)?;
        Ok(ColumnarValue::Array(Arc::new(halves)))
    };
    let types = vec![DataType::Int64];
    session.context().register_udf(create_udf(
        "half",
        types,
        DataType::Int64,
        volatility,
        Arc::new(half),
    ));
    let create = format!(
        "CREATE TABLE t AS SELECT value AS a, nullif(value % 10, 3) AS b, value / 4.0 AS x, 'w' || value AS s \
         FROM range({ROWS})"
    );
    prepare(&session, &[&create]).await;
    (session, seen)
}

#[tokio::test]
async fn only_the_expression_leaves_the_device() {
    let (device, _) = session(Mode::Force, Volatility::Immutable).await;
    let (cpu, _) = session(Mode::Off, Volatility::Immutable).await;
    for sql in [
        "SELECT half(2 * a) % 7, count(*), sum(half(4 * b)) FROM t GROUP BY 1 ORDER BY 1",
        "SELECT b, count(*) FROM t WHERE half(2 * a) > 100 AND b > 2 GROUP BY b ORDER BY b",
        "SELECT sum(CASE WHEN a % 2 = 1 THEN 0 WHEN half(a) % 2 = 0 THEN half(half(a)) END) FROM t",
        "SELECT sum(half(a)) FILTER (WHERE a % 2 = 0), max(translate(s, 'w1', 'v2')) FROM t",
        "SELECT count(*), sum(gcd(a, b)), min(round(x, CAST(b AS INT))) FROM t WHERE a > 5",
        "SELECT min(half(-2 * a)), max(half(2 * nullif(a, 19999))), sum(half(2 * nullif(a * b, 0))) FROM t",
        "SELECT a FROM t ORDER BY gcd(a, 720) DESC, a LIMIT 5",
        "SELECT count(*), sum(u.b) FROM t LEFT JOIN t AS u ON half(4 * t.a) = u.a",
        "SELECT count(*) FROM t JOIN t AS u ON t.a = u.a + 1 AND gcd(t.a, u.b) = 2",
        "SELECT max(n) FROM (SELECT sum(half(2 * a)) OVER (PARTITION BY b) AS n FROM t)",
        "SELECT b, sum(cardinality(string_to_array(s, right(s, 1)))) FROM t GROUP BY ROLLUP (b) ORDER BY 1, 2",
        "SELECT array_sort([a % 3, b]), count(*) FROM t GROUP BY 1 ORDER BY 2, min(a)",
        "SELECT p, count(*) FROM (SELECT unnest(string_to_array(s, right(s, 1))) AS p FROM t) GROUP BY p ORDER BY 2 DESC, p LIMIT 9",
        "SELECT count(DISTINCT uuid()), count(half(a)) FROM t WHERE a % 2 = 0",
        "SELECT count(half(a)) FROM t WHERE a % 2 = 5",
    ] {
        let (rows, placement) = try_run(&device, sql).await.expect(sql);
        assert_eq!(rows, run(&cpu, sql).await, "{sql}");
        assert_eq!((placement.fragments, &*placement.to_string()), (1, "both"), "{sql}");
        let is_lone = |reason: &String| reason.starts_with("one expression: function ");
        assert!(placement.on_cpu.iter().all(is_lone), "{sql}: {placement:?}");
    }
}

#[tokio::test]
async fn the_host_sees_only_the_rows_that_reach_it_or_each_of_few_values() {
    let few = "SELECT sum(half(2 * b)) FROM t";
    let (session, seen) = self::session(Mode::Force, Volatility::Immutable).await;
    assert_eq!(run(&session, "SELECT sum(half(a)) FROM t WHERE a % 100 = 0").await, ["995000"]);
    assert_eq!(seen.swap(0, Ordering::Relaxed), ROWS / 100);
    assert_eq!(run(&session, few).await, ["84000"]);
    assert!(seen.load(Ordering::Relaxed) < ROWS / 100);

    let (session, seen) = self::session(Mode::Force, Volatility::Volatile).await;
    assert_eq!(run(&session, few).await, ["84000"]);
    assert_eq!(seen.load(Ordering::Relaxed), ROWS);
}

#[tokio::test]
async fn its_errors_and_its_reason_reach_the_user() {
    let (session, _) = session(Mode::Force, Volatility::Immutable).await;
    assert_fails(&session, "SELECT sum(half(a)) FROM t WHERE a % 1000 = 7 AND a < 9", "7 is odd")
        .await;
    assert_fails(&session, "SELECT sum(half(b)) FROM t WHERE b IN (2, 5)", "5 is odd").await;

    let (_, placement) =
        try_run(&session, "SELECT max(half(a)) FROM t WHERE a % 2 = 0").await.unwrap();
    assert_eq!((placement.device_operators, placement.on_cpu.len()), (2, 1));
    let sql = "SELECT max(half(a)) FROM t";
    let plan = run(&session, &format!("EXPLAIN {sql}")).await.concat();
    assert_contains(&plan, "scan memory -> host computes half from a");
    assert_contains(&plan, "on CPU: one expression: function half has no kernel");
    // Rows that would only leave the device again stay with the CPU.
    let plan = run(&session, "EXPLAIN SELECT half(a) FROM t").await.concat();
    assert_contains(&plan, "on CPU: ProjectionExec: function half has no kernel");

    run(&session, "SET gpu.mode = 'require'").await;
    assert_fails(&session, sql, "stays on the CPU: function half has no kernel").await;
}
