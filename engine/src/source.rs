//! What a plan scans, if it is a scan.

use datafusion::datasource::memory::MemorySourceConfig;
use datafusion::datasource::physical_plan::{FileScanConfig, ParquetSource};
use datafusion::datasource::source::DataSourceExec;

use crate::fragment::Plan;
use crate::provided::ProvidedExec;

pub fn memory_source(plan: &Plan) -> Option<&MemorySourceConfig> {
    plan.downcast_ref::<DataSourceExec>()?.data_source().downcast_ref()
}

pub fn provided_source(plan: &Plan) -> Option<&ProvidedExec> {
    plan.downcast_ref()
}

/// Files of any format.
pub fn file_source(plan: &Plan) -> Option<&FileScanConfig> {
    plan.downcast_ref::<DataSourceExec>()?.data_source().downcast_ref()
}

pub fn parquet_source(plan: &Plan) -> Option<(&FileScanConfig, &ParquetSource)> {
    plan.downcast_ref::<DataSourceExec>()?.downcast_to_file_source()
}
