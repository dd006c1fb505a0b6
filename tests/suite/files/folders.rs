//! Files that differ make one table, and lose nothing by it.

use lanesql::Mode;

use super::Desk;
use crate::results::assert_contains;

/// A folder of two files with one row each, which `first` and `second` select.
async fn folder(desk: &Desk, name: &str, format: &str, [first, second]: [&str; 2]) -> String {
    for (id, values) in [(1, first), (2, second)] {
        desk.run(&format!("COPY (SELECT {id} AS id, {values}) TO '@{name}/{id}.{format}'")).await;
    }
    format!("SELECT v FROM '@{name}' ORDER BY id")
}

#[tokio::test]
async fn dictionaries_may_have_more_entries_together_than_their_keys_can_number() {
    for mode in [Mode::Off, Mode::Force] {
        let desk = Desk::in_mode(mode);
        for file in 0..3 {
            let column = format!("arrow_cast('{file}-' || value, 'Dictionary(Int8, Utf8)') AS v");
            desk.run(&format!("COPY (SELECT {column} FROM range(100)) TO '@kinds/{file}.parquet'"))
                .await;
        }
        let sql = "SELECT v, lag(v) OVER (ORDER BY v) AS w FROM '@kinds' ORDER BY v DESC LIMIT 1";
        assert_eq!(desk.run(sql).await, ["v|w", "2-99|2-98"]);
        assert_eq!(desk.run("SELECT v FROM '@kinds' WHERE v = '1-5'").await, ["v", "1-5"]);
    }
}

#[tokio::test]
async fn types_are_widened() {
    let typed = |value, data_type| format!("arrow_cast({value}, '{data_type}') AS v");
    let cases = [
        (("'x'", "Dictionary(Int8, Utf8)"), ("'y'", "LargeUtf8"), "x;y"),
        (("'x'", "Dictionary(Int8, Utf8)"), ("'y'", "Dictionary(UInt32, Utf8View)"), "x;y"),
        (("16777217", "Int64"), ("2.5", "Float32"), "16777217.0;2.5"),
        (("1.25", "Decimal128(4, 2)"), ("1e30", "Float64"), "1.25;1e30"),
        (("-1", "Int8"), ("18446744073709551615", "UInt64"), "-1;18446744073709551615"),
        (
            ("'0.125'", "Decimal128(38, 30)"),
            ("1234567890123", "Int64"),
            "0.125000000000000000000000000000;1234567890123.000000000000000000000000000000",
        ),
        (
            ("1", "Timestamp(ms)"),
            ("1", "Timestamp(ns)"),
            "1970-01-01T00:00:00.001;1970-01-01T00:00:00.000000001",
        ),
        (("[1]", "List(Int32)"), ("[1099511627776]", "LargeList(Int64)"), "[1];[1099511627776]"),
        (
            ("[{'a': 1}]", "List(Struct(\"a\": Int8))"),
            ("[{'b': 'x', 'a': 300}]", "List(Struct(\"b\": Utf8, \"a\": Int64))"),
            "[{a: 1, b: NULL}];[{a: 300, b: x}]",
        ),
    ];
    let desk = Desk::in_mode(Mode::Force);
    for (format, (index, (first, second, rows))) in
        itertools::iproduct!(["parquet", "arrow"], cases.iter().enumerate())
    {
        let values = [typed(first.0, first.1), typed(second.0, second.1)];
        let sql =
            folder(&desk, &format!("{format}{index}"), format, [&values[0], &values[1]]).await;
        assert_eq!(desk.run(&sql).await[1..].join(";"), *rows, "{values:?}");
    }
}

#[tokio::test]
async fn a_number_that_would_change_as_a_float_is_an_error() {
    let desk = Desk::new();
    for (name, values) in [
        ("flat", ["9007199254740993 AS v", "0.5 AS v"]),
        ("nested", ["[9007199254740993] AS v", "[0.5] AS v"]),
    ] {
        let sql = folder(&desk, name, "parquet", values).await;
        desk.fails(&sql, &format!("@{name}/1.parquet: column v: it has 9007199254740993")).await;
    }
}

#[tokio::test]
async fn a_name_may_differ_in_letter_case() {
    let desk = Desk::new();
    for format in ["parquet", "arrow", "csv", "json"] {
        let sql = folder(&desk, format, format, ["5 AS v", "6 AS \"V\""]).await;
        assert_eq!(desk.run(&sql).await, ["v", "5", "6"], "{format}");
    }
}

#[tokio::test]
async fn no_file_is_left_out_in_silence() {
    let desk = Desk::new();
    for name in ["log.csv", "_SUCCESS", ".log.csv.crc", "_temporary/part.csv"] {
        desk.write(&format!("d/{name}"), "v\n1\n");
    }
    assert_eq!((&*desk.run("SELECT sum(v) FROM '@d'").await[1], &*desk.notes()), ("1", ""));
    for name in ["_old.csv", "export.txt"] {
        desk.write(&format!("d/{name}"), "v\n1\n");
        assert_eq!(desk.run("SELECT sum(v) FROM '@d'").await[1], "1");
        assert_contains(&desk.notes(), &format!("@d/{name}: left out"));
    }
    desk.write("d/log.csv.1", "v\n2\n");
    desk.fails("FROM '@d'", "log.csv.1 may be one of its data files").await;
    assert_eq!(desk.run("SELECT sum(v) FROM read_csv('@d/log*')").await[1], "3");
}

#[cfg(unix)]
#[tokio::test]
async fn links_are_followed_but_never_in_a_circle() {
    let desk = Desk::new();
    for (name, value) in [("top/t/a.csv", 1), ("elsewhere/b.csv", 10), ("top/t/.old/c.csv", 100)] {
        desk.write(name, format!("v\n{value}\n"));
    }
    let link = |name, to| std::os::unix::fs::symlink(to, desk.path("top/t").join(name)).unwrap();
    link("more", "../../elsewhere");
    link("again", ".");
    link("up", "..");
    link(".#a.csv", "absent");
    assert_eq!(desk.run("SELECT sum(v) FROM '@top/t'").await[1], "11");
    link("broken.csv", "absent");
    desk.fails("FROM '@top/t'", "cannot read @top/t/broken.csv").await;
}

#[tokio::test]
async fn a_damaged_or_encrypted_footer_is_said_to_be() {
    let desk = Desk::new();
    desk.run("COPY (SELECT value AS n, 'x' AS s FROM range(3)) TO '@t.parquet'").await;
    let whole = std::fs::read(desk.path("t.parquet")).unwrap();
    let (rest, length) = whole[..whole.len() - 4].split_last_chunk().unwrap();
    desk.write("t.parquet", [b"PARE", &whole[4..whole.len() - 4], b"PARE"].concat());
    desk.fails("FROM '@t.parquet'", "@t.parquet: the file is encrypted").await;

    let mut refused = 0;
    for at in rest.len() - u32::from_le_bytes(*length) as usize..rest.len() {
        let mut damaged = whole.clone();
        damaged[at] ^= 0x81;
        desk.write("t.parquet", damaged);
        // Much of a footer has no bearing on the rows.
        if let Err(error) = desk.attempt("FROM '@t.parquet'").await {
            assert!(!error.to_string().contains("panic"), "{error}");
            refused += usize::from(error.to_string().contains("its footer is damaged"));
        }
    }
    assert!(refused > 10);
}
