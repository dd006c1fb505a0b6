//! How far a statement has come.

use std::sync::Arc;
use std::time::Duration;

use datafusion::physical_plan::{ExecutionPlan, StatisticsArgs, StatisticsContext};
use lanesql_engine::plans::nodes;

use super::printable;
use crate::Progress;

const BAR_WIDTH: usize = 30;
const SPINNER: [char; 6] = ['⠋', '⠙', '⠸', '⠴', '⠦', '⠇'];
const SPINNER_FRAME: Duration = Duration::from_millis(100);

/// A bar or a spinner for a statement that has taken `time` so far. It shows its session's `task` if
/// there is one, and otherwise how much its `plan` has read.
pub fn progress_line(
    task: Option<Progress>,
    plan: Option<&Arc<dyn ExecutionPlan>>,
    time: Duration,
) -> String {
    let (what, fraction) = match task {
        Some(task) => (task.what, Some(task.fraction)),
        None => ("running".to_owned(), plan.and_then(fraction_read)),
    };
    let picture = match fraction {
        Some(fraction) => {
            let full = "█".repeat((fraction * BAR_WIDTH as f64) as usize);
            format!("{full:░<BAR_WIDTH$} {:3.0}%", (fraction * 100.0).floor())
        }
        None => SPINNER[time.div_duration_f64(SPINNER_FRAME) as usize % SPINNER.len()].to_string(),
    };
    format!("{picture} {}s {}", time.as_secs(), printable(&what))
}

/// The part of its sources' rows that the plan has read, while that is known and not all.
fn fraction_read(plan: &Arc<dyn ExecutionPlan>) -> Option<f64> {
    let (mut read, mut total) = (0, 0);
    for node in nodes(plan) {
        if node.children().is_empty() {
            read += node.metrics()?.output_rows().unwrap_or(0);
            let statistics =
                StatisticsContext::new().compute(&**node, &StatisticsArgs::new()).ok()?;
            total += statistics.num_rows.get_value()?;
        }
    }
    (1..total).contains(&read).then(|| read as f64 / total as f64)
}
