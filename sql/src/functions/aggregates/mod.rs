//! DuckDB's aggregates, each rewritten into DataFusion's as its call is planned, with or without `OVER`.

mod call;
pub mod plans;
pub mod tally;

use std::sync::Arc;

use datafusion::arrow::datatypes::DataType;
use datafusion::common::{ScalarValue, plan_err};
use datafusion::functions::expr_fn::{exp, ln};
use datafusion::functions_aggregate::array_agg::array_agg_udaf;
use datafusion::functions_aggregate::average::avg_udaf;
use datafusion::functions_aggregate::count::count_udaf;
use datafusion::functions_aggregate::percentile_cont::percentile_cont_udaf;
use datafusion::functions_aggregate::string_agg::string_agg_udaf;
use datafusion::functions_aggregate::sum::sum_udaf;
use datafusion::functions_aggregate::variance::var_samp_udaf;
use datafusion::functions_nested::expr_fn::{array_slice, make_array};
use datafusion::logical_expr::function::AccumulatorArgs;
use datafusion::logical_expr::planner::{
    ExprPlanner, PlannerResult, RawAggregateExpr, RawWindowExpr,
};
use datafusion::logical_expr::{
    Accumulator, AggregateUDF, AggregateUDFImpl, Expr, Signature, Volatility,
    WindowFunctionDefinition, cast, lit, when,
};
use itertools::Itertools;
use lanesql_engine::own::aggregate_name;

use crate::Result;
use crate::corrections::expressions::stock_call;
use call::{Call, End};

/// The names that are rewritten, and the arguments that each takes.
const NAMES: &[(&str, &str)] = &[
    ("arg_min argmin min_by arg_max argmax max_by", "a value, a key, and perhaps a count"),
    ("arg_min_null arg_max_null", "a value and a key"),
    ("first arbitrary last any_value list mode variance", "one value"),
    ("approx_count_distinct geomean geometric_mean", "one value"),
    ("count_if countif", "one condition"),
    ("group_concat listagg", "a value, and perhaps a separator"),
    ("weighted_avg wavg", "a value and a weight"),
    ("quantile quantile_disc percentile_disc", "a value, and a fraction or a list of them"),
    ("approx_quantile reservoir_quantile", "a value, and a fraction or a list of them"),
];

/// A function for each of those names, by which DataFusion knows it for an aggregate.
pub fn names() -> impl Iterator<Item = Arc<AggregateUDF>> {
    NAMES.iter().flat_map(|(names, takes)| {
        names.split(' ').map(|name| {
            let signature = Signature::variadic_any(Volatility::Immutable);
            Arc::new(Name { name, takes, signature }.into())
        })
    })
}

/// None if DataFusion can compute the call as it is, or its arguments are wrong.
fn rewritten(name: &str, args: &[Expr], call: Call) -> Result<Option<Expr>> {
    let end = if name.contains("max") { End::Last } else { End::First };
    Ok(Some(match (name, args) {
        ("first" | "arbitrary", [value]) => call.value_at(End::First, value)?,
        ("last", [value]) => call.value_at(End::Last, value)?,
        ("any_value", [value]) => call.ignoring_nulls(value).value_at(End::First, value)?,
        ("arg_min" | "argmin" | "min_by" | "arg_max" | "argmax" | "max_by", [value, key]) => {
            call.skipping_null(value).skipping_null(key).value_by_key(end, value, key)?
        }
        ("arg_min_null" | "arg_max_null", [value, key]) => {
            call.skipping_null(key).value_by_key(end, value, key)?
        }
        (
            "arg_min" | "argmin" | "min_by" | "arg_max" | "argmax" | "max_by",
            [value, key, count],
        )
        | ("min" | "max", [value @ key, count]) => {
            if !matches!(count.as_literal(), Some(ScalarValue::Int64(Some(1..)))) {
                return plan_err!("{name} takes a constant count above zero as its last argument");
            }
            let sorted = call.skipping_null(value).skipping_null(key).ordered_by(end, key)?;
            array_slice(
                sorted.of(array_agg_udaf(), [value.clone()]),
                lit(1_i64),
                count.clone(),
                None,
            )
        }
        ("count_if" | "countif", [condition]) => {
            let ones = cast(cast(condition.clone(), DataType::Boolean), DataType::Int64);
            call.of(sum_udaf(), [named(ones)])
        }
        ("approx_count_distinct", [value]) => call.distinct().of(count_udaf(), [value.clone()]),
        ("list", [value]) => call.of(array_agg_udaf(), [value.clone()]),
        ("string_agg" | "group_concat" | "listagg", [value])
        | ("group_concat" | "listagg", [value, _]) => {
            let separator = args.get(1).cloned().unwrap_or(lit(","));
            call.of(string_agg_udaf(), [value.clone(), separator])
        }
        ("variance", [value]) => call.of(var_samp_udaf(), [value.clone()]),
        ("geomean" | "geometric_mean", [value]) => {
            exp(call.of(avg_udaf(), [ln(named(cast(value.clone(), DataType::Float64)))]))
        }
        ("weighted_avg" | "wavg", [value, weight]) => {
            let [value, weight] =
                [value, weight].map(|it| named(cast(it.clone(), DataType::Float64)));
            let call = call.skipping_null(&value);
            call.of(sum_udaf(), [value * weight.clone()]) / call.of(sum_udaf(), [weight])
        }
        ("mode", [value]) => call.unordered(name)?.of(tally::MODE.clone(), [value.clone()]),
        ("quantile" | "quantile_disc" | "percentile_disc", [value, fractions]) => {
            let descends = lit(call.descends());
            let call = call.unordered(name)?;
            for_each(fractions, |fraction| {
                let args =
                    [value.clone(), lit(constant_fraction(name, fraction)?), descends.clone()];
                Ok(call.of(tally::QUANTILE.clone(), args))
            })?
        }
        ("percentile_cont", [_, fraction]) if elements(fraction).is_none() => return Ok(None),
        ("percentile_cont" | "approx_quantile" | "reservoir_quantile", [value, fractions]) => {
            for_each(fractions, |fraction| {
                Ok(call.of(percentile_cont_udaf(), [value.clone(), fraction.clone()]))
            })?
        }
        _ => return Ok(None),
    }))
}

/// DataFusion leaves casts out of an aggregate's name, which could then be that of one of the user's.
fn named(cast: Expr) -> Expr {
    let name = cast.to_string();
    cast.alias(name)
}

/// Those of a list that is written out.
fn elements(list: &Expr) -> Option<&[Expr]> {
    stock_call(list).and_then(|(name, elements)| (name == "make_array").then_some(elements))
}

/// The quantile of a fraction, or the list of those of a list. That too is NULL where there are no values.
fn for_each(fractions: &Expr, quantile: impl Fn(&Expr) -> Result<Expr>) -> Result<Expr> {
    let Some(fractions) = elements(fractions) else { return quantile(fractions) };
    let quantiles: Vec<_> = fractions.iter().map(quantile).try_collect()?;
    let Some(first) = quantiles.first() else { return plan_err!("a list of quantiles is empty") };
    when(first.clone().is_not_null(), make_array(quantiles)).end()
}

fn constant_fraction(name: &str, fraction: &Expr) -> Result<f64> {
    match fraction.as_literal().map(|fraction| fraction.cast_to(&DataType::Float64)) {
        Some(Ok(ScalarValue::Float64(Some(fraction @ 0.0..=1.0)))) => Ok(fraction),
        _ => plan_err!("{name} takes constant fractions from 0 to 1"),
    }
}

/// What a call becomes, under the name that it would have had.
fn plan(function: &Arc<AggregateUDF>, args: &[Expr], call: Call) -> Result<Option<Expr>> {
    // DataFusion refuses these too, but only once each rewrite has doubled those inside it.
    if args.iter().any(|argument| call.would_nest(argument)) {
        return plan_err!(
            "{} cannot take an aggregate or a window function; use a subquery",
            function.name()
        );
    }
    let own = function.inner().downcast_ref::<Name>();
    match (rewritten(function.name(), args, call.clone())?, own) {
        (Some(rewritten), _) => {
            let written = call.of(function.clone(), args.to_vec());
            Ok(Some(rewritten.alias(written.schema_name().to_string())))
        }
        (None, Some(Name { name, takes, .. })) => plan_err!("{name} takes {takes}"),
        (None, None) => Ok(None),
    }
}

/// A function of the user's own keeps its meaning, whatever its name.
fn may_be_rewritten(function: &AggregateUDF, args: &[Expr]) -> bool {
    let has_further_form = matches!(
        (function.name(), args.len()),
        ("min" | "max" | "percentile_cont", 2) | ("string_agg", 1)
    );
    function.inner().is::<Name>() || has_further_form && aggregate_name(function).is_ok()
}

#[derive(Debug)]
pub struct Rewrites;

impl ExprPlanner for Rewrites {
    fn plan_aggregate(&self, raw: RawAggregateExpr) -> Result<PlannerResult<RawAggregateExpr>> {
        if may_be_rewritten(&raw.func, &raw.args)
            && let Some(planned) = plan(&raw.func, &raw.args, Call::from(&raw))?
        {
            return Ok(PlannerResult::Planned(planned));
        }
        Ok(PlannerResult::Original(raw))
    }

    fn plan_window(&self, raw: RawWindowExpr) -> Result<PlannerResult<RawWindowExpr>> {
        if let WindowFunctionDefinition::AggregateUDF(function) = &raw.func_def
            && may_be_rewritten(function, &raw.args)
            && let Some(planned) = plan(function, &raw.args, Call::from(&raw))?
        {
            return Ok(PlannerResult::Planned(planned));
        }
        Ok(PlannerResult::Original(raw))
    }
}

/// An aggregate that exists only until its call is planned.
#[derive(Debug, PartialEq, Eq, Hash)]
struct Name {
    name: &'static str,
    takes: &'static str,
    signature: Signature,
}

impl AggregateUDFImpl for Name {
    fn name(&self) -> &str {
        self.name
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn supports_within_group_clause(&self) -> bool {
        matches!(self.name, "mode" | "percentile_disc" | "quantile_disc")
    }

    fn supports_null_handling_clause(&self) -> bool {
        matches!(self.name, "first" | "last" | "list")
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        plan_err!("{} can be called only from SQL", self.name)
    }

    fn accumulator(&self, _: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        plan_err!("{} can be called only from SQL", self.name)
    }
}
