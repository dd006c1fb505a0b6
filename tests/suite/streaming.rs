//! Inputs that arrive chunk by chunk, and change as they do.

use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, RecordBatch, StringArray};
use datafusion::prelude::SessionConfig;
use lanesql::{Mode, Session};

use crate::results::{assert_contains, run};

/// With batches of 16 rows, a chunk has this many.
const CHUNK_ROWS: i64 = 16 * 512;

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
        let config = SessionConfig::new().with_target_partitions(1).with_batch_size(16);
        let session =
            Session::builder().with_config(config).with_mode(mode).with_cache(false).build();
        session.register_batches("t", chunks.clone()).unwrap();
        session
    });
    for sql in [
        "SELECT n + 1, s FROM t WHERE s >= 'm1' OR n IS NULL",
        "SELECT count(n), count(s), sum(n), min(n), max(n), min(s), max(s) FROM t",
        "SELECT s, count(*), sum(n), max(n) FROM t GROUP BY s ORDER BY s",
        "SELECT n, count(*), min(s) FROM t GROUP BY n ORDER BY n",
        "SELECT n, s FROM t ORDER BY s DESC, n",
        "SELECT n, s FROM t ORDER BY n NULLS FIRST, s LIMIT 1000",
        "SELECT t.s, count(*), sum(g.total) FROM t JOIN (SELECT s, sum(n) AS total FROM t GROUP BY s) g ON t.s = g.s GROUP BY 1 ORDER BY 1",
    ] {
        assert!(run(&device, sql).await == run(&cpu, sql).await, "{sql}");
    }
    // A limit stops after one chunk, which shows that the chunks are those above.
    let explained =
        run(&device, "EXPLAIN ANALYZE SELECT n FROM t WHERE n >= 0 LIMIT 1").await.concat();
    assert_contains(&explained, &format!("rows_in={CHUNK_ROWS},"));
}
