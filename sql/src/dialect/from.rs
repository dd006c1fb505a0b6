//! Arranges a `FROM` for the joins that are planned here.
//!
//! DataFusion offers a hook only for a single table. So each such join is put in brackets with all that is
//! to its left: `a ASOF JOIN b ON p JOIN c ON q` becomes `(a ASOF JOIN b ON p) JOIN c ON q`.

use datafusion::logical_expr::LogicalPlan;
use datafusion::logical_expr::planner::RelationPlannerContext;
use sqlparser::ast::{Join, JoinConstraint, JoinOperator, TableFactor, TableWithJoins};

use super::{asof, sample, unnest};
use crate::Result;
use crate::ast::is_asof;

pub fn is_own(join: &Join) -> bool {
    is_asof(join) || unnest::is_lateral(join) || sample::is_mark(&join.relation)
}

/// The plan of a join that [`is_own`].
pub fn plan(
    left: TableFactor,
    join: Join,
    context: &mut dyn RelationPlannerContext,
) -> Result<LogicalPlan> {
    if is_asof(&join) {
        asof::plan(left, join, context)
    } else if sample::is_mark(&join.relation) {
        sample::plan(context.plan(left)?, &join.relation)
    } else {
        unnest::plan(context.plan(left)?, join, context)
    }
}

pub fn arrange(from: &mut Vec<TableWithJoins>) {
    // A sample is of all the tables, but could only be written before them.
    if from.first().is_some_and(|first| sample::is_mark(&first.relation)) {
        from.rotate_left(1);
    }
    for mut item in std::mem::take(from) {
        let needs_left = unnest::uses_columns(&item.relation) || sample::is_mark(&item.relation);
        if needs_left && !from.is_empty() {
            let first = bracketed(from.remove(0));
            let others = from.drain(..).map(bracketed).chain([item.relation]).map(cross_join);
            item = TableWithJoins { relation: first, joins: others.chain(item.joins).collect() };
        }
        arrange_joins(&mut item);
        from.push(item);
    }
}

pub fn arrange_joins(list: &mut TableWithJoins) {
    for mut join in std::mem::take(&mut list.joins) {
        join.join_operator = match join.join_operator {
            JoinOperator::Semi(on) => JoinOperator::LeftSemi(on),
            JoinOperator::Anti(on) => JoinOperator::LeftAnti(on),
            other => other,
        };
        let is_own = is_own(&join);
        list.joins.push(join);
        if is_own {
            let joins = std::mem::take(&mut list.joins);
            list.relation = bracketed(TableWithJoins { relation: list.relation.clone(), joins });
        }
    }
}

pub fn bracketed(list: TableWithJoins) -> TableFactor {
    if list.joins.is_empty() {
        return list.relation;
    }
    TableFactor::NestedJoin { table_with_joins: Box::new(list), alias: None }
}

fn cross_join(relation: TableFactor) -> Join {
    Join { relation, global: false, join_operator: JoinOperator::CrossJoin(JoinConstraint::None) }
}
