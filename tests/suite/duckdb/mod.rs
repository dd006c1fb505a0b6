//! DuckDB's functions and syntax. The scripts are read as those of [`corrections`](crate::corrections) are.
//!
//! Their rows are DuckDB's, in lanesql's spelling. The exceptions are a sample's, the types and the
//! quartiles of `SUMMARIZE`, and those of a window under `GROUP BY ALL`, which DuckDB refuses.

use datafusion::prelude::SessionConfig;
use lanesql::{Mode, Session};

use crate::corrections::assert_is_right;
use crate::results::requiring_device;
use crate::runtimes::interpreting;

async fn check(script: &str) {
    for (mode, partitions) in [(Mode::Off, 1), (Mode::Off, 3), (Mode::Force, 3)] {
        let config = SessionConfig::new().with_target_partitions(partitions).with_batch_size(2);
        assert_is_right(script, &interpreting().with_mode(mode).with_config(config).build()).await;
    }
}

macro_rules! scripts {
    ($($name:ident),*) => {
        pub const SCRIPTS: &[&str] = &[$(include_str!(concat!(stringify!($name), ".sql"))),*];
        $(
            #[tokio::test]
            async fn $name() {
                check(include_str!(concat!(stringify!($name), ".sql"))).await;
            }
        )*
    };
}

scripts!(
    aggregates,
    asof,
    joins,
    json,
    lists,
    nested_calls,
    selects,
    summaries,
    text,
    times,
    zones
);

#[tokio::test]
async fn an_asof_join_runs_wholly_on_the_device() {
    assert_is_right(include_str!("asof.sql"), &requiring_device()).await;
}

#[tokio::test]
async fn casts_of_calls_that_can_fail_run_wholly_on_the_device() {
    assert_is_right(include_str!("nested_calls.sql"), &requiring_device()).await;
}

#[tokio::test]
async fn a_summary_runs_wholly_on_the_device() {
    assert_is_right(include_str!("summaries.sql"), &requiring_device()).await;
}

#[tokio::test]
async fn a_column_has_the_name_that_was_written() {
    let sql = "SELECT year(d), j ->> 'a', arg_max(n, d), n + 1 AS m, m * 2, n, n
        FROM (SELECT DATE '2024-01-01' AS d, '{}' AS j, 1 AS n) GROUP BY ALL";
    let rows = Session::new().sql(sql).await.unwrap();
    let names = Vec::from_iter(rows.schema().fields().iter().map(|field| field.name().as_str()));
    assert_eq!(names, ["year(d)", "j ->> Utf8(\"a\")", "arg_max(n,d)", "m", "m * 2", "n", "n_1"]);
}

#[tokio::test]
async fn only_a_near_function_is_offered() {
    for (name, hint) in
        [("date_dif", Some("did you mean date_diff?")), ("skewness", None), ("mad", None)]
    {
        let error = Session::new().sql(&format!("SELECT {name}(1)")).await.unwrap_err();
        let diagnostic = error.diagnostic().unwrap();
        assert_eq!(diagnostic.message, format!("there is no function {name}"));
        assert_eq!(diagnostic.helps.first().map(|help| help.message.as_str()), hint);
    }
}

#[tokio::test]
async fn an_expression_that_doubles_at_each_step_is_refused() {
    let calls = format!("SELECT {}'a'{}", "regexp_extract(".repeat(30), ", 'a')".repeat(30));
    let aliases = String::from_iter((1..30).map(|n| format!(", a{0} + a{0} AS a{n}", n - 1)));
    let script = format!(
        "-- error: operators in one call of regexp_extract\n{calls};\n\
         -- error: is too large to be used again\nSELECT 1 AS a0{aliases};\n"
    );
    assert_is_right(&script, &Session::new()).await;
}
