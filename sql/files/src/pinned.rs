//! Ties DataFusion's own scans of CSV, JSON and Arrow files to the versions that were listed.

use std::fmt;
use std::sync::Arc;

use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::datasource::physical_plan::{
    ArrowSource, CsvSource, FileOpener, FileScanConfig, FileScanConfigBuilder, FileSource,
    JsonSource,
};
use datafusion::datasource::table_schema::TableSchema;
use datafusion::physical_expr::projection::ProjectionExprs;
use datafusion::physical_plan::metrics::ExecutionPlanMetricsSet;
use datafusion::physical_plan::{DisplayFormatType, PhysicalExpr};
use lanesql_engine::identity::pinned;
use object_store::ObjectStore;

use crate::Result;

/// A copy of `scan` that fails if one of its files changes while it runs. None unless `scan` uses
/// DataFusion's own reader of CSV, JSON or Arrow.
pub fn with_pinned_files(scan: &FileScanConfig) -> Option<FileScanConfig> {
    let source = scan.file_source();
    let is_stock =
        source.is::<CsvSource>() || source.is::<JsonSource>() || source.is::<ArrowSource>();
    is_stock.then(|| {
        FileScanConfigBuilder::from(scan.clone())
            .with_source(Arc::new(Pinned(source.clone())))
            .build()
    })
}

struct Pinned(Arc<dyn FileSource>);

impl FileSource for Pinned {
    fn create_file_opener(
        &self,
        store: Arc<dyn ObjectStore>,
        scan: &FileScanConfig,
        partition: usize,
    ) -> Result<Arc<dyn FileOpener>> {
        let files =
            scan.file_groups.iter().flat_map(|group| group.iter()).map(|file| &file.object_meta);
        self.0.create_file_opener(pinned(store, &scan.object_store_url, files), scan, partition)
    }

    fn with_batch_size(&self, rows: usize) -> Arc<dyn FileSource> {
        Arc::new(Self(self.0.with_batch_size(rows)))
    }

    fn supports_repartitioning(&self) -> bool {
        false
    }

    fn table_schema(&self) -> &TableSchema {
        self.0.table_schema()
    }

    fn projection(&self) -> Option<&ProjectionExprs> {
        self.0.projection()
    }

    fn metrics(&self) -> &ExecutionPlanMetricsSet {
        self.0.metrics()
    }

    fn file_type(&self) -> &str {
        self.0.file_type()
    }

    fn fmt_extra(&self, format: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt_extra(format, f)
    }

    fn apply_expressions(
        &self,
        visit: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        self.0.apply_expressions(visit)
    }
}
