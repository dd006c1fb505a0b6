//! Where a plan's work runs.

use std::fmt;

use datafusion::physical_plan::ExecutionPlan;

use crate::exec::{GpuExec, OnCpuExec, PeekedExec, UndecidedExec};

/// A summary of where a plan's work runs or, once the plan has been executed, where it ran.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Placement {
    /// The number of fragments on the device.
    pub fragments: usize,
    /// For each piece of work on the CPU, the reason.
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
                let Self { fragments, on_cpu } = Self::of(&*decided);
                placement.fragments += fragments;
                placement.on_cpu.extend(on_cpu);
                continue;
            }
            pending.extend(node.downcast_ref::<PeekedExec>().map(|peeked| &**peeked.input()));
            match node.downcast_ref::<GpuExec>().map(GpuExec::fallback_reason) {
                Some(None) => placement.fragments += 1,
                Some(Some(reason)) => placement.on_cpu.push(reason),
                None => {
                    placement.on_cpu.extend(node.downcast_ref::<OnCpuExec>().map(OnCpuExec::reason))
                }
            }
            pending.extend(node.children().into_iter().map(|child| &**child));
        }
        placement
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
