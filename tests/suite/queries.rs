//! The queries in `sql/` give the CPU's answers in `require` mode, over cached tables and over streamed
//! ones, and whether or not they are routed as drafts. With `with_gpu` alone they give stock DataFusion's.
//!
//! A query's rows are compared in order if its last line has ORDER BY outside parentheses. After a line
//! `-- error: text`, it must fail with that text everywhere.

use crate::runtimes::interpreting;
use datafusion::prelude::{DataFrame, SessionConfig, SessionContext};
use lanesql::Mode;

use crate::drafts::without_drafts;
use crate::results::{rows_and_placement, uncorrected};

pub fn statements(script: &str) -> impl Iterator<Item = &str> {
    script.split(";\n").map(str::trim).filter(|statement| !statement.is_empty())
}

pub fn is_ordered(sql: &str) -> bool {
    let keys = sql.lines().last().unwrap().rsplit_once("ORDER BY");
    keys.is_some_and(|(_, keys)| keys.matches('(').count() == keys.matches(')').count())
}

/// A query's rows, in an order that can be compared, or its error.
type Answer = Result<Vec<String>, String>;

async fn answer(sql: &str, query: lanesql::Result<DataFrame>, needs_device: bool) -> Answer {
    let outcome = async { rows_and_placement(query?).await }.await;
    let (mut rows, placement) = outcome.map_err(|error| error.to_string())?;
    if needs_device && placement.fragments == 0 {
        return Err("nothing ran on the device".to_owned());
    }
    if !is_ordered(sql) {
        rows.sort();
    }
    Ok(rows)
}

async fn check(script: &str) {
    let config = |partitions| SessionConfig::new().with_target_partitions(partitions);
    let stock = SessionContext::new_with_config(config(1));
    for statement in statements(include_str!("sql/tables.sql")) {
        stock.sql(statement).await.unwrap();
    }
    let session = |mode, config| interpreting().with_mode(mode).with_config(config);
    let cpu = session(Mode::Off, config(1)).build();
    let cached = || session(Mode::Require, config(3)).build();
    // Small batches make small chunks, and one partition makes other plans.
    let streamed =
        || session(Mode::Require, config(1).with_batch_size(1)).with_cache(false).build();
    let sessions = [
        ("cached", cached()),
        ("streamed", streamed()),
        ("cached, finished", without_drafts(cached())),
        ("streamed, finished", without_drafts(streamed())),
    ];
    let with_gpu = uncorrected(config(3));
    let contexts = sessions.iter().map(|(_, session)| session.context());
    for context in contexts.chain([cpu.context(), &with_gpu]) {
        for name in ["t", "u", "extremes", "nothing", "kinds", "phrases", "numerals", "baskets"] {
            context.register_table(name, stock.table_provider(name).await.unwrap()).unwrap();
        }
    }

    let mut differences = Vec::new();
    for sql in statements(script) {
        let mut compare = |layout: &str, answer: Answer, wanted: &Answer| {
            let difference = match sql.lines().find_map(|line| line.strip_prefix("-- error: ")) {
                Some(message) => [&answer, wanted]
                    .into_iter()
                    .find(|outcome| !outcome.as_ref().is_err_and(|error| error.contains(message)))
                    .map(|outcome| format!("{outcome:?}")),
                None => difference(answer, wanted),
            };
            differences.extend(difference.map(|how| format!("{sql}\n  {layout}: {how}")));
        };
        let wanted = answer(sql, stock.sql(sql).await, false).await;
        compare("with_gpu", answer(sql, with_gpu.sql(sql).await, true).await, &wanted);
        let wanted = answer(sql, cpu.sql(sql).await, false).await;
        for (layout, session) in &sessions {
            compare(layout, answer(sql, session.sql(sql).await, true).await, &wanted);
        }
    }
    assert!(differences.is_empty(), "{}", differences.join("\n"));
}

/// Some of the queries overflow, which wraps in DataFusion and is an error in a session.
pub fn difference(answer: Answer, wanted: &Answer) -> Option<String> {
    let overflows = |error: &str| error.contains("Arithmetic overflow");
    match (answer, wanted) {
        (Ok(rows), Ok(wanted)) => first_difference(&rows, wanted),
        (Err(error), Err(wanted)) if overflows(&error) && overflows(wanted) => None,
        (Err(error), _) => Some(error),
        (_, Err(error)) => Some(format!("the reference fails: {error}")),
    }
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

scripts!(frames, lists, ordered_aggregates, pairs);
scripts!(aggregates, arithmetic, filters, groupings, joins, math, sorts, strings, subqueries);
scripts!(patterns, random, temporal, text_functions, time_formats, types, windows, zones);
