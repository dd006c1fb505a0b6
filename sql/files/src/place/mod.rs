//! Where a path or a URL points: to this machine, or into an object store.

mod remote;

use std::path::PathBuf;
use std::sync::Arc;

use datafusion::catalog::Session;
use datafusion::common::{plan_datafusion_err, plan_err};
use datafusion::execution::object_store::ObjectStoreUrl;
use object_store::ObjectStore;
use url::{Position, Url};

pub use remote::is_http;

use crate::{Error, Result};

/// Where a path or a URL points.
pub enum Place {
    /// A path on this machine.
    Local(PathBuf),
    /// A path in an object store.
    Stored {
        /// The store's URL, without a path.
        url: ObjectStoreUrl,
        /// The store itself.
        store: Arc<dyn ObjectStore>,
        /// The path inside the store.
        key: String,
    },
}

/// `path` with the home folder in place of a leading `~`.
fn local_path(path: &str) -> PathBuf {
    let at_home = || Some(std::env::home_dir()?.join(path.strip_prefix("~/")?));
    at_home().unwrap_or_else(|| path.into())
}

/// A place that nothing has been connected to or looked at for yet.
pub enum Address {
    Local(PathBuf),
    Stored { url: ObjectStoreUrl, key: String },
}

impl Address {
    pub fn parse(path: &str) -> Result<Self> {
        let Some((_, rest)) = path.split_once("://") else {
            return Ok(Self::Local(local_path(path)));
        };
        let url = Url::parse(path).map_err(|error| plan_datafusion_err!("{path}: {error}"))?;
        if url.scheme() == "file" {
            let local = url.to_file_path().map_err(|()| plan_datafusion_err!("{path} is no path"));
            return local.map(Self::Local);
        }
        let key = rest.split_once('/').map_or("", |(_, key)| key);
        let key = match is_http(url.as_str()) {
            true if url.query().is_some() => {
                return plan_err!(
                    "{}: a URL with a query cannot be read",
                    &url[..Position::AfterPath]
                );
            }
            true => percent_encoding::percent_decode_str(&url.path()[1..]).decode_utf8_lossy(),
            false => key.into(),
        };
        Ok(Self::Stored {
            url: ObjectStoreUrl::parse(&url[..Position::BeforePath])?,
            key: key.into_owned(),
        })
    }

    /// If it names an S3 or HTTP store that `state` lacks, that store is registered.
    pub fn open(self, state: &dyn Session) -> Result<Place> {
        let (url, key) = match self {
            Self::Local(path) => return Ok(Place::Local(path)),
            Self::Stored { url, key } => (url, key),
        };
        let runtime = state.runtime_env();
        let store = runtime.object_store(&url).or_else(|_| {
            let store = remote::connect(url.as_ref())?;
            runtime.register_object_store(url.as_ref(), store.clone());
            Ok::<_, Error>(store)
        })?;
        Ok(Place::Stored { url, store, key })
    }
}
