//! Routes a query as DataFusion first drafts it, before its physical rules.
//!
//! Those choose the sides of joins and spread rows over threads. They take a third of the time of
//! planning, and a fragment keeps none of their work. So where a query is one fragment, they wait until
//! the CPU is to run it.

use std::sync::Arc;

use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::error::Result;
use datafusion::physical_expr::PhysicalSortExpr;
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_optimizer::aggregate_statistics::AggregateStatistics;
use datafusion::physical_optimizer::filter_pushdown::FilterPushdown;
use datafusion::physical_plan::ExecutionPlanProperties;
use datafusion::physical_plan::aggregates::AggregateExec;
use datafusion::physical_plan::execution_plan::replace_children_if_necessary;
use datafusion::physical_plan::expressions::Column;
use datafusion::physical_plan::filter::FilterExec;
use datafusion::physical_plan::limit::{GlobalLimitExec, LocalLimitExec};
use datafusion::physical_plan::projection::ProjectionExec;
use datafusion::physical_plan::scalar_subquery::ScalarSubqueryExec;
use datafusion::physical_plan::sorts::sort::SortExec;
use datafusion::physical_plan::union::UnionExec;
use datafusion::physical_plan::windows::{BoundedWindowAggExec, WindowAggExec};

use super::decide::Decision;
use super::feedback::RoutedFragment;
use super::{Planner, Position};
use crate::exec::PendingRules;
use crate::input::cached::Source;
use crate::lower::{computes, has_order};
use crate::parts;
use crate::plans::scans::{memory_source, parquet_source, table_source};
use crate::plans::{Plan, source_rows};

impl Planner<'_> {
    /// None unless the query is one fragment over tables, and so is each of its scalar subqueries.
    pub(super) fn route_draft(&self, draft: &Plan, rules: &PendingRules) -> Result<Option<Plan>> {
        if is_plain(draft) { self.route_plain(draft, rules) } else { Ok(None) }
    }

    fn route_plain(&self, draft: &Plan, rules: &PendingRules) -> Result<Option<Plan>> {
        if draft.is::<ScalarSubqueryExec>() {
            let queries = draft.children().into_iter().map(|query| self.route_plain(query, rules));
            let Some(queries) = queries.collect::<Result<_>>()? else { return Ok(None) };
            return replace_children_if_necessary(draft.clone(), queries).map(Some);
        }
        // Answering from statistics spares the device work, and so does skipping row groups.
        let config = self.config;
        let plan = AggregateStatistics::new().optimize(draft.clone(), config)?;
        let plan = plan.transform_down(|node| self.with_scan_prepared(node))?.data;
        Ok(match self.decide(&plan, rules, Position::ROOT) {
            Ok(Decision::Device(routed, assignment)) if is_whole(&routed) => {
                let inputs = routed.inputs();
                Some(Arc::new(routed.on_device(*assignment, inputs)))
            }
            Ok(Decision::Cpu(routed)) if is_whole(&routed) => {
                Some(routed.on_cpu(rules.apply(draft, config)?))
            }
            _ => None,
        })
    }

    /// Gets a scan, or a filter of one, ready to be read. Columns that are cached are not read at all.
    fn with_scan_prepared(&self, node: Plan) -> Result<Transformed<Plan>> {
        let scan = node.downcast_ref::<FilterExec>().map_or(&node, FilterExec::input);
        if !scan.children().is_empty() {
            return Ok(Transformed::no(node));
        }
        let prepared = if self.is_cached_parquet(scan) {
            Transformed::no(node)
        } else {
            let config = self.config;
            node.transform_up(|node| {
                divided(node, config)?.transform_data(|it| pruned(it, config))
            })?
        };
        Ok(Transformed { tnr: TreeNodeRecursion::Jump, ..prepared })
    }

    fn is_cached_parquet(&self, scan: &Plan) -> bool {
        let is_cached = || {
            let has_devices = self.options.cache() && self.options.runtime().has_listed_devices();
            let state = has_devices.then(|| self.options.select_device().ok())??;
            let source = Source::of(scan, None)?;
            Some(!scan.schema().fields().is_empty() && source.missing_from(&state.cache) == 0)
        };
        parquet_source(scan).is_some() && is_cached() == Some(true)
    }
}

/// Whether the fragment reaches down to its tables, and the rules would leave their scans alone. Where
/// rows only stream through, they move the limit and the projection into a scan that can take those.
fn is_whole(routed: &RoutedFragment) -> bool {
    let inputs = routed.inputs();
    inputs.iter().all(is_plain_table)
        && (routed.plan.fragment.root.gathers() || inputs.iter().all(is_cached_dataset))
}

fn is_cached_dataset(plan: &Plan) -> bool {
    table_source(plan).is_some_and(|source| source.rows.resident_bytes().is_some())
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
    let stays = |key: &PhysicalSortExpr| {
        key.expr.is::<Column>() || known.is_expr_constant(&key.expr).is_none()
    };
    sort.expr().iter().all(stays) && is_unordered(sort.input())
}

fn is_unordered(draft: &Plan) -> bool {
    let children = draft.children();
    if children.is_empty() {
        return is_plain_table(draft);
    }
    (computes(draft) || draft.is::<ProjectionExec>() || draft.is::<UnionExec>())
        && !draft.is::<SortExec>()
        && !needs_sorted_input(draft)
        && children.into_iter().all(is_unordered)
}

/// Lowering gives a window its sort. An aggregate also asks for an order that comes for free, as that of a
/// constant key does, and needs none on the device.
fn needs_sorted_input(node: &Plan) -> bool {
    if let Some(aggregate) = node.downcast_ref::<AggregateExec>() {
        return aggregate.aggr_expr().iter().any(|call| !call.order_bys().is_empty());
    }
    !node.is::<WindowAggExec>()
        && !node.is::<BoundedWindowAggExec>()
        && node.required_input_ordering().iter().any(Option::is_some)
}

/// The rules make use of a table's order, and have its reader pick fields out of nested columns.
fn is_plain_table(plan: &Plan) -> bool {
    (parquet_source(plan).is_some() || memory_source(plan).is_some() || is_cached_dataset(plan))
        && !has_order(plan)
        && !parts::has_structs(&plan.schema())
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
