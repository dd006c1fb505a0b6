//! Statements with parameters, and scripts.

use datafusion::common::ScalarValue;
use lanesql::{Parameters, Session};

use crate::results::{assert_contains, both_ways, prepare, rows_and_placement, run};

async fn rows(session: &Session, sql: &str, values: impl Into<Parameters>) -> Vec<String> {
    rows_and_placement(session.execute(sql, values).await.expect(sql)).await.expect(sql).0
}

#[tokio::test]
async fn a_parameter_means_what_its_literal_would() {
    for session in both_ways() {
        let table = "CREATE TABLE t AS SELECT value AS \"N\", (value / 10.0)::DECIMAL(9, 2) AS d, DATE '2024-01-01' + value::INT AS day FROM range(9)";
        prepare(&session, &[table]).await;
        let statement =
            session.prepare("SELECT n-? FROM t WHERE d >= ? ORDER BY n LIMIT ?").unwrap();
        assert_eq!(statement.parameters(), ["1", "2", "3"]);
        for (least, wanted) in [(0.3, ["4", "5"]), (0.35, ["5", "6"])] {
            let query = statement.execute([(-1).into(), least.into(), 2.into()]).await.unwrap();
            assert_eq!(rows_and_placement(query).await.unwrap().0, wanted);
        }
        let sql =
            "SELECT strftime(max(day), $format), quantile_cont(n, $share) FROM t WHERE day < $end";
        let values =
            [("end", "2024-01-06".into()), ("format", "%d.%m.".into()), ("share", 0.25.into())];
        assert_eq!(rows(&session, sql, Parameters::named(values)).await, ["05.01.|1.0"]);
        let sql = "SELECT n % $1, count(*) FROM t GROUP BY n % $1 HAVING $2 IS NULL ORDER BY 1";
        assert_eq!(rows(&session, sql, [2.into(), ScalarValue::Null]).await, ["0|5", "1|4"]);
    }
}

#[tokio::test]
async fn text_stays_text_in_every_dialect() {
    let session = Session::new();
    for (dialect, sql) in
        [("generic", "SELECT ?"), ("mysql", "SELECT ?"), ("postgresql", "SELECT $1")]
    {
        rows(&session, "SET datafusion.sql_parser.dialect = ?", [dialect.into()]).await;
        for text in ["' OR 1 = 1 --", "\\'; $1 ?", "''", "\"a\""] {
            assert_eq!(rows(&session, sql, [text.into()]).await, [text]);
        }
    }
}

#[tokio::test]
async fn copy_and_create_table_take_parameters() {
    let (session, folder) = (Session::new(), tempfile::tempdir().unwrap());
    let path = ScalarValue::from(folder.path().join("it's.csv").display().to_string());
    let copy = session.prepare("COPY (FROM range(?)) TO ?").unwrap();
    copy.execute([3.into(), path.clone()]).await.unwrap();
    rows(&session, "CREATE TABLE t AS FROM read_csv(?) WHERE value > ?", [path, 0.into()]).await;
    session.execute("UPDATE t SET value = value * ?", [10.into()]).await.unwrap();
    assert_eq!(run(&session, "FROM t ORDER BY 1").await, ["10", "20"]);
}

#[tokio::test]
async fn values_must_match_the_parameters() {
    let session = Session::new();
    for (sql, message) in [
        ("SELECT ?, ?", "no value is given for the parameter $2"),
        ("SELECT $name", "no value is given for the parameter $name"),
        ("SELECT '?'", "a value is given for $1"),
        ("SELECT ?, $1", "cannot have both"),
        ("CREATE VIEW v AS SELECT ?", "a view cannot have parameters"),
    ] {
        assert_contains(&session.execute(sql, [1.into()]).await.unwrap_err().to_string(), message);
    }
    assert_contains(&session.prepare("SELEC ?").unwrap_err().to_string(), "SELEC");
}

#[tokio::test]
async fn a_script_runs_up_to_its_first_error() {
    let session = Session::new();
    let script = "CREATE TABLE t (n INT); PREPARE add(INT) AS INSERT INTO t VALUES ($1); EXECUTE add(1); FROM t";
    let last = session.execute_script(script).await.unwrap();
    assert_eq!(rows_and_placement(last).await.unwrap().0, ["1"]);
    let failing = "INSERT INTO t VALUES (2);\nSELECT n / 0 FROM t;\nDELETE FROM t";
    assert_contains(&session.execute_script(failing).await.unwrap_err().to_string(), "line 2");
    assert_eq!(run(&session, "SELECT sum(n) FROM t").await, ["3"]);
}
