//! `COPY ... TO` leaves the whole result, or what was there before.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};

use super::Desk;

/// It fails after many batches have been written.
const FAILING: &str = "SELECT 1 / (value - 90000) AS n, value % 2 AS p FROM range(100000)";

#[tokio::test]
async fn a_failure_changes_nothing() {
    let desk = Desk::new();
    let old = ["old.csv", "old.json", "old.parquet", "parts/old.csv"];
    old.iter().for_each(|name| desk.write(name, "old"));
    for target in [
        "'@old.csv'",
        "'@old.json'",
        "'@old.parquet'",
        "'@new/deep/t.csv'",
        "'@new' STORED AS PARQUET PARTITIONED BY (p)",
        "'@parts' (FORMAT csv, PARTITION_BY p, APPEND)",
    ] {
        for start in ["COPY", "EXPLAIN ANALYZE COPY"] {
            desk.fails(&format!("{start} ({FAILING}) TO {target}"), "Divide by zero").await;
        }
        desk.run(&format!("EXPLAIN COPY ({FAILING}) TO {target}")).await;
    }
    assert_eq!(desk.names(""), ["old.csv", "old.json", "old.parquet", "parts"]);
    assert_eq!(desk.names("parts"), ["old.csv"]);
    assert_eq!(old.map(|name| desk.read(name)), ["old"; 4]);
}

#[tokio::test]
async fn a_file_is_replaced_in_place_even_by_its_own_rows() {
    let desk = Desk::new();
    desk.write("t.csv", "n\n1\n2\n");
    fs::set_permissions(desk.path("t.csv"), Permissions::from_mode(0o600)).unwrap();
    symlink("t.csv", desk.path("link.csv")).unwrap();
    desk.run("COPY (SELECT n * 2 AS n FROM '@t.csv' ORDER BY n) TO '@link.csv'").await;
    assert_eq!(desk.read("t.csv"), "n\n2\n4\n");
    assert!(desk.path("link.csv").is_symlink());
    assert_eq!(desk.path("t.csv").metadata().unwrap().permissions().mode() & 0o777, 0o600);
}

#[tokio::test]
async fn a_folder_is_added_to_only_on_request() {
    let desk = Desk::new();
    let copy = "COPY (SELECT 1 AS n) TO '@d/' STORED AS PARQUET";
    desk.run(copy).await;
    desk.fails(copy, "cannot write @d/: the folder is not empty").await;
    desk.run(&format!("{copy} OPTIONS (append true)")).await;
    assert_eq!(desk.run("SELECT * FROM '@d'").await, ["n", "1", "1"]);
}

#[tokio::test]
async fn options_in_either_spelling() {
    let desk = Desk::new();
    desk.run(
        "CREATE TABLE t (n INT, \"=s\" TEXT) AS VALUES (-1, '=1+1'), (NULL, ' @a'), (2, 'a-b')",
    )
    .await;
    for (ending, text) in [
        ("", "n,=s\n-1,=1+1\n, @a\n2,a-b\n"),
        ("(GUARD_FORMULAS)", "n,'=s\n-1,'=1+1\n,' @a\n2,a-b\n"),
        ("WITH (HEADER false, DELIMITER '\\t', NULLSTR 'NA')", "-1\t=1+1\nNA\t @a\n2\ta-b\n"),
        ("OPTIONS ('format.has_header' 'false', delimiter ';')", "-1;=1+1\n; @a\n2;a-b\n"),
    ] {
        desk.run(&format!("COPY t TO '@a [1]*.csv' {ending}")).await;
        assert_eq!(desk.read("a [1]*.csv"), text);
    }
    desk.run("COPY (FROM t |> WHERE n > 5) TO '@none.csv'").await;
    assert_eq!(desk.read("none.csv"), "n,=s\n");
    desk.run("COPY t TO '@t' (FORMAT parquet, COMPRESSION zstd, ROW_GROUP_SIZE 2)").await;
    assert_eq!(desk.run("SELECT count(n) FROM read_parquet('@t')").await[1], "2");

    for (target, message) in [
        ("'@t.xlsx'", "the name @t.xlsx does not tell its format"),
        ("'@t.csv' STORED AS ORC", "there is no format orc"),
        ("'@t.parquet.gz'", "only CSV and JSON are compressed whole"),
        ("'@t.parquet' (GUARD_FORMULAS)", "guard_formulas is for CSV"),
        ("'@t.parquet' (ROW_GROUP_SIZE 0)", "must be more than 0"),
        ("'@d' (FORMAT csv, PARTITION_BY (n, \"=s\"))", "leaves none for the files"),
        ("'@t.csv' (APPEND)", "only a folder can be appended to"),
        ("'@t.csv' (COLOUR red)", "colour"),
        ("'@t/under.csv'", "cannot write @t/under.csv"),
    ] {
        desk.fails(&format!("COPY t TO {target}"), message).await;
    }
}

#[tokio::test]
async fn a_table_that_fails_to_be_replaced_stays() {
    let desk = Desk::new();
    desk.run("CREATE TABLE t AS SELECT 7 AS n").await;
    desk.fails(&format!("CREATE OR REPLACE TABLE t AS {FAILING}"), "Divide by zero").await;
    assert_eq!(desk.run("SELECT * FROM t").await, ["n", "7"]);
}

#[tokio::test]
async fn null_keys_and_repeated_names_come_back() {
    let desk = Desk::new();
    desk.run("CREATE TABLE t (n INT, k INT, d DATE, s TEXT) AS VALUES (1, 0, '1970-01-01', ''), (2, NULL, NULL, NULL)").await;
    desk.run("COPY t TO '@d' (FORMAT parquet, PARTITION_BY (k, d, s))").await;
    assert_eq!(desk.names("d"), ["k=0", "k=__HIVE_DEFAULT_PARTITION__"]);
    assert_eq!(desk.run("FROM '@d' ORDER BY n").await, desk.run("FROM t ORDER BY n").await);
    desk.run("COPY (SELECT a.n, b.n FROM t a JOIN t b ON a.n < b.n) TO '@j.parquet'").await;
    assert_eq!(desk.run("FROM '@j.parquet'").await, ["n|n_1", "1|2"]);
}
