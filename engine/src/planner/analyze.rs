//! Turns `gpu.profile` on for `EXPLAIN ANALYZE`.
//!
//! Physical rules are shown only the statement under it, so this takes a planner around the session's own.

use std::sync::Arc;

use async_trait::async_trait;
use datafusion::catalog::Session;
use datafusion::error::Result;
use datafusion::execution::SessionState;
use datafusion::execution::context::QueryPlanner;
use datafusion::logical_expr::LogicalPlan;
use datafusion::physical_planner::{DefaultPhysicalPlanner, PhysicalPlanner};

use crate::options::GpuOptions;
use crate::plans::Plan;

/// It has the session's own planner, unless that is DataFusion's.
#[derive(Debug)]
pub struct ProfilingPlanner(pub Option<Arc<dyn QueryPlanner + Send + Sync>>);

#[async_trait]
impl QueryPlanner for ProfilingPlanner {
    async fn create_physical_plan(
        &self,
        plan: &LogicalPlan,
        session: &dyn Session,
    ) -> Result<Plan> {
        let state = session.as_any().downcast_ref::<SessionState>();
        let profiling = state.filter(|_| matches!(plan, LogicalPlan::Analyze(_))).map(|state| {
            let mut state = Box::new(state.clone());
            let options = GpuOptions::of(state.config_options()).with_profile(true);
            state.config_mut().options_mut().extensions.insert(options);
            state
        });
        let session = profiling.as_deref().map_or(session, |state| state);
        match &self.0 {
            Some(own) => own.create_physical_plan(plan, session).await,
            None => DefaultPhysicalPlanner::default().create_physical_plan(plan, session).await,
        }
    }
}
