//! Runs one of DataFusion's logical rules through a correction or a shortcut, under the rule's own name.

use std::sync::Arc;

use datafusion::common::tree_node::Transformed;
use datafusion::logical_expr::LogicalPlan;
use datafusion::optimizer::{ApplyOrder, OptimizerConfig, OptimizerRule};

use crate::Result;

pub type Rewrite =
    fn(&dyn OptimizerRule, LogicalPlan, &dyn OptimizerConfig) -> Result<Transformed<LogicalPlan>>;

#[derive(Debug)]
pub struct StandIn {
    pub stock: Arc<dyn OptimizerRule + Send + Sync>,
    pub rewrite: Rewrite,
}

impl OptimizerRule for StandIn {
    fn name(&self) -> &str {
        self.stock.name()
    }

    fn apply_order(&self) -> Option<ApplyOrder> {
        self.stock.apply_order()
    }

    fn rewrite(
        &self,
        node: LogicalPlan,
        config: &dyn OptimizerConfig,
    ) -> Result<Transformed<LogicalPlan>> {
        (self.rewrite)(&*self.stock, node, config)
    }
}
