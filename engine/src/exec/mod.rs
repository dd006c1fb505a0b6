//! The plan node that stands for a fragment.

mod fallback;
mod input;
mod on_cpu;
mod run;

use std::fmt;
use std::sync::Arc;

use datafusion::common::internal_err;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::error::Result;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_plan::execution_plan::{EvaluationType, SchedulingType};
use datafusion::physical_plan::metrics::{ExecutionPlanMetricsSet, MetricsSet};
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, Partitioning, PlanProperties,
};
use lanesql_gpu_ops::{Device, Input};
use parking_lot::Mutex;

use input::PlanInput;
pub use on_cpu::OnCpuExec;

use crate::GpuOptions;
use crate::fragment::{Fragment, Plan};
use crate::shape::shape;

/// Runs one fragment of a plan on the device, as one partition.
///
/// Its children are its inputs. Those whose columns are in the cache are never executed.
/// It keeps the plan that it replaces, and runs that on the CPU if the device fails.
#[derive(Debug, Clone)]
pub struct GpuExec {
    replaced: Plan,
    fragment: Arc<Fragment>,
    inputs: Vec<Plan>,
    device: Device,
    options: GpuOptions,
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

impl GpuExec {
    pub(crate) fn new(
        replaced: Plan,
        fragment: Fragment,
        inputs: Vec<Plan>,
        device: Device,
        options: GpuOptions,
    ) -> Self {
        let properties = PlanProperties::clone(replaced.properties())
            .with_partitioning(Partitioning::UnknownPartitioning(1))
            .with_evaluation_type(EvaluationType::Eager)
            .with_scheduling_type(SchedulingType::Cooperative);
        Self {
            replaced,
            fragment: Arc::new(fragment),
            inputs,
            device,
            options,
            properties: Arc::new(properties),
            metrics: ExecutionPlanMetricsSet::new(),
            last_run: Arc::default(),
        }
    }

    /// Why its last execution went to the CPU after all, if it did.
    pub fn fallback_reason(&self) -> Option<String> {
        self.last_run.lock().fallback_reason.clone()
    }

    /// The pipelines as they ran or, before that, as they are planned.
    fn pipelines(&self) -> Vec<String> {
        self.last_run.lock().pipelines.clone().unwrap_or_else(|| {
            let inputs = self
                .inputs
                .iter()
                .map(|plan| Arc::new(PlanInput::new(plan, None)) as Arc<dyn Input>);
            match shape(&self.fragment, inputs.collect()) {
                Ok(pipeline) => pipeline.explain(&self.fragment.outputs, None),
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
            write!(f, "device={device}")?;
            return lines.into_iter().try_for_each(|line| {
                write!(f, "\n{}", line.replace('\n', " ").replacen(": ", "=", 1))
            });
        }
        write!(f, "GpuExec: device={device}")?;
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
