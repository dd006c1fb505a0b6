//! Where rows come from, and where they go.

use std::fs;

use arrow::array::record_batch;
use futures::TryStreamExt;
use lanesql::dataset::{NaiveDate, record};

use super::{check, check_fails};
use crate::results::{assert_contains, both_ways, lines, run};

record! {
    #[derive(Debug, Clone, PartialEq)]
    struct Place { city: String, zip: Option<String> }

    #[derive(Debug, Clone, PartialEq)]
    struct Sale { at: Place, day: NaiveDate, amount: u16 }
}

fn sales() -> Vec<Sale> {
    let day = NaiveDate::from_ymd_opt(2020, 1, 31).unwrap();
    let sale = |(city, zip, amount): (&str, Option<&str>, u16)| Sale {
        at: Place { city: city.to_owned(), zip: zip.map(String::from) },
        day,
        amount,
    };
    [("Oslo", Some("0150"), 30), ("Lima", None, 45)].map(sale).to_vec()
}

#[tokio::test]
async fn structs_pass_through_csv_parquet_sql_and_arrow() {
    for session in both_ways() {
        let folder = tempfile::tempdir().unwrap();
        let path = |name| folder.path().join(name).display().to_string();
        fs::write(
            path("sales.txt"),
            "amount,other,day,at_city,at_zip\n30,x,2020-01-31,Oslo,0150\n45,,2020-01-31,Lima,\n",
        )
        .unwrap();
        session
            .read_csv::<Sale>(path("sales.txt"))
            .await
            .unwrap()
            .write_parquet(path("sales.parquet"))
            .await
            .unwrap();
        let stored = session.read_parquet::<Sale>(path("sales.parquet")).await.unwrap();
        assert_eq!(stored.sort_by_key(|sale| sale.amount).collect().await.unwrap(), sales());

        let large = stored.filter(|sale| sale.amount.gt(40));
        assert_contains(&large.explain().await.unwrap(), "pruning_predicate=");
        large.register("large").unwrap();
        assert_eq!(run(&session, "SELECT at_city, amount + 1 FROM large").await, ["Lima|46"]);
        let queried =
            session.read_sql::<(String, f64)>("SELECT at_city, amount FROM large").await.unwrap();
        let batches: Vec<_> =
            queried.map_values(|x| x / 2.0).stream().await.unwrap().try_collect().await.unwrap();
        assert_eq!(lines(&batches), ["Lima|22.5"]);
        assert_eq!(batches[0].schema().field(1).name(), "_1");
    }
}

#[tokio::test]
async fn columns_that_do_not_fit_are_errors() {
    let batch =
        || vec![record_batch!(("a", Int64, [Some(1), None]), ("b", Int64, [1, 300])).unwrap()];
    check(
        |session| session.read_batches(batch()).sort_by_key(|row| row),
        [(None, 300_u16), (Some(1_i8), 1)],
    )
    .await;
    let summed = |session: &lanesql::Session| {
        session.read_batches::<(i64, i64)>(batch()).map(|(a, b)| (b, a)).reduce_by_key(|a, b| a + b)
    };
    check_fails(summed, "column a has a NULL: read it as an Option").await;
    check_fails(|session| session.read_batches::<(Option<i64>, u8)>(batch()), "300").await;
    check_fails(
        |session| session.read_batches::<(Option<i64>, String)>(batch()),
        "column b is Int64, which cannot be read as",
    )
    .await;
    check_fails(
        |session| session.read_batches::<i64>(batch()),
        "takes 1 columns, but there are 2: a, b",
    )
    .await;
    check_fails(|session| session.read_batches::<Place>(batch()), "needs a column city").await;
    check_fails(|session| session.read_batches::<i64>(Vec::new()), "no batch").await;
}

#[tokio::test]
async fn lines_are_read_whole_and_in_order() {
    let folder = tempfile::tempdir().unwrap();
    // The reader's stretches are 4 MiB: lines end just before, at and after their ends, and one covers a whole one.
    let stretch = 4 << 20;
    let long = [stretch - 1, stretch - 2, 0, 2 * stretch + 70_000, 5]
        .map(|length| "x".repeat(length) + "\n")
        .concat();
    let files = [("a.txt", "one\r\n\ntwo é"), ("b.txt", ""), ("c.txt", &long), ("d.md", "no")];
    files.iter().for_each(|(name, text)| fs::write(folder.path().join(name), text).unwrap());
    let expected: Vec<_> = files[..3]
        .iter()
        .flat_map(|(_, text)| text.lines())
        .map(|line| line.len() as u32)
        .collect();
    fs::write(folder.path().join("bad"), b"fine\n\xFF").unwrap();
    for session in both_ways() {
        let read =
            async |name: &str| session.read_lines(folder.path().join(name).to_str().unwrap()).await;
        assert_eq!(
            read("*.txt").await.unwrap().map(|line| line.len()).collect().await.unwrap(),
            expected
        );
        assert_contains(
            &read("bad").await.unwrap().collect().await.unwrap_err().to_string(),
            "bad is not UTF-8 at byte 5",
        );
        assert_contains(
            &read("*.none").await.unwrap_err().to_string(),
            "there is no file to read at",
        );
        assert_contains(&read("missing.txt").await.unwrap_err().to_string(), "missing.txt");
    }
}

#[tokio::test]
async fn a_folder_gives_the_lines_of_its_own_files_as_they_are_now() {
    let folder = tempfile::tempdir().unwrap();
    for name in ["a.csv", "b.log", "day=1/c", "old/d.log"] {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, name).unwrap();
    }
    let (session, path) = (lanesql::Session::new(), folder.path().display().to_string());
    let lines = session.read_lines(&path).await.unwrap();
    assert_eq!(lines.clone().collect().await.unwrap(), ["a.csv", "b.log", "day=1/c"]);
    fs::remove_file(folder.path().join("a.csv")).unwrap();
    assert_eq!(lines.collect().await.unwrap(), ["b.log", "day=1/c"]);
    let below = session.read_lines(format!("{path}/*/*.log")).await.unwrap();
    assert_eq!(below.collect().await.unwrap(), ["old/d.log"]);
}

#[cfg(unix)]
#[tokio::test]
async fn the_lines_of_a_pipe_can_be_read_twice() {
    let folder = tempfile::tempdir().unwrap();
    let pipe = folder.path().join("pipe");
    assert!(std::process::Command::new("mkfifo").arg(&pipe).status().unwrap().success());
    let path = pipe.display().to_string();
    let writer = std::thread::spawn(move || fs::write(pipe, "one\ntwo\n").unwrap());
    let lines = lanesql::Session::new().read_lines(path).await.unwrap();
    writer.join().unwrap();
    assert_eq!(lines.clone().count().await.unwrap(), 2);
    assert_eq!(lines.collect().await.unwrap(), ["one", "two"]);
}

#[tokio::test]
async fn files_are_found_by_any_name_and_must_agree() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name| folder.path().join(name).display().to_string();
    fs::create_dir(path("sub")).unwrap();
    for (name, text) in [
        ("a [1].csv", "city,zip\n,1\n"),
        ("b.csv", "zip,city\n2,B\n"),
        ("d.tsv", "city\tzip\nD\t4\n"),
        ("e.tsv", "town\tzip\nE\t5\n"),
        ("sub/c.csv", "city,zip\nC,\n"),
    ] {
        fs::write(path(name), text).unwrap();
    }
    for session in both_ways() {
        let count =
            async |name| session.read_lines(path(name)).await.unwrap().count().await.unwrap();
        assert_eq!(
            [count("a [1].csv").await, count("*.csv").await, count("**/*.csv").await],
            [2, 4, 6]
        );
        let mut by_name =
            session.read_csv::<Place>(path("*.csv")).await.unwrap().collect().await.unwrap();
        by_name.sort_by_key(|place| place.zip.clone());
        assert_eq!(by_name[1], Place { city: "B".to_owned(), zip: Some("2".to_owned()) });
        assert_contains(
            &session.read_csv::<Place>(path("*.tsv")).await.unwrap_err().to_string(),
            "e.tsv: its columns are town, zip",
        );
        session
            .read_csv::<Place>(path("a*.csv"))
            .await
            .unwrap()
            .write_parquet(path("places.pq"))
            .await
            .unwrap();
        let places = session
            .read_parquet::<Place>(path("places.pq"))
            .await
            .unwrap()
            .collect()
            .await
            .unwrap();
        assert_eq!(places, [Place { city: String::new(), zip: Some("1".to_owned()) }]);
    }
}

record! {
    #[derive(Debug, Clone, PartialEq)]
    struct Route { id: i64, from: Place, legs: [[f32; 2]; 2] }
}

#[tokio::test]
async fn struct_and_list_columns_are_read_as_nested_records_and_arrays() {
    let rows = "SELECT value AS id, {'zip': nullif('z' || value, 'z2'), 'city': 'Oslo'} AS \"from\", \
        [[value, 0.5], [2.0, 3.0]] AS legs FROM range(1, 3)";
    let route = |id, zip: Option<&str>| Route {
        id,
        from: Place { city: "Oslo".to_owned(), zip: zip.map(String::from) },
        legs: [[id as f32, 0.5], [2.0, 3.0]],
    };
    for session in both_ways() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("routes.parquet").display().to_string();
        run(&session, &format!("COPY ({rows}) TO '{path}'")).await;
        let routes =
            session.read_parquet::<Route>(&path).await.unwrap().sort_by_key(|route| route.id);
        assert_eq!(routes.collect().await.unwrap(), [route(1, Some("z1")), route(2, None)]);

        let second = format!("SELECT id, legs[2] FROM '{path}' ORDER BY id");
        let pairs = session.read_sql::<(i64, [f64; 2])>(&second).await.unwrap();
        assert_eq!(pairs.collect().await.unwrap(), [(1, [2.0, 3.0]), (2, [2.0, 3.0])]);
        let too_short = session.read_sql::<(i64, [f64; 1])>(&second).await.unwrap();
        assert_contains(&too_short.collect().await.unwrap_err().to_string(), "has another length");
    }
}
