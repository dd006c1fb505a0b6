//! The order of a fragment's rows.
//!
//! DataFusion leaves out a sort where the order comes for free, from a sorted file or through a
//! join, and may then drop the keys too. On the device it does not come for free. So the keys are
//! carried along, and the sort is put back where something may rely on it.

use datafusion::common::tree_node::TreeNode;
use datafusion::physical_expr::{AcrossPartitions, ConstExpr, LexOrdering, PhysicalSortExpr};
use datafusion::physical_plan::ExecutionPlanProperties;
use datafusion::physical_plan::sorts::sort_preserving_merge::SortPreservingMergeExec;
use lanesql_gpu_ops::{Result, SortKey, is_supported};

use super::Context;
use super::expr::Scope;
use super::lower_input;
use crate::error::decline;
use crate::fragment::{Fragment, Node, Order};
use crate::plans::Plan;
use crate::plans::scans::{file_source, memory_source, table_source};

pub fn lower_sort(
    plan: &Plan,
    input: &Plan,
    ordering: &LexOrdering,
    context: Context,
) -> Result<Fragment> {
    let (input, keys) = with_keys(lower_input(input, context)?, ordering, context)?;
    // Only the merge above it knows all of the keys.
    if has_partition_constants(plan) {
        return Ok(Fragment { order: Order::Any, ..input });
    }
    Ok(sorted(input, keys))
}

/// `input`, with the columns that the keys of `ordering` need, and those keys.
pub fn with_keys(
    input: Fragment,
    ordering: &[PhysicalSortExpr],
    context: Context,
) -> Result<(Fragment, Vec<SortKey>)> {
    let scope = Scope::of(&input).hoisting(context);
    let keys = keys_in(&scope, ordering)?;
    let hoisted = scope.into_hoisted();
    Ok((input.after(hoisted), keys))
}

/// Whether a column is constant within each partition but not across them, as a tag of a union's
/// inputs is. DataFusion leaves such a column out of the keys of each partition's sort and top-k.
pub fn has_partition_constants(plan: &Plan) -> bool {
    let varies =
        |constant: &ConstExpr| constant.across_partitions == AcrossPartitions::Heterogeneous;
    plan.output_partitioning().partition_count() > 1
        && plan.equivalence_properties().constants().iter().any(varies)
}

pub fn sort_keys(ordering: &[PhysicalSortExpr], input: &Fragment) -> Result<Vec<SortKey>> {
    keys_in(&Scope::of(input), ordering)
}

pub fn keys_in(scope: &Scope, ordering: &[PhysicalSortExpr]) -> Result<Vec<SortKey>> {
    let lower = |key: &PhysicalSortExpr| match scope.lower(&key.expr)? {
        value if is_supported(value.data_type()) => Ok(SortKey::new(&value, key.options)),
        value => Err(decline!("sorting by {} has no kernel", value.data_type())),
    };
    ordering.iter().map(lower).collect()
}

pub fn sorted(input: Fragment, keys: Vec<SortKey>) -> Fragment {
    Fragment {
        order: Order::Holds(keys.clone()),
        ..input.wrap(|input| Node::Sort(input, keys, None))
    }
}

/// Brings the fragment's order up to date with `plan`, which is now its root.
pub fn follow(fragment: &mut Fragment, plan: &Plan) {
    let shuffles = !plan.children().is_empty() && !plan.maintains_input_order().contains(&true);
    if shuffles && matches!(fragment.order, Order::Required(_)) {
        fragment.order = Order::Any;
    }
    let merge = plan.downcast_ref::<SortPreservingMergeExec>();
    let required = match (&fragment.order, merge, plan.output_ordering()) {
        (Order::Any | Order::Required(_), Some(merge), _) => sort_keys(merge.expr(), fragment),
        (Order::Any, None, Some(_)) if plan.equivalence_properties().oeq_class().len() > 1 => {
            Err(decline!("its rows are promised to be in several orders at once"))
        }
        (Order::Any, None, Some(ordering)) => sort_keys(ordering, fragment),
        // An order from below is the better one: `plan` may have dropped some of its keys.
        _ => return,
    };
    fragment.order = Order::Required(required.map_err(|why| why.to_string()));
}

/// The fragment with its rows in any order that the parent of `plan` could rely on.
pub fn enforced(fragment: Fragment, plan: &Plan) -> Result<Fragment> {
    let is_observable =
        plan.output_ordering().is_some() || plan.output_partitioning().partition_count() == 1;
    if is_observable { in_required_order(fragment) } else { Ok(fragment) }
}

pub fn in_required_order(fragment: Fragment) -> Result<Fragment> {
    match fragment.order.clone() {
        Order::Required(keys) => Ok(sorted(fragment, keys.map_err(|why| decline!("{why}"))?)),
        _ => Ok(fragment),
    }
}

/// Whether `plan` gives one stream whose order may mean something, by keys that it may not give.
pub fn is_sequence(plan: &Plan) -> bool {
    // What the device makes by itself comes in order, however the CPU would divide it.
    let is_whole = plan.output_partitioning().partition_count() == 1
        || table_source(plan).is_some_and(|source| source.rows.is_on(None));
    is_whole && plan.exists(|node| Ok(has_order(node))).unwrap_or(true)
}

/// Whether the node's rows are in an order, be it by columns that a scan leaves out.
pub fn has_order(node: &Plan) -> bool {
    node.output_ordering().is_some()
        || file_source(node).is_some_and(|files| !files.output_ordering.is_empty())
        || memory_source(node).is_some_and(|memory| !memory.sort_information().is_empty())
}
