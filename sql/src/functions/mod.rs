//! DuckDB's functions that DataFusion lacks. `docs/duckdb.md` lists them.
//!
//! Nearly all are rewritten into DataFusion's own, since those are what its optimizer understands and the
//! device has kernels for. A scalar function is a [macro](macros), and [`aggregates`] are rewritten as they
//! are planned. What cannot be written so is a function of lanesql's own, which workers find by its name.

mod aggregates;
mod json;
mod lists;
mod macros;
mod operators;
mod patterns;
mod regex;
mod text;
mod times;

use std::sync::{Arc, LazyLock};

use datafusion::common::config::ConfigOptions;
use datafusion::execution::SessionStateBuilder;
use datafusion::logical_expr::{LogicalPlan, ScalarUDF};
use datafusion::optimizer::AnalyzerRule;

pub use times::zone::shown_in_session_zone;

use crate::Result;
use crate::corrections::expressions::Expressions;
use macros::Macro;

static SCALARS: LazyLock<Vec<Arc<ScalarUDF>>> = LazyLock::new(|| {
    let families = [
        json::MACROS,
        lists::MACROS,
        regex::MACROS,
        text::MACROS,
        times::buckets::MACROS,
        times::differences::MACROS,
        times::epochs::MACROS,
        times::formats::MACROS,
        times::intervals::MACROS,
        times::parts::MACROS,
    ];
    families.into_iter().flatten().flat_map(Macro::functions).collect()
});

/// Adds the functions to a session that has its corrections, which then apply to what they become.
pub fn install(state: &mut SessionStateBuilder) {
    state.scalar_functions().get_or_insert_default().extend(SCALARS.iter().cloned());
    state.aggregate_functions().get_or_insert_default().extend(aggregates::names());
    let planners = state.expr_planners().get_or_insert_default();
    planners.push(Arc::new(aggregates::Rewrites));
    planners.push(Arc::new(operators::Operators));
    *state.type_planner() = Some(Arc::new(json::JsonType));
    let rules = &mut state.analyzer().get_or_insert_default().rules;
    rules.insert(crate::corrections::first_place(rules), Arc::new(Expansion));
}

#[derive(Debug)]
struct Expansion;

impl AnalyzerRule for Expansion {
    fn name(&self) -> &str {
        "expand_functions"
    }

    fn analyze(&self, plan: LogicalPlan, options: &ConfigOptions) -> Result<LogicalPlan> {
        let calls = Expressions {
            name: "expand_macros",
            corrections: &[macros::expand, times::parts::of_date_part, json::cast_of_value],
        };
        let plan = times::zone::on_session_clock(calls.analyze(plan, options)?, options)?;
        aggregates::plans::without_tallies(plan)
    }
}

/// The scalar function of lanesql's own that has this name, for a worker that is sent a call of it.
#[cfg(feature = "cluster")]
pub fn scalar(name: &str) -> Option<Arc<ScalarUDF>> {
    let functions = [
        &json::ARRAY_LENGTH,
        &json::EXTRACT,
        &json::EXTRACT_ALL,
        &json::EXTRACT_STRING,
        &json::EXTRACT_STRINGS,
        &json::KEYS,
        &json::TYPE,
        &json::VALID,
        &lists::EXACT_SUM,
        &regex::EXTRACT_ALL,
        &regex::SPLIT,
        &times::formats::PARSE,
        &times::formats::TRY_PARSE,
        &times::intervals::SCALE,
    ];
    let found = functions.into_iter().find(|function| function.name() == name);
    found.map(|function| Arc::clone(function))
}

/// The same for an aggregate.
#[cfg(feature = "cluster")]
pub fn aggregate(name: &str) -> Option<Arc<datafusion::logical_expr::AggregateUDF>> {
    let functions = [&aggregates::tally::MODE, &aggregates::tally::QUANTILE];
    let found = functions.into_iter().find(|function| function.name() == name);
    found.map(|function| Arc::clone(function))
}
