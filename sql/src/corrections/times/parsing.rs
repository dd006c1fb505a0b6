//! `to_timestamp` and its kin read a column of text in the session's zone, but leave that zone out of their
//! result's type, and the query then fails. And `to_timestamp` takes an integer for a time on that zone's clock.

use std::sync::LazyLock;

use datafusion::arrow::array::{Array, make_array};
use datafusion::arrow::datatypes::{DataType, TimeUnit};
use datafusion::common::config::ConfigOptions;
use datafusion::common::{ScalarValue, internal_err};
use datafusion::functions::datetime as stock;
use datafusion::logical_expr::{ColumnarValue, Expr, ScalarFunctionArgs, cast, lit};
use lanesql_engine::own::{Nulls, OwnScalar};

use super::zones::is_utc;
use crate::Result;
use crate::corrections::expressions::{Function, Scope, stock_call};

/// Takes a NULL of its result's type, and then the arguments of `to_timestamp`.
pub static PARSE_IN_ZONE: Function =
    LazyLock::new(|| OwnScalar::udf("to_timestamp_in_zone", 0, Nulls::Lenient, parse_in_zone));

pub fn in_zone(expr: &Expr, scope: &Scope) -> Result<Option<Expr>> {
    let Some((name, arguments @ [text, ..])) = stock_call(expr) else { return Ok(None) };
    if !name.starts_with("to_timestamp") || !scope.type_of(text)?.is_string() {
        return Ok(None);
    }
    let zoned @ DataType::Timestamp(_, Some(_)) = scope.type_of(expr)? else { return Ok(None) };
    let typed = lit(ScalarValue::try_new_null(&zoned)?);
    Ok(Some(PARSE_IN_ZONE.call([&[typed], arguments].concat())))
}

pub fn of_seconds(expr: &Expr, scope: &Scope) -> Result<Option<Expr>> {
    let Some(("to_timestamp", [seconds])) = stock_call(expr) else { return Ok(None) };
    let to = scope.type_of(expr)?;
    let DataType::Timestamp(_, Some(zone)) = &to else { return Ok(None) };
    let instant = DataType::Timestamp(TimeUnit::Second, Some(zone.clone()));
    let is_wrong = scope.type_of(seconds)?.is_integer() && !is_utc(zone);
    Ok(is_wrong.then(|| cast(cast(cast(seconds.clone(), DataType::Int64), instant), to)))
}

fn parse_in_zone(mut call: ScalarFunctionArgs) -> Result<ColumnarValue> {
    let (zoned, rows) = (call.return_type().clone(), call.number_rows);
    let DataType::Timestamp(unit, zone) = &zoned else {
        return internal_err!("{zoned} is no timestamp");
    };
    let mut options = ConfigOptions::new();
    options.execution.time_zone = zone.as_deref().map(str::to_owned);
    let function = match unit {
        TimeUnit::Second => stock::to_timestamp_seconds(&options),
        TimeUnit::Millisecond => stock::to_timestamp_millis(&options),
        TimeUnit::Microsecond => stock::to_timestamp_micros(&options),
        TimeUnit::Nanosecond => stock::to_timestamp(&options),
    };
    call.args.remove(0);
    call.arg_fields.remove(0);
    let instants = function.inner().invoke_with_args(call)?.into_array(rows)?;
    Ok(ColumnarValue::Array(make_array(
        instants.to_data().into_builder().data_type(zoned).build()?,
    )))
}
