//! The nodes that compare rows by keys.

use std::sync::Arc;

use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::functions_aggregate::first_last::first_value_udaf;
use datafusion::logical_expr::utils::grouping_set_to_exprlist;
use datafusion::logical_expr::{
    Aggregate, Distinct, DistinctOn, Expr, LogicalPlan, LogicalPlanBuilder, RecursiveQuery, ident,
    when,
};
use datafusion::optimizer::AnalyzerRule;
use itertools::Itertools;

use super::{CANONICAL, has_intervals, is_raw, make_canonical};
use crate::Result;
use crate::corrections::expressions::{Scope, columns_of, map_keeping_names, rewrite_nodes};

#[derive(Debug)]
pub struct Keys;

impl AnalyzerRule for Keys {
    fn name(&self) -> &str {
        "correct_keys"
    }

    fn analyze(&self, plan: LogicalPlan, options: &ConfigOptions) -> Result<LogicalPlan> {
        rewrite_nodes(plan, |node| with_canonical_keys(node, options))
    }
}

fn with_canonical_keys(node: &LogicalPlan, options: &ConfigOptions) -> Result<Option<LogicalPlan>> {
    let scope = || Scope::of(node, options);
    match node {
        LogicalPlan::Sort(sort) => {
            let mut sort = sort.clone();
            let keys = sort.expr.iter_mut().map(|key| &mut key.expr);
            Ok(make_canonical(keys, &scope()).then_some(LogicalPlan::Sort(sort)))
        }
        LogicalPlan::Join(join) if !join.on.is_empty() => {
            let mut join = join.clone();
            let (left, right): (Vec<_>, Vec<_>) =
                join.on.iter_mut().map(|(left, right)| (left, right)).unzip();
            let has_changed = make_canonical(left, &Scope::over(&join.left, options))
                | make_canonical(right, &Scope::over(&join.right, options));
            Ok(has_changed.then_some(LogicalPlan::Join(join)))
        }
        LogicalPlan::Aggregate(aggregate) => of_aggregate(aggregate, &scope()),
        LogicalPlan::Distinct(Distinct::All(rows)) => {
            of_aggregate(&Aggregate::try_new(rows.clone(), columns_of(rows), vec![])?, &scope())
        }
        LogicalPlan::Distinct(Distinct::On(first)) => of_distinct_on(first, &scope()),
        LogicalPlan::Window(_) => of_window(node, &scope()),
        LogicalPlan::RecursiveQuery(query) if query.is_distinct => {
            let mut query: RecursiveQuery = query.clone();
            let has_changed = of_all_floats(&mut query.static_term, options)?
                | of_all_floats(&mut query.recursive_term, options)?;
            Ok(has_changed.then_some(LogicalPlan::RecursiveQuery(query)))
        }
        _ => Ok(None),
    }
}

/// The canonical form of `value`, under the name of `value`.
fn in_its_place(value: &Expr) -> Expr {
    let (table, name) = value.qualified_name();
    CANONICAL.call(vec![value.clone().unalias()]).alias_qualified(table, name)
}

fn of_all_floats(rows: &mut Arc<LogicalPlan>, options: &ConfigOptions) -> Result<bool> {
    let (scope, mut columns) = (Scope::over(rows, options), columns_of(rows));
    for (column, field) in columns.iter_mut().zip(rows.schema().fields()) {
        if is_raw(column, &scope) && !has_intervals(field.data_type()) {
            *column = in_its_place(column);
        }
    }
    let has_changed = columns != columns_of(rows);
    if has_changed {
        *rows = LogicalPlanBuilder::from(rows.clone()).project(columns)?.build()?.into();
    }
    Ok(has_changed)
}

/// A group shows a key of floats in its canonical form, and one of intervals as its first row has it.
fn of_aggregate(aggregate: &Aggregate, scope: &Scope) -> Result<Option<LogicalPlan>> {
    let keys = grouping_set_to_exprlist(&aggregate.group_expr)?;
    if !keys.iter().any(|key| is_raw(key, scope)) {
        return Ok(None);
    }
    let replace = |key: Expr| {
        Ok(if is_raw(&key, scope) {
            Transformed::yes(in_its_place(&key))
        } else {
            Transformed::no(key)
        })
    };
    let groups = aggregate.group_expr.iter().cloned().map(|key| match key {
        Expr::GroupingSet(_) => Ok(key.map_children(replace)?.data),
        _ => Ok(replace(key)?.data),
    });
    let groups = groups.collect::<Result<_>>()?;

    let mut calls = aggregate.aggr_expr.clone();
    let mut outputs = Vec::from_iter(aggregate.schema.iter().map(Expr::from));
    for (key, output) in keys.into_iter().zip(&mut outputs) {
        if is_raw(key, scope) && has_intervals(&scope.type_of(key)?) {
            let (first, (table, name)) = (format!("__first_{}", calls.len()), key.qualified_name());
            calls.push(first_value_udaf().call(vec![key.clone().unalias()]).alias(&first));
            // The key is NULL in a grouping set that lacks it.
            let shown = when(output.clone().is_not_null(), ident(first)).end()?;
            *output = shown.alias_qualified(table, name);
        }
    }
    let has_more_calls = calls.len() > aggregate.aggr_expr.len();
    let grouped =
        LogicalPlan::Aggregate(Aggregate::try_new(aggregate.input.clone(), groups, calls)?);
    if has_more_calls {
        return LogicalPlanBuilder::from(grouped).project(outputs)?.build().map(Some);
    }
    Ok(Some(grouped))
}

/// Keys that a projection computes, for nodes in which DataFusion can lose track of the order of one that is
/// not a column. It does for a canonical form, and for a time plus an interval.
#[derive(Default)]
struct KeyColumns(Vec<Expr>);

impl KeyColumns {
    const PREFIX: &str = "__canonical_";

    fn replace<'a>(&mut self, keys: impl Iterator<Item = &'a mut Expr>, scope: &Scope) {
        let is_done =
            |key: &Expr| key.try_as_col().is_some_and(|own| own.name.starts_with(Self::PREFIX));
        let is_moved_time = |key: &Expr| {
            matches!(key, Expr::BinaryExpr(_))
                && scope.type_of(key).is_ok_and(|own| own.is_temporal())
        };
        for key in keys.filter(|key| !is_done(key) && (is_raw(key, scope) || is_moved_time(key))) {
            let name = format!("{}{key}", Self::PREFIX);
            let mut value = std::mem::replace(key, ident(&name));
            make_canonical([&mut value], scope);
            self.0.push(value.alias(name));
        }
    }

    /// `rows` with these columns too, if there are any.
    fn added_to(self, rows: &LogicalPlan) -> Result<Option<LogicalPlanBuilder>> {
        if self.0.is_empty() {
            return Ok(None);
        }
        let columns = columns_of(rows).into_iter().chain(self.0.into_iter().unique());
        LogicalPlanBuilder::from(rows.clone()).project(columns).map(Some)
    }
}

fn of_distinct_on(first: &DistinctOn, scope: &Scope) -> Result<Option<LogicalPlan>> {
    let (mut first, mut columns) = (first.clone(), KeyColumns::default());
    let order = first.sort_expr.iter_mut().flatten().map(|key| &mut key.expr);
    columns.replace(first.on_expr.iter_mut().chain(order), scope);
    let Some(input) = columns.added_to(&first.input)? else { return Ok(None) };
    first.input = input.build()?.into();
    Ok(Some(LogicalPlan::Distinct(Distinct::On(first))))
}

fn of_window(window: &LogicalPlan, scope: &Scope) -> Result<Option<LogicalPlan>> {
    let mut columns = KeyColumns::default();
    let mut replace_keys = |expr: Expr| {
        let Expr::WindowFunction(mut call) = expr else { return Ok(Transformed::no(expr)) };
        let order = call.params.order_by.iter_mut().map(|key| &mut key.expr);
        columns.replace(call.params.partition_by.iter_mut().chain(order), scope);
        Ok(Transformed::yes(Expr::WindowFunction(call)))
    };
    let keyed = map_keeping_names(window.clone(), |expr| expr.transform_up(&mut replace_keys))?;
    let Some(input) = columns.added_to(scope.inputs[0])? else { return Ok(None) };
    input.window(keyed.expressions())?.project(columns_of(window))?.build().map(Some)
}
