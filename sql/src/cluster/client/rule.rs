//! The last physical rule of a session with workers: decides what is sent to them.

use std::sync::Arc;

use datafusion::common::config::ConfigOptions;
use datafusion::datasource::memory::MemorySourceConfig;
use datafusion::datasource::sink::DataSinkExec;
use datafusion::datasource::source::DataSourceExec;
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::analyze::AnalyzeExec;
use datafusion::physical_plan::execution_plan::replace_children_if_necessary;
use datafusion::physical_plan::explain::ExplainExec;
use datafusion::physical_plan::scalar_subquery::ScalarSubqueryExec;
use datafusion::physical_plan::streaming::StreamingTableExec;
use itertools::Itertools;
use lanesql_engine::shipping::computes;

use super::Cluster;
use super::exec::ClusterExec;
use crate::Result;
use crate::cluster::{Plan, nodes};
use crate::files::Notes;

#[derive(Debug)]
pub struct ClusterRule {
    pub cluster: Cluster,
    pub notes: Notes,
}

impl PhysicalOptimizerRule for ClusterRule {
    fn optimize(&self, plan: Plan, options: &ConfigOptions) -> Result<Plan> {
        // Every task may need a subquery's value, so the client gets that first and sends it along.
        let shares_values = plan.is::<ScalarSubqueryExec>() && self.cluster.workers.len() > 1;
        if shares_values || nodes(&plan).any(is_the_clients) {
            let inputs = plan.children().into_iter();
            let inputs = inputs.map(|input| self.optimize(input.clone(), options)).try_collect()?;
            return replace_children_if_necessary(plan, inputs);
        }
        Ok(match nodes(&plan).any(|node| computes(node) || reads_files(node)) {
            true => Arc::new(ClusterExec::new(plan, self, options)),
            false => plan,
        })
    }

    fn name(&self) -> &str {
        "lanesql_cluster"
    }

    fn schema_check(&self) -> bool {
        true
    }
}

/// Writing, explaining, and reading the catalog or any other stream.
fn is_the_clients(node: &Plan) -> bool {
    node.is::<DataSinkExec>()
        || node.is::<AnalyzeExec>()
        || node.is::<ExplainExec>()
        || node.is::<StreamingTableExec>()
        || node.is::<ClusterExec>()
}

fn reads_files(node: &Plan) -> bool {
    let scan = node.downcast_ref::<DataSourceExec>();
    scan.is_some_and(|scan| !scan.data_source().is::<MemorySourceConfig>())
}
