//! What is sent to workers, what stays with the client, and what a worker makes of it.

use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, RecordBatch};
use arrow::datatypes::DataType;
use datafusion::logical_expr::{Volatility, create_udf};
use futures::{StreamExt, TryStreamExt};
use lanesql::{Cluster, Device, Mode};

use super::{Process, analyzed, folder, local, session, tasks_of, worker, write_parquet};
use crate::program::without_drivers;
use crate::results::{assert_contains, assert_fails, metric, run};

/// Writes three files of one size, and gives a query of them and its answer.
async fn three_files(path: &str) -> (String, [&'static str; 2]) {
    let (rows, first) = ("SELECT value AS n FROM range(5000)", format!("{path}/0.parquet"));
    write_parquet(&local(), rows, &first, 1000).await;
    for copy in 1..3 {
        std::fs::copy(&first, format!("{path}/{copy}.parquet")).unwrap();
    }
    let sql = format!("SELECT n % 2, sum(n) FROM '{path}' GROUP BY 1 ORDER BY 1");
    (sql, ["0|18742500", "1|18750000"])
}

#[tokio::test]
async fn each_worker_keeps_its_part_of_a_table_until_the_files_change() {
    let (_folder, path) = folder();
    let (workers, (sql, answer)) = (Process::reading::<3>(&path), three_files(&path).await);
    let uploads = async |cache: bool| {
        let session = session(&workers, Mode::Require);
        run(&session, &format!("SET gpu.cache = {cache}")).await;
        let explained = analyzed(&session, &sql).await;
        workers
            .each_ref()
            .map(|worker| metric(tasks_of(&explained, worker)[0], "uploaded_bytes") != "0")
    };
    assert_eq!(uploads(true).await, [true; 3]);
    assert_eq!(uploads(true).await, [false; 3]);
    assert_eq!(uploads(false).await, [true; 3]);

    let session = session(&workers, Mode::Require);
    assert_eq!(run(&session, &sql).await, answer);
    write_parquet(&local(), "SELECT 1 AS n", &format!("{path}/1.parquet"), 1).await;
    assert_eq!(run(&session, &sql).await, ["0|12495000", "1|12500001"]);
}

#[tokio::test]
async fn a_worker_without_a_driver_takes_part_on_its_cpu() {
    let (_folder, path) = folder();
    let command = || worker(["--allow-dir", &path]);
    let workers = [command(), without_drivers(command())].map(Process::start);
    let (session, (sql, answer)) = (session(&workers, Mode::Force), three_files(&path).await);
    assert_eq!(run(&session, &sql).await, answer);
    let explained = analyzed(&session, &sql).await;
    let devices = workers.each_ref().map(|worker| tasks_of(&explained, worker)[0].lines().next());
    assert_eq!(devices, [Some(&*Device::best().unwrap().info().name), Some("the CPU")]);

    run(&session, "SET gpu.mode = 'require'").await;
    let refusal = format!("worker {}: gpu.mode is 'require', but", workers[1].url);
    assert_fails(&session, &sql, &refusal).await;
}

#[tokio::test]
async fn settings_travel_within_the_limits_of_a_worker() {
    let (_folder, path) = folder();
    let file = format!("{path}/t.parquet");
    write_parquet(&local(), "SELECT value * 7919 AS n FROM range(300000)", &file, 20_000).await;
    let sql = format!("SELECT sum(n) FROM '{file}'");
    // The column is cached, unless the limit leaves no room for it.
    for (own, asked, is_cached) in [("1G", "auto", true), ("1G", "1M", false), ("1M", "1G", false)]
    {
        let workers = [Process::start(worker(["--allow-dir", &path, "--memory-limit", own]))];
        let session = session(&workers, Mode::Require);
        run(&session, &format!("SET gpu.memory_limit = '{asked}'")).await;
        assert_eq!(run(&session, &sql).await, ["356353812150000"]);
        let explained = analyzed(&session, &sql).await;
        assert_eq!(metric(&explained, "uploaded_bytes") == "0", is_cached, "{explained}");
    }

    let workers = Process::reading::<1>(&path);
    let session = session(&workers, Mode::Require);
    run(&session, "SET gpu.cache = false").await;
    for (side, account) in [("device", "device=[n]"), ("cpu", "cpu=[n] (gpu.parquet is 'cpu')")] {
        run(&session, &format!("SET gpu.parquet = '{side}'")).await;
        assert_contains(&analyzed(&session, &sql).await, account);
    }
    run(&session, "SET gpu.mode = 'off'").await;
    assert_contains(&analyzed(&session, &sql).await, ", on the CPU");
    assert_fails(&session, "SET gpu.device = '0'", "each worker serves the device").await;
    let hour = format!("SELECT to_timestamp(n), to_timestamp_seconds(n) FROM '{file}' WHERE n = 0");
    run(&session, "SET datafusion.execution.time_zone = '+05:30'").await;
    assert_eq!(run(&session, &hour).await, ["1970-01-01T05:30:00+05:30|1970-01-01T05:30:00+05:30"]);
}

#[tokio::test]
async fn one_worker_runs_the_whole_query_and_explain_shows_the_stages_of_more() {
    let (_folder, path) = folder();
    let (workers, (sql, _)) = (Process::reading::<2>(&path), three_files(&path).await);
    let nested = format!("SELECT count(*) FROM '{path}' WHERE n > (SELECT avg(n) FROM '{path}')");
    let one = session(&workers[..1], Mode::Off);
    let explained = analyzed(&one, &nested).await;
    assert!(explained.starts_with("Plan with Metrics|ClusterExec: workers=1"), "{explained}");
    assert_eq!(tasks_of(&explained, &workers[0]).len(), 1);

    let two = session(&workers, Mode::Off);
    assert_eq!(run(&two, &nested).await, ["7500"]);
    let planned = run(&two, &format!("EXPLAIN {sql}")).await.join("\n");
    assert_contains(&planned, "NetworkShuffleExec: output_partitions=2, input_tasks=2");
}

#[tokio::test]
async fn the_client_writes_files_and_reads_its_catalog() {
    let ((_data, path), (_elsewhere, elsewhere)) = (folder(), folder());
    let (workers, (sql, answer)) = (Process::reading::<2>(&path), three_files(&path).await);
    let session = session(&workers, Mode::Off);
    run(&session, &format!("COPY ({sql}) TO '{elsewhere}/sums.csv'")).await;
    assert_eq!(run(&local(), &format!("FROM '{elsewhere}/sums.csv'")).await, answer);

    run(&session, &format!("CREATE TABLE t AS SELECT n, n AS m FROM '{path}' WHERE n < 3")).await;
    run(&session, "SET datafusion.optimizer.hash_join_single_partition_threshold = 0").await;
    let mixed = format!(
        "SELECT column_name, count(*) FROM information_schema.columns \
         JOIN '{path}' ON n = ordinal_position GROUP BY 1 ORDER BY 1"
    );
    assert_eq!(run(&session, &mixed).await, ["m|3", "n|3"]);
    for statement in ["CACHE TABLE t", "UNCACHE TABLE t", "SHOW CACHE"] {
        assert_fails(&session, statement, "each worker fills its own").await;
    }
}

#[tokio::test]
async fn what_cannot_be_sent_is_refused_with_the_reason() {
    let workers = [Process::start(worker([]))];
    let session = session(&workers, Mode::Off);
    let closure = session.range(0..10_u32).map_on_cpu(|n| n + 1).collect().await;
    assert_contains(
        &closure.unwrap_err().to_string(),
        "a Rust closure of an _on_cpu method cannot",
    );

    // The worker has a function of this name too, which must not be taken for it.
    let (integer, first) = (DataType::Int64, Arc::new(|values: &[_]| Ok(Clone::clone(&values[0]))));
    let abs = create_udf("abs", vec![integer.clone()], integer, Volatility::Immutable, first);
    session.context().register_udf(abs);
    assert_fails(&session, "SELECT abs(value) FROM range(3)", "function abs is Rust code").await;

    let recursive =
        "WITH RECURSIVE r(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM r WHERE n < 3) FROM r";
    assert_fails(&session, recursive, "a recursive query cannot be sent").await;
    let filtered = "SELECT array_agg(value) FILTER (WHERE value > 1) OVER () FROM range(3)";
    assert_fails(&session, filtered, "FILTER in a window cannot be sent").await;

    let (_folder, path) = folder();
    run(&local(), &format!("COPY (SELECT 1 AS n) TO '{path}/t.csv.gz'")).await;
    let options = "OPTIONS ('format.compression' 'gzip')";
    let create =
        format!("CREATE EXTERNAL TABLE z STORED AS CSV LOCATION '{path}/t.csv.gz' {options}");
    run(&session, &create).await;
    assert_fails(&session, "FROM z", "an external table that is compressed").await;
    run(&local(), &format!("COPY (SELECT 1 AS n) TO '{path}/t.parquet'")).await;
    let numbered = format!("SELECT file_row_index(), n FROM '{path}/t.parquet'");
    assert_fails(&session, &numbered, "file_row_index cannot be sent").await;

    let column: ArrayRef = Arc::new(Int64Array::from(vec![1; 5 << 20]));
    let batch = RecordBatch::try_from_iter([("a", column.clone()), ("b", column)]).unwrap();
    session.register_batches("t", vec![batch]).unwrap();
    assert_eq!(run(&session, "SELECT sum(a) FROM t").await, ["5242880"]);
    assert_fails(&session, "SELECT sum(a), sum(b) FROM t", "over 64 MiB of tables in memory").await;
}

#[tokio::test]
async fn a_result_of_any_size_streams() {
    let workers = [(); 2].map(|()| Process::start(worker([])));
    for count in [1, 2] {
        let numbers = session(&workers[..count], Mode::Off).range(0..1_u64 << 50).map(|n| n + 1);
        let batches = numbers.stream().await.unwrap().take(20).try_collect::<Vec<_>>().await;
        let rows = crate::results::lines(&batches.unwrap());
        assert!(rows.len() >= 20 && (1_u64..).zip(rows).all(|(n, row)| row == n.to_string()));
    }
}

#[test]
fn workers_are_named_by_their_urls() {
    for (urls, message) in [
        (&[][..], "a cluster needs a worker"),
        (&["ftp://127.0.0.1:1"], "is not a worker's URL"),
        (&["http://127.0.0.1:1/path"], "is not a worker's URL"),
        (&["http://me:secret@127.0.0.1:1"], "is not a worker's URL"),
        (&["127.0.0.1:1", "http://127.0.0.1:1/"], "worker http://127.0.0.1:1 is named twice"),
    ] {
        assert_contains(&Cluster::new(urls).unwrap_err().to_string(), message);
    }
}
