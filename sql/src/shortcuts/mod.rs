//! Ways to the plan that DataFusion would make, in less time. A query on the device spends about as long in
//! planning as in running. None of these changes an answer.

mod narrowing;
mod preconditions;

use std::sync::Arc;

use datafusion::execution::SessionStateBuilder;
use lanesql_files::ListingOnce;

/// It comes after the corrections, whose rules it wraps.
pub fn install(state: &mut SessionStateBuilder) {
    state.analyzer().get_or_insert_default().rules.insert(0, Arc::new(narrowing::NarrowScans));
    preconditions::install(&mut state.optimizer().get_or_insert_default().rules);
    *state.query_planner() = Some(Arc::new(ListingOnce));
}
