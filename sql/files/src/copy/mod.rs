//! Writes files: for `COPY`, for `INSERT` into an external table, and for a `DataFrame`'s `write_` methods.
//!
//! A [rule](StagedWrites) gives each of those a `sink` of lanesql's own. That has the rows written in a
//! format to a hidden folder, and moves them to their `target` once they are whole.

mod budget;
mod columns;
mod formats;
mod formulas;
mod options;
mod partitions;
mod rule;
mod sink;
mod staging;
mod target;

use std::sync::Arc;

use datafusion::arrow::compute::concat_batches;
use datafusion::common::plan_err;
use datafusion::logical_expr::LogicalPlan;
use datafusion::logical_expr::dml::CopyTo;
use datafusion::prelude::{DataFrame, SessionContext};

pub use columns::with_distinct_names;
pub use formulas::guard_formulas;
pub use options::{add_options, normalize_options, take_option_list};
pub use rule::StagedWrites;

use crate::Result;

/// The names of the standard output, where a count would spoil the rows.
const STANDARD_OUTPUT: [&str; 3] = ["/dev/stdout", "/dev/fd/1", "/proc/self/fd/1"];

/// The copy that is all of `plan`, or that it explains.
fn copy_in(plan: &mut LogicalPlan) -> Option<&mut CopyTo> {
    let is_copy = |plan: &LogicalPlan| matches!(plan, LogicalPlan::Copy(_));
    match plan {
        LogicalPlan::Copy(copy) => Some(copy),
        LogicalPlan::Analyze(outer) if is_copy(&outer.input) => {
            copy_in(Arc::make_mut(&mut outer.input))
        }
        LogicalPlan::Explain(outer) if is_copy(&outer.plan) => {
            copy_in(Arc::make_mut(&mut outer.plan))
        }
        _ => None,
    }
}

/// Carries out `plan` and gives its result, if it is a `COPY` statement.
pub async fn run(context: &SessionContext, plan: &mut LogicalPlan) -> Result<Option<DataFrame>> {
    let Some(copy) = copy_in(plan) else { return Ok(None) };
    let state = context.state();
    let mut rows =
        with_distinct_names(DataFrame::new(state.clone(), LogicalPlan::clone(&copy.input)))?;
    if options::take_flag(copy, options::GUARD_FORMULAS)? == Some(true) {
        if copy.file_type.get_ext() != "csv" {
            return plan_err!("guard_formulas is for CSV");
        }
        rows = guard_formulas(rows)?;
    }
    copy.input = Arc::new(rows.into_unoptimized_plan());
    // These are where the statement's defaults differ from a `DataFrame`'s.
    copy.options.entry(options::APPEND.to_owned()).or_insert_with(|| false.to_string());
    copy.options.insert(options::SINGLE_FILE.to_owned(), true.to_string());
    let is_to_output = STANDARD_OUTPUT.contains(&copy.output_url.as_str());
    if matches!(plan, LogicalPlan::Explain(_)) {
        return Ok(None);
    }

    let batches = DataFrame::new(state, plan.clone()).collect().await?;
    if is_to_output && matches!(plan, LogicalPlan::Copy(_)) {
        return context.execute_logical_plan(LogicalPlan::default()).await.map(Some);
    }
    context.read_batch(concat_batches(plan.schema().inner(), &batches)?).map(Some)
}
