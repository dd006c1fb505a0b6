//! `COPY ... TO` leaves the whole result, or what was there before.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::Command;

use super::Desk;
use crate::program::{lanesql, output};
use crate::results::assert_contains;
use crate::runtimes::eventually;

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
        ("", "n,=s\n-1,=1+1\n,\" @a\"\n2,a-b\n"),
        ("(GUARD_FORMULAS)", "n,'=s\n-1,'=1+1\n,' @a\n2,a-b\n"),
        ("WITH (HEADER false, DELIMITER '\\t', NULLSTR 'NA')", "-1\t=1+1\nNA\t\" @a\"\n2\ta-b\n"),
        ("OPTIONS ('format.has_header' 'false', delimiter ';')", "-1;=1+1\n;\" @a\"\n2;a-b\n"),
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

#[tokio::test]
async fn overwrite_replaces_a_folders_data_and_nothing_else() {
    let desk = Desk::new();
    let copy =
        |rows: &str| format!("COPY ({rows}) TO '@d' (FORMAT parquet, PARTITION_BY p, OVERWRITE)");
    desk.run(&copy("SELECT 1 AS n, 1 AS p")).await;
    desk.write("d/.keep", "");
    desk.fails(&copy(FAILING), "Divide by zero").await;
    desk.run(&copy("SELECT n + 1 AS n, 2 AS p FROM '@d'")).await;
    assert_eq!(desk.names("d"), [".keep", "p=2"]);
    desk.write("d/thesis.tex", "");
    desk.fails(&copy("SELECT 3 AS n, 3 AS p"), "the folder has thesis.tex").await;
    assert_eq!(desk.run("FROM '@d'").await, ["n|p", "2|2"]);
}

#[tokio::test]
async fn of_two_copies_to_one_folder_one_fails() {
    let desk = Desk::new();
    fs::create_dir(desk.path("empty")).unwrap();
    for folder in ["new", "empty"] {
        let copy = format!(
            "COPY (SELECT value AS n, value % 2 AS p FROM range(9)) TO '@{folder}' (FORMAT csv, PARTITION_BY p)"
        );
        let (first, second) = tokio::join!(desk.attempt(&copy), desk.attempt(&copy));
        assert!(first.is_ok() != second.is_ok());
        assert_eq!(desk.run(&format!("SELECT count(*) FROM '@{folder}'")).await[1], "9");
    }
}

#[tokio::test]
async fn inserts_and_the_writes_of_data_frames_and_jobs_are_whole_too() {
    let desk = Desk::new();
    for format in ["csv", "json", "parquet", "arrow"] {
        fs::create_dir(desk.path(format)).unwrap();
        desk.run(&format!("CREATE EXTERNAL TABLE {format} (n BIGINT, p BIGINT) STORED AS {format} PARTITIONED BY (p) LOCATION '@{format}/'")).await;
        desk.run(&format!("INSERT INTO {format} VALUES (7, 1), (8, 2)")).await;
        desk.fails(&format!("INSERT INTO {format} {FAILING}"), "Divide by zero").await;
        assert_eq!(desk.run(&format!("FROM {format} ORDER BY n")).await, ["n|p", "7|1", "8|2"]);
        assert_eq!(desk.names(format), ["p=1", "p=2"]);
    }
    desk.write("old.parquet", "old");
    let path = desk.path("old.parquet").display().to_string();
    let rows = desk.session.sql(FAILING).await.unwrap();
    assert!(rows.write_parquet(&path, Default::default(), None).await.is_err());
    assert!(
        desk.session
            .range(0..100_000_i64)
            .map(|n| n / (n - 90_000))
            .write_parquet(&path)
            .await
            .is_err()
    );
    assert_eq!(desk.read("old.parquet"), "old");
}

#[tokio::test]
async fn what_a_killed_copy_has_left_is_removed_and_blocks_nothing() {
    let desk = Desk::new();
    desk.write("d/.lanesql-dead/result/a.csv", "n\n1\n");
    desk.run("COPY (SELECT 2 AS n) TO '@d/' (FORMAT csv)").await;
    assert_eq!(desk.names("d").len(), 1);
    assert_eq!(desk.run("FROM '@d'").await, ["n", "2"]);
}

#[tokio::test]
async fn sigterm_cleans_up() {
    let desk = Desk::new();
    let copy = format!("COPY (FROM range(1000000000000)) TO '{}'", desk.path("t.csv").display());
    let mut child = lanesql(["-c", &copy]).spawn().unwrap();
    eventually("it starts to write", || !desk.names("").is_empty()).await;
    output(Command::new("sh").args(["-c", &format!("kill -TERM {}", child.id())]), 0);
    assert_eq!(child.wait().unwrap().code(), Some(143));
    assert!(desk.names("").is_empty());
}

#[test]
fn the_standard_output_gets_only_the_rows_and_a_full_disk_says_so() {
    let copy = |to| lanesql(["-c", &format!("COPY (SELECT 7 AS v) TO '{to}' (FORMAT csv)")]);
    assert_eq!(output(&mut copy("/dev/stdout"), 0).0, "v\n7\n");
    assert_contains(&output(&mut copy("/dev/full"), 1).1, "cannot write /dev/full: No space left");
}

#[tokio::test]
async fn csv_reads_back_the_same_whatever_its_columns_are_called() {
    let desk = Desk::new();
    for rows in [
        r#"FROM (VALUES (12, 7), (NULL, NULL)) t("Order ID", "Unit Price")"#,
        r#"FROM (VALUES ('1.50', 'x'), ('2.50', 'y')) t("a b", "c d")"#,
        r#"FROM (VALUES (1.234, '1,5'), (2.345, '2,5')) t("a b", "c-d")"#,
        r#"FROM (VALUES ('x'), (NULL), ('')) t("a b")"#,
        "SELECT sum(x), max(x) FROM (VALUES (1)) t(x) WHERE false",
        "VALUES ('1.50'), ('NA'), (NULL)",
        "VALUES ('03/04/2024'), ('01/02/2024')",
        "VALUES (NULL), (1), (NULL)",
    ] {
        desk.run(&format!("COPY ({rows}) TO '@t.csv'")).await;
        assert_eq!(desk.run("FROM '@t.csv'").await, desk.run(rows).await);
    }
}

#[tokio::test]
async fn an_external_table_reads_what_was_written_for_it() {
    let desk = Desk::new();
    let create = async |name, columns, rest| {
        fs::create_dir_all(desk.path(name)).unwrap();
        desk.run(&format!(
            "CREATE EXTERNAL TABLE {name} ({columns}) STORED AS {rest} LOCATION '@{name}/'"
        ))
        .await;
    };
    create("lone", "v VARCHAR", "csv").await;
    desk.run("INSERT INTO lone VALUES ('a'), (NULL)").await;
    desk.run("COPY (VALUES (1), (NULL)) TO '@lone/more.csv'").await;
    assert_eq!(desk.run("SELECT count(*), count(v) FROM lone").await[1], "4|2");

    create("floats", "v DOUBLE", "json").await;
    desk.fails("INSERT INTO floats VALUES (1.5), ('NaN'::DOUBLE)", "cannot hold NaN").await;

    create("keyed", "v INT, k VARCHAR", "parquet PARTITIONED BY (k)").await;
    desk.run("INSERT INTO keyed VALUES (3, 'NULL'), (4, 'x')").await;
    assert_eq!(desk.run("SELECT v FROM keyed WHERE k = 'NULL'").await, ["v", "3"]);
}
