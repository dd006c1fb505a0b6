//! The rows that ask subqueries, and the joins by which they get their answers.

use std::sync::Arc;

use datafusion::arrow::datatypes::FieldRef;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{Column, JoinType, NullEquality, not_impl_err};
use datafusion::logical_expr::utils::{conjunction, split_conjunction};
use datafusion::logical_expr::{
    Aggregate, Expr, Join, Limit, LogicalPlan, LogicalPlanBuilder, Sort, lit, when,
};
use itertools::Itertools;

use super::correlation::{Correlation, Names, has_outer_references, substituted};
use super::decorrelate::{Decorrelator, or_of_no_rows};
use super::filtered;
use crate::Result;
use crate::corrections::expressions::{columns_of, has_expr, has_part, is_draw};

pub struct Outer<'a> {
    /// As they were before any join.
    rows: LogicalPlan,
    plan: LogicalPlan,
    correlation: Correlation,
    names: &'a Names,
}

/// A subquery, as the rows of `core` that meet `conditions`, each giving `outputs`. Those can go into a
/// join as they are, outer references and all.
pub struct Peeled {
    pub core: LogicalPlan,
    pub outputs: Vec<Expr>,
    pub conditions: Vec<Expr>,
}

impl Peeled {
    /// Its outputs, if it is a `SELECT` with no table and no condition.
    pub fn lone_row(&self) -> Option<&[Expr]> {
        let is_one_row =
            matches!(&self.core, LogicalPlan::EmptyRelation(empty) if empty.produce_one_row);
        (is_one_row && self.conditions.is_empty()).then_some(&self.outputs)
    }
}

impl<'a> Outer<'a> {
    pub fn new(rows: LogicalPlan, names: &'a Names) -> Self {
        Self { correlation: Correlation(rows.schema().clone()), plan: rows.clone(), rows, names }
    }

    /// The rows, with the columns that the joins have added.
    pub fn into_plan(self) -> LogicalPlan {
        self.plan
    }

    pub fn plan(&self) -> &LogicalPlan {
        &self.plan
    }

    pub fn resolved(&self, expr: Expr) -> Result<Expr> {
        self.correlation.resolved(expr)
    }

    /// Whether `expr`, or a subquery of it, uses a column of these rows.
    pub fn is_used_by(&self, expr: &Expr) -> bool {
        has_part(expr, |part| match part {
            Expr::Column(column) => self.plan.schema().has_column(column),
            Expr::ScalarSubquery(query) => self.correlation.in_plan(&query.subquery),
            Expr::Exists(test) => self.correlation.in_plan(&test.subquery.subquery),
            Expr::InSubquery(test) => self.correlation.in_plan(&test.subquery.subquery),
            Expr::SetComparison(test) => self.correlation.in_plan(&test.subquery.subquery),
            _ => false,
        })
    }

    /// Takes off the top of `query` what a join can do in its stead.
    pub fn peel(&self, query: &LogicalPlan) -> Result<Peeled> {
        let whole =
            || Peeled { core: query.clone(), outputs: columns_of(query), conditions: Vec::new() };
        let can_move = matches!(
            query,
            LogicalPlan::Projection(_) | LogicalPlan::Filter(_) | LogicalPlan::SubqueryAlias(_)
        ) || matches!(query, LogicalPlan::Sort(sort) if sort.fetch.is_none());
        if !can_move || !self.correlation.in_plan(query) || has_expr(query, Expr::is_volatile_node)
        {
            return Ok(whole());
        }
        let input = query.inputs()[0];
        let mut peeled = self.peel(input)?;
        let inlined = |expr: &Expr| {
            substituted(expr.clone().unalias_nested().data, input.schema(), &peeled.outputs)
        };
        match query {
            LogicalPlan::Projection(projection) => {
                peeled.outputs = projection.expr.iter().map(inlined).try_collect()?
            }
            LogicalPlan::Filter(filter) => {
                let conditions: Vec<_> =
                    split_conjunction(&filter.predicate).into_iter().map(inlined).try_collect()?;
                peeled.conditions.extend(conditions);
            }
            _ => {}
        }
        Ok(peeled)
    }

    /// The keys of `plan`, which is correlated. If it is an aggregate that `skips_empty_groups`, it need not
    /// have a row for every outer one.
    fn keyed(
        &mut self,
        plan: &LogicalPlan,
        skips_empty_groups: bool,
    ) -> Result<(LogicalPlan, Vec<Expr>)> {
        let below = if skips_empty_groups && !self.correlation.in_node(plan) {
            plan.inputs()[0]
        } else {
            plan
        };
        let decorrelator = match Decorrelator::by_equalities(below, &self.correlation, self.names) {
            Some(decorrelator) => decorrelator,
            None => {
                self.plan = repeatable(std::mem::take(&mut self.plan))?;
                Decorrelator::by_domain(
                    plan,
                    repeatable(self.rows.clone())?,
                    &self.correlation,
                    self.names,
                )?
            }
        };
        let keyed = if skips_empty_groups {
            decorrelator.grouped(plan)?
        } else {
            decorrelator.keyed(plan)?
        };
        let named = self.named_apart(keyed)?;
        let conditions = decorrelator.conditions(&named)?;
        Ok((named, conditions))
    }

    /// `core` as the right side of a join, with the conditions that match its rows to these.
    fn right_side(
        &mut self,
        core: &LogicalPlan,
        skips_empty_groups: bool,
    ) -> Result<(LogicalPlan, Vec<Expr>)> {
        if self.correlation.in_plan(core) {
            return self.keyed(core, skips_empty_groups);
        }
        Ok((self.named_apart(core.clone())?, Vec::new()))
    }

    /// `plan` under names that these rows do not have. A name with no table is like that of any table.
    fn named_apart(&self, plan: LogicalPlan) -> Result<LogicalPlan> {
        let is_taken = |(table, field): (Option<_>, &FieldRef)| {
            table.is_none() && plan.schema().has_column_with_unqualified_name(field.name())
        };
        let renamed = self.plan.schema().iter().any(is_taken).then(|| columns_of(&plan));
        let mut plan = LogicalPlanBuilder::from(plan);
        if let Some(columns) = renamed {
            plan =
                plan.project(columns.into_iter().map(|own| own.alias(self.names.next("column"))))?;
        }
        plan.alias(self.names.next("subquery"))?.build()
    }

    fn join(
        &mut self,
        right: LogicalPlan,
        join_type: JoinType,
        conditions: Vec<Expr>,
    ) -> Result<()> {
        let condition = conjunction(conditions).unwrap_or(lit(true));
        self.plan = LogicalPlanBuilder::from(std::mem::take(&mut self.plan))
            .join_on(right, join_type, [condition])?
            .build()?;
        Ok(())
    }

    /// A semi, anti or mark join with the rows of `query`, or with those whose value equals `value`.
    pub fn match_rows(
        &mut self,
        query: &LogicalPlan,
        value: Option<Expr>,
        join_type: JoinType,
    ) -> Result<()> {
        let Peeled { core, outputs, conditions } = self.peel(query)?;
        let (correlated, own): (Vec<_>, Vec<_>) =
            conditions.into_iter().partition(|condition| self.correlation.in_expr(condition));
        let core = filtered(core, own)?;
        let (right, mut conditions) = self.right_side(&core, false)?;
        let columns = columns_of(&right);
        let over_join = |expr: Expr| self.resolved(substituted(expr, core.schema(), &columns)?);
        if let Some(value) = value {
            conditions.push(value.eq(over_join(outputs[0].clone())?));
        }
        conditions.extend(correlated.into_iter().map(over_join).collect::<Result<Vec<_>>>()?);
        self.join(right, join_type, conditions)
    }

    /// Whether each row [matches](Self::match_rows).
    pub fn mark(&mut self, query: &LogicalPlan, value: Option<Expr>) -> Result<Expr> {
        self.match_rows(query, value, JoinType::LeftMark)?;
        let mark =
            Column::from(self.plan.schema().qualified_field(self.plan.schema().fields().len() - 1));
        // A mark is named for the columns of the right side, and the optimizer may drop them all.
        let (mut columns, name) = (columns_of(&self.plan), self.names.next("mark"));
        columns.pop();
        columns.push(Expr::Column(mark).alias(&name));
        self.plan =
            LogicalPlanBuilder::from(std::mem::take(&mut self.plan)).project(columns)?.build()?;
        Ok(Expr::Column(Column::new_unqualified(name)))
    }

    /// Keeps the rows whose `value` is `NOT IN` the query, if DataFusion's join for just that can. It takes
    /// one key of each side, and no other condition.
    pub fn keep_not_in(&mut self, query: &LogicalPlan, value: &Expr) -> Result<bool> {
        if has_outer_references(query)
            || has_outer_references(&self.plan)
            || !matches!(value, Expr::Column(_))
        {
            return Ok(false);
        }
        let (right, _) = self.right_side(query, false)?;
        let (no_keys, condition) = (
            (Vec::<Column>::new(), Vec::<Column>::new()),
            value.clone().eq(columns_of(&right).remove(0)),
        );
        self.plan = LogicalPlanBuilder::from(std::mem::take(&mut self.plan))
            .join_detailed_with_options(
                right,
                JoinType::LeftAnti,
                no_keys,
                Some(condition),
                NullEquality::NullEqualsNothing,
                true,
            )?
            .build()?;
        Ok(true)
    }

    /// The value of a query that is, once `peeled`, an aggregate with no groups.
    pub fn aggregated(&mut self, peeled: &Peeled, aggregate: &Aggregate) -> Result<Expr> {
        let (right, conditions) = self.right_side(&peeled.core, true)?;
        let results = aggregate.aggr_expr.iter().zip(columns_of(&right));
        let results: Vec<_> =
            results.map(|(call, result)| or_of_no_rows(call, result, aggregate)).try_collect()?;
        self.join(right, JoinType::Left, conditions)?;
        let value = match conjunction(peeled.conditions.clone()) {
            Some(having) => when(having, peeled.outputs[0].clone()).end()?,
            None => peeled.outputs[0].clone(),
        };
        self.resolved(substituted(value, peeled.core.schema(), &results)?)
    }

    /// `join`, whose left side is these rows and whose right side may use them. It may have more columns.
    pub fn join_lateral(mut self, join: Join) -> Result<LogicalPlan> {
        if !self.correlation.in_plan(&join.right) {
            return Ok(LogicalPlan::Join(join));
        }
        let right_columns = join.right.schema().columns();
        let named = |(value, column): (Expr, &Column)| {
            value.alias_qualified(column.relation.clone(), &column.name)
        };
        if let (Some(outputs), JoinType::Inner, None) =
            (self.peel(&join.right)?.lone_row(), join.join_type, &join.filter)
        {
            let values: Vec<_> =
                outputs.iter().map(|output| self.resolved(output.clone())).try_collect()?;
            let outputs = columns_of(&self.plan)
                .into_iter()
                .chain(values.into_iter().zip(&right_columns).map(named));
            return LogicalPlanBuilder::from(self.plan).project(outputs)?.build();
        }
        let (right, mut conditions) = self.keyed(&join.right, false)?;
        let mut columns = columns_of(&right);
        let keys = columns.split_off(right_columns.len());
        let right = LogicalPlanBuilder::from(right)
            .project(columns.into_iter().zip(&right_columns).map(named).chain(keys))?;
        conditions
            .extend(join.on.into_iter().map(|(left, right)| left.eq(right)).chain(join.filter));
        self.join(right.build()?, join.join_type, conditions)?;
        Ok(self.plan)
    }
}

/// The same query, but sure to give the same rows twice: once for a domain, and once to be joined with it.
fn repeatable(plan: LogicalPlan) -> Result<LogicalPlan> {
    let repeatable = plan.transform_up(|node| match node {
        _ if has_expr(&node, is_draw) => {
            not_impl_err!("a subquery of this kind cannot use the columns of rows that are sampled or random; put those into a table first")
        }
        LogicalPlan::Limit(limit) => {
            let input = Arc::new(in_total_order(&limit.input)?);
            Ok(Transformed::yes(LogicalPlan::Limit(Limit { input, ..limit })))
        }
        _ => Ok(Transformed::no(node)),
    });
    Ok(repeatable?.data)
}

/// `plan` with all its columns as the last keys of its sort, so that a limit has no choice among ties.
fn in_total_order(plan: &LogicalPlan) -> Result<LogicalPlan> {
    let (keys, input) = match plan {
        LogicalPlan::Projection(projection)
            if matches!(*projection.input, LogicalPlan::Sort(_)) =>
        {
            return Ok(plan
                .clone()
                .map_children(|sort| in_total_order(&sort).map(Transformed::yes))?
                .data);
        }
        LogicalPlan::Sort(sort) => (sort.expr.clone(), sort.input.clone()),
        _ => (Vec::new(), Arc::new(plan.clone())),
    };
    let keys = keys
        .into_iter()
        .chain(columns_of(&input).into_iter().map(|column| column.sort(true, false)));
    Ok(LogicalPlan::Sort(Sort {
        expr: keys.unique_by(|key| key.expr.clone()).collect(),
        input,
        fetch: None,
    }))
}
