//! Subqueries become joins, wherever they stand, with SQL's three-valued logic.
//!
//! DataFusion's own rules refuse most places but a `WHERE`, and there they forget NULLs, the row that an
//! aggregate gives for no input, and `OFFSET`. This rule leaves them only uncorrelated scalar subqueries.
//!
//! - `predicates` says what each kind of subquery is in terms of joins.
//! - `outer` joins a subquery to the rows that ask it.
//! - `decorrelate` makes one plan of a subquery for all those rows.
//! - `namesakes` keeps subqueries over different tables of one name from being taken for the same.
//!
//! Upstream: apache/datafusion#10583, #24960, #25283, #25336, #25339, #25348 and #25519.

mod correlation;
mod decorrelate;
mod namesakes;
mod outer;
mod predicates;

use std::sync::Arc;

use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::common::{Column, JoinType, not_impl_err};
use datafusion::logical_expr::utils::{conjunction, split_conjunction};
use datafusion::logical_expr::{
    Expr, Filter, Join, LogicalPlan, LogicalPlanBuilder, Projection, Sort, Subquery,
};
use datafusion::optimizer::AnalyzerRule;

pub use namesakes::Namesakes;
#[cfg(feature = "cluster")]
pub use predicates::SINGLE_ROW;

use super::expressions::{Scope, columns_of, has_expr, has_part, map_keeping_names, rewrite_nodes};
use super::opaque::{OPAQUE, opaque};
use crate::Result;
use correlation::{Names, has_outer_references};
use outer::Outer;
use predicates::needs_unnesting;

#[derive(Debug)]
pub struct Subqueries;

impl AnalyzerRule for Subqueries {
    fn name(&self) -> &str {
        "unnest_subqueries"
    }

    fn analyze(&self, plan: LogicalPlan, _: &ConfigOptions) -> Result<LogicalPlan> {
        let (names, mut has_unnested) = (Names::default(), false);
        let mut plan = rewrite_nodes(plan, |node| {
            unnested(node, &names).inspect(|new| has_unnested |= new.is_some())
        })?;
        if has_unnested && unbound_column(&plan).is_some() {
            // DataFusion does not mark a `LATERAL` table whose own subqueries alone use the left side.
            plan = rewrite_nodes(plan, |node| match node {
                LogicalPlan::Join(join) if has_outer_references(&join.right) => {
                    let outer = Outer::new(LogicalPlan::clone(&join.left), &names);
                    with_columns_of(node, outer.join_lateral(join.clone())?).map(Some)
                }
                _ => Ok(None),
            })?;
            if let Some(column) = unbound_column(&plan) {
                return not_impl_err!(
                    "a subquery cannot use {column} here; after GROUP BY it must be one of the keys"
                );
            }
        }
        Ok(plan)
    }
}

fn unbound_column(plan: &LogicalPlan) -> Option<Column> {
    let mut found = None;
    let _ = plan.apply_with_subqueries(|node| {
        node.apply_expressions(|expr| {
            expr.apply(|part| {
                if let Expr::OuterReferenceColumn(_, column) = part {
                    found = Some(column.clone());
                }
                Ok(TreeNodeRecursion::Continue)
            })
        })
    });
    found
}

/// The same rows without the node's own subqueries, if it has any. Those within them are gone already.
fn unnested(node: &LogicalPlan, names: &Names) -> Result<Option<LogicalPlan>> {
    if let Some(plain) = without_laterals(node, names)? {
        return Ok(Some(plain));
    }
    if !has_expr(node, needs_unnesting) {
        return Ok(None);
    }
    let plan = match node {
        LogicalPlan::Filter(filter) => unnest_filter(filter, names)?,
        LogicalPlan::Join(
            join @ Join { join_type: JoinType::Inner, filter: Some(condition), .. },
        ) => {
            let pairs = LogicalPlan::Join(Join { filter: None, ..join.clone() });
            unnest_filter(&Filter::try_new(condition.clone(), Arc::new(pairs))?, names)?
        }
        LogicalPlan::Sort(sort) => unnest_expressions(&with_unselected_columns(sort)?, names)?,
        _ => unnest_expressions(node, names)?,
    };
    with_columns_of(node, plan).map(Some)
}

/// `plan` without the columns that it has beyond those of `original`.
fn with_columns_of(original: &LogicalPlan, plan: LogicalPlan) -> Result<LogicalPlan> {
    if plan.schema().fields().len() == original.schema().fields().len() {
        return Ok(plan);
    }
    LogicalPlanBuilder::from(plan).project(columns_of(original))?.build()
}

fn filtered(plan: LogicalPlan, conditions: impl IntoIterator<Item = Expr>) -> Result<LogicalPlan> {
    match conjunction(conditions) {
        Some(condition) => Ok(LogicalPlan::Filter(Filter::try_new(condition, Arc::new(plan))?)),
        None => Ok(plan),
    }
}

fn unnest_filter(filter: &Filter, names: &Names) -> Result<LogicalPlan> {
    let conditions = split_conjunction(&filter.predicate).into_iter().cloned();
    let (nested, plain): (Vec<_>, Vec<_>) =
        conditions.partition(|condition| has_part(condition, needs_unnesting));
    let mut outer = Outer::new(filtered(LogicalPlan::clone(&filter.input), plain)?, names);
    let mut rest = Vec::new();
    for condition in nested {
        rest.extend(outer.keep_where(condition)?);
    }
    filtered(outer.into_plan(), rest)
}

/// `ORDER BY` may use columns that are not selected. DataFusion adds those, but not for a subquery.
fn with_unselected_columns(sort: &Sort) -> Result<LogicalPlan> {
    let mut sort = sort.clone();
    if let LogicalPlan::Projection(list) = &*sort.input {
        // A name with no table is like that of any table.
        let is_selected = |column: &Column| {
            list.schema.has_column(column)
                || list
                    .schema
                    .index_of_column_by_name(None, &column.name)
                    .is_some_and(|at| list.schema.qualified_field(at).0.is_none())
        };
        let others = list
            .input
            .schema()
            .columns()
            .into_iter()
            .filter(|column| !is_selected(column))
            .map(Expr::Column);
        let values = list.expr.iter().cloned().chain(others).collect();
        sort.input =
            Arc::new(LogicalPlan::Projection(Projection::try_new(values, list.input.clone())?));
    }
    Ok(LogicalPlan::Sort(sort))
}

/// Joins each subquery to that input of `node` whose columns it uses.
fn unnest_expressions(node: &LogicalPlan, names: &Names) -> Result<LogicalPlan> {
    let mut inputs =
        Vec::from_iter(node.inputs().into_iter().map(|input| Outer::new(input.clone(), names)));
    if inputs.is_empty() {
        return not_impl_err!("this subquery cannot stand in VALUES; use SELECT");
    }
    let mut replace = |expr: Expr| {
        if !needs_unnesting(&expr) {
            return Ok(Transformed::no(expr));
        }
        let mut users = inputs
            .iter()
            .enumerate()
            .filter(|(_, input)| input.is_used_by(&expr))
            .map(|(position, _)| position);
        match (users.next(), users.next()) {
            (only, None) => inputs[only.unwrap_or(0)].value_of(expr).map(Transformed::yes),
            _ => not_impl_err!(
                "a subquery in the condition of an outer, semi or anti join cannot use both of its sides"
            ),
        }
    };
    let node = map_keeping_names(node.clone(), |expr| expr.transform_up(&mut replace))?;
    let mut inputs = inputs.into_iter().map(Outer::into_plan);
    node.map_children(|old| Ok(Transformed::yes(inputs.next().unwrap_or(old))))?
        .data
        .recompute_schema()
}

/// The plan of a `LATERAL` table that uses columns from outside.
fn lateral(table: &LogicalPlan) -> Result<Option<LogicalPlan>> {
    match table {
        LogicalPlan::Subquery(query) => Ok(Some(LogicalPlan::clone(&query.subquery))),
        LogicalPlan::SubqueryAlias(named) => lateral(&named.input)?
            .map(|query| LogicalPlanBuilder::from(query).alias(named.alias.clone())?.build())
            .transpose(),
        _ => Ok(None),
    }
}

fn without_laterals(node: &LogicalPlan, names: &Names) -> Result<Option<LogicalPlan>> {
    let is_lateral = |input: &&LogicalPlan| matches!(lateral(input), Ok(Some(_)));
    if matches!(node, LogicalPlan::SubqueryAlias(_)) || !node.inputs().iter().any(is_lateral) {
        return Ok(None);
    }
    let plain = node
        .clone()
        .map_children(|input| Ok(Transformed::yes(lateral(&input)?.unwrap_or(input))))?
        .data;
    let plan = match (node, plain) {
        (LogicalPlan::Join(written), LogicalPlan::Join(join)) if is_lateral(&&*written.right) => {
            Outer::new(LogicalPlan::clone(&join.left), names).join_lateral(join)?
        }
        (_, plain) => plain,
    };
    with_columns_of(node, unnested(&plan, names)?.unwrap_or(plan)).map(Some)
}

/// A scalar subquery is NULL if it has no row, though DataFusion goes by whether its column can be,
/// once it is optimized.
pub fn nullable_scalar(expr: &Expr, scope: &Scope) -> Result<Option<Expr>> {
    let Expr::ScalarSubquery(query) = expr else { return Ok(None) };
    let (plan, columns) = (&*query.subquery, query.subquery.schema().columns());
    let [column] = &columns[..] else { return Ok(None) };
    let is_joined = query.outer_ref_columns.iter().any(|outer| {
        matches!(outer, Expr::OuterReferenceColumn(_, column) if scope.schema.has_column(column))
    });
    let is_opaque =
        |value: &Expr| matches!(value, Expr::ScalarFunction(call) if call.func == *OPAQUE);
    if is_joined || has_a_row(plan) || has_expr(plan, is_opaque) {
        return Ok(None);
    }
    let value = opaque(column.clone().into()).alias(&column.name);
    let subquery = Arc::new(LogicalPlanBuilder::from(plan.clone()).project([value])?.build()?);
    Ok(Some(Expr::ScalarSubquery(Subquery { subquery, ..query.clone() })))
}

fn has_a_row(plan: &LogicalPlan) -> bool {
    match plan {
        LogicalPlan::Projection(projection) => has_a_row(&projection.input),
        LogicalPlan::Aggregate(aggregate) => aggregate.group_expr.is_empty(),
        LogicalPlan::EmptyRelation(empty) => empty.produce_one_row,
        _ => false,
    }
}
