//! Runs a [`KernelSpec`]: as fused OpenCL C of its own, or as bytecode on the interpreter.
//!
//! Both are made from the same [operations](crate::spec::Opcode) and write the same layouts, so the choice
//! is made for each launch.

mod fused;
mod interpreter;
mod syntax;
mod tiering;

pub use interpreter::interpreter_source;

use crate::device::{Arg, Buffer};
use crate::spec::KernelSpec;
use crate::{Job, Result};

/// The value of one of a spec's parameters.
#[derive(Debug, Clone)]
pub enum Argument {
    /// A number's bits, or where a table starts among the constants.
    Scalar(i128),
    Buffer(Buffer),
}

/// The sizes of the cells that a kernel keeps in local memory, as in `aggregate.cl`.
#[derive(Debug, Clone, Copy, Default)]
pub struct LocalCells {
    pub bytes: usize,
    pub places: usize,
    pub copies: usize,
    pub stride: usize,
}

impl LocalCells {
    fn args(self) -> [Arg; 4] {
        // Drivers refuse an empty allocation.
        [Arg::Local(self.bytes.max(8)), self.places.into(), self.copies.into(), self.stride.into()]
    }
}

/// All that one run of a spec has of its own.
#[derive(Debug, Default)]
pub struct Bindings {
    pub rows: usize,
    pub skip: usize,
    /// About how many operations a row takes in its longest loop, or 1 if it has none.
    pub loop_cost: u64,
    /// One for each parameter.
    pub arguments: Vec<Argument>,
    /// The tables, each at a multiple of 16 bytes. One upload takes them all.
    pub constants: Vec<u8>,
    /// A byte for each row, if the sink flags rows.
    pub flags: Option<Buffer>,
    pub cells: LocalCells,
}

impl Bindings {
    /// Adds `bytes` to the constants, and returns where they start.
    pub fn append_constant(&mut self, bytes: &[u8]) -> usize {
        let start = self.constants.len();
        self.constants.extend_from_slice(bytes);
        self.constants.resize((self.constants.len() + 1).next_multiple_of(16), 0);
        start
    }
}

/// Queues the kernel, on the back end that the job [asks for](crate::Backend).
pub fn launch(job: &Job, spec: KernelSpec, bindings: Bindings) -> Result<()> {
    if let Some(program) = tiering::compiled(job, &spec) {
        return fused::launch(job, program, &spec, bindings);
    }
    let may_interpret = tiering::may_interpret(job, &bindings);
    match may_interpret.then(|| interpreter::assemble(job, &spec, &bindings)).flatten() {
        Some(bytecode) => {
            tiering::note_interpreted(job, spec, &bindings, bytecode.length());
            interpreter::launch(job, bytecode, bindings)
        }
        None => fused::launch(job, tiering::compile_now(job, &spec)?, &spec, bindings),
    }
}

#[cfg(test)]
pub use fused::source as fused_source;
