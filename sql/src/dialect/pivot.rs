//! `t PIVOT (sum(x) FOR key IN ('a', 'b'))` groups by the other columns, with a filtered aggregate for each value.

use std::collections::HashSet;

use datafusion::common::{not_impl_err, plan_err};
use datafusion::logical_expr::expr_rewriter::normalize_col;
use datafusion::logical_expr::planner::RelationPlannerContext;
use datafusion::logical_expr::utils::find_aggregate_exprs;
use datafusion::logical_expr::{LogicalPlan, LogicalPlanBuilder};
use itertools::{Itertools, chain, iproduct};
use sqlparser::ast::{BinaryOperator, Expr, ExprWithAlias, PivotValueSource, Value};
use sqlparser::tokenizer::Token;

use super::tokens::{Edit, Words};
use crate::Result;
use crate::ast::binary;
use crate::corrections::expressions::columns_of;

/// sqlparser has no place for a `GROUP BY` in the brackets, so the keys take that of `DEFAULT ON NULL`.
pub fn respell(words: &Words, at: usize) -> Result<Vec<Edit>> {
    if !words.is(at, &["PIVOT", "UNPIVOT"]) {
        return Ok(Vec::new());
    }
    if words.starts_query(at) && (at == 0 || words.level_from(at).any(|it| words.is(it, &["ON"]))) {
        return not_impl_err!(
            "PIVOT and UNPIVOT are supported only after a table, as in FROM t PIVOT (sum(x) FOR key IN ('a', 'b'))"
        );
    }
    if !words.has(at + 1, &Token::LParen) {
        return Ok(Vec::new());
    }
    let clause = |first, second| {
        words.level_from(at + 2).find(|it| words.is(*it, &[first]) && words.is(it + 1, &[second]))
    };
    if clause("DEFAULT", "ON").is_some() {
        return not_impl_err!("DEFAULT ON NULL is not supported");
    }
    let Some(keys) = clause("GROUP", "BY") else { return Ok(Vec::new()) };
    let end = words.end_of_level(keys);
    Ok(vec![(keys..keys + 2, "DEFAULT ON NULL ((".to_owned()), (end..end, "))".to_owned())])
}

/// The parts of `(a, b)`, or the one of anything else.
pub fn parts(expr: &Expr) -> &[Expr] {
    match expr {
        Expr::Tuple(parts) => parts,
        Expr::Nested(only) => std::slice::from_ref(only),
        only => std::slice::from_ref(only),
    }
}

pub struct Pivot {
    aggregates: Vec<ExprWithAlias>,
    /// What follows `FOR`.
    pivots: Vec<Expr>,
    values: Vec<ExprWithAlias>,
    keys: Option<Expr>,
}

impl Pivot {
    pub fn new(
        aggregates: Vec<ExprWithAlias>,
        pivots: Vec<Expr>,
        values: PivotValueSource,
        keys: Option<Expr>,
    ) -> Result<Self> {
        let PivotValueSource::List(values) = values else {
            return plan_err!("PIVOT needs its values written out, as in IN ('a', 'b')");
        };
        Ok(Self { aggregates, pivots, values, keys })
    }

    pub fn plan(
        &self,
        rows: LogicalPlan,
        context: &mut dyn RelationPlannerContext,
    ) -> Result<LogicalPlan> {
        let mut outputs = Vec::new();
        for (value, aggregate) in iproduct!(&self.values, &self.aggregates) {
            let call = context.sql_to_expr(self.filtered(aggregate, value)?, rows.schema())?;
            if find_aggregate_exprs([&call]).is_empty() {
                return plan_err!("PIVOT takes aggregates, and {} is none", aggregate.expr);
            }
            outputs.push(normalize_col(call, &rows)?.alias(self.name(aggregate, value, context)));
        }
        let keys = match &self.keys {
            Some(keys) => {
                let plan = |key: &Expr| context.sql_to_expr(key.clone(), rows.schema());
                parts(keys).iter().map(plan).try_collect()?
            }
            None => {
                let used = HashSet::<_>::from_iter(outputs.iter().flat_map(|it| it.column_refs()));
                let mut others = columns_of(&rows);
                others.retain(|column| column.column_refs().is_disjoint(&used));
                others
            }
        };
        LogicalPlanBuilder::from(rows)
            .aggregate(keys.clone(), find_aggregate_exprs(&outputs))?
            .project(chain![keys, outputs])?
            .build()
    }

    /// The aggregate of just the rows that have `value`.
    fn filtered(&self, aggregate: &ExprWithAlias, value: &ExprWithAlias) -> Result<Expr> {
        let (Expr::Function(mut call), values) = (aggregate.expr.clone(), parts(&value.expr))
        else {
            return plan_err!("PIVOT takes aggregates, and {} is none", aggregate.expr);
        };
        if values.len() != self.pivots.len() {
            let pivots = self.pivots.iter().join(", ");
            return plan_err!("PIVOT needs a value for each of {pivots}, and has {}", value.expr);
        }
        let conditions =
            self.pivots.iter().zip(values).map(|(pivot, value)| match constant(value) {
                Value::Null => Expr::IsNull(Box::new(pivot.clone())),
                constant if matches!(value, Expr::Identifier(_)) => {
                    binary(pivot.clone(), &BinaryOperator::Eq, Expr::value(constant))
                }
                _ => binary(pivot.clone(), &BinaryOperator::Eq, value.clone()),
            });
        if call.over.is_some() {
            return plan_err!("PIVOT takes no window function");
        }
        let conditions = chain![call.filter.take().map(|own| *own), conditions];
        call.filter =
            conditions.reduce(|all, next| binary(all, &BinaryOperator::And, next)).map(Box::new);
        Ok(Expr::Function(call))
    }

    /// The value's name, and then the aggregate's if it has one or there are several.
    fn name(
        &self,
        aggregate: &ExprWithAlias,
        value: &ExprWithAlias,
        context: &dyn RelationPlannerContext,
    ) -> String {
        let alias = |it: &ExprWithAlias| it.alias.clone().map(|it| context.normalize_ident(it));
        let text = |part: &Expr| constant(part).into_string().unwrap_or_else(|| part.to_string());
        let first = alias(value).unwrap_or_else(|| parts(&value.expr).iter().map(text).join("_"));
        let written = (self.aggregates.len() > 1).then(|| aggregate.expr.to_string());
        chain![[first], alias(aggregate).or(written)].join("_")
    }
}

/// The literal that stands for a value in its column's name. A bare word is text.
fn constant(value: &Expr) -> Value {
    match value {
        Expr::Value(value) => value.value.clone(),
        Expr::TypedString(typed) => typed.value.value.clone(),
        Expr::Identifier(word) => Value::SingleQuotedString(word.value.clone()),
        other => Value::SingleQuotedString(other.to_string()),
    }
}
