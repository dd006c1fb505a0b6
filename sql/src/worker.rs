//! A worker: the cluster's server, with the corrections and the memory limit of a [`Session`](crate::Session).

use std::net::SocketAddr;

use datafusion::execution::SessionStateBuilder;
use lanesql_cluster::{OwnFunctions, Server, ServerOptions, SessionParts, Tls, Token};

use crate::corrections::{self, WithCorrections};
use crate::{Device, GpuOptions, Result, functions, memory};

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
pub struct Worker(Server);

impl Worker {
    /// Settings for a new worker. By default it may read no file.
    pub fn builder() -> WorkerBuilder {
        WorkerBuilder::default()
    }

    /// Where it listens.
    pub fn url(&self) -> &str {
        self.0.url()
    }

    /// The device that it uses in `force` mode, or an error that says why it has only its CPU.
    pub fn device(&self) -> Result<Device> {
        self.0.device()
    }

    /// Serves until `stop` is ready. It then takes no more queries, and returns when those that it
    /// has are done. Plans run on the caller's runtime, and by recursion, so give its threads large stacks.
    pub async fn serve_until(self, stop: impl Future<Output = ()>) -> Result<()> {
        self.0.serve_until(stop).await
    }
}

/// The settings of a [`Worker`]. A client's `gpu.*` settings apply within these.
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct WorkerBuilder(ServerOptions);

impl WorkerBuilder {
    /// Its device, the most memory that it uses there, and whether it may cache. The mode is each client's.
    pub fn with_limits(self, limits: GpuOptions) -> Self {
        Self(ServerOptions { limits, ..self.0 })
    }

    /// Lets clients read the files under a folder, or under a URL such as `s3://bucket/sales`.
    /// A link counts as what it leads to.
    pub fn with_allowed_dir(mut self, path: impl Into<String>) -> Self {
        self.0.allowed_dirs.push(path.into());
        self
    }

    /// Whether clients may send [OpenCL C](crate::dataset::ClFunction). That can read all of the
    /// device's memory and, on a CPU's OpenCL driver, do all that the process can.
    pub fn with_opencl_c(self, allowed: bool) -> Self {
        Self(ServerOptions { allows_opencl_c: allowed, ..self.0 })
    }

    /// The token that every call must bring: one word of printable ASCII.
    pub fn with_token(self, token: &str) -> Result<Self> {
        Ok(Self(ServerOptions { token: Some(Token::new(token)?), ..self.0 }))
    }

    /// Serves `https`, with a chain of certificates and its private key, in PEM.
    pub fn with_tls(self, certificates: impl AsRef<[u8]>, key: impl AsRef<[u8]>) -> Self {
        Self(ServerOptions { tls: Some(Tls::from_pem(certificates, key)), ..self.0 })
    }

    /// As [`Cluster::with_authority`](crate::Cluster::with_authority), for its calls to other workers.
    pub fn with_authority(self, pem: impl AsRef<[u8]>) -> Self {
        Self(ServerOptions { authority: Some(pem.as_ref().to_vec()), ..self.0 })
    }

    /// Starts to listen. Port 0 is any that is free.
    ///
    /// Any address but a loopback one needs a token. On loopback, the default is that of a file which
    /// only this user can read, and which this user's clients read too.
    pub async fn bind(self, address: SocketAddr) -> Result<Worker> {
        let mut state = SessionStateBuilder::new();
        *state.runtime_env() = memory::limited_runtime();
        let functions = OwnFunctions {
            scalar: |name| corrections::scalar_function(name).or_else(|| functions::scalar(name)),
            aggregate: |name| {
                corrections::aggregates::function(name).or_else(|| functions::aggregate(name))
            },
        };
        let session = SessionParts { state: state.with_corrections().build(), functions };
        Server::bind(address, self.0, session).await.map(Worker)
    }
}
