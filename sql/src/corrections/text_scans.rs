//! DataFusion's own scans of CSV, JSON and Arrow files open a file once for each part of it, and would
//! mix two versions of one that is replaced meanwhile. Here that is an error.

use std::fmt;
use std::sync::Arc;

use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::datasource::physical_plan::{
    ArrowSource, CsvSource, FileOpener, FileScanConfig, FileScanConfigBuilder, FileSource,
    JsonSource,
};
use datafusion::datasource::source::DataSourceExec;
use datafusion::datasource::table_schema::TableSchema;
use datafusion::physical_expr::projection::ProjectionExprs;
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::metrics::ExecutionPlanMetricsSet;
use datafusion::physical_plan::{DisplayFormatType, ExecutionPlan, PhysicalExpr};
use lanesql_engine::GpuOptions;
use lanesql_engine::identity::pinned;
use object_store::ObjectStore;

use crate::Result;

type Plan = Arc<dyn ExecutionPlan>;

/// It comes after DataFusion's rules, which would find nothing to push into a scan that it has changed.
#[derive(Debug)]
pub struct PinFiles;

impl PhysicalOptimizerRule for PinFiles {
    fn name(&self) -> &str {
        "correct_text_scans"
    }

    fn schema_check(&self) -> bool {
        false
    }

    fn optimize(&self, plan: Plan, options: &ConfigOptions) -> Result<Plan> {
        // Each worker does this to the scans that it is sent.
        if GpuOptions::of(options).is_for_workers() {
            return Ok(plan);
        }
        let corrected = plan.transform_up(|node| {
            let scan = node
                .downcast_ref::<DataSourceExec>()
                .and_then(|scan| scan.data_source().downcast_ref());
            Ok(match scan.and_then(with_pinned_files) {
                Some(scan) => Transformed::yes(DataSourceExec::from_data_source(scan)),
                None => Transformed::no(node),
            })
        });
        Ok(corrected?.data)
    }
}

/// None unless it is such a scan.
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
