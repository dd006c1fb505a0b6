//! `lanesql tpch` at a small scale, and what its queries compile.

use std::path::Path;
use std::process::Command;

use serde_json::Value;
use tempfile::tempdir;

use crate::program::{lanesql, output, without_drivers};
use crate::results::{assert_contains, metric};

pub fn tpch(folder: &Path, args: &str) -> Command {
    let mut command = lanesql(
        "tpch --sf 0.03 --runs 1 --dir . --json report.json --set gpu.kernels=interpreted"
            .split(' '),
    );
    command.args(args.split(' ')).current_dir(folder);
    command
}

/// One field of each query in the last report.
pub fn reported(folder: &Path, field: &str) -> Vec<Value> {
    let report: Value =
        serde_json::from_slice(&std::fs::read(folder.join("report.json")).unwrap()).unwrap();
    report["queries"].as_array().unwrap().iter().map(|query| query[field].clone()).collect()
}

#[test]
fn all_22_queries_run_on_the_device_from_each_form_of_data() {
    let folder = tempdir().unwrap();
    for data in ["cached", "memory", "parquet"] {
        let (table, messages) =
            output(&mut tpch(folder.path(), &format!("--mode require --data {data}")), 0);
        assert_eq!(messages.contains("Generating"), data == "cached", "the files are made once");
        // The columns' widths depend on the times.
        assert_contains(
            &Vec::from_iter(table.split_whitespace()).join(" "),
            "| query | first ms | hot ms | DataFusion ms | speed-up | ran on | answer |",
        );
        assert_eq!(reported(folder.path(), "answer"), ["ok"; 22]);
        assert_eq!(reported(folder.path(), "ran_on"), ["device"; 22]);
        assert!(
            !reported(folder.path(), "rows").contains(&0.into()),
            "an empty answer proves little"
        );
    }
}

#[test]
fn without_a_gpu_it_runs_on_the_cpu_and_says_so() {
    let folder = tempdir().unwrap();
    let (_, messages) =
        output(&mut without_drivers(tpch(folder.path(), "--queries 6,1 --plot a.svg")), 0);
    let said: Vec<_> = messages.lines().filter(|line| line.contains("GPU")).collect();
    assert!(
        matches!(said[..], [line] if line.contains("run on the CPU") && line.contains("OpenCL driver")),
        "{messages}"
    );
    let chart = std::fs::read_to_string(folder.path().join("a.svg")).unwrap();
    assert!(
        ["no GPU", "Q1", "Q6", "DataFusion: "].iter().all(|text| chart.contains(text)),
        "{chart}"
    );
    assert_eq!(reported(folder.path(), "query"), [1, 6]);
    assert_eq!(reported(folder.path(), "ran_on"), ["CPU"; 2]);
    assert_eq!(reported(folder.path(), "answer"), ["ok"; 2]);
}

#[test]
fn a_wrong_answer_is_a_failure() {
    let folder = tempdir().unwrap();
    output(&mut tpch(folder.path(), "--queries 6 --mode off"), 0);
    std::fs::rename(folder.path().join("sf0.03"), folder.path().join("sf1")).unwrap();
    let (table, messages) =
        output(lanesql(["tpch", "--queries", "6", "--dir"]).arg(folder.path()), 1);
    assert_contains(&table, "WRONG");
    assert_contains(&messages, "Q6 differs from the official answer");
}

#[test]
fn other_constants_and_other_processes_compile_nothing() {
    let (folder, kernels) = (tempdir().unwrap(), tempdir().unwrap());
    let compiled = || {
        output(
            tpch(folder.path(), "--queries 1,6 --mode require --set gpu.kernels=compiled")
                .env("LANESQL_CACHE_DIR", kernels.path()),
            0,
        );
        reported(folder.path(), "programs_compiled")
    };
    assert!(!compiled().contains(&0.into()));
    assert_eq!(compiled(), [0, 0]);

    let q1 = include_str!("../../sql/src/bin/lanesql/tpch/queries/q1.sql");
    let q6 = include_str!("../../sql/src/bin/lanesql/tpch/queries/q6.sql");
    for (query, changes) in [
        (q1, &[("'90'", "'63'")][..]),
        (q1, &[("1998-12-01", "1994-02-03")]),
        (q6, &[("1994", "1997"), ("0.06", "0.02"), ("24", "25")]),
        (q6, &[("1994", "2050"), ("0.06", "0.5"), ("24", "1000")]),
    ] {
        let mut sql = format!("SET gpu.kernels = 'compiled'; EXPLAIN ANALYZE {query}")
            .replace("lineitem", "'sf0.03/lineitem.parquet'");
        for (old, new) in changes {
            assert_contains(&sql, old);
            sql = sql.replace(old, new);
        }
        let mut command = lanesql(["--mode", "require", "--format", "csv", "-c", &sql]);
        let (explained, _) =
            output(command.current_dir(folder.path()).env("LANESQL_CACHE_DIR", kernels.path()), 0);
        assert_eq!(metric(&explained, "programs_compiled"), "0", "{changes:?}");
    }

    // The cache is disposable: damaged files are made again.
    for file in std::fs::read_dir(kernels.path().join("kernels-v1")).unwrap() {
        std::fs::write(file.unwrap().path(), [7; 100]).unwrap();
    }
    assert!(!compiled().contains(&0.into()));
}

/// As 512 MiB is to scale factor 10.
#[test]
fn all_22_queries_run_within_a_small_memory_limit() {
    let folder = tempdir().unwrap();
    output(&mut tpch(folder.path(), "--mode require --memory-limit 1536K"), 0);
    assert_eq!(reported(folder.path(), "answer"), ["ok"; 22]);
    assert_eq!(reported(folder.path(), "ran_on"), ["device"; 22]);
}
