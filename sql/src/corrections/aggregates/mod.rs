//! DataFusion's aggregates with other accumulators, where its own are wrong.

mod correlation;
pub mod distinct;
mod extremes;
pub mod input_order;
mod moments;
mod percentile;
mod sliding;
mod sum;
mod wide_sum;

use std::sync::Arc;

use datafusion::arrow::datatypes::DataType;
use datafusion::common::not_impl_err;
use datafusion::logical_expr::utils::AggregateOrderSensitivity;
use datafusion::logical_expr::{AggregateUDF, Expr, WindowFunctionDefinition, when};
use lanesql_engine::own::{Accumulators, OwnAggregate, aggregate_name};

use super::expressions::Scope;
use super::expressions::{is_constant, may_fail};
use crate::Result;

/// The accumulators of lanesql's own version of the function with this name.
fn accumulators(name: &str) -> &'static dyn Accumulators {
    match name {
        "sum" => &sum::Sum,
        "min" | "max" => &extremes::Extremes,
        _ if correlation::FUNCTIONS.contains(&name) => &correlation::Correlation,
        "bit_xor" => &sliding::BitXor,
        "percentile_cont" => &percentile::Percentile,
        "string_agg" => &SortsItself,
        _ => &sliding::Floats,
    }
}

/// `string_agg` sorts its own values. Yet it asks for sorted rows, which two orders cannot both have.
#[derive(Debug)]
struct SortsItself;

impl Accumulators for SortsItself {
    fn order_sensitivity(&self, _: &AggregateUDF) -> AggregateOrderSensitivity {
        AggregateOrderSensitivity::SoftRequirement
    }
}

/// lanesql's own version of the function with this name, for a worker that is sent a call of it.
#[cfg(feature = "cluster")]
pub fn function(name: &str) -> Option<Arc<AggregateUDF>> {
    let stock = datafusion::functions_aggregate::all_default_aggregate_functions();
    let own = stock
        .into_iter()
        .find(|stock| stock.name() == name)
        .map(|stock| OwnAggregate::udf(stock, accumulators(name)));
    own.or_else(|| {
        Some(Arc::clone(&lanesql_engine::own::WRAPPING_SUM)).filter(|sum| sum.name() == name)
    })
}

/// `sum(a / b) FILTER (WHERE b <> 0)` divides only in the rows that pass. DataFusion's groups do in all.
pub fn lazy_arguments(expr: &Expr, _: &Scope) -> Result<Option<Expr>> {
    let Expr::AggregateFunction(call) = expr else { return Ok(None) };
    let Some(filter) = &call.params.filter else { return Ok(None) };
    let is_guarded = |argument: &Expr| matches!(argument, Expr::Case(case) if case.when_then_expr.first().is_some_and(|(when, _)| when == filter));
    let is_eager =
        |argument: &Expr| may_fail(argument) && !is_constant(argument) && !is_guarded(argument);
    if filter.is_volatile() || !call.params.args.iter().any(is_eager) {
        return Ok(None);
    }
    let mut lazy = call.clone();
    for argument in lazy.params.args.iter_mut().filter(|argument| is_eager(argument)) {
        *argument = when(Expr::clone(filter), std::mem::take(argument)).end()?;
    }
    Ok(Some(Expr::AggregateFunction(lazy)))
}

/// DataFusion ignores `DISTINCT` in these.
pub fn refuse_distinct(expr: &Expr, _: &Scope) -> Result<Option<Expr>> {
    const STARTS: [&str; 5] = ["corr", "covar_", "regr_", "approx_percentile_", "nth_value"];
    let function = match expr {
        Expr::AggregateFunction(call) if call.params.distinct => &call.func,
        Expr::WindowFunction(call)
            if call.params.distinct
                && let WindowFunctionDefinition::AggregateUDF(function) = &call.fun =>
        {
            function
        }
        _ => return Ok(None),
    };
    match aggregate_name(function) {
        Ok(name) if STARTS.iter().any(|start| name.starts_with(start)) => {
            not_impl_err!("{name} does not take DISTINCT; use SELECT DISTINCT first")
        }
        _ => Ok(None),
    }
}

pub fn corrected(expr: &Expr, scope: &Scope) -> Result<Option<Expr>> {
    let (function, argument, slides) = match expr {
        Expr::AggregateFunction(call) => (&call.func, call.params.args.first(), false),
        Expr::WindowFunction(call)
            if let WindowFunctionDefinition::AggregateUDF(function) = &call.fun =>
        {
            (function, call.params.args.first(), !call.params.window_frame.is_ever_expanding())
        }
        _ => return Ok(None),
    };
    let (Ok(name), Some(argument)) = (aggregate_name(function), argument) else { return Ok(None) };
    if function.inner().is::<OwnAggregate>() || !is_wrong(name, &scope.type_of(argument)?, slides) {
        return Ok(None);
    }
    let (own, mut corrected) =
        (OwnAggregate::udf(Arc::clone(function), accumulators(name)), expr.clone());
    match &mut corrected {
        Expr::AggregateFunction(call) => call.func = own,
        Expr::WindowFunction(call) => call.fun = WindowFunctionDefinition::AggregateUDF(own),
        _ => {}
    }
    Ok(Some(corrected))
}

/// Whether DataFusion's function is wrong for this type. If it `slides`, it is over a frame that rows leave.
fn is_wrong(name: &str, argument: &DataType, slides: bool) -> bool {
    match name {
        "bit_xor" | "string_agg" => true,
        _ if correlation::FUNCTIONS.contains(&name) => *argument == DataType::Float64,
        "min" | "max" | "percentile_cont" => argument.is_floating(),
        "sum" if sum::can_overflow(argument) => true,
        _ => slides && *argument == DataType::Float64 && moments::formula(name).is_some(),
    }
}
