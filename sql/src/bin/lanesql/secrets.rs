//! The options that give a worker, a server or their client its token and its certificate.

use std::path::{Path, PathBuf};

use clap::Args;

use crate::Result;

const TOKEN_VARIABLE: &str = "LANESQL_TOKEN";

#[derive(Args)]
pub struct TokenOption {
    /// A file that holds the token [default: the variable LANESQL_TOKEN or, on loopback, the user's own]
    #[arg(long, value_name = "FILE")]
    token_file: Option<PathBuf>,
}

impl TokenOption {
    pub fn read(&self) -> Result<Option<String>> {
        let bytes = match &self.token_file {
            Some(path) => Some(read(path)?),
            None => std::env::var_os(TOKEN_VARIABLE)
                .filter(|value| !value.is_empty())
                .map(|value| value.into_encoded_bytes()),
        };
        Ok(bytes.map(|bytes| String::from_utf8_lossy(&bytes).trim().to_owned()))
    }
}

#[derive(Args)]
pub struct TlsOptions {
    /// Accept only TLS, with this chain of certificates, in PEM
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// The certificate's private key, in PEM
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
}

impl TlsOptions {
    /// The certificates and the key.
    pub fn read(&self) -> Result<Option<[Vec<u8>; 2]>> {
        let files = self.tls_cert.as_ref().zip(self.tls_key.as_ref());
        files.map(|(certificates, key)| Ok([read(certificates)?, read(key)?])).transpose()
    }
}

pub fn read(path: &Path) -> Result<Vec<u8>> {
    Ok(std::fs::read(path).map_err(|error| format!("cannot read {}: {error}", path.display()))?)
}
