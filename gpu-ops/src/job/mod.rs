//! One piece of work on a device: it can be cancelled, and it keeps count of its costs.

mod budget;
mod report;

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};

use arrow::array::BooleanBufferBuilder;
use bytemuck::Pod;
use parking_lot::Mutex;
use rayon::{ThreadPool, ThreadPoolBuilder};

use budget::Budget;
pub(crate) use budget::TableClaim;
pub use budget::{HostLease, HostMemory};
pub use report::Report;
use report::{Ledger, PipelineReport};

use crate::device::{Arg, Buffer, Device, Event, Lane, Program, SourceFile};
use crate::pipeline::PipelineId;
use crate::tuning::{
    GROUPS_PER_UNIT, LAUNCH_ROWS_PER_UNIT, OPERATIONS_PER_LAUNCH, STAGING_BYTES, STRIP_ROWS,
};
use crate::{Error, Result};

/// The threads that background jobs encode on: a quarter of the machine's.
static BACKGROUND: LazyLock<Option<ThreadPool>> = LazyLock::new(|| {
    ThreadPoolBuilder::new().num_threads(rayon::current_num_threads().div_ceil(4)).build().ok()
});

/// The context that uploads and pipelines run in. Clones share its report and its cancellation.
///
/// Its calls block while the device works, so async code makes them on a blocking thread.
#[derive(Debug, Clone)]
pub struct Job {
    device: Device,
    ledger: Arc<Mutex<Ledger>>,
    cancelled: Arc<AtomicBool>,
    may_compile: Arc<AtomicBool>,
    budget: Budget,
    /// Where its work on the host runs, if not on all of the machine's threads.
    threads: Option<&'static ThreadPool>,
    /// The pipeline that this clone's kernels are charged to.
    pipeline: Option<PipelineId>,
}

impl Job {
    /// A job on `device` that has cost nothing yet.
    pub fn new(device: &Device) -> Self {
        Self {
            device: device.clone(),
            ledger: Arc::default(),
            cancelled: Arc::default(),
            may_compile: Arc::new(AtomicBool::new(true)),
            budget: Budget::new(device.memory_limit()),
            threads: None,
            pipeline: None,
        }
    }

    /// Keeps its work on the host to a quarter of the machine's threads.
    pub fn in_background(self) -> Self {
        Self { threads: BACKGROUND.as_ref(), ..self }
    }

    /// The number of threads that its work on the host may take.
    pub fn threads(&self) -> usize {
        self.threads.map_or_else(rayon::current_num_threads, ThreadPool::current_num_threads)
    }

    /// Sets whether a kernel that is in neither cache is compiled, as at first, or is
    /// [`Error::NotCompiled`].
    pub fn allow_compiling(&self, allowed: bool) {
        self.may_compile.store(allowed, Ordering::Relaxed);
    }

    /// The device it runs on.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// Makes the job's next allocation or launch, on any thread, fail with [`Error::Cancelled`].
    pub fn cancel(&self) {
        self.cancelled.store(true, Ordering::Relaxed);
    }

    /// Waits for the kernels that are queued, and fails if any of the job's has.
    pub fn finish(&self) -> Result<()> {
        self.device.finish()?;
        self.ledger.lock().check()
    }

    /// The costs so far. It waits for the kernels that are queued.
    pub fn report(&self) -> Report {
        let mut ledger = self.ledger.lock();
        ledger.time_commands();
        ledger.report.clone()
    }

    fn live_device(&self) -> Result<&Device> {
        if self.cancelled.load(Ordering::Relaxed) {
            return Err(Error::Cancelled);
        }
        Ok(&self.device)
    }

    /// Does `work`, whose parallel iterators run on this job's threads.
    pub(crate) fn on_its_threads<T: Send>(&self, work: impl FnOnce() -> T + Send) -> T {
        match self.threads {
            Some(threads) => threads.install(work),
            None => work(),
        }
    }

    pub(crate) fn charged_to(&self, pipeline: PipelineId) -> Self {
        Self { pipeline: Some(pipeline), ..self.clone() }
    }

    pub(crate) fn note(&self, change: impl FnOnce(&mut PipelineReport)) {
        if let Some(pipeline) = self.pipeline {
            change(self.ledger.lock().report.pipelines.entry(pipeline).or_default());
        }
    }

    pub(crate) fn note_strategy(&self, strategy: &'static str) {
        self.note(|pipeline| pipeline.strategy = Some(strategy));
    }

    pub(crate) fn note_rows_out(&self, rows: usize) {
        self.note(|pipeline| *pipeline.rows_out.get_or_insert(0) += rows);
    }

    pub(crate) fn note_spilled(&self, bytes: usize) {
        self.note(|pipeline| pipeline.spilled_bytes += bytes);
        self.ledger.lock().report.spilled_bytes += bytes;
    }

    pub(crate) fn note_encoding(&self, time: std::time::Duration) {
        self.ledger.lock().report.encode_time += time;
    }

    fn charge(&self, command: Event) {
        self.ledger.lock().charge(self.pipeline, command);
    }

    /// `count` values of `width` bytes each, with arbitrary contents.
    pub(crate) fn allocate(&self, count: usize, width: usize) -> Result<Buffer> {
        self.live_device()?.allocate(count.saturating_mul(width))
    }

    /// `count` copies of the low `width` bytes of `bits`.
    pub(crate) fn filled(&self, count: usize, width: usize, bits: i128) -> Result<Buffer> {
        let buffer = self.allocate(count, width)?;
        // Drivers fill fastest by whole words.
        let pattern = bits.to_le_bytes()[..width].repeat((4 / width).max(1));
        self.charge(self.device.fill(&buffer, &pattern)?);
        Ok(buffer)
    }

    /// A bitmap of `bits` bits, all set or all clear.
    pub(crate) fn bitmap(&self, bits: usize, set: bool) -> Result<Buffer> {
        self.filled(bits.div_ceil(32), 4, -i128::from(set))
    }

    /// Copies all of `from` to `offset` in `to`.
    pub(crate) fn copy(&self, from: &Buffer, to: &Buffer, offset: usize) -> Result<()> {
        if from.len() > 0 {
            self.charge(self.device.copy(from, to, offset)?);
        }
        Ok(())
    }

    /// A new buffer of consecutive pieces of these lengths, each written in place by `write`.
    pub(crate) fn upload_pieces(
        &self,
        lengths: impl Iterator<Item = usize>,
        write: impl Fn(usize, &mut [u8]) + Sync,
    ) -> Result<Buffer> {
        let mut len = 0;
        let place = |length| {
            len += length;
            len - length..len
        };
        let pieces: Vec<_> = lengths.map(place).collect();
        let buffer = self.allocate(len, 1)?;
        let time = self.device.upload(&buffer, &pieces, write)?;
        let report = &mut self.ledger.lock().report;
        report.uploaded_bytes += len;
        report.upload_time += time;
        Ok(buffer)
    }

    /// A new buffer that holds `parts` one after another.
    pub(crate) fn upload_parts(&self, parts: &[&[u8]]) -> Result<Buffer> {
        let pieces: Vec<_> = parts.iter().flat_map(|part| part.chunks(STAGING_BYTES)).collect();
        let lengths = pieces.iter().map(|piece| piece.len());
        self.upload_pieces(lengths, |index, bytes| bytes.copy_from_slice(pieces[index]))
    }

    pub(crate) fn upload<T: Pod>(&self, values: &[T]) -> Result<Buffer> {
        self.upload_parts(&[bytemuck::cast_slice(values)])
    }

    pub(crate) fn upload_bits(&self, mut bits: BooleanBufferBuilder) -> Result<Buffer> {
        // Kernels read a bitmap by 32-bit words.
        bits.append_n(bits.len().next_multiple_of(32) - bits.len(), true);
        self.upload(bits.as_slice())
    }

    /// The first `count` values of `buffer`, once the kernels queued so far have run.
    pub(crate) fn download<T: Pod>(&self, buffer: &Buffer, count: usize) -> Result<Vec<T>> {
        let mut values = vec![T::zeroed(); count];
        let time = self.device.download(buffer, bytemuck::cast_slice_mut(&mut values))?;
        let mut ledger = self.ledger.lock();
        ledger.report.downloaded_bytes += count * size_of::<T>();
        ledger.report.download_time += time;
        ledger.check().map(|()| values)
    }

    pub(crate) fn read<T: Pod>(&self, buffer: &Buffer) -> Result<T> {
        Ok(self.download(buffer, 1)?[0])
    }

    /// The most of `rows` rows that one work-group of [`Kernels::for_strips`] takes.
    pub(crate) fn most_rows_of_work_group(&self, rows: usize) -> usize {
        let info = self.device.info();
        let of_unit = rows.div_ceil(info.compute_units).min(LAUNCH_ROWS_PER_UNIT);
        let share = of_unit.div_ceil(GROUPS_PER_UNIT);
        rows.min(share.next_multiple_of(info.group_size * STRIP_ROWS))
    }

    /// The kernels of the program made of `files` and then `generated`.
    pub(crate) fn kernels(&self, files: &[&SourceFile], generated: &str) -> Result<Kernels<'_>> {
        self.kernels_after("", files, generated)
    }

    /// The same, after a `preamble` that is a user's.
    pub(crate) fn kernels_after(
        &self,
        preamble: &str,
        files: &[&SourceFile],
        generated: &str,
    ) -> Result<Kernels<'_>> {
        let (program, compile_time) = self.live_device()?.program(
            preamble,
            files,
            generated,
            self.may_compile.load(Ordering::Relaxed),
        )?;
        if let Some(time) = compile_time {
            let report = &mut self.ledger.lock().report;
            report.programs_compiled += 1;
            report.compile_time += time;
        }
        Ok(Kernels { job: self, program })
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
        self.for_strips(kernel, rows, 1, 1, args)
    }

    /// The same, for one that takes `strip_rows` rows at a time, each of which takes `cost` operations.
    pub fn for_strips(
        &self,
        kernel: &'static str,
        rows: usize,
        strip_rows: usize,
        cost: u64,
        args: &[Arg],
    ) -> Result<()> {
        let info = self.job.device.info();
        let filling = info.compute_units * GROUPS_PER_UNIT * info.group_size;
        let most_rows = info.compute_units * LAUNCH_ROWS_PER_UNIT;
        let step = (OPERATIONS_PER_LAUNCH / cost).min(most_rows as u64) as usize;
        let step = step.max(filling).next_multiple_of(strip_rows);
        for first in (0..rows).step_by(step) {
            let end = rows.min(first + step);
            let groups = (end - first).div_ceil(info.group_size * strip_rows);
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

    /// The same, for a kernel that takes long without filling the device. It holds up no other
    /// thread's kernels, and this waits for its end.
    pub fn for_tiles_aside(&self, kernel: &'static str, tiles: usize, args: &[Arg]) -> Result<()> {
        if tiles == 0 {
            return Ok(());
        }
        let device = self.job.live_device()?;
        let launched = device.launch(&self.program, kernel, args.iter(), tiles, Lane::Aside)?;
        launched.wait().map(|()| self.job.charge(launched))
    }

    fn launch<'a>(
        &self,
        kernel: &'static str,
        groups: usize,
        args: impl Iterator<Item = &'a Arg>,
    ) -> Result<()> {
        let device = self.job.live_device()?;
        self.job.charge(device.launch(&self.program, kernel, args, groups, Lane::InOrder)?);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::device::args;

    const NUMBERING: &str = "
        KERNEL number(global uint* values) {
            values[get_global_id(0)] = get_global_size(0) - get_global_id(0);
        }";

    #[test]
    fn ever_larger_launches_of_a_kernel_may_be_aside_at_once() {
        let job = Job::new(&Device::best().unwrap());
        let (device, kernels) = (job.device(), job.kernels(&[], NUMBERING).unwrap());
        let launch = |tiles: usize| {
            let items = tiles * device.info().group_size;
            let values = job.allocate(items, 4).unwrap();
            let args = args![&values];
            let event = device.launch(&kernels.program, "number", args.iter(), tiles, Lane::Aside);
            (event.unwrap(), values, items)
        };
        for (event, values, items) in Vec::from_iter((1..=400).map(launch)) {
            event.wait().unwrap();
            assert_eq!(job.read::<u32>(&values).unwrap() as usize, items);
        }
    }
}
