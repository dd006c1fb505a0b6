//! A field of a NULL struct is NULL. DataFusion gives whatever lies in the field's own array.

use datafusion::arrow::datatypes::DataType;
use datafusion::common::Column;
use datafusion::common::config::ConfigOptions;
use datafusion::datasource::source_as_provider;
use datafusion::functions::core::expr_fn::get_field;
use datafusion::logical_expr::{
    Case, Expr, ExprSchemable, LogicalPlan, LogicalPlanBuilder, Unnest, when,
};
use datafusion::optimizer::AnalyzerRule;
use lanesql_files::FileTable;

use super::expressions::{Scope, rewrite_nodes, stock_call};
use super::parquet::Listed;
use crate::Result;

/// Turns the `unnest` of a struct into a projection of its fields, which [`null_fields`] then sees.
#[derive(Debug)]
pub struct UnnestedStructs;

impl AnalyzerRule for UnnestedStructs {
    fn name(&self) -> &str {
        "project_unnested_structs"
    }

    fn analyze(&self, plan: LogicalPlan, _: &ConfigOptions) -> Result<LogicalPlan> {
        rewrite_nodes(plan, |node| match node {
            LogicalPlan::Unnest(unnest) if !unnest.struct_type_columns.is_empty() => {
                as_projection(unnest).map(Some)
            }
            _ => Ok(None),
        })
    }
}

fn as_projection(unnest: &Unnest) -> Result<LogicalPlan> {
    let input = unnest.input.schema();
    let is_split = |position| unnest.struct_type_columns.contains(&position);
    let mut lists = unnest.exec_columns.clone();
    lists.retain(|column| !input.maybe_index_of_column(column).is_some_and(is_split));
    let mut rows = LogicalPlanBuilder::from(unnest.input.clone());
    if !lists.is_empty() {
        rows = rows.unnest_columns_with_options(lists, unnest.options.clone())?;
    }
    // An input's columns are side by side in the result, so the first shows where they start.
    let sources = &unnest.dependency_indices;
    let outputs = unnest.schema.iter().zip(sources).enumerate().map(|(at, (output, &source))| {
        match input.field(source).data_type() {
            DataType::Struct(fields) if is_split(source) => {
                let field = &fields[at - sources.partition_point(|&earlier| earlier < source)];
                get_field(input.qualified_field(source).into(), field.name().as_str())
                    .alias(output.1.name())
            }
            _ => output.into(),
        }
    });
    rows.project(outputs)?.build()
}

pub fn null_fields(expr: &Expr, scope: &Scope) -> Result<Option<Expr>> {
    // The guard of an earlier analysis has just been given a second one.
    if let Expr::Case(Case { expr: None, when_then_expr, else_expr: None }) = expr
        && let [(guard, then)] = &when_then_expr[..]
        && let Expr::Case(inner @ Case { expr: None, else_expr: None, .. }) = &**then
        && matches!(&inner.when_then_expr[..], [(same, _)] if same == guard)
    {
        return Ok(Some(Expr::clone(then)));
    }
    let Some(("get_field", [whole, names @ ..])) = stock_call(expr) else { return Ok(None) };
    let Expr::ScalarFunction(call) = expr else { return Ok(None) };
    let (mut value, mut is_guarded) = (whole.clone(), false);
    for name in names {
        let field = call.func.call(vec![value.clone(), name.clone()]);
        value = if hides_values(&value, name, scope)? {
            is_guarded = true;
            when(value.is_not_null(), field).end()?
        } else {
            field
        };
    }
    Ok(is_guarded.then_some(value))
}

/// Whether the field may have values where `whole` is NULL.
///
/// Parquet's reader leaves none in a field that can be NULL itself. Such a field gets no guard, which
/// would have the whole struct read.
fn hides_values(whole: &Expr, name: &Expr, scope: &Scope) -> Result<bool> {
    let DataType::Struct(fields) = scope.type_of(whole)? else { return Ok(false) };
    let field = name.as_literal().and_then(|name| fields.find(name.try_as_str()??));
    let is_nullable = field.is_some_and(|(_, field)| field.is_nullable());
    let is_clean = is_nullable && scope.inputs.iter().any(|input| is_from_parquet(whole, input));
    Ok(whole.nullable(&*scope.schema)? && !is_clean)
}

/// Whether `expr`, over the rows of `plan`, is a column of a Parquet table or a field of one.
fn is_from_parquet(expr: &Expr, plan: &LogicalPlan) -> bool {
    match (expr, stock_call(expr)) {
        (Expr::Column(column), _) => is_parquet_column(column, plan),
        (Expr::Alias(alias), _) => is_from_parquet(&alias.expr, plan),
        (_, Some(("get_field", [whole, ..]))) => is_from_parquet(whole, plan),
        _ => false,
    }
}

fn is_parquet_column(column: &Column, plan: &LogicalPlan) -> bool {
    let Some(position) = plan.schema().maybe_index_of_column(column) else { return false };
    match plan {
        LogicalPlan::TableScan(scan) => source_as_provider(&scan.source).is_ok_and(|table| {
            table.is::<Listed>() || table.downcast_ref().is_some_and(FileTable::is_parquet)
        }),
        LogicalPlan::Projection(projection) => {
            is_from_parquet(&projection.expr[position], &projection.input)
        }
        LogicalPlan::SubqueryAlias(alias) => {
            is_parquet_column(&alias.input.schema().qualified_field(position).into(), &alias.input)
        }
        LogicalPlan::Filter(_)
        | LogicalPlan::Join(_)
        | LogicalPlan::Sort(_)
        | LogicalPlan::Limit(_)
        | LogicalPlan::Window(_) => {
            plan.inputs().into_iter().any(|input| is_parquet_column(column, input))
        }
        _ => false,
    }
}
