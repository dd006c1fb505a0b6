//! What runs where, what EXPLAIN says of it, and what happens when the device cannot.

use std::sync::Arc;

use crate::runtimes::interpreting;
use arrow::array::{DictionaryArray, Int32Array, ListArray, RecordBatch};
use arrow::datatypes::Int32Type;
use lanesql::{Device, Mode, Session};

use crate::results::{assert_contains, assert_fails, metric, prepare, run, try_run};

async fn session(mode: Mode, rows: usize) -> Session {
    let session = interpreting().with_mode(mode).build();
    let create = format!(
        "CREATE TABLE t AS SELECT value AS a, 'x' || (value % 3) AS s FROM generate_series(1, {rows})"
    );
    prepare(&session, &[&create]).await;
    session
}

#[tokio::test]
async fn off_plans_as_stock_datafusion() {
    let session = session(Mode::Off, 300_000).await;
    let stock = datafusion::prelude::SessionContext::new();
    stock.register_table("t", session.context().table_provider("t").await.unwrap()).unwrap();
    let sql = "EXPLAIN SELECT s, sum(a) FROM t WHERE a > 1 GROUP BY s ORDER BY s";
    let expected = crate::results::lines(&stock.sql(sql).await.unwrap().collect().await.unwrap());
    assert_eq!(run(&session, sql).await, expected);
}

#[tokio::test]
async fn explain_shows_an_expression_as_it_was_written() {
    let session = session(Mode::Require, 9).await;
    for expression in [
        "date_trunc('month', from_unixtime(a, 'Europe/Oslo'))",
        "date_bin(INTERVAL '15 mins', to_timestamp(a))",
        "make_date(2000, 1, character_length(s)) + INTERVAL '2 days'",
        "regexp_match(lpad(s, 9) || s, '(x)')[1]",
    ] {
        let plan = run(&session, &format!("EXPLAIN SELECT {expression} FROM t")).await.concat();
        assert_contains(&plan, &format!("output {expression}"));
    }
}

#[tokio::test]
async fn what_has_no_kernel_stays_on_the_cpu_with_its_reason() {
    let session = session(Mode::Force, 9).await;
    // The CPU's part is below the device's in one, and above it in the other.
    let below = "SELECT s, sum(a) FROM t WHERE find_in_set(s, 'x0,x2') > 0 GROUP BY s ORDER BY s";
    let above = "SELECT s, count(DISTINCT s) OVER (ORDER BY sum(a) DESC ROWS 5 PRECEDING) FROM t GROUP BY s";
    let (rows, placement) = try_run(&session, below).await.unwrap();
    assert_eq!(rows, ["x0|18", "x2|15"]);
    assert_eq!(
        (placement.fragments, placement.on_cpu),
        (1, vec!["one expression: function find_in_set has no kernel".to_owned()])
    );
    let (rows, placement) = try_run(&session, above).await.unwrap();
    assert_eq!(rows, ["x0|1", "x2|2", "x1|3"]);
    assert_eq!(placement.to_string(), "both");
    assert_contains(
        &run(&session, &format!("EXPLAIN {below}")).await.concat(),
        "on CPU: one expression: function find_in_set has no kernel",
    );

    run(&session, "SET gpu.mode = 'require'").await;
    assert_fails(
        &session,
        below,
        "FilterExec stays on the CPU: function find_in_set has no kernel",
    )
    .await;
    assert_fails(&session, above, "WindowAggExec stays on the CPU").await;
    assert_eq!(run(&session, "SELECT 1 + 1").await, ["2"]);
    assert_eq!(run(&session, "SELECT a FROM t LIMIT 1").await, ["1"]);
}

#[tokio::test]
async fn a_dictionary_of_lists_stays_on_the_cpu() {
    let lists = ListArray::from_iter_primitive::<Int32Type, _, _>([Some([Some(1), Some(2)]), None]);
    let column = DictionaryArray::new(Int32Array::from(vec![1, 0]), Arc::new(lists));
    let ids = Int32Array::from(vec![7, 8]);
    let batch =
        RecordBatch::try_from_iter([("id", Arc::new(ids) as _), ("l", Arc::new(column) as _)]);
    let session = interpreting().with_mode(Mode::Force).build();
    session.register_batches("t", vec![batch.unwrap()]).unwrap();
    run(&session, "CACHE TABLE t").await;
    assert_eq!(run(&session, "SELECT id, l FROM t WHERE id > 7 ORDER BY id").await, ["8|[1, 2]"]);
}

#[tokio::test]
async fn a_projection_straight_over_a_file_is_routed_too() {
    let (session, folder) = (session(Mode::Require, 3).await, tempfile::tempdir().unwrap());
    for format in ["parquet", "csv", "json"] {
        let path = format!("'{}/t.{format}'", folder.path().display());
        run(&session, &format!("COPY t TO {path}")).await;
        for limit in ["", "LIMIT 2"] {
            let sql = format!("SELECT a * a FROM {path} {limit}");
            let (rows, placement) = try_run(&session, &sql).await.unwrap();
            assert_eq!(rows, ["1", "4", "9"][..if limit.is_empty() { 3 } else { 2 }]);
            assert_eq!(placement.to_string(), "device", "{sql}");
        }
        let refused = format!("SELECT gcd(a, 6) FROM {path}");
        assert_fails(&session, &refused, "stays on the CPU: function gcd has no kernel").await;
        assert_eq!(run(&session, &format!("SELECT 7, a FROM {path} LIMIT 1")).await, ["7|1"]);
    }
    let path = folder.path().join("t.csv");
    let external = format!("CREATE EXTERNAL TABLE e STORED AS CSV LOCATION '{}'", path.display());
    prepare(&session, &[&external, "SET datafusion.execution.target_partitions = 1"]).await;
    assert_fails(&session, "SELECT a * a FROM e", "a projection part of its reader").await;
}

#[tokio::test]
async fn grouping_sets_are_made_from_the_groups_of_the_one_with_all_keys() {
    let session = session(Mode::Require, 100).await;
    for (aggregate, sets, copied) in [
        ("sum(a)", "ROLLUP (s, a % 2)", "groups of 1"),
        ("stddev(a)", "CUBE (s, a % 2)", "groups of 1"),
        ("sum(a)", "GROUPING SETS ((s), (a % 2))", "scan memory"),
        ("median(a)", "ROLLUP (s, a % 2)", "scan memory"),
    ] {
        let sql = format!("EXPLAIN SELECT {aggregate} FROM t GROUP BY {sets}");
        assert_contains(&run(&session, &sql).await.concat(), &format!("{copied} -> expand"));
    }
}

#[tokio::test]
async fn explain_shows_the_pipelines_and_analyze_their_costs() {
    let session = session(Mode::Require, 100).await;
    let sql = "SELECT s, sum(a) FROM t WHERE a > 10 GROUP BY s";
    let planned = run(&session, &format!("EXPLAIN {sql}")).await.concat();
    assert_contains(&planned, &format!("GpuExec: device={}", Device::best().unwrap().info().name));
    assert_contains(&planned, "1: scan memory -> filter a > 10 -> aggregate sum(a) by s\n");
    assert_contains(&planned, "2: groups of 1 -> output s, sum(a)");

    let analyzed = run(&session, &format!("EXPLAIN ANALYZE {sql}")).await.concat();
    assert_contains(&analyzed, "[rows_in=100, strategy=local, backend=interpreted, kernels=");
    assert_eq!(metric(&analyzed, "output_rows"), "3");
    assert_eq!(metric(&analyzed, "uploaded_bytes"), "200");
    for name in ["downloaded_bytes", "compile_time", "upload_time", "kernel_time", "download_time"]
    {
        assert!(metric(&analyzed, name).starts_with(char::is_numeric), "{name} in {analyzed}");
    }
}

#[tokio::test]
async fn the_cpu_takes_over_when_device_memory_runs_out() {
    let session = session(Mode::Force, 10_000).await;
    run(&session, "SET gpu.memory_limit = '100'").await;
    let sql = "SELECT x.s, count(*) FROM t x JOIN t y ON x.a = y.a + 1 GROUP BY 1 ORDER BY 1";
    let (rows, placement) = try_run(&session, sql).await.unwrap();
    assert_eq!(rows, ["x0|3333", "x1|3333", "x2|3333"]);
    assert_eq!(placement.fragments, 0);
    assert_contains(&placement.on_cpu[0], "out of device memory");
    assert_contains(
        &run(&session, &format!("EXPLAIN ANALYZE {sql}")).await.concat(),
        "fell back to the CPU: out of device memory",
    );

    run(&session, "SET gpu.mode = 'require'").await;
    assert_fails(&session, sql, "the CPU cannot take over, because gpu.mode is 'require'").await;
}

#[tokio::test]
async fn a_fragment_feeds_the_partitions_that_its_parent_expects() {
    let session = session(Mode::Force, 50_000).await;
    run(&session, "SET datafusion.execution.target_partitions = 4").await;
    let sql = "SELECT sum(n) FROM (SELECT count(DISTINCT a) OVER (PARTITION BY k ORDER BY a ROWS BETWEEN 500 PRECEDING AND 500 FOLLOWING) AS n FROM (SELECT a, a % 100 AS k FROM t WHERE a > 1000))";
    let (rows, placement) = try_run(&session, sql).await.unwrap();
    assert_eq!(
        (rows, placement.to_string()),
        (vec![(49_000 * 490).to_string()], "both".to_owned())
    );
}

#[tokio::test]
async fn what_is_too_large_to_generate_code_for_is_declined() {
    let session = session(Mode::Force, 9).await;
    let list =
        |items: usize| Vec::from_iter((0..items).map(|item| format!("a + {item}"))).join(", ");
    let long = format!("SELECT a FROM t WHERE a * a + 4999 IN ({})", list(5000));
    let wide = Vec::from_iter(
        (0..24).map(|term| format!("CAST(a * a + {term} IN ({}) AS INT)", list(450))),
    );
    let wide = format!("SELECT sum({}) FROM t", wide.join("), sum("));
    for (sql, answer, reason) in [
        (long, "1", "over the limit of 4000 operations"),
        (wide, &["9"; 24].join("|"), "over the limit of 20000 instructions"),
    ] {
        let (rows, placement) = try_run(&session, &sql).await.unwrap();
        assert_eq!(rows, [answer]);
        assert_contains(&placement.on_cpu.concat(), reason);
    }
}

#[tokio::test]
async fn long_lists_of_arms_items_and_aggregates_have_kernels() {
    let (device, cpu) = (session(Mode::Require, 500).await, session(Mode::Off, 500).await);
    let each = |count: usize, separator, part: fn(usize) -> String| {
        Vec::from_iter((0..count).map(part)).join(separator)
    };
    for sql in [
        format!(
            "SELECT sum(CASE {} END) FROM t",
            each(210, " ", |n| format!("WHEN a < {n} * 2 THEN {n}"))
        ),
        format!("SELECT max(concat({})) FROM t", each(300, ", ", |_| "s".to_owned())),
        format!(
            "SELECT count(*) FROM t WHERE a IN ({})",
            each(9000, ", ", |n| (7 * n).to_string())
        ),
        format!(
            "SELECT s, {} FROM t GROUP BY s ORDER BY s",
            each(130, ", ", |n| format!("sum(a % ({n} + 1))"))
        ),
    ] {
        assert_eq!(run(&device, &sql).await, run(&cpu, &sql).await, "{}", &sql[..30]);
    }
}

#[tokio::test]
async fn kernels_are_timed_only_where_that_is_asked_for() {
    let (session, sql) =
        (crate::results::requiring_device(), "SELECT sum(value % 7) FROM range(100000)");
    for profile in [false, true] {
        run(&session, &format!("SET gpu.profile = {profile}")).await;
        let plan = session.sql(sql).await.unwrap().create_physical_plan().await.unwrap();
        datafusion::physical_plan::collect(plan.clone(), session.context().task_ctx())
            .await
            .unwrap();
        assert_eq!(lanesql_engine::plans::total(&plan, "kernel_time") > 0, profile);
        let analyzed = run(&session, &format!("EXPLAIN ANALYZE {sql}")).await.concat();
        assert_contains(&analyzed, "kernels=");
    }
}
