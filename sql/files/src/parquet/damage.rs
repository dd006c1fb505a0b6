//! Finds the damaged file behind an error of DataFusion's Parquet reader, which names no file.
//!
//! Each file is read again on its own, until one gives the same error.

use std::slice;
use std::sync::Arc;

use datafusion::arrow::error::ArrowError;
use datafusion::catalog::Session;
use datafusion::common::exec_datafusion_err;
use datafusion::datasource::file_format::FileFormat;
use datafusion::datasource::file_format::parquet::ParquetFormat;
use datafusion::datasource::physical_plan::{
    FileGroup, FileScanConfig, FileScanConfigBuilder, ParquetSource,
};
use datafusion::datasource::source::{DataSource, DataSourceExec};
use datafusion::execution::TaskContext;
use datafusion::physical_plan::ExecutionPlan;
use futures::TryStreamExt;
use lanesql_engine::plans::nodes;

use super::{catching_panics, explain_footer_error, proven_statistics};
use crate::kind::Kind;
use crate::listing::{self, Selection};
use crate::{Error, Result};

/// An error of the Parquet reader that does not say which file it is about.
#[derive(Debug, PartialEq)]
pub struct ReaderError {
    message: String,
}

impl ReaderError {
    /// None if the cause of `error` is of any other kind.
    pub fn of(error: &Error) -> Option<Self> {
        let message = match error.find_root() {
            Error::ParquetError(error) => error.to_string(),
            Error::ArrowError(error, _) => match &**error {
                ArrowError::ParquetError(message) => message.clone(),
                _ => return None,
            },
            _ => return None,
        };
        Some(Self { message })
    }

    /// An error that names the first of the plan's files whose rows give this error, if one does.
    pub async fn find_in_plan(
        &self,
        plan: &Arc<dyn ExecutionPlan>,
        context: Arc<TaskContext>,
    ) -> Option<Error> {
        for node in nodes(plan) {
            let scan = node.downcast_ref::<DataSourceExec>();
            let Some((config, _)) =
                scan.and_then(|it| it.downcast_to_file_source::<ParquetSource>())
            else {
                continue;
            };
            for file in config.file_groups.iter().flat_map(FileGroup::iter) {
                let alone = FileScanConfigBuilder::from(config.clone())
                    .with_file_groups(vec![FileGroup::new(vec![file.clone()])]);
                if read(alone.build(), context.clone()).await.is_err_and(|again| self.is(&again)) {
                    let url = format!("{}{}", config.object_store_url, file.object_meta.location);
                    let name = url.trim_start_matches("file://");
                    return Some(exec_datafusion_err!("cannot read {name}: {}", self.message));
                }
            }
        }
        None
    }

    /// An error that names the first of the files at `path` whose footer gives this error, if one does.
    pub async fn find_in_footers(&self, state: &dyn Session, path: &str) -> Option<Error> {
        let paths = [path.to_owned()];
        let listing =
            listing::list(state, &paths, Selection::Data(Some(Kind::Parquet)), &[]).await.ok()?;
        let format = ParquetFormat::new().with_options(state.default_table_options().parquet);
        for file in &listing.files {
            let read_footer = async {
                let schema =
                    format.infer_schema(state, &file.store, slice::from_ref(&file.meta)).await?;
                proven_statistics(state, &*file.store, &file.meta, &schema).await
            };
            if let Err(again) = catching_panics(read_footer).await
                && self.is(&again)
            {
                return Some(explain_footer_error(file, again).await);
            }
        }
        None
    }

    fn is(&self, error: &Error) -> bool {
        Self::of(error).as_ref() == Some(self)
    }
}

async fn read(scan: FileScanConfig, context: Arc<TaskContext>) -> Result<()> {
    let mut batches = scan.open(0, context)?;
    while batches.try_next().await?.is_some() {
        // A stream that is always ready would keep a cancellation from being seen.
        tokio::task::yield_now().await;
    }
    Ok(())
}
