//! The table of the files at some paths.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use async_trait::async_trait;
use datafusion::arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::config::TableParquetOptions;
use datafusion::common::{DFSchema, TableReference, plan_err};
use datafusion::datasource::TableType;
use datafusion::datasource::file_format::FileFormat;
use datafusion::datasource::listing::helpers::{expr_applicable_for_cols, filter_partitioned_file};
use datafusion::datasource::physical_plan::{FileGroup, FileScanConfigBuilder, FileSource};
use datafusion::datasource::source::DataSourceExec;
use datafusion::datasource::table_schema::TableSchema;
use datafusion::logical_expr::{Expr, TableProviderFilterPushDown};
use datafusion::physical_plan::empty::EmptyExec;
use datafusion::physical_plan::{ExecutionPlan, project_schema};
use itertools::Itertools;
use parking_lot::Mutex;

use crate::file::describe;
use crate::inspection::Access;
use crate::options::Options;
use crate::parquet::with_checked_reader;
use crate::registry::Files;
use crate::source::DecodedSource;
use crate::table_version::{Definition, FILENAME, TableVersion};
use crate::{Result, hive, listing_once};

/// A table of the files at some paths. They are listed again for every plan, so changes are seen.
#[derive(Debug)]
pub struct FileTable {
    id: u64,
    definition: Definition,
    known: Arc<Files>,
    paths: Vec<String>,
    /// The files as they were last listed.
    latest: Mutex<Arc<TableVersion>>,
    parquet: TableParquetOptions,
    is_parquet: bool,
}

impl FileTable {
    /// Lists and inspects the files at `paths`, each of which is a file, a folder or a glob.
    pub async fn open(
        known: &Arc<Files>,
        state: &dyn Session,
        name: TableReference,
        paths: Vec<String>,
        options: Options,
    ) -> Result<Arc<Self>> {
        let files = known.list(state, &paths, &options, &[]).await?;
        let parquet = state.default_table_options().parquet;
        let inspected = known.inspect(state, &files, &options, &parquet).await?;
        let stored = inspected.contents.schema.clone();

        let is_stored = |name: &str| stored.column_with_name(name).is_some();
        let mut from_paths = if options.ignores_hive { Vec::new() } else { hive::fields(&files) };
        from_paths.retain(|field| !is_stored(field.name()));
        if options.adds_filename {
            if is_stored(FILENAME) || from_paths.iter().any(|field| field.name() == FILENAME) {
                return plan_err!("{} has a column {FILENAME} already", describe(&files));
            }
            from_paths.push(Field::new(FILENAME, DataType::Utf8View, false));
        }
        let from_paths = from_paths.into_iter().map(Arc::new).collect_vec();
        let schema = TableSchema::builder(stored).with_table_partition_cols(from_paths).build();
        let definition = Definition { name, options, schema };
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        Ok(Arc::new(Self {
            id: NEXT_ID.fetch_add(1, Ordering::Relaxed),
            is_parquet: matches!(inspected.contents.access, Access::Parquet(_)),
            latest: Mutex::new(Arc::new(TableVersion::new(&definition, files, inspected)?)),
            definition,
            known: known.clone(),
            paths,
            parquet,
        }))
    }

    /// Whether DataFusion's Parquet reader scans the table.
    pub fn is_parquet(&self) -> bool {
        self.is_parquet
    }

    /// The size of its files when they were last listed.
    pub fn bytes(&self) -> u64 {
        self.latest.lock().files.iter().map(|file| file.meta.size).sum()
    }

    /// The table's files as they are now. A table made from a pipe or a download keeps its first copy.
    async fn version(&self, state: &dyn Session) -> Result<Arc<TableVersion>> {
        let (earlier, options) = (self.latest.lock().clone(), &self.definition.options);
        if earlier.has_copy() {
            return Ok(earlier);
        }
        let files = self.known.list(state, &self.paths, options, &earlier.files).await?;
        if earlier.has(&files) {
            return Ok(earlier);
        }
        let inspected = self.known.inspect(state, &files, options, &self.parquet).await?;
        let version = Arc::new(TableVersion::new(&self.definition, files, inspected)?);
        if !version.has_copy() {
            self.latest.lock().clone_from(&version);
        }
        Ok(version)
    }

    fn only_needs_paths(&self, filter: &Expr) -> bool {
        let columns = self.definition.schema.table_partition_cols();
        let names = columns.iter().map(|field| field.name().as_str()).collect_vec();
        !names.is_empty() && expr_applicable_for_cols(&names, filter)
    }
}

#[async_trait]
impl TableProvider for FileTable {
    fn schema(&self) -> SchemaRef {
        self.definition.schema.table_schema().clone()
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    fn supports_filters_pushdown(
        &self,
        filters: &[&Expr],
    ) -> Result<Vec<TableProviderFilterPushDown>> {
        let support = |filter: &&Expr| match self.only_needs_paths(filter) {
            true => TableProviderFilterPushDown::Exact,
            false => TableProviderFilterPushDown::Inexact,
        };
        Ok(filters.iter().map(support).collect())
    }

    async fn scan(
        &self,
        state: &dyn Session,
        projection: Option<&Vec<usize>>,
        filters: &[Expr],
        limit: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let Definition { schema, options, .. } = &self.definition;
        let version = listing_once::once(self.id, self.version(state)).await?;
        let (files, contents) = (&version.files, &version.inspected.contents);

        let on_paths = filters.iter().filter(|filter| self.only_needs_paths(filter));
        let on_paths = on_paths.cloned().collect_vec();
        let (mut parts, mut statistics) = (version.parts.clone(), version.statistics.clone());
        if !on_paths.is_empty() {
            let from_paths =
                DFSchema::try_from(Schema::new(schema.table_partition_cols().clone()))?;
            let kept = |part| filter_partitioned_file(part, &on_paths, &from_paths).transpose();
            parts = parts.into_iter().filter_map(kept).try_collect()?;
            statistics = self.definition.statistics_of(&parts)?;
        }
        if parts.is_empty() {
            return Ok(Arc::new(EmptyExec::new(project_schema(&self.schema(), projection)?)));
        }

        let partitions = state.config().target_partitions();
        let source: Arc<dyn FileSource> = match &contents.access {
            Access::Parquet(footers) => footers.format.file_source(schema.clone()),
            Access::Decoded(decoder) => {
                let (options, schema) = (options.clone(), schema.clone());
                Arc::new(DecodedSource::new(decoder.clone(), files, options, schema, partitions))
            }
        };
        let order = parts.iter().map(|part| part.ordering.clone()).all_equal_value();
        let config = FileScanConfigBuilder::new(files[0].store_url.clone(), source)
            .with_statistics(statistics)
            .with_file_groups(FileGroup::new(parts).split_files(partitions))
            .with_output_ordering(order.ok().flatten().into_iter().collect())
            .with_projection_indices(projection.cloned())?
            .with_limit(limit)
            .build();
        match &contents.access {
            Access::Parquet(_) => Ok(DataSourceExec::from_data_source(with_checked_reader(
                config,
                state.runtime_env(),
                filters,
            )?)),
            Access::Decoded(_) => Ok(DataSourceExec::from_data_source(config)),
        }
    }
}
