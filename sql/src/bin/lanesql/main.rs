//! The `lanesql` program. Results go to stdout, and everything else to stderr.

mod devices;
mod output;
mod script;
mod tpch;
mod trace;

use std::io::ErrorKind;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Instant;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{ArgGroup, Args, Parser, Subcommand};
use lanesql::{Mode, Session};

use output::{Format, note};
use trace::Trace;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

type Result<T, E = Box<dyn std::error::Error + Send + Sync>> = std::result::Result<T, E>;

/// SQL on the GPU.
#[derive(Parser)]
#[command(
    version,
    arg_required_else_help = true,
    args_conflicts_with_subcommands = true,
    subcommand_negates_reqs = true
)]
struct Program {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    sql: Sql,
}

#[derive(Subcommand)]
enum Command {
    /// List the OpenCL devices, and the measured rates that `auto` mode goes by
    Devices {
        /// Measure the rates again
        #[arg(long)]
        calibrate: bool,
    },
    /// Run the TPC-H queries, check their answers, and compare their times with DataFusion's
    Tpch(tpch::Options),
}

#[derive(Args)]
#[command(group = ArgGroup::new("input").required(true))]
struct Sql {
    /// Run these statements; may be repeated
    #[arg(short = 'c', value_name = "SQL", group = "input", allow_hyphen_values = true)]
    commands: Vec<String>,
    /// Run the statements in this file
    #[arg(short = 'f', group = "input")]
    file: Option<PathBuf>,
    /// When work goes to the device
    #[arg(long, default_value = "auto", value_parser = mode_parser())]
    mode: Mode,
    /// How results are printed
    #[arg(long, default_value = "table")]
    format: Format,
    /// Print each statement's time on stderr
    #[arg(long)]
    timer: bool,
    /// Write a timeline of transfers and kernels, for Perfetto or chrome://tracing
    #[arg(long, value_name = "FILE")]
    trace: Option<PathBuf>,
}

fn mode_parser() -> impl TypedValueParser<Value = Mode> {
    PossibleValuesParser::new(["auto", "force", "require", "off"])
        .try_map(|name| name.parse::<Mode>())
}

fn main() -> ExitCode {
    let Err(error) = run(Program::parse()) else {
        return ExitCode::SUCCESS;
    };
    // Whoever reads the results has seen all that they want.
    if error
        .downcast_ref::<std::io::Error>()
        .is_some_and(|error| error.kind() == ErrorKind::BrokenPipe)
    {
        return ExitCode::SUCCESS;
    }
    note!("Error: {}", error.downcast_ref().map_or_else(|| error.to_string(), message));
    ExitCode::FAILURE
}

/// The error without the names of the planner's rules that it passed through.
fn message(error: &lanesql::Error) -> String {
    use lanesql::Error::{Context, Diagnostic, SQL};
    match error {
        Context(_, cause) | Diagnostic(_, cause) => message(cause),
        // DataFusion would show it in its debugging form.
        SQL(error, _) => error.to_string(),
        _ => error.to_string(),
    }
}

fn run(program: Program) -> Result<()> {
    tokio::runtime::Runtime::new()?.block_on(async {
        match program.command {
            None => run_sql(program.sql).await,
            Some(Command::Devices { calibrate }) => devices::run(calibrate).await,
            Some(Command::Tpch(options)) => tpch::run(&options).await,
        }
    })
}

async fn run_sql(mut sql: Sql) -> Result<()> {
    if let Some(path) = &sql.file {
        let text = std::fs::read_to_string(path)
            .map_err(|error| format!("cannot read {}: {error}", path.display()))?;
        sql.commands.push(text.trim_start_matches('\u{feff}').to_owned());
    }
    let mut trace = sql.trace.as_deref().map(Trace::start).transpose()?;
    let outcome = run_statements(&sql, trace.as_mut()).await;
    let traced = trace.map_or(Ok(()), Trace::finish);
    outcome.and(traced)
}

async fn run_statements(sql: &Sql, mut trace: Option<&mut Trace>) -> Result<()> {
    let session = Session::builder().with_mode(sql.mode).build();
    for statement in sql.commands.iter().flat_map(|text| script::statements(text)) {
        let start = Instant::now();
        let rows = session.sql(&statement).await?;
        let schema = rows.schema().inner().clone();
        let batches = rows.collect().await?;
        let time = start.elapsed();
        if let Some(trace) = &mut trace {
            trace.add_statement(&statement, start);
        }
        output::print(sql.format, &schema, &batches)?;
        if sql.timer {
            note!("Time: {:.3} ms", time.as_secs_f64() * 1e3);
        }
    }
    Ok(())
}
