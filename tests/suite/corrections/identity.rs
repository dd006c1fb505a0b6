//! No answer comes from a file's earlier contents, even if its size and its time are the same.

use std::fs::{self, File};
use std::path::Path;
use std::time::UNIX_EPOCH;

use crate::runtimes::interpreting;
use crate::runtimes::{device_of, isolated};
use lanesql::{Mode, Session};
use tempfile::TempDir;

use crate::answers::execute;
use crate::results::{assert_contains, both_ways, prepare, run};

/// Overwrites the file in place, as `cp -p` does. Its rows are `value` and 0.
pub async fn overwrite(path: &Path, value: u8) {
    let (writer, folder) =
        (Session::builder().with_mode(Mode::Off).build(), TempDir::new().unwrap());
    let new = folder.path().join(path.file_name().unwrap());
    run(&writer, &format!("COPY (SELECT unnest([{value}, 0]) AS n) TO '{}'", new.display())).await;
    let bytes = fs::read(new).unwrap();
    assert!(path.metadata().ok().is_none_or(|old| old.len() == bytes.len() as u64));
    fs::write(path, bytes).unwrap();
    File::options().write(true).open(path).unwrap().set_modified(UNIX_EPOCH).unwrap();
}

#[tokio::test]
async fn footers_cached_columns_and_snapshots_follow_a_file() {
    for (format, is_cached) in itertools::iproduct!(["parquet", "csv"], [false, true]) {
        let session =
            interpreting().with_mode(if is_cached { Mode::Force } else { Mode::Off }).build();
        let folder = TempDir::new().unwrap();
        let path = folder.path().join(format!("rows.{format}"));
        let file = format!("'{}'", path.display());
        overwrite(&path, 1).await;
        let external = format!("CREATE EXTERNAL TABLE declared STORED AS {format} LOCATION {file}");
        prepare(
            &session,
            &[&external, &format!("CREATE VIEW viewed AS SELECT n + 0 AS n FROM {file}")],
        )
        .await;
        if is_cached {
            run(&session, "CACHE TABLE declared").await;
            run(&session, "CACHE TABLE viewed").await;
        }
        for value in 1..4 {
            overwrite(&path, value).await;
            for table in [&file, "declared", "viewed"] {
                let answers = [
                    run(&session, &format!("SELECT max(n) FROM {table}")).await,
                    run(&session, &format!("SELECT sum(n) FROM {table} WHERE n = {value}")).await,
                ];
                assert_eq!(answers, [[value.to_string()], [value.to_string()]], "{table}");
            }
        }
    }
}

#[tokio::test]
async fn a_file_that_is_replaced_after_planning_is_an_error() {
    for (format, is_declared) in itertools::iproduct!(["parquet", "csv", "json"], [false, true]) {
        for session in both_ways() {
            let folder = TempDir::new().unwrap();
            let path = folder.path().join(format!("replaced.{format}"));
            let file = format!("'{}'", path.display());
            overwrite(&path, 1).await;
            run(
                &session,
                &format!("CREATE EXTERNAL TABLE declared STORED AS {format} LOCATION {file}"),
            )
            .await;
            let sql = format!(
                "SELECT count(DISTINCT n) FROM {}",
                if is_declared { "declared" } else { &file }
            );
            let plan = session.sql(&sql).await.unwrap().create_physical_plan().await.unwrap();
            overwrite(&path, 5).await;
            let error = execute(&plan, session.context()).await.expect_err(&sql);
            assert_contains(&error.to_string(), "changed while it was being read");
        }
    }
}

#[tokio::test]
async fn a_cached_dataset_never_becomes_the_rows_of_a_changed_file() {
    let (session, folder) = (isolated(Mode::Force).build(), TempDir::new().unwrap());
    let path = folder.path().join("source.parquet");
    overwrite(&path, 1).await;
    let source = session.read_parquet::<i64>(path.to_str().unwrap()).await.unwrap();
    let cached = source.map(|n| n * 10).cache().await.unwrap();
    overwrite(&path, 2).await;
    assert_eq!(cached.collect().await.unwrap(), [10, 0]);
    // Once the device is lost, the rows have to be computed again.
    device_of(&session).faults().fail_calls(0..usize::MAX);
    assert_contains(&cached.collect().await.unwrap_err().to_string(), "has changed");
}
