//! One plan that gives a correlated subquery's rows for all the outer rows at once.
//!
//! It is the subquery with more columns at the end, its *keys*, which say which outer rows each of its
//! rows is for. Every operator then works within equal keys: an aggregate groups by them too, a limit
//! counts the rows of each. This is the method of Neumann and Kemper, "Unnesting Arbitrary Queries".
//!
//! The keys come from one of two places. If all that the subquery says of the outer row is `inner =
//! outer`, in one filter, they are those inner values. Otherwise they are a *domain*: the distinct values
//! that the outer query has in the columns which the subquery uses, joined in at the subquery's leaves.

use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{JoinType, NullEquality, ScalarValue, internal_err, not_impl_err};
use datafusion::functions_window::expr_fn::row_number;
use datafusion::logical_expr::utils::{conjunction, split_conjunction};
use datafusion::logical_expr::{
    Aggregate, BinaryExpr, Distinct, Expr, ExprFunctionExt, ExprSchemable, FetchType, Join, Limit,
    LogicalPlan, LogicalPlanBuilder, Operator, SkipType, SortExpr, Union, binary_expr, ident, lit,
    when,
};
use itertools::{Itertools, izip};

use super::correlation::{Correlation, Names};
use super::filtered;
use crate::Result;
use crate::corrections::expressions::{columns_of, has_expr, map_keeping_names};
use crate::corrections::opaque::opaque;

pub struct Decorrelator<'a> {
    correlation: &'a Correlation,
    names: &'a Names,
    /// What each key is in the outer query, as an expression of outer references.
    outer_keys: Vec<Expr>,
    domain: Option<LogicalPlan>,
}

impl<'a> Decorrelator<'a> {
    /// None unless equalities are all of the correlation in `plan`.
    pub fn by_equalities(
        plan: &LogicalPlan,
        correlation: &'a Correlation,
        names: &'a Names,
    ) -> Option<Self> {
        use LogicalPlan::*;
        match plan {
            Filter(filter) if !correlation.in_plan(&filter.input) => {
                let conditions = split_conjunction(&filter.predicate)
                    .into_iter()
                    .filter(|condition| correlation.in_expr(condition));
                let outer_keys = conditions
                    .map(|condition| Some(sides(condition, correlation)?[1].clone()))
                    .collect::<Option<_>>()?;
                Some(Self { correlation, names, outer_keys, domain: None })
            }
            _ if correlation.in_node(plan) => None,
            // It has a row even for a key that no inner row has.
            Aggregate(aggregate) if aggregate.group_expr.is_empty() => None,
            Projection(_) | Filter(_) | SubqueryAlias(_) | Aggregate(_) | Distinct(_) | Sort(_)
            | Limit(_) | Window(_) => Self::by_equalities(plan.inputs()[0], correlation, names),
            _ => None,
        }
    }

    /// `outer` has the rows that ask `plan`.
    pub fn by_domain(
        plan: &LogicalPlan,
        outer: LogicalPlan,
        correlation: &'a Correlation,
        names: &'a Names,
    ) -> Result<Self> {
        let outer_keys = correlation.references(plan)?;
        let values = outer_keys.iter().map(|key| {
            Result::<_>::Ok(correlation.resolved(key.clone())?.alias(names.next("key")))
        });
        let domain = LogicalPlanBuilder::from(outer)
            .project(values.collect::<Result<Vec<_>>>()?)?
            .distinct()?
            .build()?;
        Ok(Self { correlation, names, outer_keys, domain: Some(domain) })
    }

    /// The conditions under which a row of `plan`, which has the keys, is for an outer row.
    pub fn conditions(&self, plan: &LogicalPlan) -> Result<Vec<Expr>> {
        let condition = |(outer, key): (&Expr, Expr)| {
            let outer = self.correlation.resolved(outer.clone())?;
            let matches_null = self.domain.is_some() && outer.nullable(&*self.correlation.0)?;
            Ok(binary_expr(
                outer,
                if matches_null { Operator::IsNotDistinctFrom } else { Operator::Eq },
                key,
            ))
        };
        self.outer_keys.iter().zip(self.keys(plan)).map(condition).collect()
    }

    fn keys(&self, plan: &LogicalPlan) -> Vec<Expr> {
        let mut columns = columns_of(plan);
        columns.split_off(columns.len() - self.outer_keys.len())
    }

    /// `plan` with the keys after its own columns.
    pub fn keyed(&self, plan: &LogicalPlan) -> Result<LogicalPlan> {
        if !self.correlation.in_plan(plan) {
            return LogicalPlanBuilder::from(plan.clone()).cross_join(self.domain()?)?.build();
        }
        match plan {
            LogicalPlan::Filter(filter)
                if self.domain.is_none() && !self.correlation.in_plan(&filter.input) =>
            {
                let conditions = split_conjunction(&filter.predicate).into_iter();
                let (equalities, own): (Vec<_>, Vec<_>) =
                    conditions.partition(|condition| self.correlation.in_expr(condition));
                let inner =
                    equalities.into_iter().filter_map(|equality| sides(equality, self.correlation));
                let keys = inner.map(|[inner, _]| inner.clone().alias(self.names.next("key")));
                with_keys(
                    plan,
                    filtered(LogicalPlan::clone(&filter.input), own.into_iter().cloned())?,
                    keys,
                )
            }
            LogicalPlan::Filter(_)
            | LogicalPlan::SubqueryAlias(_)
            | LogicalPlan::Unnest(_)
            | LogicalPlan::Distinct(Distinct::All(_)) => {
                self.over(plan, self.keyed(plan.inputs()[0])?)?.recompute_schema()
            }
            LogicalPlan::Projection(projection) => {
                self.project(plan, self.keyed(&projection.input)?)
            }
            // Only a limit shows the order of a subquery's rows.
            LogicalPlan::Sort(sort) if sort.fetch.is_none() => self.keyed(&sort.input),
            LogicalPlan::Aggregate(aggregate) if aggregate.group_expr.is_empty() => {
                self.with_empty_groups(plan, aggregate)
            }
            LogicalPlan::Aggregate(_) => self.grouped(plan),
            LogicalPlan::Window(_) => self.partitioned(plan),
            LogicalPlan::Limit(limit) => self.limited(limit, &limit.input),
            LogicalPlan::Join(join) => self.joined(plan, join),
            LogicalPlan::Union(union) => self.united(union),
            LogicalPlan::Distinct(_) => refuse("DISTINCT ON"),
            LogicalPlan::Values(_) => refuse("VALUES"),
            LogicalPlan::RecursiveQuery(_) => refuse("WITH RECURSIVE"),
            other => refuse(&other.display().to_string()),
        }
    }

    /// A copy of the domain, with names of its own.
    fn domain(&self) -> Result<LogicalPlan> {
        let Some(domain) = &self.domain else {
            return internal_err!("a subquery has keys in two places");
        };
        let renamed = columns_of(domain).into_iter().map(|key| key.alias(self.names.next("key")));
        LogicalPlanBuilder::from(domain.clone()).project(renamed)?.build()
    }

    /// `expr` with `keys` in place of its outer references.
    fn bound(&self, expr: Expr, keys: &[Expr]) -> Result<Transformed<Expr>> {
        expr.transform_up(|part| {
            let position =
                self.outer_keys.iter().position(|outer| self.domain.is_some() && *outer == part);
            Ok(position
                .map_or(Transformed::no(part), |position| Transformed::yes(keys[position].clone())))
        })
    }

    /// `node` over an `input` that has the keys. Its schema is yet to be computed.
    fn over(&self, node: &LogicalPlan, input: LogicalPlan) -> Result<LogicalPlan> {
        let keys = self.keys(&input);
        let node = map_keeping_names(node.clone(), |expr| self.bound(expr, &keys))?;
        Ok(node.map_children(|_| Ok(Transformed::yes(input.clone())))?.data)
    }

    fn project(&self, projection: &LogicalPlan, input: LogicalPlan) -> Result<LogicalPlan> {
        let outputs =
            [self.over(projection, input.clone())?.expressions(), self.keys(&input)].concat();
        LogicalPlanBuilder::from(input).project(outputs)?.build()
    }

    /// An aggregate with the keys, which has no row for a key that no inner row has.
    pub fn grouped(&self, plan: &LogicalPlan) -> Result<LogicalPlan> {
        if has_expr(plan, |expr| matches!(expr, Expr::GroupingSet(_))) {
            return refuse("ROLLUP, CUBE or GROUPING SETS");
        }
        // By SQL's rules such a call belongs to the outer query.
        if has_expr(plan, |expr| {
            matches!(expr, Expr::AggregateFunction(_))
                && expr.contains_outer()
                && !expr.any_column_refs()
        }) {
            return refuse("an aggregate of only the outer query's columns");
        }
        let input = self.keyed(plan.inputs()[0])?;
        let keys = self.keys(&input);
        let LogicalPlan::Aggregate(Aggregate { input, group_expr, aggr_expr, .. }) =
            self.over(plan, input)?
        else {
            return internal_err!("an aggregate has become something else");
        };
        let grouped = Aggregate::try_new(input, [group_expr, keys.clone()].concat(), aggr_expr)?;
        with_keys(plan, LogicalPlan::Aggregate(grouped), keys)
    }

    fn with_empty_groups(&self, plan: &LogicalPlan, aggregate: &Aggregate) -> Result<LogicalPlan> {
        let (domain, groups) = (self.domain()?, self.grouped(plan)?);
        let (keys, condition) = (self.keys(&domain), self.same_keys(&domain, &groups));
        let results = izip!(&aggregate.aggr_expr, columns_of(plan), plan.schema().iter());
        let results = results.map(|(call, result, (table, field))| {
            Result::<_>::Ok(
                or_of_no_rows(call, result, aggregate)?
                    .alias_qualified(table.cloned(), field.name()),
            )
        });
        let outputs = [results.try_collect()?, keys].concat();
        LogicalPlanBuilder::from(domain)
            .join_on(groups, JoinType::Left, condition)?
            .project(outputs)?
            .build()
    }

    fn same_keys(&self, left: &LogicalPlan, right: &LogicalPlan) -> Vec<Expr> {
        let pairs = self.keys(left).into_iter().zip(self.keys(right));
        pairs.map(|(left, right)| binary_expr(left, Operator::IsNotDistinctFrom, right)).collect()
    }

    fn partitioned(&self, window: &LogicalPlan) -> Result<LogicalPlan> {
        let input = self.keyed(window.inputs()[0])?;
        let keys = self.keys(&input);
        let add_keys = |expr: Expr| match expr {
            Expr::WindowFunction(mut call) => {
                call.params.partition_by.splice(..0, keys.clone());
                Ok(Transformed::yes(Expr::WindowFunction(call)))
            }
            other => Ok(Transformed::no(other)),
        };
        let partitioned =
            map_keeping_names(self.over(window, input)?, |expr| expr.transform_up(add_keys))?;
        with_keys(window, partitioned.recompute_schema()?, keys)
    }

    /// The rows of `plan` that `limit` keeps for each key.
    fn limited(&self, limit: &Limit, plan: &LogicalPlan) -> Result<LogicalPlan> {
        let (input, order): (_, &[SortExpr]) = match plan {
            LogicalPlan::Projection(projection) => {
                return self.project(plan, self.limited(limit, &projection.input)?);
            }
            LogicalPlan::Sort(sort) => (self.keyed(&sort.input)?, &sort.expr),
            _ => (self.keyed(plan)?, &[]),
        };
        let (SkipType::Literal(skip), FetchType::Literal(fetch)) =
            (limit.get_skip_type()?, limit.get_fetch_type()?)
        else {
            return refuse("a LIMIT or OFFSET that is not a plain number");
        };
        let (keys, name) = (self.keys(&input), self.names.next("number"));
        // DataFusion fails on an order that equals a key of the partitions.
        let order = order.iter().map(|key| {
            let value = self.bound(key.expr.clone(), &keys)?.data;
            Result::<_>::Ok(key.with_expr(if self.domain.is_some() {
                opaque(value)
            } else {
                value
            }))
        });
        let number = row_number()
            .partition_by(keys.clone())
            .order_by(order.try_collect()?)
            .build()?
            .alias(&name);
        let last = fetch.map(|fetch| ident(&name).lt_eq(lit(skip.saturating_add(fetch) as u64)));
        let numbered = LogicalPlanBuilder::from(input).window([number])?.build()?;
        with_keys(
            plan,
            filtered(numbered, [ident(&name).gt(lit(skip as u64))].into_iter().chain(last))?,
            keys,
        )
    }

    /// DataFusion's rules expect all inputs to have the same names.
    fn united(&self, union: &Union) -> Result<LogicalPlan> {
        let own = union.schema.fields().iter().map(|field| field.name().clone());
        let names = own.chain(self.outer_keys.iter().map(|_| self.names.next("key"))).collect_vec();
        let inputs = union.inputs.iter().map(|input| {
            let keyed = self.keyed(input)?;
            let columns = columns_of(&keyed).into_iter().zip(&names);
            let named = columns.map(|(column, name)| column.alias(name));
            LogicalPlanBuilder::from(keyed).project(named)?.build().map(Arc::new)
        });
        Ok(LogicalPlan::Union(Union::try_new_with_loose_types(inputs.try_collect()?)?))
    }

    fn joined(&self, plan: &LogicalPlan, join: &Join) -> Result<LogicalPlan> {
        use JoinType::*;
        // A side whose unmatched rows are kept must have them for every key.
        let (is_left_correlated, is_right_correlated) =
            (self.correlation.in_plan(&join.left), self.correlation.in_plan(&join.right));
        let (keys_left, keys_right) = match join.join_type {
            Inner => (is_left_correlated || !is_right_correlated, is_right_correlated),
            Left | LeftSemi | LeftAnti | LeftMark => (true, is_right_correlated),
            Right | RightSemi | RightAnti | RightMark => (is_left_correlated, true),
            Full => (true, true),
        };
        let side = |side: &LogicalPlan, gets_keys| {
            if gets_keys { self.keyed(side) } else { Ok(side.clone()) }
        };
        let (left, right) = (side(&join.left, keys_left)?, side(&join.right, keys_right)?);
        let keeps_right =
            !keys_left || matches!(join.join_type, Right | RightSemi | RightAnti | RightMark);
        let mut keys = self.keys(if keeps_right { &right } else { &left });

        let equals = if join.null_equality == NullEquality::NullEqualsNull {
            Operator::IsNotDistinctFrom
        } else {
            Operator::Eq
        };
        let own = join
            .on
            .iter()
            .map(|(left, right)| binary_expr(left.clone(), equals, right.clone()))
            .chain(join.filter.clone());
        let mut conditions: Vec<_> = own
            .map(|condition| self.bound(condition, &keys).map(|bound| bound.data))
            .try_collect()?;
        if keys_left && keys_right {
            conditions.extend(self.same_keys(&left, &right));
        }
        if join.join_type == Full {
            let either = |(left, right): (Expr, Expr)| {
                Result::<_>::Ok(
                    when(left.clone().is_null(), right)
                        .otherwise(left)?
                        .alias(self.names.next("key")),
                )
            };
            keys = keys.into_iter().zip(self.keys(&right)).map(either).try_collect()?;
        }
        let joined = LogicalPlanBuilder::from(left)
            .join_on(right, join.join_type, conjunction(conditions))?
            .build()?;
        with_keys(plan, joined, keys)
    }
}

/// The inner and the outer side of an equality, if that is what `condition` is.
fn sides<'e>(condition: &'e Expr, correlation: &Correlation) -> Option<[&'e Expr; 2]> {
    let Expr::BinaryExpr(BinaryExpr { left, op: Operator::Eq, right }) = condition else {
        return None;
    };
    let are_sides =
        |[inner, outer]: &[&Expr; 2]| !correlation.in_expr(inner) && !outer.any_column_refs();
    [[&**left, &**right], [&**right, &**left]].into_iter().find(are_sides)
}

/// The columns of `original`, which `plan` has among others, and then `keys`.
fn with_keys(
    original: &LogicalPlan,
    plan: LogicalPlan,
    keys: impl IntoIterator<Item = Expr>,
) -> Result<LogicalPlan> {
    LogicalPlanBuilder::from(plan).project(columns_of(original).into_iter().chain(keys))?.build()
}

/// The `result` of one of the aggregate's calls after an outer join, where NULL may mean that it had no rows.
pub fn or_of_no_rows(call: &Expr, result: Expr, aggregate: &Aggregate) -> Result<Expr> {
    let Expr::AggregateFunction(function) = call.clone().unalias_nested().data else {
        return Ok(result);
    };
    let data_type = call.get_type(aggregate.input.schema())?;
    let of_no_rows = match function.func.name() {
        "approx_distinct" | "regr_count" => ScalarValue::new_zero(&data_type)?,
        _ => function.func.default_value(&data_type)?,
    };
    if of_no_rows.is_null() {
        Ok(result)
    } else {
        when(result.clone().is_not_null(), result).otherwise(lit(of_no_rows))
    }
}

fn refuse(what: &str) -> Result<LogicalPlan> {
    not_impl_err!("{what} is not supported in a subquery that uses the outer query's columns")
}
