//! The queries in `sql/` give stock DataFusion's answers in `require` mode, over cached tables and
//! over streamed ones.
//!
//! A query's rows are compared in order if its last line has ORDER BY. After a line
//! `-- error: text`, both engines must fail with that text.

use datafusion::prelude::{SessionConfig, SessionContext};
use lanesql::{Mode, Session};

use crate::results::{assert_contains, assert_fails, lines, try_run};

fn statements(script: &str) -> impl Iterator<Item = &str> {
    script.split(";\n").map(str::trim).filter(|statement| !statement.is_empty())
}

async fn check(script: &str) {
    let stock = SessionContext::new_with_config(SessionConfig::new().with_target_partitions(1));
    for statement in statements(include_str!("sql/tables.sql")) {
        stock.sql(statement).await.unwrap();
    }
    let session = |config| Session::builder().with_mode(Mode::Require).with_config(config);
    let cached = session(SessionConfig::new().with_target_partitions(3)).build();
    // Small batches make small chunks, and one partition makes other plans.
    let streamed = session(SessionConfig::new().with_target_partitions(1).with_batch_size(1))
        .with_cache(false)
        .build();
    for name in ["t", "u", "extremes", "nothing"] {
        for session in [&cached, &streamed] {
            session
                .context()
                .register_table(name, stock.table_provider(name).await.unwrap())
                .unwrap();
        }
    }

    let mut differences = Vec::new();
    for sql in statements(script) {
        let expected = async { stock.sql(sql).await?.collect().await }.await;
        if let Some(message) = sql.lines().find_map(|line| line.strip_prefix("-- error: ")) {
            assert_contains(&expected.expect_err(sql).to_string(), message);
            assert_fails(&cached, sql, message).await;
            assert_fails(&streamed, sql, message).await;
            continue;
        }
        let comparable = |mut rows: Vec<String>| {
            if !sql.lines().last().unwrap().contains("ORDER BY") {
                rows.sort();
            }
            rows
        };
        let expected = comparable(lines(&expected.expect(sql)));
        for (layout, session) in [("cached", &cached), ("streamed", &streamed)] {
            let difference = match try_run(session, sql).await {
                Err(error) => Some(error.to_string()),
                Ok((_, placement)) if placement.fragments == 0 => {
                    Some("nothing ran on the device".to_owned())
                }
                Ok((rows, _)) => first_difference(&comparable(rows), &expected),
            };
            differences
                .extend(difference.map(|difference| format!("{sql}\n  {layout}: {difference}")));
        }
    }
    assert!(differences.is_empty(), "{}", differences.join("\n"));
}

fn first_difference(rows: &[String], expected: &[String]) -> Option<String> {
    let row =
        (0..rows.len().max(expected.len())).find(|&row| rows.get(row) != expected.get(row))?;
    Some(format!("row {row} is {:?}, not {:?}", rows.get(row), expected.get(row)))
}

macro_rules! scripts {
    ($($name:ident),*) => {$(
        #[tokio::test]
        async fn $name() {
            check(include_str!(concat!("sql/", stringify!($name), ".sql"))).await;
        }
    )*};
}

scripts!(aggregates, arithmetic, filters, joins, sorts, strings, subqueries);
