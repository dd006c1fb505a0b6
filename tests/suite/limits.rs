//! SQL that is too large or too deep is refused, and SQL just within the limits runs.

use crate::files::Desk;
use crate::program::{lanesql, output};

fn nested(open: &str, inside: &str, close: &str, depth: usize) -> String {
    [&open.repeat(depth), inside, &close.repeat(depth)].concat()
}

fn chain(start: &str, link: &str, length: usize) -> String {
    start.to_owned() + &link.repeat(length)
}

fn doubling(count: usize) -> String {
    let step = |n| format!(", t{} AS (SELECT * FROM t{n} UNION ALL SELECT * FROM t{n})", n + 1);
    format!(
        "WITH t0 AS (SELECT 1){} SELECT count(*) FROM t{count}",
        String::from_iter((0..count).map(step))
    )
}

#[tokio::test]
async fn past_a_limit_is_an_error_that_states_it() {
    let (desk, many) = (Desk::new(), 100_000);
    for (sql, limit) in [
        (chain("SELECT 1", " ", 8 << 20), "8 MiB"),
        (format!("SELECT {}", nested("(", "1", ")", many)), "40 levels of nesting"),
        (format!("SELECT {}", nested("CASE WHEN true THEN ", "1", " END", many)), "40 levels"),
        (nested("SELECT * FROM (", "SELECT 1", ")", many), "40 levels"),
        (chain("SELECT ", "CAST(", 30), "14 levels of CAST"),
        (chain("SELECT 1", " + 1", many), "1000 operators in one expression"),
        (chain("SELECT true", " OR true", many), "1000 operators"),
        (chain("SELECT 1", "::INT", many), "1000 operators"),
        (chain("SELECT 1", " IS NULL", many), "1000 operators"),
        (chain("SELECT NULL::INT", "[]", many), "1000 operators"),
        (chain("SELECT 1", " |> LIMIT 1", many), "1000 operators"),
        (format!("SELECT {}", nested("(", "1", &chain(")", " + 1", 900), 30)), "1000 operators"),
        (chain("SELECT 1", " UNION SELECT 1", many), "500 set operations"),
        (chain("SELECT 1 FROM t", ", t", many), "64 tables in one FROM"),
        (chain("SELECT ", "INTERVAL ", many), "14 levels"),
        (chain("", "EXPLAIN ", many), "14 levels"),
        (chain("SELECT 1 GROUP BY CUBE (a", ", a", 30) + ")", "12 expressions in a CUBE"),
        (doubling(60), "1000 tables"),
    ] {
        desk.fails(&sql, &format!("over the limit of {limit}")).await;
    }
}

#[test]
fn within_the_limits_it_runs() {
    let file = tempfile::NamedTempFile::new().unwrap();
    for (sql, answer) in [
        (format!("SELECT {}", nested("(", "1", ")", 40)), "1"),
        (chain("SELECT 1", " + 1", 1000) + " AS s", "1001"),
        (chain("SELECT n FROM t WHERE n = 1", " OR n > 0", 499), "1"),
        (chain("SELECT n FROM t WHERE n IN (1", ", -2", 2000) + ")", "1"),
        (chain("SELECT CASE", " WHEN n = 0 THEN -1", 1100) + " ELSE 5 END FROM t", "5"),
        (
            format!("SELECT count(*) FROM ({})", chain("SELECT 1", " UNION ALL SELECT 1", 500)),
            "501",
        ),
        (doubling(7), "128"),
    ] {
        std::fs::write(&file, format!("CREATE TABLE t AS SELECT 1 AS n; {sql}")).unwrap();
        let printed = output(lanesql(["--format", "csv", "-f"]).arg(file.path()), 0).0;
        assert_eq!(printed.lines().nth(1), Some(answer));
    }
}

/// Each step has several uses of the one before, so a rewrite that copied those would never end.
#[test]
fn expressions_do_not_grow_exponentially() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let rows = tempfile::NamedTempFile::with_suffix(".parquet").unwrap();
    let table = format!("'{}'", rows.path().display());
    let step = |n| {
        format!(", c{} AS (SELECT CASE WHEN v > 3 THEN v - 1 ELSE v END AS v FROM c{n})", n + 1)
    };
    let pair = |n| format!(", c{} AS (SELECT x + y AS x, x - y AS y FROM c{n})", n + 1);
    let queries = [
        format!(
            "WITH c0 AS (FROM {table}){} SELECT count(*) FROM c30 WHERE v > 5",
            String::from_iter((0..30).map(step))
        ),
        format!(
            "WITH c0 AS (SELECT v AS x, 0 AS y FROM {table}){} SELECT count(*) FROM c30 WHERE x > 35 * 32768",
            String::from_iter((0..30).map(pair))
        ),
        format!(
            "SELECT count(*) FROM {table} WHERE {}",
            nested("(", "v > 35", ") BETWEEN true AND true", 30)
        ),
        format!(
            "SELECT count(*) FROM {table} WHERE {} > 35",
            nested("ifnull(", "nullif(v, 1)", ", 0)", 30)
        ),
        format!(
            "SELECT count(*) FROM {table} WHERE {} > 65",
            nested("coalesce(", "nullif(v, 1)", ", 0) + 1", 30)
        ),
    ];
    std::fs::write(
        &file,
        format!("COPY (SELECT value AS v FROM range(40)) TO {table}; {}", queries.join(";")),
    )
    .unwrap();
    for mode in ["off", "force"] {
        let printed =
            output(lanesql(["--mode", mode, "--format", "csv", "-f"]).arg(file.path()), 0).0;
        assert_eq!(printed, "count\n40\n".to_owned() + &"count(*)\n4\n".repeat(5));
    }
}
