//! DataFusion's own scans of CSV, JSON and Arrow files open a file once for each part of it, and would
//! mix two versions of one that is replaced meanwhile. Here that is an error.

use std::sync::Arc;

use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::datasource::source::DataSourceExec;
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::ExecutionPlan;
use lanesql_engine::GpuOptions;
use lanesql_files::with_pinned_files;

use crate::Result;

type Plan = Arc<dyn ExecutionPlan>;

/// It comes after DataFusion's rules, which would find nothing to push into a scan that it has changed.
#[derive(Debug)]
pub struct PinFiles;

impl PhysicalOptimizerRule for PinFiles {
    fn name(&self) -> &str {
        "correct_text_scans"
    }

    fn schema_check(&self) -> bool {
        false
    }

    fn optimize(&self, plan: Plan, options: &ConfigOptions) -> Result<Plan> {
        // Each worker does this to the scans that it is sent.
        if GpuOptions::of(options).is_for_workers() {
            return Ok(plan);
        }
        let corrected = plan.transform_up(|node| {
            let scan = node
                .downcast_ref::<DataSourceExec>()
                .and_then(|scan| scan.data_source().downcast_ref());
            Ok(match scan.and_then(with_pinned_files) {
                Some(scan) => Transformed::yes(DataSourceExec::from_data_source(scan)),
                None => Transformed::no(node),
            })
        });
        Ok(corrected?.data)
    }
}
