//! DataFusion's own tables of Parquet files believe more of a footer than the format's specification
//! makes safe. Here their scans get the statistics and the reader of [`lanesql_files::parquet`].
//!
//! Upstream: apache/datafusion#18241 and #24804.

use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::Constraints;
use datafusion::common::config::{ConfigOptions, ParquetOptions};
use datafusion::common::tree_node::Transformed;
use datafusion::datasource::file_format::parquet::ParquetFormat;
use datafusion::datasource::listing::ListingTable;
use datafusion::datasource::physical_plan::{FileGroup, FileScanConfigBuilder, ParquetSource};
use datafusion::datasource::source::DataSourceExec;
use datafusion::datasource::{TableType, provider_as_source, source_as_provider};
use datafusion::logical_expr::{Expr, LogicalPlan, TableProviderFilterPushDown, TableScan};
use datafusion::optimizer::AnalyzerRule;
use datafusion::physical_plan::ExecutionPlan;
use itertools::Itertools;
use lanesql_files::parquet::{merged_statistics, proven_statistics, with_checked_reader};

use crate::Result;

/// Spark and Impala store timestamps as `INT96`, among them the year 9999, which nanoseconds do not reach.
pub fn set_defaults(options: &mut ParquetOptions) {
    options.coerce_int96.get_or_insert_with(|| "us".to_owned());
}

/// Corrects the scans of DataFusion's own tables of Parquet files, such as external ones. lanesql's are
/// right from the start.
#[derive(Debug)]
pub struct ListedTables;

impl AnalyzerRule for ListedTables {
    fn name(&self) -> &str {
        "correct_parquet_tables"
    }

    fn analyze(&self, plan: LogicalPlan, _: &ConfigOptions) -> Result<LogicalPlan> {
        let is_listed = |table: &Arc<dyn TableProvider>| {
            table
                .downcast_ref::<ListingTable>()
                .is_some_and(|table| table.options().format.is::<ParquetFormat>())
        };
        let corrected = plan.transform_up_with_subqueries(|node| match node {
            LogicalPlan::TableScan(scan)
                if let Some(table) = source_as_provider(&scan.source).ok().filter(is_listed) =>
            {
                Ok(Transformed::yes(LogicalPlan::TableScan(TableScan {
                    source: provider_as_source(Arc::new(Listed(table))),
                    ..scan
                })))
            }
            _ => Ok(Transformed::no(node)),
        });
        Ok(corrected?.data)
    }
}

/// One of DataFusion's tables of Parquet files, with corrected scans.
#[derive(Debug)]
pub struct Listed(pub Arc<dyn TableProvider>);

type Plan = Arc<dyn ExecutionPlan>;

#[async_trait]
impl TableProvider for Listed {
    fn schema(&self) -> SchemaRef {
        self.0.schema()
    }

    fn constraints(&self) -> Option<&Constraints> {
        self.0.constraints()
    }

    fn table_type(&self) -> TableType {
        self.0.table_type()
    }

    fn supports_filters_pushdown(
        &self,
        filters: &[&Expr],
    ) -> Result<Vec<TableProviderFilterPushDown>> {
        self.0.supports_filters_pushdown(filters)
    }

    async fn scan(
        &self,
        state: &dyn Session,
        columns: Option<&Vec<usize>>,
        filters: &[Expr],
        limit: Option<usize>,
    ) -> Result<Plan> {
        let plan = self.0.scan(state, columns, filters, limit).await?;
        let is_order_declared = self
            .0
            .downcast_ref::<ListingTable>()
            .is_some_and(|table| !table.options().file_sort_order.is_empty());
        corrected_scan(plan, state, filters, is_order_declared).await
    }
}

/// A scan that DataFusion has planned from footers, with only what those prove. Anything else is left as it is.
async fn corrected_scan(
    plan: Plan,
    state: &dyn Session,
    filters: &[Expr],
    is_order_declared: bool,
) -> Result<Plan> {
    let scan = plan
        .downcast_ref::<DataSourceExec>()
        .and_then(DataSourceExec::downcast_to_file_source::<ParquetSource>);
    let Some((config, _)) = scan else { return Ok(plan) };
    let (schema, store) = (
        config.file_source().table_schema(),
        state.runtime_env().object_store(&config.object_store_url)?,
    );
    let mut groups = Vec::new();
    for group in &config.file_groups {
        let mut files = group.files().to_vec();
        for file in files.iter_mut().filter(|_| state.config().collect_statistics()) {
            let proven =
                proven_statistics(state, &*store, &file.object_meta, schema.file_schema()).await?;
            *file = file
                .clone()
                .with_statistics(Arc::new(proven.statistics))
                .with_ordering(proven.ordering);
        }
        groups.push(FileGroup::new(files));
    }
    let files = || groups.iter().flat_map(FileGroup::iter);
    let mut corrected = FileScanConfigBuilder::from(config.clone());
    if state.config().collect_statistics() {
        // A scan with a limit has only its first files, and then says nothing exact of the table.
        let each = files()
            .unique_by(|file| &file.object_meta.location)
            .filter_map(|file| file.statistics.as_deref());
        let all = merged_statistics(each, schema.table_schema())?;
        corrected =
            corrected.with_statistics(if config.limit.is_some() { all.to_inexact() } else { all });
    }
    if !is_order_declared {
        let order = files().map(|file| file.ordering.clone()).all_equal_value();
        corrected = corrected.with_output_ordering(order.ok().flatten().into_iter().collect());
    }
    let corrected = with_checked_reader(
        corrected.with_file_groups(groups).build(),
        state.runtime_env(),
        filters,
    )?;
    Ok(DataSourceExec::from_data_source(corrected))
}
