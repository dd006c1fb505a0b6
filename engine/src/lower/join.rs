//! Joins. Adjacent inner joins are flattened into a graph, which is ordered later.

use datafusion::arrow::datatypes::DataType;
use datafusion::common::{JoinSide, JoinType, NullEquality};
use datafusion::physical_expr::PhysicalExprRef;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::joins::utils::JoinFilter;
use datafusion::physical_plan::joins::{
    CrossJoinExec, HashJoinExec, NestedLoopJoinExec, SortMergeJoinExec,
};
use datafusion::physical_plan::sorts::sort::SortExec;
use lanesql_gpu_ops::{Comparison, Expr, JoinKind, Result};

use super::Context;
use super::expr::Scope;
use super::{filtered, lower_input, projected};
use crate::error::decline;
use crate::fragment::{FixedJoin, Fragment, Hoisted, Node, Order};
use crate::plans::Plan;

/// What DataFusion's kinds of join node have in common.
struct Conditions<'a> {
    join_type: JoinType,
    on: &'a [(PhysicalExprRef, PhysicalExprRef)],
    filter: Option<&'a JoinFilter>,
    nulls_match: bool,
    null_aware: bool,
}

const CROSS: Conditions = Conditions {
    join_type: JoinType::Inner,
    on: &[],
    filter: None,
    nulls_match: false,
    null_aware: false,
};

pub fn lower_hash_join(join: &HashJoinExec, context: Context) -> Result<Fragment> {
    let conditions = Conditions {
        join_type: *join.join_type(),
        on: join.on(),
        filter: join.filter(),
        nulls_match: join.null_equality() == NullEquality::NullEqualsNull,
        null_aware: join.null_aware,
    };
    Ok(projected(
        lower_join(join.left(), join.right(), conditions, context)?,
        join.projection.as_deref(),
    ))
}

/// On the device it is a hash join, which needs no sorts before it and keeps no order.
pub fn lower_sort_merge_join(join: &SortMergeJoinExec, context: Context) -> Result<Fragment> {
    let conditions = Conditions {
        join_type: join.join_type(),
        on: join.on(),
        filter: join.filter().as_ref(),
        nulls_match: join.null_equality() == NullEquality::NullEqualsNull,
        null_aware: false,
    };
    let [left, right] = [join.left(), join.right()].map(|side| {
        side.downcast_ref::<SortExec>()
            .filter(|sort| ExecutionPlan::fetch(*sort).is_none())
            .map_or(side, SortExec::input)
    });
    Ok(Fragment { order: Order::Any, ..lower_join(left, right, conditions, context)? })
}

pub fn lower_nested_loop_join(join: &NestedLoopJoinExec, context: Context) -> Result<Fragment> {
    let conditions = Conditions { join_type: *join.join_type(), filter: join.filter(), ..CROSS };
    Ok(projected(
        lower_join(join.left(), join.right(), conditions, context)?,
        join.projection().as_deref(),
    ))
}

pub fn lower_cross_join(join: &CrossJoinExec, context: Context) -> Result<Fragment> {
    lower_join(join.left(), join.right(), CROSS, context)
}

fn lower_join(
    left: &Plan,
    right: &Plan,
    conditions: Conditions,
    context: Context,
) -> Result<Fragment> {
    use JoinType::*;
    let Conditions { join_type, nulls_match, null_aware, .. } = conditions;
    let (mut left, mut right) = (lower_input(left, context)?, lower_input(right, context)?);
    if matches!(join_type, Right | Full) {
        left = with_plain_outputs(left)?;
    }
    if matches!(join_type, Left | Full) {
        right = with_plain_outputs(right)?;
    }
    let (left_keys, right_keys);
    (left, left_keys) = with_keys(left, conditions.on.iter().map(|(key, _)| key), context)?;
    (right, right_keys) = with_keys(right, conditions.on.iter().map(|(_, key)| key), context)?;
    let mut keys = Vec::from_iter(left_keys.into_iter().zip(right_keys));
    // A hoisted column is made for pairs that have been joined, so it cannot decide which rows have no match.
    let for_pairs = (join_type == Inner).then_some(context);
    let residual = conditions.filter.map(|filter| lower_residual(filter, &left, &right, for_pairs));
    let (residual, afterwards) = match residual.transpose()? {
        Some((residual, hoisted)) if hoisted.is_empty() => (Some(residual), None),
        with_calls => (None, with_calls),
    };
    if null_aware && (keys.len() != 1 || nulls_match || !matches!(join_type, LeftAnti | RightAnti))
    {
        return Err(decline!("NOT IN has a kernel only for one key"));
    }

    // DataFusion's joins keep the order of the right side, if any: the caller finds out which do.
    // Where the left side's columns are kept too, its order settles the ties.
    let order = match (right.order.clone().required(), left.order.clone().required()) {
        (Order::Required(Ok(first)), Order::Required(then))
            if matches!(join_type, Inner | Right) =>
        {
            Order::Required(then.map(|then| [first, then].concat()))
        }
        (order, _) => order,
    };
    let both = [left.outputs.clone(), right.outputs.clone()].concat();
    if matches!(join_type, Right | RightSemi | RightAnti | RightMark) {
        std::mem::swap(&mut left, &mut right);
        keys.iter_mut().for_each(|(a, b)| std::mem::swap(a, b));
    }
    let (kind, outputs) = match join_type {
        Inner => (JoinKind::Inner, both),
        Left | Right => (JoinKind::Left, both),
        Full => (JoinKind::Full, both),
        LeftSemi | RightSemi => (JoinKind::Semi, left.outputs),
        LeftAnti | RightAnti if null_aware => (JoinKind::NotIn, left.outputs),
        LeftAnti | RightAnti => (JoinKind::Anti, left.outputs),
        LeftMark | RightMark => {
            let mark = Expr::new_column("mark", &DataType::Boolean)?;
            (JoinKind::Mark(mark.clone()), [left.outputs, vec![mark]].concat())
        }
    };
    let join = FixedJoin { left: left.root, right: right.root, kind, keys, residual, nulls_match };
    let pairs =
        Fragment { root: flattened(join)?, outputs, schema: left.schema, order, computes: true };
    match afterwards {
        Some((condition, hoisted)) => filtered(pairs, condition, hoisted),
        None => Ok(pairs),
    }
}

fn with_keys<'a>(
    side: Fragment,
    keys: impl Iterator<Item = &'a PhysicalExprRef>,
    context: Context,
) -> Result<(Fragment, Vec<Expr>)> {
    let scope = Scope::of(&side).hoisting(context);
    let keys = scope.lower_all(keys)?;
    let hoisted = scope.into_hoisted();
    Ok((side.after(hoisted), keys))
}

/// An outer join makes columns NULL, not expressions: `coalesce(x, 0)` must be computed before it.
fn with_plain_outputs(side: Fragment) -> Result<Fragment> {
    (0..side.outputs.len()).try_fold(side, Fragment::with_plain_output)
}

fn lower_residual(
    filter: &JoinFilter,
    left: &Fragment,
    right: &Fragment,
    hoisting: Option<Context>,
) -> Result<(Expr, Vec<Hoisted>)> {
    let inputs = filter.column_indices().iter().map(|column| match column.side {
        JoinSide::Left => left.outputs.get(column.index).cloned(),
        JoinSide::Right => right.outputs.get(column.index).cloned(),
        JoinSide::None => None,
    });
    let inputs: Option<Vec<_>> = inputs.collect();
    let inputs = inputs.ok_or_else(|| decline!("its filter reads a column of neither side"))?;
    let scope = Scope::new(&inputs, filter.schema(), vec![&left.root, &right.root]);
    let scope = hoisting.into_iter().fold(scope, Scope::hoisting);
    Ok((scope.lower(filter.expression())?, scope.into_hoisted()))
}

fn flattened(join: FixedJoin) -> Result<Node> {
    let equalities = join.keys.iter().map(|(left, right)| left.compare(Comparison::Equal, right));
    let equalities: Vec<_> = equalities.collect::<Result<_>>()?;
    // A key that can fail must not be computed for rows that an earlier join would have dropped.
    if join.kind != JoinKind::Inner || join.nulls_match || equalities.iter().any(Expr::can_fail) {
        return Ok(Node::Join(Box::new(join)));
    }
    let (mut all_inputs, mut all_conditions) = (Vec::new(), Vec::new());
    for side in [join.left, join.right] {
        match side {
            Node::JoinGraph { inputs, conditions } => {
                all_inputs.extend(inputs);
                all_conditions.extend(conditions);
            }
            other => all_inputs.push(other),
        }
    }
    all_conditions.extend(equalities);
    all_conditions.extend(join.residual.iter().flat_map(Expr::conjuncts));
    Ok(Node::JoinGraph { inputs: all_inputs, conditions: all_conditions })
}
