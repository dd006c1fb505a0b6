//! Some of DataFusion's operators cannot be cancelled, or hold rows beyond the memory limit. Each gets a
//! [guard](lanesql_engine::plans::guard).

use std::sync::Arc;

use datafusion::common::config::ConfigOptions;
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::ExecutionPlan;
use lanesql_engine::GpuOptions;
use lanesql_engine::plans::guard::guarded;

use crate::Result;

#[derive(Debug)]
pub struct Guards;

impl PhysicalOptimizerRule for Guards {
    fn name(&self) -> &str {
        "correct_limits"
    }

    fn schema_check(&self) -> bool {
        false
    }

    fn optimize(
        &self,
        plan: Arc<dyn ExecutionPlan>,
        options: &ConfigOptions,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        // Each worker guards the plans that it is sent.
        if GpuOptions::of(options).is_for_workers() { Ok(plan) } else { guarded(plan) }
    }
}
