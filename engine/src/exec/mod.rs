//! Runs fragments, and falls back to the CPU.

mod fallback;
mod on_cpu;
mod output;
mod plan;
mod reserve;
mod run;
mod timing;

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use datafusion::common::internal_err;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::error::Result;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_plan::execution_plan::{EvaluationType, SchedulingType};
use datafusion::physical_plan::metrics::{ExecutionPlanMetricsSet, MetricBuilder, MetricsSet};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, Partitioning, PlanProperties,
};
use futures::stream::{self, StreamExt, TryStreamExt};
use lanesql_gpu_ops::{Chunk, Report};
use parking_lot::Mutex;

pub use fallback::execute_as_one;
pub use on_cpu::OnCpuExec;
pub use plan::{Assignment, FragmentPlan, Observer, PendingRules};
pub use run::Run;
pub use timing::CpuTiming;

use crate::input::parquet::Accounts;
use crate::plans::Plan;
use crate::runtime::DeviceState;

/// Runs one fragment of a plan on the device, as one partition.
///
/// Its children are its inputs. Those whose columns are in the cache are never executed.
/// It keeps the plan that it replaces, and runs that on the CPU if the device fails. It can be
/// executed any number of times.
#[derive(Debug, Clone)]
pub struct GpuExec {
    plan: Arc<FragmentPlan>,
    assignment: Arc<Assignment>,
    observer: Arc<dyn Observer>,
    inputs: Vec<Plan>,
    /// The name of the table that its batches are to become, if they are.
    new_table: Option<Arc<str>>,
    /// Whether a run has had `inputs`, so that any other needs copies of them.
    has_run: Arc<AtomicBool>,
    properties: Arc<PlanProperties>,
    metrics: ExecutionPlanMetricsSet,
    last_run: Arc<Mutex<LastRun>>,
}

/// What EXPLAIN ANALYZE shows beside the metrics.
#[derive(Debug, Default)]
struct LastRun {
    costs: Option<(Report, Accounts)>,
    fallback_reason: Option<String>,
}

/// The properties of a node that gives all of the rows of `plan` as one partition.
pub fn as_one_partition(plan: &Plan) -> Arc<PlanProperties> {
    let properties = PlanProperties::clone(plan.properties())
        .with_partitioning(Partitioning::UnknownPartitioning(1))
        .with_evaluation_type(EvaluationType::Eager)
        .with_scheduling_type(SchedulingType::Cooperative);
    Arc::new(properties)
}

impl GpuExec {
    pub(crate) fn new(
        plan: Arc<FragmentPlan>,
        assignment: Assignment,
        observer: Arc<dyn Observer>,
        inputs: Vec<Plan>,
    ) -> Self {
        let (assignment, properties) = (Arc::new(assignment), as_one_partition(&plan.replaced));
        let (new_table, has_run, metrics, last_run) = Default::default();
        Self {
            plan,
            assignment,
            observer,
            inputs,
            new_table,
            has_run,
            properties,
            metrics,
            last_run,
        }
    }

    /// The same node, for batches whose very arrays will be the table `name`. Those batches are large, and
    /// their columns stay in the device's cache if there is room.
    pub fn for_new_table(&self, name: &str) -> Self {
        Self { new_table: Some(name.into()), ..self.clone() }
    }

    /// Why its last execution went to the CPU after all, if it did.
    pub fn fallback_reason(&self) -> Option<String> {
        self.last_run.lock().fallback_reason.clone()
    }

    /// Why the host computes each expression that it does in the middle of this fragment.
    pub(crate) fn reasons_for_host(&self) -> impl Iterator<Item = String> {
        let reasons = self.plan.fragment.root.reasons_for_host().into_iter();
        reasons.map(|reason| format!("one expression: {reason}"))
    }

    /// The number of its operators. Expressions alone count as one.
    pub(crate) fn operators(&self) -> usize {
        self.plan.fragment.root.operators().max(1)
    }

    /// Runs it, and leaves its rows on the device, if they can stay there.
    pub(crate) async fn run_in_place(
        &self,
        context: Arc<TaskContext>,
    ) -> Result<Option<(DeviceState, Vec<Chunk>)>> {
        let chunks = Run::new(self.clone(), context).in_place().await?;
        Ok(chunks.map(|chunks| (self.assignment.device.clone(), chunks)))
    }

    /// The pipelines and the Parquet scans as they ran or, before that, as they are planned.
    fn pipelines(&self) -> Vec<String> {
        let (plan, last_run) = (&self.plan, self.last_run.lock());
        let (report, accounts) = match &last_run.costs {
            Some((report, accounts)) => (Some(report), accounts),
            None => (None, &plan.forecast),
        };
        [plan.pipeline.explain(&plan.fragment.outputs, report), accounts.lines()].concat()
    }
}

impl DisplayAs for GpuExec {
    fn fmt_as(&self, format: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        let (device, times) =
            (&self.assignment.device.device.info().name, self.assignment.route.times);
        let fallback =
            self.fallback_reason().map(|reason| format!("fell back to the CPU: {reason}"));
        let on_host = self.reasons_for_host().map(|reason| format!("on CPU: {reason}"));
        let lines = self.pipelines().into_iter().chain(on_host).chain(fallback);
        if format == DisplayFormatType::TreeRender {
            // The tree is drawn from lines of key=value.
            write!(f, "device={device}\n{times}")?;
            return lines.into_iter().try_for_each(|line| {
                write!(f, "\n{}", line.replace('\n', " ").replacen(": ", "=", 1))
            });
        }
        write!(f, "GpuExec: device={device}, {times}")?;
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
            has_run: Arc::default(),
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
        let output_rows = MetricBuilder::new(&self.metrics).output_rows(0);
        // Nothing happens until the first batch is asked for.
        let run = Run::new(self.clone(), context);
        let batches = stream::once(async { run.batches() }).flatten();
        let counted = batches.inspect_ok(move |batch| output_rows.add(batch.num_rows()));
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), counted)))
    }

    fn metrics(&self) -> Option<MetricsSet> {
        Some(self.metrics.clone_inner())
    }
}
