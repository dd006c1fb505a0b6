//! Casts that DataFusion's rules must not see through, and those that Arrow gets wrong.
//!
//! The rules take a cast out of a comparison, keep a sort order through it, and carry statistics
//! through it, whether or not the cast keeps values apart and in order. Each cast for which that is
//! unsafe becomes a function, of which they assume nothing.
//!
//! Upstream: apache/datafusion#23095, #25095 and #25526.

use std::sync::{Arc, LazyLock};

use datafusion::arrow::array::{Array, ArrayRef, AsArray, new_null_array};
use datafusion::arrow::compute::{CastOptions, concat, take};
use datafusion::arrow::datatypes::DataType;
use datafusion::common::ScalarValue;
use datafusion::common::format::DEFAULT_CAST_OPTIONS;
use datafusion::logical_expr::{
    Cast, ColumnarValue, Expr, ScalarFunctionArgs, TryCast, cast, lit, try_cast,
};
use lanesql_engine::own::{Nulls, OwnScalar};

use super::expressions::{Function, Scope, stock_call};
use super::overflow::{contains, range_of_type};
use super::times::zones;
use crate::Result;

/// The second argument of each is any value of the type to cast to.
pub static CAST: Function = LazyLock::new(|| {
    OwnScalar::udf("checked_cast", 1, Nulls::Strict, |call| invoke(call, DEFAULT_CAST_OPTIONS))
});
pub static TRY_CAST: Function = LazyLock::new(|| {
    let options = |call| invoke(call, CastOptions { safe: true, ..DEFAULT_CAST_OPTIONS });
    OwnScalar::udf("checked_try_cast", 1, Nulls::AtLeastStrict, options)
});

/// `arrow_cast` would become a plain cast only after the corrections.
pub fn expand_arrow_cast(expr: &Expr, scope: &Scope) -> Result<Option<Expr>> {
    Ok(match stock_call(expr) {
        Some(("arrow_cast", [value, _])) => Some(cast(value.clone(), scope.type_of(expr)?)),
        Some(("arrow_try_cast", [value, _])) => Some(try_cast(value.clone(), scope.type_of(expr)?)),
        _ => None,
    })
}

pub fn checked(expr: &Expr, scope: &Scope) -> Result<Option<Expr>> {
    let (function, value, to) = match expr {
        Expr::Cast(Cast { expr, field }) => (&CAST, expr, field),
        Expr::TryCast(TryCast { expr, field }) => (&TRY_CAST, expr, field),
        _ => return Ok(None),
    };
    // The field of an extension type says more than a function's result can.
    if !to.metadata().is_empty() {
        return Ok(None);
    }
    let (from, to) = (scope.type_of(value)?, to.data_type());
    let is_safe = match (&**value, expr) {
        (Expr::Literal(..), _) => !is_mended(&from, to),
        (_, Expr::Cast(_)) => is_transparent(&from, to) && !is_mended(&from, to),
        _ => from == *to || from.is_null() || from.is_nested() || to.is_nested(),
    };
    if is_safe {
        return Ok(None);
    }
    Ok(Some(function.call(vec![Expr::clone(value), lit(ScalarValue::new_default(to)?)])))
}

/// Whether the rules do no harm to a cast: it keeps the order of values, and either keeps them apart or
/// is one that the rules leave in its comparison.
fn is_transparent(from: &DataType, to: &DataType) -> bool {
    use DataType::*;
    let scale = |data_type: &DataType| match *data_type {
        Decimal32(_, scale) | Decimal64(_, scale) | Decimal128(_, scale) | Decimal256(_, scale) => {
            scale
        }
        _ => 0,
    };
    match (from, to) {
        _ if from == to || from.is_nested() || to.is_nested() => true,
        (Null, _) | (_, Null) | (Interval(_) | Duration(_), Interval(_) | Duration(_)) => true,
        (Dictionary(_, from), to) => is_transparent(from, to),
        (from, Dictionary(_, to)) => is_transparent(from, to),
        (Date32 | Date64, Date32 | Date64 | Timestamp(_, None)) | (Timestamp(..), Date32) => true,
        (Timestamp(from_unit, from_zone), Timestamp(to_unit, to_zone)) => {
            let keeps_instants =
                from_zone.is_some() || to_zone.as_deref().is_none_or(zones::is_utc);
            keeps_instants && to_unit <= from_unit
        }
        _ if from.is_string() => to.is_string(),
        _ if from.is_binary() => to.is_binary(),
        _ if !(from.is_numeric() && to.is_numeric()) => false,
        _ if from.is_floating() || to.is_floating() => true,
        _ => match (range_of_type(from), range_of_type(to)) {
            (Some(from), Some(to)) => contains(&to, &from),
            (None, Some(_)) => false,
            (_, None) => scale(from) <= scale(to),
        },
    }
}

/// Whether [`invoke`] gives other results than Arrow does.
fn is_mended(from: &DataType, to: &DataType) -> bool {
    use DataType::*;
    match (from, to) {
        (Dictionary(..), to) => from != to && !matches!(to, Dictionary(..)),
        (_, Decimal32(..) | Decimal64(..)) => from.is_integer(),
        (_, Timestamp(_, Some(zone))) => zones::is_local_time(from) && !zones::is_utc(zone),
        _ => false,
    }
}

fn invoke(call: ScalarFunctionArgs, options: CastOptions<'static>) -> Result<ColumnarValue> {
    let convert = |values: ArrayRef, to: &DataType| {
        let rows = values.len();
        ColumnarValue::Array(values).cast_to(to, Some(&options))?.into_array(rows)
    };
    let rows = if let ColumnarValue::Array(values) = &call.args[0] { values.len() } else { 1 };
    let (to, mut values) = (call.return_type(), call.args[0].clone().into_array(rows)?);
    // Arrow casts the entries that no row has too, and makes a string of one that is NULL.
    if let Some(dictionary) = values.as_any_dictionary_opt() {
        values = match dictionary.values() {
            entries if entries.is_empty() => new_null_array(entries.data_type(), values.len()),
            entries => take(entries, dictionary.keys(), None)?,
        };
    }
    let results = match *to {
        // Arrow cuts an integer down to the decimal's bits before it checks the digits.
        DataType::Decimal32(..) | DataType::Decimal64(..) if values.data_type().is_integer() => {
            convert(convert(values, &DataType::Decimal128(20, 0))?, to)?
        }
        DataType::Timestamp(unit, Some(ref zone)) if zones::is_local_time(values.data_type()) => {
            zones::instants(values, unit, Arc::clone(zone), convert)?
        }
        // Arrow fails on a time that is beyond the calendar, even where it is only to try.
        _ if options.safe && values.data_type().is_temporal() && to.is_string() => {
            convert(values.clone(), to).or_else(|_| {
                let one = |row| {
                    convert(values.slice(row, 1), to).unwrap_or_else(|_| new_null_array(to, 1))
                };
                let texts = Vec::from_iter((0..values.len()).map(one));
                concat(&Vec::from_iter(texts.iter().map(AsRef::as_ref)))
            })?
        }
        _ => convert(values, to)?,
    };
    Ok(match call.args[0] {
        ColumnarValue::Scalar(_) => {
            ColumnarValue::Scalar(ScalarValue::try_from_array(&results, 0)?)
        }
        ColumnarValue::Array(_) => ColumnarValue::Array(results),
    })
}
