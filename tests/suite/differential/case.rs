//! One seed's tables and query, run on the CPU and on the device.

use crate::runtimes::without_dictionaries;
use arrow::array::RecordBatch;
use datafusion::error::Result;
use datafusion::prelude::SessionConfig;
use futures::FutureExt;
use lanesql::{GpuRuntime, Kernels, Mode, Placement, Session};
use serde::{Deserialize, Serialize};

use super::relations::Generator;
use super::selects::Select;
use super::tables::Tables;
use crate::answers::{Expected, execute, setting};
use crate::dice::Dice;
use crate::drafts::without_drafts;
use crate::failures::Failure;

#[derive(Serialize, Deserialize)]
pub enum Outcome {
    /// The answers were the same. For any work that stayed on the CPU, these are the reasons.
    Same {
        on_cpu: Vec<String>,
    },
    BothFailed(String),
    /// It cannot be planned, or breaks, even on the CPU.
    NoReference(String),
    Different(String),
}

/// How many queries are drawn in search of one that the CPU can run and that has rows.
const MOST_DRAWS: usize = 5;

/// The rows or the error that are wanted, or why neither is.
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
            let reference = on_cpu(&tables, &query.sql, plain_config()).await;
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

    pub async fn run(&self, kernels: Kernels) -> Outcome {
        let reference = match &self.reference {
            Ok(reference) => reference,
            Err(why) => return Outcome::NoReference(why.clone()),
        };
        let mut on_cpu = Vec::new();
        for (config, is_cached) in self.configs.iter().zip([true, false]) {
            match self.on_device(config, is_cached, kernels, reference).await {
                Ok(placement) if placement == Placement::default() => {
                    on_cpu.push("nothing is left to compute".to_owned());
                }
                Ok(placement) => on_cpu.extend(placement.on_cpu),
                Err(difference) => {
                    let layout = if is_cached { "cached" } else { "streamed" };
                    return Outcome::Different(format!("{layout}: {difference}"));
                }
            }
        }
        match reference {
            Ok(_) => Outcome::Same { on_cpu },
            Err(error) => Outcome::BothFailed(error.to_string()),
        }
    }

    /// Where it ran, or how it differs.
    async fn on_device(
        &self,
        config: &SessionConfig,
        is_cached: bool,
        kernels: Kernels,
        reference: &Result<RecordBatch>,
    ) -> Result<Placement, String> {
        let session =
            Session::builder().with_kernels(kernels).with_mode(Mode::Force).with_cache(is_cached);
        let runtime =
            if self.uses_dictionaries { GpuRuntime::default() } else { without_dictionaries() };
        let session = session.with_gpu_runtime(runtime).with_config(config.clone()).build();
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
        let Some(difference) = self.difference(&result, reference) else { return Ok(placement) };
        // Which error comes first, and the sign of a zero that stands for both, depend on the settings.
        match on_cpu(&self.tables, &self.query.sql, config.clone()).await {
            Ok(other) if self.difference(&result, &other).is_none() => Ok(placement),
            Err(_) if result.is_err() => Ok(placement),
            _ => Err(difference),
        }
    }

    /// How a session with workers differs. It reads the tables from files in `folder`, if there is one.
    pub async fn difference_on(&self, session: &Session, folder: Option<&str>) -> Option<String> {
        let reference = self.reference.as_ref().ok()?;
        let local = without_device(session.context().copied_config());
        for each in [session, &local] {
            match folder {
                Some(folder) => self.tables.register_files(each, folder).await,
                None => self.tables.register(each.context()),
            }
        }
        let plan = async { session.sql(&self.query.sql).await?.create_physical_plan().await };
        let result = async { execute(&plan.await?, session.context()).await }.await;
        let difference = self.difference(&result, reference)?;
        match answer_of(&local, &self.query.sql).await {
            Ok(other) if self.difference(&result, &other).is_none() => None,
            Err(_) if result.is_err() => None,
            _ => Some(difference),
        }
    }

    fn difference(
        &self,
        result: &Result<RecordBatch>,
        wanted: &Result<RecordBatch>,
    ) -> Option<String> {
        match (result, wanted) {
            (Ok(rows), Ok(wanted)) => self.expected(wanted).first_difference(rows),
            (Ok(_), Err(error)) => Some(format!("it should fail: {error}")),
            (Err(error), Err(wanted)) if self.fails_alike(error, wanted) => None,
            (Err(error), _) => Some(format!("it fails: {error}")),
        }
    }

    /// If a query can fail in two ways, either may come first.
    fn fails_alike(&self, error: &lanesql::Error, wanted: &lanesql::Error) -> bool {
        kind(error)
            .is_some_and(|own| Some(own) == kind(wanted) || own.has_a_cause_in(&self.query.sql))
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

fn without_device(config: SessionConfig) -> Session {
    Session::builder().with_config(config).with_mode(Mode::Off).build()
}

async fn on_cpu(tables: &Tables, sql: &str, config: SessionConfig) -> Reference {
    let session = without_device(config);
    tables.register(session.context());
    answer_of(&session, sql).await
}

async fn answer_of(session: &Session, sql: &str) -> Reference {
    let run = async {
        let plan = async { session.sql(sql).await?.create_physical_plan().await };
        let plan = plan.await.map_err(|error| error.to_string())?;
        match execute(&plan, session.context()).await {
            Err(error) if kind(&error).is_none() => Err(error.to_string()),
            result => Ok(result),
        }
    };
    let run = std::panic::AssertUnwindSafe(run).catch_unwind();
    run.await.unwrap_or_else(|_| Err("it panics".to_owned()))
}

fn kind(error: &lanesql::Error) -> Option<Failure> {
    Failure::of(&error.to_string())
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
