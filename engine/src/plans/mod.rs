//! What lanesql knows about DataFusion's physical plans, and the plain nodes that it adds to them.
//!
//! Nothing here touches a device. The crates above the engine build their own nodes with it.

pub(crate) mod calendar_frames;
pub mod debug_output;
pub mod guard;
pub(crate) mod peeked;
pub(crate) mod scans;
pub(crate) mod table_source;
mod versions;
pub(crate) mod window_calls;

use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::error::Result;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::metrics::{Count, Label, Metric, MetricValue, MetricsSet};

pub use scans::{files_of, source_rows};
pub use versions::Versions;

/// A physical plan, by its root.
pub type Plan = Arc<dyn ExecutionPlan>;

/// The nodes of `plan`, each before those below it.
pub fn nodes(plan: &Plan) -> impl Iterator<Item = &Plan> {
    let mut pending = vec![plan];
    std::iter::from_fn(move || pending.pop().inspect(|node| pending.extend(node.children())))
}

/// `plan` with each of the very nodes in `old` replaced by its counterpart in `new`.
pub(crate) fn replace_nodes(plan: Plan, old: &[Plan], new: &[Plan]) -> Result<Plan> {
    // One node may stand in two places, and each has a counterpart of its own.
    let mut pairs: Vec<_> = old.iter().zip(new).collect();
    let replaced = plan.transform_down(|node| {
        Ok(match pairs.iter().position(|(old, _)| Arc::ptr_eq(old, &node)) {
            Some(found) => {
                Transformed::new(pairs.remove(found).1.clone(), true, TreeNodeRecursion::Jump)
            }
            None => Transformed::no(node),
        })
    });
    Ok(replaced?.data)
}

/// The sum of a metric over all the nodes of `plan`.
pub fn total(plan: &Plan, metric: &str) -> usize {
    // DataFusion's own `sum_by_name` passes over custom metrics.
    let own = |metrics: MetricsSet| -> usize {
        let values = metrics.iter().map(|metric| metric.value());
        values.filter(|value| value.name() == metric).map(MetricValue::as_usize).sum()
    };
    nodes(plan).filter_map(|node| node.metrics()).map(own).sum()
}

/// A metric whose count is final.
pub fn counted(name: &'static str, value: usize, labels: Vec<Label>) -> Arc<Metric> {
    let count = Count::new();
    count.add(value);
    Arc::new(Metric::new_with_labels(MetricValue::Count { name: name.into(), count }, None, labels))
}

/// Writes the methods of an `ExecutionPlan` that shows no children, and has a field `properties`.
#[macro_export]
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
