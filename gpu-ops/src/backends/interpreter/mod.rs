//! A spec as bytecode, for one kernel that is compiled once for each machine. `interpreter.cl` describes
//! the machine.

mod assemble;
mod bytecode;
mod edition;
mod registers;
mod schedule;
mod source;

use std::sync::Arc;

pub use edition::Edition;
pub use source::interpreter_source;

use bytecode::{Bytecode, MOST_BUFFERS};

use super::Bindings;
use crate::device::{Arg, Program, Tiers};
use crate::spec::KernelSpec;
use crate::tuning::{CARRIED_ROWS, INTERPRETED_GROUPS_PER_UNIT, INTERPRETER_SLOWDOWN};
use crate::{Backend, Device, Job, Result};

/// The spec's bytecode. None if it calls a user's OpenCL C, or passes one of the machine's limits.
pub fn assemble(job: &Job, spec: &KernelSpec, bindings: &Bindings) -> Option<Bytecode> {
    // Few rows are better spread over the whole device than carried together.
    let info = job.device().info();
    let filling = info.compute_units * INTERPRETED_GROUPS_PER_UNIT * info.group_size;
    let carried = bindings.rows.div_ceil(filling).next_power_of_two().min(CARRIED_ROWS);
    Bytecode::encode(&assemble::instructions(spec)?, spec, bindings, carried)
}

/// The interpreter itself, which is compiled unless one of the caches has it.
pub fn program(job: &Job, edition: Edition) -> Result<Arc<Program>> {
    let known = &job.device().tiers()?.interpreters[edition as usize];
    if let Some(program) = known.get() {
        return Ok(program.clone());
    }
    let program = job.program(&interpreter_source(job.device().info(), edition))?;
    Ok(known.get_or_init(|| program).clone())
}

impl Device {
    /// Whether its [full interpreter](Job::prepare_full_interpreter) is loaded, or is in the
    /// [cache folder](crate::cache_folder). This does not start it.
    pub fn has_full_interpreter(&self) -> bool {
        let is_loaded = |tiers: &Tiers| tiers.interpreters[Edition::Full as usize].get().is_some();
        self.is_started() && self.tiers().is_ok_and(is_loaded)
            || self.has_saved(&interpreter_source(self.info(), Edition::Full))
    }
}

impl Job {
    /// Loads the device's second interpreter, which also has the long functions of strings, and compiles it
    /// unless it is in the cache. Without it, a kernel that calls one of those waits for the compiler.
    pub fn prepare_full_interpreter(&self) -> Result<()> {
        program(self, Edition::Full).map(drop)
    }
}

pub fn launch(job: &Job, edition: Edition, bytecode: &Bytecode, bindings: &Bindings) -> Result<()> {
    let kernels = job.kernels_of(program(job, edition)?);
    let constants = [&bindings.constants, bytemuck::cast_slice(&bytecode.words)].concat();
    let mut args = vec![
        bytecode.carried.into(),
        Arg::Value(bytemuck::cast(bytecode.starts), 16),
        (&job.upload_constants(&constants)?).into(),
        bindings.flags.as_ref().into(),
    ];
    args.extend(bindings.cells.args());
    args.push(bytecode.has_owners.into());
    args.extend((0..MOST_BUFFERS).map(|position| Arg::from(bytecode.buffers.get(position))));
    let cost = bindings.loop_cost.saturating_mul(INTERPRETER_SLOWDOWN);
    kernels.for_items("interpret", bindings.rows, bytecode.carried, cost, &args)?;
    job.note_kernel(Backend::Interpreted);
    Ok(())
}
