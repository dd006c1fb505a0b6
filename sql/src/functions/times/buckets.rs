//! `time_bucket`, which is `date_bin` with another origin, and keeps its argument's type.

use datafusion::arrow::array::timezone::Tz;
use datafusion::arrow::compute::kernels::cast_utils::parse_interval_month_day_nano;
use datafusion::arrow::datatypes::{DataType, TimeUnit};
use datafusion::common::{ScalarValue, plan_err};
use datafusion::functions::expr_fn::{date_bin, to_local_time};
use datafusion::logical_expr::{Expr, cast, lit};

use super::{DAY, TIMESTAMP, Time};
use crate::Result;
use crate::functions::macros::{Call, Macro};

pub static MACROS: &[Macro] = &[Macro::new("time_bucket", 2..=3, time_bucket)];

/// The days from 1970 to 1 January 2000, where buckets of months start, and to the Monday after it.
const FIRST_MONTH: i64 = 10_957;
const FIRST_WEEK: i64 = FIRST_MONTH + 2;

/// The third argument may be an origin, an offset, or the zone on whose clock the buckets start.
fn time_bucket(call: &Call) -> Result<Expr> {
    let width = match (call.args[0].as_literal(), call.literal_text(0)) {
        (Some(ScalarValue::IntervalMonthDayNano(Some(width))), _) => *width,
        (_, Some(text)) => parse_interval_month_day_nano(text)?,
        _ => return plan_err!("time_bucket takes a constant width, such as INTERVAL 5 MINUTE"),
    };
    let parts = [width.months.into(), width.days.into(), width.nanoseconds];
    if parts == [0; 3] || parts.iter().any(|part| *part < 0) {
        return plan_err!("time_bucket takes a width above zero");
    }
    let usual = if width.months == 0 { FIRST_WEEK } else { FIRST_MONTH };
    let bin = |time: Time, origin: Option<Time>| {
        let zone = time.zone();
        let fine = DataType::Timestamp(TimeUnit::Nanosecond, zone.clone());
        let origin = origin.map_or_else(
            || lit(ScalarValue::TimestampNanosecond(Some(usual * DAY * 1000), zone)),
            |origin| origin.cast(fine).value,
        );
        date_bin(lit(ScalarValue::IntervalMonthDayNano(Some(width))), time.value, origin)
    };

    let given = Time::dated(call, 1)?;
    let own_type = given.data_type.clone();
    let time = if let DataType::Timestamp(..) = own_type { given } else { given.cast(TIMESTAMP) };
    let start = match (call.types.get(2), call.literal_text(2)) {
        (None, _) => bin(time, None),
        (_, Some(zone)) if zone.parse::<Tz>().is_ok() => {
            let zoned = time.in_zone(Some(zone.into()));
            let local = Time { value: to_local_time(vec![zoned.value]), data_type: TIMESTAMP };
            let start = cast(bin(local, None), zoned.data_type);
            if !matches!(own_type, DataType::Timestamp(_, Some(_))) {
                return Ok(start);
            }
            start
        }
        (Some(DataType::Interval(_)), _) => {
            bin(Time { value: time.value - call.arg(2), ..time }, None) + call.arg(2)
        }
        _ => bin(time, Some(Time::dated(call, 2)?)),
    };
    Ok(cast(start, own_type))
}
