//! `lanesql worker`, and the options that send a session's queries to workers.

use std::net::SocketAddr;
use std::path::PathBuf;

use clap::Args;
use futures::FutureExt;
use lanesql::datafusion::common::config::ExtensionOptions;
use lanesql::{Cluster, DeviceKind, GpuOptions, SessionBuilder, Worker};
use tokio::sync::oneshot;

use crate::Result;
use crate::output::note;
use crate::run::interrupt::{self, Signals};
use crate::secrets::{TlsOptions, TokenOption, read};

/// What a client and a worker both need, to call a worker.
#[derive(Args)]
struct Trust {
    #[command(flatten)]
    token: TokenOption,
    /// The certificates to trust for https workers, in PEM [default: the system's]
    #[arg(long, value_name = "FILE")]
    tls_ca: Option<PathBuf>,
}

#[derive(Args)]
pub struct Client {
    /// Run the queries on these workers, such as http://10.0.0.1:7654
    #[arg(long, value_name = "URL,...", value_delimiter = ',')]
    workers: Vec<String>,
    #[command(flatten)]
    trust: Trust,
}

impl Client {
    pub fn workers(&self) -> &[String] {
        &self.workers
    }

    pub fn configure(&self, session: SessionBuilder) -> Result<SessionBuilder> {
        if self.workers.is_empty() {
            return Ok(session);
        }
        let mut cluster = Cluster::new(&self.workers)?;
        if let Some(token) = self.trust.token.read()? {
            cluster = cluster.with_token(&token)?;
        }
        if let Some(path) = &self.trust.tls_ca {
            cluster = cluster.with_authority(read(path)?);
        }
        Ok(session.with_cluster(cluster))
    }
}

#[derive(Args)]
pub struct Server {
    /// Where to listen; any address but a loopback one needs a token
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:7654")]
    listen: SocketAddr,
    /// The device's index or a part of its name [default: the largest GPU]
    #[arg(long, value_name = "D")]
    device: Option<String>,
    /// The most device memory in use, such as 8G
    #[arg(long, value_name = "SIZE", default_value = "auto")]
    memory_limit: String,
    /// A folder or a URL whose files clients may read; may be repeated
    #[arg(long, value_name = "FOLDER")]
    allow_dir: Vec<String>,
    /// Run OpenCL C that clients send, which nothing checks
    #[arg(long)]
    allow_opencl_c: bool,
    #[command(flatten)]
    tls: TlsOptions,
    #[command(flatten)]
    trust: Trust,
}

pub async fn serve(options: &Server) -> Result<()> {
    let mut limits = GpuOptions::default();
    limits.set("device", options.device.as_deref().unwrap_or("auto"))?;
    limits.set("memory_limit", &options.memory_limit)?;
    let mut worker = Worker::builder().with_limits(limits).with_opencl_c(options.allow_opencl_c);
    for folder in &options.allow_dir {
        worker = worker.with_allowed_dir(folder);
    }
    if let Some(token) = options.trust.token.read()? {
        worker = worker.with_token(&token)?;
    }
    if let Some([certificates, key]) = options.tls.read()? {
        worker = worker.with_tls(certificates, key);
    }
    if let Some(path) = &options.trust.tls_ca {
        worker = worker.with_authority(read(path)?);
    }
    let (worker, mut signals) = (worker.bind(options.listen).await?, Signals::listen()?);
    match worker.device() {
        Ok(device) if device.info().kind != DeviceKind::Gpu && options.device.is_none() => {
            note!("No GPU, so only the modes force and require use {}", device.info().name)
        }
        Ok(device) => note!("Device: {} ({})", device.info().name, device.info().kind),
        Err(why) => note!("No GPU, so stages run on the CPU ({})", why.message()),
    }
    note!("Listening on {}", worker.url());
    // Both signals are heard on this thread, since plans may be holding all the others.
    let (stop, stopped) = oneshot::channel();
    let listening = async {
        signals.next().await;
        note!("Stopping when the running stages are done; another signal stops at once");
        let _ = stop.send(());
        signals.next().await;
    };
    tokio::select! {
        served = worker.serve_until(stopped.map(drop)) => Ok(served?),
        () = listening => interrupt::exit(interrupt::exit_code()),
    }
}
