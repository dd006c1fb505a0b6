//! The side that plans a query, hands its stages out and gathers its rows.

mod attempt;
mod exec;
mod rule;
mod shares;
mod stages;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use datafusion::common::{config_datafusion_err, config_err};
use datafusion::execution::SessionStateBuilder;
use itertools::Itertools;
use lanesql_files::Notes;
use parking_lot::Mutex;
use tonic::transport::Certificate;
use url::Url;

use crate::Result;
use crate::link::{self, Connections};
use crate::token::{self, Token};

/// How long a lost worker is left out, so that not every query waits to learn the same.
const EXCLUSION_TIME: Duration = Duration::from_secs(30);

/// The workers that a session's queries run on. Clones share their connections.
///
/// ```
/// # use lanesql_cluster::Cluster;
/// let cluster = Cluster::new(["http://10.0.0.1:7654", "10.0.0.2:7654"])?.with_token("a-long-secret")?;
/// assert!(Cluster::new(["10.0.0.1:7654", "http://10.0.0.1:7654"]).is_err());
/// # Ok::<_, datafusion::error::DataFusionError>(())
/// ```
#[derive(Debug, Clone)]
#[must_use]
pub struct Cluster {
    workers: Vec<Url>,
    token: Option<Token>,
    connections: Arc<Connections>,
    /// When each worker was last lost.
    losses: Arc<Mutex<HashMap<Url, Instant>>>,
}

impl Cluster {
    /// The workers at these URLs: `http://host:port`, `https://host:port`, or `host:port` for the first.
    /// They must reach each other by the same. Their order decides which parts of a table each one
    /// caches. Nothing is connected to until a query runs.
    pub fn new(urls: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Self> {
        let workers: Vec<_> = urls.into_iter().map(|url| parse(url.as_ref())).try_collect()?;
        if workers.is_empty() {
            return config_err!("a cluster needs a worker");
        }
        if let Some(url) = workers.iter().duplicates().next() {
            return config_err!("worker {} is named twice", link::name(url));
        }
        // This user's own token is never sent to another machine. If it cannot be read, the worker's
        // refusal will say that a token is needed.
        let token =
            workers.iter().all(token::is_loopback).then(Token::private).and_then(Result::ok);
        Ok(Self { workers, token, connections: Arc::default(), losses: Arc::default() })
    }

    /// The token that the workers ask for: one word of printable ASCII. For workers on loopback, the
    /// default is the one that they have if this user has started them without any.
    pub fn with_token(self, token: &str) -> Result<Self> {
        Ok(Self { token: Some(Token::new(token)?), ..self })
    }

    /// Trusts these certificates, in PEM, for `https` workers. The default is the system's authorities.
    pub fn with_authority(self, pem: impl AsRef<[u8]>) -> Self {
        Self { connections: Connections::trusting(Some(Certificate::from_pem(pem))), ..self }
    }

    /// Those of `workers` that have not been lost recently. If all have been, all are tried again.
    fn available(&self, workers: &[Url]) -> Vec<Url> {
        let losses = self.losses.lock();
        let is_absent =
            |url: &Url| losses.get(url).is_some_and(|lost| lost.elapsed() < EXCLUSION_TIME);
        let present = workers.iter().filter(|url| !is_absent(url)).cloned().collect_vec();
        if present.is_empty() { workers.to_vec() } else { present }
    }
}

/// Has a session send its plans to `cluster`. `notes` is told of each query that is tried again.
///
/// Call it after everything else that adds physical rules, since its own must be the last.
pub fn with_cluster(
    mut state: SessionStateBuilder,
    cluster: Cluster,
    notes: Notes,
) -> SessionStateBuilder {
    // Only a plan of several partitions can be cut into stages.
    let execution = &mut state.config().get_or_insert_default().options_mut().execution;
    execution.target_partitions = execution.target_partitions.max(cluster.workers.len().min(2));
    state.with_physical_optimizer_rule(Arc::new(rule::ClusterRule { cluster, notes }))
}

fn parse(text: &str) -> Result<Url> {
    let whole = if text.contains("://") { text.to_owned() } else { format!("http://{text}") };
    let is_bare = |url: &Url| *url.as_str() == url.origin().ascii_serialization() + "/";
    let url = Url::parse(&whole).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    url.filter(is_bare).ok_or_else(|| {
        config_datafusion_err!("'{text}' is not a worker's URL, such as http://10.0.0.1:7654")
    })
}
