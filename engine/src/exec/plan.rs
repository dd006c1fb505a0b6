//! What is run, and where. Neither changes from one run to the next.

use std::fmt::Debug;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;
use std::time::Duration;

use datafusion::common::config::ConfigOptions;
use datafusion::error::Result as DataFusionResult;
use datafusion::execution::TaskContext;
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use lanesql_gpu_ops::{Pipeline, Report, Result};

use crate::fragment::Fragment;
use crate::input::FragmentInput;
use crate::input::parquet::Accounts;
use crate::options::GpuOptions;
use crate::pipelines::{self, Work};
use crate::plans::Plan;
use crate::route::Route;
use crate::runtime::{Demand, DeviceState, Fingerprint};

/// Physical rules that a plan has yet to go through.
#[derive(Debug, Clone, Default)]
pub struct PendingRules(pub Arc<[Arc<dyn PhysicalOptimizerRule + Send + Sync>]>);

impl PendingRules {
    /// The plan that they make of `plan`, which the CPU can run.
    pub fn apply(&self, plan: &Plan, config: &ConfigOptions) -> DataFusionResult<Plan> {
        self.0.iter().try_fold(plan.clone(), |plan, rule| rule.optimize(plan, config))
    }
}

/// A fragment with its pipelines, and the plan that it stands for.
#[derive(Debug)]
pub struct FragmentPlan {
    pub replaced: Plan,
    pub pending_rules: PendingRules,
    pub fragment: Fragment,
    pub pipeline: Pipeline,
    pub work: Work,
    pub options: GpuOptions,
    /// How the scans that are not cached are expected to be decoded.
    pub forecast: Accounts,
}

impl FragmentPlan {
    pub fn new(
        replaced: Plan,
        pending_rules: PendingRules,
        fragment: Fragment,
        options: GpuOptions,
    ) -> Result<Self> {
        let (pipeline, work) = pipelines::build(&fragment, FragmentInput::all(&fragment.inputs()))?;
        let forecast = Accounts::default();
        Ok(Self { replaced, pending_rules, fragment, pipeline, work, options, forecast })
    }

    /// Its structure, the rough sizes of its inputs, and the settings that its times depend on.
    pub fn fingerprint(&self, threads: usize) -> Fingerprint {
        let mut hasher = DefaultHasher::new();
        let structure = self.pipeline.fingerprint(&self.fragment.outputs);
        (structure, threads, self.options.for_history()).hash(&mut hasher);
        for scan in self.fragment.root.scans() {
            // Sizes within about a fifth of each other count as one.
            (scan.plan.name(), (4.0 * scan.rows.log2()) as u32).hash(&mut hasher);
        }
        Fingerprint(hasher.finish())
    }
}

/// The decision to run a fragment on a device.
#[derive(Debug, Clone)]
pub struct Assignment {
    pub device: DeviceState,
    pub route: Route,
    /// Whether it is among the inputs of another fragment.
    pub is_nested: bool,
}

/// Is told how each run of a fragment went.
pub trait Observer: Debug + Send + Sync {
    fn asked_for_memory(&self, demand: Demand);

    fn ran_on_device(&self, time: Duration, report: &Report);

    fn failed_on_device(&self);

    fn ran_on_cpu(self: Arc<Self>, time: Duration, rows: usize, session: Arc<TaskContext>);
}
