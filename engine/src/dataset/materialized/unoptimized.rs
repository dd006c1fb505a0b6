//! Planning one iteration of a loop over cached datasets.
//!
//! DataFusion's optimizers take as long as the device needs for a hundred million rows, and have
//! nothing to offer here: a fragment reads only the columns that it needs, and orders its own
//! joins and filters.

use std::sync::{Arc, LazyLock};

use datafusion::catalog::TableProvider;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::datasource::{provider_as_source, source_as_provider};
use datafusion::error::Result;
use datafusion::execution::{SessionState, SessionStateBuilder};
use datafusion::logical_expr::LogicalPlan;
use datafusion::physical_planner::{DefaultPhysicalPlanner, PhysicalPlanner};

use crate::exec::{GpuExec, PendingRules};
use crate::options::{GpuOptions, Mode};
use crate::planner::{self, Stage};
use crate::plans::Plan;
use crate::plans::table_source::SourceTable;

static WITHOUT_RULES: LazyLock<SessionState> =
    LazyLock::new(|| SessionStateBuilder::new().with_physical_optimizer_rules(Vec::new()).build());

/// `plan` as one [`GpuExec`], if it reads only tables that are `on_device` and is routed there whole.
/// That node's own plan for the CPU is unfinished, so it may only be run in place.
pub async fn fragment(
    state: &SessionState,
    plan: &LogicalPlan,
    on_device: impl Fn(&dyn TableProvider) -> Option<SourceTable>,
) -> Result<Option<Plan>> {
    if GpuOptions::of(state.config_options()).mode() == Mode::Off {
        return Ok(None);
    }
    let resolved = plan.clone().transform_up(|mut node| {
        use LogicalPlan::{Aggregate, Filter, Join, Projection, TableScan, Unnest};
        let needs_no_optimizer = match &mut node {
            TableScan(scan) => {
                match source_as_provider(&scan.source).ok().and_then(|table| on_device(&*table)) {
                    Some(table) => {
                        scan.source = provider_as_source(Arc::new(table));
                        true
                    }
                    None => false,
                }
            }
            // Those that depend on an order need the optimizers to put their sorts in.
            other => {
                matches!(other, Projection(_) | Filter(_) | Unnest(_) | Aggregate(_) | Join(_))
            }
        };
        let next =
            if needs_no_optimizer { TreeNodeRecursion::Continue } else { TreeNodeRecursion::Stop };
        Ok(Transformed::new(node, false, next))
    })?;
    if resolved.tnr == TreeNodeRecursion::Stop {
        return Ok(None);
    }
    let physical = DefaultPhysicalPlanner::default()
        .create_physical_plan(&resolved.data, &*WITHOUT_RULES)
        .await;
    let stage = Stage::Draft(PendingRules::default());
    let routed = physical.and_then(|draft| planner::plan(&draft, stage, state.config_options()));
    // Whatever has gone wrong, ordinary planning either avoids it or reports it.
    Ok(routed.ok().flatten().filter(|plan| plan.is::<GpuExec>()))
}
