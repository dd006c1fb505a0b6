//! What the planner must not assume of a shuffle between workers.

use datafusion_distributed::{NetworkBoundary, NetworkShuffleExec};

use crate::Plan;

/// Whether `node` is a shuffle that reads several tasks. Such a shuffle claims its input's order, but
/// gives their batches as they arrive.
pub fn interleaves(node: &Plan) -> bool {
    let shuffle = node.downcast_ref::<NetworkShuffleExec>();
    shuffle.is_some_and(|shuffle| shuffle.input_stage().task_count() > 1)
}
