//! One execution of a fragment. A worker drives the device, and hands batches over through a bounded
//! channel. If it fails before any has left, the CPU takes over.

use std::cell::RefCell;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::Instant;

use datafusion::arrow::array::RecordBatch;
use datafusion::common::exec_datafusion_err;
use datafusion::error::Result;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::metrics::MetricBuilder;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use futures::stream::{self, BoxStream, StreamExt, TryStreamExt};
use lanesql_gpu_ops::{Chunk, Error, HostLease, Job, Pipeline, Report};
use tokio::sync::mpsc;

use super::crowd::Presence;
use super::host_memory::Pool;
use super::input::{PlanInput, Reading};
use super::riders::Riders;
use super::{GpuExec, fallback};
use crate::error::{decline, external, into_datafusion, is_device_fault};
use crate::parquet::Accounts;
use crate::shape::shape;
use crate::worker::{Stop, StopOnDrop};
use crate::{Mode, cache};

/// A fragment that runs out of memory starts again without the cache, planning for these shares of
/// the limit in turn. Its estimates may have been off, or other queries may hold the rest.
const RETRY_SHARES: [usize; 3] = [1, 4, SMALLEST_SHARE];

/// Among others a fragment plans for an equal share, but for no less than this one.
const SMALLEST_SHARE: usize = 16;

/// Runs a pipeline, and does something with its rows.
type Sink<'a> = &'a dyn Fn(&Pipeline, &Job) -> Result<(), Error>;

pub struct Run {
    exec: GpuExec,
    context: Arc<TaskContext>,
    stop: Stop,
    /// Whether any input plan has been executed.
    read_input: Arc<AtomicBool>,
    sent_rows: Arc<AtomicBool>,
    riders: Arc<Riders>,
}

/// The fragment's batches. Nothing happens until the first is asked for.
pub fn start(exec: GpuExec, context: Arc<TaskContext>) -> SendableRecordBatchStream {
    let schema = exec.schema();
    let output_rows = MetricBuilder::new(&exec.metrics).output_rows(0);
    let run = Arc::new(Run::new(exec, context, Stop::default()));
    let batches = stream::once(async move { run.batches() }).flatten();
    Box::pin(RecordBatchStreamAdapter::new(
        schema,
        batches.inspect_ok(move |batch| output_rows.add(batch.num_rows())),
    ))
}

impl Run {
    pub fn new(exec: GpuExec, context: Arc<TaskContext>, stop: Stop) -> Self {
        Self {
            exec,
            context,
            stop,
            read_input: Arc::default(),
            sent_rows: Arc::default(),
            riders: Arc::default(),
        }
    }

    /// Runs the fragment for the sake of the kernels and columns that it leaves behind.
    pub fn rehearse(&self) -> Result<(), Error> {
        self.read_input.store(true, Ordering::Relaxed);
        let (job, cache) = (Job::new(&self.exec.device), self.exec.route.options.cache());
        self.attempt(job, cache, &|pipeline, job| self.download(pipeline, job, |_| Ok(())))
            .map(drop)
    }

    /// The fragment's rows, left on the device. None if they are too large to stay there, or the
    /// device has failed: an ordinary execution knows what to do then.
    pub async fn in_place(self) -> Result<Option<Vec<Chunk>>> {
        let guard = StopOnDrop(self.stop.clone());
        let kept = guard.0.spawn(move || {
            let kept = RefCell::new(Vec::new());
            self.on_device(&|pipeline, job| {
                let (mut chunks, mut bytes) = (Vec::new(), 0);
                for chunk in pipeline.chunks(job, &self.exec.route.fragment.outputs)? {
                    bytes += chunks.push_mut(chunk?.shrunk(job)?).size_in_bytes();
                    if bytes > cache::allowance(job.device()) / 2 {
                        return Err(decline!("its rows are too large to stay on the device"));
                    }
                }
                // A kernel that has failed shows it only when something waits for it.
                job.finish()?;
                kept.replace(chunks);
                Ok(())
            })?;
            Ok(kept.take())
        });
        match kept.await {
            Err(error) if is_device_fault(&error) => Ok(None),
            outcome => outcome.map(Some).map_err(into_datafusion),
        }
    }

    fn batches(self: Arc<Self>) -> BoxStream<'static, Result<RecordBatch>> {
        let (sender, mut receiver) = mpsc::channel(1);
        let stop = StopOnDrop(self.stop.clone());
        let run = self.clone();
        let worker = self.stop.spawn(move || {
            let send = |batch| {
                run.sent_rows.store(true, Ordering::Relaxed);
                run.stop.wait(sender.send(batch))?.map_err(|_| Error::Cancelled)
            };
            run.on_device(&|pipeline, job| run.download(pipeline, job, send))
        });
        let batch_size = self.context.session_config().batch_size();
        let afterwards = async move {
            let outcome = worker.await;
            drop(stop);
            match outcome {
                Ok(()) => Ok(stream::empty().boxed()),
                Err(error) => self.on_cpu(error).map(StreamExt::boxed),
            }
        };
        let from_device = stream::poll_fn(move |task| receiver.poll_recv(task));
        let sliced = from_device.flat_map(move |batch| stream::iter(slices(batch, batch_size)));
        sliced.map(Ok).chain(stream::once(afterwards).try_flatten()).boxed()
    }

    fn on_device(&self, sink: Sink) -> Result<(), Error> {
        let (exec, start) = (&self.exec, Instant::now());
        let device = exec.device.clone();
        let attempt = |share: usize, cache, presence: Presence| {
            let job = Job::new(&device).with_working_memory(
                device.memory_limit() / share.max(presence.crowd.min(SMALLEST_SHARE)),
            );
            job.allow_compiling(exec.may_compile);
            self.attempt(job, cache, sink)
        };
        let mut outcome = attempt(1, exec.route.options.cache(), Presence::now());
        for share in RETRY_SHARES {
            if let Err(Error::OutOfMemory(why)) = &outcome
                && self.obstacle_to_restarting().is_none()
            {
                tracing::debug!(why, share, "a fragment starts again");
                MetricBuilder::new(&exec.metrics).counter("restarts", 0).add(1);
                outcome = attempt(share, false, Presence::once_alone(&self.stop));
            }
        }
        MetricBuilder::new(&exec.metrics).elapsed_compute(0).add_elapsed(start);
        outcome.map(|report| exec.route.ran_on_device(start.elapsed(), &report))
    }

    fn attempt(&self, job: Job, cache: bool, sink: Sink) -> Result<Report, Error> {
        let (exec, host) = (&self.exec, Pool::of(&self.context));
        let job = self.stop.cancelling(job.with_host_memory(host.clone()));
        let reading = Reading {
            context: self.context.clone(),
            stop: self.stop.clone(),
            host,
            cache_allowance: cache
                .then(|| Arc::new(AtomicUsize::new(cache::allowance(&exec.device)))),
            executed: self.read_input.clone(),
            riders: self.riders.clone(),
            accounts: Accounts::default(),
        };
        let plans = match self.read_input.load(Ordering::Relaxed) {
            true => fallback::afresh(&exec.inputs).map_err(external)?,
            false => exec.inputs.clone(),
        };
        let (pipeline, _) = shape(
            &exec.route.fragment,
            PlanInput::all(&exec.route.fragment, &plans, Some(&reading)),
        )?;
        let outcome = sink(&pipeline, &job);
        job.cancel();
        self.riders.clear();

        let report = job.report();
        self.record(&report);
        let pipelines = pipeline.explain(&exec.route.fragment.outputs, Some(&report));
        exec.last_run.lock().pipelines = Some([pipelines, reading.accounts.lines()].concat());
        outcome.map(|()| report)
    }

    fn download(
        &self,
        pipeline: &Pipeline,
        job: &Job,
        send: impl Fn((RecordBatch, HostLease)) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let (schema, outputs) = (self.exec.schema(), self.exec.route.fragment.device_outputs());
        for batch in pipeline.batches(job, &outputs, Riders::with_handles(&schema))? {
            let (batch, lease) = batch?;
            if batch.num_rows() > 0 {
                let batch = self.riders.rejoin(batch, &schema)?;
                // From here on there is no going back to the CPU.
                job.allow_compiling(true);
                send((batch, lease))?;
            }
        }
        Ok(())
    }

    fn record(&self, report: &Report) {
        let metric = || MetricBuilder::new(&self.exec.metrics);
        metric().counter("programs_compiled", 0).add(report.programs_compiled);
        metric().counter("uploaded_bytes", 0).add(report.uploaded_bytes);
        metric().counter("downloaded_bytes", 0).add(report.downloaded_bytes);
        metric().spilled_bytes(0).add(report.spilled_bytes);
        metric().subset_time("compile_time", 0).add_duration(report.compile_time);
        metric().subset_time("encode_time", 0).add_duration(report.encode_time);
        metric().subset_time("upload_time", 0).add_duration(report.upload_time);
        metric().subset_time("kernel_time", 0).add_duration(report.kernel_time);
        metric().subset_time("download_time", 0).add_duration(report.download_time);
    }

    fn obstacle_to_restarting(&self) -> Option<&'static str> {
        if self.sent_rows.load(Ordering::Relaxed) {
            return Some("rows have already been returned");
        }
        let is_spent = self.read_input.load(Ordering::Relaxed)
            && !self.exec.inputs.iter().all(fallback::can_replay);
        is_spent.then_some("an input cannot be read twice")
    }

    /// The replaced plan's batches, if the CPU may take over after `error`.
    fn on_cpu(&self, error: Error) -> Result<SendableRecordBatchStream> {
        if !is_device_fault(&error) {
            return Err(into_datafusion(error));
        }
        self.exec.route.failed_on_device();
        let forbidden =
            (self.exec.route.options.mode() == Mode::Require).then_some("gpu.mode is 'require'");
        if let Some(obstacle) = forbidden.or(self.obstacle_to_restarting()) {
            return Err(exec_datafusion_err!(
                "{error}; the CPU cannot take over, because {obstacle}"
            ));
        }
        tracing::warn!(%error, "a fragment falls back to the CPU");
        self.exec.last_run.lock().fallback_reason = Some(error.to_string());
        let batches = fallback::execute(&self.exec, self.context.clone())?;
        Ok(self.exec.route.clone().timing_cpu(1).watch(batches, self.context.clone()))
    }
}

/// The batch in slices of `rows` rows. Its lease lasts until the last has been taken.
fn slices(
    (batch, lease): (RecordBatch, HostLease),
    rows: usize,
) -> impl Iterator<Item = RecordBatch> {
    (0..batch.num_rows()).step_by(rows.max(1)).map(move |start| {
        let _held = &lease;
        batch.slice(start, rows.max(1).min(batch.num_rows() - start))
    })
}
