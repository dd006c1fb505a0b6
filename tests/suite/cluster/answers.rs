//! Workers give the answers of a single machine.

use std::collections::BTreeMap;

use lanesql::dataset::{Dataset, lit};
use lanesql::{Device, Mode, Session};

use super::{Process, SMALL_SHARES, folder, local, session, tasks_of, urls, write_parquet};
use crate::answers::setting;
use crate::corrections;
use crate::differential::Case;
use crate::program::{lanesql, output, without_drivers};
use crate::queries::{difference, is_ordered, statements};
use crate::results::{lines, metric, run, try_run};
use crate::tpch::{reported, tpch};

/// Each worker's first task aggregated some rows on its device.
#[track_caller]
fn assert_all_aggregate(explained: &str, workers: &[Process]) {
    let device = Device::best().unwrap();
    for worker in workers {
        let task = tasks_of(explained, worker)[0];
        let is_on_device = task.starts_with(&device.info().name) && task.contains("-> aggregate");
        assert!(is_on_device && metric(task, "output_rows") != "0", "{explained}");
    }
}

#[tokio::test]
async fn all_22_queries_run_on_the_devices_of_three_workers_and_of_one() {
    let (folder, path) = folder();
    output(&mut tpch(folder.path(), "--queries 6 --mode off --baseline none"), 0);
    // A row group is the least that a worker reads.
    for (table, rows) in [("lineitem", 20_000), ("orders", 5000), ("partsupp", 3000), ("part", 700)]
    {
        let file = format!("{path}/sf0.03/{table}.parquet");
        write_parquet(&local(), &format!("SELECT * FROM '{file}'"), &file, rows).await;
    }
    let workers = Process::reading::<3>(&path);
    for count in [3, 1] {
        let args = format!("--mode require --workers {}", urls(&workers[..count]).join(","));
        let mut command = without_drivers(tpch(folder.path(), &args));
        command.args(SMALL_SHARES.map(|(key, value)| format!("--set={key}={value}")));
        output(&mut command, 0);
        assert_eq!(reported(folder.path(), "answer"), ["ok"; 22]);
        assert_eq!(reported(folder.path(), "ran_on"), ["device"; 22]);
        let shuffles =
            reported(folder.path(), "shuffled_bytes").into_iter().map(|bytes| bytes != 0);
        assert_eq!(Vec::from_iter(shuffles), [count > 1; 22]);
    }

    let q1 = include_str!("../../../sql/src/bin/lanesql/tpch/queries/q1.sql");
    let q1 = format!("EXPLAIN ANALYZE {q1}").replace("lineitem", "'sf0.03/lineitem.parquet'");
    let all = urls(&workers).join(",");
    let args = ["--mode", "require", "--format", "csv", "--workers", &all, "-c", &q1];
    let (explained, _) = output(without_drivers(lanesql(args)).current_dir(&folder), 0);
    assert_all_aggregate(&explained, &workers);
}

#[tokio::test]
async fn reduce_by_key_runs_on_the_device_of_every_worker() {
    const END: u32 = 400_000;
    // No function of DataFusion's does what this reducer does, so it has to travel.
    let job = |session: &Session| {
        let pairs = session.range(0..END).map(|n| (n % 1000, (n ^ 0x5555, n)));
        pairs.reduce_by_key(|a, b| (a.0 ^ b.0, a.1.max(b.1))).sort_by_key(|(key, _)| key)
    };
    let mut expected = BTreeMap::<_, (u32, u32)>::new();
    for n in 0..END {
        let group = expected.entry(n % 1000).or_default();
        *group = (group.0 ^ n ^ 0x5555, n);
    }
    let (_folder, path) = folder();
    let workers = Process::reading::<3>(&path);
    for mode in [Mode::Require, Mode::Off] {
        let rows = job(&session(&workers, mode)).collect().await.unwrap();
        assert_eq!(rows, Vec::from_iter(expected.clone()));
    }
    let analysis = job(&session(&workers, Mode::Require)).to_dataframe().unwrap();
    let explained = lines(&analysis.explain(false, true).unwrap().collect().await.unwrap());
    assert_all_aggregate(&explained.join("\n"), &workers);
}

#[tokio::test]
async fn jobs_keep_their_meaning_and_their_order() {
    let (_folder, path) = folder();
    for file in 0..3 {
        let line = |n: u32| format!("Line {n} of É{file}, w{}\n", n * n % 500);
        std::fs::write(format!("{path}/{file}.txt"), String::from_iter((0..3000).map(line)))
            .unwrap();
    }
    let jobs = async |session: Session| {
        let lines = session.read_lines(format!("{path}/*.txt")).await.unwrap();
        let words = lines.flat_map(|line| line.to_lowercase().words());
        let counts = words.map(|word| (word, lit(1_u64))).reduce_by_key(|a, b| a + b);
        let numbers: Dataset<i64> = session.range(-200_000..200_000_i64).filter(|n| (n % 97).eq(0));
        let names = session.dataset([(0_i64, "none".to_owned()), (2, "two".to_owned())]);
        let named = numbers.map(|n| (n % 5, n)).left_join(&names);
        (
            lines.collect().await.unwrap(),
            counts.cache().await.unwrap().sort_by_key(|(word, _)| word).collect().await.unwrap(),
            numbers.scan(|a, b| a + b).rev().collect().await.unwrap(),
            named.sort_by_key(|(_, (n, _))| n).collect().await.unwrap(),
        )
    };
    let (workers, expected) = (Process::reading::<3>(&path), jobs(local()).await);
    assert!(jobs(session(&workers, Mode::Force)).await == expected);
    assert!(jobs(session(&workers[..1], Mode::Off)).await == expected);
}

#[tokio::test]
async fn files_of_every_kind_are_read_once_each() {
    let (_folder, path) = folder();
    let (workers, local) = (Process::reading::<3>(&path), local());
    let rows = "SELECT value AS n, 'w' || (value % 7) AS word, value % 4 AS part FROM range(9000)";
    for kind in ["parquet", "csv", "json", "arrow"] {
        let copy =
            format!("COPY ({rows}) TO '{path}/{kind}/' STORED AS {kind} PARTITIONED BY (part)");
        run(&local, &copy).await;
    }
    std::fs::write(format!("{path}/latin.csv"), b"n;word;part\n1,5;caf\xe9;1\n2,25;NA;2\n")
        .unwrap();
    let tables = ["parquet", "csv", "json", "arrow"].map(|kind| format!("'{path}/{kind}/'"));
    let latin = format!("read_csv('{path}/latin.csv', encoding = 'latin1', nullstr = 'NA')");
    for table in tables.into_iter().chain([latin]) {
        let sql = format!(
            "SELECT word, part, count(*), sum(n) FROM {table} WHERE part <> 3 GROUP BY 1, 2 ORDER BY 1, 2"
        );
        let expected = run(&local, &sql).await;
        assert_eq!(run(&session(&workers, Mode::Off), &sql).await, expected, "{table}");
    }
}

/// The tables of `sql/tables.sql`.
const TABLES: [&str; 7] = ["t", "u", "extremes", "nothing", "kinds", "phrases", "numerals"];

macro_rules! scripts {
    ($($name:ident),*) => { [$(include_str!(concat!("../sql/", stringify!($name), ".sql"))),*] };
}

/// The scripts' queries give the same rows, or fail alike, on `N` workers and on none.
async fn check<const N: usize>(scripts: &[&str], mode: Mode, are_in_files: bool) {
    let (_folder, path) = folder();
    let workers = Process::reading::<N>(&path);
    let (source, local, remote) = (local(), local(), session(&workers, mode));
    for statement in statements(include_str!("../sql/tables.sql")) {
        run(&source, statement).await;
    }
    for name in TABLES {
        let mut table = source.context().table_provider(name).await.unwrap();
        if are_in_files && name != "nothing" {
            let file = format!("{path}/{name}.parquet");
            write_parquet(&source, &format!("SELECT * FROM {name}"), &file, 100).await;
            source.context().deregister_table(name).unwrap();
            source.register_parquet(name, file).await.unwrap();
            table = source.context().table_provider(name).await.unwrap();
        }
        for session in [&local, &remote] {
            session.context().register_table(name, table.clone()).unwrap();
        }
    }
    let mut differences = Vec::new();
    for sql in scripts.iter().flat_map(|script| statements(script)) {
        let answer = async |session| {
            let (mut rows, _) = try_run(session, sql).await.map_err(|error| error.to_string())?;
            if !is_ordered(sql) {
                rows.sort();
            }
            Ok::<_, String>(rows)
        };
        let message = sql.lines().find_map(|line| line.strip_prefix("-- error: "));
        let difference = match (answer(&remote).await, message) {
            (Err(error), Some(message)) => (!error.contains(message)).then_some(error),
            (Ok(_), Some(_)) => Some("it does not fail".to_owned()),
            (answer_of_workers, None) => difference(answer_of_workers, &answer(&local).await),
        };
        differences.extend(difference.map(|difference| format!("{sql}\n  {difference}")));
    }
    assert!(differences.is_empty(), "{}", differences.join("\n"));
}

#[tokio::test]
async fn every_kind_of_plan_can_be_cut_into_stages() {
    let scripts = scripts!(aggregates, groupings, joins, sorts, subqueries, windows);
    check::<3>(&scripts, Mode::Off, true).await;
}

#[tokio::test]
async fn corrections_hold_on_workers() {
    let (_folder, path) = folder();
    let workers = Process::reading::<2>(&path);
    for script in corrections::SCRIPTS {
        corrections::assert_is_right(script, &session(&workers, Mode::Off)).await;
    }
}

#[tokio::test]
async fn duckdbs_functions_and_syntax_work_on_workers() {
    let (_folder, path) = folder();
    let workers = Process::reading::<2>(&path);
    for script in crate::duckdb::SCRIPTS {
        corrections::assert_is_right(script, &session(&workers, Mode::Off)).await;
    }
}

#[cfg(unix)]
#[tokio::test]
async fn a_worker_forgets_a_file_that_is_overwritten_with_the_same_size_and_time() {
    let (folder, path) = folder();
    let (workers, file) = (Process::reading::<1>(&path), folder.path().join("rows.parquet"));
    let session = session(&workers, Mode::Force);
    for value in 1..4 {
        corrections::identity::overwrite(&file, value).await;
        let sql = format!("SELECT sum(n) FROM '{}' WHERE n > 0", file.display());
        assert_eq!(run(&session, &sql).await, [value.to_string()]);
    }
}

#[tokio::test]
async fn a_stage_keeps_what_its_plan_relies_on() {
    check::<3>(&[include_str!("stages.sql")], Mode::Off, true).await;
    check::<2>(&[include_str!("stages.sql")], Mode::Force, true).await;
}

#[tokio::test]
async fn every_kind_of_expression_and_column_can_be_sent() {
    let scripts = scripts!(arithmetic, filters, math, strings, temporal, text_functions, types);
    check::<1>(&scripts, Mode::Off, false).await;
}

#[tokio::test]
async fn the_two_phases_of_an_aggregate_may_be_on_different_devices() {
    check::<2>(&scripts!(aggregates), Mode::Force, true).await;
}

/// It takes the variables of the [differential test](crate::differential), and `LANESQL_TEST_MODE`.
#[tokio::test(flavor = "multi_thread")]
async fn random_queries_give_the_answers_of_one_machine() {
    let (_folder, path) = folder();
    let (workers, mode) = (Process::reading::<3>(&path), setting("LANESQL_TEST_MODE"));
    let (first, mut differences) = (setting("LANESQL_TEST_SEED").unwrap_or(0), Vec::new());
    for seed in (first..).take(setting("LANESQL_TEST_QUERIES").unwrap_or(24)) {
        let (case, files) = (Case::new(seed).await, format!("{path}/{seed}"));
        std::fs::create_dir(&files).unwrap();
        for (count, files) in [(1, None), (3, Some(&*files))] {
            let session = session(&workers[..count], mode.unwrap_or(Mode::Off));
            let difference = case.difference_on(&session, files).await;
            differences
                .extend(difference.map(|how| format!("seed {seed} on {count}: {case}\n{how}")));
        }
    }
    assert!(differences.is_empty(), "{}", differences.join("\n\n"));
}

#[test]
fn an_expression_may_be_deeper_than_protobuf_reads() {
    let worker = Process::start(super::worker([]));
    let sql = format!("SELECT sum(value{}) AS n FROM range(4)", " - value + 2".repeat(60));
    let args = ["--mode", "off", "--format", "csv", "--workers", &worker.url, "-c", &sql];
    assert_eq!(output(&mut lanesql(args), 0).0, "n\n126\n");
}
