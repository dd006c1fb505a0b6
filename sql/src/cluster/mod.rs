//! Queries on other processes' devices: a [`Worker`] serves one, and a [`Cluster`] names several.
//!
//! `datafusion-distributed` cuts plans into stages, and moves rows between them. Around it, `client/`
//! decides what is sent and tries again, `parcel/` writes and reads a task's plan, and `worker/` admits
//! that plan and routes it.

mod client;
mod link;
mod parcel;
mod report;
mod settings;
mod token;
mod transport;
mod worker;

use std::sync::Arc;

use datafusion::physical_plan::ExecutionPlan;
use datafusion_distributed::{NetworkBoundary, NetworkShuffleExec};
use lanesql_engine::leaf_methods;
use lanesql_engine::plans::nodes;

pub use client::Cluster;
pub use worker::{Worker, WorkerBuilder};

type Plan = Arc<dyn ExecutionPlan>;

/// A shuffle promises its input's order, but gives the batches of several tasks as they come.
fn interleaves(node: &Plan) -> bool {
    let shuffle = node.downcast_ref::<NetworkShuffleExec>();
    shuffle.is_some_and(|shuffle| shuffle.input_stage().task_count() > 1)
}
