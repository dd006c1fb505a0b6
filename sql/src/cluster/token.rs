//! The token of a worker on loopback that is given none, and of its clients. It is in a file that only
//! its user can read, which closes the worker to the machine's other users.

use std::io::{self, Write};
use std::path::Path;

use datafusion::common::config_datafusion_err;
use http::HeaderValue;
use url::{Host, Url};
use uuid::Uuid;

use super::link;
use crate::Result;

pub fn is_loopback(worker: &Url) -> bool {
    match worker.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.to_canonical().is_loopback(),
        None => false,
    }
}

/// This user's own. Whoever needs it first makes it.
pub fn private() -> Result<HeaderValue> {
    let folder = dirs::config_dir()
        .ok_or_else(|| config_datafusion_err!("there is no home folder for a token; give one"))?;
    let path = folder.join("lanesql").join("worker-token");
    let token = read_or_make(&path).map_err(|why| {
        config_datafusion_err!("cannot keep a token in {}: {why}; give one", path.display())
    })?;
    link::bearer(token.trim())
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
