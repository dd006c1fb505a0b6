//! Learns from a fragment's runs, and gets the device ready for it where that would pay.

use std::sync::Arc;
use std::time::Duration;

use datafusion::execution::TaskContext;
use datafusion::physical_plan::ExecutionPlanProperties;
use lanesql_gpu_ops::{Error, Report, Result};

use crate::exec::{Assignment, CpuTiming, FragmentPlan, GpuExec, Observer, OnCpuExec, Run};
use crate::options::{GpuOptions, Mode};
use crate::plans::Plan;
use crate::plans::peeked::PeekedExec;
use crate::route::Route;
use crate::runtime::{Calibration, Demand, Fingerprint, Record, TaskGroup};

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
        let reason = format!("the device does not pay: {}", self.route.times);
        let timing = CpuTiming::new(self, plan.output_partitioning().partition_count());
        Arc::new(OnCpuExec::new(plan, reason, Some(timing)))
    }

    fn update<T>(&self, change: impl FnOnce(&mut Record) -> T) -> T {
        let runtime = self.plan.options.runtime();
        runtime.note_activity();
        runtime.history().update(self.fingerprint, change)
    }

    /// A warm-up runs nothing but scans on the CPU: other operators are the user's to start.
    fn may_warm_up(&self) -> bool {
        let is_scan = |input: &Plan| {
            input.downcast_ref().map_or(input, PeekedExec::input).children().is_empty()
        };
        self.plan.options.mode() == Mode::Auto && self.inputs().iter().all(is_scan)
    }

    fn warm_up(self: Arc<Self>, session: Arc<TaskContext>, tasks: &TaskGroup) -> Result<()> {
        if tasks.is_cancelled() {
            return Err(Error::Cancelled);
        }
        let (device, route, inputs) =
            (self.plan.options.select_device()?, self.route, self.inputs());
        let assignment = Assignment { device, route, may_compile: true, is_nested: false };
        Run::new(self.on_device(assignment, inputs), session).warm_up(tasks.clone())
    }
}

impl Observer for RoutedFragment {
    fn asked_for_memory(&self, demand: Demand) {
        self.update(|record| self.route.note_demand(record, demand));
    }

    fn ran_on_device(&self, time: Duration, report: &Report) {
        self.update(|record| self.route.note_device_run(record, time, report));
        let (options, runtime) = (self.plan.options.clone(), self.plan.options.runtime());
        if options.mode() == Mode::Auto && !runtime.calibrations().is_checked() {
            runtime.in_background(move |tasks| prepare_device(&options, tasks));
        }
    }

    /// It then needs a warm-up, which shows whether the fault has passed.
    fn failed_on_device(&self) {
        self.update(|record| record.compiled = Some(false));
    }

    fn ran_on_cpu(self: Arc<Self>, time: Duration, rows: usize, session: Arc<TaskContext>) {
        let may_warm_up = self.may_warm_up();
        let is_due = self.update(|record| {
            self.route.note_cpu_run(record, time, rows);
            let is_due = may_warm_up && self.route.is_worth_warming_up(record);
            record.is_warming_up |= is_due;
            is_due
        });
        if !is_due {
            return;
        }
        self.plan.options.runtime().clone().in_background(move |tasks| {
            let outcome = self.clone().warm_up(session, tasks);
            self.update(|record| {
                (record.is_warming_up, record.lost, record.lost_runs) = (false, 0.0, 0);
                record.warm_ups += 1;
                record.compiled = Some(outcome.is_ok());
            });
            outcome.and_then(|()| prepare_device(&self.plan.options, tasks))
        });
    }
}

/// Pins the staging memory, and measures the rates on this task unless they are known.
fn prepare_device(options: &GpuOptions, tasks: &TaskGroup) -> Result<()> {
    let device = options.select_device()?.device;
    device.prepare_transfers()?;
    let name = &device.info().name;
    let is_known = Calibration::stored(options).is_some_and(|known| known.device() == name);
    if options.runtime().calibrations().start_check() && !is_known {
        Calibration::measure_here(options, tasks)?;
    }
    Ok(())
}
