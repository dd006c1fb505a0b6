//! The side that serves one device.

mod admission;
mod task;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use datafusion::common::runtime::SpawnedTask;
use datafusion::common::{config_datafusion_err, exec_datafusion_err};
use datafusion::execution::SessionState;
use lanesql_engine::{Device, GpuOptions, Mode};
use lanesql_files::{Access, Files, Folders, Notes};
use tokio::runtime::Handle;
use tonic::transport::server::TcpIncoming;
use tonic::transport::{Certificate, Identity, Server as GrpcServer, ServerTlsConfig};

use admission::Admission;
use task::WorkerState;

use crate::codec::{OwnFunctions, Permissions};
use crate::link::{self, CONNECTION_WINDOW, Connections, STREAM_WINDOW, TIMEOUT};
use crate::token::Token;
use crate::{Result, transport};

/// A client that is silent for twice this long has its queries cancelled. It may only be suspended.
const CLIENT_TIMEOUT: Duration = Duration::from_secs(30);

/// Cancelling a query resets a stream for each of its tasks, which must not look like an attack.
const RESET_STREAMS: usize = 1 << 14;

/// What a worker needs of the sessions that it serves, so that it gives the same answers as they do.
#[derive(Debug)]
pub struct SessionParts {
    /// A session with the clients' corrections and the worker's memory pool. The worker replaces
    /// its object stores by ones that read only the allowed folders.
    pub state: SessionState,
    /// Finds the functions that the corrections put in a plan.
    pub functions: OwnFunctions,
}

/// The settings of a [`Server`]. By default it may read no file.
#[derive(Debug, Clone, Default)]
pub struct ServerOptions {
    /// The device, and the limits within which each client's `gpu.*` settings apply.
    pub limits: GpuOptions,
    /// The folders and URLs under which clients may read files.
    pub allowed_dirs: Vec<String>,
    /// Whether clients may send OpenCL C.
    pub allows_opencl_c: bool,
    /// The token that every call must bring. On loopback, the default is this user's own.
    pub token: Option<Token>,
    /// The identity with which to serve `https`.
    pub tls: Option<Tls>,
    /// The certificates, in PEM, to trust for other workers in place of the system's authorities.
    pub authority: Option<Vec<u8>>,
}

/// A chain of certificates with its private key. Debugging output shows neither.
#[derive(Debug, Clone)]
pub struct Tls(ServerTlsConfig);

impl Tls {
    /// Takes both in PEM. They are checked when the server binds.
    pub fn from_pem(certificates: impl AsRef<[u8]>, key: impl AsRef<[u8]>) -> Self {
        let identity = Identity::from_pem(certificates, key);
        Self(ServerTlsConfig::new().identity(identity).timeout(TIMEOUT))
    }
}

/// A worker's server, which runs the stages of clients' queries on one device.
#[derive(Debug)]
pub struct Server {
    url: String,
    server: GrpcServer,
    incoming: TcpIncoming,
    token: Token,
    worker: Arc<WorkerState>,
}

impl Server {
    /// Starts to listen. Port 0 is any that is free.
    ///
    /// Any address but a loopback one needs a token. On loopback, the default is that of a file which
    /// only this user can read, and which this user's clients read too.
    pub async fn bind(
        address: SocketAddr,
        options: ServerOptions,
        session: SessionParts,
    ) -> Result<Self> {
        let token = Token::for_listening(options.token, address)?;
        let scheme = if options.tls.is_some() { "https" } else { "http" };
        let mut server = GrpcServer::builder()
            .initial_stream_window_size(STREAM_WINDOW)
            .initial_connection_window_size(CONNECTION_WINDOW)
            .http2_keepalive_interval(Some(CLIENT_TIMEOUT))
            .http2_keepalive_timeout(Some(CLIENT_TIMEOUT))
            .http2_max_pending_accept_reset_streams(Some(RESET_STREAMS));
        if let Some(Tls(tls)) = options.tls {
            server = server.tls_config(tls).map_err(|error| {
                config_datafusion_err!("the certificate or its key is bad: {}", link::cause(&error))
            })?;
        }
        let state = Arc::new(session.state);
        let readable = options.allowed_dirs.into_iter().map(|folder| (folder, Access::Read));
        let permissions = Permissions {
            folders: Folders::confining(&state, &Vec::from_iter(readable))?,
            allows_opencl_c: options.allows_opencl_c,
            // The client has been told of each guess.
            files: Files::new(Notes::ignored()),
            state,
            functions: session.functions,
        };
        let cannot_listen = |error| config_datafusion_err!("cannot listen on {address}: {error}");
        let _inside = transport::runtime()?.enter();
        let incoming = TcpIncoming::bind(address).map_err(cannot_listen)?.with_nodelay(Some(true));
        let peers = Connections::trusting(options.authority.map(Certificate::from_pem));
        Ok(Self {
            url: format!("{scheme}://{}", incoming.local_addr().map_err(cannot_listen)?),
            server,
            incoming,
            token,
            worker: Arc::new(WorkerState { limits: options.limits, permissions, peers }),
        })
    }

    /// Where it listens.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// The device that it uses in `force` mode, or an error that says why it has only its CPU.
    pub fn device(&self) -> Result<Device> {
        self.worker.limits.clone().with_mode(Mode::Force).device()
    }

    /// Serves until `stop` is ready. It then takes no more queries, and returns when those that it
    /// has are done. Plans run on the caller's runtime, and by recursion, so give its threads large stacks.
    pub async fn serve_until(self, stop: impl Future<Output = ()>) -> Result<()> {
        let (admission, plans) = (Admission::new(self.token.header()), Handle::current());
        let serving = {
            let _inside = transport::runtime()?.enter();
            SpawnedTask::spawn(self.serve(admission.clone(), plans))
        };
        let draining = async {
            stop.await;
            admission.drain().await;
            std::future::pending().await
        };
        tokio::select! {
            served = serving => served.map_err(|error| exec_datafusion_err!("a worker failed: {error}"))?,
            never = draining => never,
        }
    }

    async fn serve(self, admission: Admission, plans: Handle) -> Result<()> {
        let service = admission.guarding(self.worker, plans);
        let serving =
            self.server.serve_with_incoming_shutdown(service, self.incoming, admission.drained());
        // A connection that never speaks would keep the server waiting.
        let overdue = async {
            admission.drained().await;
            tokio::time::sleep(TIMEOUT).await;
        };
        tokio::select! {
            served = serving => served.map_err(|error| exec_datafusion_err!("{}", link::cause(&error))),
            () = overdue => Ok(()),
        }
    }
}
