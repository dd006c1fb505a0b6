//! Times as numbers since 1970, and timestamps from numbers.

use datafusion::arrow::datatypes::{DataType, TimeUnit};
use datafusion::common::plan_err;
use datafusion::functions::expr_fn::{make_date, make_time, round};
use datafusion::logical_expr::{Expr, cast, lit, when};

use super::{SECOND, TIMESTAMP, Time};
use crate::Result;
use crate::functions::macros::{Call, Macro};

pub static MACROS: &[Macro] = &[
    Macro::new("epoch_ms", 1..=1, |call| {
        if call.types[0].is_numeric() { from_milliseconds(call) } else { milliseconds(call) }
    }),
    Macro::new("epoch_us", 1..=1, |call| Ok(Time::of(call, 0)?.microseconds())),
    Macro::new("epoch_ns", 1..=1, |call| match call.types[0] {
        DataType::Timestamp(TimeUnit::Nanosecond, _) | DataType::Duration(TimeUnit::Nanosecond) => {
            Ok(cast(call.arg(0), DataType::Int64))
        }
        _ => Ok(Time::of(call, 0)?.microseconds() * lit(1000_i64)),
    }),
    Macro::new("make_timestamp_ms", 1..=1, from_milliseconds),
    Macro::new("make_timestamp", 1..=6, make_timestamp),
];

/// Rounds a half away from zero, as DuckDB does.
fn milliseconds(call: &Call) -> Result<Expr> {
    let microseconds = Time::of(call, 0)?.microseconds();
    let half = when(microseconds.clone().lt(lit(0_i64)), lit(-500_i64)).otherwise(lit(500_i64))?;
    Ok((microseconds + half) / lit(1000_i64))
}

fn from_milliseconds(call: &Call) -> Result<Expr> {
    Ok(cast(call.number(0, DataType::Int64)? * lit(1000_i64), TIMESTAMP))
}

/// The whole microseconds that are nearest to some seconds.
pub fn from_seconds(seconds: Expr) -> Expr {
    cast(round(vec![seconds * lit(SECOND as f64)]), DataType::Int64)
}

fn make_timestamp(call: &Call) -> Result<Expr> {
    let field = |position| call.number(position, DataType::Int32);
    let microseconds = match call.args.len() {
        1 => call.number(0, DataType::Int64)?,
        6 => {
            let day = make_date(field(0)?, field(1)?, field(2)?);
            let minute = make_time(field(3)?, field(4)?, lit(0));
            Time { value: day, data_type: DataType::Date32 }.microseconds()
                + Time { value: minute, data_type: DataType::Time32(TimeUnit::Second) }
                    .microseconds()
                + from_seconds(call.number(5, DataType::Float64)?)
        }
        other => return plan_err!("make_timestamp takes 1 or 6 arguments, not {other}"),
    };
    Ok(cast(microseconds, TIMESTAMP))
}
