//! A server for PostgreSQL's clients, each of which gets a session of its own over shared tables.
//!
//! `datafusion-postgres` brings the protocol and `pg_catalog`. Its handlers would send statements straight
//! to DataFusion, so those of `protocol` take their place. They hand each statement to a `client`.

mod client;
mod errors;
mod login;
mod parameters;
mod pg_catalog;
mod protocol;
mod request;
mod rows;
mod values;
mod variables;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use datafusion::common::config_datafusion_err;
use datafusion_postgres::pgwire::tokio::process_socket;
use lanesql_cluster::Token;
use lanesql_files::{Access, Folders};
use tokio::net::TcpListener;
use tokio::task::JoinSet;

use login::{Gate, Identity};
use protocol::Connection;

use crate::{Result, Session};

/// How long it waits when it cannot accept a connection, such as for want of file descriptors.
const PAUSE: Duration = Duration::from_millis(100);

/// Lets PostgreSQL's clients query a session's tables. The token is their password, with any user name.
///
/// ```
/// use lanesql::{Server, Session};
///
/// # #[tokio::main]
/// # async fn main() -> lanesql::Result<()> {
/// let session = Session::new();
/// session.sql("CREATE TABLE t AS SELECT 1 AS n").await?;
/// let server = Server::builder().with_token("a-long-secret")?;
/// let server = server.bind(session, ([127, 0, 0, 1], 0).into()).await?;
/// println!("psql -h 127.0.0.1 -p {}", server.address().port());
/// tokio::spawn(server.serve_until(std::future::pending()));
/// # Ok(()) }
/// ```
#[derive(Debug)]
pub struct Server {
    session: Session,
    listener: TcpListener,
    address: SocketAddr,
    gate: Arc<Gate>,
}

impl Server {
    /// Settings for a new server. By default it may neither read nor write any file.
    pub fn builder() -> ServerBuilder {
        ServerBuilder::default()
    }

    /// Where it listens.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Serves until `stop` is ready, and then cancels the clients' statements and closes their connections.
    /// Statements run on the caller's runtime, and by recursion, so give its threads large stacks.
    pub async fn serve_until(self, stop: impl Future<Output = ()>) {
        let (mut connections, mut stop) = (JoinSet::new(), std::pin::pin!(stop));
        loop {
            tokio::select! {
                () = &mut stop => return connections.shutdown().await,
                Some(_) = connections.join_next() => {}
                accepted = self.listener.accept() => match accepted {
                    Ok((socket, _)) => {
                        let connection = Connection::new(self.session.clone(), self.gate.clone());
                        connections.spawn(process_socket(socket, self.gate.tls(), connection));
                    }
                    Err(_) => tokio::time::sleep(PAUSE).await,
                },
            }
        }
    }
}

/// The settings of a [`Server`].
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct ServerBuilder {
    folders: Vec<(String, Access)>,
    token: Option<Token>,
    identity: Option<Identity>,
}

impl ServerBuilder {
    /// Lets clients read the files under a folder, or under a URL such as `s3://bucket/sales`.
    /// A link counts as what it leads to.
    pub fn with_allowed_dir(mut self, path: impl Into<String>) -> Self {
        self.folders.push((path.into(), Access::Read));
        self
    }

    /// Lets clients write there too, and so replace what is there.
    pub fn with_writable_dir(mut self, path: impl Into<String>) -> Self {
        self.folders.push((path.into(), Access::Write));
        self
    }

    /// The password that every client must know: one word of printable ASCII.
    pub fn with_token(self, token: &str) -> Result<Self> {
        Ok(Self { token: Some(Token::new(token)?), ..self })
    }

    /// Accepts only TLS, with a chain of certificates and its private key, in PEM.
    pub fn with_tls(self, certificates: impl AsRef<[u8]>, key: impl AsRef<[u8]>) -> Result<Self> {
        Ok(Self {
            identity: Some(Identity::from_pem(certificates.as_ref(), key.as_ref())?),
            ..self
        })
    }

    /// Starts to listen. Port 0 is any that is free. From now on `session` and its clones are confined to
    /// the allowed folders too. Each client starts with the settings that it has when the client connects.
    ///
    /// Any address but a loopback one needs a token. On loopback, the default is that of a file which
    /// only this user can read.
    pub async fn bind(self, session: Session, address: SocketAddr) -> Result<Server> {
        let gate = Arc::new(Gate::new(&Token::for_listening(self.token, address)?, self.identity));
        let folders = Folders::confining(&session.context().state(), &self.folders)?;
        session.context().state_ref().write().config_mut().set_extension(Arc::new(folders));
        let cannot_listen = |error| config_datafusion_err!("cannot listen on {address}: {error}");
        let listener = TcpListener::bind(address).await.map_err(cannot_listen)?;
        Ok(Server {
            session,
            address: listener.local_addr().map_err(cannot_listen)?,
            listener,
            gate,
        })
    }
}
