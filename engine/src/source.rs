//! What a plan scans, if it is a scan.

use datafusion::datasource::memory::MemorySourceConfig;
use datafusion::datasource::physical_plan::{FileScanConfig, ParquetSource};
use datafusion::datasource::source::DataSourceExec;
use object_store::ObjectMeta;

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

/// The files that the node itself reads. A file that is divided comes once for each piece.
pub fn files_of(plan: &Plan) -> impl Iterator<Item = &ObjectMeta> {
    let groups = file_source(plan).into_iter().flat_map(|scan| &scan.file_groups);
    let scanned = groups.flat_map(|group| group.iter()).map(|part| &part.object_meta);
    scanned.chain(provided_source(plan).into_iter().flat_map(|source| source.rows.files()))
}

/// The size of what the node itself reads of files.
pub fn file_bytes(plan: &Plan) -> u64 {
    let groups = file_source(plan).into_iter().flat_map(|scan| &scan.file_groups);
    groups.flat_map(|group| group.iter()).map(|part| part.effective_size()).sum()
}
