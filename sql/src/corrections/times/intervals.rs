//! Intervals are compared by their lengths, with months of 30 days and days of 24 hours. DataFusion
//! compares their months, then their days and then the rest, so that 25 hours are less than a day. Keys that
//! are intervals are made [`canonical`](crate::corrections::canonical).
//!
//! And a day that is added to a zoned time may end in the hour in which the clocks change, which
//! DataFusion fails on.

use std::sync::LazyLock;

use datafusion::arrow::array::{AsArray, Int64Array};
use datafusion::arrow::compute;
use datafusion::arrow::datatypes::{
    DataType, IntervalMonthDayNano, IntervalMonthDayNanoType, IntervalUnit, TimeUnit,
};
use datafusion::common::{ScalarValue, internal_err};
use datafusion::functions_aggregate::first_last::first_value_udaf;
use datafusion::logical_expr::{
    BinaryExpr, ColumnarValue, Expr, ExprFunctionExt, Operator, cast, lit,
};
use lanesql_engine::own::calendar::{ADD_IN_ZONE, has_changing_offset};
use lanesql_engine::own::{Nulls, OwnScalar, aggregate_name};

use super::coercion::is_comparison;
use super::zones::ticks_per_second;
use crate::Result;
use crate::corrections::expressions::{Function, Scope, map_operands};

const INTERVAL: DataType = DataType::Interval(IntervalUnit::MonthDayNano);
const NANOSECONDS: i64 = 1_000_000_000;

/// An interval's length as a duration of the second argument's type, or the longest that that holds.
pub static LENGTH: Function = LazyLock::new(|| {
    OwnScalar::udf("interval_length", 1, Nulls::Strict, |call| {
        let to @ DataType::Duration(unit) = call.return_type() else {
            return internal_err!("a length is a duration");
        };
        let length = |IntervalMonthDayNano { months, days, nanoseconds }| {
            let days = i128::from(months) * 30 + i128::from(days);
            let length = days * 86_400 * i128::from(NANOSECONDS) + i128::from(nanoseconds);
            (length / i128::from(NANOSECONDS / ticks_per_second(*unit)))
                .clamp(i64::MIN.into(), i64::MAX.into()) as i64
        };
        let intervals = compute::cast(&call.args[0].to_array(call.number_rows)?, &INTERVAL)?;
        let lengths: Int64Array =
            intervals.as_primitive::<IntervalMonthDayNanoType>().unary(length);
        Ok(ColumnarValue::Array(compute::cast(&lengths, to)?))
    })
});

fn is_interval(expr: &Expr, scope: &Scope) -> bool {
    matches!(scope.type_of(expr), Ok(DataType::Interval(_)))
}

fn length(interval: Expr, unit: TimeUnit) -> Result<Expr> {
    Ok(LENGTH
        .call(vec![interval, lit(ScalarValue::Int64(Some(0)).cast_to(&DataType::Duration(unit))?)]))
}

/// Comes before DataFusion turns a duration into an interval for their comparison.
pub fn by_length(expr: &Expr, scope: &Scope) -> Result<Option<Expr>> {
    let operands: Vec<&Expr> = match expr {
        Expr::BinaryExpr(BinaryExpr { left, op, right }) if is_comparison(*op) => vec![left, right],
        Expr::Between(between) => vec![&between.expr, &between.low, &between.high],
        Expr::InList(list) => [&*list.expr].into_iter().chain(&list.list).collect(),
        Expr::AggregateFunction(call)
            if let [value] = &call.params.args[..]
                && is_interval(value, scope) =>
        {
            let length = length(value.clone(), TimeUnit::Microsecond)?;
            return Ok(match aggregate_name(&call.func) {
                Ok(name @ ("min" | "max")) => {
                    let first = first_value_udaf()
                        .call(vec![value.clone()])
                        .order_by(vec![length.sort(name == "min", false)]);
                    Some(
                        call.params
                            .filter
                            .iter()
                            .fold(first, |first, filter| first.filter(*filter.clone()))
                            .build()?,
                    )
                }
                _ => None,
            });
        }
        _ => return Ok(None),
    };
    if !operands.iter().any(|operand| is_interval(operand, scope)) {
        return Ok(None);
    }
    let is_fine = |operand: &&Expr| {
        matches!(scope.type_of(operand), Ok(DataType::Duration(TimeUnit::Nanosecond)))
    };
    let unit =
        if operands.iter().any(is_fine) { TimeUnit::Nanosecond } else { TimeUnit::Microsecond };
    let as_length = |operand: Expr| match scope.type_of(&operand)? {
        DataType::Interval(_) => length(operand, unit),
        own if own.is_string() => length(cast(operand, INTERVAL), unit),
        _ => Ok(cast(operand, DataType::Duration(unit))),
    };
    map_operands(expr, as_length).map(Some)
}

/// For a zone that has a name, and so may have summer time.
pub fn added_in_zone(expr: &Expr, scope: &Scope) -> Result<Option<Expr>> {
    let Expr::BinaryExpr(BinaryExpr { left, op: op @ (Operator::Plus | Operator::Minus), right }) =
        expr
    else {
        return Ok(None);
    };
    let (time, interval) = match (is_interval(right, scope), op) {
        (true, Operator::Plus) => (left, *right.clone()),
        (true, _) => (left, Expr::Negative(right.clone())),
        (false, Operator::Plus) if is_interval(left, scope) => (right, *left.clone()),
        _ => return Ok(None),
    };
    let has_rules = has_changing_offset(&scope.type_of(time)?);
    Ok(has_rules.then(|| ADD_IN_ZONE.call(vec![*time.clone(), interval])))
}
