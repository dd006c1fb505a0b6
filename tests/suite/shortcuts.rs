//! What planning skips changes no plan's columns, and no answer.

use datafusion::prelude::{JoinType, col};
use lanesql::{Mode, Session};

use crate::results::{assert_contains, lines, run};

async fn session() -> Session {
    let session = Session::builder().with_mode(Mode::Off).build();
    let script = "CREATE TABLE t (k INT, a INT, unnamed INT) AS VALUES (1, 1, 1), (1, 1, 2), (2, 5, 3); \
        CREATE TABLE u (k INT, b INT, unread INT) AS VALUES (1, 7, 0), (3, 8, 0)";
    session.execute_script(script).await.unwrap();
    session
}

#[tokio::test]
async fn scans_are_narrowed_before_any_other_rule_runs() {
    let sql = "SELECT a FROM t JOIN u USING (k) WHERE EXISTS (SELECT 1 FROM u v WHERE v.b > t.a)";
    let (session, explain) = (session().await, format!("EXPLAIN VERBOSE {sql}"));
    let stages = run(&session, &explain).await;
    let narrowed = stages.iter().find(|stage| stage.contains("after narrow_scans")).unwrap();
    assert_contains(narrowed, "TableScan: t projection=[k, a]");
    assert_eq!(narrowed.matches("TableScan: u projection=[k, b]").count(), 2, "{narrowed}");
    assert_eq!(run(&session, sql).await, ["1", "1"]);
}

/// A `DataFrame` reads whole rows without naming their columns.
#[tokio::test]
async fn columns_that_count_by_their_position_are_kept() {
    let session = session().await;
    let table = async |name| session.context().table(name).await.unwrap();
    let ones = table("t").await.filter(col("k").eq(col("a"))).unwrap();
    let distinct = ones.clone().distinct().unwrap().select_columns(&["a"]).unwrap();
    let united = ones.clone().union(table("u").await).unwrap().select_columns(&["k"]).unwrap();
    let joined =
        ones.clone().join(table("u").await, JoinType::Inner, &["k"], &["k"], None).unwrap();
    for (rows, wanted) in [
        (ones, &["1|1|1", "1|1|2"][..]),
        (distinct, &["1", "1"]),
        (united, &["1", "1", "1", "3"]),
        (joined, &["1|1|1|1|7|0", "1|1|2|1|7|0"]),
    ] {
        let mut rows = lines(&rows.collect().await.unwrap());
        rows.sort();
        assert_eq!(rows, wanted);
    }
}

#[tokio::test]
async fn a_cross_join_still_gains_its_keys() {
    let session = session().await;
    for from in ["t, u WHERE t.k = u.k", "(SELECT t.k, u.k AS j FROM t, u) WHERE k = j"] {
        let plan = run(&session, &format!("EXPLAIN SELECT count(*) FROM {from}")).await.concat();
        assert_contains(&plan, "HashJoinExec");
    }
}
