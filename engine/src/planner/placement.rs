//! Where a plan's work runs.

use std::fmt;

use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::metrics::{Label, MetricsSet};

use super::UndecidedExec;
use crate::exec::{GpuExec, OnCpuExec};
use crate::plans::counted;
use crate::plans::peeked::PeekedExec;

/// The metrics by which a leaf tells of work that it had done in other processes.
const FRAGMENTS: &str = "device_fragments";
const OPERATORS: &str = "device_operators";
const ON_CPU: &str = "left_to_cpu";

/// A summary of where a plan's work runs or, once the plan has been executed, where it ran.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Placement {
    /// The number of fragments on the device.
    pub fragments: usize,
    /// The number of filters, joins, aggregates and other operators in those.
    pub device_operators: usize,
    /// For each operator or lone expression on the CPU, the reason.
    pub on_cpu: Vec<String>,
}

impl Placement {
    /// The placement of `plan`.
    pub fn of(plan: &dyn ExecutionPlan) -> Self {
        let mut placement = Self::default();
        let mut pending = vec![plan];
        while let Some(node) = pending.pop() {
            if let Some(decided) =
                node.downcast_ref::<UndecidedExec>().and_then(UndecidedExec::decided)
            {
                let Self { fragments, device_operators, on_cpu } = Self::of(&*decided);
                placement.fragments += fragments;
                placement.device_operators += device_operators;
                placement.on_cpu.extend(on_cpu);
                continue;
            }
            pending.extend(node.downcast_ref::<PeekedExec>().map(|peeked| &**peeked.input()));
            match node
                .downcast_ref::<GpuExec>()
                .map(|fragment| (fragment, fragment.fallback_reason()))
            {
                Some((fragment, None)) => {
                    placement.fragments += 1;
                    placement.device_operators += fragment.operators();
                    placement.on_cpu.extend(fragment.reasons_for_host());
                }
                Some((_, Some(reason))) => placement.on_cpu.push(reason),
                None => {
                    placement.on_cpu.extend(node.downcast_ref::<OnCpuExec>().map(OnCpuExec::reason))
                }
            }
            match node.children() {
                none if none.is_empty() => placement.add(&node.metrics().unwrap_or_default()),
                children => pending.extend(children.into_iter().map(|child| &**child)),
            }
        }
        placement
    }

    /// The metrics of a leaf that stands for work which was placed so.
    pub fn to_metrics(&self) -> MetricsSet {
        let mut metrics = MetricsSet::new();
        metrics.push(counted(FRAGMENTS, self.fragments, Vec::new()));
        metrics.push(counted(OPERATORS, self.device_operators, Vec::new()));
        for reason in &self.on_cpu {
            metrics.push(counted(ON_CPU, 1, vec![Label::new("reason", reason.clone())]));
        }
        metrics
    }

    fn add(&mut self, metrics: &MetricsSet) {
        for metric in metrics.iter() {
            match (metric.value().name(), metric.labels()) {
                (FRAGMENTS, _) => self.fragments += metric.value().as_usize(),
                (OPERATORS, _) => self.device_operators += metric.value().as_usize(),
                (ON_CPU, [reason, ..]) => self.on_cpu.push(reason.value().to_owned()),
                _ => {}
            }
        }
    }
}

/// `device`, `CPU` or `both`.
impl fmt::Display for Placement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match (self.fragments, self.on_cpu.len()) {
            (0, _) => "CPU",
            (_, 0) => "device",
            _ => "both",
        })
    }
}
