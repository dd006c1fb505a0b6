//! Routing: whether a fragment is faster on the device, and how much memory it will want there.
//!
//! It is pure: estimates and history go in, and a decision comes out. A [model](model) gives the first
//! estimates, and each run's time then replaces the estimate for its fingerprint. A run on the CPU
//! that the device would have beaten adds to a loss, and a loss that exceeds the price of getting
//! ready has the device prepared in the background.

mod choice;
mod decoding;
mod memory;
mod model;
#[cfg(test)]
mod tests;

use std::time::Duration;

use lanesql_gpu_ops::Report;

use choice::{Obstacle, Times};
pub use decoding::Decoding;
pub use memory::{MemoryNeeds, planned_memory};
use model::Model;
pub use model::{InputFacts, Residence, decoding_threads};

use crate::pipelines::Work;
use crate::runtime::{Demand, Rates, Record};

/// How far the model may overrate the CPU's time over arrays in memory, before that has been seen.
const CPU_DOUBT: f64 = 1.5;

/// From so many seconds, a fragment that would leave its arrays cached is routed as one over files is.
const LONG_RUN: f64 = 0.03;

/// A fragment over files goes to the device even if it is estimated to take this many times as long,
/// where its columns are cached or will be. Later queries share those. And while the model is near
/// the device's time, it is far below the CPU's where strings are long or joins in a poor order.
const BOLDNESS: f64 = 1.5;

/// The seconds by which the model may underrate loading even a small table. A fragment that cannot
/// afford them has its columns loaded in the background.
const LOADING_DOUBT: f64 = 5e-3;

/// A device that has not been seen on a fragment is taken to be this much faster than the model says,
/// so that a near miss gets its trial.
const OPTIMISM: f64 = 0.8;

/// The share of the start-up time that pinning memory and loading the fixed programs take.
const LAST_STEPS: f64 = 0.1;

/// The driver is started as soon as one fragment is estimated to lose this share of the start-up time
/// without it. More such queries will come, and one so large does not feel the driver being loaded.
const LOSS_TO_START: f64 = 0.05;

/// Once the driver has started, the device is prepared for a fragment that loses this many runs,
/// however little it loses on each: work so small leaves threads idle.
const MOST_LOST_RUNS: f64 = 8.0;

/// A fragment that has failed on the device stays off it for so many runs, and for twice as many after
/// each further failure. The run that fell back counts as one.
const BARRED_RUNS: u32 = 4;

/// How near the device is to running a query.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Startup {
    /// Its driver has been starting for so many seconds, which are none if nobody has started it.
    Starting(f64),
    /// Only pinning memory and loading the fixed programs are left.
    Started,
    Done,
}

/// All that routing goes by.
#[derive(Clone)]
pub struct Facts {
    pub inputs: Vec<InputFacts>,
    pub work: Work,
    /// The columns of the result.
    pub width: usize,
    pub record: Record,
    pub rates: Rates,
    pub decoding: Decoding,
    pub threads: usize,
    pub startup: Startup,
    /// Whether the device is known to lack its fixed programs.
    pub lacks_programs: bool,
    /// Whether the fragment has a kernel that cannot be interpreted, and may not have been compiled.
    pub needs_compiler: bool,
}

/// What routing makes of a fragment.
#[derive(Debug, Clone, Copy)]
pub struct Route {
    pub times: Times,
    pub memory: MemoryNeeds,
    model: Model,
    threads: usize,
    /// Whether the driver has yet to start.
    is_cold: bool,
    is_worth_starting: bool,
}

impl Route {
    pub fn new(mut facts: Facts) -> Self {
        let Facts { record, rates, threads, .. } = facts;
        // What a filter keeps and how many groups there are is only guessed, until a run has shown it.
        if let Some(rows) = record.result_rows {
            facts.work.results = (rows * facts.width) as f64;
        }
        let model = Model::new(&facts);

        let cpu = record.cpu.or(model.cpu);
        // Where a size is a guess, the CPU's time shows how far off it was.
        let has_guess = facts.inputs.iter().any(|input| input.is_guess);
        let scale = if has_guess { cpu / model.cpu } else { 1.0 };
        let seen = record.runs(model.can_be_resident).times;
        let optimism = if seen.count() == 0 && record.cpu.count() > 0 { OPTIMISM } else { 1.0 };
        let hot = seen.or(model.hot * scale * optimism);
        let times = Times {
            cpu,
            device: if model.loads { record.streamed.times.or(model.device).max(hot) } else { hot },
            hot,
            startup: startup_time(&facts),
            compile: compile_time(&facts),
            allowed: allowed_time(&model, &record, cpu, hot),
            obstacle: obstacle(&facts),
        };
        Self {
            times,
            memory: MemoryNeeds::new(&facts, model.is_resident),
            model,
            threads,
            is_cold: matches!(facts.startup, Startup::Starting(_)),
            is_worth_starting: cpu - hot > rates.startup * LOSS_TO_START,
        }
    }

    /// Whether the device should be got ready at once, wherever the fragment runs.
    pub fn wants_device(&self) -> bool {
        self.is_worth_starting || self.times.favour_device()
    }

    /// Whether the device lacks something that the background can give it, and the fragment has lost
    /// more than that costs. The price is in time of the whole machine, as the loss is.
    pub fn is_worth_preparing(&self, record: &Record) -> bool {
        let Times { startup, device, hot, .. } = self.times;
        let is_ready = startup == 0.0 && !self.model.loads;
        if is_ready || record.is_being_prepared || record.barred_runs > 0 {
            return false;
        }
        // It doubles with each preparation that has not helped for long: the cache may be too small.
        let patience = 2_f64.powi(record.preparations);
        let is_repaid = record.lost > (startup / self.threads as f64 + device - hot) * patience;
        if self.is_cold {
            is_repaid && record.cpu.count() > 1
        } else {
            is_repaid || f64::from(record.lost_runs) >= MOST_LOST_RUNS * patience
        }
    }

    /// Adds what a run on the device has asked for to `record`, however it has ended.
    pub fn note_demand(&self, record: &mut Record, demand: Demand) {
        record.runs_mut(self.model.is_resident).add_demand(demand);
    }

    /// Adds a run on the device to `record`.
    pub fn note_device_run(&self, record: &mut Record, time: Duration, report: &Report) {
        // A first run fills the pool of memory, and may have waited for the driver.
        if record.has_run_on_device && report.programs_compiled == 0 {
            record.runs_mut(self.model.is_resident).times.add(time.as_secs_f64());
        }
        (record.has_run_on_device, record.failures, record.barred_runs) = (true, 0, 0);
    }

    /// Adds a run that has failed on the device to `record`.
    pub fn note_failure(&self, record: &mut Record) {
        record.barred_runs = BARRED_RUNS.saturating_mul(2_u32.saturating_pow(record.failures));
        record.failures = record.failures.saturating_add(1);
    }

    /// Adds a run on the CPU, which gave so many `rows`, to `record`.
    pub fn note_cpu_run(&self, record: &mut Record, time: Duration, rows: usize) {
        let time = time.as_secs_f64();
        record.cpu.add(time);
        record.result_rows = Some(rows);
        record.lost += (time - self.times.hot).max(0.0);
        record.lost_runs += u32::from(time > self.times.hot);
        record.barred_runs = record.barred_runs.saturating_sub(1);
    }
}

fn startup_time(facts: &Facts) -> f64 {
    let (whole, last_steps) = (facts.rates.startup, facts.rates.startup * LAST_STEPS);
    match facts.startup {
        Startup::Starting(elapsed) => (whole - elapsed).max(last_steps),
        Startup::Started => last_steps,
        Startup::Done => 0.0,
    }
}

/// What the fragment has lost on the CPU counts towards it, so that repetition brings it to the device.
fn compile_time(facts: &Facts) -> f64 {
    let programs = if facts.needs_compiler { facts.work.pipelines as f64 } else { 0.0 };
    (programs * facts.rates.compile - facts.record.lost).max(0.0)
}

fn allowed_time(model: &Model, record: &Record, cpu: f64, hot: f64) -> f64 {
    // Columns that a run has loaded and that are gone again will not be shared this time either.
    let invests = model.loads && !record.has_run_on_device && hot < cpu;
    let allowed = if record.cpu.count() > 0 {
        cpu
    } else if !model.reads_files {
        if invests && cpu > LONG_RUN { cpu * BOLDNESS } else { cpu / CPU_DOUBT }
    } else if invests || model.is_resident {
        cpu * BOLDNESS
    } else {
        cpu
    };
    if model.loads { allowed - LOADING_DOUBT } else { allowed }
}

fn obstacle(facts: &Facts) -> Option<Obstacle> {
    if facts.lacks_programs {
        return Some(Obstacle::NoFixedPrograms);
    }
    (facts.record.barred_runs > 0).then_some(Obstacle::RecentFailure)
}
