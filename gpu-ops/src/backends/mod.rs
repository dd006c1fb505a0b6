//! Runs a [`KernelSpec`]: as fused OpenCL C of its own, or as bytecode on the interpreter.
//!
//! Both are made from the same [operations](crate::spec::Opcode) and write the same layouts, so the choice
//! is made for each launch.

mod fused;
mod interpreter;
mod syntax;
mod tiering;

use std::sync::atomic::Ordering;

#[cfg(test)]
pub use fused::source as fused_source;
pub use interpreter::{Edition, interpreter_source};

use crate::device::{Arg, Buffer};
use crate::spec::KernelSpec;
use crate::{Backend, Error, Job, Result};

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
    let edition = Edition::of(&spec);
    let may_interpret = tiering::may_interpret(job, edition, &bindings);
    let bytecode = may_interpret.then(|| interpreter::assemble(job, &spec, &bindings)).flatten();
    if let Some(bytecode) = bytecode {
        match interpreter::launch(job, edition, &bytecode, &bindings) {
            Ok(()) => {
                tiering::note_interpreted(job, spec, &bindings, bytecode.length());
                return Ok(());
            }
            Err(error) if job.backend() == Backend::Auto => give_up_interpreter(job, error)?,
            Err(error) => return Err(error),
        }
    }
    fused::launch(job, tiering::compile_now(job, &spec)?, &spec, bindings)
}

/// Has the interpreter loaded or compiled, if the device can run it.
pub fn prepare_interpreter(job: &Job) -> Result<()> {
    interpreter::program(job, Edition::Common)
        .map(drop)
        .or_else(|error| give_up_interpreter(job, error))
}

/// The interpreter is by far the largest kernel, and a driver that refuses it may well take the fused ones.
/// Any other `error` is returned.
fn give_up_interpreter(job: &Job, error: Error) -> Result<()> {
    let (Error::Build(_) | Error::Unsupported(_)) = error else { return Err(error) };
    tracing::warn!(%error, "the device cannot run the interpreter, so kernels are compiled");
    job.device().tiers()?.refuses_interpreter.store(true, Ordering::Relaxed);
    Ok(())
}

#[cfg(test)]
mod tests {
    use arrow::array::record_batch;

    use super::*;
    use crate::{Device, Pipeline, Table, TextFunction};

    #[test]
    fn a_long_function_is_compiled_until_the_device_has_the_full_interpreter() {
        let empty = tempfile::tempdir().unwrap();
        let device = Device::best().unwrap().reopened(0).with_cache_folder(empty.path());
        let job = Job::new(&device).with_backend(Backend::Auto);
        let batch = record_batch!(("text", Utf8, ["a", "b"])).unwrap();
        let rows = Pipeline::scan(Table::upload(&job, &batch).unwrap()).unwrap();
        let digest = rows.column("text").unwrap().text(TextFunction::Md5, &[]).unwrap();
        assert!(rows.needs_compiler(std::slice::from_ref(&digest), Some(&device)));
        assert_eq!(rows.collect(&job, std::slice::from_ref(&digest)).unwrap().num_rows(), 2);
        assert_eq!((job.report().compiled_kernels, job.report().interpreted_kernels), (1, 0));

        job.prepare_full_interpreter().unwrap();
        let twice = [digest.text(TextFunction::Md5, &[]).unwrap()];
        assert!(!rows.needs_compiler(&twice, Some(&device)));
        assert_eq!(rows.collect(&job, &twice).unwrap().num_rows(), 2);
        assert_eq!((job.report().compiled_kernels, job.report().interpreted_kernels), (1, 1));
    }

    #[test]
    fn a_device_that_refuses_the_interpreter_compiles_its_kernels() {
        let job = Job::new(&Device::best().unwrap().reopened(0)).with_backend(Backend::Auto);
        assert!(give_up_interpreter(&job, Error::Driver("a passing fault".to_owned())).is_err());
        give_up_interpreter(&job, Error::Build("too large".to_owned())).unwrap();
        let batch = record_batch!(("flag", Boolean, [true, false, true])).unwrap();
        let rows = Pipeline::scan(Table::upload(&job, &batch).unwrap()).unwrap();
        let flag = rows.column("flag").unwrap();
        assert_eq!(rows.filter(&flag).unwrap().collect(&job, &[flag]).unwrap().num_rows(), 2);
        assert_eq!(job.report().interpreted_kernels, 0);
    }
}
