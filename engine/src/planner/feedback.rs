//! Learns from a fragment's runs, and gets the device ready for it where that would pay.

use std::sync::Arc;
use std::time::Duration;

use datafusion::execution::TaskContext;
use datafusion::physical_plan::ExecutionPlanProperties;
use lanesql_gpu_ops::{Report, Result};

use crate::exec::{Assignment, CpuTiming, FragmentPlan, GpuExec, Observer, OnCpuExec, Run};
use crate::options::{GpuOptions, Mode};
use crate::plans::Plan;
use crate::route::Route;
use crate::runtime::{Calibration, Demand, Fingerprint, Record, Start, TaskGroup};

/// A fragment, with what routing has made of it.
#[derive(Debug)]
pub struct RoutedFragment {
    pub plan: Arc<FragmentPlan>,
    pub route: Route,
    pub fingerprint: Fingerprint,
}

impl RoutedFragment {
    /// The plans of its scans.
    pub fn inputs(&self) -> Vec<Plan> {
        self.plan.fragment.inputs()
    }

    /// The node that runs it on the device, over `inputs`.
    pub fn on_device(self: Arc<Self>, assignment: Assignment, inputs: Vec<Plan>) -> GpuExec {
        GpuExec::new(self.plan.clone(), assignment, self, inputs)
    }

    /// `plan`, which does its work on the CPU, with the reason and a timer.
    pub fn on_cpu(self: Arc<Self>, plan: Plan) -> Plan {
        let reason = self.route.times.reason_for_cpu();
        let timing = CpuTiming::new(self, plan.output_partitioning().partition_count());
        Arc::new(OnCpuExec::new(plan, reason, Some(timing)))
    }

    fn update<T>(&self, change: impl FnOnce(&mut Record) -> T) -> T {
        let runtime = self.plan.options.runtime();
        runtime.note_activity();
        runtime.history().update(self.fingerprint, change)
    }

    /// Gets the device ready, and loads the fragment's columns. None of its operators runs.
    fn prepare(self: Arc<Self>, session: Arc<TaskContext>, tasks: &TaskGroup) -> Result<()> {
        let options = &self.plan.options;
        options.prepare_here(tasks)?;
        if !options.cache() {
            return Ok(());
        }
        let (device, route, inputs) = (options.select_device()?, self.route, self.inputs());
        let assignment = Assignment { device, route, is_nested: false };
        Run::new(self.on_device(assignment, inputs), session).load_inputs(tasks)
    }
}

impl Observer for RoutedFragment {
    fn asked_for_memory(&self, demand: Demand) {
        self.update(|record| self.route.note_demand(record, demand));
    }

    fn ran_on_device(&self, time: Duration, report: &Report) {
        self.update(|record| self.route.note_device_run(record, time, report));
        let (options, runtime) = (&self.plan.options, self.plan.options.runtime());
        if options.mode() == Mode::Auto && runtime.calibrations().start_check() {
            calibrate_unless_known(options.clone());
        }
    }

    fn failed_on_device(&self) {
        self.update(|record| self.route.note_failure(record));
    }

    fn ran_on_cpu(self: Arc<Self>, time: Duration, rows: usize, session: Arc<TaskContext>) {
        let is_auto = self.plan.options.mode() == Mode::Auto;
        let is_due = self.update(|record| {
            self.route.note_cpu_run(record, time, rows);
            let is_due = is_auto && self.route.is_worth_preparing(record);
            record.is_being_prepared |= is_due;
            is_due
        });
        if !is_due {
            return;
        }
        self.plan.options.runtime().clone().in_background(Start::SOON, move |tasks| {
            let outcome = self.clone().prepare(session, tasks);
            self.update(|record| {
                (record.is_being_prepared, record.lost, record.lost_runs) = (false, 0.0, 0);
                record.preparations += 1;
            });
            outcome
        });
    }
}

fn calibrate_unless_known(options: GpuOptions) {
    let Ok(state) = options.select_device() else { return };
    let name = &state.device.info().name;
    if Calibration::stored(&options).is_none_or(|known| known.device() != name) {
        options.runtime().clone().in_background(Start::AT_LEISURE, move |tasks| {
            Calibration::measure_here(&options, tasks).map(drop)
        });
    }
}
