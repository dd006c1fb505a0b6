//! Admits or refuses each call to a worker, and ties a task to its call.
//!
//! A task lasts as long as the call that brought its plan. That call ends when the query has, when it
//! is cancelled, or when the client has gone.

use std::convert::Infallible;
use std::sync::Arc;

use datafusion_distributed::WorkerQueryContext;
use futures::FutureExt;
use futures::future::BoxFuture;
use http::header::AUTHORIZATION;
use http::{HeaderValue, Request, Response};
use http_body_util::BodyExt;
use subtle::ConstantTimeEq;
use tokio::runtime::Handle;
use tokio::sync::watch;
use tonic::Status;
use tonic::body::Body;
use tower::{Service, ServiceExt};

use super::task::WorkerState;
use crate::codec::MAX_PLAN_BYTES;
use crate::link::{VERSION, VERSION_HEADER};

tokio::task_local! {
    /// The current call. The library builds a task's session during the call, but does not pass the
    /// call to the builder.
    static CALL: CallLifetime;
}

/// Lets a task wait for the end of the call that brought it.
#[derive(Debug, Clone)]
pub struct CallLifetime(watch::Receiver<()>);

impl CallLifetime {
    pub async fn ended(mut self) {
        while self.0.changed().await.is_ok() {}
    }
}

/// Checks each call's token and version, and refuses new tasks once the worker is stopping.
#[derive(Clone)]
pub struct Admission {
    token: HeaderValue,
    /// Each call under way holds a receiver of this as its permit.
    is_stopping: watch::Sender<bool>,
    is_drained: watch::Sender<bool>,
}

type Reply = BoxFuture<'static, Result<Response<Body>, Infallible>>;

impl Admission {
    pub fn new(token: HeaderValue) -> Self {
        Self {
            token,
            is_stopping: watch::Sender::new(false),
            is_drained: watch::Sender::new(false),
        }
    }

    /// Admits no more tasks, and waits for the end of those that there are.
    pub async fn drain(&self) {
        self.is_stopping.send_replace(true);
        self.is_stopping.closed().await;
        self.is_drained.send_replace(true);
    }

    /// Waits until [`drain`](Self::drain) is done.
    pub async fn drained(&self) {
        // Waiting fails only when the sender is gone, and `self` holds it.
        let _ = self.is_drained.subscribe().wait_for(|&is_drained| is_drained).await;
    }

    /// The library's service, behind these checks. Its tasks run on `plans`.
    pub fn guarding(
        &self,
        worker: Arc<WorkerState>,
        plans: Handle,
    ) -> impl Service<Request<Body>, Response = Response<Body>, Error = Infallible, Future = Reply>
    + Clone
    + use<> {
        let (admission, runtime) = (self.clone(), worker.permissions.state.runtime_env().clone());
        let session = move |query: WorkerQueryContext| {
            let (worker, plans) = (worker.clone(), plans.clone());
            async move { worker.session(query, CALL.get(), plans) }
        };
        let service = datafusion_distributed::Worker::from_session_builder(session)
            .with_runtime_env(runtime)
            .into_worker_server()
            .max_decoding_message_size(MAX_PLAN_BYTES + (1 << 20));
        tower::service_fn(move |request: Request<Body>| {
            let (admitted, service) = (admission.admit(&request), service.clone());
            async move {
                let permit = match admitted {
                    Ok(permit) => permit,
                    Err(refusal) => return Ok(refusal.into_http()),
                };
                let (alive, lifetime) = watch::channel(());
                let response = CALL.scope(CallLifetime(lifetime), service.oneshot(request)).await?;
                Ok(response.map(|body| {
                    Body::new(body.map_frame(move |frame| {
                        let _held = (&permit, &alive);
                        frame
                    }))
                }))
            }
            .boxed()
        })
    }

    fn admit(&self, request: &Request<Body>) -> Result<watch::Receiver<bool>, Status> {
        let header = |name| request.headers().get(name).map(HeaderValue::as_bytes);
        let given = header(AUTHORIZATION.as_str())
            .ok_or_else(|| Status::unauthenticated("it needs a token"))?;
        if !bool::from(self.token.as_bytes().ct_eq(given)) {
            return Err(Status::unauthenticated("the token is wrong"));
        }
        if header(VERSION_HEADER) != Some(VERSION.as_bytes()) {
            let why = format!("it runs lanesql {VERSION}, and so must its clients");
            return Err(Status::failed_precondition(why));
        }
        // A worker that is stopping still gives the rows of the tasks that it has.
        let permit = self.is_stopping.subscribe();
        match *permit.borrow() && !request.uri().path().ends_with("/ExecuteTask") {
            true => Err(Status::unavailable("it is stopping")),
            false => Ok(permit.clone()),
        }
    }
}
