//! Gives the tables to lanesql and to its baseline, in the form that `--data` asks for.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

use clap::ValueEnum;
use lanesql::datafusion::common::tree_node::TreeNodeRecursion;
use lanesql::datafusion::datasource::MemTable;
use lanesql::datafusion::logical_expr::LogicalPlan;
use lanesql::datafusion::prelude::{ParquetReadOptions, SessionConfig, SessionContext};
use lanesql::{GpuOptions, Session};
use serde::Serialize;

use super::generate::TABLES;
use super::queries::Query;
use crate::Result;
use crate::output::note;

/// Rows in a batch of an in-memory table. DataFusion's planner visits every batch, so its usual
/// 8,192 would add to the times of both engines.
const BATCH_ROWS: usize = 1 << 18;

#[derive(Debug, Clone, Copy, PartialEq, ValueEnum, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Data {
    /// Parquet, with the columns used cached on the device; the baseline has them in memory, as both do without a device
    Cached,
    /// Arrow tables in memory, uploaded by every query
    Memory,
    /// Parquet, read and uploaded by every query
    Parquet,
}

impl Data {
    /// As the option `--data` spells it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Cached => "cached",
            Self::Memory => "memory",
            Self::Parquet => "parquet",
        }
    }
}

/// By table, the columns that some query reads.
type UsedColumns = BTreeMap<String, BTreeSet<String>>;

pub async fn provide(
    data: Data,
    folder: &Path,
    queries: &[Query],
    session: &Session,
    baseline: Option<&SessionContext>,
) -> Result<()> {
    let files = SessionContext::new_with_config(SessionConfig::new().with_batch_size(BATCH_ROWS));
    register_files(&files, folder).await?;
    let used = used_columns(&files, queries).await?;

    let options = GpuOptions::of(session.context().copied_config().options());
    let has_workers = options.is_for_workers();
    // Without a device there is no cache, and the baseline alone would be spared reading the files.
    let has_cache = has_workers || options.device().is_ok();
    let data = if data == Data::Cached && !has_cache { Data::Memory } else { data };
    let mut in_memory = Vec::new();
    for (context, is_baseline) in
        [(session.context(), false)].into_iter().chain(baseline.zip(Some(true)))
    {
        match data {
            Data::Memory => in_memory.push(context),
            Data::Cached if is_baseline => in_memory.push(context),
            Data::Cached | Data::Parquet => register_files(context, folder).await?,
        }
    }
    for (table, columns) in &used {
        let columns: Vec<_> = columns.iter().map(String::as_str).collect();
        // Workers cache what a query's first run reads.
        if data == Data::Cached && !has_workers {
            match session.sql(&format!("CACHE TABLE {table} ({})", columns.join(", "))).await {
                Err(lanesql::Error::ResourcesExhausted(_)) => note!(
                    "{table} does not fit the device, so each query caches or streams what it needs"
                ),
                outcome => drop(outcome?),
            }
        }
        if !in_memory.is_empty() {
            let rows = files.table(table).await?.select_columns(&columns)?;
            let rows = Arc::new(MemTable::try_new(
                rows.schema().inner().clone(),
                rows.collect_partitioned().await?,
            )?);
            in_memory
                .iter()
                .try_for_each(|context| context.register_table(table, rows.clone()).map(drop))?;
        }
    }
    Ok(())
}

async fn register_files(context: &SessionContext, folder: &Path) -> Result<()> {
    for table in &TABLES {
        let path = table.path(folder);
        let registered = context
            .register_parquet(table.name, path.to_string_lossy(), ParquetReadOptions::default())
            .await;
        registered.map_err(|error| {
            format!("cannot read {} (delete it to have it made again): {error}", path.display())
        })?;
    }
    Ok(())
}

async fn used_columns(context: &SessionContext, queries: &[Query]) -> Result<UsedColumns> {
    let mut used = UsedColumns::new();
    for query in queries {
        context.sql(&query.sql).await?.into_optimized_plan()?.apply_with_subqueries(|node| {
            if let LogicalPlan::TableScan(scan) = node {
                let names = scan.projected_schema.fields().iter().map(|field| field.name().clone());
                used.entry(scan.table_name.table().to_owned()).or_default().extend(names);
            }
            Ok(TreeNodeRecursion::Continue)
        })?;
    }
    Ok(used)
}
