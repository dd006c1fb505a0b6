//! An aggregate that has no `ORDER BY` of its own takes its rows in the order of a sorted subquery, and so
//! does `DISTINCT ON`. DataFusion drops the subquery's sort, or deals its rows out to threads. So its keys are
//! carried up, and become the aggregate's.

use std::sync::Arc;

use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::logical_expr::{
    Aggregate, Distinct, DistinctOn, Expr, LogicalPlan, LogicalPlanBuilder, SortExpr, ident,
};
use datafusion::optimizer::AnalyzerRule;
use lanesql_engine::own::aggregate_name;

use crate::Result;
use crate::corrections::expressions::{columns_of, has_expr, map_keeping_names, rewrite_nodes};

const SENSITIVE: [&str; 5] = ["array_agg", "string_agg", "first_value", "last_value", "nth_value"];
const PREFIX: &str = "__input_order_";

#[derive(Debug)]
pub struct InputOrder;

impl AnalyzerRule for InputOrder {
    fn name(&self) -> &str {
        "correct_input_order"
    }

    fn analyze(&self, plan: LogicalPlan, _: &ConfigOptions) -> Result<LogicalPlan> {
        rewrite_nodes(plan, |node| match node {
            LogicalPlan::Aggregate(aggregate) if has_expr(node, takes_order) => {
                of_aggregate(aggregate)
            }
            LogicalPlan::Distinct(Distinct::On(first)) => of_distinct_on(first),
            _ => Ok(None),
        })
    }
}

fn takes_order(expr: &Expr) -> bool {
    let Expr::AggregateFunction(call) = expr else { return false };
    !call.params.distinct
        && call.params.order_by.is_empty()
        && aggregate_name(&call.func).is_ok_and(|name| SENSITIVE.contains(&name))
}

fn of_aggregate(aggregate: &Aggregate) -> Result<Option<LogicalPlan>> {
    let Some((rows, keys)) = with_keys(&aggregate.input)? else { return Ok(None) };
    let mut in_order = |expr: Expr| match (takes_order(&expr), expr) {
        (true, Expr::AggregateFunction(mut call)) => {
            call.params.order_by = keys.clone();
            Ok(Transformed::yes(Expr::AggregateFunction(call)))
        }
        (_, other) => Ok(Transformed::no(other)),
    };
    let mut aggregate = aggregate.clone();
    aggregate.input = Arc::new(rows);
    map_keeping_names(LogicalPlan::Aggregate(aggregate), |expr| expr.transform_up(&mut in_order))
        .map(Some)
}

fn of_distinct_on(first: &DistinctOn) -> Result<Option<LogicalPlan>> {
    let Some((rows, keys)) = with_keys(&first.input)? else { return Ok(None) };
    let by_groups = || first.on_expr.iter().map(|key| key.clone().sort(true, false)).collect();
    let order = [first.sort_expr.clone().unwrap_or_else(by_groups), keys].concat();
    let first = DistinctOn { input: Arc::new(rows), sort_expr: Some(order), ..first.clone() };
    Ok(Some(LogicalPlan::Distinct(Distinct::On(first))))
}

/// The same rows with a column for each key that they are sorted by, and their order by those. None if they
/// have no order, or its keys have been carried up already.
fn with_keys(rows: &LogicalPlan) -> Result<Option<(LogicalPlan, Vec<SortExpr>)>> {
    if rows.schema().fields().iter().any(|field| field.name().starts_with(PREFIX)) {
        return Ok(None);
    }
    let input = match rows {
        LogicalPlan::Sort(sort) => {
            let named = || {
                sort.expr.iter().enumerate().map(|(number, key)| (format!("{PREFIX}{number}"), key))
            };
            let columns = columns_of(rows)
                .into_iter()
                .chain(named().map(|(name, key)| key.expr.clone().alias(name)));
            let keyed = LogicalPlanBuilder::from(rows.clone()).project(columns)?.build()?;
            return Ok(Some((
                keyed,
                named().map(|(name, key)| key.with_expr(ident(name))).collect(),
            )));
        }
        LogicalPlan::Projection(_)
        | LogicalPlan::SubqueryAlias(_)
        | LogicalPlan::Filter(_)
        | LogicalPlan::Limit(_) => rows.inputs()[0],
        _ => return Ok(None),
    };
    let Some((input, keys)) = with_keys(input)? else { return Ok(None) };
    let mut exprs = rows.expressions();
    if let LogicalPlan::Projection(_) = rows {
        exprs.extend(last_columns(&input, keys.len()));
    }
    let rows = rows.with_new_exprs(exprs, vec![input])?;
    let keys = last_columns(&rows, keys.len())
        .into_iter()
        .zip(&keys)
        .map(|(column, key)| key.with_expr(column));
    let keys = keys.collect();
    Ok(Some((rows, keys)))
}

fn last_columns(rows: &LogicalPlan, count: usize) -> Vec<Expr> {
    columns_of(rows).split_off(rows.schema().fields().len() - count)
}
