//! `EXCEPT ALL` and `INTERSECT ALL` count copies. DataFusion plans each as a plain anti or semi join.
//!
//! Numbering the copies of each row makes that join right.
//!
//! Upstream: apache/datafusion#12955 and #12956.

use datafusion::common::tree_node::Transformed;
use datafusion::common::{Column, JoinType, NullEquality};
use datafusion::functions_window::expr_fn::row_number;
use datafusion::logical_expr::{ExprFunctionExt, Join, LogicalPlan, LogicalPlanBuilder};

use super::expressions::columns_of;
use crate::Result;

const COPY_NUMBERS: [&str; 2] = ["__left_copy", "__right_copy"];

/// `plan` is fresh from SQL, where only set operations make joins in which NULL equals NULL.
pub fn count_copies(plan: LogicalPlan) -> Result<LogicalPlan> {
    let counted = plan.transform_up_with_subqueries(|node| match &node {
        LogicalPlan::Join(join) if ignores_copies(join) => counting(join).map(Transformed::yes),
        _ => Ok(Transformed::no(node)),
    });
    Ok(counted?.data)
}

fn ignores_copies(join: &Join) -> bool {
    matches!(join.join_type, JoinType::LeftSemi | JoinType::LeftAnti)
        && join.null_equality == NullEquality::NullEqualsNull
        && join.on.len() == join.schema.fields().len()
        && !matches!(*join.left, LogicalPlan::Distinct(_))
        // A view's plan has been through here.
        && !join.schema.has_column_with_unqualified_name(COPY_NUMBERS[0])
}

fn counting(join: &Join) -> Result<LogicalPlan> {
    let numbered = |side: &LogicalPlan, name: &str| {
        let number = row_number().partition_by(columns_of(side)).build()?.alias(name);
        LogicalPlanBuilder::from(side.clone()).window([number])?.build()
    };
    let (left, right) =
        (numbered(&join.left, COPY_NUMBERS[0])?, numbered(&join.right, COPY_NUMBERS[1])?);
    let keys: (Vec<Column>, Vec<Column>) = (left.schema().columns(), right.schema().columns());
    LogicalPlanBuilder::from(left)
        .join_detailed(right, join.join_type, keys, None, NullEquality::NullEqualsNull)?
        .project(columns_of(&join.left))?
        .build()
}
