//! Functions that make dates and timestamps of other values, and text of them.

use datafusion::arrow::array::Decimal128Array;
use datafusion::arrow::datatypes::DataType::{self, *};
use datafusion::arrow::datatypes::TimeUnit::{Nanosecond, Second};
use lanesql_gpu_ops::Arithmetic::Multiply;
use lanesql_gpu_ops::{DatePart, Expr, Result, Rounding};

use super::functions::Call;
use super::{Physical, Scope, text_constant};
use crate::error::decline;

pub fn lower(call: &Call) -> Option<Result<Expr>> {
    let value = call.values.first()?;
    Some(match (call.name, &call.values[..]) {
        ("to_char", [_, _]) => format(call)
            .and_then(|format| value.format_time(format))
            .and_then(|text| call.strictly(&text)),
        ("make_date", [year, month, day]) => {
            Expr::date_of(year, month, day).and_then(|date| call.strictly(&date))
        }
        ("try_strptime", [text, _, _]) => try_strptime(call, text),
        (
            "to_date"
            | "to_timestamp"
            | "to_timestamp_seconds"
            | "to_timestamp_millis"
            | "to_timestamp_micros"
            | "to_timestamp_nanos",
            _,
        ) => to_moment(call, value),
        _ => return None,
    })
}

fn format<'a>(call: &Call<'a>) -> Result<&'a str> {
    let mut formats = call.arguments.iter().skip(1).map(text_constant);
    (formats.next().flatten())
        .filter(|_| formats.all(|other| other.is_some()))
        .ok_or_else(|| decline!("function {} has a kernel only for constant formats", call.name))
}

/// `to_date`, and `to_timestamp` in any unit.
fn to_moment(call: &Call, value: &Expr) -> Result<Expr> {
    let (from, to) = (call.argument_type(0)?, call.data_type);
    let counts_seconds = call.name == "to_timestamp";
    match from {
        _ if from.is_string() => from_text(call, value),
        _ if call.values.len() > 1 => call.no_kernel(),
        Timestamp(..) => cast_through(call, value, &[]),
        Date32 | Date64 if *to == Date32 => cast_through(call, value, &[]),
        Float32 | Float64 if counts_seconds => {
            value.cast(&Float64)?.arithmetic(Multiply, &1e9.into())?.convert(&Int64)?.cast(to)
        }
        _ if from.is_decimal() && counts_seconds => call.strictly(&nanoseconds(value)?.cast(to)?),
        _ if from.is_integer() && counts_seconds => {
            cast_through(call, value, &[Int64, Timestamp(Second, None)])
        }
        _ if from.is_numeric() && *to == Date32 => cast_through(call, value, &[Int64, Int32]),
        _ if from.is_numeric() => cast_through(call, value, &[Int64]),
        _ => call.no_kernel(),
    }
}

/// `value` cast to each of the types `between`, and then to that of the call.
fn cast_through(call: &Call, value: &Expr, between: &[DataType]) -> Result<Expr> {
    let cast = |cast: fn(&Expr, &DataType) -> Result<Expr>| {
        between.iter().chain([call.data_type]).try_fold(value.clone(), |value, to| cast(&value, to))
    };
    let strict = cast(Expr::cast)?;
    if strict.can_fail() { call.strictly(&cast(Expr::try_cast)?) } else { Ok(strict) }
}

/// Of a decimal number of seconds, or NULL if 64 bits do not hold them.
fn nanoseconds(seconds: &Expr) -> Result<Expr> {
    // DataFusion cuts the widest decimals short, and rounds the others.
    let seconds = match seconds.data_type() {
        Decimal128(..) => seconds.round(Rounding::TowardZero, 9, &Decimal128(19, 9))?,
        _ => seconds.try_cast(&Decimal128(19, 9))?,
    };
    let billion = Decimal128Array::from(vec![1_000_000_000]).with_precision_and_scale(10, 0)?;
    seconds.arithmetic(Multiply, &Expr::literal(&billion)?)?.try_cast(&Int64)
}

fn from_text(call: &Call, text: &Expr) -> Result<Expr> {
    let parsed_as = match call.data_type {
        Timestamp(_, None) => Timestamp(Nanosecond, None),
        Date32 => Date32,
        // DataFusion's own result then lacks the zone that its type has.
        _ => return Err(decline!("function {} of text has no kernel in a time zone", call.name)),
    };
    let kernel = if call.values.len() == 1 {
        call.strictly(&text.try_cast(&parsed_as)?.cast(call.data_type)?)?
    } else {
        // The host tries any further formats, on the strings that do not plainly have the first.
        let plain = text.parse_time(format(call)?, &parsed_as)?.cast(call.data_type)?;
        text.usually(&plain, &call.on_host()?)?
    };
    call.or_per_entry(kernel)
}

/// A session's function, whose last argument only gives it its type.
fn try_strptime(call: &Call, text: &Expr) -> Result<Expr> {
    let Some(format) = text_constant(&call.arguments[1]) else { return call.no_kernel() };
    let plain = text.parse_time(format, &Timestamp(Nanosecond, None))?;
    let plain = plain.date_trunc(DatePart::Microsecond)?.cast(call.data_type)?;
    call.or_per_entry(text.usually(&plain, &call.on_host()?)?)
}

impl Scope<'_> {
    /// One of lanesql's own casts. Unlike Arrow's, they read a local time in the hour in which clocks change.
    pub(super) fn checked_cast(
        &self,
        expr: &Physical,
        operand: &Physical,
        to: &DataType,
        only_tries: bool,
    ) -> Result<Expr> {
        let from = self.type_of(operand)?;
        let from = lanesql_gpu_ops::plain_type(&from);
        let (unit, zone) = match to {
            Timestamp(unit, Some(zone))
                if (from.is_string() || matches!(from, Timestamp(_, None)))
                    && !(zone.starts_with(['+', '-']) || &**zone == "UTC") =>
            {
                (*unit, zone)
            }
            _ => return self.cast(expr, operand, to, only_tries),
        };
        let value = self.lower(operand)?;
        let local = value.try_cast(&Timestamp(unit, None))?;
        let mut instant = local.in_zone(zone)?;
        if from.is_string() {
            // It may name an offset of its own.
            instant = value.try_cast(to)?.or_else(&instant)?;
        }
        let mut fails = instant.is_null()?;
        if only_tries {
            fails = fails.and(&local.is_null()?.not()?)?;
        }
        let operands = [(operand, &value)];
        let kernel = self.failing_if(expr, &operands, &instant, &fails)?;
        Ok(shown_as_cast(self.or_per_entry(expr, &operands, kernel)?, &value, only_tries))
    }
}

pub fn shown_as_cast(cast: Expr, value: &Expr, only_tries: bool) -> Expr {
    let prefix = if only_tries { "TRY_" } else { "" };
    let template = format!("{prefix}CAST({{}} AS {})", cast.data_type());
    cast.shown_as(&template, [value])
}
