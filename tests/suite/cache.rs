//! The column cache saves uploads, and never answers from data that has changed.
//!
//! The process has one cache, so each test has table names of its own.

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};

use crate::runtimes::gpu_options;
use crate::runtimes::interpreting;
use crate::runtimes::isolated;
use datafusion::execution::SessionStateBuilder;
use datafusion::prelude::SessionContext;
use lanesql::{Mode, Session, WithGpu};

use crate::results::{assert_fails, lines, metric, prepare, requiring_device, run};

/// The rows of SHOW CACHE for a table, as far as the encoding.
async fn listed(session: &Session, table: &str) -> Vec<String> {
    let rows = run(session, "SHOW CACHE").await;
    let rows = rows.iter().filter_map(|row| row.strip_prefix(&format!("{table}|")));
    rows.map(|row| row.split('|').take(3).collect::<Vec<_>>().join("|")).collect()
}

async fn uploaded(session: &Session, sql: &str) -> String {
    metric(&run(session, &format!("EXPLAIN ANALYZE {sql}")).await.concat(), "uploaded_bytes")
        .to_owned()
}

fn numbers(count: usize) -> String {
    format!(
        "SELECT value AS a, value % 3 AS b, 'x' || (value % 2) AS c FROM generate_series(1, {count})"
    )
}

#[tokio::test]
async fn columns_are_uploaded_once_and_line_up() {
    let (session, folder) = (requiring_device(), tempfile::tempdir().unwrap());
    let path = folder.path().display();
    let copy = |file| {
        format!(
            "COPY ({}) TO '{path}/{file}.parquet' OPTIONS (max_row_group_size 100)",
            numbers(1000)
        )
    };
    prepare(&session, &[&copy("one"), &copy("two")]).await;
    session.register_parquet("once", format!("{path}/")).await.unwrap();

    assert_ne!(uploaded(&session, "SELECT sum(a) FROM once").await, "0");
    assert_eq!(uploaded(&session, "SELECT sum(a + 1) FROM once").await, "0");
    assert_eq!(listed(&session, "once").await, ["a|Int64|2-byte offsets"]);
    assert_eq!(run(&session, "SELECT count(*) FROM once WHERE a % 3 = b").await, ["2000"]);

    run(&session, "SET gpu.cache = false").await;
    assert_ne!(uploaded(&session, "SELECT sum(a) FROM once").await, "0");
}

#[tokio::test]
async fn cache_table_loads_and_uncache_table_drops() {
    let session = requiring_device();
    prepare(&session, &[&format!("CREATE TABLE chosen AS {}", numbers(100))]).await;
    run(&session, "CACHE TABLE chosen (C, \"a\")").await;
    assert_eq!(
        listed(&session, "chosen").await,
        ["a|Int64|1-byte offsets", "c|Utf8|dictionary of 2"]
    );
    assert_eq!(uploaded(&session, "SELECT c, sum(a) FROM chosen GROUP BY c").await, "0");
    run(&session, "cache table Chosen;").await;
    assert_eq!(listed(&session, "chosen").await.len(), 3);
    run(&session, "UNCACHE TABLE chosen").await;
    assert_eq!(listed(&session, "chosen").await, [""; 0]);

    assert_fails(&session, "CACHE TABLE chosen (d)", "No field named d").await;
    assert_fails(&session, "CACHE TABLE absent", "absent").await;
    assert_fails(&session, "UNCACHE TABLE absent", "absent").await;
    run(&session, "UNCACHE TABLE IF EXISTS absent").await;
}

#[tokio::test]
async fn a_table_that_the_device_has_made_stays_there() {
    let (session, rows) = (requiring_device(), 1_200_000);
    let columns = "a, nullif(b, 0) AS b, c, 'a long enough text ' || a AS d, [a] AS e";
    run(&session, &format!("CREATE TABLE made AS SELECT {columns} FROM ({})", numbers(rows))).await;
    let names = listed(&session, "made").await;
    assert_eq!(Vec::from_iter(names.iter().map(|it| &it[..1])), ["a", "b", "c", "d"]);
    let aligned = "SELECT count(*), count(b) FROM made \
        WHERE coalesce(b, 0) = a % 3 AND c = 'x' || (a % 2) AND d = 'a long enough text ' || a";
    assert_eq!(uploaded(&session, "SELECT max(a), max(b) FROM made").await, "0");
    assert_eq!(run(&session, aligned).await, ["1200000|800000"]);
    // The list is loaded only now, and its chunks must be those of the others.
    assert_eq!(run(&session, "SELECT count(*) FROM made WHERE e[1] = a").await, ["1200000"]);

    run(&session, "UPDATE made SET b = 1 WHERE a = 3").await;
    assert_eq!(run(&session, aligned).await, ["1199999|800000"]);
    run(&session, "CREATE OR REPLACE TABLE made AS SELECT sum(b) AS b FROM made").await;
    assert_eq!(run(&session, "SELECT max(b) FROM made").await, ["1200001"]);
}

#[tokio::test]
async fn a_changed_table_in_memory_is_read_again() {
    let session = requiring_device();
    let create = format!("CREATE TABLE changing AS {}", numbers(10));
    for (change, sum) in [
        (&[create.as_str(), "CACHE TABLE changing"][..], "55"),
        (&["INSERT INTO changing VALUES (1000, 0, '')"], "1055"),
        (&["UPDATE changing SET a = 2 * a WHERE a < 3"], "1058"),
        (&["DELETE FROM changing WHERE a = 10"], "1048"),
        (&["DROP TABLE changing", "CREATE TABLE changing (a BIGINT) AS VALUES (7), (8)"], "15"),
    ] {
        prepare(&session, change).await;
        assert_eq!(run(&session, "SELECT sum(a) FROM changing").await, [sum], "after {change:?}");
    }
}

/// `register` makes the table `files` of a folder.
async fn assert_sees_changed_files(context: &SessionContext, register: impl AsyncFnOnce(String)) {
    let (writer, folder) = (requiring_device(), tempfile::tempdir().unwrap());
    let path = folder.path().display();
    let write = async |file, value| {
        prepare(&writer, &[&format!("COPY (SELECT {value} AS a) TO '{path}/{file}.parquet'")]).await
    };
    let sum = async || {
        let query = context.sql("SELECT sum(a * a) FROM files").await.unwrap();
        lines(&query.collect().await.unwrap())
    };
    write("one", 1).await;
    register(format!("{path}/")).await;
    assert_eq!(sum().await, ["1"]);
    write("one", 2).await;
    assert_eq!(sum().await, ["4"]);
    write("two", 3).await;
    assert_eq!(sum().await, ["13"]);
    std::fs::remove_file(folder.path().join("one.parquet")).unwrap();
    assert_eq!(sum().await, ["9"]);
}

#[tokio::test]
async fn changed_files_are_read_again() {
    let session = requiring_device();
    let register = async |path| session.register_parquet("files", path).await.unwrap();
    assert_sees_changed_files(session.context(), register).await;
}

#[tokio::test]
async fn a_lone_file_is_read_again_if_its_time_size_or_identity_changes() {
    let (session, folder) = (requiring_device(), tempfile::tempdir().unwrap());
    let [path, other] = ["rows.csv", "other.csv"].map(|name| folder.path().join(name));
    let write = |path: &Path, text: &str, seconds| {
        std::fs::write(path, text).unwrap();
        let file = std::fs::File::options().write(true).open(path).unwrap();
        file.set_modified(UNIX_EPOCH + Duration::from_secs(seconds)).unwrap();
    };
    let sum = async || run(&session, "SELECT sum(a), count(*) FROM lone").await;
    write(&path, "a\n123\n", 1);
    session.register_file("lone", path.to_string_lossy()).await.unwrap();
    assert_eq!(sum().await, ["123|1"]);
    write(&path, "a\n1\n2\n", 2);
    assert_eq!(sum().await, ["3|2"]);
    write(&path, "a\n1\n2\n3\n", 2);
    assert_eq!(sum().await, ["6|3"]);
    if cfg!(unix) {
        write(&other, "a\n12345\n", 2);
        std::fs::rename(&other, &path).unwrap();
        assert_eq!(sum().await, ["12345|1"]);
    }
    std::fs::remove_file(&path).unwrap();
    assert_fails(&session, "SELECT sum(a) FROM lone", "there is no file").await;
}

#[cfg(unix)]
#[tokio::test]
async fn a_folder_is_still_followed_after_a_pipe_was_read_in_it() {
    let (session, folder) = (requiring_device(), tempfile::tempdir().unwrap());
    let [file, pipe] = ["file.csv", "pipe.csv"].map(|name| folder.path().join(name));
    let sum = async || run(&session, "SELECT sum(a) FROM piped").await;
    std::fs::write(&file, "a\n1\n").unwrap();
    session.register_file("piped", folder.path().to_string_lossy()).await.unwrap();
    assert!(std::process::Command::new("mkfifo").arg(&pipe).status().unwrap().success());
    let writer = std::thread::spawn(move || std::fs::write(&pipe, "a\n2\n").map(|()| pipe));
    assert_eq!(sum().await, ["3"]);
    std::fs::remove_file(writer.join().unwrap().unwrap()).unwrap();
    assert_eq!(sum().await, ["1"]);
}

#[tokio::test]
async fn changed_files_are_read_again_through_datafusions_own_tables() {
    let require = || gpu_options(Mode::Require);
    let own = |state: SessionStateBuilder| {
        SessionContext::new_with_state(state.with_gpu(require()).build())
    };
    let with_runtime = interpreting().with_mode(Mode::Require).with_runtime(Arc::default());
    for context in [
        requiring_device().context().clone(),
        with_runtime.build().context().clone(),
        own(SessionStateBuilder::new().with_default_features()),
        own(SessionStateBuilder::new_from_existing(SessionContext::new().state())),
    ] {
        let register =
            async |path| context.register_parquet("files", path, Default::default()).await.unwrap();
        assert_sees_changed_files(&context, register).await;
    }
}

#[tokio::test]
async fn another_source_is_cached_as_a_snapshot() {
    let (session, folder) = (requiring_device(), tempfile::tempdir().unwrap());
    let path = folder.path().join("rows.csv");
    let sum = async |table| run(&session, &format!("SELECT sum(a) FROM {table}")).await;
    std::fs::write(&path, "a\n1\n2\n").unwrap();
    run(
        &session,
        &format!("CREATE EXTERNAL TABLE text STORED AS CSV LOCATION '{}'", path.display()),
    )
    .await;
    run(&session, "CACHE TABLE text").await;
    run(&session, "CREATE VIEW of_text AS SELECT * FROM text").await;
    assert_eq!(listed(&session, "text").await, ["a|Int64|1-byte offsets"]);
    assert_fails(
        &session,
        "INSERT INTO text VALUES (1)",
        "text is a read-only snapshot until UNCACHE TABLE text",
    )
    .await;

    std::fs::write(&path, "a\n10\n20\n").unwrap();
    assert_eq!(sum("text").await, ["30"]);
    run(&session, "CACHE TABLE text").await;
    assert_eq!(listed(&session, "text").await, ["a|Int64|1-byte offsets"]);

    std::fs::write(&path, "a\n100\n200\n").unwrap();
    run(&session, "UNCACHE TABLE text").await;
    assert_eq!(listed(&session, "text").await, [""; 0]);
    assert_eq!([sum("text").await, sum("of_text").await], [["300"], ["300"]]);
}

#[tokio::test]
async fn a_partitioned_or_empty_folder_is_followed_too() {
    let (session, folder) = (requiring_device(), tempfile::tempdir().unwrap());
    let path = folder.path().display();
    let create = format!(
        "CREATE EXTERNAL TABLE hive (a BIGINT, g INT) STORED AS PARQUET PARTITIONED BY (g) LOCATION '{path}/'"
    );
    prepare(&session, &[&create, "CACHE TABLE hive", "INSERT INTO hive VALUES (1, 10), (2, 20)"])
        .await;
    run(&session, "CACHE TABLE hive").await;
    assert_eq!(uploaded(&session, "SELECT sum(a * g) FROM hive").await, "0");
    prepare(&session, &["INSERT INTO hive VALUES (3, 5)"]).await;
    assert_eq!(run(&session, "SELECT sum(a * g) FROM hive").await, ["65"]);
}

#[tokio::test]
async fn the_cache_makes_way_before_anything_fails() {
    // Each table's column takes 400 kB.
    let session = isolated(Mode::Require).build();
    run(&session, "SET gpu.memory_limit = '1M'").await;
    for table in 0..6 {
        prepare(&session, &[&format!("CREATE TABLE t{table} AS {}", numbers(100_000))]).await;
        assert_eq!(run(&session, &format!("SELECT sum(a) FROM t{table}")).await, ["5000050000"]);
    }
    assert_eq!(uploaded(&session, "SELECT sum(a) FROM t5").await, "0");
    assert_ne!(uploaded(&session, "SELECT sum(a) FROM t0").await, "0");
}
