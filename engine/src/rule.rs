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
use datafusion::physical_plan::union::UnionExec;
use datafusion::physical_plan::{ExecutionPlanProperties, Partitioning};
use lanesql_gpu_ops::Device;

use crate::draft::DraftRule;
use crate::error::decline;
use crate::exec::{GpuExec, OnCpuExec, RoutedExec, UndecidedExec, has_unknown_size, replace_nodes};
use crate::fragment::{Plan, Scan};
use crate::identity::identifying;
use crate::lower::{
    computes, gives_states, has_floats, has_partition_constants, lower, source_rows,
};
use crate::route::{Choice, Replaced, Route, note_activity};
use crate::{GpuOptions, Mode};

/// In `auto` mode, work over fewer rows is not even estimated: that would take about as long as
/// the CPU does to finish it.
const FEWEST_ROWS: usize = 2000;

/// In `auto` mode, no more rows than this are read into memory for a column to wait there.
const MOST_HELD_ROWS: f64 = 1e7;

/// Adds the GPU to a DataFusion session.
pub trait WithGpu: sealed::Sealed {
    /// Adds the physical rules, and the `gpu.*` settings with these initial values.
    ///
    /// It also turns off the runtime's cache of file listings, and has its stores tell a local file's
    /// versions apart. Columns are cached by the identity of their files, so a rewritten file would
    /// otherwise be answered from old columns.
    ///
    /// Call it after `with_config`, `with_runtime_env` and `with_physical_optimizer_rules`, which
    /// replace what it sets.
    fn with_gpu(self, options: GpuOptions) -> Self;
}

mod sealed {
    pub trait Sealed {}
    impl Sealed for super::SessionStateBuilder {}
}

impl WithGpu for SessionStateBuilder {
    fn with_gpu(mut self, options: GpuOptions) -> Self {
        self.config().get_or_insert_default().options_mut().extensions.insert(options);
        *self.runtime_env() = identifying(self.runtime_env().take());
        // The user's own rules go first, so that they see the plan that they were written for.
        let added = self.physical_optimizer_rules().take().unwrap_or_default();
        let rules = &mut self.physical_optimizers().get_or_insert_default().rules;
        rules.extend(added);
        rules.retain(|rule| ![DraftRule::NAME, GpuRule.name()].contains(&rule.name()));
        if let Some(draft) = DraftRule::before(rules) {
            rules.insert(0, Arc::new(draft));
        }
        let check = rules.iter().rfind(|rule| rule.name() == "SanityCheckPlan").cloned();
        rules.pop_if(|rule| rule.name() == "SanityCheckPlan");
        rules.push(Arc::new(GpuRule));
        rules.extend(check);
        self
    }
}

#[derive(Debug)]
pub struct GpuRule;

impl PhysicalOptimizerRule for GpuRule {
    fn optimize(&self, plan: Plan, config: &ConfigOptions) -> Result<Plan> {
        note_activity();
        if routes_here(config) { rewrite(&plan, config, true) } else { Ok(plan) }
    }

    fn name(&self) -> &str {
        "lanesql_gpu"
    }

    fn schema_check(&self) -> bool {
        true
    }
}

/// Whether this process may send work to a device.
pub fn routes_here(config: &ConfigOptions) -> bool {
    let options = GpuOptions::of(config);
    options.mode() != Mode::Off && !options.is_for_workers()
}

/// `at_root` says that nothing above relies on how the plan's rows are partitioned.
pub fn rewrite(plan: &Plan, config: &ConfigOptions, at_root: bool) -> Result<Plan> {
    if plan.is::<GpuExec>() || plan.is::<OnCpuExec>() || plan.is::<UndecidedExec>() {
        return Ok(plan.clone());
    }
    if let Some(routed) = plan.downcast_ref::<RoutedExec>() {
        return Ok(routed.plan.clone());
    }
    let rewritten = |inputs: &[Plan]| {
        inputs.iter().map(|input| rewrite(input, config, false)).collect::<Result<Vec<_>>>()
    };
    let fitted = |node: Plan| if at_root { Ok(node) } else { partitioned_like(plan, node) };
    let reason = match decide(Replaced::Finished(plan.clone()), config, at_root) {
        Ok(Decision::Device { route, device, may_compile }) => {
            let inputs = rewritten(&route.fragment.inputs())?;
            return fitted(Arc::new(GpuExec::new(route, inputs, device, may_compile)));
        }
        Ok(Decision::Cpu(route)) => {
            let inputs = route.fragment.inputs();
            let node = replace_nodes(plan.clone(), &inputs, &rewritten(&inputs)?)?;
            return Ok(left_to_cpu(node, route));
        }
        Ok(Decision::Later) => return fitted(Arc::new(UndecidedExec::new(plan.clone()))),
        Err(reason) => computes(plan).then_some(reason),
    };
    if let Some(reason) = &reason
        && GpuOptions::of(config).mode() == Mode::Require
    {
        return plan_err!("gpu.mode is 'require', but {} stays on the CPU: {reason}", plan.name());
    }
    let at_root = at_root
        && (plan.is::<AnalyzeExec>() || plan.is::<ScalarSubqueryExec>() || plan.is::<UnionExec>());
    let children = plan.children().into_iter().map(|child| rewrite(child, config, at_root));
    let plan = replace_children_if_necessary(plan.clone(), children.collect::<Result<_>>()?)?;
    Ok(match reason {
        Some(reason) => Arc::new(OnCpuExec::new(plan, reason.to_string(), None)),
        None => plan,
    })
}

/// `plan`, which does the work of `route` on the CPU, with the reason and a timer.
pub fn left_to_cpu(plan: Plan, route: Arc<Route>) -> Plan {
    let reason = format!("the device does not pay: {}", route.times);
    let timing = route.timing_cpu(plan.output_partitioning().partition_count());
    Arc::new(OnCpuExec::new(plan, reason, Some(timing)))
}

pub enum Decision {
    Device {
        route: Arc<Route>,
        device: Device,
        may_compile: bool,
    },
    Cpu(Arc<Route>),
    /// At run time, when something is known of the inputs' sizes.
    Later,
}

/// Where the fragment at the root of `replaced` runs, or the reason why there is none.
pub fn decide(
    replaced: Replaced,
    config: &ConfigOptions,
    at_root: bool,
) -> lanesql_gpu_ops::Result<Decision> {
    let (plan, options) = (replaced.plan(), GpuOptions::of(config));
    let is_auto = options.mode() == Mode::Auto;
    let has_unknowns = is_auto && has_unknown_size(plan);
    if is_auto
        && !has_unknowns
        && let Some(rows @ ..FEWEST_ROWS) = source_rows(plan)
    {
        return Err(decline!("{rows} rows are too few to pay for the device"));
    }
    if is_auto && plan.children().is_empty() {
        return Err(decline!("a projection alone stays with the reader of its files"));
    }
    if !at_root && gives_states(plan) {
        return Err(decline!("a partial aggregate runs where its final phase does"));
    }
    let fragment = lower(plan)?;
    if !fragment.computes {
        return Err(decline!("there is nothing to compute"));
    }
    if !at_root && !can_be_partitioned_again(plan) {
        return Err(decline!("the plan above it relies on how its rows are partitioned"));
    }
    // In `auto` mode the drivers are not even listed until they are wanted.
    let device = (!is_auto || Device::are_listed()).then(|| options.select_device()).transpose()?;
    if is_auto && fragment.root.stops_early() {
        return Err(decline!("its limit may stop it after a few rows"));
    }
    let is_large = |scan: &&Scan| scan.rows > MOST_HELD_ROWS && scan.may_be_held();
    if is_auto && fragment.root.scans().iter().any(is_large) {
        return Err(decline!("a column with no device encoding would have to be held in memory"));
    }
    if has_unknowns && !fragment.root.gathers() {
        return Err(decline!("all the rows that it keeps would cross the link twice"));
    }
    if has_unknowns {
        return Ok(Decision::Later);
    }
    let route = Arc::new(Route::new(replaced, fragment, config, device.as_ref())?);
    match if is_auto { route.times.choice() } else { Choice::Device } {
        Choice::Cpu => Ok(Decision::Cpu(route)),
        choice => {
            let device = device.map_or_else(|| options.select_device(), Ok)?;
            if !device.info().doubles && has_floats(route.replaced.plan(), &route.fragment.inputs())
            {
                return Err(decline!("the device has no 64-bit floats"));
            }
            Ok(Decision::Device { route, device, may_compile: choice == Choice::Device })
        }
    }
}

/// Whether [`partitioned_like`] gives back all that a parent of `plan` may rely on.
pub fn can_be_partitioned_again(plan: &Plan) -> bool {
    !has_own_layout(plan) && !has_partition_constants(plan)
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
pub fn partitioned_like(replaced: &Plan, fragment: Plan) -> Result<Plan> {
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
