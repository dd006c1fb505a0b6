//! A table's rows as they were at `CACHE TABLE`, for sources whose changes cannot be detected.

use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::{TableReference, plan_err};
use datafusion::datasource::{MemTable, TableType};
use datafusion::logical_expr::Expr;
use datafusion::logical_expr::dml::InsertOp;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::prelude::SessionContext;
use parking_lot::Mutex;

use crate::Result;

/// Stands in the catalog for `source`, and is read-only.
#[derive(Debug)]
pub struct Snapshot {
    name: TableReference,
    source: Arc<dyn TableProvider>,
    /// False for a file that was only named by its path.
    source_was_registered: bool,
    /// What scans read. A view may hold the snapshot after its release, and then reads the source.
    rows: Mutex<Arc<dyn TableProvider>>,
}

impl Snapshot {
    pub fn new(
        name: TableReference,
        source: Arc<dyn TableProvider>,
        source_was_registered: bool,
    ) -> Self {
        Self { name, rows: Mutex::new(source.clone()), source, source_was_registered }
    }

    /// Reads the source's present rows into memory.
    pub async fn take(&self, context: &SessionContext) -> Result<()> {
        let partitions = context.read_table(self.source.clone())?.collect_partitioned().await?;
        *self.rows.lock() = Arc::new(MemTable::try_new(self.schema(), partitions)?);
        Ok(())
    }

    /// Lets the rows go, and returns the table that belongs in the catalog again, if any does.
    pub fn release(&self) -> Option<Arc<dyn TableProvider>> {
        *self.rows.lock() = self.source.clone();
        self.source_was_registered.then(|| self.source.clone())
    }
}

#[async_trait]
impl TableProvider for Snapshot {
    fn schema(&self) -> SchemaRef {
        self.source.schema()
    }

    fn table_type(&self) -> TableType {
        self.source.table_type()
    }

    fn get_table_definition(&self) -> Option<&str> {
        self.source.get_table_definition()
    }

    async fn scan(
        &self,
        state: &dyn Session,
        projection: Option<&Vec<usize>>,
        filters: &[Expr],
        limit: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let rows = self.rows.lock().clone();
        rows.scan(state, projection, filters, limit).await
    }

    async fn insert_into(
        &self,
        _: &dyn Session,
        _: Arc<dyn ExecutionPlan>,
        _: InsertOp,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        plan_err!("{0} is a read-only snapshot until UNCACHE TABLE {0}", self.name)
    }
}
