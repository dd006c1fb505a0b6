//! The front door: a DataFusion session with the corrections, the GPU and the extra statements.

mod builder;
mod steps;

use std::fmt;
use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::catalog::UrlTableFactory;
use datafusion::common::{TableReference, plan_datafusion_err};
use datafusion::datasource::MemTable;
use datafusion::prelude::{DataFrame, SessionContext};
use lanesql_engine::progress::Tasks;
use lanesql_files::{FileTable, Files, Kind, Options};

pub use builder::SessionBuilder;
pub(crate) use steps::Planned;

use crate::corrections::prepared::Prepared;
use crate::temporary::TemporaryTables;
use crate::{GpuOptions, Progress, Result};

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
    table_factory: Option<Arc<dyn UrlTableFactory>>,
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
    /// For parameters, see [`execute`](Self::execute).
    ///
    /// An error's [`diagnostic`](crate::Error::diagnostic), where it has one, gives the place in `sql`
    /// and what may have been meant.
    pub async fn sql(&self, sql: &str) -> Result<DataFrame> {
        self.run(self.plan(sql.into()).await?).await
    }

    /// A new session that shares this one's tables. It starts with the same settings, and changes them for itself
    /// alone. Its prepared statements and its `TEMPORARY` tables are its own too.
    ///
    /// ```
    /// # #[tokio::main]
    /// # async fn main() -> lanesql::Result<()> {
    /// let database = lanesql::Session::new();
    /// let (one, other) = (database.connect(), database.connect());
    /// one.execute_script("CREATE TABLE ours (n INT); CREATE TEMP TABLE mine (n INT)").await?;
    /// assert!(other.sql("FROM ours").await.is_ok() && other.sql("FROM mine").await.is_err());
    /// # Ok(()) }
    /// ```
    pub fn connect(&self) -> Self {
        let (mut state, tasks) = (self.context.state(), Arc::new(Tasks::default()));
        state.config_mut().set_extension(tasks.clone());
        TemporaryTables::start(&mut state);
        let context = SessionContext::new_with_state(state);
        Self { context, prepared: Prepared::default(), tasks, ..self.clone() }
    }

    /// A clone whose statements ask `factory` for each table that the catalog does not have.
    pub fn with_table_factory(&self, factory: Arc<dyn UrlTableFactory>) -> Self {
        Self { table_factory: Some(factory), ..self.clone() }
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
