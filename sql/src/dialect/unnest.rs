//! `FROM t, unnest(t.items) AS u(item)`. DataFusion would make a correlated subquery of it, and so join by the
//! lists themselves. Here the left side's rows are unnested where they are.

use std::ops::ControlFlow;

use datafusion::arrow::datatypes::DataType;
use datafusion::common::{
    Column, NullHandling, TableReference, UnnestOptions, internal_err, plan_err,
};
use datafusion::functions::expr_fn::greatest;
use datafusion::functions_nested::expr_fn::{array_length, gen_series};
use datafusion::logical_expr::planner::RelationPlannerContext;
use datafusion::logical_expr::{
    Expr, ExprSchemable, LogicalPlan, LogicalPlanBuilder, cast, ident, lit,
};
use itertools::{Itertools, chain};
use sqlparser::ast::{
    self, FunctionArg, FunctionArgExpr, Join, JoinConstraint, JoinOperator, TableFactor, Value,
    visit_expressions,
};

use crate::Result;
use crate::corrections::expressions::columns_of;

/// `LATERAL unnest(...)` is the same as `unnest(...)`, but sqlparser takes it for another function.
pub fn drop_lateral(table: &mut TableFactor) {
    let TableFactor::Function { name, args, with_ordinality, alias, .. } = table else { return };
    let value = |argument: &FunctionArg| match argument {
        FunctionArg::Unnamed(FunctionArgExpr::Expr(value)) => Some(value.clone()),
        _ => None,
    };
    if name.to_string().eq_ignore_ascii_case("unnest")
        && let Some(array_exprs) = args.iter().map(value).collect()
    {
        *table = TableFactor::UNNEST {
            alias: alias.take(),
            array_exprs,
            with_offset: false,
            with_offset_alias: None,
            with_ordinality: *with_ordinality,
        };
    }
}

/// Whether it is an `unnest` of more than constants.
pub fn uses_columns(table: &TableFactor) -> bool {
    let TableFactor::UNNEST { array_exprs, with_offset: false, .. } = table else { return false };
    let found = visit_expressions(array_exprs, |part| match part {
        ast::Expr::Identifier(_) | ast::Expr::CompoundIdentifier(_) => ControlFlow::Break(()),
        _ => ControlFlow::Continue(()),
    });
    found.is_break()
}

pub fn is_lateral(join: &Join) -> bool {
    uses_columns(&join.relation) && kind(&join.join_operator).is_some()
}

/// What the join makes of an empty list, and its condition. None for a join that is left to DataFusion.
fn kind(operator: &JoinOperator) -> Option<(NullHandling, Option<&ast::Expr>)> {
    use JoinOperator::*;
    match operator {
        CrossJoin(JoinConstraint::None) => Some((NullHandling::Drop, None)),
        Join(JoinConstraint::On(condition)) | Inner(JoinConstraint::On(condition)) => {
            Some((NullHandling::Drop, Some(condition)))
        }
        Left(JoinConstraint::On(ast::Expr::Value(condition)))
        | LeftOuter(JoinConstraint::On(ast::Expr::Value(condition)))
            if condition.value == Value::Boolean(true) =>
        {
            Some((NullHandling::PreserveAndExpandEmpty, None))
        }
        _ => None,
    }
}

pub fn plan(
    left: LogicalPlan,
    join: Join,
    context: &mut dyn RelationPlannerContext,
) -> Result<LogicalPlan> {
    let (TableFactor::UNNEST { alias, array_exprs, with_ordinality, .. }, Some((nulls, condition))) =
        (join.relation, kind(&join.join_operator))
    else {
        return internal_err!("a join with unnest has become something else");
    };
    let mut lists = Vec::new();
    for written in array_exprs {
        let list = context.sql_to_expr(written.clone(), left.schema())?;
        match list.get_type(left.schema())? {
            DataType::List(_) | DataType::LargeList(_) | DataType::FixedSizeList(..) => {
                lists.push(list)
            }
            other => return plan_err!("unnest in FROM takes lists, and {written} is {other}"),
        }
    }

    // As in DuckDB, a column that is given no name has the table's.
    let table =
        alias.as_ref().map_or("unnest".to_owned(), |it| context.normalize_ident(it.name.clone()));
    let numbered = |n| if n == 0 { table.clone() } else { format!("{table}_{n}") };
    let mut names = (0..lists.len()).map(numbered).collect_vec();
    if with_ordinality {
        let lengths = lists.iter().map(|list| cast(array_length(list.clone()), DataType::Int64));
        lists.push(gen_series(lit(1_i64), greatest(lengths.collect()), lit(1_i64)));
        names.push("ordinality".to_owned());
    }
    let given = alias.map(|alias| alias.columns).unwrap_or_default();
    if given.len() > names.len() {
        return plan_err!("{table} has {} names for {} columns", given.len(), names.len());
    }
    for (name, given) in names.iter_mut().zip(given) {
        *name = context.normalize_ident(given.name);
    }

    let (kept, table) = (columns_of(&left), TableReference::bare(table));
    let inner = (0..lists.len()).map(|n| format!("__unnest_{n}")).collect_vec();
    let lists = lists.into_iter().zip(&inner).map(|(list, inner)| list.alias(inner));
    let elements = inner.iter().zip(names);
    let elements =
        elements.map(|(inner, name)| ident(inner).alias_qualified(Some(table.clone()), name));
    let options = UnnestOptions::new().with_null_handling(nulls);
    let rows = LogicalPlanBuilder::from(left)
        .project(chain![kept.clone(), lists])?
        .unnest_columns_with_options(inner.iter().map(Column::from_name).collect(), options)?
        .project(chain![kept, elements])?;
    let Some(condition) = condition else { return rows.build() };
    let condition: Expr = context.sql_to_expr(condition.clone(), rows.schema())?;
    rows.filter(condition)?.build()
}
