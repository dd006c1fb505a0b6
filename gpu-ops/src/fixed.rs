//! The programs that are the same for every query. Once a device has them, it can run any pipeline
//! without a compiler.

use std::sync::atomic::Ordering;

use crate::backends::{Edition, interpreter_source, prepare_interpreter};
use crate::device::ProgramSource;
use crate::{Device, Job, Result, codegen, column, parquet, prefix_sum, sort, window};

/// All but the interpreter.
fn programs() -> impl Iterator<Item = ProgramSource> {
    let single = [column::PROGRAM, prefix_sum::PROGRAM, window::PROGRAM, codegen::RECASE_PROGRAM];
    single.into_iter().chain(sort::PROGRAMS).chain(parquet::PROGRAMS).map(ProgramSource::fixed)
}

impl Device {
    /// Whether all of its fixed programs have been compiled, by this process or into the
    /// [cache folder](crate::cache_folder). This does not start it.
    pub fn has_fixed_programs(&self) -> bool {
        let flag = self.fixed_programs_flag();
        let mut all = programs()
            .chain(std::iter::once_with(|| interpreter_source(self.info(), Edition::Common)));
        if !flag.load(Ordering::Relaxed) && all.all(|program| self.has_saved(&program)) {
            flag.store(true, Ordering::Relaxed);
        }
        flag.load(Ordering::Relaxed)
    }
}

impl Job {
    /// Loads the device's fixed programs, and compiles those that are not in the cache. That takes some
    /// seconds, once for each machine. Otherwise each is compiled when it is first needed.
    pub fn prepare_fixed_programs(&self) -> Result<()> {
        programs().try_for_each(|program| self.program(&program).map(drop))?;
        prepare_interpreter(self)?;
        self.device().fixed_programs_flag().store(true, Ordering::Relaxed);
        Ok(())
    }
}
