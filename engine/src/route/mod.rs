//! Routing: whether a fragment is faster on the device, and how much memory it will want there.
//!
//! It is pure: estimates and history go in, and a decision comes out. A [model](model) gives the first
//! estimates, and each run's time then replaces the estimate for its fingerprint. A run on the CPU
//! that the device would have beaten adds to a loss, and a loss that exceeds the price of getting
//! ready is what calls for a warm-up.

mod choice;
mod decoding;
mod memory;
mod model;

use std::time::Duration;

use lanesql_gpu_ops::Report;

pub use choice::{Choice, Times};
pub use decoding::Decoding;
pub use memory::{MemoryNeeds, planned_memory};
use model::Model;
pub use model::{InputFacts, Residence};

use crate::pipelines::Work;
use crate::runtime::{Demand, Rates, Record};

/// The programs that a pipeline takes, on average.
const PROGRAMS_PER_PIPELINE: f64 = 2.0;

/// A device that has not been seen on a fragment is taken to be this much faster than the model says,
/// so that a near miss gets its trial.
const OPTIMISM: f64 = 0.8;

/// Once the driver has started, a fragment that loses this many runs is warmed up however little it
/// loses on each: work so small leaves threads idle to compile on.
const MOST_LOST_RUNS: f64 = 8.0;

/// All that routing goes by.
pub struct Facts<'a> {
    pub inputs: Vec<InputFacts<'a>>,
    pub work: Work,
    /// The columns of the result.
    pub width: usize,
    pub record: Record,
    pub rates: Rates,
    pub decoding: Decoding,
    pub threads: usize,
    pub is_started: bool,
    /// Whether the CPU could take over after the inputs have been read.
    pub can_restart: bool,
}

/// What routing makes of a fragment.
#[derive(Debug, Clone, Copy)]
pub struct Route {
    pub times: Times,
    pub memory: MemoryNeeds,
    model: Model,
    threads: usize,
}

impl Route {
    pub fn new(mut facts: Facts) -> Self {
        let Facts { record, rates, threads, can_restart, .. } = facts;
        // What a filter keeps and how many groups there are is only guessed, until a run has shown it.
        if let Some(rows) = record.result_rows {
            facts.work.results = (rows * facts.width) as f64;
        }
        let model = Model::new(&facts);

        let cpu = record.cpu.or(model.cpu);
        // Where a size is a guess, the CPU's time shows how far off it was.
        let has_guess = facts.inputs.iter().any(|input| input.scan.is_guess);
        let scale = if has_guess { cpu / model.cpu } else { 1.0 };
        let seen = record.runs(model.can_be_resident).times;
        let optimism = if seen.count() == 0 && record.cpu.count() > 0 { OPTIMISM } else { 1.0 };
        let hot = seen.or(model.hot * scale * optimism);
        let times = Times {
            cpu,
            cpu_is_seen: record.cpu.count() > 0,
            cpu_may_skip: model.cpu_may_skip,
            device: if model.loads { model.device.max(hot) } else { hot },
            hot,
            startup: if facts.is_started { 0.0 } else { rates.startup },
            compile: facts.work.pipelines as f64 * PROGRAMS_PER_PIPELINE * rates.compile,
            compiled: record.compiled,
            can_restart,
        };
        let memory = MemoryNeeds::new(&facts, model.is_resident);
        Self { times, memory, model, threads }
    }

    /// Adds what a run on the device has asked for to `record`, however it has ended.
    pub fn note_demand(&self, record: &mut Record, demand: Demand) {
        record.runs_mut(self.model.is_resident).add_demand(demand);
    }

    /// Adds a run on the device to `record`.
    pub fn note_device_run(&self, record: &mut Record, time: Duration, report: &Report) {
        // A first run loads programs and pins memory, even if it compiles nothing.
        let is_typical = record.compiled == Some(true) && report.programs_compiled == 0;
        record.compiled = Some(true);
        if is_typical {
            record.runs_mut(self.model.is_resident).times.add(time.as_secs_f64());
        }
    }

    /// Adds a run on the CPU, which gave so many `rows`, to `record`.
    pub fn note_cpu_run(&self, record: &mut Record, time: Duration, rows: usize) {
        let time = time.as_secs_f64();
        record.cpu.add(time);
        record.result_rows = Some(rows);
        record.lost += (time - self.times.hot).max(0.0);
        record.lost_runs += u32::from(time > self.times.hot);
    }

    /// The price is in time of the whole machine, as the loss is: compiling takes just one thread.
    pub fn is_worth_warming_up(&self, record: &Record) -> bool {
        let Times { startup, compile, device, hot, can_restart, .. } = self.times;
        let is_ready = record.compiled == Some(true) && !self.model.loads;
        if is_ready || !can_restart || record.is_warming_up {
            return false;
        }
        // Columns that are in the cache already have shown that the device is wanted.
        if self.model.is_resident && record.warm_ups == 0 {
            return record.lost > 0.0;
        }
        // It doubles with each warm-up that has not helped for long: the cache may be too small.
        let patience = 2_f64.powi(record.warm_ups);
        let price = (startup + compile) / self.threads as f64 + device - hot;
        let is_repaid = record.lost > price * patience;
        if startup > 0.0 {
            is_repaid && record.cpu.count() > 1
        } else {
            is_repaid || f64::from(record.lost_runs) >= MOST_LOST_RUNS * patience
        }
    }
}
