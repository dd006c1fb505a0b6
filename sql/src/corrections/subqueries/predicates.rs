//! What `EXISTS`, `IN`, `ANY`, `ALL` and a scalar subquery are, in terms of joins and aggregates.

use std::sync::{Arc, LazyLock};

use datafusion::arrow::array::AsArray;
use datafusion::arrow::compute;
use datafusion::arrow::datatypes::Int64Type;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{JoinType, ScalarValue, exec_err, internal_err, not_impl_err};
use datafusion::functions_aggregate::expr_fn::{bool_or, count, max, min};
use datafusion::logical_expr::expr::{Exists, InList, InSubquery, SetComparison, SetQuantifier};
use datafusion::logical_expr::{
    BinaryExpr, Distinct, Expr, ExprSchemable, FetchType, LogicalPlan, LogicalPlanBuilder,
    Operator, SkipType, binary_expr, ident, lit, scalar_subquery, when,
};
use lanesql_engine::own::{Nulls, OwnScalar};

use super::correlation::has_outer_references;
use super::outer::{Outer, Peeled};
use crate::Result;
use crate::corrections::expressions::{Function, columns_of};

/// Gives a count of rows back, unless it is more than one.
pub static SINGLE_ROW: Function = LazyLock::new(|| {
    OwnScalar::udf("single_row", 0, Nulls::Strict, |call| {
        let counts = call.args[0].to_array(call.number_rows)?;
        if compute::max(counts.as_primitive::<Int64Type>()) > Some(1) {
            return exec_err!("Scalar subquery returned more than one row");
        }
        Ok(call.args[0].clone())
    })
});

pub fn needs_unnesting(expr: &Expr) -> bool {
    match expr {
        Expr::Exists(_) | Expr::InSubquery(_) | Expr::SetComparison(_) => true,
        Expr::ScalarSubquery(query) => {
            !query.outer_ref_columns.is_empty() || has_outer_references(&query.subquery)
        }
        // DataFusion's simplifier would make `IN (subquery)` of it.
        Expr::InList(InList { list, .. }) => matches!(list[..], [Expr::ScalarSubquery(_)]),
        _ => false,
    }
}

/// `value op ANY (query)` or, with no comparison, `EXISTS (query)`.
struct Test {
    query: LogicalPlan,
    comparison: Option<(Expr, Operator)>,
    is_negated: bool,
}

impl Test {
    fn of(expr: &Expr) -> Result<Option<Self>> {
        let (query, comparison, is_negated) = match expr {
            Expr::Not(inner) => {
                return Ok(
                    Self::of(inner)?.map(|test| Self { is_negated: !test.is_negated, ..test })
                );
            }
            Expr::Exists(Exists { subquery, negated }) => (subquery, None, *negated),
            Expr::InSubquery(InSubquery { expr, subquery, negated }) => {
                (subquery, Some((expr, Operator::Eq)), *negated)
            }
            Expr::SetComparison(SetComparison { expr, subquery, op, quantifier }) => {
                match (quantifier, op.negate()) {
                    (SetQuantifier::Any, Some(_)) => (subquery, Some((expr, *op)), false),
                    (SetQuantifier::All, Some(opposite)) => {
                        (subquery, Some((expr, opposite)), true)
                    }
                    (_, None) => return not_impl_err!("{op} cannot go with ANY or ALL"),
                }
            }
            _ => return Ok(None),
        };
        let comparison = comparison.map(|(value, op)| (Expr::clone(value), op));
        let query = without_idle_operators(&query.subquery, comparison.is_some())?.clone();
        Ok(Some(Self { query, comparison, is_negated }))
    }

    /// The query's own value.
    fn item(&self) -> Expr {
        columns_of(&self.query).remove(0)
    }

    /// The query of one aggregate over all its rows.
    fn aggregate(&self, call: Expr) -> Result<LogicalPlan> {
        LogicalPlanBuilder::from(self.query.clone()).aggregate(Vec::<Expr>::new(), [call])?.build()
    }
}

/// `query` without what at its top cannot change the test: repeats, and a limit if only a row is wanted.
fn without_idle_operators(query: &LogicalPlan, compares: bool) -> Result<&LogicalPlan> {
    let input = match query {
        LogicalPlan::Distinct(Distinct::All(input)) => input,
        LogicalPlan::Limit(limit) if !compares => {
            match (limit.get_skip_type()?, limit.get_fetch_type()?) {
                (SkipType::Literal(0), FetchType::Literal(None | Some(1..))) => &limit.input,
                _ => return Ok(query),
            }
        }
        _ => return Ok(query),
    };
    without_idle_operators(input, compares)
}

impl Outer<'_> {
    /// Drops the rows for which `condition` is not true, as far as a join can. The rest of it is returned.
    pub fn keep_where(&mut self, condition: Expr) -> Result<Option<Expr>> {
        let Some(test) = self.test(&condition)? else { return self.condition(condition).map(Some) };
        let value = match &test.comparison {
            None if has_outer_references(&test.query) => None,
            Some((value, Operator::Eq)) => Some(value),
            _ => return self.outcome(&test, true).map(Some),
        };
        if !test.is_negated {
            return self.match_rows(&test.query, value.cloned(), JoinType::LeftSemi).map(|()| None);
        }
        if let Some(value) = value
            && self.may_be_unknown(&test, value)?
            && self.keep_not_in(&test.query, value)?
        {
            return Ok(None);
        }
        self.match_rows(&test.query, value.cloned(), JoinType::LeftAnti)?;
        Ok(self.has_unknowns(&test)?.map(|has_unknowns| !has_unknowns))
    }

    /// `expr` without subqueries, where all that matters is whether it is true.
    fn condition(&mut self, expr: Expr) -> Result<Expr> {
        if let Expr::BinaryExpr(BinaryExpr {
            left,
            op: op @ (Operator::And | Operator::Or),
            right,
        }) = expr
        {
            return Ok(binary_expr(self.condition(*left)?, op, self.condition(*right)?));
        }
        match self.test(&expr)? {
            Some(test) => self.outcome(&test, true),
            None => self.value(expr),
        }
    }

    fn value(&mut self, expr: Expr) -> Result<Expr> {
        let replace = |part: Expr| {
            if needs_unnesting(&part) {
                self.value_of(part).map(Transformed::yes)
            } else {
                Ok(Transformed::no(part))
            }
        };
        Ok(expr.transform_up(replace)?.data)
    }

    /// What stands for an expression that [needs unnesting](needs_unnesting), and whose operands do not.
    pub fn value_of(&mut self, expr: Expr) -> Result<Expr> {
        match (Test::of(&expr)?, expr) {
            (Some(test), _) => self.outcome(&test, false),
            (_, Expr::ScalarSubquery(query)) => self.scalar(&query.subquery),
            (_, Expr::InList(InList { expr, mut list, negated })) => Ok(binary_expr(
                *expr,
                if negated { Operator::NotEq } else { Operator::Eq },
                list.remove(0),
            )),
            (_, other) => Ok(other),
        }
    }

    /// The test that `expr` is, with no subquery left in the value that it compares.
    fn test(&mut self, expr: &Expr) -> Result<Option<Test>> {
        let Some(mut test) = Test::of(expr)? else { return Ok(None) };
        if let Some((value, _)) = &mut test.comparison {
            *value = self.value(std::mem::take(value))?;
        }
        Ok(Some(test))
    }

    /// If it `is_condition`, false may stand for NULL.
    fn outcome(&mut self, test: &Test, is_condition: bool) -> Result<Expr> {
        let mut holds = self.is_true_for_a_row(test)?;
        if (test.is_negated || !is_condition)
            && let Some(has_unknowns) = self.has_unknowns(test)?
        {
            holds = holds.or(has_unknowns.and(lit(ScalarValue::Boolean(None))));
        }
        Ok(if test.is_negated { !holds } else { holds })
    }

    /// It is never NULL.
    fn is_true_for_a_row(&mut self, test: &Test) -> Result<Expr> {
        let Some((value, op)) = &test.comparison else {
            if has_outer_references(&test.query) {
                return self.mark(&test.query, None);
            }
            let first = LogicalPlanBuilder::from(test.query.clone()).limit(0, Some(1))?;
            return Ok(self
                .scalar(&first.aggregate(Vec::<Expr>::new(), [count(lit(1_i64))])?.build()?)?
                .gt(lit(0_i64)));
        };
        // If any item passes an inequality, then the least or the greatest does.
        let mut against = |extreme: fn(Expr) -> Expr| {
            let extreme = self.scalar(&test.aggregate(extreme(test.item()))?)?;
            let extreme =
                extreme.cast_to(&value.get_type(self.plan().schema())?, self.plan().schema())?;
            Result::<_>::Ok(binary_expr(value.clone(), *op, extreme).is_true())
        };
        match op {
            Operator::Eq => self.mark(&test.query, Some(value.clone())),
            Operator::Gt | Operator::GtEq => against(min),
            Operator::Lt | Operator::LtEq => against(max),
            Operator::NotEq => Ok(against(min)?.or(against(max)?)),
            _ => not_impl_err!("{op} cannot go with ANY or ALL"),
        }
    }

    fn may_be_unknown(&self, test: &Test, value: &Expr) -> Result<bool> {
        Ok(value.nullable(self.plan().schema())? || test.query.schema().field(0).is_nullable())
    }

    /// Whether the comparison is NULL for some row of the query. None if it cannot be.
    fn has_unknowns(&mut self, test: &Test) -> Result<Option<Expr>> {
        let Some((value, _)) = &test.comparison else { return Ok(None) };
        if !self.may_be_unknown(test, value)? {
            return Ok(None);
        }
        // This is NULL if the query has no rows.
        let has_null = self.scalar(&test.aggregate(bool_or(test.item().is_null()))?)?;
        Ok(Some(has_null.clone().is_not_null().and(has_null.or(value.clone().is_null()))))
    }

    fn scalar(&mut self, query: &LogicalPlan) -> Result<Expr> {
        if !has_outer_references(query) {
            return Ok(scalar_subquery(Arc::new(query.clone())));
        }
        let peeled = self.peel(query)?;
        if let Some([value]) = peeled.lone_row() {
            return self.resolved(value.clone());
        }
        if let LogicalPlan::Aggregate(aggregate) = &peeled.core
            && aggregate.group_expr.is_empty()
        {
            return self.aggregated(&peeled, aggregate);
        }
        // The least of one value is that value.
        let item = columns_of(query).remove(0);
        let calls = [min(item).alias("value"), count(lit(1_i64)).alias("rows")];
        let counted = LogicalPlanBuilder::from(query.clone())
            .aggregate(Vec::<Expr>::new(), calls)?
            .build()?;
        let value =
            ident("value").cast_to(query.schema().field(0).data_type(), counted.schema())?;
        let outputs = vec![when(SINGLE_ROW.call(vec![ident("rows")]).eq(lit(1_i64)), value).end()?];
        let LogicalPlan::Aggregate(aggregate) = &counted else {
            return internal_err!("an aggregate has become something else");
        };
        self.aggregated(
            &Peeled { core: counted.clone(), outputs, conditions: Vec::new() },
            aggregate,
        )
    }
}
