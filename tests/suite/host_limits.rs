//! A query keeps to the host's memory, and gives the CPU back when it is cancelled.

use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use arrow::datatypes::DataType;
use datafusion::execution::memory_pool::MemoryLimit;
use datafusion::logical_expr::{ColumnarValue, Volatility, create_udf};
use lanesql::{Mode, Session};

use crate::program::{lanesql, output};
use crate::results::{assert_contains, assert_fails, run};
use crate::runtimes::eventually;

#[test]
fn the_default_limit_follows_the_processs_own() {
    let limit = Session::new().context().runtime_env().memory_pool.memory_limit();
    assert!(matches!(limit, MemoryLimit::Finite(_)));
    for (sql, message) in [
        (
            "CREATE TABLE t AS SELECT repeat('x', 10000) || value FROM range(1000000)",
            "a table in memory needs more than the host's memory limit of 488",
        ),
        (
            "SELECT max(length(repeat(value::VARCHAR, 50000))) FROM range(100000, 200000)",
            "needs more memory than the system allows",
        ),
    ] {
        let mut limited = Command::new("sh");
        limited
            .args(["-c", r#"ulimit -d 2000000; exec "$0" -c "$1""#])
            .arg(lanesql([]).get_program())
            .arg(sql);
        limited.env("TOKIO_WORKER_THREADS", "2").env("RAYON_NUM_THREADS", "2");
        assert_contains(&output(&mut limited, 1).1, message);
    }
}

#[tokio::test]
async fn what_can_spill_does_and_the_rest_is_an_error() {
    let session = Session::builder().with_mode(Mode::Off).build();
    run(&session, "SET datafusion.execution.target_partitions = 1").await;
    run(&session, "SET datafusion.runtime.memory_limit = '4M'").await;
    run(&session, "CREATE TABLE t (n BIGINT)").await;
    let rows = "SELECT value * 7919 % 1000003 AS n FROM range(1000000)";
    for value in ["n", "n * 3"] {
        let sql = format!("SELECT count(DISTINCT {value}) FROM ({rows})");
        assert_eq!(run(&session, &sql).await, ["1000000"]);
    }
    for (sql, holder) in [
        (format!("SELECT max(s) FROM (SELECT sum(n) OVER () AS s FROM ({rows}))"), "a window"),
        (format!("CREATE TABLE u AS {rows}"), "a table in memory"),
        (format!("INSERT INTO t {rows}"), "a table in memory"),
    ] {
        assert_fails(&session, &sql, holder).await;
    }
    assert_eq!(run(&session, "SELECT count(*) FROM t").await, ["0"]);
}

/// Each join would take hours. The function in it lives as long as some thread has the plan.
#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_cancelled_join_stops() {
    for sql in [
        "SELECT max(seen(a.value + b.value)) FROM t a, t b",
        "SELECT count(*) FROM t a JOIN t b ON seen(a.value + b.value) < 0",
        "SELECT max(seen(a.value + b.value)) FROM t a JOIN t b ON a.value % 2 = b.value % 2",
        "SELECT count(*) FROM t a JOIN t b ON a.value % 2 = b.value % 2 AND seen(a.value + b.value) < 0",
    ] {
        let (session, has_started) =
            (Session::builder().with_mode(Mode::Off).build(), Arc::new(AtomicBool::new(false)));
        let flag = has_started.clone();
        let seen = move |arguments: &[ColumnarValue]| {
            flag.store(true, Ordering::Relaxed);
            Ok(arguments[0].clone())
        };
        let seen = create_udf(
            "seen",
            vec![DataType::Int64],
            DataType::Int64,
            Volatility::Immutable,
            Arc::new(seen),
        );
        session.context().register_udf(seen);
        run(&session, "CREATE TABLE t AS FROM range(2000000)").await;
        let query = tokio::spawn(async move { run(&session, sql).await });
        eventually("the join starts", || has_started.load(Ordering::Relaxed)).await;
        query.abort();
        eventually("the join stops", || Arc::strong_count(&has_started) == 1).await;
    }
}
