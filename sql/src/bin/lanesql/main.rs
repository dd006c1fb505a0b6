//! The `lanesql` program. Results go to stdout, and everything else to stderr.

mod output;
mod script;
mod tpch;

use std::io::ErrorKind;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Instant;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{ArgGroup, Args, Parser, Subcommand};
use lanesql::{GpuOptions, Mode, Session};

use output::{Format, note};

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
    /// List the OpenCL devices
    Devices,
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
    match error.downcast_ref().map(lanesql::Error::find_root) {
        // DataFusion would show it in its debugging form.
        Some(lanesql::Error::SQL(error, _)) => note!("Error: {error}"),
        _ => note!("Error: {error}"),
    }
    ExitCode::FAILURE
}

fn run(program: Program) -> Result<()> {
    tokio::runtime::Runtime::new()?.block_on(async {
        match program.command {
            None => run_sql(program.sql).await,
            Some(Command::Devices) => list_devices().await,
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
    let session = Session::builder().with_mode(sql.mode).build();
    for statement in sql.commands.iter().flat_map(|text| script::statements(text)) {
        let start = Instant::now();
        let rows = session.sql(&statement).await?;
        let schema = rows.schema().inner().clone();
        let batches = rows.collect().await?;
        let time = start.elapsed();
        output::print(sql.format, &schema, &batches)?;
        if sql.timer {
            note!("Time: {:.3} ms", time.as_secs_f64() * 1e3);
        }
    }
    Ok(())
}

async fn list_devices() -> Result<()> {
    let devices = Session::new().sql("SHOW DEVICES").await?;
    let schema = devices.schema().inner().clone();
    output::print(Format::Table, &schema, &devices.collect().await?)?;
    if let Err(why) = GpuOptions::default().device() {
        note_missing_gpu(&why);
    }
    Ok(())
}

fn note_missing_gpu(why: &lanesql::Error) {
    note!(
        "No GPU, so queries run on the CPU ({}): install your card's OpenCL driver and loader \
         (Debian: ocl-icd-libopencl1) until `lanesql devices` lists it.",
        why.message()
    );
}
