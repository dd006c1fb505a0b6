//! Has the library cut a plan into stages, and then corrects their merges and orders.

use std::sync::Arc;

use async_trait::async_trait;
use datafusion::catalog::Session;
use datafusion::common::config::ConfigOptions;
use datafusion::common::internal_datafusion_err;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::execution::SessionStateBuilder;
use datafusion::execution::context::QueryPlanner;
use datafusion::logical_expr::LogicalPlan;
use datafusion::physical_plan::ExecutionPlanProperties;
use datafusion::physical_plan::coalesce_partitions::CoalescePartitionsExec;
use datafusion::physical_plan::execution_plan::replace_children_if_necessary;
use datafusion::physical_plan::scalar_subquery::ScalarSubqueryExec;
use datafusion::physical_plan::sorts::sort::SortExec;
use datafusion::physical_plan::sorts::sort_preserving_merge::SortPreservingMergeExec;
use datafusion::prelude::SessionConfig;
use datafusion_distributed::{
    BroadcastExec, DesiredTaskCountEvent, DesiredTaskCountEventResponse as Tasks, DistributedExec,
    DistributedExt, NetworkBoundary, NetworkBoundaryExt, NetworkCoalesceExec, ScaleUpLeafNodeEvent,
    ScaleUpLeafNodeEventResponse, SessionStateBuilderExt, Stage, WorkerResolver,
};
use futures::FutureExt;
use lanesql_engine::plans::nodes;
use lanesql_engine::shipping::estimated_rows;
use url::Url;
use uuid::Uuid;

use super::shares;
use crate::shuffle::interleaves;
use crate::{Plan, Result};

pub struct Stages {
    /// What the client runs: no more than a merge of the last stage's tasks.
    pub head: Plan,
    /// For each stage by its number, an estimate of the rows that one task takes from it.
    pub rows: Vec<Option<usize>>,
    /// The number of tasks in all the stages.
    pub tasks: usize,
}

/// All the rows of `plan`, in the order that it promises.
pub fn as_one_partition(plan: Plan) -> Plan {
    match (plan.output_partitioning().partition_count(), plan.output_ordering().cloned()) {
        (1, _) => plan,
        (_, Some(ordering)) => Arc::new(SortPreservingMergeExec::new(ordering, plan)),
        (_, None) => Arc::new(CoalescePartitionsExec::new(plan)),
    }
}

/// Cuts `plan`, which must have one partition, for this many workers.
pub fn cut(plan: &Plan, workers: usize, options: &ConfigOptions) -> Result<Stages> {
    // The value of a subquery is known only to the process that has run it.
    let mut head = match workers > 1 && !nodes(plan).any(|node| node.is::<ScalarSubqueryExec>()) {
        true => distributed(plan, workers, options)?.transform_up(corrected).data()?,
        false => plan.clone(),
    };
    if gathered(&head).is_none() {
        head = Arc::new(NetworkCoalesceExec::try_new(head, 1, 1)?);
    }
    let (query, mut rows, mut tasks) = (Uuid::new_v4(), vec![None], 0);
    let numbered = head.transform_up(|node| {
        let Some(boundary) = node.as_network_boundary() else { return Ok(Transformed::no(node)) };
        let mut stage = boundary.input_stage().clone();
        if let Stage::Local(stage) = &mut stage {
            (stage.query_id, stage.num) = (query, rows.len());
            tasks += stage.tasks;
            rows.push(if workers > 1 { rows_taken(&node, &stage.plan) } else { None });
        }
        Ok(Transformed::yes(boundary.with_input_stage(stage)?))
    });
    Ok(Stages { head: numbered.data()?, rows, tasks })
}

fn distributed(plan: &Plan, workers: usize, options: &ConfigOptions) -> Result<Plan> {
    let smallest_share = options.optimizer.repartition_file_min_size;
    let count = move |event: DesiredTaskCountEvent| tasks(event.plan, workers, smallest_share);
    let divide = |event: ScaleUpLeafNodeEvent| {
        Some(shares::divided(event.plan, event.task_count).map(ScaleUpLeafNodeEventResponse::new))
    };
    let state = SessionStateBuilder::new()
        .with_config(SessionConfig::from(options.clone()))
        .with_query_planner(Arc::new(Planned(plan.clone())))
        .with_distributed_planner()
        .with_distributed_worker_resolver(Planned(plan.clone()))
        .with_distributed_max_tasks_per_stage(workers)?
        .with_distributed_children_isolator_unions(false)?
        .with_distributed_desired_task_count_handler(move |event: DesiredTaskCountEvent| {
            count(event).map(Ok)
        })
        .with_distributed_scale_up_leaf_node_handler(divide)
        .build();
    // It waits for nothing but the handlers above.
    let cut =
        state.query_planner().create_physical_plan(&LogicalPlan::default(), &state).now_or_never();
    let cut = cut.ok_or_else(|| internal_datafusion_err!("cutting had to wait"))??;
    Ok(if cut.is::<DistributedExec>() { cut.children()[0].clone() } else { cut })
}

/// A planner that returns a finished plan, since the library cuts only what a planner gives it.
#[derive(Debug)]
struct Planned(Plan);

#[async_trait]
impl QueryPlanner for Planned {
    async fn create_physical_plan(&self, _: &LogicalPlan, _: &dyn Session) -> Result<Plan> {
        Ok(self.0.clone())
    }
}

/// Workers are chosen when the stages run.
impl WorkerResolver for Planned {
    fn get_urls(&self) -> Result<Vec<Url>> {
        Ok(Vec::new())
    }
}

/// How many tasks `node` asks its stage to have. A table is read by all the workers or by one, so that
/// every query gives each worker the same part of it.
fn tasks(node: &Plan, workers: usize, smallest_share: usize) -> Option<Tasks> {
    let is_copy = node.is::<BroadcastExec>()
        || node.is::<CoalescePartitionsExec>()
            && node.fetch().is_none()
            && node.children()[0].is::<BroadcastExec>();
    // DataFusion plans the nodes above a lone partition as if that had all the rows. With several
    // tasks it would not.
    if node.output_partitioning().partition_count() == 1 && !is_copy {
        return Some(Tasks::maximum(1));
    }
    let is_large = shares::divisible_bytes(node)? >= workers.saturating_mul(smallest_share);
    Some(Tasks::desired(if is_large { workers } else { 1 }))
}

/// The boundary whose tasks `node` merges, if that is what it does.
fn gathered(node: &Plan) -> Option<&NetworkCoalesceExec> {
    let merges = node.is::<CoalescePartitionsExec>() || node.is::<SortPreservingMergeExec>();
    node.children().pop().filter(|_| merges)?.downcast_ref()
}

fn corrected(node: Plan) -> Result<Transformed<Plan>> {
    // Each task merges its own partitions first. They would share one buffer, which the partitions that
    // an ordered merge is not waiting for could fill.
    if let Some(stage) = gathered(&node).map(NetworkCoalesceExec::input_stage)
        && let Some(input) = stage.local_plan()
    {
        let merged = replace_children_if_necessary(node.clone(), vec![input.clone()])?;
        let boundary = Arc::new(NetworkCoalesceExec::try_new(merged, stage.task_count(), 1)?);
        return replace_children_if_necessary(node, vec![boundary]).map(Transformed::yes);
    }
    if let Some(ordering) = node.output_ordering().filter(|_| interleaves(&node)) {
        let sort = SortExec::new(ordering.clone(), node.clone()).with_preserve_partitioning(true);
        return Ok(Transformed::yes(Arc::new(sort)));
    }
    Ok(Transformed::no(node))
}

/// An estimate of the rows that one task reads through `boundary`, whose stage is `input`.
fn rows_taken(boundary: &Plan, input: &Plan) -> Option<usize> {
    let partitions = |plan: &Plan| plan.output_partitioning().partition_count().max(1);
    let (source, readers) = match input.downcast_ref::<BroadcastExec>() {
        Some(broadcast) => (broadcast.input(), 1),
        None => (input, partitions(input).div_ceil(partitions(boundary))),
    };
    Some(estimated_rows(source)? / readers)
}
