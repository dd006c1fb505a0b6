//! What every call to a worker passes first, and how long a task lives.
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

use super::task::Host;
use crate::link::{VERSION, VERSION_HEADER};
use crate::parcel::PARCEL_BYTES;

tokio::task_local! {
    /// The library builds a task's session within the call, and passes it nothing else of that.
    static CALL: Lifetime;
}

/// That of a call.
#[derive(Debug, Clone)]
pub struct Lifetime(watch::Receiver<()>);

impl Lifetime {
    pub async fn ended(mut self) {
        while self.0.changed().await.is_ok() {}
    }
}

#[derive(Clone)]
pub struct Gate {
    token: HeaderValue,
    /// Each call under way holds a receiver.
    is_stopping: watch::Sender<bool>,
    is_drained: watch::Sender<bool>,
}

type Reply = BoxFuture<'static, Result<Response<Body>, Infallible>>;

impl Gate {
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
        // It fails only without a sender, and this is one.
        let _ = self.is_drained.subscribe().wait_for(|&is_drained| is_drained).await;
    }

    /// The library's service, behind this gate. Its tasks run on `plans`.
    pub fn guarding(
        &self,
        host: Arc<Host>,
        plans: Handle,
    ) -> impl Service<Request<Body>, Response = Response<Body>, Error = Infallible, Future = Reply>
    + Clone
    + use<> {
        let (gate, runtime) = (self.clone(), host.permissions.state.runtime_env().clone());
        let session = move |query: WorkerQueryContext| {
            let (host, plans) = (host.clone(), plans.clone());
            async move { host.session(query, CALL.get(), plans) }
        };
        let service = datafusion_distributed::Worker::from_session_builder(session)
            .with_runtime_env(runtime)
            .into_worker_server()
            .max_decoding_message_size(PARCEL_BYTES + (1 << 20));
        tower::service_fn(move |request: Request<Body>| {
            let (admitted, service) = (gate.admit(&request), service.clone());
            async move {
                let presence = match admitted {
                    Ok(presence) => presence,
                    Err(refusal) => return Ok(refusal.into_http()),
                };
                let (alive, lifetime) = watch::channel(());
                let response = CALL.scope(Lifetime(lifetime), service.oneshot(request)).await?;
                Ok(response.map(|body| {
                    Body::new(body.map_frame(move |frame| {
                        let _held = (&presence, &alive);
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
        // The tasks that it has are still asked for their rows.
        let presence = self.is_stopping.subscribe();
        match *presence.borrow() && !request.uri().path().ends_with("/ExecuteTask") {
            true => Err(Status::unavailable("it is stopping")),
            false => Ok(presence.clone()),
        }
    }
}
