//! Names the damaged Parquet file behind an error that does not say which file it is about.

use std::sync::Arc;

use datafusion::datasource::listing::ListingTable;
use datafusion::execution::SessionState;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::sql::parser::Statement as DataFusionStatement;
use datafusion::sql::planner::object_name_to_table_reference;
use lanesql_files::parquet::ReaderError;

use crate::statement::{Action, Statement};
use crate::{Error, Session};

impl Session {
    /// Adds the name of the damaged Parquet file to an error that running `plan` has given.
    ///
    /// DataFusion's reader does not say which file it has failed on. So this reads the plan's files
    /// again, one by one, until one gives the same error, which may take as long as a scan on one
    /// thread. Any other error is returned as it is.
    ///
    /// ```
    /// use lanesql::datafusion::physical_plan::collect;
    /// use lanesql::{Mode, Session};
    ///
    /// # #[tokio::main]
    /// # async fn main() -> lanesql::Result<()> {
    /// let session = Session::builder().with_mode(Mode::Off).build();
    /// # let folder = tempfile::tempdir()?;
    /// # let (sales, torn) = (folder.path().display(), folder.path().join("torn.parquet"));
    /// # let rows = "SELECT value AS amount FROM range(1000)";
    /// # session.sql(&format!("COPY ({rows}) TO '{}'", torn.display())).await?;
    /// # let mut bytes = std::fs::read(&torn)?;
    /// # bytes[4..100].fill(0xFF);
    /// # std::fs::write(&torn, bytes)?;
    /// let rows = session.sql(&format!("SELECT * FROM '{sales}'")).await?;
    /// let plan = rows.create_physical_plan().await?;
    /// let error = collect(plan.clone(), session.context().task_ctx()).await.unwrap_err();
    /// let error = session.name_damaged_file(error, &plan).await;
    /// assert!(error.to_string().contains("torn.parquet"));
    /// # Ok(()) }
    /// ```
    pub async fn name_damaged_file(&self, error: Error, plan: &Arc<dyn ExecutionPlan>) -> Error {
        let Some(cause) = ReaderError::of(&error) else { return error };
        cause.find_in_plan(plan, self.context().task_ctx()).await.unwrap_or(error)
    }

    /// As [`name_damaged_file`](Self::name_damaged_file), for a statement that has failed before it had
    /// a plan. This reads the footers of the external tables that `sql` creates or names. Other tables
    /// of files need no such help, since their errors about a footer name the file.
    ///
    /// ```
    /// # #[tokio::main]
    /// # async fn main() -> lanesql::Result<()> {
    /// # let folder = tempfile::tempdir()?;
    /// # let sales = folder.path().display();
    /// std::fs::write(format!("{sales}/cut.parquet"), "PAR1, and then the disk was full")?;
    /// let session = lanesql::Session::new();
    /// let sql = format!("CREATE EXTERNAL TABLE sales STORED AS PARQUET LOCATION '{sales}/'");
    /// let error = session.sql(&sql).await.unwrap_err();
    /// let error = session.name_damaged_footer(error, &sql).await;
    /// assert!(error.to_string().contains("cut.parquet: the file is cut short"));
    /// # Ok(()) }
    /// ```
    pub async fn name_damaged_footer(&self, error: Error, sql: &str) -> Error {
        let Some(cause) = ReaderError::of(&error) else { return error };
        let state = self.context().state();
        for path in external_paths(&state, sql).await.unwrap_or_default() {
            if let Some(named) = cause.find_in_footers(&state, &path).await {
                return named;
            }
        }
        error
    }
}

/// The paths of the external table that `sql` creates, or else of the external tables that it names.
async fn external_paths(state: &SessionState, sql: &str) -> Option<Vec<String>> {
    let options = &state.config_options().sql_parser;
    let names = match Statement::read(sql.into(), options).ok()? {
        Statement::DataFusion(statement) => match *statement {
            DataFusionStatement::CreateExternalTable(table) => return Some(table.locations),
            other => state.resolve_table_references(&other).ok()?,
        },
        Statement::Action(
            Action::CacheTable { table, .. } | Action::UncacheTable { table, .. },
        ) => {
            vec![object_name_to_table_reference(table, options.enable_ident_normalization).ok()?]
        }
        _ => return None,
    };
    let mut paths = Vec::new();
    for name in names {
        if let Ok(schema) = state.schema_for_ref(name.clone())
            && let Ok(Some(table)) = schema.table(name.table()).await
            && let Some(external) = table.downcast_ref::<ListingTable>()
        {
            paths.extend(external.table_paths().iter().map(ToString::to_string));
        }
    }
    Some(paths)
}
