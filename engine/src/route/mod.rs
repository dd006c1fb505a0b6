//! Routing: whether a fragment is faster on the device, and getting the device ready when it would be.
//!
//! A [model](model) gives the first estimates. Each run's time then replaces the estimate for its
//! [shape](history::Shape). A run on the CPU that the device would have beaten adds to the shape's
//! loss, and a loss that exceeds the price of getting ready starts a rehearsal in the background.

mod background;
mod calibrate;
mod choice;
mod decoding;
mod history;
mod model;
mod rates;
mod timing;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use datafusion::common::config::ConfigOptions;
use datafusion::execution::TaskContext;
use lanesql_gpu_ops::{Device, Error, Report, Result};

pub use background::{background_work_done, note_activity};
pub use choice::{Choice, Times};
pub use decoding::Decoding;
use history::{Record, Shape};
use model::Model;
pub use rates::Calibration;
use rates::Rates;
pub use timing::CpuTiming;

use crate::draft::DraftRule;
use crate::exec::{GpuExec, PeekedExec, PlanInput, Run, can_replay};
use crate::fragment::{Fragment, Plan};
use crate::parquet::Accounts;
use crate::shape::shape;
use crate::worker::Stop;
use crate::{GpuOptions, Mode};

/// The programs that a pipeline takes, on average.
const PROGRAMS_PER_PIPELINE: f64 = 2.0;

/// A device that has not been seen on a shape is taken to be this much faster than the model says,
/// so that a near miss gets its trial.
const OPTIMISM: f64 = 0.8;

/// Once the driver has started, a shape that loses this many runs is rehearsed however little it
/// loses on each: work so small leaves threads idle to compile on.
const MOST_LOST_RUNS: f64 = 8.0;

/// Whether this process has seen to the rates.
static CALIBRATED: AtomicBool = AtomicBool::new(false);

/// The plan that a fragment stands for.
#[derive(Debug)]
pub enum Replaced {
    Finished(Plan),
    /// It needs these rules before the CPU can run it.
    Draft(Plan, DraftRule),
}

impl Replaced {
    pub fn plan(&self) -> &Plan {
        let (Self::Finished(plan) | Self::Draft(plan, _)) = self;
        plan
    }
}

/// A fragment, with what routing knows of it.
#[derive(Debug)]
pub struct Route {
    pub replaced: Replaced,
    pub fragment: Fragment,
    pub options: GpuOptions,
    pub times: Times,
    /// How the scans that are not cached are expected to be decoded.
    pub parquet: Accounts,
    shape: Shape,
    model: Model,
    threads: usize,
}

impl Route {
    /// `device` is None until the drivers have been listed. Nothing here starts them.
    pub fn new(
        replaced: Replaced,
        fragment: Fragment,
        config: &ConfigOptions,
        device: Option<&Device>,
    ) -> Result<Self> {
        let (options, threads) = (GpuOptions::of(config), config.execution.target_partitions);
        let (scans, inputs) = (fragment.root.scans(), fragment.inputs());
        let (pipeline, mut work) = shape(&fragment, PlanInput::all(&fragment, &inputs, None))?;
        let sizes: Vec<_> =
            scans.iter().map(|scan| (scan.plan.name(), (4.0 * scan.rows.log2()) as u32)).collect();
        let shape = Shape::new(
            &pipeline.explain(&fragment.outputs, None),
            (sizes, threads, options.for_history()),
        );
        let record = shape.record();
        // What a filter keeps and how many groups there are is only guessed, until a run has shown it.
        if let Some(rows) = record.result_rows {
            work.results = (rows * fragment.outputs.len()) as f64;
        }
        let rates = Rates::of(&options);
        let parquet = Accounts::default();
        let model = Model::new(&scans, &work, config, device, &parquet);

        let cpu = record.cpu.or(model.cpu);
        // Where a size is a guess, the CPU's time shows how far off it was.
        let scale = if scans.iter().any(|scan| scan.is_guess) { cpu / model.cpu } else { 1.0 };
        let on_device = |estimate: f64, resident| {
            let seen = if resident { record.resident } else { record.streamed };
            seen.or(estimate
                * scale
                * if seen.count() == 0 && record.cpu.count() > 0 { OPTIMISM } else { 1.0 })
        };
        let hot = on_device(model.hot, model.can_be_resident);
        let times = Times {
            cpu,
            cpu_is_seen: record.cpu.count() > 0,
            cpu_may_skip: model.cpu_may_skip,
            device: if model.loads { model.device.max(hot) } else { hot },
            hot,
            startup: if device.is_some_and(Device::is_started) { 0.0 } else { rates.startup },
            compile: work.pipelines as f64 * PROGRAMS_PER_PIPELINE * rates.compile,
            compiled: record.compiled,
            can_restart: inputs.iter().all(can_replay),
        };
        Ok(Self { replaced, fragment, options, times, parquet, shape, model, threads })
    }

    pub fn ran_on_device(&self, time: Duration, report: &Report) {
        note_activity();
        self.shape.update(|record| {
            // A first run loads programs and pins memory, even if it compiles nothing.
            let is_typical = record.compiled == Some(true) && report.programs_compiled == 0;
            record.compiled = Some(true);
            let times =
                if self.model.is_resident { &mut record.resident } else { &mut record.streamed };
            if is_typical {
                times.add(time.as_secs_f64());
            }
        });
        if self.options.mode() == Mode::Auto && !CALIBRATED.load(Ordering::Relaxed) {
            let options = self.options.clone();
            background::start(move |stop| settle_in(&options, stop));
        }
    }

    /// It then needs a rehearsal, which shows whether the fault has passed.
    pub fn failed_on_device(&self) {
        self.shape.update(|record| record.compiled = Some(false));
    }

    fn ran_on_cpu(self: Arc<Self>, time: Duration, rows: usize, context: Arc<TaskContext>) {
        note_activity();
        let rehearses = self.shape.update(|record| {
            record.cpu.add(time.as_secs_f64());
            record.result_rows = Some(rows);
            record.lost += (time.as_secs_f64() - self.times.hot).max(0.0);
            record.lost_runs += u32::from(time.as_secs_f64() > self.times.hot);
            let is_due = self.options.mode() == Mode::Auto
                && !record.is_rehearsing
                && self.is_worth_rehearsing(record);
            record.is_rehearsing |= is_due;
            is_due
        });
        if rehearses {
            background::start(move |stop| {
                let outcome = self.clone().rehearse(context, stop);
                self.shape.update(|record| {
                    (record.is_rehearsing, record.lost, record.lost_runs) = (false, 0.0, 0);
                    record.rehearsals += 1;
                    record.compiled = Some(outcome.is_ok());
                });
                outcome?;
                settle_in(&self.options, stop)
            });
        }
    }

    /// The price is in time of the whole machine, as the loss is: compiling takes just one thread.
    fn is_worth_rehearsing(&self, record: &Record) -> bool {
        let Times { startup, compile, device, hot, .. } = self.times;
        let is_ready = record.compiled == Some(true) && !self.model.loads;
        // A rehearsal runs nothing but scans on the CPU: other operators are the user's to start.
        let is_scan = |input: &Plan| {
            input.downcast_ref().map_or(input, PeekedExec::input).children().is_empty()
        };
        let reads_scans = self.fragment.inputs().iter().all(is_scan);
        if is_ready || !reads_scans || !self.times.can_restart {
            return false;
        }
        // Columns that are in the cache already have shown that the device is wanted.
        if self.model.is_resident && record.rehearsals == 0 {
            return record.lost > 0.0;
        }
        // It doubles with each rehearsal that has not helped for long: the cache may be too small.
        let patience = 2_f64.powi(record.rehearsals);
        let is_repaid =
            record.lost > ((startup + compile) / self.threads as f64 + device - hot) * patience;
        match startup > 0.0 {
            true => is_repaid && record.cpu.count() > 1,
            false => is_repaid || f64::from(record.lost_runs) >= MOST_LOST_RUNS * patience,
        }
    }

    fn rehearse(self: Arc<Self>, context: Arc<TaskContext>, stop: &Stop) -> Result<()> {
        if stop.is_stopped() {
            return Err(Error::Cancelled);
        }
        let (device, inputs) = (self.options.select_device()?, self.fragment.inputs());
        Run::new(GpuExec::new(self, inputs, device, true), context, stop.clone()).rehearse()
    }
}

/// Pins the staging memory, and measures the rates on this worker unless they are known.
fn settle_in(options: &GpuOptions, stop: &Stop) -> Result<()> {
    let device = options.select_device()?;
    device.prepare_transfers()?;
    let name = &device.info().name;
    let is_known = Calibration::stored(options).is_some_and(|known| known.device() == name);
    if !CALIBRATED.swap(true, Ordering::Relaxed) && !is_known {
        Calibration::measure_here(options, stop)?;
    }
    Ok(())
}
