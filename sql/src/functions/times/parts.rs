//! The parts of a date or a time, and the names of days and months.

use datafusion::arrow::datatypes::DataType;
use datafusion::common::ScalarValue;
use datafusion::functions::expr_fn;
use datafusion::logical_expr::{Case, Expr, cast, lit};

use super::Time;
use crate::Result;
use crate::corrections::expressions::{Scope, stock_call};
use crate::functions::macros::{Call, Macro};

const DAYS: &str = "Monday Tuesday Wednesday Thursday Friday Saturday Sunday";
const MONTHS: &str =
    "January February March April May June July August September October November December";

pub static MACROS: &[Macro] = &[
    Macro::new(
        "millennium century decade year isoyear quarter month week weekofyear yearweek \
         day dayofmonth dayofyear dayofweek weekday isodow \
         hour minute second millisecond microsecond epoch",
        1..=1,
        |call| Ok(part(call.name, Time::of(call, 0)?.value)),
    ),
    Macro::new("dayname", 1..=1, |call| name(call, "isodow", DAYS)),
    Macro::new("monthname", 1..=1, |call| name(call, "month", MONTHS)),
    Macro::new("date", 1..=1, |call| Ok(Time::dated(call, 0)?.cast(DataType::Date32).value)),
    Macro::new("last_day", 1..=1, |call| Ok(last_day(Time::dated(call, 0)?))),
    Macro::new("days_in_month", 1..=1, |call| Ok(part("day", last_day(Time::dated(call, 0)?)))),
];

pub fn date_part(name: &str, time: Expr) -> Expr {
    expr_fn::date_part(lit(name), time)
}

pub fn part(name: &str, time: Expr) -> Expr {
    further_part(name, &time).unwrap_or_else(|| date_part(name, time))
}

/// A part that DataFusion's `date_part` lacks, or knows by another name.
fn further_part(name: &str, time: &Expr) -> Option<Expr> {
    let stock = |name| date_part(name, time.clone());
    // The first century and the first millennium began with the year 1.
    let ordinal = |years: i32| (stock("year") + lit(years - 1)) / lit(years);
    Some(match name {
        "millennium" => ordinal(1000),
        "century" => ordinal(100),
        "decade" => stock("year") / lit(10),
        "yearweek" => stock("isoyear") * lit(100) + stock("week"),
        "weekofyear" => stock("week"),
        "dayofmonth" => stock("day"),
        "dayofyear" => stock("doy"),
        "dayofweek" | "weekday" => stock("dow"),
        _ => return None,
    })
}

/// Lets `date_part` and `extract` take those parts too.
pub fn of_date_part(expr: &Expr, _: &Scope) -> Result<Option<Expr>> {
    let Some(("date_part", [name, time])) = stock_call(expr) else { return Ok(None) };
    let name = name.as_literal().and_then(|name| name.try_as_str().flatten());
    Ok(name.and_then(|name| further_part(&name.trim_matches('\'').to_lowercase(), time)))
}

/// A choice among constants is much cheaper than formatting each row.
fn name(call: &Call, part: &str, names: &str) -> Result<Expr> {
    let number = date_part(part, Time::dated(call, 0)?.value);
    let branch = |(name, number): (&str, i32)| (Box::new(lit(number)), Box::new(lit(name)));
    let branches = names.split(' ').zip(1..).map(branch).collect();
    Ok(Expr::Case(Case::new(Some(Box::new(number)), branches, None)))
}

pub(super) fn last_day(time: Time) -> Expr {
    let zone = time.zone();
    let month = expr_fn::date_trunc(lit("month"), time.in_zone(zone).value);
    cast(month, DataType::Date32) + lit(ScalarValue::new_interval_mdn(1, -1, 0))
}
