//! The token by which a worker or a server knows its clients.

use std::io::{self, Write};
use std::net::SocketAddr;
use std::path::Path;

use datafusion::common::{config_datafusion_err, config_err};
use http::HeaderValue;
use url::{Host, Url};
use uuid::Uuid;

use crate::Result;

const SCHEME: &str = "Bearer ";

/// The secret that every call to a worker must bring. It does not show in debugging output.
#[derive(Debug, Clone)]
pub struct Token(HeaderValue);

impl Token {
    /// Fails unless `token` is one word of printable ASCII.
    pub fn new(token: &str) -> Result<Self> {
        let is_plain = !token.is_empty() && token.bytes().all(|byte| byte.is_ascii_graphic());
        let value = HeaderValue::try_from(format!("{SCHEME}{token}")).ok().filter(|_| is_plain);
        let mut value = value
            .ok_or_else(|| config_datafusion_err!("a token is one word of printable ASCII"))?;
        value.set_sensitive(true);
        Ok(Self(value))
    }

    /// The token to ask of those who call `address`. Any address but a loopback one needs one to be `given`.
    pub fn for_listening(given: Option<Self>, address: SocketAddr) -> Result<Self> {
        match given {
            Some(token) => Ok(token),
            None if address.ip().to_canonical().is_loopback() => Self::private(),
            None => config_err!("a token is needed to listen on {address}, beyond loopback"),
        }
    }

    /// The word itself.
    pub fn secret(&self) -> &str {
        &self.0.to_str().unwrap_or(SCHEME)[SCHEME.len()..]
    }

    /// This user's own token, which is the default on loopback. It is in a file that only this user
    /// can read, which closes a worker to the machine's other users. Whoever needs it first makes it.
    pub(crate) fn private() -> Result<Self> {
        let folder = dirs::config_dir().ok_or_else(|| {
            config_datafusion_err!("there is no home folder for a token; give one")
        })?;
        let path = folder.join("lanesql").join("worker-token");
        let token = read_or_make(&path).map_err(|why| {
            config_datafusion_err!("cannot keep a token in {}: {why}; give one", path.display())
        })?;
        Self::new(token.trim())
    }

    /// The value of the `Authorization` header that carries the token.
    pub(crate) fn header(&self) -> HeaderValue {
        self.0.clone()
    }
}

pub fn is_loopback(worker: &Url) -> bool {
    match worker.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.to_canonical().is_loopback(),
        None => false,
    }
}

fn read_or_make(path: &Path) -> io::Result<String> {
    if let (Some(folder), false) = (path.parent(), path.exists()) {
        std::fs::create_dir_all(folder)?;
        // A temporary file is private from the start, and gets its name only once it is whole.
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        writeln!(file, "{}", Uuid::new_v4().simple())?;
        match file.persist_noclobber(path) {
            Err(failed) if failed.error.kind() != io::ErrorKind::AlreadyExists => {
                return Err(failed.error);
            }
            _ => {}
        }
    }
    #[cfg(unix)]
    if std::os::unix::fs::MetadataExt::mode(&path.metadata()?) & 0o077 != 0 {
        return Err(io::Error::other("other users may read it"));
    }
    std::fs::read_to_string(path)
}
