//! Connections to workers, from a client or from another worker. Their errors name the worker.

use std::collections::HashMap;
use std::error::Error as _;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use datafusion::arrow::array::RecordBatch;
use datafusion::common::config_datafusion_err;
use datafusion::common::runtime::SpawnedTask;
use datafusion::execution::TaskContext;
use datafusion::physical_plan::metrics::ExecutionPlanMetricsSet;
use datafusion_distributed::grpc::{BoxCloneSyncChannel, create_worker_client};
use datafusion_distributed::{
    ChannelResolver, CoordinatorToWorkerMsg, ExecuteTaskRequest, GetWorkerInfoRequest,
    GetWorkerInfoResponse, MaybeEncoded, SetPlanRequest, TaskKey, TaskMetrics, WorkerChannel,
    WorkerToCoordinatorMsg,
};
use futures::stream::{self, BoxStream, StreamExt, TryStreamExt};
use http::header::AUTHORIZATION;
use http::{HeaderMap, HeaderValue, Request};
use parking_lot::Mutex;
use tokio::runtime::Handle;
use tonic::transport::{Certificate, Channel, ClientTlsConfig, Endpoint};
use tonic::{Code, Status};
use tower::ServiceExt;
use url::{Position, Url};

use crate::{Error, Result, transport};

/// A worker refuses a client of another version, since plans and functions have no stable format.
pub const VERSION_HEADER: &str = "lanesql-version";
pub const VERSION: &str = env!("CARGO_PKG_VERSION");

/// A worker that takes longer to accept a connection or to answer a ping is lost.
pub const TIMEOUT: Duration = Duration::from_secs(10);
const PING_INTERVAL: Duration = Duration::from_secs(1);

/// The library forgets a task that no call has named for ten minutes, though its rows may be needed later.
const KEEP_ALIVE_INTERVAL: Duration = Duration::from_mins(4);

/// The bytes of one stream that may be under way. It fills 100 Gbit/s at a round trip of 0.6 ms.
pub const STREAM_WINDOW: u32 = 8 << 20;

/// This is the largest that HTTP/2 allows, so that streams whose readers are waiting do not hold up the others.
pub const CONNECTION_WINDOW: u32 = i32::MAX as u32;

/// An error comes in a header, and may quote a long value or expression.
const HEADER_BYTES: u32 = 64 << 20;

/// A worker's URL, as it would be typed.
pub fn name(url: &Url) -> &str {
    &url[..Position::BeforePath]
}

/// The innermost cause of an error, which is the most specific.
pub fn cause(error: &(dyn std::error::Error + 'static)) -> String {
    std::iter::successors(Some(error), |&error| error.source()).last().unwrap_or(error).to_string()
}

/// A worker cannot be reached, has died, or is stopping.
#[derive(Debug, Clone)]
pub struct Lost {
    pub worker: Url,
    pub why: String,
}

impl fmt::Display for Lost {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "worker {} is lost: {}", name(&self.worker), self.why)
    }
}

/// One connection for each worker, which is made when it is first used and again when it has broken.
#[derive(Debug, Default)]
pub struct Connections {
    /// Trusted in place of the system's authorities.
    authority: Option<Certificate>,
    open: Mutex<HashMap<Url, Channel>>,
}

impl Connections {
    pub fn trusting(authority: Option<Certificate>) -> Arc<Self> {
        Arc::new(Self { authority, open: Mutex::default() })
    }

    fn channel(&self, url: &Url, runtime: &Handle) -> Result<Channel, tonic::transport::Error> {
        let mut open = self.open.lock();
        if let Some(channel) = open.get(url) {
            return Ok(channel.clone());
        }
        let mut endpoint = Endpoint::from_shared(url.to_string())?
            .connect_timeout(TIMEOUT)
            .http2_keep_alive_interval(PING_INTERVAL)
            .keep_alive_timeout(TIMEOUT)
            .http2_max_header_list_size(HEADER_BYTES)
            .initial_stream_window_size(STREAM_WINDOW)
            .initial_connection_window_size(CONNECTION_WINDOW);
        if url.scheme() == "https" {
            let tls = ClientTlsConfig::new().timeout(TIMEOUT);
            endpoint = endpoint.tls_config(match self.authority.clone() {
                Some(authority) => tls.ca_certificate(authority),
                None => tls.with_native_roots(),
            })?;
        }
        let _inside = runtime.enter();
        Ok(open.entry(url.clone()).or_insert(endpoint.connect_lazy()).clone())
    }
}

/// The client's side of one attempt at a query, which is told what happens to each call.
#[async_trait]
pub trait Coordinator: Send + Sync {
    /// Serialises a task's plan, and adds the query's settings to `headers`.
    fn prepare(&self, task: SetPlanRequest, headers: &mut HeaderMap) -> Result<SetPlanRequest>;

    /// Records that a worker has accepted a task.
    fn placed(&self);

    /// Waits until every task has been accepted. A worker that is asked for the rows of a task which
    /// it does not have yet gives up after ten seconds, and a large plan or a cold driver may take longer.
    async fn all_placed(&self);

    /// Ends the attempt with `error`, and returns a copy of that.
    fn fail(&self, error: Error) -> Error;

    /// Records that a worker is lost.
    fn lose(&self, lost: Lost);

    /// Records the metrics that a worker sends when a task has ended.
    fn report(&self, task: TaskKey, worker: &Url, metrics: &TaskMetrics);
}

/// Makes the calls of one query.
#[derive(Clone)]
pub struct Caller {
    pub connections: Arc<Connections>,
    pub token: Option<HeaderValue>,
    /// None on a worker, which only asks others for their rows.
    pub attempt: Option<Arc<dyn Coordinator>>,
}

impl Caller {
    fn client(&self, url: &Url) -> Result<Box<dyn WorkerChannel>> {
        let channel = self.connections.channel(url, transport::runtime()?).map_err(|error| {
            config_datafusion_err!("cannot connect to worker {}: {}", name(url), cause(&error))
        })?;
        let token = self.token.clone();
        let signed = channel.map_request(move |mut request: Request<_>| {
            let headers = request.headers_mut();
            headers.insert(VERSION_HEADER, HeaderValue::from_static(VERSION));
            headers.extend(token.clone().map(|token| (AUTHORIZATION, token)));
            request
        });
        Ok(create_worker_client(BoxCloneSyncChannel::new(signed)))
    }

    /// Calls a worker, so that the attempt learns if it is lost. A refusal counts as an answer.
    pub async fn ping(&self, url: &Url) {
        if let Ok(mut link) = self.get_worker_client_for_url(url).await {
            // A loss is reported on the way, and any other outcome does not matter.
            let _ = link.get_worker_info(GetWorkerInfoRequest {}).await;
        }
    }

    /// Offers the worker an empty plan for a task that it has. That is refused, but counts as a use of the task.
    async fn keep_alive(self, worker: Url, task_key: TaskKey, context: Arc<TaskContext>) {
        loop {
            tokio::time::sleep(KEEP_ALIVE_INTERVAL).await;
            let Ok(mut client) = self.client(&worker) else { return };
            let request = SetPlanRequest {
                task_key,
                task_count: 1,
                plan: MaybeEncoded::Encoded(Vec::new()),
                work_unit_feed_declarations: Vec::new(),
                target_worker_url: worker.clone(),
                query_start_time_ns: 0,
            };
            let (headers, messages, metrics) =
                (HeaderMap::new(), stream::empty().boxed(), Default::default());
            let _ = client.coordinator_channel(headers, request, messages, metrics, &context).await;
        }
    }

    /// Names the worker in an error of the transport. A query's own errors pass as they are.
    fn name_worker(&self, worker: &Url, error: Error) -> Error {
        let Error::External(external) = &error else { return error };
        let Some(status) = external.downcast_ref::<Status>() else { return error };
        let why = status.source().map_or_else(|| status.message().to_owned(), cause);
        if status.source().is_none() && status.code() != Code::Unavailable {
            return Error::Execution(format!("worker {}: {why}", name(worker)));
        }
        // The next call makes a new connection.
        self.connections.open.lock().remove(worker);
        let lost = Lost { worker: worker.clone(), why };
        self.attempt.iter().for_each(|attempt| attempt.lose(lost.clone()));
        Error::Execution(lost.to_string())
    }
}

#[async_trait]
impl ChannelResolver for Caller {
    async fn get_worker_client_for_url(&self, url: &Url) -> Result<Box<dyn WorkerChannel>> {
        let client = self.client(url)?;
        Ok(Box::new(Link { client, worker: url.clone(), caller: self.clone() }))
    }
}

struct Link {
    client: Box<dyn WorkerChannel>,
    worker: Url,
    caller: Caller,
}

impl Link {
    fn name_worker(&self) -> impl Fn(Error) -> Error + use<> {
        let (caller, worker) = (self.caller.clone(), self.worker.clone());
        move |error| caller.name_worker(&worker, error)
    }
}

#[async_trait]
impl WorkerChannel for Link {
    async fn coordinator_channel(
        &mut self,
        mut headers: HeaderMap,
        request: SetPlanRequest,
        messages: BoxStream<'static, CoordinatorToWorkerMsg>,
        metrics: ExecutionPlanMetricsSet,
        context: &Arc<TaskContext>,
    ) -> Result<BoxStream<'static, Result<WorkerToCoordinatorMsg>>> {
        let attempt = self.caller.attempt.clone();
        let attempt = attempt.ok_or_else(|| config_datafusion_err!("only a client sends plans"))?;
        let (task, worker, name_worker) =
            (request.task_key, self.worker.clone(), self.name_worker());
        let request =
            attempt.prepare(request, &mut headers).map_err(|error| attempt.fail(error))?;
        let opened = self.client.coordinator_channel(headers, request, messages, metrics, context);
        let replies = opened.await.map_err(|error| {
            attempt.fail(match error.find_root() {
                _ if matches!(error, Error::External(_)) => name_worker(error),
                why => Error::Execution(format!("worker {}: {}", name(&worker), why.message())),
            })
        })?;
        attempt.placed();
        let keep_alive = self.caller.clone().keep_alive(worker.clone(), task, context.clone());
        let keep_alive = SpawnedTask::spawn(keep_alive);
        let hear = move |reply: Result<_>| {
            let _held = &keep_alive;
            let reply = reply.map_err(|error| attempt.fail(name_worker(error)))?;
            if let WorkerToCoordinatorMsg::TaskMetrics(metrics) = &reply {
                attempt.report(task, &worker, metrics);
            }
            Ok(reply)
        };
        Ok(replies.map(hear).boxed())
    }

    async fn execute_task(
        &mut self,
        headers: HeaderMap,
        request: ExecuteTaskRequest,
        metrics: ExecutionPlanMetricsSet,
        context: &Arc<TaskContext>,
    ) -> Result<Vec<BoxStream<'static, Result<RecordBatch>>>> {
        if let Some(attempt) = &self.caller.attempt {
            attempt.all_placed().await;
        }
        let partitions = self.client.execute_task(headers, request, metrics, context).await;
        let partitions = partitions.map_err(self.name_worker())?.into_iter();
        Ok(partitions.map(|batches| batches.map_err(self.name_worker()).boxed()).collect())
    }

    async fn get_worker_info(
        &mut self,
        request: GetWorkerInfoRequest,
    ) -> Result<GetWorkerInfoResponse> {
        self.client.get_worker_info(request).await.map_err(self.name_worker())
    }
}
