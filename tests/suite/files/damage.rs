//! A session finds the damaged file behind an error of DataFusion's Parquet reader.

use std::fs;

use lanesql::Error;
use lanesql::datafusion::physical_plan::collect;

use super::Desk;
use crate::results::assert_contains;

/// A folder `t` with three sound files.
async fn three_files() -> Desk {
    let desk = Desk::new();
    for name in ["a", "b", "c"] {
        desk.run(&format!("COPY (SELECT value AS n FROM range(1000)) TO '@t/{name}.parquet'"))
            .await;
    }
    desk
}

#[tokio::test]
async fn the_file_with_a_damaged_page_is_named() {
    let desk = three_files().await;
    let mut bytes = fs::read(desk.path("t/b.parquet")).unwrap();
    bytes[4..100].fill(0xFF);
    desk.write("t/b.parquet", bytes);

    let rows = desk.session.sql(&format!("FROM {}t'", desk.prefix())).await.unwrap();
    let plan = rows.create_physical_plan().await.unwrap();
    let error = collect(plan.clone(), desk.session.context().task_ctx()).await.unwrap_err();
    assert!(!error.to_string().contains("b.parquet"), "{error}");
    let named = desk.session.name_damaged_file(error, &plan).await;
    assert_contains(&desk.shortened(&named.to_string()), "cannot read @t/b.parquet: ");

    let other = desk.session.name_damaged_file(Error::Execution("other".to_owned()), &plan).await;
    assert_eq!(other.message(), "other");
}

#[tokio::test]
async fn the_file_of_an_external_table_with_a_damaged_footer_is_named() {
    let desk = three_files().await;
    let create = |name: &str| {
        format!("CREATE EXTERNAL TABLE {name} STORED AS PARQUET LOCATION {}t/'", desk.prefix())
    };
    desk.run(&create("t")).await;
    desk.write("t/b.parquet", "PAR1, and then the disk was full");

    for sql in [&*create("u"), "SELECT sum(n) FROM T", "FROM t", "CACHE TABLE t"] {
        let error = desk.attempt(sql).await.unwrap_err();
        let named = desk.session.name_damaged_footer(error, sql).await;
        assert_contains(&desk.shortened(&named.to_string()), "@t/b.parquet: the file is cut short");
    }
}
