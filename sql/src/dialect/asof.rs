//! `ASOF JOIN`: each left row meets the right row with its keys whose time is nearest on one side of its own.
//!
//! The rows of both sides are sorted together, and a running extreme of the right rows' times tells each
//! left row which time it matches. That makes it an equi-join, so the whole costs two sorts and a hash join.
//!
//! ```text
//! side    right  left  right  left  left
//! time      1     2      4     4     7
//! match     1     1      4     4     4
//! ```

use std::sync::Arc;

use datafusion::common::{DFSchema, JoinType, ScalarValue, not_impl_err, plan_err};
use datafusion::functions_aggregate::min_max::{max_udaf, min_udaf};
use datafusion::functions_window::expr_fn::lead;
use datafusion::logical_expr::expr::WindowFunction;
use datafusion::logical_expr::planner::RelationPlannerContext;
use datafusion::logical_expr::utils::{conjunction, split_conjunction};
use datafusion::logical_expr::{
    BinaryExpr, Expr, ExprFunctionExt, ExprSchemable, Join, LogicalPlan, LogicalPlanBuilder,
    Operator, WindowFrame, binary_expr, ident, lit,
};
use itertools::{Itertools, chain};
use sqlparser::ast::{self, TableFactor, TableWithJoins};
use sqlparser::tokenizer::Token;

use super::from::bracketed;
use super::tokens::{Edit, Words};
use crate::Result;
use crate::corrections::expressions::columns_of;

const IS_LEFT: &str = "__asof_is_left";
const TIME: &str = "__asof_time";
const RIGHT_TIME: &str = "__asof_right_time";
const NEXT_TIME: &str = "__asof_next_time";
const MATCH: &str = "__asof_match";

/// sqlparser knows only Snowflake's form. So the word is replaced by [another](crate::ast::is_asof).
pub fn respell(words: &Words, at: usize) -> Result<Vec<Edit>> {
    let kinds = ["JOIN", "INNER", "LEFT", "RIGHT", "FULL", "SEMI", "ANTI", "CROSS", "NATURAL"];
    // In `FROM asof JOIN b` and its like, the word is a name.
    let starts_join = || {
        words.is(at + 1, &kinds)
            && (1..=3).any(|ahead| words.is(at + ahead, &["JOIN"]))
            && at > 0
            && !words.is(at - 1, &["FROM", "JOIN", "AS"])
            && !words.has(at - 1, &Token::Period)
    };
    if !words.is(at, &["ASOF", "GLOBAL"]) || !starts_join() {
        return Ok(Vec::new());
    }
    if words.is(at, &["GLOBAL"]) {
        return not_impl_err!("GLOBAL JOIN is not supported");
    }
    Ok(vec![(at..at + 1, "GLOBAL".to_owned())])
}

pub fn plan(
    left: TableFactor,
    join: ast::Join,
    context: &mut dyn RelationPlannerContext,
) -> Result<LogicalPlan> {
    let joins = vec![ast::Join { global: false, ..join }];
    let plain = context.plan(bracketed(TableWithJoins { relation: left, joins }))?;
    let LogicalPlan::Join(join @ Join { join_type: JoinType::Inner | JoinType::Left, .. }) = &plain
    else {
        return not_impl_err!("an ASOF JOIN is supported only as an inner or a left join");
    };
    let condition = Condition::of(join)?;
    let right = condition.candidates(&join.right)?;
    let left = condition.with_matches(&join.left, &right)?;
    let equalities = condition.keys.iter().map(|[left, right]| left.clone().eq(right.clone()));
    let same_time = ident(MATCH).eq(condition.times[1].clone());
    LogicalPlanBuilder::from(left)
        .join_on(
            condition.one_for_each_time(right)?,
            join.join_type,
            chain![equalities, [same_time], condition.of_left.clone()],
        )?
        .project(columns_of(&plain))?
        .build()
}

/// What follows `ON`. Each pair has the left side's value first.
struct Condition {
    keys: Vec<[Expr; 2]>,
    times: [Expr; 2],
    /// How the left time compares with the right.
    comparison: Operator,
    /// The conditions on one side alone.
    of_left: Vec<Expr>,
    of_right: Vec<Expr>,
}

impl Condition {
    fn of(join: &Join) -> Result<Self> {
        use Operator::*;
        let is_of = |side: &LogicalPlan, expr: &Expr| {
            expr.column_refs().into_iter().all(|column| side.schema().has_column(column))
        };
        let (mut keys, mut inequalities) = (Vec::new(), Vec::new());
        let (mut of_left, mut of_right) = (Vec::new(), Vec::new());
        for part in join.filter.iter().flat_map(split_conjunction) {
            let comparison = match part {
                Expr::BinaryExpr(BinaryExpr { left, op, right }) => {
                    [(left, Some(*op), right), (right, op.swap(), left)].into_iter().find(
                        |(ours, _, theirs)| is_of(&join.left, ours) && is_of(&join.right, theirs),
                    )
                }
                _ => None,
            };
            match comparison.map(|(left, op, right)| (op, [Expr::clone(left), Expr::clone(right)]))
            {
                _ if is_of(&join.left, part) => of_left.push(part.clone()),
                _ if is_of(&join.right, part) => of_right.push(part.clone()),
                Some((Some(Eq), pair)) => keys.push(pair),
                Some((Some(op @ (Lt | LtEq | Gt | GtEq)), pair)) => inequalities.push((op, pair)),
                _ => {
                    return plan_err!(
                        "an ASOF JOIN compares its sides only by =, <, <=, > and >=, not by {}",
                        part.human_display()
                    );
                }
            }
        }
        match inequalities.into_iter().exactly_one() {
            Ok((comparison, times)) => Ok(Self { keys, times, comparison, of_left, of_right }),
            Err(_) => plan_err!("an ASOF JOIN needs exactly one inequality, such as a.ts >= b.ts"),
        }
    }

    /// The right rows that may be matched.
    fn candidates(&self, right: &Arc<LogicalPlan>) -> Result<LogicalPlan> {
        let rows = LogicalPlanBuilder::from(right.clone());
        match conjunction(self.of_right.clone()) {
            Some(condition) => rows.filter(condition)?.build(),
            None => rows.build(),
        }
    }

    /// Of the right rows with the same keys and time, any one.
    fn one_for_each_time(&self, right: LogicalPlan) -> Result<LogicalPlan> {
        let time = &self.times[1];
        let next = lead(time.clone(), Some(1), None)
            .partition_by(self.keys.iter().map(|[_, key]| key.clone()).collect())
            .order_by(vec![time.clone().sort(true, false)])
            .build()?;
        LogicalPlanBuilder::from(right)
            .window([next.alias(NEXT_TIME)])?
            .filter(binary_expr(time.clone(), Operator::IsDistinctFrom, ident(NEXT_TIME)))?
            .build()
    }

    /// The left rows, each with the time that it matches, or NULL.
    fn with_matches(&self, left: &Arc<LogicalPlan>, right: &LogicalPlan) -> Result<LogicalPlan> {
        let (key, payload) = (|n| format!("__asof_key_{n}"), |n| format!("__asof_column_{n}"));
        let branch = |side: usize, rows: LogicalPlan, right_time: Expr, columns: Vec<Expr>| {
            let values = chain![
                [lit(side == 0).alias(IS_LEFT), self.times[side].clone().alias(TIME)],
                [right_time.alias(RIGHT_TIME)],
                self.keys.iter().enumerate().map(|(n, pair)| pair[side].clone().alias(key(n))),
                columns.into_iter().enumerate().map(|(n, column)| column.alias(payload(n))),
            ];
            LogicalPlanBuilder::from(rows).project(values)
        };
        let null_like = |value: &Expr, schema: &DFSchema| {
            ScalarValue::try_from(value.get_type(schema)?).map(lit)
        };
        let columns = columns_of(left);
        let nulls = columns.iter().map(|column| null_like(column, left.schema())).try_collect()?;
        let no_time = null_like(&self.times[1], right.schema())?;
        let both = branch(0, LogicalPlan::clone(left), no_time, columns)?
            .union(branch(1, right.clone(), self.times[1].clone(), nulls)?.build()?)?;

        let looks_back = matches!(self.comparison, Operator::Gt | Operator::GtEq);
        let takes_equal = matches!(self.comparison, Operator::GtEq | Operator::LtEq);
        // A left row with no time comes before all right rows that have one, and so matches none.
        let order =
            vec![ident(TIME).sort(looks_back, true), ident(IS_LEFT).sort(takes_equal, false)];
        let nearest = if looks_back { max_udaf() } else { min_udaf() };
        let nearest = Expr::from(WindowFunction::new(nearest, vec![ident(RIGHT_TIME)]))
            .partition_by((0..self.keys.len()).map(|n| ident(key(n))).collect())
            .order_by(order)
            .window_frame(WindowFrame::new(Some(true)))
            .build()?;
        let restored = left.schema().iter().enumerate().map(|(n, (table, field))| {
            ident(payload(n)).alias_qualified(table.cloned(), field.name())
        });
        both.window([nearest.alias(MATCH)])?
            .filter(ident(IS_LEFT))?
            .project(restored.chain([ident(MATCH)]))?
            .build()
    }
}
