//! One execution of a fragment. It waits for its memory, and then a thread of the runtime's drives the
//! device. If that fails before any batch has left, the CPU takes over.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use datafusion::arrow::array::RecordBatch;
use datafusion::common::exec_datafusion_err;
use datafusion::common::runtime::SpawnedTask;
use datafusion::error::Result as DataFusionResult;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::metrics::MetricBuilder;
use futures::FutureExt;
use futures::stream::{self, BoxStream, StreamExt, TryStreamExt};
use lanesql_gpu_ops::{Batch, Chunk, Error, Job, Report, Result};

use super::output::Output;
use super::{CpuTiming, GpuExec, fallback};
use crate::error::{allows_fallback, decline, external, into_datafusion};
use crate::input::cached::{NewTable, Pinned, Pinning, loadable_bytes};
use crate::input::{ReadContext, RunInputs};
use crate::options::Mode;
use crate::plans::scans::{can_replay, table_source};
use crate::runtime::{Permit, TaskGroup};

/// Inputs that are loaded into the cache at once, where there is memory for it.
const LOADS_AT_ONCE: usize = 4;

pub struct Run {
    exec: GpuExec,
    session: Arc<TaskContext>,
    tasks: TaskGroup,
    /// Whether any input plan has been executed.
    has_read_input: Arc<AtomicBool>,
    has_sent_rows: AtomicBool,
}

/// A run that has its memory and its inputs.
struct Admitted<'a> {
    job: &'a Job,
    permit: &'a Permit,
}

impl Run {
    pub fn new(exec: GpuExec, session: Arc<TaskContext>) -> Self {
        let (tasks, (has_read_input, has_sent_rows)) =
            (exec.plan.options.runtime().task_group(), Default::default());
        Self { exec, session, tasks, has_read_input, has_sent_rows }
    }

    /// Only brings its inputs into the cache, on this task and on few threads. It gives way to any
    /// query that has to wait for memory.
    pub fn load_inputs(&self, tasks: &TaskGroup) -> Result<()> {
        let permit = Arc::new(self.exec.try_reserve().ok_or(Error::Cancelled)?);
        let tasks = tasks.subgroup();
        let (contended, guard) = (permit.contended(), tasks.cancel_on_drop());
        let _giving_way = SpawnedTask::spawn(contended.map(|()| drop(guard)));
        let job = tasks.background_job(&self.exec.assignment.device.device).without_timing();
        let context = ReadContext::new(self.session.clone(), tasks);
        let job = self.with_memory(job, &context, &permit);
        self.pin(&job, &context, &permit, 1).map(drop)
    }

    /// The fragment's rows, left on the device. None if they are too large to stay there, or the
    /// device has failed: an ordinary execution knows what to do then.
    pub async fn in_place(self) -> DataFusionResult<Option<Vec<Chunk>>> {
        let chunks = self.tasks.clone().run(move |_| self.on_device(|run| self.keep(run.job)));
        match chunks.await {
            Err(error) if allows_fallback(&error) => Ok(None),
            outcome => outcome.map(Some).map_err(into_datafusion),
        }
    }

    /// The fragment's batches. Dropping the stream cancels the run.
    pub fn batches(self) -> BoxStream<'static, DataFusionResult<RecordBatch>> {
        // The cache knows a new table by its very arrays, and planning visits each of its batches.
        let rows = match self.exec.new_table {
            Some(_) => usize::MAX,
            None => self.session.session_config().batch_size().max(1),
        };
        let (output, from_device) = Output::new(&self.session, rows);
        let (guard, run) = (self.tasks.cancel_on_drop(), Arc::new(self));
        let on_device = run.tasks.spawn({
            let run = run.clone();
            move || run.on_device(|admitted| run.send_to(&output, admitted))
        });
        let afterwards = async move {
            let outcome = on_device.await;
            drop(guard);
            match outcome {
                Ok(()) => Ok(stream::empty().boxed()),
                Err(error) => run.on_cpu(error).map(StreamExt::boxed),
            }
        };
        from_device.map(Ok).chain(stream::once(afterwards).try_flatten()).boxed()
    }

    /// Has `sink` run the pipelines, once there is memory for them.
    fn on_device<T>(&self, sink: impl FnOnce(Admitted) -> Result<T>) -> Result<T> {
        let (exec, arrival) = (&self.exec, Instant::now());
        let _activity = exec.plan.options.runtime().ongoing_activity();
        let permit = Arc::new(exec.reserve(&self.tasks)?);
        let metric = || MetricBuilder::new(&exec.metrics);
        metric().subset_time("admission_time", 0).add_elapsed(arrival);

        let (start, tasks) = (Instant::now(), self.tasks.subgroup());
        let read_ahead = tasks.cancel_on_drop();
        let has_executed = self.has_read_input.clone();
        let context = ReadContext { has_executed, ..ReadContext::new(self.session.clone(), tasks) };
        let job = self.job(&context, &permit);
        let outcome = self
            .with_inputs(job.clone(), &context, &permit)
            .and_then(|job| sink(Admitted { job: &job, permit: &permit }));
        drop(read_ahead);

        let report = job.report();
        self.record(&report);
        metric().elapsed_compute(0).add_elapsed(start);
        // A run that is cut short has not shown what it needs.
        if outcome.as_ref().map_or_else(Error::is_out_of_memory, |_| true) {
            exec.observer.asked_for_memory(permit.demand());
        }
        if outcome.is_ok() {
            exec.observer.ran_on_device(start.elapsed(), &report);
        }
        exec.last_run.lock().costs = Some((report, context.accounts));
        outcome
    }

    /// Whether independent pipelines run at once. An input that can be read only once is not started
    /// early, so that the CPU can still take over if a join table cannot be built.
    fn overlaps(&self) -> bool {
        self.exec.assignment.route.memory.for_overlap <= self.exec.planned_memory()
            && self.exec.inputs.iter().all(can_replay)
    }

    fn job(&self, context: &ReadContext, permit: &Arc<Permit>) -> Job {
        let (tasks, options) = (&context.tasks, &self.exec.plan.options);
        let job = options.job(&self.exec.assignment.device.device, tasks);
        let job = if options.profile() { job } else { job.without_timing() };
        let job = if self.overlaps() { job.with_executor(tasks.executor()) } else { job };
        self.with_memory(job, context, permit)
    }

    fn with_memory(&self, job: Job, context: &ReadContext, permit: &Arc<Permit>) -> Job {
        job.with_working_memory(self.exec.planned_memory())
            .with_reservation(permit.clone())
            .with_host_memory(context.host.clone())
    }

    /// `job`, with the inputs that its pipelines will look for. Those that can be are in the cache now.
    fn with_inputs(&self, job: Job, context: &ReadContext, permit: &Arc<Permit>) -> Result<Job> {
        let exec = &self.exec;
        let plans = if exec.has_run.swap(true, Ordering::Relaxed) {
            fallback::afresh(&exec.inputs).map_err(external)?
        } else {
            exec.inputs.clone()
        };
        let (pinned, bytes) = if exec.plan.options.cache() {
            self.pin(&job, context, permit, if self.overlaps() { LOADS_AT_ONCE } else { 1 })?
        } else {
            (plans.iter().map(|_| None).collect(), 0)
        };
        let datasets = plans.iter().filter_map(|plan| table_source(plan)?.rows.resident_bytes());
        let bytes = bytes + datasets.sum::<usize>();
        // A block of memory is up to an eighth larger than its column.
        let (job, holds) = (job.with_inputs_of(bytes + bytes / 8), exec.input_holds(permit).into());
        Ok(job.with_state(Arc::new(RunInputs { context: context.clone(), plans, pinned, holds })))
    }

    /// Pins the inputs that fit the cache, and loads up to `width` of them at once.
    fn pin(
        &self,
        job: &Job,
        context: &ReadContext,
        permit: &Arc<Permit>,
        width: usize,
    ) -> Result<(Vec<Option<Pinned>>, usize)> {
        let pinning = Pinning {
            context: context.clone(),
            cache: self.exec.assignment.device.cache.clone(),
            reservation: permit.clone(),
            memory: self.exec.planned_memory(),
            width,
        };
        let scans = self.exec.plan.fragment.root.scans();
        let estimates = scans.iter().map(|scan| scan.encoded_bytes() as usize);
        pinning.pin(job, self.exec.inputs.iter().zip(estimates))
    }

    fn keep(&self, job: &Job) -> Result<Vec<Chunk>> {
        let (plan, mut chunks, mut bytes) = (&self.exec.plan, Vec::new(), 0);
        for chunk in plan.pipeline.chunks(job, &plan.fragment.outputs)? {
            bytes += chunks.push_mut(chunk?.shrunk(job)?).size_in_bytes();
            // The next job must be able to keep its own rows beside these.
            if bytes > loadable_bytes(job.device().memory_limit()) / 2 {
                return Err(decline!("its rows are too large to stay on the device"));
            }
        }
        // A kernel that has failed shows it only when something waits for it.
        job.finish().map(|()| chunks)
    }

    fn send_to(&self, output: &Output, admitted: Admitted) -> Result<()> {
        let (Admitted { job, permit }, plan) = (admitted, &self.exec.plan);
        let name = self.exec.new_table.as_deref().filter(|_| plan.options.cache());
        let mut table = name.map(|_| NewTable::default());
        for batch in plan.pipeline.batches(job, &plan.fragment.outputs, self.exec.schema())? {
            let Batch { rows, lease, piece } = batch?;
            if rows.num_rows() > 0 {
                table = table.and_then(|table| table.with(job, &rows, piece));
                // From here on there is no going back to the CPU.
                self.has_sent_rows.store(true, Ordering::Relaxed);
                self.tasks.wait(output.send(rows, lease, permit))??;
            }
        }
        if let Some((table, name)) = table.zip(name)
            && let Err(error) = table.cache(job, &self.exec.assignment.device.cache, name)
        {
            tracing::debug!(%error, table = name, "a new table stays on the host alone");
        }
        Ok(())
    }

    fn record(&self, report: &Report) {
        let metric = || MetricBuilder::new(&self.exec.metrics);
        metric().counter("interpreted_kernels", 0).add(report.interpreted_kernels);
        metric().counter("compiled_kernels", 0).add(report.compiled_kernels);
        metric().counter("programs_compiled", 0).add(report.programs_compiled);
        metric().counter("uploaded_bytes", 0).add(report.uploaded_bytes);
        metric().counter("downloaded_bytes", 0).add(report.downloaded_bytes);
        metric().spilled_bytes(0).add(report.spilled_bytes);
        metric().subset_time("compile_time", 0).add_duration(report.compile_time);
        metric().subset_time("encode_time", 0).add_duration(report.encode_time);
        metric().subset_time("upload_time", 0).add_duration(report.upload_time);
        if self.exec.plan.options.profile() {
            metric().subset_time("kernel_time", 0).add_duration(report.kernel_time);
            metric().subset_time("download_time", 0).add_duration(report.download_time);
        }
    }

    /// Why the CPU may not take over, if it may not.
    fn obstacle_to_fallback(&self) -> Option<&'static str> {
        if self.exec.plan.options.mode() == Mode::Require {
            return Some("gpu.mode is 'require'");
        }
        if self.has_sent_rows.load(Ordering::Relaxed) {
            return Some("rows have already been returned");
        }
        let is_spent =
            self.has_read_input.load(Ordering::Relaxed) && !self.exec.inputs.iter().all(can_replay);
        is_spent.then_some("an input cannot be read twice")
    }

    /// The replaced plan's batches, if the CPU may take over after `error`.
    fn on_cpu(&self, error: Error) -> DataFusionResult<SendableRecordBatchStream> {
        if !allows_fallback(&error) {
            return Err(into_datafusion(error));
        }
        self.exec.observer.failed_on_device();
        if let Some(obstacle) = self.obstacle_to_fallback() {
            return Err(exec_datafusion_err!(
                "{error}; the CPU cannot take over, because {obstacle}"
            ));
        }
        tracing::warn!(%error, "a fragment falls back to the CPU");
        self.exec.last_run.lock().fallback_reason = Some(error.to_string());
        let batches = fallback::execute(&self.exec, self.session.clone())?;
        Ok(CpuTiming::new(self.exec.observer.clone(), 1).watch(batches, self.session.clone()))
    }
}
