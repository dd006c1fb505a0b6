//! The table of the files at some paths.

use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::datatypes::{DataType, Field, FieldRef, Schema, SchemaRef};
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::config::TableParquetOptions;
use datafusion::common::stats::Precision;
use datafusion::common::{DFSchema, ScalarValue, Statistics, TableReference, plan_err};
use datafusion::datasource::TableType;
use datafusion::datasource::file_format::FileFormat;
use datafusion::datasource::listing::PartitionedFile;
use datafusion::datasource::listing::helpers::{expr_applicable_for_cols, filter_partitioned_file};
use datafusion::datasource::physical_plan::{FileGroup, FileScanConfigBuilder, FileSource};
use datafusion::datasource::source::DataSourceExec;
use datafusion::datasource::table_schema::TableSchema;
use datafusion::logical_expr::{Expr, TableProviderFilterPushDown};
use datafusion::physical_plan::empty::EmptyExec;
use datafusion::physical_plan::{ExecutionPlan, project_schema};
use itertools::Itertools;
use parking_lot::Mutex;

use crate::file::{File, describe};
use crate::inspection::{Access, Contents};
use crate::options::Options;
use crate::parquet::{merged_statistics, with_checked_reader};
use crate::registry::{Files, Inspected};
use crate::source::DecodedSource;
use crate::{Result, hive, widening};

/// The column that the option of this name adds.
const FILENAME: &str = "filename";

/// A table of the files at some paths. They are listed again for every scan, so changes are seen.
#[derive(Debug)]
pub struct FileTable {
    /// What `SHOW CACHE` and `EXPLAIN` call it.
    name: TableReference,
    known: Arc<Files>,
    paths: Vec<String>,
    /// The files as they were last listed.
    latest: Mutex<Arc<[File]>>,
    options: Options,
    parquet: TableParquetOptions,
    is_parquet: bool,
    /// The stored columns, and then those from the files' paths.
    schema: TableSchema,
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
        let contents = &known.inspect(state, &files, &options, &parquet).await?.contents;
        let stored = contents.schema.clone();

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
        Ok(Arc::new(Self {
            name,
            known: known.clone(),
            paths,
            latest: Mutex::new(files.into()),
            options,
            parquet,
            is_parquet: matches!(contents.access, Access::Parquet(_)),
            schema: TableSchema::builder(stored).with_table_partition_cols(from_paths).build(),
        }))
    }

    /// Whether DataFusion's Parquet reader scans the table.
    pub fn is_parquet(&self) -> bool {
        self.is_parquet
    }

    /// The size of its files when they were last listed.
    pub fn bytes(&self) -> u64 {
        self.latest.lock().iter().map(|file| file.meta.size).sum()
    }

    /// The table's files as they are now. A table made from a pipe or a download keeps its first copy.
    async fn files(&self, state: &dyn Session) -> Result<Arc<[File]>> {
        let has_copy = |files: &[File]| files.iter().any(|file| file.copy.is_some());
        let earlier = self.latest.lock().clone();
        if has_copy(&earlier) {
            return Ok(earlier);
        }
        let files: Arc<[File]> =
            self.known.list(state, &self.paths, &self.options, &earlier).await?.into();
        if !has_copy(&files) {
            self.latest.lock().clone_from(&files);
        }
        Ok(files)
    }

    fn only_needs_paths(&self, filter: &Expr) -> bool {
        let columns = self.schema.table_partition_cols();
        let names = columns.iter().map(|field| field.name().as_str()).collect_vec();
        !names.is_empty() && expr_applicable_for_cols(&names, filter)
    }

    /// Files that have changed since the table was made must still fit its columns.
    fn check_fit(&self, files: &[File], now: &Schema) -> Result<()> {
        for field in self.schema.file_schema().fields() {
            let (name, was) = (field.name(), field.data_type());
            let change = match now.field_with_name(name).map(Field::data_type) {
                Ok(is)
                    if was.is_string()
                        || widening::wider(was, is).as_ref() == Some(was) && !is.is_decimal() =>
                {
                    continue;
                }
                Ok(is) if is == was => continue,
                Ok(is) => format!("has changed from {was} to {is}"),
                Err(_) => "is gone".to_owned(),
            };
            return plan_err!("{}: column {name} {change}; make the table again", describe(files));
        }
        Ok(())
    }

    /// The file at `position`, with what is known of it.
    fn part(&self, contents: &Contents, position: usize, file: &File) -> Result<PartitionedFile> {
        let value = |field: &FieldRef| match self.options.adds_filename && field.name() == FILENAME
        {
            true => Ok(ScalarValue::Utf8View(Some(file.name.clone()))),
            false => hive::value(file, field),
        };
        let values = self.schema.table_partition_cols().iter().map(value).try_collect()?;
        let part = PartitionedFile::new_from_meta(file.meta.clone())
            .with_partition_values(values)
            .with_table_reference(Some(self.name.clone()));
        let stored = self.schema.file_schema();
        let unknown = Statistics::new_unknown(stored);
        let (statistics, ordering) = match &contents.access {
            Access::Parquet(footers) => match footers.proven.get(position) {
                Some(proven) if contents.schema == *stored => {
                    (proven.statistics.clone(), proven.ordering.clone())
                }
                Some(proven) => (unknown.with_num_rows(proven.statistics.num_rows), None),
                None => (unknown, None),
            },
            Access::Decoded(decoder) => {
                let rows = decoder.rows(position).map_or(Precision::Absent, Precision::Exact);
                let bytes = Precision::Inexact(file.meta.size as usize);
                (unknown.with_num_rows(rows).with_total_byte_size(bytes), None)
            }
        };
        Ok(part.with_statistics(Arc::new(statistics)).with_ordering(ordering))
    }

    fn statistics_of(&self, parts: &[PartitionedFile]) -> Result<Statistics> {
        merged_statistics(
            parts.iter().filter_map(|part| part.statistics.as_deref()),
            self.schema.table_schema(),
        )
    }
}

#[async_trait]
impl TableProvider for FileTable {
    fn schema(&self) -> SchemaRef {
        self.schema.table_schema().clone()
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
        let files = self.files(state).await?;
        let Inspected { contents, reading } =
            &*self.known.inspect(state, &files, &self.options, &self.parquet).await?;
        self.check_fit(&files, &contents.schema)?;

        let on_paths = filters.iter().filter(|filter| self.only_needs_paths(filter));
        let on_paths = on_paths.cloned().collect_vec();
        let from_paths =
            DFSchema::try_from(Schema::new(self.schema.table_partition_cols().clone()))?;
        let mut parts = Vec::new();
        for (position, file) in files.iter().enumerate() {
            let mut part = self.part(contents, position, file)?;
            if let Access::Decoded(_) = contents.access {
                part = part.with_extension(*reading);
            }
            parts.extend(filter_partitioned_file(part, &on_paths, &from_paths)?);
        }
        if parts.is_empty() {
            return Ok(Arc::new(EmptyExec::new(project_schema(&self.schema(), projection)?)));
        }

        let partitions = state.config().target_partitions();
        let source: Arc<dyn FileSource> = match &contents.access {
            Access::Parquet(footers) => footers.format.file_source(self.schema.clone()),
            Access::Decoded(decoder) => {
                let (options, schema) = (self.options.clone(), self.schema.clone());
                Arc::new(DecodedSource::new(decoder.clone(), &files, options, schema, partitions))
            }
        };
        let order = parts.iter().map(|part| part.ordering.clone()).all_equal_value();
        let config = FileScanConfigBuilder::new(files[0].store_url.clone(), source)
            .with_statistics(self.statistics_of(&parts)?)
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
