//! A [`Decoder`] as one of DataFusion's file sources.

use std::collections::HashMap;
use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::internal_datafusion_err;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::datasource::listing::PartitionedFile;
use datafusion::datasource::physical_plan::{
    FileOpenFuture, FileOpener, FileScanConfig, FileSource,
};
use datafusion::datasource::projection::{ProjectionOpener, SplitProjection};
use datafusion::datasource::table_schema::TableSchema;
use datafusion::logical_expr::ExpressionPlacement;
use datafusion::physical_expr::projection::ProjectionExprs;
use datafusion::physical_plan::metrics::ExecutionPlanMetricsSet;
use datafusion::physical_plan::{PhysicalExpr, apply_expression_roots};
use futures::{FutureExt, StreamExt, future};
use object_store::ObjectStore;
use object_store::path::Path as Key;

use crate::file::File;
use crate::inspection::Decoder;
use crate::kind::Kind;
use crate::options::Options;
use crate::{Result, schemas};

#[derive(Clone)]
pub struct DecodedSource {
    opener: Opener,
    options: Arc<Options>,
    schema: TableSchema,
    projection: SplitProjection,
    metrics: ExecutionPlanMetricsSet,
}

#[derive(Clone)]
struct Opener {
    decoder: Arc<dyn Decoder>,
    /// Each file, and its position as the decoder counts.
    files: Arc<HashMap<Key, (usize, File)>>,
    columns: SchemaRef,
    /// For the whole scan, until that is opened, and then for each file.
    threads: usize,
}

impl DecodedSource {
    pub fn new(
        decoder: Arc<dyn Decoder>,
        files: &[File],
        options: Options,
        schema: TableSchema,
        threads: usize,
    ) -> Self {
        let keyed = |(position, file): (usize, &File)| {
            (file.meta.location.clone(), (position, file.clone()))
        };
        let files = Arc::new(files.iter().enumerate().map(keyed).collect());
        Self {
            opener: Opener { decoder, files, columns: schema.file_schema().clone(), threads },
            options: Arc::new(options),
            projection: SplitProjection::unprojected(&schema),
            schema,
            metrics: ExecutionPlanMetricsSet::new(),
        }
    }

    /// What its decoder was made from.
    pub fn subject(&self) -> (Kind, impl Iterator<Item = &File>, &Options) {
        let mut files = Vec::from_iter(self.opener.files.values());
        files.sort_by_key(|(position, _)| *position);
        (self.opener.decoder.kind(), files.into_iter().map(|(_, file)| file), &self.options)
    }
}

impl FileSource for DecodedSource {
    fn create_file_opener(
        &self,
        _: Arc<dyn ObjectStore>,
        scan: &FileScanConfig,
        _: usize,
    ) -> Result<Arc<dyn FileOpener>> {
        let stored = self.schema.file_schema();
        let columns = Arc::new(stored.project(&self.projection.file_indices)?);
        let threads = self.opener.threads.div_ceil(scan.file_groups.len().max(1));
        let opener = Arc::new(Opener { columns, threads, ..self.opener.clone() });
        ProjectionOpener::try_new(self.projection.clone(), opener, stored)
    }

    fn table_schema(&self) -> &TableSchema {
        &self.schema
    }

    /// DataFusion's scan cuts the batches to size.
    fn with_batch_size(&self, _: usize) -> Arc<dyn FileSource> {
        Arc::new(self.clone())
    }

    fn try_pushdown_projection(
        &self,
        projection: &ProjectionExprs,
    ) -> Result<Option<Arc<dyn FileSource>>> {
        // What is computed stays a node of its own, which can go to the device.
        if projection
            .iter()
            .any(|output| output.expr.placement() == ExpressionPlacement::KeepInPlace)
        {
            return Ok(None);
        }
        let merged = self.projection.source.try_merge(projection)?;
        let projection = SplitProjection::new(self.schema.file_schema(), &merged);
        Ok(Some(Arc::new(Self { projection, ..self.clone() })))
    }

    fn projection(&self) -> Option<&ProjectionExprs> {
        Some(&self.projection.source)
    }

    fn metrics(&self) -> &ExecutionPlanMetricsSet {
        &self.metrics
    }

    fn file_type(&self) -> &str {
        self.opener.decoder.kind().name()
    }

    /// A decoder divides a file among threads itself, and keeps its rows in order.
    fn supports_repartitioning(&self) -> bool {
        false
    }

    fn apply_expressions(
        &self,
        visit: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        apply_expression_roots(self.projection.source.iter(), visit)
    }
}

impl FileOpener for Opener {
    fn open(&self, part: PartitionedFile) -> Result<FileOpenFuture> {
        let key = &part.object_meta.location;
        let known = self.files.get(key).cloned();
        let (position, file) = known.ok_or_else(|| internal_datafusion_err!("{key} is unknown"))?;
        let columns = self.columns.clone();
        let batches = self.decoder.clone().batches(position, columns.clone(), self.threads);
        let conform = move |batch: Result<RecordBatch>| {
            schemas::conform(&batch?, &columns).map_err(|error| file.fault(error.message()))
        };
        Ok(future::ok(batches.map(conform).boxed()).boxed())
    }
}
