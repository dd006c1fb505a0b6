//! One execution of a plan, on the workers that are thought to be there.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::task::Poll;

use async_trait::async_trait;
use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::ipc::CompressionType;
use datafusion::common::config::ConfigOptions;
use datafusion::execution::TaskContext;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::prelude::SessionConfig;
use datafusion_distributed::{
    DistributedExec, DistributedExt, MaybeEncoded, RouteTasksEvent, RouteTasksEventResponse,
    SetPlanRequest, TaskKey, TaskMetrics,
};
use futures::future;
use futures::stream::{self, BoxStream, StreamExt, TryStreamExt};
use http::HeaderMap;
use parking_lot::{Mutex, MutexGuard};
use tokio::sync::{mpsc, watch};
use url::Url;

use super::{Cluster, stages};
use crate::codec::PlanEncoder;
use crate::link::{Caller, Coordinator, Lost};
use crate::report::Report;
use crate::token::Token;
use crate::{Error, Plan, Result, settings};

pub type Batches = BoxStream<'static, Result<RecordBatch>>;

/// Each task's worker and report, by the numbers of its stage and task.
type Reports = BTreeMap<(usize, usize), (Url, Report)>;

#[derive(Debug)]
pub struct Attempt {
    workers: Vec<Url>,
    settings: HeaderMap,
    encoder: PlanEncoder,
    /// The tasks that no worker has accepted yet.
    unplaced: watch::Sender<usize>,
    /// Errors that end the attempt at once. The library would report a task that could not start only
    /// after the last row, which then never comes.
    failures: mpsc::UnboundedSender<Error>,
    lost: Mutex<Vec<Lost>>,
    reports: Mutex<Reports>,
}

impl Attempt {
    /// Starts the plan on `workers`. The stream has no empty batches, and ends with the first error.
    /// Dropping it cancels every task.
    pub fn start(
        plan: &Plan,
        options: &ConfigOptions,
        cluster: &Cluster,
        workers: Vec<Url>,
        context: &TaskContext,
    ) -> Result<(Arc<Self>, Batches)> {
        let stages = stages::cut(plan, workers.len(), options)?;
        let (failures, mut failed) = mpsc::unbounded_channel();
        let attempt = Arc::new(Self {
            workers: workers.clone(),
            settings: settings::to_headers(options)?,
            encoder: PlanEncoder::new(stages.rows),
            unplaced: watch::Sender::new(stages.tasks),
            failures,
            lost: Mutex::default(),
            reports: Mutex::default(),
        });
        // A lone worker's result is one stream, and one thread compresses more slowly than a fast network sends.
        let compression = (workers.len() > 1).then_some(CompressionType::LZ4_FRAME);
        // A task's number decides its parts of a table, so it also decides its worker.
        let in_order = move |stage: RouteTasksEvent| {
            let urls = workers.iter().take(stage.task_count).cloned().collect();
            Some(Ok(RouteTasksEventResponse::new(urls)))
        };
        let config = SessionConfig::from(options.clone())
            .with_distributed_channel_resolver(attempt.caller(cluster))
            .with_distributed_route_tasks_handler(in_order)
            .with_distributed_compression(compression)?;
        let context =
            TaskContext::default().with_session_config(config).with_runtime(context.runtime_env());
        let mut batches = Some(DistributedExec::new(stages.head).execute(0, Arc::new(context))?);
        let until_failure = stream::poll_fn(move |task| {
            let Some(running) = &mut batches else { return Poll::Ready(None) };
            let next = match failed.poll_recv(task) {
                Poll::Ready(Some(error)) => Poll::Ready(Some(Err(error))),
                _ => running.poll_next_unpin(task),
            };
            if matches!(next, Poll::Ready(None | Some(Err(_)))) {
                batches = None;
            }
            next
        });
        Ok((attempt, until_failure.try_filter(|batch| future::ready(batch.num_rows() > 0)).boxed()))
    }

    fn caller(self: &Arc<Self>, cluster: &Cluster) -> Caller {
        let (connections, token) =
            (cluster.connections.clone(), cluster.token.as_ref().map(Token::header));
        Caller { connections, token, attempt: Some(self.clone()) }
    }

    /// The workers that are lost, once the attempt has failed. If none is known, all are pinged, since
    /// an error that one worker has passed on may be the first sign of another's death.
    pub async fn find_lost(self: &Arc<Self>, cluster: &Cluster) -> Vec<Lost> {
        if self.lost.lock().is_empty() {
            let caller = self.caller(cluster);
            future::join_all(self.workers.iter().map(|worker| caller.ping(worker))).await;
        }
        self.lost.lock().clone()
    }

    pub fn reports(&self) -> MutexGuard<'_, Reports> {
        self.reports.lock()
    }
}

#[async_trait]
impl Coordinator for Attempt {
    fn prepare(&self, task: SetPlanRequest, headers: &mut HeaderMap) -> Result<SetPlanRequest> {
        headers.extend(self.settings.clone());
        let plan = match task.plan {
            MaybeEncoded::Decoded(plan) => MaybeEncoded::Encoded(self.encoder.encode(&plan)?),
            encoded => encoded,
        };
        Ok(SetPlanRequest { plan, ..task })
    }

    fn placed(&self) {
        self.unplaced.send_modify(|tasks| *tasks = tasks.saturating_sub(1));
    }

    async fn all_placed(&self) {
        // Waiting fails only when the sender is gone, and `self` holds it.
        let _ = self.unplaced.subscribe().wait_for(|&tasks| tasks == 0).await;
    }

    fn fail(&self, error: Error) -> Error {
        let error = Arc::new(error);
        // No one listens once the attempt has ended.
        let _ = self.failures.send(Error::Shared(error.clone()));
        Error::Shared(error)
    }

    fn lose(&self, lost: Lost) {
        let mut known = self.lost.lock();
        if known.iter().all(|known| known.worker != lost.worker) {
            known.push(lost);
        }
    }

    fn report(&self, task: TaskKey, worker: &Url, metrics: &TaskMetrics) {
        if let Some(report) = metrics.pre_order_plan_metrics.iter().find_map(Report::read) {
            self.reports().insert((task.stage_id, task.task_number), (worker.clone(), report));
        }
    }
}
