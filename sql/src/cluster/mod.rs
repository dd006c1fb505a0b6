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
mod worker;

use std::sync::Arc;

use datafusion::physical_plan::ExecutionPlan;
use datafusion_distributed::{NetworkBoundary, NetworkShuffleExec};

pub use client::Cluster;
pub use worker::{Worker, WorkerBuilder};

type Plan = Arc<dyn ExecutionPlan>;

/// The nodes of `plan`, each before those below it.
fn nodes(plan: &Plan) -> impl Iterator<Item = &Plan> {
    let mut pending = vec![plan];
    std::iter::from_fn(move || pending.pop().inspect(|node| pending.extend(node.children())))
}

/// A shuffle promises its input's order, but gives the batches of several tasks as they come.
fn interleaves(node: &Plan) -> bool {
    let shuffle = node.downcast_ref::<NetworkShuffleExec>();
    shuffle.is_some_and(|shuffle| shuffle.input_stage().task_count() > 1)
}

/// Writes the methods of an `ExecutionPlan` that shows no children, and has a field `properties`.
macro_rules! leaf_methods {
    ($name:literal) => {
        fn name(&self) -> &str {
            $name
        }

        fn properties(&self) -> &Arc<PlanProperties> {
            &self.properties
        }

        fn children(&self) -> Vec<&Plan> {
            Vec::new()
        }

        fn apply_expressions(
            &self,
            _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
        ) -> Result<TreeNodeRecursion> {
            Ok(TreeNodeRecursion::Continue)
        }

        fn with_new_children(self: Arc<Self>, _: Vec<Plan>) -> Result<Plan> {
            Ok(self)
        }
    };
}
use leaf_methods;
