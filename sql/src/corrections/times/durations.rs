//! The parts of a difference of times. DataFusion gives the whole length in each unit, so that two days and
//! five hours have 53 for their hour. And its `epoch` passes through 32 bits, and loses the fraction or all of it.

use datafusion::arrow::compute::kernels::cast_utils::IntervalUnit::*;
use datafusion::arrow::datatypes::DataType;
use datafusion::logical_expr::{Expr, cast, lit};

use super::zones::ticks_per_second;
use crate::Result;
use crate::corrections::expressions::{Scope, stock_call};

pub fn part(expr: &Expr, scope: &Scope) -> Result<Option<Expr>> {
    let Some(("date_part", [name, value])) = stock_call(expr) else { return Ok(None) };
    let name = name.as_literal().and_then(|name| name.try_as_str().flatten());
    let (Some(name), DataType::Duration(unit)) = (name, scope.type_of(value)?) else {
        return Ok(None);
    };
    let (name, second) = (name.trim_matches(['\'', '"']), ticks_per_second(unit));
    let ticks = cast(value.clone(), DataType::Int64);
    if name.eq_ignore_ascii_case("epoch") {
        return Ok(Some(cast(ticks, DataType::Float64) / lit(second as f64)));
    }
    let within = |seconds: i64| ticks % lit(seconds * second);
    let of_minute = |ticks: Expr, per_second: i64| match per_second / second {
        0 => ticks / lit(second / per_second),
        factor => ticks * lit(factor),
    };
    let part = match name.parse() {
        Ok(Hour) => within(86_400) / lit(3_600 * second),
        Ok(Minute) => within(3_600) / lit(60 * second),
        Ok(Second) => within(60) / lit(second),
        Ok(Millisecond) => of_minute(within(60), 1_000),
        Ok(Microsecond) => of_minute(within(60), 1_000_000),
        Ok(Nanosecond) => of_minute(within(60), 1_000_000_000),
        _ => return Ok(None),
    };
    Ok(Some(cast(part, scope.type_of(expr)?)))
}
