//! What `COPY` writes reads back the same.

use itertools::Itertools;

use super::Desk;
use crate::dice::Dice;

const TABLES: u64 = 60;

/// What a reader is most likely to trim, split, drop or take for something else.
#[rustfmt::skip]
const TEXTS: &[&str] = &[
    "", " ", " a", "a ", "a", "b", "é𠮷", "a,b", "a|b", "a;b", "a\tb", "a\nb", "a\r\nb", "\r", "\"", "\"a\"", "a\\", "\\\"",
    "NULL", "NA", "-", "true", "007", "1.50", "1,234", "$5", "1e5", "2018", "01/02/2024", "9:05", "Total", "# a", "sep=;",
];

const NAMES: &[&str] = &["b", "Total", "two words", "a,b", "a|b", "2018"];

/// Each type, with values of it that are hard to write.
const TYPES: &[(&str, &str)] = &[
    ("BIGINT", "0 1 -1 2018 9007199254740993 -9223372036854775808"),
    ("DOUBLE", "0.5 -0.0 0.1 1.234 0.30000000000000004 1e300 5e-324 NaN inf -inf"),
    ("DECIMAL(38, 10)", "0 1.5 -0.0000000001 1234567890123456789012345678.0123456789"),
    ("BOOLEAN", "true false"),
    ("DATE", "0001-01-01 2024-02-29 9999-12-31"),
    ("TIMESTAMP", "1969-12-31T23:59:59.999999 2024-01-01T00:00:00 9999-12-31T01:02:03"),
    ("TIME", "00:00:00 09:05:00.5"),
];

/// Makes the table `t`, and gives its columns' names and types.
async fn random_table(desk: &Desk, dice: &Dice) -> Vec<(&'static str, &'static str)> {
    let mut names = dice.shuffled(NAMES.iter().copied());
    names.truncate(dice.roll(0..3));
    // CSV needs two plain names, or one alone, for the sign that keeps a row of NULLs.
    for name in ["a", "z"].into_iter().take(1 + names.len().min(1)) {
        names.insert(dice.roll(0..=names.len()), name);
    }
    let kinds = names.iter().map(|_| dice.percent(50).then(|| dice.pick(TYPES))).collect_vec();
    let value = |kind: &Option<(_, &'static str)>| match kind {
        _ if dice.percent(25) => "NULL".to_owned(),
        Some((_, values)) => format!("'{}'", dice.word(values)),
        None => format!("'{}'", dice.pick(TEXTS)),
    };
    let rows = dice.several(1..6, || format!("({})", kinds.iter().map(value).join(", ")));
    let columns = names
        .into_iter()
        .zip(kinds.iter().map(|kind| kind.map_or("VARCHAR", |(name, _)| name)))
        .collect_vec();
    let mut casts = columns
        .iter()
        .zip(1..)
        .map(|((name, kind), at)| format!("CAST(column{at} AS {kind}) AS \"{name}\""));
    desk.run(&format!(
        "CREATE OR REPLACE TABLE t AS SELECT {} FROM (VALUES {})",
        casts.join(", "),
        rows.join(", ")
    ))
    .await;
    columns
}

#[tokio::test]
async fn random_tables() {
    let desk = Desk::new();
    for seed in
        0..std::env::var("LANESQL_TEST_TABLES").map_or(TABLES, |count| count.parse().unwrap())
    {
        let columns = random_table(&desk, &Dice::new(seed)).await;
        let expected = desk.run("FROM t").await;
        // Text has no types, so a number may come back as one of another type.
        let mut casts =
            columns.iter().map(|(name, kind)| format!("CAST(\"{name}\" AS {kind}) AS \"{name}\""));
        let as_before = casts.join(", ");
        for name in ["t.parquet", "t.arrow", "t.json", "t.csv", "t.tsv.gz"] {
            desk.run(&format!("COPY t TO '@{name}'")).await;
            let read = match columns[..] {
                [(_, "VARCHAR")] if name.contains("sv") => {
                    format!("FROM read_csv('@{name}', all_varchar = true)")
                }
                _ => format!("SELECT {as_before} FROM '@{name}'"),
            };
            let found = desk.attempt(&read).await.unwrap_or_else(|error| vec![error.to_string()]);
            assert_eq!(found, expected, "seed {seed}, {name}");
        }
    }
}

#[tokio::test]
async fn a_late_row_of_nulls_comes_back() {
    let desk = Desk::new();
    for name in ["t.csv", "t.csv.gz"] {
        let rows = "SELECT nullif(value, 299999) AS n FROM range(300000)";
        desk.run(&format!("COPY ({rows}) TO '@{name}'")).await;
        assert_eq!(
            desk.run(&format!("SELECT count(*), count(n) FROM '@{name}'")).await[1],
            "300000|299999"
        );
    }
}

#[tokio::test]
async fn keys_come_back() {
    let desk = Desk::new();
    let keys = TEXTS.iter().chain(&["__HIVE_DEFAULT_PARTITION__", "..", "a/b", "%41", "k=v"]);
    let mut rows = keys.zip(0..).map(|(key, n)| format!("({n}, '{key}')"));
    desk.run(&format!(
        "CREATE TABLE t (n BIGINT, k TEXT) AS VALUES (-1, NULL), {}",
        rows.join(", ")
    ))
    .await;
    desk.run("COPY t TO '@d' (FORMAT parquet, PARTITION_BY k)").await;
    let select = |table| format!("SELECT n, k, k IS NULL AS lacks FROM {table} ORDER BY n");
    assert_eq!(desk.run(&select("'@d'")).await, desk.run(&select("t")).await);
}

#[tokio::test]
async fn dictionaries_and_nested_values_come_back() {
    let desk = Desk::new();
    let rows = "SELECT value AS n, arrow_cast('k' || (value / 9000), 'Dictionary(UInt32, Utf8View)') AS d, \
                {'l': [value, NULL], 'f': 'NaN'::DOUBLE} AS s FROM range(20000)";
    for name in ["t.parquet", "t.arrow", "t.json"] {
        desk.run(&format!("COPY ({rows}) TO '@{name}'")).await;
        assert_eq!(
            desk.run(&format!("FROM '@{name}' ORDER BY n")).await,
            desk.run(&format!("{rows} ORDER BY n")).await
        );
    }
}

#[tokio::test]
async fn what_a_format_cannot_hold_is_an_error() {
    let desk = Desk::new();
    for (value, name, message) in [
        ("[1] AS v", "t.csv", "column v: CSV cannot hold lists"),
        ("X'00' AS v", "t.csv", "column v: CSV cannot hold bytes"),
        ("[X'00'] AS v", "t.json", "column v: JSON cannot hold bytes"),
        (
            "INTERVAL '1 day' AS v",
            "t.parquet",
            "column v: Parquet cannot hold this kind of interval",
        ),
        ("NULL::TEXT AS \"a,b\"", "t.csv", "would not read back the same"),
    ] {
        desk.fails(&format!("COPY (SELECT {value}) TO '@{name}'"), message).await;
    }
    assert!(desk.names("").is_empty());
}
