//! The `lanesql` program. Results go to stdout, and everything else to stderr.

mod allocator;
#[cfg(feature = "cluster")]
mod cluster;
mod devices;
mod output;
mod prepare;
mod run;
#[cfg(feature = "cluster")]
mod secrets;
#[cfg(feature = "server")]
mod serve;
mod shell;
mod tpch;
mod trace;

/// Without the feature there are no such options.
#[cfg(not(feature = "cluster"))]
mod cluster {
    use lanesql::SessionBuilder;

    #[derive(clap::Args)]
    pub struct Client {}

    impl Client {
        pub fn workers(&self) -> &[String] {
            &[]
        }

        pub fn configure(&self, session: SessionBuilder) -> crate::Result<SessionBuilder> {
            Ok(session)
        }
    }
}

use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::time::Duration;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{ArgMatches, Args, CommandFactory, FromArgMatches, Parser, Subcommand};
use itertools::Itertools;
use lanesql::statement_thread::STACK_BYTES;
use lanesql::{GpuRuntime, Mode};
use tokio::runtime::{self, Handle};

use output::Format;
use run::{Quit, Runner, interrupt};
use trace::Trace;

#[global_allocator]
static ALLOCATOR: allocator::Allocator = allocator::Allocator;

/// Long enough for the tasks of finished statements to be dropped.
const MOMENT: Duration = Duration::from_millis(20);

type Failure = Box<dyn std::error::Error + Send + Sync>;
type Result<T, E = Failure> = std::result::Result<T, E>;

/// SQL on the GPU. With no arguments it is a shell, or runs the SQL on its standard input.
#[derive(Parser)]
#[command(version, args_conflicts_with_subcommands = true)]
struct Program {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    sql: Sql,
}

#[derive(Subcommand)]
enum Command {
    /// List the OpenCL devices or say what to install, and show the measured rates that `auto` mode goes by
    Devices {
        /// Compile the device's fixed programs if they are missing, and measure the rates again
        #[arg(long)]
        calibrate: bool,
    },
    /// Compile a device's fixed programs. A run that ends before they are done leaves this behind it
    #[command(hide = true)]
    Prepare { device: String },
    /// Let PostgreSQL's clients query tables that stay on the device between them
    #[cfg(feature = "server")]
    Serve(serve::Options),
    /// Run the TPC-H queries, check their answers, and compare their times with DataFusion's
    Tpch(tpch::Options),
    /// Serve one device to the sessions that name this process in --workers
    #[cfg(feature = "cluster")]
    Worker(cluster::Server),
}

#[derive(Args)]
struct Sql {
    /// Run these statements; may be repeated
    #[arg(short = 'c', value_name = "SQL", allow_hyphen_values = true)]
    commands: Vec<String>,
    /// Run the statements in this file; may be repeated, and runs in its place among -c
    #[arg(short = 'f', value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Run the statements in this file before any others, and before the shell starts
    #[arg(long, value_name = "FILE")]
    init: Option<PathBuf>,
    /// When work goes to the device
    #[arg(long, default_value = "auto", value_parser = mode_parser())]
    mode: Mode,
    /// How results are printed
    #[arg(long, default_value = "table")]
    format: Format,
    /// The most rows of a table that are shown on a terminal
    #[arg(long, value_name = "N", default_value = "40")]
    max_rows: usize,
    /// In CSV, put an apostrophe before text that a spreadsheet would take for a formula
    #[arg(long)]
    guard_formulas: bool,
    /// Print each statement's time on stderr
    #[arg(long)]
    timer: bool,
    /// Write a timeline of transfers and kernels, for Perfetto or chrome://tracing
    #[arg(long, value_name = "FILE")]
    trace: Option<PathBuf>,
    #[command(flatten)]
    cluster: cluster::Client,
}

fn mode_parser() -> impl TypedValueParser<Value = Mode> {
    PossibleValuesParser::new(["auto", "force", "require", "off"])
        .try_map(|name| name.parse::<Mode>())
}

fn main() {
    if std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty()) {
        console::set_colors_enabled(false);
        console::set_colors_enabled_stderr(false);
    }
    let matches = Program::command().get_matches();
    let program = Program::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    interrupt::exit(match run(&program, &matches) {
        Err(error) if error.is::<interrupt::Interrupted>() => interrupt::exit_code(),
        Err(error) if !error.is::<Quit>() && !is_closed_pipe(&error) => {
            output::report(&error);
            1
        }
        _ => 0,
    })
}

/// Whether whoever reads the results has seen all that they want.
fn is_closed_pipe(error: &Failure) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}

fn run(program: &Program, matches: &ArgMatches) -> Result<()> {
    let runtime =
        runtime::Builder::new_multi_thread().thread_stack_size(STACK_BYTES).enable_all().build()?;
    let outcome = match &program.command {
        None => run_sql(runtime.handle().clone(), &program.sql, matches),
        Some(Command::Devices { calibrate }) => runtime.block_on(devices::run(*calibrate)),
        Some(Command::Prepare { device }) => runtime.block_on(prepare::run(device.clone())),
        #[cfg(feature = "server")]
        Some(Command::Serve(options)) => serve::run(runtime.handle(), options),
        Some(Command::Tpch(options)) => runtime.block_on(tpch::run(options)),
        #[cfg(feature = "cluster")]
        Some(Command::Worker(options)) => runtime.block_on(cluster::serve(options)),
    };
    // A cancelled statement may have left a thread waiting on a pipe, and a compile may take long.
    // A driver that is still starting, or a kernel that is being compiled in the background, is of no use to anyone now.
    let is_only_background = outcome.is_ok() && GpuRuntime::default().has_background_work();
    runtime.shutdown_timeout(if is_only_background { MOMENT } else { interrupt::GRACE });
    outcome
}

enum Script<'a> {
    Text(&'a str),
    File(&'a PathBuf),
}

impl Sql {
    /// Those of `-c` and `-f`, in the order in which they were given.
    fn scripts(&self, matches: &ArgMatches) -> Vec<Script<'_>> {
        let places = |option| matches.indices_of(option).into_iter().flatten();
        let texts = places("commands").zip(self.commands.iter().map(|text| Script::Text(text)));
        let files = places("files").zip(self.files.iter().map(Script::File));
        texts.merge_by(files, |(a, _), (b, _)| a < b).map(|(_, script)| script).collect()
    }
}

fn run_sql(runtime: Handle, sql: &Sql, matches: &ArgMatches) -> Result<()> {
    let scripts = sql.scripts(matches);
    let is_shell = scripts.is_empty() && io::stdin().is_terminal();
    interrupt::listen(is_shell)?;
    let mut runner = Runner::new(runtime, sql, is_shell)?;
    let _handover = prepare::Handover(runner.session.clone());
    sql.init.iter().try_for_each(|path| runner.file(path))?;
    let outcome = match scripts[..] {
        [] if is_shell => return shell::run(runner),
        [] => runner.script(io::stdin().lock(), "the standard input"),
        _ => scripts.iter().try_for_each(|script| match script {
            Script::Text(text) => runner.script(text.as_bytes(), "-c"),
            Script::File(path) => runner.file(path),
        }),
    };
    let traced = runner.trace.map_or(Ok(()), Trace::finish);
    outcome.and(traced)
}
