//! What a worker says of a task when its query has ended. It travels as metrics.

use std::sync::Arc;

use datafusion::physical_plan::display::DisplayableExecutionPlan;
use datafusion::physical_plan::metrics::{Label, Metric, MetricsSet};
use lanesql_engine::plans::{counted, total};
use lanesql_engine::{GpuOptions, Placement};

use crate::Plan;

/// The metric whose labels are the task's device, and its plan as it ran.
const ACCOUNT: &str = "account";

/// The metrics that are summed over a task's nodes, and what each is called then.
const TOTALS: [(&str, &str); 5] = [
    ("interpreted_kernels", "interpreted_kernels"),
    ("compiled_kernels", "compiled_kernels"),
    ("programs_compiled", "programs_compiled"),
    ("uploaded_bytes", "uploaded_bytes"),
    ("bytes_transferred", "shuffled_bytes"),
];

/// The report on a plan that has run under these options.
pub fn write(plan: &Plan, options: &GpuOptions) -> MetricsSet {
    let placement = Placement::of(&**plan);
    let mut report = placement.to_metrics();
    for (own, name) in TOTALS {
        report.push(counted(name, total(plan, own), Vec::new()));
    }
    let device = (placement.fragments > 0).then(|| options.device().ok()).flatten();
    let device = device.map_or("the CPU".to_owned(), |device| device.info().name.clone());
    let text = DisplayableExecutionPlan::with_metrics(&**plan).indent(false).to_string();
    report.push(counted(ACCOUNT, 1, vec![Label::new("device", device), Label::new("plan", text)]));
    report
}

#[derive(Debug, Default)]
pub struct Report {
    pub device: String,
    /// As EXPLAIN ANALYZE shows it.
    pub plan: String,
    /// Those that add up over a query's tasks.
    pub metrics: Vec<Arc<Metric>>,
}

impl Report {
    /// None if `metrics` are those of another node.
    pub fn read(metrics: &MetricsSet) -> Option<Self> {
        let (account, metrics): (Vec<_>, _) =
            metrics.iter().cloned().partition(|metric| metric.value().name() == ACCOUNT);
        let [device, plan] = account.first()?.labels() else { return None };
        Some(Self { device: device.value().to_owned(), plan: plan.value().to_owned(), metrics })
    }
}
