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
use lanesql_engine::plans::nodes;
use lanesql_engine::shipping::{can_be_partitioned_again, computes, partitioned_like};
use lanesql_files::Notes;

use super::Cluster;
use super::exec::ClusterExec;
use crate::{Plan, Result};

#[derive(Debug)]
pub struct ClusterRule {
    pub cluster: Cluster,
    pub notes: Notes,
}

impl ClusterRule {
    /// `at_root` says that nothing above relies on how the plan's rows are partitioned.
    fn rewrite(&self, plan: Plan, options: &ConfigOptions, at_root: bool) -> Result<Plan> {
        let has_subqueries = plan.is::<ScalarSubqueryExec>();
        // Every task may need a subquery's value, so the client gets that first and sends it along.
        let stays = has_subqueries && self.cluster.workers.len() > 1
            || nodes(&plan).any(runs_on_client)
            || !at_root && !can_be_partitioned_again(&plan);
        if stays {
            let at_root = at_root && (has_subqueries || plan.is::<AnalyzeExec>());
            let inputs = plan.children().into_iter();
            let inputs = inputs.map(|input| self.rewrite(input.clone(), options, at_root));
            return replace_children_if_necessary(plan.clone(), inputs.try_collect()?);
        }
        if !nodes(&plan).any(|node| computes(node) || reads_files(node)) {
            return Ok(plan);
        }
        let sent = Arc::new(ClusterExec::new(plan.clone(), self, options));
        if at_root { Ok(sent) } else { partitioned_like(&plan, sent) }
    }
}

impl PhysicalOptimizerRule for ClusterRule {
    fn optimize(&self, plan: Plan, options: &ConfigOptions) -> Result<Plan> {
        self.rewrite(plan, options, true)
    }

    fn name(&self) -> &str {
        "lanesql_cluster"
    }

    fn schema_check(&self) -> bool {
        true
    }
}

/// Whether `node` must run on the client: it writes, explains, or reads the catalog or another stream.
fn runs_on_client(node: &Plan) -> bool {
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
