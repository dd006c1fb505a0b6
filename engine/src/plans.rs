//! Small tools for DataFusion's physical plans, which the `lanesql` crate uses too.

use std::sync::Arc;

use datafusion::physical_plan::metrics::{Count, Label, Metric, MetricValue, MetricsSet};

use crate::fragment::Plan;

/// The nodes of `plan`, each before those below it.
pub fn nodes(plan: &Plan) -> impl Iterator<Item = &Plan> {
    let mut pending = vec![plan];
    std::iter::from_fn(move || pending.pop().inspect(|node| pending.extend(node.children())))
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
#[doc(hidden)]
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
