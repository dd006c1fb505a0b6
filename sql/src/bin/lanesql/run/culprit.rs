//! Finds the damaged file that an error of DataFusion's Parquet reader comes from, and does not name.

use std::sync::Arc;

use futures::TryStreamExt;
use lanesql::arrow::error::ArrowError;
use lanesql::datafusion::common::exec_datafusion_err;
use lanesql::datafusion::datasource::listing::ListingTable;
use lanesql::datafusion::datasource::physical_plan::{
    FileGroup, FileScanConfig, FileScanConfigBuilder, ParquetSource,
};
use lanesql::datafusion::datasource::source::{DataSource, DataSourceExec};
use lanesql::datafusion::execution::TaskContext;
use lanesql::datafusion::physical_plan::ExecutionPlan;
use lanesql::datafusion::sql::parser::{DFParser, Statement};
use lanesql::{Error, Session};
use lanesql_engine::plans::nodes;

/// The same error, with the name of the first of the plan's files that gives it when read alone.
pub async fn named(error: Error, plan: Arc<dyn ExecutionPlan>, session: &Session) -> Error {
    let Some(why) = of_reader(&error) else { return error };
    for node in nodes(&plan) {
        let scan = node.downcast_ref::<DataSourceExec>();
        let Some((config, _)) = scan.and_then(|it| it.downcast_to_file_source::<ParquetSource>())
        else {
            continue;
        };
        for file in config.file_groups.iter().flat_map(FileGroup::iter) {
            let alone = FileScanConfigBuilder::from(config.clone())
                .with_file_groups(vec![FileGroup::new(vec![file.clone()])]);
            let outcome = read(alone.build(), session.context().task_ctx()).await;
            if outcome.is_err_and(|again| of_reader(&again) == Some(why.clone())) {
                let url = format!("{}{}", config.object_store_url, file.object_meta.location);
                let name = url.trim_start_matches("file://");
                return exec_datafusion_err!("cannot read {name}: {why}");
            }
        }
    }
    error
}

/// The same for a statement that has failed over a footer, and so has no plan. Its external tables are
/// opened as `FROM 'path'` would, which names a file that is damaged.
pub async fn named_before_planning(error: Error, sql: &str, session: &Session) -> Error {
    let Some(why) = of_reader(&error) else { return error };
    let scratch = Session::builder().with_runtime(session.context().runtime_env()).build();
    for path in external_paths(sql, session).await.unwrap_or_default() {
        match scratch.register_parquet(&path, &path).await {
            Err(named) if named.to_string().contains(&why) => return named,
            _ => {}
        }
    }
    error
}

/// Those of the table that the statement creates, or else of the external tables whose names are in it.
async fn external_paths(sql: &str, session: &Session) -> Option<Vec<String>> {
    let statement = DFParser::parse_sql(sql).ok().and_then(|mut all| all.pop_front());
    if let Some(Statement::CreateExternalTable(table)) = statement {
        return Some(table.locations);
    }
    let state = session.context().state();
    let (schema, mut paths) = (state.schema_for_ref("any").ok()?, Vec::new());
    let is_named = |name: &String| sql.to_lowercase().contains(&name.to_lowercase());
    for name in schema.table_names().into_iter().filter(is_named) {
        let table = schema.table(&name).await.ok()??;
        let urls = table.downcast_ref::<ListingTable>().map(ListingTable::table_paths);
        paths.extend(urls.into_iter().flatten().map(ToString::to_string));
    }
    Some(paths)
}

/// The message, if the error is the reader's and names no file, as the device's errors do.
fn of_reader(error: &Error) -> Option<String> {
    let why = match error.find_root() {
        Error::ParquetError(error) => error.to_string(),
        Error::ArrowError(error, _) => match &**error {
            ArrowError::ParquetError(why) => why.clone(),
            _ => return None,
        },
        _ => return None,
    };
    (!why.starts_with("cannot read")).then_some(why)
}

async fn read(scan: FileScanConfig, context: Arc<TaskContext>) -> lanesql::Result<()> {
    let mut batches = scan.open(0, context)?;
    while batches.try_next().await?.is_some() {
        // Lets a cancellation be seen.
        tokio::task::yield_now().await;
    }
    Ok(())
}
