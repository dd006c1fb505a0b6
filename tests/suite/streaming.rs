//! Inputs that arrive chunk by chunk, and change as they do.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use crate::runtimes::interpreting;
use arrow::array::{ArrayRef, AsArray, Int64Array, RecordBatch, StringArray};
use arrow::datatypes::Int64Type;
use datafusion::execution::runtime_env::RuntimeEnvBuilder;
use datafusion::prelude::SessionConfig;
use futures::{FutureExt, StreamExt, TryStreamExt};
use lanesql::Mode;

use crate::results::{assert_contains, run};
use crate::runtimes::eventually;
use crate::sources::{BATCH_ROWS, Then, register_counting};

/// With batches of 4 rows, a chunk has this many.
const CHUNK_ROWS: i64 = 4 * 2048;

fn chunk(
    number: impl Fn(i64) -> Option<i64>,
    string: impl Fn(i64) -> Option<String>,
) -> RecordBatch {
    let numbers: ArrayRef = Arc::new((0..CHUNK_ROWS).map(number).collect::<Int64Array>());
    let strings: ArrayRef = Arc::new((0..CHUNK_ROWS).map(string).collect::<StringArray>());
    RecordBatch::try_from_iter_with_nullable([("n", numbers, true), ("s", strings, true)]).unwrap()
}

#[tokio::test]
async fn later_chunks_bring_wider_numbers_new_strings_and_the_first_nulls() {
    let chunks = vec![
        chunk(|row| Some(row % 5), |row| Some(format!("m{}", row % 3))),
        chunk(
            |row| Some(row % 7 * 1000 - 3000),
            |row| Some(format!("{}{}", ["a", "m", "z"][row as usize % 3], row % 4)),
        ),
        chunk(
            |row| (row % 9 > 0).then_some((row % 4) << 40),
            |row| (row % 5 > 0).then(|| "m1".to_owned()),
        ),
        // Too many strings for a dictionary.
        chunk(|row| Some(i64::MIN + row % 3), |row| Some(format!("m{row}"))),
        chunk(|row| Some(row % 5), |row| Some(format!("m{}", row % 3))),
    ];
    let [device, cpu] = [Mode::Require, Mode::Off].map(|mode| {
        let config = SessionConfig::new().with_target_partitions(1).with_batch_size(4);
        let session = interpreting().with_config(config).with_mode(mode).with_cache(false).build();
        session.register_batches("t", chunks.clone()).unwrap();
        session
    });
    for sql in [
        "SELECT n + 1, s FROM t WHERE s >= 'm1' OR n IS NULL",
        "SELECT count(n), count(s), sum(CAST(n AS DECIMAL(20))), min(n), max(n), min(s), max(s) FROM t",
        "SELECT s, count(*), sum(CAST(n AS DECIMAL(20))), max(n) FROM t GROUP BY s ORDER BY s",
        "SELECT n, count(*), min(s) FROM t GROUP BY n ORDER BY n",
        "SELECT n, s FROM t ORDER BY s DESC, n",
        "SELECT n, s FROM t ORDER BY n NULLS FIRST, s LIMIT 1000",
        "SELECT t.s, count(*), sum(g.total) FROM t JOIN (SELECT s, sum(CAST(n AS DECIMAL(20))) AS total FROM t GROUP BY s) g ON t.s = g.s GROUP BY 1 ORDER BY 1",
    ] {
        assert!(run(&device, sql).await == run(&cpu, sql).await, "{sql}");
    }
    // A limit stops after one chunk, which shows that the chunks are those above.
    let explained =
        run(&device, "EXPLAIN ANALYZE SELECT n FROM t WHERE n >= 0 LIMIT 1").await.concat();
    assert_contains(&explained, &format!("rows_in={CHUNK_ROWS},"));
}

#[tokio::test]
async fn a_limit_or_a_slow_consumer_holds_the_input_back() {
    let session = interpreting()
        .with_mode(Mode::Require)
        .with_config(SessionConfig::new().with_target_partitions(1).with_batch_size(2))
        .build();
    let taken = register_counting(&session, "endless", usize::MAX / BATCH_ROWS, Then::Ends);
    assert_eq!(
        run(&session, "SELECT n FROM endless WHERE n % 2000 = 1999 LIMIT 2").await,
        ["1999", "3999"]
    );
    assert!(taken.swap(0, Ordering::Relaxed) < 20);

    let mut batches =
        session.sql("SELECT n + 1 FROM endless").await.unwrap().execute_stream().await.unwrap();
    for _ in 0..1000 {
        batches.try_next().await.unwrap();
        std::thread::sleep(std::time::Duration::from_micros(200));
    }
    assert!(taken.load(Ordering::Relaxed) < 20);
}

#[tokio::test]
async fn host_memory_is_counted_in_datafusions_pool() {
    let runtime = RuntimeEnvBuilder::new().with_memory_limit(20_000, 1.0).build_arc().unwrap();
    let session = interpreting().with_mode(Mode::Require).with_runtime(runtime.clone()).build();
    let taken = register_counting(&session, "stalling", 2, Then::Stalls);
    let mut batches =
        session.sql("SELECT sum(n) FROM stalling").await.unwrap().execute_stream().await.unwrap();
    assert!(batches.next().now_or_never().is_none());
    eventually("two batches are held", || {
        taken.load(Ordering::Relaxed) == 2 && runtime.memory_pool.reserved() == 2 * 8 * BATCH_ROWS
    })
    .await;
    drop(batches);

    // A pool that is full makes the chunks and the batches smaller, and stops nothing.
    register_counting(&session, "long", 50, Then::Ends);
    assert_eq!(run(&session, "SELECT n FROM long ORDER BY n DESC").await.len(), 50 * BATCH_ROWS);
    eventually("all is returned", || runtime.memory_pool.reserved() == 0).await;
}

#[tokio::test]
async fn a_result_that_is_decoded_side_by_side_keeps_its_order() {
    const ROWS: i64 = 3_000_000;
    let sql = format!("SELECT -value, 'n' || (value % 50000) FROM range({ROWS}) ORDER BY 1");
    // The second limit leaves room for no batch ahead of the reader.
    for limit in [1 << 30, 16 << 20] {
        let runtime = RuntimeEnvBuilder::new().with_memory_limit(limit, 1.0).build_arc().unwrap();
        let session = interpreting().with_mode(Mode::Require).with_runtime(runtime.clone()).build();
        let mut batches = session.sql(&sql).await.unwrap().execute_stream().await.unwrap();
        let mut wanted = (0..ROWS).rev();
        while let Some(batch) = batches.try_next().await.unwrap() {
            let numbers = batch.column(0).as_primitive::<Int64Type>().values();
            for (number, name) in numbers.iter().zip(batch.column(1).as_string::<i32>()) {
                assert_eq!(Some(-number), wanted.next());
                assert_eq!(name.unwrap()[1..].parse(), Ok(-number % 50000));
            }
        }
        assert_eq!(wanted.next(), None);

        let mut batches = session.sql(&sql).await.unwrap().execute_stream().await.unwrap();
        batches.try_next().await.unwrap();
        drop(batches);
        eventually("all is returned", || runtime.memory_pool.reserved() == 0).await;
    }
}

#[tokio::test]
async fn a_result_keeps_no_more_of_the_hosts_memory_than_it_takes() {
    let runtime = RuntimeEnvBuilder::new().with_memory_limit(11 << 20, 1.0).build_arc().unwrap();
    let session = interpreting().with_mode(Mode::Require).with_runtime(runtime).build();
    let word = format!("CASE WHEN value = 5 THEN '{}' ELSE 'a' END", "x".repeat(207));
    run(&session, &format!("CREATE TABLE words AS SELECT {word} AS w FROM range(200000)")).await;
    assert_eq!(run(&session, "SELECT sum(length(w)) FROM words").await, ["200206"]);
}
