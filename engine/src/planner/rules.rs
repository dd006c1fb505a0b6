//! The two physical rules by which DataFusion calls the planner: the first of all, and the last.

use std::sync::Arc;

use datafusion::common::config::ConfigOptions;
use datafusion::error::Result;
use datafusion::execution::SessionStateBuilder;
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_optimizer::optimizer::PhysicalOptimizer;

use super::analyze::ProfilingPlanner;
use super::routed::RoutedExec;
use super::{Stage, plan};
use crate::exec::PendingRules;
use crate::identity::identifying;
use crate::options::GpuOptions;
use crate::plans::Plan;

type Rule = Arc<dyn PhysicalOptimizerRule + Send + Sync>;

/// Adds the GPU to a DataFusion session.
pub trait WithGpu: sealed::Sealed {
    /// Adds the physical rules, and the `gpu.*` settings with these initial values.
    ///
    /// It also turns off the runtime's cache of file listings, and has its stores tell a local file's
    /// versions apart. Columns are cached by the identity of their files, so a rewritten file would
    /// otherwise be answered from old columns.
    ///
    /// Call it after `with_config`, `with_runtime_env`, `with_query_planner` and
    /// `with_physical_optimizer_rules`, which replace what it sets.
    fn with_gpu(self, options: GpuOptions) -> Self;
}

mod sealed {
    pub trait Sealed {}
    impl Sealed for super::SessionStateBuilder {}
}

impl WithGpu for SessionStateBuilder {
    fn with_gpu(mut self, options: GpuOptions) -> Self {
        self.config().get_or_insert_default().options_mut().extensions.insert(options);
        *self.runtime_env() = identifying(self.runtime_env().take());
        *self.query_planner() = Some(Arc::new(ProfilingPlanner(self.query_planner().take())));
        // The user's own rules go first, so that they see the plan that they were written for.
        let added = self.physical_optimizer_rules().take().unwrap_or_default();
        let rules = &mut self.physical_optimizers().get_or_insert_default().rules;
        rules.extend(added);
        rules.retain(|rule| ![DraftRule::NAME, GpuRule.name()].contains(&rule.name()));
        if let Some(draft) = DraftRule::before(rules) {
            rules.insert(0, Arc::new(draft));
        }
        let check = rules.iter().rfind(|rule| rule.name() == "SanityCheckPlan").cloned();
        rules.pop_if(|rule| rule.name() == "SanityCheckPlan");
        rules.push(Arc::new(GpuRule));
        rules.extend(check);
        self
    }
}

#[derive(Debug)]
struct GpuRule;

impl PhysicalOptimizerRule for GpuRule {
    fn optimize(&self, finished: Plan, config: &ConfigOptions) -> Result<Plan> {
        Ok(plan(&finished, Stage::Finished, config)?.unwrap_or(finished))
    }

    fn name(&self) -> &str {
        "lanesql_gpu"
    }

    fn schema_check(&self) -> bool {
        true
    }
}

/// It has the rules that it spares a query, for when the CPU needs them after all.
#[derive(Debug, Clone)]
struct DraftRule(PendingRules);

impl DraftRule {
    const NAME: &str = "lanesql_gpu_draft";

    /// None unless `rules` are DataFusion's, stand in for those under their names, or are corrections,
    /// which only the CPU's operators need. What any other does cannot be known to be needless.
    fn before(rules: &[Rule]) -> Option<Self> {
        let stock = PhysicalOptimizer::new().rules;
        let names =
            rules.iter().map(|rule| rule.name()).filter(|name| !name.starts_with("correct_"));
        let are_stock = names.eq(stock.iter().map(|rule| rule.name()));
        are_stock.then(|| Self(PendingRules(rules.into())))
    }
}

impl PhysicalOptimizerRule for DraftRule {
    fn optimize(&self, draft: Plan, config: &ConfigOptions) -> Result<Plan> {
        // A session's registry of statistics is out of reach once planning is over.
        if config.optimizer.use_statistics_registry {
            return Ok(draft);
        }
        let routed = plan(&draft, Stage::Draft(self.0.clone()), config)?;
        Ok(routed.map_or(draft, |routed| Arc::new(RoutedExec::new(routed))))
    }

    fn name(&self) -> &str {
        Self::NAME
    }

    fn schema_check(&self) -> bool {
        true
    }
}
