//! One piece of work on a device: it can be cancelled, and it keeps count of its costs.

mod budget;
mod kernels;
mod report;

use std::any::Any;
use std::fmt::Debug;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use arrow::array::BooleanBufferBuilder;
use bytemuck::Pod;
use parking_lot::Mutex;
use rayon::ThreadPool;
use tokio_util::sync::CancellationToken;

use budget::Budget;
pub(crate) use budget::TableClaim;
pub use budget::{HostLease, HostMemory, Reservation};
pub(crate) use kernels::Kernels;
pub(crate) use report::PipelineId;
pub use report::Report;
use report::{Ledger, PipelineReport};

use crate::device::{Buffer, Device, Event, FirstUse, Queue, Timing};
use crate::tuning::STAGING_BYTES;
use crate::{Error, Result};

/// Room for the largest set of [flags](Job::flags), which is a failed row's record.
type Flags = [u128; 8];

/// Threads that may block on a device, on which a job runs its independent pipelines side by side.
pub trait Executor: Debug + Send + Sync {
    /// Starts `work` without waiting for any other work to end.
    fn execute(&self, work: Box<dyn FnOnce() + Send>);
}

/// How the kernels of a job's pipelines run. The answers are the same either way.
///
/// A kernel that calls a user's own OpenCL C, or is too large for the interpreter, is always compiled.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Backend {
    /// Interpreted, until a kernel has run for long enough or often enough to earn compiling, and the
    /// job's [compiler](Job::with_compiler) has done that.
    Auto,
    /// As bytecode, on one kernel that is compiled once for each machine.
    Interpreted,
    /// As OpenCL C of their own. The job waits for any that is in neither cache to be compiled.
    Compiled,
}

/// The context that uploads and pipelines run in. Clones share its queue, its report and its cancellation.
///
/// Its calls block while the device works, so async code makes them on a blocking thread.
#[derive(Debug, Clone)]
pub struct Job {
    /// Its clones have the same.
    id: u64,
    device: Device,
    /// It is taken on first use, since that starts the device.
    queue: Arc<OnceLock<Queue>>,
    timing: Timing,
    ledger: Arc<Mutex<Ledger>>,
    cancellation: CancellationToken,
    backend: Backend,
    compiler: Option<Arc<dyn Executor>>,
    budget: Budget,
    /// Where its work on the host runs, if not on all of the machine's threads.
    threads: Option<Arc<ThreadPool>>,
    executor: Option<Arc<dyn Executor>>,
    state: Option<Arc<dyn Any + Send + Sync>>,
    /// The pipeline that this clone's kernels are charged to.
    pipeline: Option<PipelineId>,
    /// Whether this clone's kernels drop a row that fails, and record no error.
    pub(crate) drops_failed_rows: bool,
}

impl Job {
    /// A job on `device` that has cost nothing yet.
    pub fn new(device: &Device) -> Self {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        Self {
            id: NEXT_ID.fetch_add(1, Ordering::Relaxed),
            device: device.clone(),
            queue: Arc::default(),
            timing: Timing::On,
            ledger: Arc::default(),
            cancellation: CancellationToken::new(),
            backend: Backend::Compiled,
            compiler: None,
            budget: Budget::new(device.memory_limit()),
            threads: None,
            executor: None,
            state: None,
            pipeline: None,
            drops_failed_rows: false,
        }
    }

    /// Leaves the times of kernels and of small downloads out of its [report](Self::report), unless a
    /// [`Timeline`](crate::Timeline) is being recorded. Small launches are then much cheaper.
    pub fn without_timing(self) -> Self {
        if crate::timeline::is_recording() {
            self
        } else {
            Self { timing: Timing::Off, ..self.fork() }
        }
    }

    /// Encodes and decodes on `threads`, rather than on all of the machine's.
    pub fn with_threads(self, threads: Arc<ThreadPool>) -> Self {
        Self { threads: Some(threads), ..self }
    }

    /// Runs pipelines that do not depend on each other at once, on the threads of `executor`. Each
    /// then needs working memory at the same time.
    pub fn with_executor(self, executor: Arc<dyn Executor>) -> Self {
        Self { executor: Some(executor), ..self }
    }

    /// Chooses how its pipelines run. At first they are [compiled](Backend::Compiled).
    pub fn with_backend(self, backend: Backend) -> Self {
        Self { backend, ..self }
    }

    /// Hands `compiler` the kernels that [have earned](Backend::Auto) compiling, one piece of work for
    /// each. It may put that work off, or drop it.
    pub fn with_compiler(self, compiler: Arc<dyn Executor>) -> Self {
        Self { compiler: Some(compiler), ..self }
    }

    /// Makes `token` [cancel](Self::cancel) it too.
    pub fn with_cancellation(self, token: &CancellationToken) -> Self {
        Self { cancellation: token.child_token(), ..self }
    }

    /// Gives it a value for its [inputs](crate::Input) to find. With all that belongs to one run in
    /// there, the same pipeline can run many times, and at once.
    pub fn with_state(self, state: Arc<dyn Any + Send + Sync>) -> Self {
        Self { state: Some(state), ..self }
    }

    /// The value that it was [given](Self::with_state), if that has this type.
    pub fn state<T: Any>(&self) -> Option<&T> {
        self.state.as_ref()?.downcast_ref()
    }

    /// The same job with a queue of its own, whose commands run beside this one's. Each may read the
    /// buffers that the other has written.
    pub fn fork(&self) -> Self {
        Self { queue: Arc::default(), ..self.clone() }
    }

    /// The number of threads that its work on the host may take.
    pub fn threads(&self) -> usize {
        self.threads
            .as_deref()
            .map_or_else(rayon::current_num_threads, ThreadPool::current_num_threads)
    }

    /// The device it runs on.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// Makes the job's next allocation or launch, on any thread, fail with [`Error::Cancelled`].
    pub fn cancel(&self) {
        self.cancellation.cancel();
    }

    /// Waits for the kernels that are queued, and fails if any of the job's has.
    pub fn finish(&self) -> Result<()> {
        self.queue.get().map_or(Ok(()), Queue::finish)?;
        self.ledger.lock().check()
    }

    /// The costs so far. It waits for the kernels that are queued.
    pub fn report(&self) -> Report {
        // A command that has failed is for `finish` to tell of.
        let _ = self.queue.get().map(Queue::finish);
        let mut ledger = self.ledger.lock();
        ledger.time_commands();
        ledger.report.clone()
    }

    pub(crate) fn id(&self) -> u64 {
        self.id
    }

    pub(crate) fn backend(&self) -> Backend {
        self.backend
    }

    pub(crate) fn compiler(&self) -> Option<&Arc<dyn Executor>> {
        self.compiler.as_ref()
    }

    pub(crate) fn executor(&self) -> Option<&Arc<dyn Executor>> {
        self.executor.as_ref()
    }

    /// The same job, but it can be cancelled without cancelling this one.
    pub(crate) fn cancellable_alone(&self) -> Self {
        self.clone().with_cancellation(&self.cancellation)
    }

    pub(crate) fn live_device(&self) -> Result<&Device> {
        if self.cancellation.is_cancelled() {
            return Err(Error::Cancelled);
        }
        Ok(&self.device)
    }

    fn queue(&self) -> Result<&Queue> {
        if let Some(queue) = self.queue.get() {
            return Ok(queue);
        }
        let queue = self.device.new_queue(self.timing)?;
        Ok(self.queue.get_or_init(|| queue))
    }

    /// Does `work`, whose parallel iterators run on this job's threads.
    pub(crate) fn on_its_threads<T: Send>(&self, work: impl FnOnce() -> T + Send) -> T {
        match &self.threads {
            Some(threads) => threads.install(work),
            None => work(),
        }
    }

    /// Starts `work` on one of those threads.
    pub(crate) fn spawn_on_its_threads(&self, work: impl FnOnce() + Send + 'static) {
        match &self.threads {
            Some(threads) => threads.spawn_fifo(work),
            None => rayon::spawn_fifo(work),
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

    /// Counts one of a pipeline's kernels, which has been interpreted or compiled.
    pub(crate) fn note_kernel(&self, backend: Backend) {
        let (interpreted, compiled) = if backend == Backend::Interpreted { (1, 0) } else { (0, 1) };
        self.note(|pipeline| {
            pipeline.interpreted_kernels += interpreted;
            pipeline.compiled_kernels += compiled;
        });
        let report = &mut self.ledger.lock().report;
        report.interpreted_kernels += interpreted;
        report.compiled_kernels += compiled;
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
        self.ledger.lock().charge(self.pipeline, command, self.timing);
    }

    /// `count` values of `width` bytes each, with arbitrary contents.
    pub(crate) fn allocate(&self, count: usize, width: usize) -> Result<Buffer> {
        self.allocate_for(FirstUse::Command, count.saturating_mul(width))
    }

    fn allocate_for(&self, first_use: FirstUse, len: usize) -> Result<Buffer> {
        let device = self.live_device()?;
        self.budget.check_allocation(device.block_size(len)?)?;
        device.allocate(self.queue()?, &self.budget.allocated, len, first_use)
    }

    /// `count` copies of the low `width` bytes of `bits`.
    pub(crate) fn filled(&self, count: usize, width: usize, bits: i128) -> Result<Buffer> {
        let buffer = self.allocate(count, width)?;
        // Drivers fill fastest by whole words.
        let pattern = bits.to_le_bytes()[..width].repeat((4 / width).max(1));
        self.charge(self.device.fill(self.queue()?, &buffer, &pattern)?);
        Ok(buffer)
    }

    /// A few zeros, in which a kernel raises flags if something unusual happens. It seldom does, so
    /// memory that [is read](Self::read_flags) to be still clear serves again without a command.
    pub(crate) fn flags(&self) -> Result<Buffer> {
        let flags = self.allocate_for(FirstUse::Flags, size_of::<Flags>())?;
        if !flags.came_with_clear_flags() {
            self.charge(self.device.fill(self.queue()?, &flags, &[0; 4])?);
        }
        Ok(flags)
    }

    /// The value at the start of `flags`.
    pub(crate) fn read_flags<T: Pod>(&self, flags: &Buffer) -> Result<T> {
        let all: Flags = self.read(flags)?;
        if all == Flags::default() {
            flags.note_clear_flags();
        }
        Ok(bytemuck::pod_read_unaligned(&bytemuck::bytes_of(&all)[..size_of::<T>()]))
    }

    /// A bitmap of `bits` bits, all set or all clear.
    pub(crate) fn bitmap(&self, bits: usize, set: bool) -> Result<Buffer> {
        self.filled(bits.div_ceil(32), 4, -i128::from(set))
    }

    /// Copies all of `from` to `offset` in `to`.
    pub(crate) fn copy(&self, from: &Buffer, to: &Buffer, offset: usize) -> Result<()> {
        if from.len() > 0 {
            self.charge(self.device.copy(self.queue()?, from, to, offset)?);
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
        let buffer = self.allocate_for_upload(len)?;
        self.note_upload(len, self.device.upload(&buffer, &pieces, write)?);
        Ok(buffer)
    }

    /// A new buffer for [`upload_into`](Self::upload_into) to fill.
    pub(crate) fn allocate_for_upload(&self, len: usize) -> Result<Buffer> {
        self.allocate_for(FirstUse::Upload, len)
    }

    /// Fills one piece of a buffer that no kernel has used yet. Threads may fill different pieces at once.
    pub(crate) fn upload_into(
        &self,
        buffer: &Buffer,
        piece: std::ops::Range<usize>,
        write: impl Fn(&mut [u8]) + Sync,
    ) -> Result<()> {
        let len = piece.len();
        self.note_upload(len, self.device.upload(buffer, &[piece], |_, bytes| write(bytes))?);
        Ok(())
    }

    fn note_upload(&self, bytes: usize, time: std::time::Duration) {
        let report = &mut self.ledger.lock().report;
        report.uploaded_bytes += bytes;
        report.upload_time += time;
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

    /// A kernel's tables and bytecode. They are no data, and so are left out of the report.
    pub(crate) fn upload_constants(&self, bytes: &[u8]) -> Result<Buffer> {
        Self { ledger: Arc::default(), ..self.clone() }.upload(bytes)
    }

    pub(crate) fn upload_bits(&self, mut bits: BooleanBufferBuilder) -> Result<Buffer> {
        // Kernels read a bitmap by 32-bit words.
        bits.append_n(bits.len().next_multiple_of(32) - bits.len(), true);
        self.upload(bits.as_slice())
    }

    /// The first `count` values of `buffer`, once the kernels queued so far have run.
    pub(crate) fn download<T: Pod>(&self, buffer: &Buffer, count: usize) -> Result<Vec<T>> {
        self.download_range(buffer, 0..count)
    }

    /// The values at these places of `buffer`.
    pub(crate) fn download_range<T: Pod>(
        &self,
        buffer: &Buffer,
        places: std::ops::Range<usize>,
    ) -> Result<Vec<T>> {
        let (count, start) = (places.len(), places.start * size_of::<T>());
        let mut values = vec![T::zeroed(); count];
        let time = self.device.download(
            self.queue()?,
            self.timing,
            (buffer, start),
            bytemuck::cast_slice_mut(&mut values),
        )?;
        let mut ledger = self.ledger.lock();
        ledger.report.downloaded_bytes += count * size_of::<T>();
        ledger.report.download_time += time;
        ledger.check().map(|()| values)
    }

    pub(crate) fn read<T: Pod>(&self, buffer: &Buffer) -> Result<T> {
        Ok(self.download(buffer, 1)?[0])
    }
}
