//! Finds the damaged file that an error of DataFusion's Parquet reader comes from, and does not name.

use std::sync::Arc;

use futures::TryStreamExt;
use lanesql::arrow::error::ArrowError;
use lanesql::datafusion::common::exec_datafusion_err;
use lanesql::datafusion::datasource::physical_plan::{
    FileGroup, FileScanConfig, FileScanConfigBuilder, ParquetSource,
};
use lanesql::datafusion::datasource::source::{DataSource, DataSourceExec};
use lanesql::datafusion::execution::TaskContext;
use lanesql::datafusion::physical_plan::ExecutionPlan;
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
