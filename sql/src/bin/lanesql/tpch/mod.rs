//! `lanesql tpch`: runs the benchmark's queries beside stock DataFusion, and checks the answers.

mod answers;
mod generate;
mod measure;
mod plot;
mod queries;
mod report;
mod tables;

use std::io::Write;
use std::path::PathBuf;
use std::time::Instant;

use clap::{Args, ValueEnum, value_parser};
use indicatif::{ProgressBar, ProgressStyle};
use lanesql::datafusion::prelude::SessionContext;
use lanesql::{GpuOptions, Mode, Session};

use measure::{measure, milliseconds};
use queries::Query;
use report::{QueryReport, Report};
use tables::Data;

use crate::output::note;
use crate::{Result, cluster, mode_parser};

/// Below this the generator has too few suppliers; above, the specification ends.
const SCALES: std::ops::RangeInclusive<f64> = 0.001..=100_000.0;

#[derive(Args)]
pub struct Options {
    /// The scale factor: about this many gigabytes as text
    #[arg(long, value_name = "N", default_value = "1", value_parser = parse_scale)]
    sf: f64,
    /// The queries to run, such as 1,6 [default: all 22]
    #[arg(long, value_delimiter = ',', value_parser = value_parser!(u8).range(1..=22))]
    queries: Vec<u8>,
    /// Where the queries find their tables
    #[arg(long, default_value = "cached")]
    data: Data,
    /// Where the generated Parquet files are kept, in a folder for each scale factor
    #[arg(long, value_name = "FOLDER", default_value = "tpch-data")]
    dir: PathBuf,
    /// Runs of each query after its first; their median is the hot time
    #[arg(long, value_name = "N", default_value = "3", value_parser = value_parser!(u32).range(1..))]
    runs: u32,
    /// When work goes to the device
    #[arg(long, default_value = "auto", value_parser = mode_parser())]
    mode: Mode,
    /// The most device memory in use, such as 512M
    #[arg(long, value_name = "SIZE", default_value = "auto")]
    memory_limit: String,
    /// The engine to compare times and answers with
    #[arg(long, default_value = "datafusion")]
    baseline: Baseline,
    /// Also write the results to this file
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
    /// Also draw the hot times in this SVG file
    #[arg(long, value_name = "FILE")]
    plot: Option<PathBuf>,
    /// Change a setting of lanesql's session, as SET does; may be repeated
    #[arg(long, value_name = "NAME=VALUE", value_parser = parse_setting)]
    set: Vec<(String, String)>,
    #[command(flatten)]
    cluster: cluster::Client,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Baseline {
    Datafusion,
    None,
}

fn parse_scale(text: &str) -> Result<f64, String> {
    let scale = text.parse().ok().filter(|scale| SCALES.contains(scale));
    scale.ok_or_else(|| format!("it must be a number from {} to {}", SCALES.start(), SCALES.end()))
}

fn parse_setting(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once('=').ok_or("it has no =")?;
    Ok((name.to_owned(), value.to_owned()))
}

pub async fn run(options: &Options) -> Result<()> {
    let session =
        Session::builder().with_mode(options.mode).with_cache(options.data == Data::Cached);
    let session =
        options.cluster.configure(session)?.with_notes(|text| note!("Note: {text}")).build();
    let set = |name: &str, value: &str| {
        session.context().state_ref().write().config_mut().options_mut().set(name, value)
    };
    set("gpu.memory_limit", &options.memory_limit)?;
    options.set.iter().try_for_each(|(name, value)| set(name, value))?;
    let device = match options.cluster.workers() {
        [] => announce_device(options.mode)?,
        [_] => Some("one worker".to_owned()),
        workers => Some(format!("{} workers", workers.len())),
    };
    let folder = tokio::task::block_in_place(|| generate::ensure_files(&options.dir, options.sf))?;
    let queries = queries::select(&options.queries, options.sf);

    let baseline = (options.baseline == Baseline::Datafusion).then(SessionContext::new);
    let start = Instant::now();
    tables::provide(options.data, &folder, &queries, &session, baseline.as_ref()).await?;
    let mut report = Report {
        scale_factor: options.sf,
        data: options.data,
        mode: options.mode.to_string(),
        device,
        cpu_threads: session.context().copied_config().target_partitions(),
        load_ms: milliseconds(start.elapsed()),
        queries: Vec::new(),
    };
    note!("Loaded the tables in {:.1} s", report.load_ms / 1e3);

    let style = ProgressStyle::with_template("{msg:9} {wide_bar} {pos}/{len}")?;
    let progress = ProgressBar::new(queries.len() as u64).with_style(style);
    let mut mistakes = Vec::new();
    for query in progress.wrap_iter(queries.iter()) {
        progress.set_message(format!("Q{}", query.number));
        let outcome = run_query(query, options, &session, baseline.as_ref()).await;
        let (result, mistake) = outcome.map_err(|error| format!("Q{}: {error}", query.number))?;
        mistakes.extend(mistake.map(|mistake| format!("Q{} {mistake}", query.number)));
        report.queries.push(result);
    }
    progress.finish_and_clear();

    let printed = writeln!(std::io::stdout(), "{}", report.table());
    let write = |path: &PathBuf, text: String| {
        std::fs::write(path, text)
            .map_err(|error| format!("cannot write {}: {error}", path.display()))
    };
    if let Some(path) = &options.json {
        write(path, serde_json::to_string_pretty(&report)? + "\n")?;
    }
    if let Some(path) = &options.plot {
        write(path, plot::draw(&report)?)?;
    }
    if !mistakes.is_empty() {
        return Err(mistakes.join("\n").into());
    }
    Ok(printed?)
}

/// Says where the queries will run, and returns the device's name if there is one.
fn announce_device(mode: Mode) -> Result<Option<String>> {
    match GpuOptions::default().with_mode(mode).device() {
        Ok(device) => {
            note!("Device: {} ({})", device.info().name, device.info().kind);
            return Ok(Some(device.info().name.clone()));
        }
        Err(why) if mode == Mode::Require => return Err(why.into()),
        Err(_) if mode == Mode::Off => note!("The mode is off, so queries run on the CPU."),
        Err(why) => note!(
            "No GPU, so queries run on the CPU ({}). `lanesql devices` says what to install.",
            why.message()
        ),
    }
    Ok(None)
}

/// The query's results, and what is wrong with the answer of any of its runs.
async fn run_query(
    query: &Query,
    options: &Options,
    session: &Session,
    baseline: Option<&SessionContext>,
) -> Result<(QueryReport, Option<String>)> {
    let ours = measure(options.runs, async || session.sql(&query.sql).await).await?;
    let theirs = match baseline {
        Some(baseline) => {
            Some(measure(options.runs, async || baseline.sql(&query.sql).await).await?)
        }
        None => None,
    };
    let has_official_answer = options.sf == 1.0;
    let mistake = ours.answers.iter().find_map(|answer| {
        let official =
            has_official_answer.then(|| answer.difference_from_official(query.number)).flatten();
        official.map(|how| format!("differs from the official answer: {how}")).or_else(|| {
            let how = answer.difference_from(&theirs.as_ref()?.answers[0])?;
            Some(format!("differs from DataFusion's answer: {how}"))
        })
    });
    let report = QueryReport {
        query: query.number,
        rows: ours.answers[0].rows(),
        times: ours.times,
        programs_compiled: ours.programs_compiled,
        shuffled_bytes: ours.shuffled_bytes,
        ran_on: ours.placement.to_string(),
        on_cpu: ours.placement.on_cpu,
        answer: match mistake {
            Some(_) => "WRONG",
            None if has_official_answer || theirs.is_some() => "ok",
            None => "unchecked",
        },
        baseline: theirs.map(|theirs| theirs.times),
    };
    Ok((report, mistake))
}
