//! One execution of a fragment. A blocking thread drives the device, so that no thread of the async
//! runtime ever waits for the driver, and hands batches over through a bounded channel.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use datafusion::arrow::array::RecordBatch;
use datafusion::common::exec_datafusion_err;
use datafusion::common::runtime::SpawnedTask;
use datafusion::error::Result;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::metrics::MetricBuilder;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use futures::stream::{self, BoxStream, StreamExt, TryStreamExt};
use lanesql_gpu_ops::{Error, Input, Job, Pipeline, Report};
use tokio::sync::mpsc;

use super::input::{PlanInput, Reading};
use super::{GpuExec, fallback};
use crate::Mode;
use crate::error::{decline, into_datafusion, is_device_fault};
use crate::shape::shape;

/// Stops the device's work when the stream that wanted it is dropped.
struct CancelOnDrop(Job);

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        self.0.cancel();
    }
}

struct Run {
    exec: GpuExec,
    context: Arc<TaskContext>,
    job: Job,
    /// Whether any input plan has been executed.
    read_input: Arc<AtomicBool>,
    sent_rows: AtomicBool,
}

/// The fragment's batches. Nothing happens until the first is asked for.
pub fn start(exec: GpuExec, context: Arc<TaskContext>) -> SendableRecordBatchStream {
    let schema = exec.schema();
    let output_rows = MetricBuilder::new(&exec.metrics).output_rows(0);
    let job = Job::new(&exec.device);
    let run = Arc::new(Run {
        exec,
        context,
        job,
        read_input: Arc::default(),
        sent_rows: AtomicBool::new(false),
    });
    let batches = stream::once(async move { run.batches() }).flatten();
    Box::pin(RecordBatchStreamAdapter::new(
        schema,
        batches.inspect_ok(move |batch| output_rows.add(batch.num_rows())),
    ))
}

impl Run {
    fn batches(self: Arc<Self>) -> BoxStream<'static, Result<RecordBatch>> {
        let (sender, mut receiver) = mpsc::channel(1);
        let cancel = CancelOnDrop(self.job.clone());
        let worker = SpawnedTask::spawn_blocking({
            let run = self.clone();
            move || run.on_device(&sender)
        });
        let from_device = stream::poll_fn(move |task| receiver.poll_recv(task));
        let batch_size = self.context.session_config().batch_size();
        let afterwards = async move {
            let outcome = worker
                .join()
                .await
                .map_err(|error| exec_datafusion_err!("the device's worker failed: {error}"));
            drop(cancel);
            match outcome? {
                Ok(()) => Ok(stream::empty().boxed()),
                Err(error) => self.on_cpu(error).map(StreamExt::boxed),
            }
        };
        let sliced = from_device.flat_map(move |batch| stream::iter(slices(batch, batch_size)));
        sliced.map(Ok).chain(stream::once(afterwards).try_flatten()).boxed()
    }

    fn on_device(&self, sender: &mpsc::Sender<RecordBatch>) -> Result<(), Error> {
        let start = Instant::now();
        let reading = Reading {
            context: self.context.clone(),
            cache: self.exec.options.cache(),
            executed: self.read_input.clone(),
        };
        let inputs =
            self.exec.inputs.iter().map(|plan| {
                Arc::new(PlanInput::new(plan, Some(reading.clone()))) as Arc<dyn Input>
            });
        let pipeline = shape(&self.exec.fragment, inputs.collect())?;
        let outcome = self.send_results(&pipeline, sender);

        let report = self.job.report();
        self.record(&report);
        MetricBuilder::new(&self.exec.metrics).elapsed_compute(0).add_elapsed(start);
        self.exec.last_run.lock().pipelines =
            Some(pipeline.explain(&self.exec.fragment.outputs, Some(&report)));
        outcome
    }

    fn send_results(
        &self,
        pipeline: &Pipeline,
        sender: &mpsc::Sender<RecordBatch>,
    ) -> Result<(), Error> {
        for chunk in pipeline.chunks(&self.job, &self.exec.fragment.outputs)? {
            // A chunk can be too large for one Arrow array where DataFusion's small batches are not.
            let batch =
                chunk?.to_arrow(&self.job, self.exec.schema()).map_err(|error| match error {
                    Error::Arrow(error) => decline!("the result does not fit one batch: {error}"),
                    other => other,
                })?;
            if batch.num_rows() > 0 {
                self.sent_rows.store(true, Ordering::Relaxed);
                sender.blocking_send(batch).map_err(|_| Error::Cancelled)?;
            }
        }
        Ok(())
    }

    fn record(&self, report: &Report) {
        let metric = || MetricBuilder::new(&self.exec.metrics);
        metric().counter("programs_compiled", 0).add(report.programs_compiled);
        metric().counter("uploaded_bytes", 0).add(report.uploaded_bytes);
        metric().counter("downloaded_bytes", 0).add(report.downloaded_bytes);
        metric().subset_time("compile_time", 0).add_duration(report.compile_time);
        metric().subset_time("upload_time", 0).add_duration(report.upload_time);
        metric().subset_time("kernel_time", 0).add_duration(report.kernel_time);
        metric().subset_time("download_time", 0).add_duration(report.download_time);
    }

    /// The replaced plan's batches, if the CPU may take over after `error`.
    fn on_cpu(&self, error: Error) -> Result<SendableRecordBatchStream> {
        if !is_device_fault(&error) {
            return Err(into_datafusion(error));
        }
        let obstacle = if self.exec.options.mode() == Mode::Require {
            "gpu.mode is 'require'"
        } else if self.sent_rows.load(Ordering::Relaxed) {
            "rows have already been returned"
        } else if self.read_input.load(Ordering::Relaxed)
            && !self.exec.inputs.iter().all(fallback::can_replay)
        {
            "an input cannot be read twice"
        } else {
            tracing::warn!(%error, "a fragment falls back to the CPU");
            self.exec.last_run.lock().fallback_reason = Some(error.to_string());
            return fallback::execute(&self.exec, self.context.clone());
        };
        Err(exec_datafusion_err!("{error}; the CPU cannot take over, because {obstacle}"))
    }
}

fn slices(batch: RecordBatch, rows: usize) -> impl Iterator<Item = RecordBatch> {
    (0..batch.num_rows())
        .step_by(rows.max(1))
        .map(move |start| batch.slice(start, rows.max(1).min(batch.num_rows() - start)))
}
