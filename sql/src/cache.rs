//! `CACHE TABLE` and `UNCACHE TABLE`.

use std::sync::Arc;

use datafusion::catalog::TableProvider;
use datafusion::common::{Column, DFSchema, TableReference};
use datafusion::datasource::MemTable;
use datafusion::datasource::listing::ListingTable;
use datafusion::prelude::SessionContext;
use datafusion::sql::planner::object_name_to_table_reference;
use itertools::Itertools;
use lanesql_engine::{GpuOptions, cache_scan, uncache_scan};
use lanesql_files::{FileTable, Files, Options, path_in};
use sqlparser::ast::ObjectName;

use crate::Result;
use crate::borrowed::BorrowedTable;
use crate::corrections::keys::KeyedTable;
use crate::corrections::parquet::Listed;
use crate::snapshot::Snapshot;

/// Whether a change to the table shows in its scans. A change to a user's own kind of table need not.
fn is_tracked(table: &dyn TableProvider) -> bool {
    table.is::<FileTable>()
        || table.is::<ListingTable>()
        || table.is::<Listed>()
        || table.is::<MemTable>()
        || table.is::<KeyedTable>()
        || table.is::<Snapshot>()
        || table.is::<BorrowedTable>()
}

/// The table that has this name, or else the files at this path.
async fn find(
    context: &SessionContext,
    files: &Arc<Files>,
    name: ObjectName,
) -> Result<(TableReference, Arc<dyn TableProvider>)> {
    let state = context.state();
    let normalizes = state.config_options().sql_parser.enable_ident_normalization;
    let path = path_in(&state, &name);
    let name = match &path {
        Some(path) => TableReference::bare(path.as_str()),
        None => object_name_to_table_reference(name, normalizes)?,
    };
    let table: Arc<dyn TableProvider> = match path {
        Some(path) if !context.table_exist(name.clone())? => {
            FileTable::open(files, &state, name.clone(), vec![path], Options::default()).await?
        }
        _ => context.table_provider(name.clone()).await?,
    };
    Ok((name, table))
}

/// Loads `columns`, or all of them. A table that the cache cannot read by itself, such as a CSV file or
/// a view, is first replaced by a snapshot of its rows.
pub async fn cache_table(
    context: &SessionContext,
    files: &Arc<Files>,
    name: ObjectName,
    columns: Option<&[String]>,
) -> Result<()> {
    let (name, table) = find(context, files, name).await?;
    let schema = DFSchema::try_from(table.schema())?;
    let position = |column: &String| {
        let names = schema.fields().iter().map(|field| field.name().to_lowercase());
        let in_any_case = names.positions(|name| name == column.to_lowercase()).exactly_one();
        in_any_case.or_else(|_| schema.index_of_column(&Column::new_unqualified(column)))
    };
    let positions = columns
        .map(|columns| columns.iter().map(position).collect::<Result<Vec<_>>>())
        .transpose()?;
    let load = async |table: &dyn TableProvider| {
        let scan = table.scan(&context.state(), positions.as_ref(), &[], None).await?;
        cache_scan(name.table(), scan, context.task_ctx()).await
    };

    if let Some(snapshot) = table.downcast_ref::<Snapshot>() {
        snapshot.take(&context.state()).await?;
        return load(snapshot).await.map(drop);
    }
    // A view of a whole table plans as that table's scan, so it needs no snapshot either.
    if load(&*table).await? {
        return Ok(());
    }
    let is_registered = context.table_exist(name.clone())?;
    let snapshot = Arc::new(Snapshot::new(name.clone(), table, is_registered, is_tracked));
    snapshot.take(&context.state()).await?;
    load(&*snapshot).await?;
    context.deregister_table(name.clone())?;
    context.register_table(name, snapshot).map(drop)
}

/// Drops the table's columns from the device, and puts back the table that a snapshot replaced.
pub async fn uncache_table(
    context: &SessionContext,
    files: &Arc<Files>,
    name: ObjectName,
    if_exists: bool,
) -> Result<()> {
    let (name, table) = match find(context, files, name).await {
        Err(_) if if_exists => return Ok(()),
        found => found?,
    };
    let state = context.state();
    uncache_scan(
        &table.scan(&state, None, &[], None).await?,
        &GpuOptions::of(state.config_options()),
    );
    if let Some(snapshot) = table.downcast_ref::<Snapshot>() {
        context.deregister_table(name.clone())?;
        if let Some(source) = snapshot.release() {
            context.register_table(name, source)?;
        }
    }
    Ok(())
}
