//! `COPY ... TO`. The result is written in a temporary folder, and moved into place once it is whole.

mod columns;
mod formulas;
mod options;
mod target;

use std::sync::Arc;

use datafusion::arrow::compute::concat_batches;
use datafusion::common::plan_err;
use datafusion::logical_expr::LogicalPlan;
use datafusion::logical_expr::dml::CopyTo;
use datafusion::prelude::{DataFrame, SessionContext};

pub use columns::with_distinct_names;
pub use formulas::guard_formulas;
pub use options::{add_options, settle_options, take_option_list};
use target::Target;

use crate::Result;
use crate::files::blocking;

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

/// Carries out `plan` and gives its result, if it is a copy.
pub async fn run(context: &SessionContext, plan: &mut LogicalPlan) -> Result<Option<DataFrame>> {
    let only_explains = matches!(plan, LogicalPlan::Explain(_));
    let Some(copy) = copy_in(plan) else { return Ok(None) };
    let state = context.state();
    let appends = options::take_flag(copy, options::APPEND)?;
    let mut rows =
        with_distinct_names(DataFrame::new(state.clone(), LogicalPlan::clone(&copy.input)))?;
    if options::take_flag(copy, options::GUARD_FORMULAS)? {
        if copy.file_type.get_ext() != "csv" {
            return plan_err!("guard_formulas is for CSV");
        }
        rows = guard_formulas(rows)?;
    }
    let keeps_keys = copy.options.get("execution.keep_partition_by_columns");
    let keeps_keys = keeps_keys
        .map_or(state.config_options().execution.keep_partition_by_columns, |value| {
            value == "true"
        });
    if !copy.partition_by.is_empty() && !keeps_keys {
        rows = columns::with_folder_names(rows, &copy.partition_by)?;
    }
    copy.input = Arc::new(rows.into_unoptimized_plan());
    if only_explains {
        return Ok(None);
    }

    let target =
        Target::new(&state, &copy.output_url, !copy.partition_by.is_empty(), appends).await?;
    copy.output_url = target.staging_url()?;
    copy.options.insert("single_file_output".to_owned(), (!target.is_folder()).to_string());
    let batches = DataFrame::new(state, plan.clone()).collect().await?;
    let staged = target.staged();
    blocking(move || Ok(columns::name_null_folders(&staged)?)).await?;
    target.commit().await?;
    context.read_batch(concat_batches(plan.schema().inner(), &batches)?).map(Some)
}
