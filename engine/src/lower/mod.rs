//! Lowering: from the nodes of a physical plan to a fragment, or to the reason why not.

mod aggregate;
mod dataset;
mod expr;
mod floats;
mod frames;
mod join;
mod order;
mod ordered;
mod pairs;
mod phases;
mod scan;
mod sets;
mod unnest;
mod window;

use crate::plans::guard::GuardExec;
use datafusion::physical_plan::aggregates::AggregateExec;
use datafusion::physical_plan::buffer::BufferExec;
use datafusion::physical_plan::coalesce_partitions::CoalescePartitionsExec;
use datafusion::physical_plan::coop::CooperativeExec;
use datafusion::physical_plan::empty::EmptyExec;
use datafusion::physical_plan::expressions::{Column, Literal};
use datafusion::physical_plan::filter::FilterExec;
use datafusion::physical_plan::joins::{
    CrossJoinExec, HashJoinExec, NestedLoopJoinExec, PiecewiseMergeJoinExec, SortMergeJoinExec,
    SymmetricHashJoinExec,
};
use datafusion::physical_plan::limit::{GlobalLimitExec, LocalLimitExec};
use datafusion::physical_plan::placeholder_row::PlaceholderRowExec;
use datafusion::physical_plan::projection::ProjectionExec;
use datafusion::physical_plan::repartition::RepartitionExec;
use datafusion::physical_plan::sorts::sort::SortExec;
use datafusion::physical_plan::sorts::sort_preserving_merge::SortPreservingMergeExec;
use datafusion::physical_plan::sorts::{
    partial_sort::PartialSortExec, partitioned_topk::PartitionedTopKExec,
};
use datafusion::physical_plan::union::{InterleaveExec, UnionExec};
use datafusion::physical_plan::unnest::UnnestExec;
use datafusion::physical_plan::windows::{BoundedWindowAggExec, WindowAggExec};
use datafusion::physical_plan::{ExecutionPlanProperties, InputOrderMode};
use lanesql_gpu_ops::{Expr, Result, Union, is_supported};

use expr::Scope;
pub use floats::has_floats;
pub use order::{has_order, has_partition_constants};
pub use phases::gives_states;

use crate::error::decline;
use crate::fragment::{Fragment, Hoisted, Node, Order};
use crate::plans::Plan;

/// The deepest plan that is lowered, which bounds the recursion here and in the operators.
const MAX_DEPTH: usize = 200;

/// All that lowering needs beyond the plan.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    /// For a scan of files, the positions of the columns that are known to be dictionary codes on the device.
    pub dictionaries: &'a dyn Fn(&Plan) -> Vec<usize>,
    /// Whether an expression that has no kernel may be left to the host, in the middle of a fragment.
    pub may_call_host: bool,
    /// Whether DataFusion's rules have yet to put a sort under each window.
    pub is_draft: bool,
}

/// The largest fragment that has `plan` at its root, with its rows in the order that `plan` promises.
pub fn lower(plan: &Plan, context: Context) -> Result<Fragment> {
    if plan.boundedness().is_unbounded() {
        return Err(decline!("the input is unbounded"));
    }
    if is_deeper_than(plan, MAX_DEPTH) {
        return Err(decline!("the plan is over the limit of {MAX_DEPTH} nodes deep"));
    }
    if is_union(plan) {
        return Err(decline!("its inputs are routed one by one"));
    }
    let fragment = lower_node(plan, context)?;
    if let Some(reason) = fragment.root.ends_on_host() {
        return Err(decline!("{reason}"));
    }
    let mut parts = fragment.outputs.iter().flat_map(Expr::parts);
    if let Some(output) = parts.find(|part| !is_supported(part.data_type())) {
        return Err(decline!("type {} has no device encoding", output.data_type()));
    }
    order::enforced(fragment, plan)
}

fn is_deeper_than(plan: &Plan, depth: usize) -> bool {
    depth == 0 || plan.children().into_iter().any(|child| is_deeper_than(child, depth - 1))
}

/// Whether `plan` is work that `require` mode wants on the device.
pub fn computes(plan: &Plan) -> bool {
    if has_no_rows(plan) {
        return false;
    }
    if let Some(projection) = plan.downcast_ref::<ProjectionExec>() {
        let mut exprs = projection.expr().iter().map(|output| &output.expr);
        return !projection.input().is::<PlaceholderRowExec>()
            && exprs.any(|expr| !expr.is::<Column>() && !expr.is::<Literal>());
    }
    macro_rules! is_one_of {
        ($($node:ty),*) => { $(plan.is::<$node>())||* };
    }
    is_one_of!(FilterExec, AggregateExec, UnnestExec, WindowAggExec, BoundedWindowAggExec)
        || is_one_of!(SortExec, PartialSortExec, PartitionedTopKExec)
        || is_one_of!(HashJoinExec, NestedLoopJoinExec, CrossJoinExec, SortMergeJoinExec)
        || is_one_of!(SymmetricHashJoinExec, PiecewiseMergeJoinExec)
        || scan::computes_in_reader(plan)
}

/// DataFusion removes what is above an empty input, but stops at an unnest.
fn has_no_rows(plan: &Plan) -> bool {
    let is_row_wise =
        plan.is::<UnnestExec>() || plan.is::<ProjectionExec>() || exchanged(plan).is_some();
    plan.is::<EmptyExec>() || is_row_wise && plan.children().into_iter().all(has_no_rows)
}

/// The input of a node that only spreads, gathers or buffers batches. The device needs none of it.
fn exchanged(plan: &Plan) -> Option<&Plan> {
    let exchanges = plan.is::<RepartitionExec>()
        || plan.is::<CoalescePartitionsExec>()
        || plan.is::<SortPreservingMergeExec>()
        || plan.is::<CooperativeExec>()
        || plan.is::<GuardExec>()
        || plan.is::<BufferExec>();
    plan.children().pop().filter(|_| exchanges)
}

/// A node's input: more of the fragment if it can be lowered, and otherwise its rows from the CPU.
fn lower_input(plan: &Plan, context: Context) -> Result<Fragment> {
    lower_node(plan, context).or_else(|_| scan::streamed(plan, context))
}

fn lower_node(plan: &Plan, context: Context) -> Result<Fragment> {
    let mut fragment = if let Some(input) = exchanged(plan) {
        lower_input(input, context)?
    } else if let Some(filter) = plan.downcast_ref::<FilterExec>() {
        lower_filter(filter, context)?
    } else if let Some(projection) = plan.downcast_ref::<ProjectionExec>() {
        let input = lower_input(projection.input(), context)?;
        let scope = Scope::of(&input).hoisting(context);
        let outputs = scope.lower_all(projection.expr().iter().map(|output| &output.expr))?;
        let hoisted = scope.into_hoisted();
        Fragment { outputs, ..input.after(hoisted) }
    } else if let Some(aggregate) = plan.downcast_ref::<AggregateExec>() {
        aggregate::lower_aggregate(aggregate, context)?
    } else if let Some(join) = plan.downcast_ref::<HashJoinExec>() {
        join::lower_hash_join(join, context)?
    } else if let Some(join) = plan.downcast_ref::<NestedLoopJoinExec>() {
        join::lower_nested_loop_join(join, context)?
    } else if let Some(join) = plan.downcast_ref::<SortMergeJoinExec>() {
        join::lower_sort_merge_join(join, context)?
    } else if let Some(join) = plan.downcast_ref::<CrossJoinExec>() {
        join::lower_cross_join(join, context)?
    } else if let Some(unnest) = plan.downcast_ref::<UnnestExec>() {
        unnest::lower_unnest(unnest, context)?
    } else if let Some(window) = plan.downcast_ref::<WindowAggExec>() {
        window::lower_window(window.input(), window.window_expr(), true, context)?
    } else if let Some(window) = plan.downcast_ref::<BoundedWindowAggExec>() {
        let is_sorted = window.input_order_mode == InputOrderMode::Sorted;
        window::lower_window(window.input(), window.window_expr(), is_sorted, context)?
    } else if is_union(plan) {
        lower_union(plan, context)?
    } else if let Some(sort) = plan.downcast_ref::<SortExec>() {
        order::lower_sort(plan, sort.input(), sort.expr(), context)?
    } else if let Some(sort) = plan.downcast_ref::<PartialSortExec>() {
        order::lower_sort(plan, sort.input(), sort.expr(), context)?
    } else if let Some(limit) = plan.downcast_ref::<GlobalLimitExec>() {
        let input = order::enforced(lower_input(limit.input(), context)?, plan)?;
        return Ok(limited(input, limit.skip(), limit.fetch()));
    } else if let Some(limit) = plan.downcast_ref::<LocalLimitExec>() {
        lower_input(limit.input(), context)?
    } else {
        return scan::lower_scan(plan, context);
    };
    fragment.computes |= computes(plan);
    check_types(&mut fragment, plan)?;
    order::follow(&mut fragment, plan);
    // A limit on each partition is only ever a bound under a limit on all, so one limit serves.
    match plan.fetch().filter(|_| !has_partition_constants(plan)) {
        Some(fetch) => Ok(limited(order::enforced(fragment, plan)?, 0, Some(fetch))),
        None => Ok(fragment),
    }
}

fn lower_filter(filter: &FilterExec, context: Context) -> Result<Fragment> {
    let input = lower_input(filter.input(), context)?;
    let scope = Scope::of(&input).hoisting(context);
    let condition = scope.lower(filter.predicate())?;
    let hoisted = scope.into_hoisted();
    Ok(projected(filtered(input, condition, hoisted)?, filter.projection().as_deref()))
}

/// The host is asked only about the rows that pass those parts of `condition` that read nothing `hoisted`.
fn filtered(mut input: Fragment, condition: Expr, hoisted: Vec<Hoisted>) -> Result<Fragment> {
    if hoisted.is_empty() {
        if let Node::JoinGraph { conditions, .. } = &mut input.root {
            conditions.extend(condition.conjuncts());
            return Ok(input);
        }
        return Ok(input.wrap(|input| Node::Filter(input, condition)));
    }
    let results = hoisted.iter().filter_map(|hoisted| hoisted.column().as_column()).collect();
    let (plain, rest): (Vec<_>, Vec<_>) =
        condition.conjuncts().into_iter().partition(|part| part.columns().is_disjoint(&results));
    let filter = |rows, condition| filtered(rows, condition, Vec::new());
    rest.into_iter().try_fold(plain.into_iter().try_fold(input, filter)?.after(hoisted), filter)
}

fn is_union(plan: &Plan) -> bool {
    plan.is::<UnionExec>() || plan.is::<InterleaveExec>()
}

fn lower_union(plan: &Plan, context: Context) -> Result<Fragment> {
    let inputs: Vec<_> = plan
        .children()
        .into_iter()
        .map(|input| lower_input(input, context))
        .collect::<Result<_>>()?;
    let mut union = Union::new();
    let value = |position: usize| {
        union.value(&Vec::from_iter(inputs.iter().map(|input| input.outputs[position].clone())))
    };
    let outputs = (0..plan.schema().fields().len()).map(value).collect::<Result<_>>()?;
    let computes = inputs.iter().any(|input| input.computes);
    let root = Node::Union(inputs.into_iter().map(|input| input.root).collect(), union);
    Ok(Fragment { root, outputs, schema: plan.schema(), order: Order::Any, computes })
}

fn projected(mut fragment: Fragment, positions: Option<&[usize]>) -> Fragment {
    if let Some(positions) = positions {
        fragment.outputs =
            positions.iter().map(|&position| fragment.outputs[position].clone()).collect();
    }
    fragment
}

/// A limit straight after a sort makes it a top-k.
fn limited(mut input: Fragment, skip: usize, fetch: Option<usize>) -> Fragment {
    if let (Node::Sort(_, _, k), Some(fetch)) = (&mut input.root, fetch) {
        *k = Some(k.unwrap_or(usize::MAX).min(skip.saturating_add(fetch)));
        if skip == 0 {
            return input;
        }
    }
    input.wrap(|input| Node::Limit { input, skip, fetch })
}

/// Guards against any difference between DataFusion's typing rules and the operators'.
fn check_types(fragment: &mut Fragment, plan: &Plan) -> Result<()> {
    let schema = plan.schema();
    if fragment.outputs.len() != schema.fields().len() {
        return Err(decline!("its columns are not those expected"));
    }
    for (output, field) in fragment.outputs.iter_mut().zip(schema.fields()) {
        *output = expr::as_type(output, field.data_type())?;
    }
    fragment.schema = schema;
    Ok(())
}
