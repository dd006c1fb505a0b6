//! Parquet files that DataFusion's reader would not bring together unchanged: it takes a name in other
//! letter case for another column, and rounds a number as it widens that to a float.
//!
//! Here each row group is decoded as it is stored, and then converted with checks. None is skipped.

use std::sync::Arc;

use datafusion::arrow::datatypes::{FieldRef, SchemaRef};
use datafusion::datasource::file_format::FileMeta;
use datafusion::datasource::listing::PartitionedFile;
use datafusion::datasource::physical_plan::ParquetFileReaderFactory;
use datafusion::datasource::physical_plan::parquet::DefaultParquetFileReaderFactory;
use datafusion::parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions};
use datafusion::parquet::arrow::async_reader::AsyncFileReader;
use datafusion::parquet::arrow::{ParquetRecordBatchStreamBuilder, ProjectionMask};
use datafusion::physical_plan::metrics::ExecutionPlanMetricsSet;
use futures::stream::{self, StreamExt, TryStreamExt};
use itertools::Itertools;
use lanesql_engine::identity::pinned;

use crate::file::File;
use crate::inspection::Decoder;
use crate::kind::Kind;
use crate::schemas::Union;
use crate::threads::in_parallel;
use crate::widening::may_lose;
use crate::{Batches, Result};

const BATCH_ROWS: usize = 1 << 16;

pub fn are_mixed(union: &Union, schemas: &[SchemaRef]) -> bool {
    let is_at_risk = |field: &FieldRef| {
        union
            .schema
            .field_with_name(field.name())
            .ok()
            .is_none_or(|own| may_lose(field.data_type(), own.data_type()))
    };
    schemas
        .iter()
        .dedup()
        .any(|schema| *schema != union.schema && schema.fields().iter().any(is_at_risk))
}

#[derive(Debug)]
pub struct MixedFiles {
    /// Each with its own columns.
    files: Vec<(File, SchemaRef)>,
    rows: Vec<Option<usize>>,
    union: Union,
}

impl MixedFiles {
    pub fn new(files: &[File], schemas: Vec<SchemaRef>, proven: &[FileMeta], union: Union) -> Self {
        let rows =
            proven.iter().map(|proven| proven.statistics.num_rows.get_value().copied()).collect();
        Self { files: files.iter().cloned().zip(schemas).collect(), rows, union }
    }

    async fn open(
        self: Arc<Self>,
        file: usize,
        columns: SchemaRef,
        threads: usize,
    ) -> Result<Batches> {
        let (File { store, store_url, meta, .. }, stored) = &self.files[file];
        let store = pinned(store.clone(), store_url, [meta]);
        let (factory, part) = (
            DefaultParquetFileReaderFactory::new(store),
            PartitionedFile::new_from_meta(meta.clone()),
        );
        let mut reader: Box<dyn AsyncFileReader> =
            factory.create_reader(0, part, None, &ExecutionPlanMetricsSet::new())?;
        let footer = ArrowReaderMetadata::load_async(
            &mut reader,
            ArrowReaderOptions::new().with_schema(stored.clone()),
        )
        .await?;
        let respelt = self.union.respell(stored);
        let wanted = respelt
            .fields()
            .iter()
            .positions(|field| columns.column_with_name(field.name()).is_some());
        let mask = ProjectionMask::roots(footer.parquet_schema(), wanted);
        let groups = ParquetRecordBatchStreamBuilder::new_with_metadata(reader, footer);
        let groups = groups.with_projection(mask).with_batch_size(BATCH_ROWS).build()?;
        let groups = stream::try_unfold(groups, async |mut groups| {
            Ok(groups.next_row_group().await?.map(|group| (group, groups)))
        });
        let decoded = in_parallel(groups, threads, move |group| {
            let (file, _) = &self.files[file];
            group
                .map(|batch| self.union.respell_rows(&batch.map_err(|error| file.damaged(error))?))
                .collect::<Result<Vec<_>>>()
        });
        Ok(decoded.map_ok(|batches| stream::iter(batches).map(Ok)).try_flatten().boxed())
    }
}

impl Decoder for MixedFiles {
    fn kind(&self) -> Kind {
        Kind::Parquet
    }

    fn rows(&self, file: usize) -> Option<usize> {
        *self.rows.get(file)?
    }

    fn batches(self: Arc<Self>, file: usize, columns: SchemaRef, threads: usize) -> Batches {
        let named = self.files[file].0.clone();
        stream::once(self.open(file, columns, threads))
            .map_err(move |error| named.damaged(error.message()))
            .try_flatten()
            .boxed()
    }
}
