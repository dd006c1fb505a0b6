//! Keeps expressions from growing exponentially as DataFusion rewrites them.
//!
//! - It spells out `x BETWEEN a AND b` and `coalesce(x, y)` with two copies of `x`. Where `x` is large,
//!   or would have another value in each copy, they become functions that take it once.
//! - It moves a filter below a projection, or merges two projections, with a copy of a column's
//!   expression for each use of the column. That stops where the result would be large.

use std::sync::{Arc, LazyLock};

use datafusion::arrow::array::{ArrayRef, AsArray};
use datafusion::arrow::compute::kernels::zip::zip;
use datafusion::arrow::compute::{and_kleene, is_not_null};
use datafusion::common::plan_err;
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::functions::core::expr_fn::coalesce;
use datafusion::logical_expr::{Between, ColumnarValue, Expr, LogicalPlan, Operator, lit};
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_expr_common::datum::apply_cmp;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::projection::ProjectionExec;
use itertools::Itertools;
use lanesql_engine::own::{Nulls, OwnScalar};

use super::expressions::{Function, Scope, draws_in, may_fail, stock_call};
use crate::Result;

type Plan = Arc<dyn ExecutionPlan>;

/// An operand of more nodes than this is not copied.
const LARGE_OPERAND: usize = 64;

/// One that has to be copied all the same may have this many.
const LARGEST_OPERAND: usize = 1_000;

/// A filter may grow to so many nodes as it goes below projections.
const LARGE_FILTER: usize = 256;

/// So many projections that each copy an expression of the one below may be merged.
const MERGED: usize = 2;

/// Of a value, its two bounds, and a Boolean that gives the result its type.
pub static BETWEEN: Function = LazyLock::new(|| {
    OwnScalar::udf("between", 3, Nulls::Lenient, |call| {
        let compare = |op, bound: usize| {
            apply_cmp(op, &call.args[0], &call.args[bound])?.into_array(call.number_rows)
        };
        let (low, high) = (compare(Operator::GtEq, 1)?, compare(Operator::LtEq, 2)?);
        Ok(ColumnarValue::Array(Arc::new(and_kleene(low.as_boolean(), high.as_boolean())?)))
    })
});

/// As `coalesce`, but it computes all of its arguments for every row.
pub static OR_ELSE: Function = LazyLock::new(|| {
    OwnScalar::udf("or_else", 0, Nulls::Lenient, |call| {
        let mut values = call.args.iter().map(|value| value.to_array(call.number_rows));
        let first = values.next().transpose()?;
        let or_else = |so_far: ArrayRef, next: Result<ArrayRef>| {
            Ok(zip(&is_not_null(&so_far)?, &so_far, &next?)?)
        };
        let Some(first) = first else { return plan_err!("or_else takes an argument") };
        values.try_fold(first, or_else).map(ColumnarValue::Array)
    })
});

/// The operands that DataFusion would copy.
fn copied(expr: &Expr) -> &[Expr] {
    match (expr, stock_call(expr)) {
        (Expr::Between(between), _) => std::slice::from_ref(&between.expr),
        (_, Some(("coalesce" | "nvl", [tested @ .., _]))) => tested,
        _ => &[],
    }
}

/// Its nodes once it is spelt out, where a column counts as `column` says.
fn size(expr: &Expr, column: &impl Fn(&Expr) -> usize) -> usize {
    let mut nodes = if matches!(expr, Expr::Column(_)) { column(expr) } else { 1 };
    let copied = copied(expr);
    let _ = expr.apply_children(|operand| {
        let copies = 1 + usize::from(copied.iter().any(|copy| std::ptr::eq(copy, operand)));
        nodes = nodes.saturating_add(size(operand, column).saturating_mul(copies));
        Ok(TreeNodeRecursion::Continue)
    });
    nodes
}

pub fn operand_once(expr: &Expr, _: &Scope) -> Result<Option<Expr>> {
    let largest = copied(expr).iter().map(|operand| size(operand, &|_| 1)).max().unwrap_or(0);
    let is_drawn = copied(expr).iter().any(|operand| draws_in(operand) > 0);
    if largest <= LARGE_OPERAND && !is_drawn {
        return Ok(None);
    }
    match expr {
        Expr::Between(Between { expr, negated, low, high }) => {
            let between = BETWEEN.call(vec![*expr.clone(), *low.clone(), *high.clone(), lit(true)]);
            Ok(Some(if *negated { !between } else { between }))
        }
        Expr::ScalarFunction(call) if is_drawn || !call.args[1..].iter().any(may_fail) => {
            Ok(Some(OR_ELSE.call(call.args.clone())))
        }
        // The later arguments must stay lazy, but a call in first place can join them.
        Expr::ScalarFunction(call)
            if let Some(("coalesce" | "nvl", inner)) = stock_call(&call.args[0]) =>
        {
            Ok(Some(coalesce([inner, &call.args[1..]].concat())))
        }
        _ if largest <= LARGEST_OPERAND => Ok(None),
        _ => plan_err!(
            "the statement is over the limit of {LARGEST_OPERAND} operators in one argument of coalesce"
        ),
    }
}

/// Whether it is a filter that would grow large if it went below the projection under it.
pub fn swells_below(node: &LogicalPlan) -> bool {
    let LogicalPlan::Filter(filter) = node else { return false };
    let (mut conditions, mut input) = (vec![&filter.predicate], &*filter.input);
    while let LogicalPlan::Filter(lower) = input {
        conditions.push(&lower.predicate);
        input = &lower.input;
    }
    let LogicalPlan::Projection(projection) = input else { return false };
    let inlined = |column: &Expr| {
        let position =
            column.try_as_col().and_then(|column| projection.schema.maybe_index_of_column(column));
        position.map_or(1, |position| match &projection.expr[position] {
            Expr::Alias(alias) => size(&alias.expr, &|_| 1),
            value => size(value, &|_| 1),
        })
    };
    let before: usize = conditions.iter().map(|condition| size(condition, &|_| 1)).sum();
    let after: usize = conditions.iter().map(|condition| size(condition, &inlined)).sum();
    after > before && after > LARGE_FILTER
}

/// Whether it is a projection that uses a column several times.
fn repeats_a_column(node: &Plan) -> bool {
    let Some(projection) = node.downcast_ref::<ProjectionExec>() else { return false };
    let mut columns = Vec::new();
    for output in projection.expr() {
        let _ = output.expr.apply(|part| {
            columns.extend(part.downcast_ref::<Column>().map(Column::index));
            Ok(TreeNodeRecursion::Continue)
        });
    }
    !columns.iter().all_unique()
}

/// Whether `node` is one too many in a stack of such projections.
pub fn tops_a_stack(node: &Plan, input: &Plan) -> bool {
    let below =
        std::iter::successors(Some(input), |node| node.children().into_iter().exactly_one().ok());
    repeats_a_column(node) && below.filter(|node| repeats_a_column(node)).count() >= MERGED
}
