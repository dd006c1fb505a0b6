//! `lanesql serve`.

use std::net::SocketAddr;
use std::path::PathBuf;

use clap::Args;
use futures::FutureExt;
use lanesql::{Mode, Server};
use tokio::runtime::Handle;

use crate::output::note;
use crate::run::interrupt::Signals;
use crate::run::{self, Runner};
use crate::secrets::{TlsOptions, TokenOption};
use crate::{Result, mode_parser, prepare};

#[derive(Args)]
pub struct Options {
    /// Where to listen; any address but a loopback one needs a token
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:5433")]
    listen: SocketAddr,
    /// A folder or a URL whose files clients may read; may be repeated
    #[arg(long, value_name = "FOLDER")]
    allow_dir: Vec<String>,
    /// A folder or a URL in which clients may read, write and replace files; may be repeated
    #[arg(long, value_name = "FOLDER")]
    allow_write: Vec<String>,
    /// Run the statements in this file first; clients get its tables and its settings
    #[arg(long, value_name = "FILE")]
    init: Option<PathBuf>,
    /// When work goes to the device
    #[arg(long, default_value = "auto", value_parser = mode_parser())]
    mode: Mode,
    #[command(flatten)]
    token: TokenOption,
    #[command(flatten)]
    tls: TlsOptions,
}

pub fn run(runtime: &Handle, options: &Options) -> Result<()> {
    let mut server = Server::builder();
    server = options.allow_dir.iter().fold(server, |server, path| server.with_allowed_dir(path));
    server = options.allow_write.iter().fold(server, |server, path| server.with_writable_dir(path));
    let token = options.token.read()?;
    if let Some(token) = &token {
        server = server.with_token(token)?;
    }
    if let Some([certificates, key]) = options.tls.read()? {
        server = server.with_tls(certificates, key)?;
    }
    let session = run::session(options.mode).with_notes(|text| note!("Note: {text}")).build();
    let _handover = prepare::Handover(session.clone());
    let server = runtime.block_on(server.bind(session.clone(), options.listen))?;
    if let Some(path) = &options.init {
        Runner::for_setup(runtime.clone(), session).file(path)?;
    }
    if token.is_none() {
        note!(
            "The password is in lanesql/worker-token in your configuration folder, such as ~/.config"
        );
    }
    runtime.block_on(async {
        let mut signals = Signals::listen()?;
        note!("Listening on postgresql://{}", server.address());
        server.serve_until(signals.next().map(drop)).await;
        Ok(())
    })
}
