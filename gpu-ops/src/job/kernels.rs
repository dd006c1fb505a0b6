//! Compiling and launching kernels for a job.

use std::sync::Arc;

use super::Job;
use crate::Result;
use crate::device::{Arg, FixedProgram, Program, ProgramSource};
use crate::tuning::{
    CARRIED_ROWS, GROUPS_PER_UNIT, ITEMS_PER_THREAD, LAUNCH_ROWS_PER_UNIT, OPERATIONS_PER_LAUNCH,
};

impl Job {
    /// The most of `rows` rows that one work-group of [`Kernels::for_items`] takes.
    pub(crate) fn most_rows_of_work_group(&self, rows: usize) -> usize {
        let info = self.device.info();
        let of_unit = rows.div_ceil(info.compute_units).min(LAUNCH_ROWS_PER_UNIT);
        let share = of_unit.div_ceil(GROUPS_PER_UNIT);
        rows.min(share.next_multiple_of(info.group_size * ITEMS_PER_THREAD.max(CARRIED_ROWS)))
    }

    pub(crate) fn kernels(&self, files: FixedProgram) -> Result<Kernels<'_>> {
        Ok(self.kernels_of(self.program(&ProgramSource::fixed(files))?))
    }

    pub(crate) fn kernels_of(&self, program: Arc<Program>) -> Kernels<'_> {
        Kernels { job: self, program }
    }

    /// The program, which is compiled unless one of the caches has it.
    pub(crate) fn program(&self, source: &ProgramSource) -> Result<Arc<Program>> {
        let (program, compile_time) = self.live_device()?.program(source)?;
        if let Some(time) = compile_time {
            let report = &mut self.ledger.lock().report;
            report.programs_compiled += 1;
            report.compile_time += time;
        }
        Ok(program)
    }
}

/// A compiled program, ready to launch for a job.
pub(crate) struct Kernels<'a> {
    job: &'a Job,
    program: Arc<Program>,
}

impl Kernels<'_> {
    /// Runs a kernel that starts with `ROWS` and loops with `FOR_EACH_ROW`.
    pub fn for_rows(&self, kernel: &'static str, rows: usize, args: &[Arg]) -> Result<()> {
        self.for_items(kernel, rows, 1, 1, args)
    }

    /// Runs a kernel whose work-items take `items_per_thread` rows at a time. A row takes `cost` operations.
    pub fn for_items(
        &self,
        kernel: &'static str,
        rows: usize,
        items_per_thread: usize,
        cost: u64,
        args: &[Arg],
    ) -> Result<()> {
        let info = self.job.device.info();
        let filling = info.compute_units * GROUPS_PER_UNIT * info.group_size;
        let most_rows = info.compute_units * LAUNCH_ROWS_PER_UNIT;
        let step = (OPERATIONS_PER_LAUNCH / cost).min(most_rows as u64) as usize;
        let step = step.max(filling).next_multiple_of(items_per_thread);
        for first in (0..rows).step_by(step) {
            let end = rows.min(first + step);
            let groups = (end - first).div_ceil(info.group_size * items_per_thread);
            let groups = groups.min(info.compute_units * GROUPS_PER_UNIT);
            let bounds = [first.into(), end.into()];
            self.launch(kernel, groups, bounds.iter().chain(args))?;
        }
        Ok(())
    }

    /// Runs a kernel in which each group takes one tile.
    pub fn for_tiles(&self, kernel: &'static str, tiles: usize, args: &[Arg]) -> Result<()> {
        if tiles == 0 {
            return Ok(());
        }
        self.launch(kernel, tiles, args.iter())
    }

    /// As [`for_tiles`](Self::for_tiles), but on a queue of its own, and this waits for the kernel's end.
    ///
    /// It is for a kernel that takes long without filling the device, and so should not hold up other
    /// threads' kernels. Decompressing a Parquet page of 1 MiB takes a work-group some 4 ms, however idle
    /// the device is.
    pub fn for_tiles_aside(&self, kernel: &'static str, tiles: usize, args: &[Arg]) -> Result<()> {
        let aside = self.job.fork();
        Kernels { job: &aside, program: self.program.clone() }.for_tiles(kernel, tiles, args)?;
        aside.finish()
    }

    fn launch<'a>(
        &self,
        kernel: &'static str,
        groups: usize,
        args: impl Iterator<Item = &'a Arg>,
    ) -> Result<()> {
        let device = self.job.live_device()?;
        self.job.charge(device.launch(self.job.queue()?, &self.program, kernel, args, groups)?);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Device;
    use crate::device::args;

    /// Each work-item of `count_up` spins for a while, so that a command which failed to wait for it
    /// would come first.
    const SOURCE: &str = "
        KERNEL count_up(global volatile uint* values, uint to) {
            values[get_global_id(0)] = 0;
            for (uint step = 0; step < to; step++) values[get_global_id(0)] += 1;
        }";

    fn count_up(job: &Job, to: usize) -> crate::device::Buffer {
        let values = job.allocate(job.device().info().group_size, 4).unwrap();
        let source = ProgramSource { generated: SOURCE.to_owned(), ..ProgramSource::default() };
        job.kernels_of(job.program(&source).unwrap())
            .for_tiles("count_up", 1, args![&values, to])
            .unwrap();
        values
    }

    #[test]
    fn a_queue_waits_for_the_one_that_wrote_its_buffer() {
        let job = Job::new(&Device::best().unwrap());
        for to in 5000..5020 {
            let (values, reader) = (count_up(&job, to), job.fork());
            let copy = reader.allocate(values.len(), 1).unwrap();
            reader.copy(&values, &copy, 0).unwrap();
            assert_eq!(reader.read::<u32>(&copy).unwrap() as usize, to);
        }
    }

    #[test]
    fn only_flags_that_were_read_to_be_clear_need_no_fill() {
        let job = Job::new(&Device::best().unwrap().reopened(0));
        let raised = job.upload(&[9_u32]).unwrap();
        for (is_raised, is_reused) in [(false, false), (true, true), (false, false), (false, true)]
        {
            let flags = job.flags().unwrap();
            assert_eq!(flags.came_with_clear_flags(), is_reused);
            assert_eq!(job.read_flags::<u32>(&flags).unwrap(), 0);
            if is_raised {
                job.copy(&raised, &flags, 0).unwrap();
            }
        }
    }

    #[test]
    fn memory_is_reused_only_after_its_last_command() {
        // The limit leaves the pool just the one block.
        let device = Device::best().unwrap().reopened(0).with_memory_limit(2000);
        let (first, second) = (Job::new(&device), Job::new(&device));
        let len = device.info().group_size;
        for upload in [true, false] {
            drop(count_up(&first, 5000));
            let values =
                if upload { second.upload(&vec![7_u32; len]) } else { second.filled(len, 4, 7) };
            first.finish().unwrap();
            assert_eq!(second.download::<u32>(&values.unwrap(), len).unwrap(), vec![7; len]);
        }
    }
}
