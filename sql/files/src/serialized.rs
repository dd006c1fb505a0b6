//! Serialises a scan of CSV, JSON or Arrow files, so that a worker can run it.
//!
//! The worker inspects the same files with the same options, and so comes to the same reading of them.

use std::sync::Arc;

use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::{internal_datafusion_err, plan_err};
use datafusion::datasource::listing::PartitionedFile;
use datafusion::datasource::physical_plan::{
    FileGroup, FileScanConfig, FileScanConfigBuilder, FileSource, ParquetSource,
};
use datafusion::datasource::source::DataSourceExec;
use datafusion::execution::SessionState;
use datafusion::execution::object_store::ObjectStoreUrl;
use datafusion::physical_plan::ExecutionPlan;
use futures::{StreamExt, TryStreamExt, stream};
use itertools::Itertools;
use lanesql_engine::identity::Reading;
use object_store::path::Path as Key;
use object_store::{ObjectMeta, ObjectStoreExt};
use serde::{Deserialize, Serialize};
use tokio::sync::OnceCell;

use crate::file::File;
use crate::inspection::{Access, Decoder, reading_of};
use crate::kind::Kind;
use crate::options::Options;
use crate::registry::Files;
use crate::source::DecodedSource;
use crate::{Batches, Result};

type Plan = Arc<dyn ExecutionPlan>;

/// The part of a scan of CSV, JSON or Arrow files that `datafusion-proto` cannot serialise.
#[derive(Debug, Hash, Serialize, Deserialize)]
pub struct DecodedScan {
    kind: Kind,
    /// The name, key and size of each of the table's files, including those that the scan skips.
    files: Vec<(String, String, u64)>,
    options: Options,
    /// The client's [`Reading`], which changes with any of the files.
    reading: Option<u64>,
}

impl DecodedScan {
    /// Splits a scan in two: this part, and a Parquet scan of the same files and columns, which
    /// `datafusion-proto` can serialise. None if `plan` is no such scan.
    pub fn of(plan: &Plan) -> Result<Option<(Self, Plan)>> {
        let scan = plan.downcast_ref::<DataSourceExec>();
        let Some((config, source)) =
            scan.and_then(DataSourceExec::downcast_to_file_source::<DecodedSource>)
        else {
            return Ok(None);
        };
        let describe = |file: &File| match file.copy {
            Some(_) => plan_err!("{} can be read only here, and so by no worker", file.name),
            None => Ok((file.name.clone(), file.meta.location.to_string(), file.meta.size)),
        };
        let (kind, files, options) = source.subject();
        let files = files.map(describe).try_collect()?;
        let mut plain = config.clone();
        for_each_part(&mut plain, |part| part.extensions = Default::default());
        let stand_in = with_source(&plain, ParquetSource::new(source.table_schema().clone()))?;
        let first = config.file_groups.iter().flat_map(FileGroup::iter).next();
        let reading = first.and_then(|part| part.extension::<Reading>()).map(|reading| reading.0);
        Ok(Some((Self { kind, files, options: options.clone(), reading }, stand_in)))
    }

    /// Puts the two parts together. The files are inspected when they are first read.
    pub fn into_plan(
        self,
        stand_in: &Plan,
        known: &Arc<Files>,
        state: &Arc<SessionState>,
    ) -> Result<Plan> {
        let scan = stand_in.downcast_ref::<DataSourceExec>();
        let config = scan.and_then(|scan| scan.data_source().downcast_ref::<FileScanConfig>());
        let config = config.ok_or_else(|| internal_datafusion_err!("a scan has no files"))?;
        let (mut config, reading) = (config.clone(), reading_of(&self));
        for_each_part(&mut config, |part| drop(part.extensions.insert(reading)));
        let file = |(name, key, size)| expected(state, &config.object_store_url, name, key, size);
        let files: Vec<_> = self.files.into_iter().map(file).try_collect()?;
        let options = Options { kind: Some(self.kind), ..self.options };
        let decoder = Arc::new(Uninspected {
            kind: self.kind,
            files: files.clone(),
            options: options.clone(),
            known: known.clone(),
            state: state.clone(),
            decoder: OnceCell::new(),
        });
        let threads = state.config().target_partitions();
        let schema = config.file_source().table_schema().clone();
        with_source(&config, DecodedSource::new(decoder, &files, options, schema, threads))
    }
}

/// A file of which only the size is known.
fn expected(
    state: &SessionState,
    url: &ObjectStoreUrl,
    name: String,
    key: String,
    size: u64,
) -> Result<File> {
    let (location, last_modified) = (Key::parse(key)?, Default::default());
    let meta = ObjectMeta { location, size, last_modified, e_tag: None, version: None };
    let store = state.runtime_env().object_store(url)?;
    Ok(File { name, meta, store, store_url: url.clone(), copy: None })
}

fn for_each_part(config: &mut FileScanConfig, change: impl Fn(&mut PartitionedFile)) {
    for group in &mut config.file_groups {
        let mut parts = group.files().to_vec();
        parts.iter_mut().for_each(&change);
        *group = FileGroup::new(parts);
    }
}

/// The same files and columns, read by `source`.
fn with_source(config: &FileScanConfig, source: impl FileSource + 'static) -> Result<Plan> {
    let projected = match config.file_source().projection() {
        Some(projection) => source.try_pushdown_projection(projection)?,
        None => None,
    };
    let source = projected.unwrap_or_else(|| Arc::new(source));
    let config = FileScanConfigBuilder::from(config.clone()).with_source(source).build();
    Ok(DataSourceExec::from_data_source(config))
}

/// A decoder that inspects its files when the first of them is read.
#[derive(Debug)]
struct Uninspected {
    kind: Kind,
    files: Vec<File>,
    options: Options,
    known: Arc<Files>,
    state: Arc<SessionState>,
    decoder: OnceCell<Arc<dyn Decoder>>,
}

impl Uninspected {
    async fn inspect(&self) -> Result<Arc<dyn Decoder>> {
        let mut files = self.files.clone();
        for file in &mut files {
            let meta = file.store.head(&file.meta.location).await?;
            if meta.size != file.meta.size {
                return Err(file.fault("a worker's copy differs from the client's"));
            }
            file.meta = meta;
        }
        if files.is_empty() {
            return plan_err!("a table has no files");
        }
        let parquet = self.state.default_table_options().parquet;
        match &self
            .known
            .inspect(&*self.state, &files, &self.options, &parquet)
            .await?
            .contents
            .access
        {
            Access::Decoded(decoder) => Ok(decoder.clone()),
            Access::Parquet(_) => plan_err!("Parquet is not decoded by lanesql's own readers"),
        }
    }
}

impl Decoder for Uninspected {
    fn kind(&self) -> Kind {
        self.kind
    }

    fn rows(&self, _: usize) -> Option<usize> {
        None
    }

    fn batches(self: Arc<Self>, file: usize, columns: SchemaRef, threads: usize) -> Batches {
        let batches = async move {
            let decoder = self.decoder.get_or_try_init(|| self.inspect()).await?;
            Result::<_>::Ok(decoder.clone().batches(file, columns, threads))
        };
        stream::once(batches).try_flatten().boxed()
    }
}
