//! The values that a client sends for a statement's parameters.
//!
//! `datafusion-postgres` decodes the plain types. It would round decimals, so those and arrays are decoded here.

use std::sync::Arc;

use bytes::{Buf, Bytes};
use datafusion::arrow::compute::kernels::cast_utils::parse_decimal;
use datafusion::arrow::datatypes::{DataType, Decimal256Type, IntervalUnit, TimeUnit};
use datafusion::common::{ScalarValue, exec_datafusion_err, exec_err, not_impl_err};
use datafusion_postgres::arrow_pg::datatypes::df::deserialize_parameters_with_server_types;
use datafusion_postgres::pgwire;
use itertools::Itertools;
use pgwire::api::Type;
use pgwire::api::portal::Portal;
use pgwire::api::results::FieldFormat;
use pgwire::api::stmt::StoredStatement;
use pgwire::messages::extendedquery::Bind;
use postgres_types::Kind;

use crate::statement::arrays;
use crate::{Error, Result};

/// The most digits that a decimal can have.
const MOST_DIGITS: usize = 76;

/// A parameter of no known type is a string, which a statement converts as it would a literal.
pub fn decode(of: Option<&Type>, format: FieldFormat, bytes: Option<Bytes>) -> Result<ScalarValue> {
    let of = of.unwrap_or(&Type::UNKNOWN);
    let (Kind::Array(element), Some(array)) = (of.kind(), &bytes) else {
        return Ok(decode_all(of, format, vec![bytes])?.remove(0));
    };
    let elements = match format {
        FieldFormat::Binary => binary_elements(array.clone()),
        FieldFormat::Text => arrays::elements(text(array)?)
            .map(|all| all.into_iter().map(|it| it.map(Bytes::from)).collect()),
    };
    let Some(elements) = elements else {
        return not_impl_err!("only arrays of one dimension are supported");
    };
    let values = decode_all(element, format, elements)?;
    let common =
        values.iter().find(|it| !it.is_null()).map_or(DataType::Null, ScalarValue::data_type);
    let values: Vec<_> = values.iter().map(|value| value.cast_to(&common)).try_collect()?;
    Ok(ScalarValue::List(ScalarValue::new_list_nullable(&values, &common)))
}

fn binary_elements(mut array: Bytes) -> Option<Vec<Option<Bytes>>> {
    let [dimensions, _has_nulls, _element_type] = [(); 3].map(|()| array.try_get_i32().ok());
    let len = match dimensions? {
        0 => 0,
        1 => array.try_get_i32().ok().filter(|_| array.try_get_i32().is_ok())?,
        _ => return None,
    };
    let element = |_| match usize::try_from(array.try_get_i32().ok()?) {
        Ok(len) => (len <= array.len()).then(|| Some(array.split_to(len))),
        Err(_) => Some(None),
    };
    (0..len).map(element).collect()
}

/// Those that are not NULL get one type.
fn decode_all(
    of: &Type,
    format: FieldFormat,
    values: Vec<Option<Bytes>>,
) -> Result<Vec<ScalarValue>> {
    let decode = |bytes: Option<Bytes>| match (bytes, of, format) {
        (None, ..) => Ok(ScalarValue::Null),
        (Some(bytes), &Type::UUID, FieldFormat::Binary) if bytes.len() == 16 => {
            let parts =
                [0..4, 4..6, 6..8, 8..10, 10..16].map(|part| format!("{:x}", bytes.slice(part)));
            Ok(parts.join("-").into())
        }
        (Some(bytes), &Type::NUMERIC, FieldFormat::Binary) => binary_numeric(bytes).map(Into::into),
        (
            Some(bytes),
            &(Type::UNKNOWN | Type::UUID | Type::NUMERIC | Type::TEXT | Type::VARCHAR),
            _,
        ) => text(&bytes).map(Into::into),
        (Some(bytes), ..) => by_library(of, format, bytes)
            .map_err(|error| exec_datafusion_err!("a parameter is no {of}: {error}")),
    };
    let values: Vec<_> = values.into_iter().map(decode).try_collect()?;
    if *of == Type::NUMERIC { as_decimals(&values) } else { Ok(values) }
}

fn text(bytes: &[u8]) -> Result<&str> {
    str::from_utf8(bytes).map_err(|_| exec_datafusion_err!("a parameter is not UTF-8"))
}

/// Its text. It has digits in base 10,000, and says which power of that the first one counts.
fn binary_numeric(mut bytes: Bytes) -> Result<String> {
    let header = [(); 4].map(|()| bytes.try_get_i16().ok());
    let [Some(count), Some(weight), Some(sign @ (0 | 0x4000)), Some(_)] = header else {
        return exec_err!("a numeric parameter is not a finite number");
    };
    let digits =
        std::iter::from_fn(|| bytes.try_get_u16().ok()).map(|it| format!("{it:04}")).join("");
    let exponent = 4 * (i32::from(weight) + 1 - i32::from(count));
    Ok(format!("{}0{digits}e{exponent}", if sign == 0 { "" } else { "-" }))
}

/// Texts such as `1.50` and `1E-7`, as decimals of a type that holds them all exactly.
fn as_decimals(texts: &[ScalarValue]) -> Result<Vec<ScalarValue>> {
    let (mut whole, mut scale) = (1, 0);
    for text in texts.iter().filter_map(|text| text.try_as_str()?) {
        let (digits, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
        let exponent: i16 =
            exponent.parse().map_err(|_| exec_datafusion_err!("{text} is no number"))?;
        let (before, after) = digits.split_once('.').unwrap_or((digits, ""));
        let before = before.trim_start_matches(['-', '+', '0']);
        whole = whole.max(before.len().saturating_add_signed(exponent.into()));
        scale = scale.max(after.len().saturating_add_signed(-isize::from(exponent)));
    }
    if whole + scale > MOST_DIGITS {
        return exec_err!("a numeric parameter has more than {MOST_DIGITS} digits");
    }
    let (digits, scale) = ((whole + scale) as u8, scale as i8);
    let parse = |text: &ScalarValue| {
        let text = text.try_as_str().flatten();
        let value =
            text.map(|text| parse_decimal::<Decimal256Type>(text, digits, scale)).transpose()?;
        Ok(ScalarValue::Decimal256(value, digits, scale))
    };
    texts.iter().map(parse).collect()
}

/// The library decodes only whole portals, so this makes one for a single value.
fn by_library(of: &Type, format: FieldFormat, bytes: Bytes) -> Result<ScalarValue> {
    let statement = Arc::new(StoredStatement::new(String::new(), (), vec![Some(of.clone())]));
    let bind = Bind::new(None, None, vec![format.value()], vec![Some(bytes)], Vec::new());
    let decoded = Portal::try_new(&bind, statement)
        .and_then(|portal| deserialize_parameters_with_server_types(&portal, &[], &[]));
    let decoded = decoded.map_err(|error| Error::External(error.into()))?;
    Ok(match decoded.get_placeholders_with_values("$1")?.value {
        // The library gives the instant, but leaves out that it is one.
        ScalarValue::TimestampMicrosecond(instant, None) if *of == Type::TIMESTAMPTZ => {
            ScalarValue::TimestampMicrosecond(instant, Some("UTC".into()))
        }
        value => value,
    })
}

/// Any value of a parameter's type, by which a statement can be planned before it has its own.
pub fn example(of: &Type) -> Option<ScalarValue> {
    let data_type = match *of {
        Type::BOOL => DataType::Boolean,
        Type::INT2 | Type::INT4 | Type::INT8 => DataType::Int64,
        Type::FLOAT4 | Type::FLOAT8 => DataType::Float64,
        Type::NUMERIC => DataType::Decimal128(18, 3),
        Type::TEXT | Type::VARCHAR => DataType::Utf8,
        Type::BYTEA => DataType::Binary,
        Type::DATE => DataType::Date32,
        Type::TIME => DataType::Time64(TimeUnit::Microsecond),
        Type::TIMESTAMP => DataType::Timestamp(TimeUnit::Microsecond, None),
        Type::TIMESTAMPTZ => DataType::Timestamp(TimeUnit::Microsecond, Some("UTC".into())),
        Type::INTERVAL => DataType::Interval(IntervalUnit::MonthDayNano),
        _ => return None,
    };
    ScalarValue::new_default(&data_type).ok()
}
