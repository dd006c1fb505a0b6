//! The rows of a table that the device's cache cannot read column by column, kept in memory since
//! `CACHE TABLE`. They are read again whenever a file or a table in memory under them has changed.

use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::{TableReference, plan_err};
use datafusion::datasource::{MemTable, TableType, provider_as_source};
use datafusion::logical_expr::dml::InsertOp;
use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder};
use datafusion::physical_plan::{ExecutionPlan, collect_partitioned};
use lanesql_engine::plans::Versions;
use parking_lot::Mutex;

use crate::Result;

/// Stands in the catalog for `source`, and is read-only.
#[derive(Debug)]
pub struct Snapshot {
    name: TableReference,
    source: Arc<dyn TableProvider>,
    /// False for a file that was only named by its path.
    source_was_registered: bool,
    is_tracked: IsTracked,
    /// None once it is released. A plan may still hold the snapshot, and then reads the source.
    taken: Mutex<Option<Arc<Taken>>>,
}

#[derive(Debug)]
struct Taken {
    rows: MemTable,
    /// The plan that gave the rows.
    plan: LogicalPlan,
    /// The versions of the tables that the plan read.
    sources: Versions,
}

/// Says whether a change to a table shows in its scans, so that a snapshot can notice it.
pub type IsTracked = fn(&dyn TableProvider) -> bool;

impl Snapshot {
    pub fn new(
        name: TableReference,
        source: Arc<dyn TableProvider>,
        source_was_registered: bool,
        is_tracked: IsTracked,
    ) -> Self {
        Self { name, source, source_was_registered, is_tracked, taken: Mutex::default() }
    }

    pub fn source(&self) -> Arc<dyn TableProvider> {
        self.source.clone()
    }

    fn plan(&self) -> Result<LogicalPlan> {
        LogicalPlanBuilder::scan(self.name.clone(), provider_as_source(self.source()), None)?
            .build()
    }

    /// Reads the source's present rows into memory.
    pub async fn take(&self, state: &dyn Session) -> Result<()> {
        let plan = self.plan()?;
        let sources = Versions::of(&plan, state, self.is_tracked).await?;
        let scan = state.create_physical_plan(&plan).await?;
        let rows =
            MemTable::try_new(scan.schema(), collect_partitioned(scan, state.task_ctx()).await?)?;
        *self.taken.lock() = Some(Arc::new(Taken { rows, plan, sources }));
        Ok(())
    }

    /// Lets the rows go, and returns the table that belongs in the catalog again, if any does.
    pub fn release(&self) -> Option<Arc<dyn TableProvider>> {
        *self.taken.lock() = None;
        self.source_was_registered.then(|| self.source())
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
        let taken = self.taken.lock().clone();
        if let Some(Taken { plan, sources, .. }) = taken.as_deref()
            && !(*plan == self.plan()?
                && Versions::of(plan, state, self.is_tracked).await?.are(sources))
        {
            self.take(state).await?;
        }
        let taken = self.taken.lock().clone();
        match taken {
            Some(taken) => taken.rows.scan(state, projection, filters, limit).await,
            None => self.source.scan(state, projection, filters, limit).await,
        }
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
