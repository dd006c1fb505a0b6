//! A benchmark's results, as a table and as JSON.

use serde::Serialize;

use super::measure::Times;
use super::tables::Data;
use crate::output::Grid;

#[derive(Serialize)]
pub struct Report {
    pub scale_factor: f64,
    pub data: Data,
    pub mode: String,
    /// None if everything ran on the CPU for want of one.
    pub device: Option<String>,
    pub cpu_threads: usize,
    /// Registering, caching and reading the tables, for both engines.
    pub load_ms: f64,
    pub queries: Vec<QueryReport>,
}

#[derive(Serialize)]
pub struct QueryReport {
    pub query: u8,
    pub rows: usize,
    #[serde(flatten)]
    pub times: Times,
    pub programs_compiled: usize,
    /// What workers sent each other in the last run.
    pub shuffled_bytes: usize,
    /// `device`, `CPU` or `both`.
    pub ran_on: String,
    /// The reason for each piece of work that stayed on the CPU.
    pub on_cpu: Vec<String>,
    pub baseline: Option<Times>,
    /// `ok`, `WRONG` or `unchecked`.
    pub answer: &'static str,
}

impl Report {
    pub fn table(&self) -> Grid {
        let titles =
            ["query", "first ms", "hot ms", "DataFusion ms", "speed-up"].map(|title| (title, true));
        let mut table = Grid::new(titles.into_iter().chain([("ran on", false), ("answer", false)]));
        for query in &self.queries {
            let times = summed_times(std::slice::from_ref(query));
            table.add_row(
                [query.query.to_string()]
                    .into_iter()
                    .chain(times)
                    .chain([query.ran_on.clone(), query.answer.to_owned()]),
            );
        }
        table.add_row(["total".to_owned()].into_iter().chain(summed_times(&self.queries)));
        table
    }
}

/// First run, hot median, the baseline's hot median, and the speed-up.
fn summed_times(queries: &[QueryReport]) -> [String; 4] {
    let first: f64 = queries.iter().map(|query| query.times.first_ms).sum();
    let hot: f64 = queries.iter().map(|query| query.times.hot_ms).sum();
    let baseline: Option<f64> =
        queries.iter().map(|query| Some(query.baseline.as_ref()?.hot_ms)).sum();
    let or_dash = |text: Option<String>| text.unwrap_or_else(|| "-".to_owned());
    [
        format!("{first:.1}"),
        format!("{hot:.1}"),
        or_dash(baseline.map(|baseline| format!("{baseline:.1}"))),
        or_dash(baseline.map(|baseline| format!("{:.1}x", baseline / hot))),
    ]
}
