//! The physical optimizer rule: cuts a plan into fragments, and decides where each one runs.

use std::sync::Arc;

use datafusion::common::config::ConfigOptions;
use datafusion::common::plan_err;
use datafusion::common::tree_node::TreeNode;
use datafusion::error::Result;
use datafusion::execution::SessionStateBuilder;
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::analyze::AnalyzeExec;
use datafusion::physical_plan::execution_plan::replace_children_if_necessary;
use datafusion::physical_plan::expressions::UnKnownColumn;
use datafusion::physical_plan::repartition::RepartitionExec;
use datafusion::physical_plan::scalar_subquery::ScalarSubqueryExec;
use datafusion::physical_plan::{ExecutionPlanProperties, Partitioning};
use lanesql_gpu_ops::Device;

use crate::error::decline;
use crate::exec::{GpuExec, OnCpuExec};
use crate::fragment::{Fragment, Plan};
use crate::lower::{computes, lower, source_rows};
use crate::{GpuOptions, Mode};

/// In `auto` mode, a fragment over fewer rows stays on the CPU, which takes about a millisecond
/// for this many: no more than the device's launches and round trips.
const AUTO_MIN_ROWS: usize = 250_000;

/// Adds the GPU to a DataFusion session.
pub trait WithGpu: sealed::Sealed {
    /// Adds the physical rule, and the `gpu.*` settings with these initial values.
    ///
    /// Call it after `with_config` and `with_physical_optimizer_rules`, which replace what it adds.
    fn with_gpu(self, options: GpuOptions) -> Self;
}

mod sealed {
    pub trait Sealed {}
    impl Sealed for super::SessionStateBuilder {}
}

impl WithGpu for SessionStateBuilder {
    fn with_gpu(mut self, options: GpuOptions) -> Self {
        self.config().get_or_insert_default().options_mut().extensions.insert(options);
        // The user's own rules go first, so that they see the plan that they were written for.
        let added = self.physical_optimizer_rules().take().unwrap_or_default();
        let rules = &mut self.physical_optimizers().get_or_insert_default().rules;
        rules.extend(added);
        rules.retain(|rule| rule.name() != GpuRule.name());
        let check = rules.iter().rfind(|rule| rule.name() == "SanityCheckPlan").cloned();
        rules.pop_if(|rule| rule.name() == "SanityCheckPlan");
        rules.push(Arc::new(GpuRule));
        rules.extend(check);
        self
    }
}

#[derive(Debug)]
struct GpuRule;

impl PhysicalOptimizerRule for GpuRule {
    fn optimize(&self, plan: Plan, config: &ConfigOptions) -> Result<Plan> {
        let options = GpuOptions::of(config);
        match options.mode() {
            Mode::Off => Ok(plan),
            _ => rewrite(&plan, &options, true),
        }
    }

    fn name(&self) -> &str {
        "lanesql_gpu"
    }

    fn schema_check(&self) -> bool {
        true
    }
}

/// `at_root` says that nothing above relies on how the plan's rows are partitioned.
fn rewrite(plan: &Plan, options: &GpuOptions, at_root: bool) -> Result<Plan> {
    if plan.is::<GpuExec>() || plan.is::<OnCpuExec>() {
        return Ok(plan.clone());
    }
    let reason = match route(plan, options, at_root) {
        Ok((fragment, device)) => {
            let inputs =
                fragment.root.scans().into_iter().map(|scan| rewrite(&scan.plan, options, false));
            let inputs = inputs.collect::<Result<_>>()?;
            let exec =
                Arc::new(GpuExec::new(plan.clone(), fragment, inputs, device, options.clone()));
            return if at_root { Ok(exec) } else { partitioned_like(plan, exec) };
        }
        Err(reason) => computes(plan).then_some(reason),
    };
    if let Some(reason) = &reason
        && options.mode() == Mode::Require
    {
        return plan_err!("gpu.mode is 'require', but {} stays on the CPU: {reason}", plan.name());
    }
    let at_root = at_root && (plan.is::<AnalyzeExec>() || plan.is::<ScalarSubqueryExec>());
    let children = plan.children().into_iter().map(|child| rewrite(child, options, at_root));
    let plan = replace_children_if_necessary(plan.clone(), children.collect::<Result<_>>()?)?;
    Ok(match reason {
        Some(reason) => Arc::new(OnCpuExec::new(plan, reason.to_string())),
        None => plan,
    })
}

/// The fragment at `plan` and the device for it, or the reason why it stays on the CPU.
fn route(
    plan: &Plan,
    options: &GpuOptions,
    at_root: bool,
) -> lanesql_gpu_ops::Result<(Fragment, Device)> {
    // Size comes first, so that a small query neither lowers anything nor starts the driver.
    if options.mode() == Mode::Auto {
        match source_rows(plan) {
            Some(AUTO_MIN_ROWS..) => {}
            Some(rows) => {
                return Err(decline!(
                    "{rows} rows are fewer than the {AUTO_MIN_ROWS} that pay for the device"
                ));
            }
            None => return Err(decline!("the size of its input is unknown")),
        }
    }
    let fragment = lower(plan)?;
    if !fragment.computes {
        return Err(decline!("there is nothing to compute"));
    }
    if !at_root && has_own_layout(plan) {
        return Err(decline!("the plan above it relies on how its files are partitioned"));
    }
    Ok((fragment, options.select_device()?))
}

/// Whether the rows are partitioned by key in a way that repartitioning cannot reproduce.
fn has_own_layout(plan: &Plan) -> bool {
    let by_key = !matches!(
        plan.output_partitioning(),
        Partitioning::UnknownPartitioning(_) | Partitioning::RoundRobinBatch(_)
    );
    by_key
        && (plan.children().is_empty()
            || !plan.is::<RepartitionExec>() && plan.children().into_iter().any(has_own_layout))
}

/// A fragment has one partition. This spreads its rows as the plan that it replaces did.
fn partitioned_like(replaced: &Plan, fragment: Plan) -> Result<Plan> {
    let is_known = |key: &Arc<dyn datafusion::physical_expr::PhysicalExpr>| {
        matches!(key.exists(|part| Ok(part.is::<UnKnownColumn>())), Ok(false))
    };
    let partitioning = match replaced.output_partitioning() {
        single if single.partition_count() <= 1 => return Ok(fragment),
        hash @ Partitioning::Hash(keys, _) if keys.iter().all(is_known) => hash.clone(),
        other => Partitioning::RoundRobinBatch(other.partition_count()),
    };
    Ok(Arc::new(RepartitionExec::try_new(fragment, partitioning)?))
}
