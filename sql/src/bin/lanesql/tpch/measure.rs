//! Runs one query several times.

use std::sync::Arc;
use std::time::{Duration, Instant};

use lanesql::datafusion::physical_plan::collect;
use lanesql::datafusion::prelude::DataFrame;
use lanesql::{GpuOptions, Kernels, Placement};
use lanesql_engine::plans::total;
use serde::Serialize;

use super::answers::Answer;
use crate::Result;

/// So many later runs are left untimed, where their kernels have yet to be compiled in the background.
const MOST_SPARE_RUNS: u32 = 2;

#[derive(Serialize)]
pub struct Times {
    pub first_ms: f64,
    /// The median of `runs_ms`.
    pub hot_ms: f64,
    /// The runs after the first.
    pub runs_ms: Vec<f64>,
    /// The median of the part of those runs that went to parsing and planning.
    pub planning_ms: f64,
}

pub struct Measurement {
    pub times: Times,
    /// One for each run.
    pub answers: Vec<Answer>,
    /// Of the last run.
    pub placement: Placement,
    pub shuffled_bytes: usize,
    /// In all the runs.
    pub programs_compiled: usize,
}

/// Each run goes from SQL text to the last batch on the host, and shares no plan with another.
pub async fn measure(
    hot_runs: u32,
    parse: impl AsyncFn() -> lanesql::Result<DataFrame>,
) -> Result<Measurement> {
    let (mut totals, mut plannings, mut answers) = (Vec::new(), Vec::new(), Vec::new());
    let (mut placement, mut shuffled_bytes, mut programs_compiled) = (Placement::default(), 0, 0);
    let mut spare_runs = MOST_SPARE_RUNS;
    while totals.len() <= hot_runs as usize {
        let start = Instant::now();
        let rows = parse().await?;
        let plan = rows.create_physical_plan().await?;
        let planning = milliseconds(start.elapsed());
        let batches = collect(plan.clone(), Arc::new(rows.task_ctx())).await?;
        let time = milliseconds(start.elapsed());

        let kernels = GpuOptions::of(rows.task_ctx().session_config().options()).kernels();
        let will_be_compiled = kernels == Kernels::Auto && total(&plan, "interpreted_kernels") > 0;
        if will_be_compiled && !totals.is_empty() && spare_runs > 0 {
            spare_runs -= 1;
        } else {
            plannings.push(planning);
            totals.push(time);
        }

        answers.push(Answer::new(rows.logical_plan(), &batches)?);
        placement = Placement::of(&*plan);
        shuffled_bytes = total(&plan, "shuffled_bytes");
        programs_compiled += total(&plan, "programs_compiled");
        // The later runs then find their columns cached and their kernels compiled.
        lanesql::background_work_done().await;
    }
    let runs_ms = totals.split_off(1);
    let times = Times {
        first_ms: totals[0],
        hot_ms: median(&runs_ms),
        planning_ms: median(&plannings[1..]),
        runs_ms,
    };
    Ok(Measurement { times, answers, placement, shuffled_bytes, programs_compiled })
}

pub fn milliseconds(time: Duration) -> f64 {
    time.as_micros() as f64 / 1e3
}

fn median(values: &[f64]) -> f64 {
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted[sorted.len() / 2].midpoint(sorted[(sorted.len() - 1) / 2])
}
