//! Dates far from today, time zones, and fractions of a second.
//!
//! DataFusion's timestamps are nanoseconds, which end in the year 2262, and it turns dates and coarser
//! timestamps into those at the first excuse. lanesql uses microseconds wherever that would fail.
//!
//! Upstream: apache/datafusion#1360, #10308 and #25175.

mod bins;
mod coercion;
pub mod durations;
pub mod intervals;
mod literals;
pub mod parsing;
mod plans;
pub mod series;
mod truncation;
pub mod zones;

use datafusion::arrow::datatypes::{DataType, TimeUnit};
use datafusion::functions::datetime::to_local_time;
use datafusion::logical_expr::{Cast, Expr, TryCast, cast, try_cast};

pub use bins::{DATE_BIN, fine_origin};
pub use coercion::{common_type, common_with_subquery, compare_in_own_unit};
pub use literals::{Operators, choose_types, with_a_zone};
pub use plans::Relations;
pub use truncation::DATE_TRUNC;

use super::casts;
use super::expressions::{Scope, stock_call};
use crate::Result;

pub fn operations(expr: &Expr, scope: &Scope) -> Result<Option<Expr>> {
    if let Expr::Cast(Cast { expr: value, field }) | Expr::TryCast(TryCast { expr: value, field }) =
        expr
        && let DataType::Timestamp(unit, zone) = field.data_type()
    {
        let convert = |value: Expr, zone: Option<_>| {
            let to = DataType::Timestamp(*unit, zone);
            let plain =
                if matches!(expr, Expr::Cast(_)) { cast(value, to) } else { try_cast(value, to) };
            Result::<_>::Ok(casts::checked(&plain, scope)?.unwrap_or(plain))
        };
        let value = Expr::clone(value);
        return Ok(match (scope.type_of(&value)?, zone, &scope.options.execution.time_zone) {
            // A date begins at midnight in the zone, as the same day in text does.
            (DataType::Date32 | DataType::Date64, Some(_), _) => {
                Some(convert(convert(value, None)?, zone.clone())?)
            }
            // An instant loses its zone by the session's clock, which is how it would get one.
            (DataType::Timestamp(_, Some(_)), None, Some(session)) => {
                Some(to_local_time().call(vec![convert(value, Some(session.as_str().into()))?]))
            }
            _ => None,
        });
    }
    if let Some(("date_bin", arguments @ [_, value, ..])) = stock_call(expr) {
        let is_timestamp = matches!(scope.type_of(value)?, DataType::Timestamp(..));
        return Ok(is_timestamp.then(|| DATE_BIN.call(arguments.to_vec())));
    }
    let Some(("date_trunc", [part, value])) = stock_call(expr) else { return Ok(None) };
    let is_coarse = matches!(scope.type_of(value)?, DataType::Timestamp(unit, _) if unit != TimeUnit::Nanosecond);
    Ok(is_coarse.then(|| DATE_TRUNC.call(vec![part.clone(), value.clone()])))
}
