//! `CACHE TABLE` and `UNCACHE TABLE`.

use std::sync::Arc;

use datafusion::catalog::TableProvider;
use datafusion::common::{Column, DFSchema, TableReference};
use datafusion::prelude::SessionContext;
use lanesql_engine::{cache_scan, uncache_scan};

use crate::Result;
use crate::snapshot::Snapshot;

/// Loads `columns`, or all of them. A table that the cache cannot follow as it changes, such as a
/// CSV file or a view, is first replaced by a snapshot of its rows.
pub async fn cache_table(
    context: &SessionContext,
    name: TableReference,
    columns: Option<&[String]>,
) -> Result<()> {
    let table = context.table_provider(name.clone()).await?;
    let schema = DFSchema::try_from(table.schema())?;
    let position = |column: &String| schema.index_of_column(&Column::new_unqualified(column));
    let positions = columns
        .map(|columns| columns.iter().map(position).collect::<Result<Vec<_>>>())
        .transpose()?;
    let load = async |table: &dyn TableProvider| {
        let scan = table.scan(&context.state(), positions.as_ref(), &[], None).await?;
        cache_scan(name.table(), scan, context.task_ctx()).await
    };

    if let Some(snapshot) = table.downcast_ref::<Snapshot>() {
        snapshot.take(context).await?;
        return load(snapshot).await.map(drop);
    }
    // A view of a whole table plans as that table's scan, and is followed just as well.
    if load(&*table).await? {
        return Ok(());
    }
    let snapshot = Arc::new(Snapshot::new(name.clone(), table, context.table_exist(name.clone())?));
    snapshot.take(context).await?;
    load(&*snapshot).await?;
    context.deregister_table(name.clone())?;
    context.register_table(name, snapshot).map(drop)
}

/// Drops the table's columns from the device, and puts back the table that a snapshot replaced.
pub async fn uncache_table(
    context: &SessionContext,
    name: TableReference,
    if_exists: bool,
) -> Result<()> {
    let table = match context.table_provider(name.clone()).await {
        Err(_) if if_exists => return Ok(()),
        found => found?,
    };
    uncache_scan(&table.scan(&context.state(), None, &[], None).await?);
    if let Some(snapshot) = table.downcast_ref::<Snapshot>() {
        context.deregister_table(name.clone())?;
        if let Some(source) = snapshot.release() {
            context.register_table(name, source)?;
        }
    }
    Ok(())
}
