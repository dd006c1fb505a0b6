//! One seed's tables and query, run by stock DataFusion and by lanesql.

use arrow::array::RecordBatch;
use arrow::compute::cast;
use datafusion::error::Result;
use datafusion::execution::SessionStateBuilder;
use datafusion::physical_optimizer::optimizer::PhysicalOptimizer;
use datafusion::prelude::{SessionConfig, SessionContext};
use futures::FutureExt;
use lanesql::{Mode, Placement, Session};
use lanesql_gpu_ops::use_dictionaries;
use serde::{Deserialize, Serialize};

use super::relations::Generator;
use super::selects::Select;
use super::tables::{Tables, without_dictionaries};
use crate::answers::{Expected, execute, setting};
use crate::dice::Dice;
use crate::drafts::without_drafts;

#[derive(Serialize, Deserialize)]
pub enum Outcome {
    /// The answers were the same. For any work that stayed on the CPU, these are the reasons.
    Same {
        on_cpu: Vec<String>,
    },
    BothFailed(String),
    /// The answer is the one that DataFusion gives only [over plain tables](Case::is_plain_answer).
    SameAsPlain,
    /// Stock DataFusion cannot plan the query, or breaks on it.
    NoReference(String),
    Different(String),
}

/// How many queries are drawn in search of one that DataFusion can run and that has rows.
const MOST_DRAWS: usize = 5;

/// The rows or the error that are owed, or why neither is.
type Reference = Result<Result<RecordBatch>, String>;

pub struct Case {
    tables: Tables,
    query: Select,
    reference: Reference,
    uses_dictionaries: bool,
    /// The settings for cached tables, and those for streamed ones.
    configs: [SessionConfig; 2],
    /// Whether it is over the cached tables that the query may be routed as a draft.
    drafts_cached: bool,
}

impl Case {
    pub async fn new(seed: u64) -> Self {
        let dice = Dice::new(seed);
        let tables = Tables::new(&dice);
        let config = || SessionConfig::new().with_target_partitions(dice.pick(&[1, 2, 4]));
        // Small batches make small chunks.
        let batch_size = dice.pick(&[tables.all[0].rows / 3 + 8, 8192]);
        let configs = [config(), config().with_batch_size(batch_size)];
        let (uses_dictionaries, may_be_empty) = (dice.percent(60), dice.percent(25));
        let mut draws = 0;
        loop {
            let mut query = Generator::new(&dice, &tables).query();
            if let Some(sql) = setting("LANESQL_TEST_SQL") {
                query = Select::given(sql);
            }
            let reference = on_stock(&tables, &query.sql, plain_config()).await;
            let proves_something = match &reference {
                Ok(Ok(rows)) => may_be_empty || rows.num_rows() > 0,
                other => other.is_ok(),
            };
            draws += 1;
            if proves_something || draws == MOST_DRAWS {
                let drafts_cached = dice.percent(50);
                return Self {
                    tables,
                    query,
                    reference,
                    uses_dictionaries,
                    configs,
                    drafts_cached,
                };
            }
        }
    }

    /// It sets what the whole process shares, so cases must take turns.
    pub async fn run(&self) -> Outcome {
        use_dictionaries(self.uses_dictionaries);
        let reference = match &self.reference {
            Ok(reference) => reference,
            Err(why) => return Outcome::NoReference(why.clone()),
        };
        let (mut on_cpu, mut is_plain) = (Vec::new(), false);
        for (config, is_cached) in self.configs.iter().zip([true, false]) {
            match self.on_device(config, is_cached, reference).await {
                Ok(None) => is_plain = true,
                Ok(Some(placement)) if placement == Placement::default() => {
                    on_cpu.push("nothing is left to compute".to_owned());
                }
                Ok(Some(placement)) => on_cpu.extend(placement.on_cpu),
                Err(difference) => {
                    let layout = if is_cached { "cached" } else { "streamed" };
                    return Outcome::Different(format!("{layout}: {difference}"));
                }
            }
        }
        match reference {
            _ if is_plain => Outcome::SameAsPlain,
            Ok(_) => Outcome::Same { on_cpu },
            Err(error) => Outcome::BothFailed(error.to_string()),
        }
    }

    /// Where it ran, unless its answer is only [the plain one](Self::is_plain_answer).
    async fn on_device(
        &self,
        config: &SessionConfig,
        is_cached: bool,
        reference: &Result<RecordBatch>,
    ) -> Result<Option<Placement>, String> {
        let session = Session::builder().with_mode(Mode::Force).with_cache(is_cached);
        let session = session.with_config(config.clone()).build();
        let session =
            if is_cached == self.drafts_cached { session } else { without_drafts(session) };
        self.tables.register(session.context());
        let plan = async { session.sql(&self.query.sql).await?.create_physical_plan().await };
        let (result, placement) = match plan.await {
            Err(error) => (Err(error), Placement::default()),
            Ok(plan) => {
                let planned = Placement::of(&*plan);
                let result = execute(&plan, session.context()).await;
                let placement = Placement::of(&*plan);
                if placement != planned {
                    return Err(format!("a fragment fell back: {:?}", placement.on_cpu));
                }
                (result, placement)
            }
        };
        let Some(difference) = self.difference(&result, reference) else {
            return Ok(Some(placement));
        };
        // DataFusion's own answer may depend on its settings, and then either will do.
        match on_stock(&self.tables, &self.query.sql, config.clone()).await {
            Ok(other) if self.difference(&result, &other).is_none() => Ok(Some(placement)),
            Err(_) if result.is_err() => Ok(Some(placement)),
            _ if self.is_plain_answer(&result).await => Ok(None),
            _ => Err(difference),
        }
    }

    /// How a session with workers differs. It reads the tables from files in `folder`, if there is one.
    pub async fn difference_on(&self, session: &Session, folder: Option<&str>) -> Option<String> {
        let reference = self.reference.as_ref().ok()?;
        let stock = SessionContext::new_with_config(session.context().copied_config());
        for context in [session.context(), &stock] {
            match folder {
                Some(folder) => self.tables.register_files(context, folder).await,
                None => self.tables.register(context),
            }
        }
        let plan = async { session.sql(&self.query.sql).await?.create_physical_plan().await };
        let result = async { execute(&plan.await?, session.context()).await }.await;
        let difference = self.difference(&result, reference)?;
        match answer_of(&stock, &self.query.sql).await {
            Ok(other) if self.difference(&result, &other).is_none() => None,
            Err(_) if result.is_err() => None,
            _ if self.is_plain_answer(&result).await => None,
            _ => Some(difference),
        }
    }

    /// Whether DataFusion gives `result` once it is kept from computing what no row asks for, and
    /// from its faults with dictionaries. The compatibility page lists both.
    async fn is_plain_answer(&self, result: &Result<RecordBatch>) -> bool {
        let Ok(rows) = result else { return false };
        let mut rules = PhysicalOptimizer::new().rules;
        rules.retain(|rule| rule.name() != "ProjectionPushdown");
        let state = SessionStateBuilder::new().with_config(plain_config()).with_default_features();
        let stock = SessionContext::from(state.with_physical_optimizer_rules(rules).build());
        self.tables.register_plainly(&stock);
        let Ok(Ok(owed)) = answer_of(&stock, &self.query.sql).await else { return false };
        // Functions give a dictionary's values another kind of string or float than a plain column's.
        let rows = without_dictionaries(rows);
        let columns = rows.columns().iter().zip(owed.columns());
        let columns =
            columns.map(|(ours, owed)| cast(ours, owed.data_type()).map(|ours| ("", ours)));
        let rows = columns.collect::<Result<Vec<_>, _>>().and_then(RecordBatch::try_from_iter);
        rows.is_ok_and(|rows| self.expected(&owed).first_difference(&rows).is_none())
    }

    fn difference(
        &self,
        result: &Result<RecordBatch>,
        owed: &Result<RecordBatch>,
    ) -> Option<String> {
        match (result, owed) {
            (Ok(rows), Ok(owed)) => self.expected(owed).first_difference(rows),
            (Ok(_), Err(error)) => Some(format!("it should fail: {error}")),
            (Err(error), Err(_)) if !is_a_fault(&error.to_string()) => None,
            (Err(error), _) => Some(format!("it fails: {error}")),
        }
    }

    fn expected(&self, rows: &RecordBatch) -> Expected {
        let len = rows.num_rows();
        let run = if self.query.is_ordered { 1 } else { len.max(1) };
        let ties = (0..len.max(1)).step_by(run).map(|row| row..len.min(row + run)).collect();
        let mut tolerances = self.query.tolerances();
        tolerances.resize(rows.num_columns(), None);
        Expected { rows: rows.clone(), ties, limit: None, tolerances }
    }
}

fn plain_config() -> SessionConfig {
    SessionConfig::new()
        .with_target_partitions(1)
        .set_bool("datafusion.optimizer.enable_dynamic_filter_pushdown", false)
}

async fn on_stock(tables: &Tables, sql: &str, config: SessionConfig) -> Reference {
    let stock = SessionContext::new_with_config(config);
    tables.register(&stock);
    answer_of(&stock, sql).await
}

async fn answer_of(stock: &SessionContext, sql: &str) -> Reference {
    let run = async {
        let plan = async { stock.sql(sql).await?.create_physical_plan().await };
        let plan = plan.await.map_err(|error| error.to_string())?;
        match execute(&plan, stock).await {
            Err(error) if is_a_fault(&error.to_string()) => Err(error.to_string()),
            result => Ok(result),
        }
    };
    let run = std::panic::AssertUnwindSafe(run).catch_unwind();
    run.await.unwrap_or_else(|_| Err("it panics".to_owned()))
}

/// Whether an error is the engine's own, rather than one that the query's values call for.
fn is_a_fault(message: &str) -> bool {
    ["Internal error", "not implemented", "panic", "cannot take over", "key bigger than"]
        .iter()
        .any(|sign| message.contains(sign))
}

impl std::fmt::Display for Case {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        writeln!(f, "{}", self.query.sql)?;
        for table in &self.tables.all {
            if self.query.sql.contains(&format!(" {} r", table.name)) {
                writeln!(f, "{table}")?;
            }
        }
        write!(f, "dictionaries on the device: {}", self.uses_dictionaries)
    }
}
