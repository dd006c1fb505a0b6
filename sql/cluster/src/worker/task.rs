//! A task on a worker: its session, and the node that holds its routed plan.

use std::fmt;
use std::sync::Arc;

use datafusion::common::runtime::SpawnedTask;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{exec_datafusion_err, internal_err, plan_err};
use datafusion::execution::{SendableRecordBatchStream, SessionState, TaskContext};
use datafusion::physical_plan::metrics::MetricsSet;
use datafusion::physical_plan::repartition::RepartitionExec;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, ExecutionPlanProperties, Partitioning,
    PhysicalExpr, PlanProperties,
};
use datafusion_distributed::{
    DistributedExt, WorkerPlanRewriteEvent, WorkerPlanRewriteEventResponse, WorkerQueryContext,
};
use datafusion_proto::physical_plan::{PhysicalExtensionCodec, PhysicalProtoConverterExtension};
use futures::stream::{self, StreamExt, TryStreamExt};
use http::header::AUTHORIZATION;
use lanesql_engine::leaf_methods;
use lanesql_engine::{GpuOptions, Mode, shipping};
use parking_lot::Mutex;
use tokio::runtime::Handle;
use tokio::sync::mpsc;

use super::admission::CallLifetime;
use crate::codec::{DecodedPlan, Permissions, decode_plan};
use crate::link::{Caller, Connections};
use crate::{Error, Plan, Result, report, settings};

/// What the tasks of a worker share.
#[derive(Debug)]
pub struct WorkerState {
    pub limits: GpuOptions,
    pub permissions: Permissions,
    pub peers: Arc<Connections>,
}

impl WorkerState {
    pub fn session(
        self: Arc<Self>,
        query: WorkerQueryContext,
        call: CallLifetime,
        runtime: Handle,
    ) -> Result<SessionState> {
        let WorkerQueryContext { mut builder, headers, .. } = query;
        let options = builder.config().get_or_insert_default().options_mut();
        options.extensions.insert(GpuOptions::default());
        settings::set_from(&headers, options)?;
        options.extensions.insert(GpuOptions::of(options).within(&self.limits));
        // The worker calls other workers with the client's token, and never sends its own.
        let token = headers.get(AUTHORIZATION).cloned();
        let only_own_plans = |event: WorkerPlanRewriteEvent| match event.plan.is::<TaskExec>() {
            true => Ok(WorkerPlanRewriteEventResponse::new(event.plan)),
            false => plan_err!("it runs only the plans of a lanesql session"),
        };
        let caller = Caller { connections: self.peers.clone(), token, attempt: None };
        Ok(builder
            .with_distributed_channel_resolver(caller)
            .with_distributed_user_codec(TaskDecoder { worker: self, call, runtime })
            .with_distributed_worker_plan_rewrite_handler(only_own_plans)
            .build())
    }
}

/// Decodes and routes a serialised plan, and gives it as a [`TaskExec`].
#[derive(Debug)]
struct TaskDecoder {
    worker: Arc<WorkerState>,
    call: CallLifetime,
    runtime: Handle,
}

impl PhysicalExtensionCodec for TaskDecoder {
    fn try_decode(
        &self,
        bytes: &[u8],
        _: &[Plan],
        context: &TaskContext,
        _: &dyn PhysicalProtoConverterExtension,
    ) -> Result<Plan> {
        let DecodedPlan { plan: sent, has_opencl_c } =
            decode_plan(bytes, &self.worker.permissions, context)?;
        let mut config = context.session_config().options().as_ref().clone();
        let mut options = GpuOptions::of(&config);
        if has_opencl_c && options.mode() == Mode::Auto {
            options = options.with_mode(Mode::Force);
            config.extensions.insert(options.clone());
        }
        let partitions = sent.output_partitioning().partition_count();
        let mut plan = shipping::route(sent, &config)?;
        // The task's readers rely on the number of partitions, but not on which rows are in each.
        if plan.output_partitioning().partition_count() != partitions {
            let spread = Partitioning::RoundRobinBatch(partitions);
            plan = Arc::new(RepartitionExec::try_new(plan, spread)?);
        }
        Ok(Arc::new(TaskExec::new(plan, options, self.call.clone(), self.runtime.clone())))
    }

    fn try_encode(
        &self,
        _: Plan,
        _: &mut Vec<u8>,
        _: &dyn PhysicalProtoConverterExtension,
    ) -> Result<()> {
        internal_err!("a worker writes no plans")
    }
}

/// Hides a routed plan from the library, which matches metrics to the client's nodes by position, and
/// holds on to a plan for a while after its query has ended. This node drops the plan at once.
#[derive(Debug)]
struct TaskExec {
    plan: Arc<Mutex<Option<Plan>>>,
    properties: Arc<PlanProperties>,
    options: GpuOptions,
    call: CallLifetime,
    /// Where the plan runs, which is not where calls are served.
    runtime: Handle,
}

impl TaskExec {
    fn new(plan: Plan, options: GpuOptions, call: CallLifetime, runtime: Handle) -> Self {
        let (properties, plan) = (plan.properties().clone(), Arc::new(Mutex::new(Some(plan))));
        let (held, ended) = (plan.clone(), call.clone().ended());
        tokio::spawn(async move {
            ended.await;
            held.lock().take();
        });
        Self { plan, properties, options, call, runtime }
    }
}

fn cancelled() -> Error {
    exec_datafusion_err!("the query has been cancelled")
}

impl DisplayAs for TaskExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl ExecutionPlan for TaskExec {
    leaf_methods!("TaskExec");

    fn execute(
        &self,
        partition: usize,
        context: Arc<TaskContext>,
    ) -> Result<SendableRecordBatchStream> {
        let (plan, ended) = (self.plan.clone(), self.call.clone().ended());
        let (sender, mut receiver) = mpsc::channel(1);
        let run = async move {
            let plan = plan.lock().clone().ok_or_else(cancelled)?;
            let mut batches = plan.execute(partition, context)?;
            while let Some(batch) = batches.try_next().await? {
                sender.send(batch).await.map_err(|_| cancelled())?;
            }
            Ok(())
        };
        let runtime = self.runtime.clone();
        // The plan runs in a tokio task of its own, so that it can be cancelled while no one is
        // reading. That also makes an error of a panic, where the library would end the stream as if
        // it were whole.
        let batches = stream::once(async move {
            let _inside = runtime.enter();
            let running = SpawnedTask::spawn(async move {
                tokio::select! {
                    outcome = run => outcome,
                    () = ended => Err(cancelled()),
                }
            });
            let end = stream::once(async move {
                running
                    .await
                    .map_err(|error| exec_datafusion_err!("a worker failed: {error}"))??;
                Result::<_>::Ok(stream::empty())
            });
            stream::poll_fn(move |task| receiver.poll_recv(task)).map(Ok).chain(end.try_flatten())
        });
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), batches.flatten())))
    }

    fn metrics(&self) -> Option<MetricsSet> {
        let plan = self.plan.lock().clone()?;
        Some(report::write(&plan, &self.options))
    }
}
