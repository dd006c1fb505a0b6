//! Routes a query as DataFusion first drafts it, before its physical rules.
//!
//! Those choose the sides of joins and spread rows over threads. They take a third of the time of
//! planning, and a fragment keeps none of their work. So where a query is one fragment, they wait until
//! the CPU is to run it.

use std::sync::Arc;

use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::error::Result;
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_optimizer::aggregate_statistics::AggregateStatistics;
use datafusion::physical_optimizer::filter_pushdown::FilterPushdown;
use datafusion::physical_optimizer::optimizer::PhysicalOptimizer;
use datafusion::physical_plan::ExecutionPlanProperties;
use datafusion::physical_plan::execution_plan::replace_children_if_necessary;
use datafusion::physical_plan::filter::FilterExec;
use datafusion::physical_plan::limit::{GlobalLimitExec, LocalLimitExec};
use datafusion::physical_plan::projection::ProjectionExec;
use datafusion::physical_plan::scalar_subquery::ScalarSubqueryExec;
use datafusion::physical_plan::sorts::sort::SortExec;
use datafusion::physical_plan::union::UnionExec;

use crate::exec::{GpuExec, RoutedExec};
use crate::fragment::Plan;
use crate::lower::{computes, has_order, source_rows};
use crate::parts;
use crate::route::{Replaced, Route};
use crate::rule::{Decision, decide, left_to_cpu, routes_here};
use crate::source::{memory_source, parquet_source};

type Rule = Arc<dyn PhysicalOptimizerRule + Send + Sync>;

/// It has the rules that it spares a query, for when the CPU needs them after all.
#[derive(Debug, Clone)]
pub struct DraftRule(Arc<[Rule]>);

impl DraftRule {
    pub const NAME: &str = "lanesql_gpu_draft";

    /// None unless `rules` are DataFusion's, stand in for those under their names, or are corrections,
    /// which only the CPU's operators need. What any other does cannot be known to be needless.
    pub fn before(rules: &[Rule]) -> Option<Self> {
        let stock = PhysicalOptimizer::new().rules;
        let names =
            rules.iter().map(|rule| rule.name()).filter(|name| !name.starts_with("correct_"));
        let are_stock = names.eq(stock.iter().map(|rule| rule.name()));
        are_stock.then(|| Self(rules.into()))
    }

    /// The plan that the rules make of a draft.
    pub fn finished(&self, draft: &Plan, config: &ConfigOptions) -> Result<Plan> {
        self.0.iter().try_fold(draft.clone(), |plan, rule| rule.optimize(plan, config))
    }
}

impl PhysicalOptimizerRule for DraftRule {
    fn optimize(&self, draft: Plan, config: &ConfigOptions) -> Result<Plan> {
        // A session's registry of statistics is out of reach once planning is over.
        if !routes_here(config) || config.optimizer.use_statistics_registry || !is_plain(&draft) {
            return Ok(draft);
        }
        Ok(routed(&draft, self, config)?.map_or(draft, |routed| Arc::new(RoutedExec::new(routed))))
    }

    fn name(&self) -> &str {
        Self::NAME
    }

    fn schema_check(&self) -> bool {
        true
    }
}

/// Whether the rules have no order or limit to make use of: at most, the result is sorted and cut short.
fn is_plain(draft: &Plan) -> bool {
    let is_row_wise = draft.is::<ProjectionExec>()
        || draft.is::<GlobalLimitExec>()
        || draft.is::<LocalLimitExec>();
    if is_row_wise || draft.is::<ScalarSubqueryExec>() {
        return draft.children().into_iter().all(is_plain);
    }
    let Some(sort) = draft.downcast_ref::<SortExec>() else { return is_unordered(draft) };
    // The rules drop a constant key, and with it any error that it would raise.
    let known = sort.input().equivalence_properties();
    sort.expr().iter().all(|key| known.is_expr_constant(&key.expr).is_none())
        && is_unordered(sort.input())
}

fn is_unordered(draft: &Plan) -> bool {
    let children = draft.children();
    if children.is_empty() {
        return is_plain_table(draft);
    }
    (computes(draft) || draft.is::<ProjectionExec>() || draft.is::<UnionExec>())
        && !draft.is::<SortExec>()
        && draft.required_input_ordering().iter().all(Option::is_none)
        && children.into_iter().all(is_unordered)
}

/// The rules make use of a table's order, and have its reader pick fields out of nested columns.
fn is_plain_table(plan: &Plan) -> bool {
    (parquet_source(plan).is_some() || memory_source(plan).is_some())
        && !has_order(plan)
        && !parts::has_handles(&plan.schema())
}

/// None unless the query is one fragment over tables, and so is each of its scalar subqueries.
fn routed(draft: &Plan, rules: &DraftRule, config: &ConfigOptions) -> Result<Option<Plan>> {
    if draft.is::<ScalarSubqueryExec>() {
        let queries = draft.children().into_iter().map(|query| routed(query, rules, config));
        let Some(queries) = queries.collect::<Result<_>>()? else { return Ok(None) };
        return replace_children_if_necessary(draft.clone(), queries).map(Some);
    }
    // Answering from statistics spares the device work, and so does skipping row groups.
    let plan = AggregateStatistics::new().optimize(draft.clone(), config)?;
    let plan = plan
        .transform_up(|node| divided(node, config)?.transform_data(|node| pruned(node, config)))?
        .data;
    let Ok(decision) = decide(Replaced::Draft(plan, rules.clone()), config, true) else {
        return Ok(None);
    };
    // Where rows only stream through, the rules move the limit and the projection into the scan.
    let is_whole = |route: &Route| {
        route.fragment.root.gathers() && route.fragment.inputs().iter().all(is_plain_table)
    };
    Ok(match decision {
        Decision::Device { route, device, may_compile } if is_whole(&route) => {
            let inputs = route.fragment.inputs();
            Some(Arc::new(GpuExec::new(route, inputs, device, may_compile)))
        }
        Decision::Cpu(route) if is_whole(&route) => {
            Some(left_to_cpu(rules.finished(draft, config)?, route))
        }
        _ => None,
    })
}

/// Tells a scan of the filter above it. Logical rules have brought each filter as far down as it goes.
fn pruned(node: Plan, config: &ConfigOptions) -> Result<Transformed<Plan>> {
    match node.downcast_ref::<FilterExec>() {
        Some(filter) if parquet_source(filter.input()).is_some() => {
            FilterPushdown::new().optimize(node, config).map(Transformed::yes)
        }
        _ => Ok(Transformed::no(node)),
    }
}

/// Divides a scan among threads as the rules would. The CPU may have to read it, and the cache keeps
/// the rows of an undivided table in their order, even if it has them in another.
fn divided(node: Plan, config: &ConfigOptions) -> Result<Transformed<Plan>> {
    let is_due = node.children().is_empty()
        && config.optimizer.repartition_file_scans
        && source_rows(&node).is_none_or(|rows| rows > config.execution.batch_size.get());
    if is_due && let Some(scan) = node.repartitioned(config.execution.target_partitions, config)? {
        return Ok(Transformed::yes(scan));
    }
    Ok(Transformed::no(node))
}
