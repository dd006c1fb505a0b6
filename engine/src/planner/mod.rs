//! The one way from a plan of DataFusion's to one with fragments on the device: [`plan`].

mod analyze;
mod calibrate;
mod decide;
mod draft;
mod feedback;
mod partitioning;
mod placement;
mod routed;
mod rules;
mod undecided;

use std::sync::Arc;

use datafusion::common::config::ConfigOptions;
use datafusion::common::plan_err;
use datafusion::error::Result;
use datafusion::physical_plan::analyze::AnalyzeExec;
use datafusion::physical_plan::execution_plan::replace_children_if_necessary;
use datafusion::physical_plan::scalar_subquery::ScalarSubqueryExec;
use datafusion::physical_plan::union::UnionExec;

use decide::Decision;
pub use partitioning::{can_be_partitioned_again, partitioned_like};
pub use placement::Placement;
use routed::RoutedExec;
pub use rules::WithGpu;
use undecided::UndecidedExec;

use crate::exec::{GpuExec, OnCpuExec, PendingRules};
use crate::lower::computes;
use crate::options::{GpuOptions, Mode};
use crate::plans::{Plan, replace_nodes};

/// How far DataFusion has come with a plan.
pub enum Stage {
    /// It is as first drafted. It goes through these rules only if the CPU is to run it.
    Draft(PendingRules),
    /// The CPU can run it as it is.
    Finished,
}

/// `plan` with its fragments routed. None if it is to stay as it is: because this process uses no
/// device, or because it is a draft that has to be finished first.
pub fn plan(plan: &Plan, stage: Stage, config: &ConfigOptions) -> Result<Option<Plan>> {
    let planner = Planner::new(config);
    planner.options.runtime().note_activity();
    if planner.options.mode() == Mode::Off || planner.options.is_for_workers() {
        return Ok(None);
    }
    match stage {
        Stage::Draft(rules) => Planner { is_draft: true, ..planner }.route_draft(plan, &rules),
        Stage::Finished => planner.rewrite(plan, Position::ROOT).map(Some),
    }
}

struct Planner<'a> {
    config: &'a ConfigOptions,
    options: GpuOptions,
    is_draft: bool,
}

/// Where a node is in its plan.
#[derive(Debug, Clone, Copy)]
struct Position {
    /// Whether nothing above relies on how its rows are partitioned.
    is_root: bool,
    /// Whether a fragment on the device is above it.
    is_nested: bool,
}

impl Position {
    const ROOT: Self = Self { is_root: true, is_nested: false };
    const UNDER_FRAGMENT: Self = Self { is_root: false, is_nested: true };
}

impl<'a> Planner<'a> {
    fn new(config: &'a ConfigOptions) -> Self {
        Self { config, options: GpuOptions::of(config), is_draft: false }
    }

    /// Routes the largest fragment at the root of a finished plan, and then whatever is below it.
    fn rewrite(&self, plan: &Plan, position: Position) -> Result<Plan> {
        if plan.is::<GpuExec>() || plan.is::<OnCpuExec>() || plan.is::<UndecidedExec>() {
            return Ok(plan.clone());
        }
        if let Some(routed) = plan.downcast_ref::<RoutedExec>() {
            return Ok(routed.plan.clone());
        }
        let node: Plan = match self.decide(plan, &PendingRules::default(), position) {
            Ok(Decision::Device(routed, assignment)) => {
                let inputs = self.rewrite_all(&routed.inputs(), Position::UNDER_FRAGMENT)?;
                Arc::new(routed.on_device(*assignment, inputs))
            }
            Ok(Decision::Later) => Arc::new(UndecidedExec::new(plan.clone())),
            Ok(Decision::Cpu(routed)) => {
                let inputs = routed.inputs();
                let rewritten =
                    self.rewrite_all(&inputs, Position { is_root: false, ..position })?;
                return Ok(routed.on_cpu(replace_nodes(plan.clone(), &inputs, &rewritten)?));
            }
            Err(reason) => return self.leave_to_cpu(plan, position, reason),
        };
        if position.is_root { Ok(node) } else { partitioned_like(plan, node) }
    }

    fn rewrite_all<'p>(
        &self,
        plans: impl IntoIterator<Item = &'p Plan>,
        position: Position,
    ) -> Result<Vec<Plan>> {
        plans.into_iter().map(|plan| self.rewrite(plan, position)).collect()
    }

    /// `plan`, whose root is no part of a fragment for `reason`, with its inputs routed.
    fn leave_to_cpu(
        &self,
        plan: &Plan,
        position: Position,
        reason: lanesql_gpu_ops::Error,
    ) -> Result<Plan> {
        let is_work = computes(plan);
        if is_work && self.options.mode() == Mode::Require {
            return plan_err!(
                "gpu.mode is 'require', but {} stays on the CPU: {reason}",
                plan.name()
            );
        }
        let takes_any_partitions =
            plan.is::<AnalyzeExec>() || plan.is::<ScalarSubqueryExec>() || plan.is::<UnionExec>();
        let below = Position { is_root: position.is_root && takes_any_partitions, ..position };
        let node =
            replace_children_if_necessary(plan.clone(), self.rewrite_all(plan.children(), below)?)?;
        Ok(if is_work { Arc::new(OnCpuExec::new(node, reason.to_string(), None)) } else { node })
    }
}
