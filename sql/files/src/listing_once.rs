//! Lists each table's files once for a plan, however many scans of the table it has.

use std::collections::HashMap;
use std::sync::Arc;

use async_trait::async_trait;
use datafusion::catalog::Session;
use datafusion::execution::context::QueryPlanner;
use datafusion::logical_expr::LogicalPlan;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_planner::{DefaultPhysicalPlanner, PhysicalPlanner};
use parking_lot::Mutex;
use tokio::sync::OnceCell;

use crate::Result;
use crate::table_version::TableVersion;

type Slot = Arc<OnceCell<Arc<TableVersion>>>;

tokio::task_local! {
    /// By the id of its table. DataFusion plans all the scans of a plan in one task.
    static LISTED: Mutex<HashMap<u64, Slot>>;
}

/// DataFusion's own planner, under which all the scans of a [`FileTable`](crate::FileTable) in one plan see the
/// same files. Under any other planner each scan lists them.
#[derive(Debug)]
pub struct ListingOnce;

#[async_trait]
impl QueryPlanner for ListingOnce {
    async fn create_physical_plan(
        &self,
        plan: &LogicalPlan,
        session: &dyn Session,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let planner = DefaultPhysicalPlanner::default();
        LISTED.scope(Mutex::default(), planner.create_physical_plan(plan, session)).await
    }
}

/// What `list` gives, unless the plan that is being made has listed this table already.
pub async fn once(
    table: u64,
    list: impl Future<Output = Result<Arc<TableVersion>>>,
) -> Result<Arc<TableVersion>> {
    let slot = LISTED.try_with(|listed| listed.lock().entry(table).or_default().clone());
    slot.unwrap_or_default().get_or_try_init(|| list).await.cloned()
}
