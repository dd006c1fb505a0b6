//! `t UNPIVOT (value FOR name IN (a, b))` is a union, with a branch for each of those columns.

use std::collections::HashSet;
use std::sync::Arc;

use datafusion::common::plan_err;
use datafusion::logical_expr::expr_rewriter::normalize_col;
use datafusion::logical_expr::planner::RelationPlannerContext;
use datafusion::logical_expr::utils::conjunction;
use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder, Union, ident, lit};
use datafusion::optimizer::analyzer::type_coercion::TypeCoercionRewriter;
use itertools::{Itertools, chain};
use sqlparser::ast::{self, ExprWithAlias, Ident, NullInclusion};

use super::pivot::parts;
use crate::Result;
use crate::corrections::expressions::columns_of;

pub struct Unpivot {
    /// The name of the column of values, or several in brackets.
    pub value: ast::Expr,
    pub name: Ident,
    pub columns: Vec<ExprWithAlias>,
    pub null_inclusion: Option<NullInclusion>,
}

impl Unpivot {
    pub fn plan(
        self,
        rows: LogicalPlan,
        context: &mut dyn RelationPlannerContext,
    ) -> Result<LogicalPlan> {
        let name_of = |value: &ast::Expr| match value {
            ast::Expr::Identifier(name) => Ok(context.normalize_ident(name.clone())),
            other => plan_err!("UNPIVOT takes a name for its values, not {other}"),
        };
        let names: Vec<_> = parts(&self.value).iter().map(name_of).try_collect()?;
        let mut sources = Vec::new();
        for ExprWithAlias { expr, alias } in &self.columns {
            let plan = |part: &ast::Expr| {
                normalize_col(context.sql_to_expr(part.clone(), rows.schema())?, &rows)
            };
            let values: Vec<_> = parts(expr).iter().map(plan).try_collect()?;
            if values.len() != names.len() {
                return plan_err!(
                    "UNPIVOT needs a column for each of {}, and has {expr}",
                    self.value
                );
            }
            let columns = || values.iter().flat_map(Expr::column_refs).map(|it| &it.name).join("_");
            sources.push((alias.as_ref().map_or_else(columns, |it| it.value.clone()), values));
        }

        let used = sources.iter().flat_map(|(_, values)| values).flat_map(Expr::column_refs);
        let (used, mut kept) = (HashSet::from_iter(used), columns_of(&rows));
        kept.retain(|column| column.column_refs().is_disjoint(&used));
        let label = context.normalize_ident(self.name);
        let branch = |(source, values): (String, Vec<Expr>)| {
            let values = values.into_iter().zip(&names).map(|(value, name)| value.alias(name));
            let columns = chain![kept.clone(), [lit(source).alias(&label)], values];
            LogicalPlanBuilder::from(rows.clone()).project(columns)?.build().map(Arc::new)
        };
        let mut branches: Vec<_> = sources.into_iter().map(branch).try_collect()?;
        let all = match branches.len() {
            1 => Arc::unwrap_or_clone(branches.remove(0)),
            _ => TypeCoercionRewriter::coerce_union(Union::try_new_with_loose_types(branches)?)?,
        };
        match conjunction(names.iter().map(|name| ident(name).is_not_null())) {
            Some(has_values) if self.null_inclusion != Some(NullInclusion::IncludeNulls) => {
                LogicalPlanBuilder::from(all).filter(has_values)?.build()
            }
            _ => Ok(all),
        }
    }
}
