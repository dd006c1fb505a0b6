//! The plan node that stands for a fragment.

mod crowd;
mod fallback;
pub mod guard;
mod host_memory;
mod input;
mod on_cpu;
mod peeked;
mod riders;
mod routed;
mod run;
mod stream;
mod undecided;

use std::fmt;
use std::sync::Arc;

use datafusion::common::internal_err;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::error::Result;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_plan::execution_plan::{EvaluationType, SchedulingType};
use datafusion::physical_plan::metrics::{ExecutionPlanMetricsSet, MetricsSet};
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, Partitioning, PlanProperties,
};
use lanesql_gpu_ops::{Chunk, Device};
use parking_lot::Mutex;

pub use fallback::can_replay;
pub use host_memory::bytes_of;
pub use input::{PlanInput, Reading};
pub use on_cpu::OnCpuExec;
pub use peeked::PeekedExec;
pub use routed::RoutedExec;
pub use run::Run;
pub use undecided::{UndecidedExec, has_unknown_size};

use crate::fragment::Plan;
use crate::route::Route;
use crate::shape::shape;
use crate::worker::Stop;

/// Runs one fragment of a plan on the device, as one partition.
///
/// Its children are its inputs. Those whose columns are in the cache are never executed.
/// It keeps the plan that it replaces, and runs that on the CPU if the device fails.
#[derive(Debug, Clone)]
pub struct GpuExec {
    route: Arc<Route>,
    inputs: Vec<Plan>,
    device: Device,
    /// Whether a kernel that is not at hand is compiled, or sends the fragment to the CPU.
    may_compile: bool,
    properties: Arc<PlanProperties>,
    metrics: ExecutionPlanMetricsSet,
    last_run: Arc<Mutex<LastRun>>,
}

/// What EXPLAIN ANALYZE shows beside the metrics.
#[derive(Debug, Default)]
struct LastRun {
    pipelines: Option<Vec<String>>,
    fallback_reason: Option<String>,
}

/// The properties of a node that gives all of the rows of `plan` as one partition.
fn as_one_partition(plan: &Plan) -> Arc<PlanProperties> {
    let properties = PlanProperties::clone(plan.properties())
        .with_partitioning(Partitioning::UnknownPartitioning(1))
        .with_evaluation_type(EvaluationType::Eager)
        .with_scheduling_type(SchedulingType::Cooperative);
    Arc::new(properties)
}

/// `plan` with each of the very nodes in `old` replaced by its counterpart in `new`.
pub fn replace_nodes(plan: Plan, old: &[Plan], new: &[Plan]) -> Result<Plan> {
    // One node may stand in two places, and each has a counterpart of its own.
    let mut pairs: Vec<_> = old.iter().zip(new).collect();
    let replaced = plan.transform_down(|node| {
        Ok(match pairs.iter().position(|(old, _)| Arc::ptr_eq(old, &node)) {
            Some(found) => {
                Transformed::new(pairs.remove(found).1.clone(), true, TreeNodeRecursion::Jump)
            }
            None => Transformed::no(node),
        })
    });
    Ok(replaced?.data)
}

impl GpuExec {
    pub(crate) fn new(
        route: Arc<Route>,
        inputs: Vec<Plan>,
        device: Device,
        may_compile: bool,
    ) -> Self {
        let (metrics, last_run) = Default::default();
        Self {
            properties: as_one_partition(route.replaced.plan()),
            route,
            inputs,
            device,
            may_compile,
            metrics,
            last_run,
        }
    }

    /// Why its last execution went to the CPU after all, if it did.
    pub fn fallback_reason(&self) -> Option<String> {
        self.last_run.lock().fallback_reason.clone()
    }

    /// Runs it, and leaves its rows on the device, if they can stay there.
    pub(crate) async fn run_in_place(
        &self,
        context: Arc<TaskContext>,
    ) -> Result<Option<(Device, Vec<Chunk>)>> {
        let chunks = Run::new(self.clone(), context, Stop::default()).in_place().await?;
        Ok(chunks.map(|chunks| (self.device.clone(), chunks)))
    }

    /// The pipelines and the Parquet scans as they ran or, before that, as they are planned.
    fn pipelines(&self) -> Vec<String> {
        self.last_run.lock().pipelines.clone().unwrap_or_else(|| {
            let fragment = &self.route.fragment;
            match shape(fragment, PlanInput::all(fragment, &self.inputs, None)) {
                Ok((pipeline, _)) => {
                    [pipeline.explain(&fragment.outputs, None), self.route.parquet.lines()].concat()
                }
                Err(error) => vec![error.to_string()],
            }
        })
    }
}

impl DisplayAs for GpuExec {
    fn fmt_as(&self, format: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        let device = &self.device.info().name;
        let fallback =
            self.fallback_reason().map(|reason| format!("fell back to the CPU: {reason}"));
        let lines = self.pipelines().into_iter().chain(fallback);
        if format == DisplayFormatType::TreeRender {
            // The tree is drawn from lines of key=value.
            write!(f, "device={device}\n{}", self.route.times)?;
            return lines.into_iter().try_for_each(|line| {
                write!(f, "\n{}", line.replace('\n', " ").replacen(": ", "=", 1))
            });
        }
        write!(f, "GpuExec: device={device}, {}", self.route.times)?;
        lines.into_iter().try_for_each(|line| write!(f, "\n    {line}"))
    }
}

impl ExecutionPlan for GpuExec {
    fn name(&self) -> &str {
        "GpuExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Plan> {
        self.inputs.iter().collect()
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn with_new_children(self: Arc<Self>, inputs: Vec<Plan>) -> Result<Plan> {
        if inputs.len() != self.inputs.len() {
            return internal_err!("this GpuExec has {} children", self.inputs.len());
        }
        Ok(Arc::new(Self {
            inputs,
            metrics: ExecutionPlanMetricsSet::new(),
            last_run: Arc::default(),
            ..Self::clone(&self)
        }))
    }

    fn execute(
        &self,
        partition: usize,
        context: Arc<TaskContext>,
    ) -> Result<SendableRecordBatchStream> {
        if partition != 0 {
            return internal_err!("GpuExec has one partition");
        }
        Ok(run::start(self.clone(), context))
    }

    fn metrics(&self) -> Option<MetricsSet> {
        Some(self.metrics.clone_inner())
    }
}
