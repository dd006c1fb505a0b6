//! Lets in the clients that know the token. They prove that by SCRAM, so it never crosses the network.

use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;
use datafusion::common::config_datafusion_err;
use datafusion_postgres::pgwire;
use lanesql_cluster::Token;
use pgwire::api::ConnectionManager;
use pgwire::api::auth::sasl::SASLAuthStartupHandler;
use pgwire::api::auth::sasl::scram::{
    SCRAM_ITERATIONS, ScramAuth, gen_salted_password, random_nonce,
};
use pgwire::api::auth::{AuthSource, DefaultServerParameterProvider, LoginInfo, Password};
use pgwire::api::cancel::DefaultCancelHandler;
use pgwire::error::PgWireResult;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::rustls::{ServerConfig, crypto};

use super::variables::SERVER_VERSION;
use crate::Result;

pub type Handshake = SASLAuthStartupHandler<DefaultServerParameterProvider>;

/// A chain of certificates with its private key. Debugging output shows neither.
#[derive(Clone)]
pub struct Identity(TlsAcceptor);

impl Identity {
    pub fn from_pem(certificates: &[u8], key: &[u8]) -> Result<Self> {
        let config = || -> Result<_, Box<dyn std::error::Error>> {
            let chain = CertificateDer::pem_slice_iter(certificates).collect::<Result<_, _>>()?;
            #[expect(deprecated, reason = "the workers and the object stores use `ring` too")]
            let builder =
                ServerConfig::builder_with_provider(crypto::ring::default_provider().into());
            let builder = builder.with_safe_default_protocol_versions()?.with_no_client_auth();
            Ok(builder.with_single_cert(chain, PrivateKeyDer::from_pem_slice(key)?)?)
        };
        let mut config = config()
            .map_err(|why| config_datafusion_err!("the certificate or its key is bad: {why}"))?;
        config.alpn_protocols = vec![b"postgresql".to_vec()];
        Ok(Self(TlsAcceptor::from(Arc::new(config))))
    }
}

impl fmt::Debug for Identity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Identity")
    }
}

/// What all of a server's connections share.
pub struct Gate {
    password: Password,
    identity: Option<Identity>,
    /// Finds the connection that a request to cancel is meant for.
    connections: Arc<ConnectionManager>,
}

impl Gate {
    pub fn new(token: &Token, identity: Option<Identity>) -> Self {
        let salt = random_nonce().into_bytes();
        let salted = gen_salted_password(token.secret(), &salt, SCRAM_ITERATIONS);
        Self { password: Password::new(Some(salt), salted), identity, connections: Arc::default() }
    }

    pub fn tls(&self) -> Option<TlsAcceptor> {
        self.identity.clone().map(|identity| identity.0)
    }

    /// The state of one client's login. Once that has succeeded, the client is told its `time_zone`.
    pub fn handshake(self: &Arc<Self>, time_zone: String) -> Handshake {
        let mut parameters = DefaultServerParameterProvider::default();
        (parameters.server_version, parameters.time_zone) = (SERVER_VERSION.to_owned(), time_zone);
        Handshake::new(Arc::new(parameters))
            .with_scram(ScramAuth::new(self.clone()))
            .with_connection_manager(self.connections.clone())
    }

    pub fn canceller(&self) -> DefaultCancelHandler {
        DefaultCancelHandler::new(self.connections.clone())
    }
}

#[async_trait]
impl AuthSource for Gate {
    async fn get_password(&self, _: &LoginInfo) -> PgWireResult<Password> {
        Ok(self.password.clone())
    }
}

impl fmt::Debug for Gate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Gate")
    }
}
