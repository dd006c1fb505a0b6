//! Parquet files, which DataFusion's own reader scans.

use std::slice;

use datafusion::catalog::Session;
use datafusion::common::config::TableParquetOptions;
use datafusion::datasource::file_format::parquet::ParquetFormat;
use datafusion::datasource::file_format::{FileFormat, FileMeta};
use futures::{StreamExt, TryStreamExt, stream};
use itertools::Itertools;

use super::{Access, Contents, File, Inspection, schemas};
use crate::Result;
use crate::corrections::parquet::facts;

#[derive(Debug)]
pub struct Footers {
    pub format: ParquetFormat,
    /// Each file's statistics and order, unless the settings say to collect none.
    pub facts: Vec<FileMeta>,
}

pub(super) async fn inspect(
    inspection: &Inspection<'_>,
    state: &dyn Session,
    options: &TableParquetOptions,
) -> Result<Contents> {
    let (files, format) = (inspection.files, ParquetFormat::new().with_options(options.clone()));
    let at_once = state.config_options().execution.meta_fetch_concurrency.get();
    let damaged = |file: &File, error: crate::Error| file.damaged(error.find_root().message());

    let schemas = files.iter().map(async |file| {
        let schema = format.infer_schema(state, &file.store, slice::from_ref(&file.meta)).await;
        inspection.task.advance(file.meta.size);
        schema.map_err(|error| damaged(file, error))
    });
    let schemas: Vec<_> =
        stream::iter(schemas.collect_vec()).buffered(at_once).try_collect().await?;
    let schema = schemas::union(files, &schemas)?;

    let counted = if state.config().collect_statistics() { files } else { &[] };
    let facts = counted.iter().map(async |file| {
        facts(state, &*file.store, &file.meta, &schema).await.map_err(|error| damaged(file, error))
    });
    let facts = stream::iter(facts.collect_vec()).buffered(at_once).try_collect().await?;
    Ok(Contents { schema, access: Access::Parquet(Box::new(Footers { format, facts })) })
}
