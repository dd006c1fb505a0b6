//! Skips the row groups whose statistics rule out a scan's predicate, as DataFusion's reader does.

use std::sync::Arc;

use datafusion::datasource::physical_plan::parquet::{ParquetAccessPlan, RowGroupAccessPlanFilter};
use datafusion::datasource::physical_plan::{FileSource, ParquetFileMetrics};
use datafusion::physical_expr::utils::collect_columns;
use datafusion::physical_optimizer::pruning::{PruningPredicate, PruningPredicateBuilder};
use datafusion::physical_plan::metrics::ExecutionPlanMetricsSet;

use super::file::{File, RowGroup};
use crate::fragment::Plan;
use crate::source::parquet_source;

/// Those of the scan's row groups in which a row may pass its predicate.
pub fn prune(scan: &Plan, row_groups: &[RowGroup]) -> Vec<RowGroup> {
    let Some(predicate) = predicate(scan) else { return row_groups.to_vec() };
    let files = row_groups.chunk_by(|a, b| Arc::ptr_eq(&a.file, &b.file));
    let kept = files.flat_map(|groups| {
        let plan = access_plan(&groups[0].file, &predicate);
        groups.iter().filter(move |group| plan.should_scan(group.index)).cloned()
    });
    kept.collect()
}

fn predicate(scan: &Plan) -> Option<Arc<PruningPredicate>> {
    let (_, source) = parquet_source(scan)?;
    let filter = source.filter().filter(|_| source.table_parquet_options().global.pruning)?;
    let schema = source.table_schema().table_schema().clone();
    PruningPredicateBuilder::new().with_file_schema(schema).build(filter)
}

fn access_plan(file: &File, predicate: &PruningPredicate) -> ParquetAccessPlan {
    let (schema, groups) = (file.footer.schema(), file.footer.metadata().row_groups());
    let mut filter = RowGroupAccessPlanFilter::new(ParquetAccessPlan::new_all(groups.len()));
    // The least value of another type may not be the least once it is cast.
    let is_as_stored = |name: &str| {
        let types = [schema, predicate.schema()]
            .map(|schema| schema.fields().find(name).map(|(_, field)| field.data_type()));
        types[0].is_none() || types[0] == types[1] && file.partition_value(name).is_none()
    };
    if collect_columns(predicate.orig_expr()).iter().all(|column| is_as_stored(column.name())) {
        let unused = ParquetFileMetrics::new(0, "", &ExecutionPlanMetricsSet::new());
        filter.prune_by_statistics(
            schema,
            file.footer.parquet_schema(),
            groups,
            predicate,
            &unused,
        );
    }
    filter.build()
}
