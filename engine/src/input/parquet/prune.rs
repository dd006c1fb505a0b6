//! Skips the row groups whose statistics rule out a scan's predicate, as DataFusion's reader does.

use std::collections::HashMap;
use std::sync::Arc;

use datafusion::arrow::datatypes::SchemaRef;
use datafusion::datasource::physical_plan::parquet::{ParquetAccessPlan, RowGroupAccessPlanFilter};
use datafusion::datasource::physical_plan::{FileSource, ParquetFileMetrics, ParquetSource};
use datafusion::physical_expr::utils::{collect_columns, reassign_expr_columns};
use datafusion::physical_expr::{conjunction_opt, split_conjunction};
use datafusion::physical_optimizer::pruning::{PruningPredicate, PruningPredicateBuilder};
use datafusion::physical_plan::metrics::ExecutionPlanMetricsSet;

use super::file::{File, RowGroup};
use crate::plans::Plan;
use crate::plans::scans::parquet_source;

/// Those of the scan's row groups in which a row may pass its predicate.
pub fn prune(scan: &Plan, row_groups: &[RowGroup]) -> Vec<RowGroup> {
    let Some((_, source)) = parquet_source(scan) else { return row_groups.to_vec() };
    let mut predicates = HashMap::new();
    let files = row_groups.chunk_by(|a, b| Arc::ptr_eq(&a.file, &b.file));
    let kept = files.flat_map(|groups| {
        let (file, stored) = (&groups[0].file, groups[0].file.footer.schema());
        let predicate = predicates.entry(stored).or_insert_with(|| predicate(source, stored));
        let plan = access_plan(file, predicate.as_deref());
        groups.iter().filter(move |group| plan.should_scan(group.index)).cloned()
    });
    kept.collect()
}

/// The parts of the scan's filter that the statistics of a file with these columns can answer.
fn predicate(source: &ParquetSource, stored: &SchemaRef) -> Option<Arc<PruningPredicate>> {
    let filter = source.filter().filter(|_| source.table_parquet_options().global.pruning)?;
    // The least value of another type may not be the least once it is cast.
    let is_as_stored = |name: &str| {
        let types = [stored, source.table_schema().file_schema()]
            .map(|schema| schema.fields().find(name).map(|(_, field)| field.data_type()));
        types[0].is_some() && types[0] == types[1]
    };
    let parts = split_conjunction(&filter)
        .into_iter()
        .filter(|part| collect_columns(part).iter().all(|column| is_as_stored(column.name())));
    let filter = reassign_expr_columns(conjunction_opt(parts.cloned())?, stored).ok()?;
    PruningPredicateBuilder::new().with_file_schema(stored.clone()).build(filter)
}

fn access_plan(file: &File, predicate: Option<&PruningPredicate>) -> ParquetAccessPlan {
    let (footer, groups) = (&file.footer, file.footer.metadata().row_groups());
    let mut filter = RowGroupAccessPlanFilter::new(ParquetAccessPlan::new_all(groups.len()));
    if let Some(predicate) = predicate {
        let unused = ParquetFileMetrics::new(0, "", &ExecutionPlanMetricsSet::new());
        let (schema, leaves) = (footer.schema(), footer.parquet_schema());
        filter.prune_by_statistics(schema, leaves, groups, predicate, &unused);
    }
    filter.build()
}
