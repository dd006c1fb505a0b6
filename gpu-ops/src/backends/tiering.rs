//! Decides which specs are compiled, and when.
//!
//! Compiling takes some tenths of a second of one core, and the interpreter is only a few times slower than
//! what it gives. So a spec is compiled in the background, once it has shown that it will be used again.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::{Bindings, Edition, fused};
use crate::device::{Program, Tier, Tiers};
use crate::spec::KernelSpec;
use crate::tuning::{
    COMPILE_WHEN_INTERPRETED_FOR, CPU_INSTRUCTION_SECONDS, GPU_INSTRUCTION_SECONDS,
    MOST_INSTRUCTIONS_COMPILED_EAGERLY, WAIT_RATHER_THAN_INTERPRET_FOR,
};
use crate::{Backend, Device, DeviceKind, Job, Result};

/// The spec's own program, if the device has it and the job may use it.
pub fn compiled(job: &Job, spec: &KernelSpec) -> Option<Arc<Program>> {
    let tiers = job.device().tiers().ok().filter(|_| job.backend() != Backend::Interpreted)?;
    tiers.compiled(spec)
}

/// Whether to interpret a spec that has not been compiled. A row's loops may be so long that it is
/// quicker to wait for the compiler.
pub fn may_interpret(job: &Job, edition: Edition, bindings: &Bindings) -> bool {
    match job.backend() {
        Backend::Interpreted => true,
        Backend::Compiled => false,
        Backend::Auto if edition == Edition::Full && !job.device().has_full_interpreter() => false,
        Backend::Auto => {
            let is_refused = |tiers: &Tiers| tiers.refuses_interpreter.load(Ordering::Relaxed);
            !job.device().tiers().is_ok_and(is_refused)
                && seconds(job.device(), bindings.rows, bindings.loop_cost)
                    < WAIT_RATHER_THAN_INTERPRET_FOR
        }
    }
}

/// About how long the interpreter takes over so many rows of so many instructions.
fn seconds(device: &Device, rows: usize, instructions: u64) -> f64 {
    let is_cpu = device.info().kind == DeviceKind::Cpu;
    let each = if is_cpu { CPU_INSTRUCTION_SECONDS } else { GPU_INSTRUCTION_SECONDS };
    rows as f64 * instructions as f64 * each / device.info().compute_units as f64
}

pub fn compile_now(job: &Job, spec: &KernelSpec) -> Result<Arc<Program>> {
    fused::check_arguments(job, spec)?;
    let program = job.program(&fused::source(spec))?;
    job.device().tiers()?.update(spec, |tier| tier.compiled = Some(program.clone()));
    Ok(program)
}

/// Counts a launch of so many `instructions`, and asks for the spec to be compiled if it has earned that.
pub fn note_interpreted(job: &Job, spec: KernelSpec, bindings: &Bindings, instructions: usize) {
    let (Backend::Auto, Some(compiler), Ok(tiers)) =
        (job.backend(), job.compiler(), job.device().tiers())
    else {
        return;
    };
    let time = seconds(job.device(), bindings.rows, bindings.loop_cost + instructions as u64);
    if tiers.update(&spec, |tier| earns_compiling(tier, job.id(), time, instructions)) {
        let request = Request { device: job.device().clone(), spec, is_done: false };
        compiler.execute(Box::new(move || request.compile()));
    }
}

fn earns_compiling(tier: &mut Tier, job: u64, seconds: f64, instructions: usize) -> bool {
    tier.interpreted_seconds += seconds;
    let is_repeated = *tier.first_job.get_or_insert(job) != job;
    let has_earned = (is_repeated && instructions <= MOST_INSTRUCTIONS_COMPILED_EAGERLY)
        || tier.interpreted_seconds >= COMPILE_WHEN_INTERPRETED_FOR;
    has_earned && !std::mem::replace(&mut tier.is_requested, true)
}

/// If it is dropped before it has been tried, a later launch asks again.
struct Request {
    device: Device,
    spec: KernelSpec,
    is_done: bool,
}

impl Request {
    fn compile(mut self) {
        self.is_done = true;
        if let Err(error) = compile_now(&Job::new(&self.device), &self.spec) {
            tracing::debug!(%error, "a kernel stays interpreted");
        }
    }
}

impl Drop for Request {
    fn drop(&mut self) {
        if let (false, Ok(tiers)) = (self.is_done, self.device.tiers()) {
            tiers.update(&self.spec, |tier| tier.is_requested = false);
        }
    }
}
