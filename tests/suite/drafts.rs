//! A query that is one fragment is routed before DataFusion's physical rules, and any other after them.

use std::sync::{Arc, Mutex};

use crate::runtimes::interpreting;
use arrow::array::{ArrayRef, Int64Array, RecordBatch};
use datafusion::common::config::ConfigOptions;
use datafusion::datasource::MemTable;
use datafusion::error::Result;
use datafusion::execution::SessionStateBuilder;
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::{ExecutionPlan, displayable};
use datafusion::prelude::{SessionConfig, SessionContext};
use lanesql::{Mode, Session};
use lanesql_engine::{GpuOptions, WithGpu};

use crate::results::{assert_contains, metric, prepare, run, try_run};

const CREATE: &str =
    "CREATE TABLE t AS SELECT value * 7 % 5000 AS a, value % 3 AS k FROM range(5000)";
const JOIN: &str = "SELECT x.k, sum(y.a) FROM t x JOIN t y ON x.a = y.a + 1 \
    WHERE x.a > (SELECT avg(a) FROM t) GROUP BY 1 ORDER BY 1";

/// Within each of DataFusion's partitions the tag is a constant, which would spare the windows their sort.
const TAGGED_WINDOWS: &str = "SELECT sum(n * m) FROM (SELECT count(*) OVER (PARTITION BY tag) AS n, \
    rank() OVER (PARTITION BY tag ORDER BY a DESC) AS m \
    FROM (SELECT 1 AS tag, a FROM t UNION ALL SELECT 2, k FROM t UNION ALL SELECT 1, k FROM t))";

/// Has the session route every query after the rules, as one with rules of the user's own does.
pub fn without_drafts(session: Session) -> Session {
    let state = session.context().state();
    let mut rules = state.physical_optimizers().to_vec();
    assert_eq!(rules.remove(0).name(), "lanesql_gpu_draft");
    let state = SessionStateBuilder::new_from_existing(state).with_physical_optimizer_rules(rules);
    *session.context().state_ref().write() = state.build();
    session
}

async fn session(mode: Mode) -> Session {
    let config = SessionConfig::new().with_target_partitions(3).with_batch_size(100);
    let session = interpreting().with_mode(mode).with_config(config).build();
    prepare(&session, &[CREATE]).await;
    session
}

async fn is_routed_as_a_draft(session: &Session, sql: &str) -> bool {
    let (state, logical) = session.sql(sql).await.unwrap().into_parts();
    let first = state.physical_optimizers()[..1].to_vec();
    let state = SessionStateBuilder::new_from_existing(state).with_physical_optimizer_rules(first);
    state.build().create_physical_plan(&logical).await.unwrap().name() == "RoutedExec"
}

#[tokio::test]
async fn only_a_query_that_the_rules_cannot_help_is_routed_before_them() {
    let (device, cpu) = (session(Mode::Force).await, session(Mode::Off).await);
    let folder = tempfile::tempdir().unwrap();
    let [plain, sorted] =
        ["plain", "sorted"].map(|name| format!("'{}/{name}.parquet'", folder.path().display()));
    run(&cpu, &format!("COPY t TO {plain}")).await;
    run(&cpu, &format!("COPY (SELECT * FROM t ORDER BY a) TO {sorted}")).await;
    for (sql, is_draft) in [
        (JOIN, true),
        ("SELECT a FROM t ORDER BY a DESC LIMIT 3 OFFSET 2", true),
        ("SELECT sum(a) FROM (SELECT a FROM t ORDER BY a LIMIT 9)", false),
        ("SELECT sum(a * 0) FROM (SELECT a FROM t LIMIT 9)", false),
        ("SELECT a FROM t WHERE k = 0 AND a = 0 ORDER BY 1 / k", false),
        (&format!("SELECT sum(a) FROM {plain} WHERE k = 1"), true),
        (&format!("SELECT a FROM {sorted} WHERE k = 1 ORDER BY a LIMIT 3"), false),
        ("SELECT count(*) FROM t", false),
        ("SELECT a + 1 FROM t WHERE a = 7 LIMIT 1", false),
        ("SELECT sum(a) FROM t WHERE gcd(a, 6) = 1", true),
        ("SELECT sum(n) FROM (SELECT nth_value(a, 2 ORDER BY a) AS n FROM t GROUP BY k)", false),
        ("SELECT sum(a) FROM t WHERE a > (SELECT nth_value(a, 2 ORDER BY a) FROM t)", false),
        ("SELECT max(n) FROM (SELECT rank() OVER (ORDER BY k) AS n FROM t)", true),
        ("SELECT k, count(*) FROM t WHERE k = 1 GROUP BY k ORDER BY k, 2", true),
        (TAGGED_WINDOWS, true),
    ] {
        assert_eq!(is_routed_as_a_draft(&device, sql).await, is_draft, "{sql}");
        assert_eq!(run(&device, sql).await, run(&cpu, sql).await, "{sql}");
    }
    assert!(!is_routed_as_a_draft(&cpu, JOIN).await);
}

#[tokio::test]
async fn a_draft_is_finished_when_the_cpu_takes_over() {
    let (device, cpu) = (session(Mode::Force).await, session(Mode::Off).await);
    run(&device, "SET gpu.memory_limit = '100'").await;
    let (rows, placement) = try_run(&device, JOIN).await.unwrap();
    assert_eq!((rows, placement.fragments), (run(&cpu, JOIN).await, 0));
    assert_contains(&placement.on_cpu.concat(), "out of device memory");
}

#[tokio::test]
async fn a_draft_finds_the_columns_that_a_finished_plan_has_cached() {
    let batch = |rows: i64| {
        let values: ArrayRef = Arc::new(Int64Array::from_iter_values(0..rows));
        RecordBatch::try_from_iter([("a", values)]).unwrap()
    };
    // DataFusion deals the batches out by their sizes.
    let table = MemTable::try_new(batch(0).schema(), vec![[100, 300, 200].map(batch).to_vec()]);
    let table = Arc::new(table.unwrap());
    let sessions = [without_drafts(session(Mode::Require).await), session(Mode::Require).await];
    for (session, uploads) in sessions.iter().zip([true, false]) {
        session.context().register_table("uneven", table.clone()).unwrap();
        let analyzed = run(session, "EXPLAIN ANALYZE SELECT sum(a) FROM uneven").await.concat();
        assert_eq!(metric(&analyzed, "uploaded_bytes") != "0", uploads, "{analyzed}");
    }
}

/// Keeps the text of the last plan that it saw.
#[derive(Debug, Default)]
struct OwnRule(Mutex<String>);

impl PhysicalOptimizerRule for OwnRule {
    fn optimize(
        &self,
        plan: Arc<dyn ExecutionPlan>,
        _: &ConfigOptions,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        *self.0.lock().unwrap() = displayable(&*plan).indent(true).to_string();
        Ok(plan)
    }

    fn name(&self) -> &str {
        "own"
    }

    fn schema_check(&self) -> bool {
        true
    }
}

#[tokio::test]
async fn a_rule_of_the_users_own_sees_datafusions_plan() {
    let table = session(Mode::Off).await.context().table_provider("t").await.unwrap();
    let mut seen = Vec::new();
    for mode in [Mode::Off, Mode::Require] {
        let rule = Arc::new(OwnRule::default());
        let state = SessionStateBuilder::new().with_default_features();
        // Adding the GPU again leaves nothing of the first time.
        let state =
            state.with_gpu(GpuOptions::default()).with_physical_optimizer_rule(rule.clone());
        let state = state.with_gpu(GpuOptions::default().with_mode(mode));
        let context = SessionContext::from(state.build());
        context.register_table("t", table.clone()).unwrap();
        context.sql(JOIN).await.unwrap().create_physical_plan().await.unwrap();
        seen.push(rule.0.lock().unwrap().clone());
    }
    assert_contains(&seen[0], "HashJoinExec");
    assert_eq!(seen[1], seen[0]);
}
