//! An aggregate whose two phases run in different processes, and pass DataFusion's states between them.

use datafusion::arrow::datatypes::{DataType, FieldRef};
use datafusion::physical_expr::aggregate::AggregateFunctionExpr;
use datafusion::physical_plan::aggregates::{AggregateExec, AggregateMode};
use lanesql_gpu_ops::{Aggregate, Arithmetic, Expr, Grouping, Result};

use super::aggregate::is_checked_sum;
use super::aggregate::lower_call;
use super::exchanged;
use crate::error::{decline, external};
use crate::plans::Plan;
use crate::udf::built_in;

/// Whether the rows of `plan` are the states of a partial aggregate.
pub fn gives_states(plan: &Plan) -> bool {
    match plan.downcast_ref::<AggregateExec>() {
        Some(aggregate) => *aggregate.mode() == AggregateMode::Partial,
        None => exchanged(plan).is_some_and(gives_states),
    }
}

/// The state that a call leaves after its [argument](super::aggregate::argument).
pub fn state(
    call: &AggregateFunctionExpr,
    value: Option<Expr>,
    grouping: &mut Grouping,
) -> Result<Vec<Expr>> {
    let fields = call.state_fields().map_err(external)?;
    match (kind(call)?, value, &fields[..]) {
        (Kind::Mean, Some(value), [_, total]) => {
            let sum = grouping.aggregate(Aggregate::Sum(value.cast(total.data_type())?))?;
            let count = grouping.aggregate(Aggregate::Count(value))?.convert(&DataType::UInt64)?;
            // DataFusion would divide by a count of zero.
            Ok(vec![count.only_if(&sum.is_null()?.not()?)?, sum.cast(total.data_type())?])
        }
        (Kind::Repeated, Some(value), [total]) if is_checked_sum(call) => {
            Ok(vec![grouping.aggregate(Aggregate::CheckedSum(value, total.data_type().clone()))?])
        }
        (Kind::Count | Kind::Repeated, value, [_]) => {
            Ok(vec![lower_call(call, value, |aggregate, _| grouping.aggregate(aggregate))?])
        }
        _ => Err(unexpected(call, &fields)),
    }
}

/// The result of a call, from the `state` in each row.
pub fn merged(
    call: &AggregateFunctionExpr,
    state: &[Expr],
    grouping: &mut Grouping,
) -> Result<Expr> {
    let mut sum = |part: &Expr| grouping.aggregate(Aggregate::Sum(part.clone()));
    let result = match (kind(call)?, state) {
        (Kind::Count, [count]) => sum(count)?.or_else(&0_i64.into())?,
        (Kind::Mean, [count, total]) => mean(&sum(total)?, &sum(count)?)?,
        (Kind::Repeated, [part]) => {
            lower_call(call, Some(part.clone()), |aggregate, _| grouping.aggregate(aggregate))?
        }
        _ => return Err(unexpected(call, &call.state_fields().map_err(external)?)),
    };
    result.cast(call.field().data_type())
}

/// How a function's states are merged.
enum Kind {
    Count,
    /// From a count and a sum.
    Mean,
    /// By the function itself.
    Repeated,
}

fn kind(call: &AggregateFunctionExpr) -> Result<Kind> {
    Ok(match (built_in::aggregate(call.fun())?, call.is_distinct()) {
        ("count", false) => Kind::Count,
        ("avg", false) => Kind::Mean,
        ("sum" | "wrapping_sum" | "bit_xor", false)
        | ("min" | "max" | "bool_and" | "bool_or" | "bit_and" | "bit_or", _) => Kind::Repeated,
        _ => return Err(decline!("{} has a kernel only with both its phases", call.name())),
    })
}

/// The quotient of decimals has four more digits and is truncated, as their mean is.
fn mean(sum: &Expr, count: &Expr) -> Result<Expr> {
    use DataType::{Decimal64, Decimal128, Duration, Float64, Int64};
    let (dividend, divisor) = match *sum.data_type() {
        Decimal64(_, scale) | Decimal128(_, scale) => (Decimal128(38, scale), Decimal128(20, 0)),
        Duration(_) => (Int64, Int64),
        _ => (Float64, Float64),
    };
    sum.cast(&dividend)?.arithmetic(Arithmetic::Divide, &count.cast(&divisor)?)
}

fn unexpected(call: &AggregateFunctionExpr, fields: &[FieldRef]) -> lanesql_gpu_ops::Error {
    decline!("the state of {} has {} columns, which is not as expected", call.name(), fields.len())
}
