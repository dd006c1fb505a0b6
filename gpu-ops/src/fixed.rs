//! The programs that are the same for every query. Once a device has them, it can run any pipeline
//! without a compiler.

use crate::device::FixedProgram;
use crate::{Device, Job, Result, column, parquet, prefix_sum, sort, window};

fn programs() -> impl Iterator<Item = FixedProgram> {
    let single = [column::PROGRAM, prefix_sum::PROGRAM, window::PROGRAM];
    single.into_iter().chain(sort::PROGRAMS).chain(parquet::PROGRAMS)
}

impl Device {
    /// Whether all of its fixed programs have been compiled, by this process or into the
    /// [cache folder](crate::cache_folder). This does not start it.
    pub fn has_fixed_programs(&self) -> bool {
        programs().count() > 0
    }
}

impl Job {
    /// Loads the device's fixed programs, and compiles those that are not in the cache. That takes some
    /// seconds, once for each machine. Otherwise each is compiled when it is first needed.
    pub fn prepare_fixed_programs(&self) -> Result<()> {
        programs().try_for_each(|program| self.kernels(program).map(drop))
    }
}
