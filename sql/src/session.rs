//! The front door: a DataFusion session with the corrections, the GPU and the extra statements.

use std::fmt;
use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::common::config::ExtensionOptions;
use datafusion::common::{TableReference, plan_datafusion_err, plan_err};
use datafusion::datasource::MemTable;
use datafusion::execution::SessionStateBuilder;
use datafusion::execution::runtime_env::RuntimeEnv;
use datafusion::logical_expr::LogicalPlanBuilder;
use datafusion::prelude::{DataFrame, SessionConfig, SessionContext};
use datafusion::sql::planner::object_name_to_table_reference;
use lanesql_engine::progress::Tasks;
use lanesql_files::{FileTable, Files, Kind, Notes, Options, copy};

use crate::corrections::prepared::Prepared;
use crate::corrections::times;
use crate::planning::{FieldsInAnyCase, Planner};
use crate::statement::Statement;
use crate::{
    GpuOptions, GpuRuntime, Kernels, Mode, ParquetDecoding, Progress, Result, WithCorrections,
    WithGpu, cache, catalog, dialect, functions, memory, show,
};

/// Tables, settings, and the means to query them. Clones share all of it.
///
/// Sessions that have one [`GpuRuntime`], as by default, share each device's memory, cached columns
/// and compiled kernels.
/// The [crate's documentation](crate) has an example.
#[derive(Clone)]
pub struct Session {
    context: SessionContext,
    files: Arc<Files>,
    prepared: Prepared,
    tasks: Arc<Tasks>,
}

impl Session {
    /// A session with the default settings. It starts no driver until it meets data that is large enough.
    pub fn new() -> Self {
        Self::builder().build()
    }

    /// Settings for a new session.
    ///
    /// ```
    /// use lanesql::{Mode, Session};
    ///
    /// let session = Session::builder().with_mode(Mode::Force).with_memory_limit(8 << 30).build();
    /// ```
    pub fn builder() -> SessionBuilder {
        SessionBuilder::default()
    }

    /// Plans one statement. A query runs when its `DataFrame` is collected or streamed; `COPY`, and a
    /// statement that changes the catalog, the settings or the cache, has taken effect when this returns.
    ///
    /// An error's [`diagnostic`](crate::Error::diagnostic), where it has one, gives the place in `sql`
    /// and what may have been meant.
    pub async fn sql(&self, sql: &str) -> Result<DataFrame> {
        let state = self.context.state();
        let settings = Arc::clone(state.config_options());
        let state = times::with_a_zone(state)?;
        let nothing = || LogicalPlanBuilder::empty(false).build();
        let options = GpuOptions::of(state.config_options());
        let plan = match Statement::read(sql, &state.config_options().sql_parser)? {
            Statement::CacheTable { .. }
            | Statement::UncacheTable { .. }
            | Statement::ShowCache
                if options.is_for_workers() =>
            {
                return plan_err!(
                    "a session with workers has no cache: each worker fills its own as queries read files"
                );
            }
            Statement::DataFusion(statement) => {
                Planner::new(&self.files, &state).plan(sql, *statement).await?
            }
            Statement::CacheTable { table, columns } => {
                if let Ok(name) = object_name_to_table_reference(table.clone(), true) {
                    Planner::new(&self.files, &state).update_views(&[name]).await?;
                }
                cache::cache_table(&self.context, &self.files, table, columns.as_deref()).await?;
                nothing()?
            }
            Statement::UncacheTable { table, if_exists } => {
                cache::uncache_table(&self.context, &self.files, table, if_exists).await?;
                nothing()?
            }
            Statement::ResetGpu { setting } => {
                let default =
                    GpuOptions::default().entries().into_iter().find(|entry| entry.key == setting);
                let value = default.and_then(|entry| entry.value).unwrap_or_default();
                self.context
                    .state_ref()
                    .write()
                    .config_mut()
                    .options_mut()
                    .set(&setting, &value)?;
                nothing()?
            }
            Statement::ShowCache => return self.context.read_batch(show::cache(&options)?),
            Statement::ShowDevices => return self.context.read_batch(show::devices(&options)?),
        };
        let planner = Planner::new(&self.files, &state);
        let mut plan = self
            .prepared
            .resolve(sql, plan, |text| async move { planner.plan_text(&text).await })
            .await?;
        if let Some(copied) = copy::run(&self.context, &mut plan).await? {
            return Ok(copied);
        }
        catalog::execute(&self.context, functions::shown_in_session_zone(plan, &settings)?).await
    }

    /// Makes a table of a file, a folder or a glob, as `FROM 'path'` reads it: Parquet, CSV, JSON
    /// or Arrow. For options, create a view of `read_csv` or its like.
    pub async fn register_file(&self, name: &str, path: impl AsRef<str>) -> Result<()> {
        self.register(name.into(), path.as_ref(), Options::default()).await
    }

    /// Makes a table of a Parquet file, a folder of them, or a glob.
    pub async fn register_parquet(&self, name: &str, path: impl AsRef<str>) -> Result<()> {
        self.register(name.into(), path.as_ref(), Options::of_kind(Kind::Parquet)).await
    }

    async fn register(&self, name: TableReference, path: &str, options: Options) -> Result<()> {
        let (state, paths) = (self.context.state(), vec![path.to_owned()]);
        let table = FileTable::open(&self.files, &state, name.clone(), paths, options).await?;
        GpuOptions::of(state.config_options()).expect_files(table.bytes());
        self.context.register_table(name, table).map(drop)
    }

    /// Makes a table of batches in memory. There must be at least one, if only an empty one.
    ///
    /// Planning visits every batch, so a few large ones are better than many small ones.
    pub fn register_batches(&self, name: &str, batches: Vec<RecordBatch>) -> Result<()> {
        let schema = batches.first().map(RecordBatch::schema);
        let schema = schema.ok_or_else(|| {
            plan_datafusion_err!("table {name} has no batch to take its columns from")
        })?;
        let table = MemTable::try_new(schema, vec![batches])?;
        self.context.register_table(name, Arc::new(table)).map(drop)
    }

    /// The DataFusion context, for its DataFrames, functions and other kinds of table.
    /// What is planned through it uses the GPU too.
    pub fn context(&self) -> &SessionContext {
        &self.context
    }

    /// How far it has come with inspecting files or loading columns, if it is doing either.
    pub fn progress(&self) -> Option<Progress> {
        self.tasks.progress()
    }

    pub(crate) fn files(&self) -> &Arc<Files> {
        &self.files
    }
}

impl Default for Session {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Session {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Session({})", self.context.session_id())
    }
}

/// The settings that a [`Session`] starts with. `SET` changes them afterwards.
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct SessionBuilder {
    gpu: GpuOptions,
    config: Option<SessionConfig>,
    runtime: Option<Arc<RuntimeEnv>>,
    notes: Notes,
    #[cfg(feature = "cluster")]
    cluster: Option<crate::Cluster>,
}

impl SessionBuilder {
    /// `gpu.mode`: when work goes to the device.
    pub fn with_mode(self, mode: Mode) -> Self {
        Self { gpu: self.gpu.with_mode(mode), ..self }
    }

    /// `gpu.device`: the device's index or a part of its name. The default is the largest GPU.
    pub fn with_device(self, index_or_name: impl Into<String>) -> Self {
        Self { gpu: self.gpu.with_device(index_or_name), ..self }
    }

    /// `gpu.memory_limit`: the most device memory in use, the cache included.
    pub fn with_memory_limit(self, bytes: usize) -> Self {
        Self { gpu: self.gpu.with_memory_limit(bytes), ..self }
    }

    /// `gpu.cache`: whether columns stay on the device between queries, as by default.
    pub fn with_cache(self, cache: bool) -> Self {
        Self { gpu: self.gpu.with_cache(cache), ..self }
    }

    /// `gpu.parquet`: which side decodes the Parquet that the device reads.
    pub fn with_parquet(self, parquet: ParquetDecoding) -> Self {
        Self { gpu: self.gpu.with_parquet(parquet), ..self }
    }

    /// `gpu.kernels`: whether kernels are interpreted or compiled.
    pub fn with_kernels(self, kernels: Kernels) -> Self {
        Self { gpu: self.gpu.with_kernels(kernels), ..self }
    }

    /// The owner of the devices' memory, caches and routing history. By default all sessions share one.
    pub fn with_gpu_runtime(self, runtime: GpuRuntime) -> Self {
        Self { gpu: self.gpu.with_runtime(runtime), ..self }
    }

    /// DataFusion's own settings. The default is DataFusion's, with `information_schema`.
    pub fn with_config(self, config: SessionConfig) -> Self {
        Self { config: Some(config), ..self }
    }

    /// DataFusion's memory pool, object stores and caches. That of file listings is not used: a
    /// table's files are listed for every query, so that changes to them are seen.
    ///
    /// The default runtime has a limit of memory that fits the machine, and spills to disk.
    pub fn with_runtime(self, runtime: Arc<RuntimeEnv>) -> Self {
        Self { runtime: Some(runtime), ..self }
    }

    /// Who is told what was guessed about a file, such as its separator or the order of its dates.
    /// By default each note is a `tracing` warning.
    pub fn with_notes(self, hear: impl Fn(&str) + Send + Sync + 'static) -> Self {
        Self { notes: Notes::new(hear), ..self }
    }

    /// Runs its queries on workers, with the `gpu.*` settings. This process then uses no device.
    /// That a worker was lost, and a query is tried again, is among the [notes](Self::with_notes).
    ///
    /// ```
    /// use lanesql::{Cluster, Session};
    ///
    /// let cluster = Cluster::new(["http://10.0.0.1:7654", "http://10.0.0.2:7654"])?;
    /// let session = Session::builder().with_cluster(cluster.with_token("a-long-secret")?).build();
    /// # Ok::<_, lanesql::Error>(())
    /// ```
    #[cfg(feature = "cluster")]
    pub fn with_cluster(self, cluster: crate::Cluster) -> Self {
        Self { gpu: self.gpu.for_workers(), cluster: Some(cluster), ..self }
    }

    /// The session.
    pub fn build(self) -> Session {
        let config =
            self.config.unwrap_or_else(|| SessionConfig::new().with_information_schema(true));
        let tasks = Arc::new(Tasks::default());
        let mut state = SessionStateBuilder::new()
            .with_config(config.with_extension(tasks.clone()))
            .with_default_features()
            .with_analyzer_rule(Arc::new(copy::StagedWrites));
        *state.runtime_env() = self.runtime.or_else(memory::limited_runtime);
        state.expr_planners().get_or_insert_default().insert(0, Arc::new(FieldsInAnyCase));
        state = state.with_corrections();
        functions::install(&mut state);
        state.relation_planners().get_or_insert_default().push(Arc::new(dialect::Tables));
        state = state.with_gpu(self.gpu);
        #[cfg(feature = "cluster")]
        if let Some(cluster) = self.cluster {
            state = lanesql_cluster::with_cluster(state, cluster, self.notes.clone());
        }
        let context = SessionContext::new_with_state(state.build());
        Session { context, files: Files::new(self.notes), prepared: Prepared::default(), tasks }
    }
}
