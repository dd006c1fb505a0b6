//! The queries in `sql/` give stock DataFusion's answers in `require` mode, over cached tables and
//! over streamed ones, and whether or not they are routed as drafts.
//!
//! A query's rows are compared in order if its last line has ORDER BY outside parentheses. After a line
//! `-- error: text`, both engines must fail with that text.

use datafusion::prelude::{SessionConfig, SessionContext};
use lanesql::{Mode, Session};

use crate::drafts::without_drafts;
use crate::results::{lines, try_run};

pub fn statements(script: &str) -> impl Iterator<Item = &str> {
    script.split(";\n").map(str::trim).filter(|statement| !statement.is_empty())
}

pub fn is_ordered(sql: &str) -> bool {
    let keys = sql.lines().last().unwrap().rsplit_once("ORDER BY");
    keys.is_some_and(|(_, keys)| keys.matches('(').count() == keys.matches(')').count())
}

async fn check(script: &str) {
    let stock = SessionContext::new_with_config(SessionConfig::new().with_target_partitions(1));
    for statement in statements(include_str!("sql/tables.sql")) {
        stock.sql(statement).await.unwrap();
    }
    let session = |config| Session::builder().with_mode(Mode::Require).with_config(config);
    let cached = || session(SessionConfig::new().with_target_partitions(3)).build();
    // Small batches make small chunks, and one partition makes other plans.
    let small = SessionConfig::new().with_target_partitions(1).with_batch_size(1);
    let streamed = || session(small.clone()).with_cache(false).build();
    let sessions = [
        ("cached", cached()),
        ("streamed", streamed()),
        ("cached, finished", without_drafts(cached())),
        ("streamed, finished", without_drafts(streamed())),
    ];
    for name in ["t", "u", "extremes", "nothing", "kinds", "phrases", "numerals"] {
        for (_, session) in &sessions {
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
            let mut outcomes = vec![("stock", expected.map(drop))];
            for (layout, session) in &sessions {
                outcomes.push((layout, try_run(session, sql).await.map(drop)));
            }
            for (engine, outcome) in outcomes {
                if !outcome.as_ref().is_err_and(|error| error.to_string().contains(message)) {
                    differences.push(format!("{sql}\n  {engine}: {outcome:?}"));
                }
            }
            continue;
        }
        let comparable = |mut rows: Vec<String>| {
            if !is_ordered(sql) {
                rows.sort();
            }
            rows
        };
        let expected = match expected {
            Ok(batches) => comparable(lines(&batches)),
            Err(error) => {
                differences.push(format!("{sql}\n  stock: {error}"));
                continue;
            }
        };
        for (layout, session) in &sessions {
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

pub fn first_difference(rows: &[String], expected: &[String]) -> Option<String> {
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

scripts!(aggregates, arithmetic, filters, groupings, joins, math, sorts, strings, subqueries);
scripts!(temporal, text_functions, types, windows);
