//! The side that serves one device.

mod folders;
mod gate;
mod task;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use datafusion::common::runtime::SpawnedTask;
use datafusion::common::{config_datafusion_err, config_err, exec_datafusion_err};
use datafusion::execution::SessionStateBuilder;
use http::HeaderValue;
use tokio::runtime::Handle;
use tonic::transport::server::TcpIncoming;
use tonic::transport::{Certificate, Identity, Server, ServerTlsConfig};

pub use folders::Folders;
use gate::Gate;
use task::Host;

use super::link::{self, CONNECTION_WINDOW, Connections, PATIENCE, STREAM_WINDOW};
use super::parcel::Permissions;
use super::{token, transport};
use crate::WithCorrections;
use crate::files::{Files, Notes};
use crate::{Device, GpuOptions, Mode, Result, memory};

/// A client that is silent for twice this long has its queries cancelled. It may only be suspended.
const CLIENT_PATIENCE: Duration = Duration::from_secs(30);

/// Cancelling a query resets a stream for each of its tasks, which must not look like an attack.
const RESET_STREAMS: usize = 1 << 14;

/// A server that runs the stages of [other sessions'](crate::Cluster) queries, on one device.
///
/// ```
/// use lanesql::{Cluster, Session, Worker};
///
/// # #[tokio::main]
/// # async fn main() -> lanesql::Result<()> {
/// let worker = Worker::builder().bind(([127, 0, 0, 1], 0).into()).await?;
/// let session = Session::builder().with_cluster(Cluster::new([worker.url()])?).build();
/// tokio::spawn(worker.serve_until(std::future::pending()));
/// assert_eq!(session.range(0..100_u32).reduce(|a, b| a + b).await?, Some(4950));
/// # Ok(()) }
/// ```
#[derive(Debug)]
pub struct Worker {
    url: String,
    server: Server,
    incoming: TcpIncoming,
    token: HeaderValue,
    host: Arc<Host>,
}

impl Worker {
    /// Settings for a new worker. By default it may read no file.
    pub fn builder() -> WorkerBuilder {
        WorkerBuilder::default()
    }

    /// Where it listens.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// The device that it uses in `force` mode, or an error that says why it has only its CPU.
    pub fn device(&self) -> Result<Device> {
        self.host.limits.clone().with_mode(Mode::Force).device()
    }

    /// Serves until `stop` is ready. It then takes no more queries, and returns when those that it
    /// has are done. Plans run on the caller's runtime, and by recursion, so give its threads large stacks.
    pub async fn serve_until(self, stop: impl Future<Output = ()>) -> Result<()> {
        let (gate, plans) = (Gate::new(self.token.clone()), Handle::current());
        let serving = {
            let _inside = transport::runtime()?.enter();
            SpawnedTask::spawn(self.serve(gate.clone(), plans))
        };
        let draining = async {
            stop.await;
            gate.drain().await;
            std::future::pending().await
        };
        tokio::select! {
            served = serving => served.map_err(|error| exec_datafusion_err!("a worker failed: {error}"))?,
            never = draining => never,
        }
    }

    async fn serve(self, gate: Gate, plans: Handle) -> Result<()> {
        let service = gate.guarding(self.host, plans);
        let serving =
            self.server.serve_with_incoming_shutdown(service, self.incoming, gate.drained());
        // A connection that never speaks would keep the server waiting.
        let overdue = async {
            gate.drained().await;
            tokio::time::sleep(PATIENCE).await;
        };
        tokio::select! {
            served = serving => served.map_err(|error| exec_datafusion_err!("{}", link::cause(&error))),
            () = overdue => Ok(()),
        }
    }
}

/// The settings of a [`Worker`]. A client's `gpu.*` settings apply within these.
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct WorkerBuilder {
    limits: GpuOptions,
    folders: Vec<String>,
    allows_opencl_c: bool,
    token: Option<HeaderValue>,
    tls: Option<ServerTlsConfig>,
    authority: Option<Certificate>,
}

impl WorkerBuilder {
    /// Its device, the most memory that it uses there, and whether it may cache. The mode is each client's.
    pub fn with_limits(self, limits: GpuOptions) -> Self {
        Self { limits, ..self }
    }

    /// Lets clients read the files under a folder, or under a URL such as `s3://bucket/sales`.
    /// A link counts as what it leads to.
    pub fn with_allowed_dir(mut self, path: impl Into<String>) -> Self {
        self.folders.push(path.into());
        self
    }

    /// Whether clients may send [OpenCL C](crate::dataset::ClFunction). That can read all of the
    /// device's memory and, on a CPU's OpenCL driver, do all that the process can.
    pub fn with_opencl_c(self, allowed: bool) -> Self {
        Self { allows_opencl_c: allowed, ..self }
    }

    /// The token that every call must bring: one word of printable ASCII.
    pub fn with_token(self, token: &str) -> Result<Self> {
        Ok(Self { token: Some(link::bearer(token)?), ..self })
    }

    /// Serves `https`, with a chain of certificates and its private key, in PEM.
    pub fn with_tls(self, certificates: impl AsRef<[u8]>, key: impl AsRef<[u8]>) -> Self {
        let tls = ServerTlsConfig::new().identity(Identity::from_pem(certificates, key));
        Self { tls: Some(tls.timeout(PATIENCE)), ..self }
    }

    /// As [`Cluster::with_authority`](crate::Cluster::with_authority), for its calls to other workers.
    pub fn with_authority(self, pem: impl AsRef<[u8]>) -> Self {
        Self { authority: Some(Certificate::from_pem(pem)), ..self }
    }

    /// Starts to listen. Port 0 is any that is free.
    ///
    /// Any address but a loopback one needs a token. On loopback, the default is that of a file which
    /// only this user can read, and which this user's clients read too.
    pub async fn bind(self, address: SocketAddr) -> Result<Worker> {
        if !address.ip().to_canonical().is_loopback() && self.token.is_none() {
            return config_err!("a worker needs a token to listen on {address}, beyond loopback");
        }
        let token = self.token.map_or_else(token::private, Ok)?;
        let scheme = if self.tls.is_some() { "https" } else { "http" };
        let mut server = Server::builder()
            .initial_stream_window_size(STREAM_WINDOW)
            .initial_connection_window_size(CONNECTION_WINDOW)
            .http2_keepalive_interval(Some(CLIENT_PATIENCE))
            .http2_keepalive_timeout(Some(CLIENT_PATIENCE))
            .http2_max_pending_accept_reset_streams(Some(RESET_STREAMS));
        if let Some(tls) = self.tls {
            server = server.tls_config(tls).map_err(|error| {
                config_datafusion_err!("the certificate or its key is bad: {}", link::cause(&error))
            })?;
        }
        let mut state = SessionStateBuilder::new();
        *state.runtime_env() = memory::limited_runtime();
        let state = Arc::new(state.with_corrections().build());
        let permissions = Permissions {
            folders: Folders::confining(&state, &self.folders)?,
            allows_opencl_c: self.allows_opencl_c,
            // The client has been told of each guess.
            files: Files::new(Notes(Arc::new(|_| ()))),
            state,
        };
        let cannot_listen = |error| config_datafusion_err!("cannot listen on {address}: {error}");
        let _inside = transport::runtime()?.enter();
        let incoming = TcpIncoming::bind(address).map_err(cannot_listen)?.with_nodelay(Some(true));
        let peers = Connections::trusting(self.authority);
        Ok(Worker {
            url: format!("{scheme}://{}", incoming.local_addr().map_err(cannot_listen)?),
            server,
            incoming,
            token,
            host: Arc::new(Host { limits: self.limits, permissions, peers }),
        })
    }
}
