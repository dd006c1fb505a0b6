//! Sessions that share tables, and what each has to itself.

use datafusion::execution::memory_pool::MemoryLimit;
use lanesql::Session;

use crate::results::{assert_fails, prepare, run};

#[tokio::test]
async fn a_lone_sessions_tables_may_be_called_temporary() {
    let session = Session::new();
    let table = "CREATE TEMP TABLE t AS SELECT 1.5::DECIMAL(4, 1) AS \"D\", {'a': [1]} AS s";
    prepare(&session, &[table, "CREATE OR REPLACE TEMPORARY VIEW v AS SELECT d, s FROM t"]).await;
    assert_eq!(
        run(&session, "DESCRIBE v").await,
        ["D|DECIMAL(4, 1)|YES", "s|STRUCT(a BIGINT[])|YES"]
    );
}

#[tokio::test]
async fn a_temporary_table_never_reaches_another_session() {
    let database = Session::new();
    let (one, other) = (database.connect(), database.connect());
    let statements = [
        "CREATE TEMP TABLE t (n INT PRIMARY KEY)",
        "CREATE OR REPLACE TABLE t AS SELECT 1 AS n",
        "CREATE VIEW own AS SELECT n + 1 FROM t",
        "CACHE TABLE own",
        "SELECT 1 AS n INTO TEMP TABLE selected",
    ];
    prepare(&one, &statements).await;
    for name in ["t", "own", "selected"] {
        assert_fails(&other, &format!("FROM {name}"), name).await;
    }
    prepare(&other, &["CREATE TABLE t AS SELECT 7 AS n", "CREATE VIEW ours AS FROM t"]).await;
    assert_eq!(run(&one, "FROM t, own, ours").await, ["1|2|7"]);
    assert_fails(&other, "CREATE OR REPLACE TEMP TABLE t AS SELECT 8", "a shared table t").await;
    run(&one, "DROP TABLE t").await;
    assert_eq!(run(&one, "FROM t").await, ["7"]);
}

#[tokio::test]
async fn each_session_has_its_own_threads_and_memory_limit() {
    let limits = |session: &Session| {
        let pool = session.context().runtime_env().memory_pool.memory_limit();
        let MemoryLimit::Finite(bytes) = pool else { panic!("there is no limit") };
        (session.context().copied_config().target_partitions(), bytes)
    };
    let database = Session::new();
    let (session, defaults) = (database.connect(), limits(&database));
    prepare(&session, &["SET threads TO 7", "SET Memory_Limit = '1.5 GB'"]).await;
    assert_eq!([limits(&session), limits(&database)], [(7, 3 << 29), defaults]);
    assert_eq!(run(&session, "SHOW threads").await, ["threads|7"]);
    assert_eq!(run(&session, "SHOW memory_limit").await, ["memory_limit|1536.0 MB"]);
    assert_fails(&session, "SET threads = 0", "threads is a number from 1 to 1024").await;
    assert_fails(&session, "SET memory_limit = 'lots'", "memory_limit is a size").await;
    prepare(&session, &["RESET threads", "RESET memory_limit"]).await;
    assert_eq!(limits(&session), defaults);
}
