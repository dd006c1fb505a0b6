//! Parquet files as a source of cached columns.
//!
//! Columns are read by file and row group through the `parquet` crate. DataFusion's own scan hands
//! rows out in a different order each time, so columns read through it would not line up.

use std::collections::BTreeMap;
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, new_null_array};
use datafusion::arrow::compute::{CastOptions, cast_with_options};
use datafusion::arrow::datatypes::FieldRef;
use datafusion::common::runtime::SpawnedTask;
use datafusion::common::{ScalarValue, exec_datafusion_err};
use datafusion::datasource::listing::PartitionedFile;
use datafusion::datasource::physical_plan::parquet::{
    DefaultParquetFileReaderFactory, apply_file_schema_type_coercions,
};
use datafusion::datasource::physical_plan::{FileSource, ParquetFileReaderFactory};
use datafusion::datasource::table_schema::TableSchema;
use datafusion::error::Result as DataFusionResult;
use datafusion::execution::object_store::ObjectStoreUrl;
use datafusion::parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions};
use datafusion::parquet::arrow::async_reader::AsyncFileReader;
use datafusion::parquet::arrow::{ParquetRecordBatchStreamBuilder, ProjectionMask};
use datafusion::physical_plan::expressions::Column;
use datafusion::physical_plan::metrics::ExecutionPlanMetricsSet;
use futures::{StreamExt, TryStreamExt, stream};
use lanesql_gpu_ops::Result;
use object_store::ObjectMeta;

use super::store::Identity;
use super::{Loader, Reader, runs, source_name};
use crate::error::external;
use crate::fragment::Plan;
use crate::source::parquet_source;
use crate::worker::Stop;

/// Rows decoded at a time: large enough that the encoder's work per array is negligible.
const BATCH_ROWS: usize = 1 << 16;

#[derive(Debug)]
pub struct ParquetTable {
    pub name: String,
    url: ObjectStoreUrl,
    /// In the order of their paths.
    files: Arc<[ObjectMeta]>,
    /// For each file, the values that its path gives the partition columns.
    partition_values: Vec<Vec<ScalarValue>>,
    /// The table's schema, and the scan's fields of it.
    schema: TableSchema,
    pub fields: Vec<FieldRef>,
    factory: Option<Arc<dyn ParquetFileReaderFactory>>,
}

impl ParquetTable {
    /// The table under a scan that gives every row of whole files, with columns as they are stored.
    pub fn of(plan: &Plan) -> Option<Self> {
        let (config, source) = parquet_source(plan)?;
        let options = source.table_parquet_options();
        // Without pushdown, a predicate only prunes, and the filter above it is still in the plan.
        let drops_rows =
            config.limit.is_some() || options.global.pushdown_filters && source.filter().is_some();
        let reads_otherwise = config.expr_adapter_factory.is_some()
            || options.global.coerce_int96.is_some()
            || options.crypto.file_decryption.is_some()
            || options.crypto.factory_id.is_some();
        if drops_rows || reads_otherwise {
            return None;
        }
        let schema = source.table_schema().clone();
        let stored = source.projection()?.iter().map(|output| {
            let index = output.expr.downcast_ref::<Column>()?.index();
            let known = schema.file_schema().fields().iter().chain(schema.table_partition_cols());
            { known }.nth(index).cloned()
        });
        let parts = || config.file_groups.iter().flat_map(|group| group.iter());
        // The cache has the files in the order of their paths; that of a lone partition may mean something.
        if config.file_groups.len() == 1
            && !parts().is_sorted_by_key(|part| (&part.object_meta.location, part.range()))
        {
            return None;
        }
        let files = whole_files(parts())?;
        Some(Self {
            name: source_name(plan),
            url: config.object_store_url.clone(),
            files: files.iter().map(|file| file.object_meta.clone()).collect(),
            partition_values: files.iter().map(|file| file.partition_values.clone()).collect(),
            fields: stored.collect::<Option<_>>()?,
            schema,
            factory: source.parquet_file_reader_factory().cloned(),
        })
    }

    pub fn column(&self, position: usize) -> (&FieldRef, Identity) {
        let field = &self.fields[position];
        (
            field,
            Identity::Files {
                url: self.url.clone(),
                files: self.files.clone(),
                field: field.clone(),
            },
        )
    }

    /// Reads the files' footers.
    pub(super) fn open(&self, loader: &Loader) -> Result<impl Reader + use<'_>> {
        let Loader { job, context, stop } = *loader;
        let factory = match &self.factory {
            Some(factory) => factory.clone(),
            None => Arc::new(DefaultParquetFileReaderFactory::new(
                context.runtime_env().object_store(&self.url).map_err(external)?,
            )),
        };
        let threads = context.session_config().target_partitions().min(job.threads());
        let opened = self.files.iter().zip(&self.partition_values).map(|(meta, values)| {
            let file =
                PartitionedFile::new_from_meta(meta.clone()).with_partition_values(values.clone());
            File::open(factory.clone(), file, self.schema.clone())
        });
        let row_groups: Vec<_> = in_parallel(opened, threads, stop)?
            .into_iter()
            .flat_map(|file| {
                (0..file.footer.metadata().num_row_groups())
                    .map(move |index| RowGroup { file: file.clone(), index })
            })
            .collect();
        let chunks = runs(row_groups.iter().map(RowGroup::rows), job.device().rows_per_chunk());
        Ok(ParquetReader {
            fields: &self.fields,
            chunks: chunks.into_iter().map(|run| row_groups[run].to_vec()).collect(),
            threads,
            stop: stop.clone(),
        })
    }
}

/// The files, if `parts` cover each of them exactly once.
fn whole_files<'a>(
    parts: impl Iterator<Item = &'a PartitionedFile>,
) -> Option<Vec<&'a PartitionedFile>> {
    let mut files = BTreeMap::new();
    for part in parts {
        // An extension may select some of the rows.
        part.extensions.is_empty().then_some(())?;
        files.entry(&part.object_meta.location).or_insert((part, Vec::new())).1.push(part.range());
    }
    let whole = |(file, mut ranges): (&'a PartitionedFile, Vec<(u64, u64)>)| {
        ranges.sort_unstable();
        let end = ranges
            .into_iter()
            .try_fold(0, |reached, (start, end)| (start == reached).then_some(end))?;
        (end >= file.object_meta.size).then_some(file)
    };
    files.into_values().map(whole).collect()
}

/// Runs the futures as tasks, `threads` at a time, and waits for their results in order.
fn in_parallel<T: Send + 'static>(
    futures: impl Iterator<Item = impl Future<Output = DataFusionResult<T>> + Send + 'static>,
    threads: usize,
    stop: &Stop,
) -> Result<Vec<T>> {
    let tasks = stream::iter(futures).map(|future| async {
        SpawnedTask::spawn(future)
            .join()
            .await
            .map_err(|error| exec_datafusion_err!("reading Parquet failed: {error}"))?
    });
    stop.wait(tasks.buffered(threads.max(1)).try_collect())?.map_err(external)
}

struct File {
    factory: Arc<dyn ParquetFileReaderFactory>,
    file: PartitionedFile,
    footer: ArrowReaderMetadata,
    table: TableSchema,
}

impl File {
    async fn open(
        factory: Arc<dyn ParquetFileReaderFactory>,
        file: PartitionedFile,
        table: TableSchema,
    ) -> DataFusionResult<Arc<Self>> {
        let mut reader: Box<dyn AsyncFileReader> =
            factory.create_reader(0, file.clone(), None, &ExecutionPlanMetricsSet::new())?;
        let mut footer =
            ArrowReaderMetadata::load_async(&mut reader, ArrowReaderOptions::new()).await?;
        // The reader then decodes strings straight into the table's kind of array.
        if let Some(coerced) =
            apply_file_schema_type_coercions(table.file_schema(), footer.schema())
        {
            footer = ArrowReaderMetadata::try_new(
                footer.metadata().clone(),
                ArrowReaderOptions::new().with_schema(Arc::new(coerced)),
            )?;
        }
        Ok(Arc::new(Self { factory, file, footer, table }))
    }
}

#[derive(Clone)]
struct RowGroup {
    file: Arc<File>,
    index: usize,
}

impl RowGroup {
    fn rows(&self) -> usize {
        self.file.footer.metadata().row_group(self.index).num_rows().max(0) as usize
    }

    /// As DataFusion does, this takes a column that the file lacks to be NULL, and casts one of another type.
    async fn read(self, field: FieldRef) -> DataFusionResult<Vec<ArrayRef>> {
        let File { factory, file, footer, table } = &*self.file;
        let mut from_path = table.table_partition_cols().iter().zip(&file.partition_values);
        if let Some((_, value)) = from_path.find(|(column, _)| **column == field) {
            return Ok(vec![value.to_array_of_size(self.rows())?]);
        }
        let path = &file.object_meta.location;
        let Ok(position) = footer.schema().index_of(field.name()) else {
            return match field.is_nullable() {
                true => Ok(vec![new_null_array(field.data_type(), self.rows())]),
                false => Err(exec_datafusion_err!(
                    "{path} lacks the non-nullable column {}",
                    field.name()
                )),
            };
        };
        let reader: Box<dyn AsyncFileReader> =
            factory.create_reader(0, file.clone(), None, &ExecutionPlanMetricsSet::new())?;
        let batches = ParquetRecordBatchStreamBuilder::new_with_metadata(reader, footer.clone())
            .with_row_groups(vec![self.index])
            .with_projection(ProjectionMask::roots(footer.parquet_schema(), [position]))
            .with_batch_size(BATCH_ROWS)
            .build()?;
        let batches: Vec<_> = batches
            .try_collect()
            .await
            .map_err(|error| exec_datafusion_err!("cannot read {path}: {error}"))?;
        if batches.iter().map(|batch| batch.num_rows()).sum::<usize>() != self.rows() {
            return Err(exec_datafusion_err!("{path} has other rows than its footer says"));
        }
        let strict = CastOptions { safe: false, ..Default::default() };
        batches
            .iter()
            .map(|batch| Ok(cast_with_options(batch.column(0), field.data_type(), &strict)?))
            .collect()
    }
}

struct ParquetReader<'a> {
    fields: &'a [FieldRef],
    chunks: Vec<Vec<RowGroup>>,
    threads: usize,
    stop: Stop,
}

impl Reader for ParquetReader<'_> {
    fn chunk_rows(&self) -> Vec<usize> {
        self.chunks.iter().map(|groups| groups.iter().map(RowGroup::rows).sum()).collect()
    }

    fn read(&self, chunk: usize, position: usize) -> Result<Vec<ArrayRef>> {
        let reads = self.chunks[chunk]
            .iter()
            .map(|group| group.clone().read(self.fields[position].clone()));
        Ok(in_parallel(reads, self.threads, &self.stop)?.concat())
    }
}
