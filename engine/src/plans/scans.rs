//! What a plan scans, and how much of it.

use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::common::Statistics;
use datafusion::datasource::memory::MemorySourceConfig;
use datafusion::datasource::physical_plan::{FileScanConfig, ParquetSource};
use datafusion::datasource::source::DataSourceExec;
use datafusion::physical_plan::empty::EmptyExec;
use datafusion::physical_plan::joins::HashJoinExec;
use datafusion::physical_plan::memory::LazyMemoryExec;
use datafusion::physical_plan::placeholder_row::PlaceholderRowExec;
use datafusion::physical_plan::statistics::{StatisticsArgs, StatisticsContext};
use object_store::ObjectMeta;

use super::Plan;
use super::peeked::PeekedExec;
use super::table_source::TableSourceExec;

/// The size of a row in a file that does not say how many it has.
const GUESSED_ROW_BYTES: u64 = 100;

pub fn memory_source(plan: &Plan) -> Option<&MemorySourceConfig> {
    plan.downcast_ref::<DataSourceExec>()?.data_source().downcast_ref()
}

pub fn table_source(plan: &Plan) -> Option<&TableSourceExec> {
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
    scanned.chain(table_source(plan).into_iter().flat_map(|source| source.rows.files()))
}

/// The size of what the node itself reads of files.
pub fn file_bytes(plan: &Plan) -> u64 {
    let groups = file_source(plan).into_iter().flat_map(|scan| &scan.file_groups);
    groups.flat_map(|group| group.iter()).map(|part| part.effective_size()).sum()
}

/// The rows that the scans under `plan` read, if that is known for any of them.
pub fn source_rows(plan: &Plan) -> Option<usize> {
    if !plan.children().is_empty() {
        return plan.children().into_iter().filter_map(source_rows).reduce(usize::saturating_add);
    }
    if let Some(peeked) = plan.downcast_ref::<PeekedExec>() {
        return Some(peeked.rows());
    }
    if let Some(memory) = memory_source(plan) {
        return Some(rows_in(memory.partitions()));
    }
    statistics(plan)
        .num_rows
        .get_value()
        .copied()
        .or_else(|| file_source(plan).map(|_| (file_bytes(plan) / GUESSED_ROW_BYTES) as usize))
}

pub fn statistics(plan: &Plan) -> Arc<Statistics> {
    let computed = StatisticsContext::new().compute(&**plan, &StatisticsArgs::new());
    computed.unwrap_or_else(|_| Arc::new(Statistics::new_unknown(&plan.schema())))
}

pub fn rows_in(partitions: &[Vec<RecordBatch>]) -> usize {
    partitions.iter().flatten().map(RecordBatch::num_rows).sum()
}

/// An in-memory scan does not know its table's name.
pub const MEMORY: &str = "memory";

/// What to call the rows of `plan`: its table or first file if it scans files.
pub fn source_name(plan: &Plan) -> String {
    match file_source(plan)
        .and_then(|files| files.file_groups.iter().flat_map(|group| group.iter()).next())
    {
        Some(file) => match &file.table_reference {
            Some(table) => table.table().to_owned(),
            None => file.object_meta.location.filename().unwrap_or_default().to_owned(),
        },
        None if memory_source(plan).is_some() => MEMORY.to_owned(),
        None => table_source(plan).map_or("input", |source| source.rows.name()).to_owned(),
    }
}

/// Whether `plan` is a leaf whose rows are there to be read, at any time and as often as is wanted.
pub fn is_stored_table(plan: &Plan) -> bool {
    file_source(plan).is_some()
        || memory_source(plan).is_some()
        || table_source(plan).is_some()
        || plan.is::<LazyMemoryExec>()
        || plan.is::<EmptyExec>()
        || plan.is::<PlaceholderRowExec>()
}

/// Whether a second execution of `plan` gives the same rows as the first.
pub fn can_replay(plan: &Plan) -> bool {
    if let Some(peeked) = plan.downcast_ref::<PeekedExec>() {
        return can_replay(peeked.input());
    }
    // A top-k or a max leaves its last bound in the scan below, which would then skip rows.
    let narrows_its_scan =
        !plan.is::<HashJoinExec>() && !plan.dynamic_expressions_produced().is_empty();
    match &plan.children()[..] {
        [] => is_stored_table(plan),
        children => !narrows_its_scan && children.iter().copied().all(can_replay),
    }
}
