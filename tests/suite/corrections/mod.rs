//! Answers are SQL's where DataFusion's are not. There is a script in `sql/` for each kind of fault.
//!
//! A line `-- rows: a|b, c|d` or `-- error: text` says what the statement after it must give. Rows are
//! sorted first, unless its last line has an ORDER BY.

#[cfg(unix)]
pub mod identity;
mod parquet;

use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, RecordBatch};
use datafusion::prelude::{DataFrame, SessionConfig, SessionContext, scalar_subquery};
use futures::FutureExt;
use lanesql::{Mode, Session};

use crate::files::Desk;
use crate::queries::{is_ordered, statements};
use crate::results::{lines, requiring_device};
use crate::runtimes::interpreting;

/// The statements of `script` to which `run` gives a wrong answer.
async fn mistakes(
    script: &str,
    run: impl AsyncFn(&str) -> lanesql::Result<DataFrame>,
) -> Vec<String> {
    let mut mistakes = Vec::new();
    for sql in statements(script) {
        let rows = std::panic::AssertUnwindSafe(async { run(sql).await?.collect().await });
        let answer = match rows.catch_unwind().await {
            Ok(rows) => rows.map(|rows| lines(&rows)).map_err(|error| error.to_string()),
            Err(_) => Err("it panics".to_owned()),
        };
        let wanted = |kind| sql.lines().find_map(|line| line.strip_prefix(kind));
        let is_right = match (answer.clone(), wanted("-- rows: "), wanted("-- error: ")) {
            (Err(error), _, message) => {
                message.is_some_and(|text| error.to_lowercase().contains(&text.to_lowercase()))
            }
            (Ok(rows), Some("none"), _) => rows.is_empty(),
            (Ok(mut rows), Some(wanted), _) => {
                if !is_ordered(sql) {
                    rows.sort();
                }
                rows.join(", ") == wanted
            }
            (Ok(_), None, message) => message.is_none(),
        };
        mistakes.extend((!is_right).then(|| format!("{sql}\n  {answer:?}")));
    }
    mistakes
}

pub async fn assert_is_right(script: &str, session: &Session) {
    let mistakes = mistakes(script, async |sql| session.sql(sql).await).await;
    assert!(mistakes.is_empty(), "{}", mistakes.join("\n"));
}

async fn check(script: &str) {
    for (mode, partitions) in itertools::iproduct!([Mode::Off, Mode::Force], [1, 3]) {
        let config = SessionConfig::new().with_target_partitions(partitions);
        assert_is_right(script, &interpreting().with_mode(mode).with_config(config).build()).await;
    }
    let stock = SessionContext::new();
    let of_stock = mistakes(script, async |sql| stock.sql(sql).await).await;
    assert!(!of_stock.is_empty(), "DataFusion has this right now, so the correction can go");
}

macro_rules! scripts {
    ($($name:ident),*) => {
        pub const SCRIPTS: &[&str] = &[$(include_str!(concat!("sql/", stringify!($name), ".sql"))),*];
        $(
            #[tokio::test]
            async fn $name() {
                check(include_str!(concat!("sql/", stringify!($name), ".sql"))).await;
            }
        )*
    };
}

scripts! {
    calendar, decimals, draws, edits, floats, intervals, keys, nested, order, overflow, rewrites, set_operations,
    subqueries, syntax, times, using, views, windows
}

#[tokio::test]
async fn subqueries_set_operations_and_merged_keys_run_wholly_on_the_device() {
    let scripts = [
        include_str!("sql/subqueries.sql"),
        include_str!("sql/set_operations.sql"),
        include_str!("sql/using.sql"),
    ];
    for script in scripts {
        assert_is_right(script, &requiring_device()).await;
    }
}

/// It is in no script, since workers run those too and take no recursive query.
#[tokio::test]
async fn a_recursive_union_has_one_nan() {
    check("-- rows: 1\nWITH RECURSIVE r(v) AS (SELECT 'NaN'::DOUBLE UNION SELECT -v FROM r) SELECT count(*) FROM r").await;
}

#[tokio::test]
async fn subqueries_over_tables_of_one_name_stay_apart() {
    let desk = Desk::new();
    desk.write("one.csv", "n\n1\n");
    desk.write("two.csv", "n\n2\n");
    let sql = "SELECT (SELECT max(n) FROM '@one.csv' t) a, (SELECT max(n) FROM '@two.csv' t) b";
    assert_eq!(desk.run(sql).await, ["a|b", "1|2"]);
    desk.run("SET datafusion.optimizer.enable_unions_to_filter = true").await;
    let sql =
        "FROM '@one.csv' t WHERE n = 1 UNION SELECT * FROM '@two.csv' t WHERE n = 2 ORDER BY 1";
    assert_eq!(desk.run(sql).await, ["n", "1", "2"]);

    let context = desk.session.context();
    let subquery = |value: i64| {
        let values: ArrayRef = Arc::new(Int64Array::from(vec![value]));
        let rows = context.read_batch(RecordBatch::try_from_iter([("n", values)]).unwrap());
        scalar_subquery(Arc::new(rows.unwrap().into_unoptimized_plan())).alias(value.to_string())
    };
    let both = context.read_empty().unwrap().select([subquery(1), subquery(2)]).unwrap();
    assert_eq!(lines(&both.collect().await.unwrap()), ["1|2"]);
}
