//! The reader through which DataFusion's scans get a Parquet file's footer and pages.

use std::any::Any;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use datafusion::common::{HashMap, ScalarValue};
use datafusion::datasource::listing::PartitionedFile;
use datafusion::datasource::physical_plan::parquet::CachedParquetFileReaderFactory;
use datafusion::datasource::physical_plan::{
    FileScanConfig, FileScanConfigBuilder, ParquetFileReaderFactory, ParquetSource,
};
use datafusion::execution::cache::cache_manager::{
    CachedFileMetadataEntry, FileMetadata, FileMetadataCache,
};
use datafusion::execution::runtime_env::RuntimeEnv;
use datafusion::logical_expr::utils::split_conjunction;
use datafusion::logical_expr::{BinaryExpr, Expr, Operator};
use datafusion::parquet::arrow::arrow_reader::ArrowReaderOptions;
use datafusion::parquet::arrow::async_reader::AsyncFileReader;
use datafusion::parquet::column::page::PageReader;
use datafusion::parquet::errors::{ParquetError, Result as ParquetResult};
use datafusion::parquet::file::metadata::{ColumnChunkMetaData, ParquetMetaData};
use datafusion::parquet::file::serialized_reader::SerializedPageReader;
use datafusion::parquet::schema::types::ColumnDescPtr;
use datafusion::physical_plan::metrics::ExecutionPlanMetricsSet;
use futures::future::{BoxFuture, FutureExt};
use lanesql_engine::identity::pinned;
use object_store::ObjectMeta;

use super::footer;
use crate::Result;

/// Gives a Parquet scan a reader that hides unsafe statistics, and fails if a file has changed. Any
/// other scan is returned as it is. The caller must need only the rows that pass `filters`.
pub fn with_checked_reader(
    config: FileScanConfig,
    runtime: &RuntimeEnv,
    filters: &[Expr],
) -> Result<FileScanConfig> {
    let Some(source) = config.file_source().downcast_ref::<ParquetSource>() else {
        return Ok(config);
    };
    let (url, cache) = (&config.object_store_url, runtime.cache_manager.get_file_metadata_cache());
    let files =
        config.file_groups.iter().flat_map(|group| group.iter()).map(|file| &file.object_meta);
    let stock = CachedParquetFileReaderFactory::new(
        pinned(runtime.object_store(url)?, url, files),
        cache.clone(),
    );
    // A reader that applies the filter itself skips that where the bounds say that every row passes.
    let filters =
        if source.table_parquet_options().global.pushdown_filters { &[] } else { filters };
    let without_nan =
        filters.iter().flat_map(split_conjunction).filter_map(column_without_nan).collect();
    let source = source.clone().with_parquet_file_reader_factory(Arc::new(Factory {
        stock,
        cache,
        without_nan,
    }));
    Ok(FileScanConfigBuilder::from(config).with_source(Arc::new(source)).build())
}

/// The column of floats in which `condition` rules NaN out.
fn column_without_nan(condition: &Expr) -> Option<String> {
    let is_number = |bound: &Expr| match bound.as_literal() {
        Some(ScalarValue::Float64(Some(bound))) => !bound.is_nan(),
        Some(ScalarValue::Float32(Some(bound))) => !bound.is_nan(),
        _ => false,
    };
    let value = match condition {
        Expr::BinaryExpr(BinaryExpr {
            left,
            op: Operator::Eq | Operator::Lt | Operator::LtEq,
            right,
        }) if is_number(right) => left,
        Expr::InList(test) if !test.negated && test.list.iter().all(is_number) => &test.expr,
        _ => return None,
    };
    let value = if let Expr::Cast(cast) = &**value { &cast.expr } else { value };
    Some(value.try_as_col()?.name.clone())
}

/// What `compute` gives for this version of `file`, kept beside the footers under `key`.
pub fn remembered<T: Clone + Send + Sync + 'static>(
    cache: &Arc<FileMetadataCache>,
    file: &ObjectMeta,
    key: impl Hash,
    size: impl FnOnce(&T) -> usize,
    compute: impl FnOnce() -> Result<T>,
) -> Result<T> {
    struct Remembered<T>(T, usize);
    impl<T: Send + Sync + 'static> FileMetadata for Remembered<T> {
        fn as_any(&self) -> &dyn Any {
            &self.0
        }

        fn memory_size(&self) -> usize {
            self.1
        }

        fn extra_info(&self) -> HashMap<String, String> {
            HashMap::new()
        }
    }

    let path = file
        .location
        .clone()
        .join(format!("{:x}", BuildHasherDefault::<DefaultHasher>::new().hash_one(key)));
    let entry = cache.get(&path).filter(|entry| entry.meta == *file);
    if let Some(known) =
        entry.as_ref().and_then(|entry| entry.file_metadata.as_any().downcast_ref::<T>())
    {
        return Ok(known.clone());
    }
    let value = compute()?;
    cache.put(
        &path,
        CachedFileMetadataEntry::new(
            file.clone(),
            Arc::new(Remembered(value.clone(), size(&value))),
        ),
    );
    Ok(value)
}

#[derive(Debug)]
struct Factory {
    stock: CachedParquetFileReaderFactory,
    cache: Arc<FileMetadataCache>,
    without_nan: Arc<[String]>,
}

impl ParquetFileReaderFactory for Factory {
    fn create_reader(
        &self,
        partition: usize,
        file: PartitionedFile,
        footer_size: Option<usize>,
        metrics: &ExecutionPlanMetricsSet,
    ) -> Result<Box<dyn AsyncFileReader + Send>> {
        Ok(Box::new(Reader {
            file: file.object_meta.clone(),
            stock: self.stock.create_reader(partition, file, footer_size, metrics)?,
            cache: self.cache.clone(),
            without_nan: self.without_nan.clone(),
            any_column: None,
        }))
    }
}

struct Reader {
    stock: Box<dyn AsyncFileReader + Send>,
    file: ObjectMeta,
    cache: Arc<FileMetadataCache>,
    without_nan: Arc<[String]>,
    /// Known once the footer has been read.
    any_column: Option<ColumnDescPtr>,
}

impl Reader {
    /// Fails if one of `pages` has a checksum that it does not match, or is not whole. The decoder would
    /// find that too, but could not say in which file. Any other damage is left to it.
    fn verify(&self, pages: &Bytes) -> ParquetResult<()> {
        let Some(column) = self.any_column.clone() else { return Ok(()) };
        // Told of no compression, the reader looks into no page.
        let chunk = ColumnChunkMetaData::builder(column)
            .set_total_compressed_size(pages.len() as i64)
            .build()?;
        let mut reader = SerializedPageReader::new(Arc::new(pages.clone()), &chunk, 0, None)?;
        match std::iter::from_fn(|| reader.get_next_page().transpose()).find_map(Result::err) {
            Some(error) if error.to_string().contains("CRC") => Err(ParquetError::General(
                format!("cannot read {}: a page does not match its checksum", self.file.location),
            )),
            Some(ParquetError::EOF(_)) => Err(ParquetError::General(format!(
                "cannot read {}: it is malformed, with a page that runs past the end that the footer gives its column",
                self.file.location
            ))),
            _ => Ok(()),
        }
    }
}

impl AsyncFileReader for Reader {
    fn get_bytes(&mut self, range: Range<u64>) -> BoxFuture<'_, ParquetResult<Bytes>> {
        async move { Ok(self.stock.get_byte_ranges(vec![range]).await?.remove(0)) }.boxed()
    }

    fn get_byte_ranges(
        &mut self,
        ranges: Vec<Range<u64>>,
    ) -> BoxFuture<'_, ParquetResult<Vec<Bytes>>> {
        async move {
            let runs_of_pages = self.stock.get_byte_ranges(ranges).await?;
            runs_of_pages.iter().try_for_each(|pages| self.verify(pages))?;
            Ok(runs_of_pages)
        }
        .boxed()
    }

    fn get_metadata<'a>(
        &'a mut self,
        options: Option<&'a ArrowReaderOptions>,
    ) -> BoxFuture<'a, ParquetResult<Arc<ParquetMetaData>>> {
        async move {
            let stored = self.stock.get_metadata(options).await?;
            self.any_column = stored.file_metadata().schema_descr().columns().first().cloned();
            let key = ("safe", &self.without_nan, stored.column_index().is_some());
            let size = |safe: &Option<Arc<ParquetMetaData>>| {
                safe.as_ref().map_or(size_of::<ObjectMeta>(), |safe| safe.memory_size())
            };
            let safe = remembered(&self.cache, &self.file, key, size, || {
                Ok(if footer::is_safe(&stored, &self.without_nan) {
                    None
                } else {
                    Some(Arc::new(footer::safe(&stored, &self.without_nan)?))
                })
            });
            Ok(safe.map_err(|error| ParquetError::External(Box::new(error)))?.unwrap_or(stored))
        }
        .boxed()
    }
}
