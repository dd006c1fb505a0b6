//! Each format, and the ways to name files.

use std::fs;

use lanesql::Mode;

use super::Desk;

const ROWS: &str = "SELECT value AS n, 'v,' || value AS s FROM range(1000)";

const NAMES: [&str; 10] = [
    "t.parquet",
    "t.arrow",
    "t.csv",
    "t.tsv",
    "t.json",
    "t.csv.gz",
    "t.tsv.zst",
    "t.ndjson.gz",
    "t.jsonl.zst",
    "T.CSV.XZ",
];

#[tokio::test]
async fn each_format_comes_back_as_it_went() {
    let desk = Desk::in_mode(Mode::Force);
    let expected = desk.run(&format!("{ROWS} ORDER BY n")).await;
    for name in NAMES {
        assert_eq!(desk.run(&format!("COPY ({ROWS}) TO '@{name}'")).await, ["count", "1000"]);
        assert_eq!(desk.run(&format!("FROM '@{name}' |> ORDER BY n")).await, expected, "{name}");
        // Its bytes tell what it is.
        fs::rename(desk.path(name), desk.path("unnamed")).unwrap();
        assert_eq!(desk.run("SELECT sum(n), count(*) FROM '@unnamed'").await[1], "499500|1000");
    }
}

#[tokio::test]
async fn a_missing_empty_or_truncated_file_is_named() {
    let desk = Desk::new();
    for name in NAMES {
        let select = format!("SELECT * FROM '@{name}'");
        desk.fails(&select, &format!("there is no file @{name}")).await;
        desk.run(&format!(
            "COPY (SELECT 1, 'a, b and so on', * FROM ({ROWS}) LIMIT 0) TO '@none/{name}'"
        ))
        .await;
        desk.run(&format!("COPY (SELECT s, n FROM ({ROWS})) TO '@{name}'")).await;
        let whole = fs::read(desk.path(name)).unwrap();
        desk.write(name, &whole[..whole.len() - 7]);
        desk.fails(&select, &format!("@{name}: ")).await;
        desk.fails(&select, "cut short").await;
        desk.write(name, "");
        desk.fails(&select, &format!("@{name}: the file is empty")).await;
    }
    desk.fails("SELECT * FROM '@t.cvs'", "did you mean @t.csv?").await;
    desk.fails("SELECT * FROM '@*.none'", "there is no file to read at @*.none").await;
}

#[tokio::test]
async fn globs_folders_and_lists() {
    let desk = Desk::new();
    desk.write("d/a.csv", "n,s\n1,a\n");
    desk.write("d/b [2].csv", "s;n\nb;2,5\n");
    desk.write("d/sub/c.csv", "n,s\n4,c\n");
    desk.write("d/_SUCCESS", "");
    desk.write("d/README.md", "Some words");
    for (table, sum) in [
        ("'@d'", "7.5"),
        ("'@d/*.csv'", "3.5"),
        ("'@d/**/[ac].csv'", "5"),
        ("'@d/b [2].csv'", "2.5"),
        ("read_csv(['@d/a.csv', '@d/sub/'])", "5"),
    ] {
        assert_eq!(desk.run(&format!("SELECT sum(n) FROM {table}")).await[1], sum, "{table}");
    }
    let joined = "SELECT a.s, c.s FROM '@d/a.csv' JOIN read_csv('@d/sub/c.csv') ON a.n < c.n";
    assert_eq!(desk.run(joined).await[1], "a|c");

    desk.write("d/e.csv", "n,t\n8,e\n");
    desk.fails("SELECT * FROM '@d'", "@d/e.csv: its columns are n, t").await;
    let all = "SELECT * FROM read_csv('@d/[ae].csv', union_by_name = true) ORDER BY n";
    assert_eq!(desk.run(all).await, ["n|s|t", "1|a|NULL", "8|NULL|e"]);
    desk.write("d/f.json", "{}");
    desk.fails("SELECT * FROM '@d'", "its format is not that of @d/f.json").await;
}

#[tokio::test]
async fn folders_give_hive_partitions() {
    let desk = Desk::in_mode(Mode::Force);
    let rows =
        "SELECT value AS n, 2020 + value % 2 AS year, 'a/b ' || (value % 3) AS kind FROM range(12)";
    for format in ["parquet", "csv", "json"] {
        desk.run(&format!(
            "COPY ({rows}) TO '@{format}' (FORMAT {format}, PARTITION_BY (year, kind))"
        ))
        .await;
        assert_eq!(desk.names(format), ["year=2020", "year=2021"]);
        let sql = format!(
            "SELECT n, year + 1, kind FROM '@{format}' WHERE year > 2020 AND kind = 'a/b 0' ORDER BY n"
        );
        assert_eq!(desk.run(&sql).await[1..], ["3|2022|a/b 0", "9|2022|a/b 0"]);
    }
    let plain = "SELECT * FROM read_parquet('@parquet', hive_partitioning = false) LIMIT 0";
    assert_eq!(desk.run(plain).await, ["n"]);
}

#[tokio::test]
async fn json_of_any_shape() {
    for (text, rows) in [
        ("{\"b\":1,\"a\":\"x\"}\n\n{\"b\":2.5,\"c\":[1]}", "b|a|c;1.0|x|NULL;2.5|NULL|[1]"),
        ("\u{feff}[\n {\"a\": {\"b\": 1}},\n {\"a\": null}\n]\n", "a;{b: 1};NULL"),
        ("{\"a\":1}\n{}\n{\"a\":\"x\"}\n", "a;1;NULL;x"),
    ] {
        let desk = Desk::new();
        desk.write("t.json", text);
        assert_eq!(desk.run("SELECT * FROM read_json('@t.json')").await.join(";"), rows);
        assert_eq!(desk.run("SELECT 1 FROM '@t.json'").await.len(), rows.split(';').count());
    }
    let desk = Desk::new();
    desk.write("t.json", "{\"a\":1}\n{\"a\":}\n");
    desk.fails("SELECT * FROM '@t.json'", "line 2").await;
    desk.write("t.json", "{\"a\":1.7}");
    desk.fails("FROM read_json('@t.json', types = {'a': 'INT'})", "'1.7'").await;
}

#[tokio::test]
async fn a_table_or_view_follows_its_files() {
    let desk = Desk::new();
    desk.write("d/a.csv", "n\n1\n");
    desk.session.register_file("t", desk.path("d").to_str().unwrap()).await.unwrap();
    desk.run("CREATE VIEW v AS SELECT * FROM read_csv('@d/*.csv')").await;
    desk.write("d/b.csv", "n\n2\n");
    for table in ["t", "v"] {
        assert_eq!(desk.run(&format!("SELECT sum(n) FROM {table}")).await[1], "3");
    }
    assert!(desk.run("SHOW CREATE TABLE v").await[1].ends_with("FROM read_csv('@d/*.csv')"));
    assert_eq!(desk.run("DESCRIBE '@d/a.csv'").await[1], "n|BIGINT|YES");
    desk.write("d/b.csv", "n\n2.5\n");
    desk.fails("SELECT * FROM t", "column n has changed from Int64 to Float64").await;
}
