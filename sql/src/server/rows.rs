//! Results as the protocol's descriptions and rows, and its parameters as values.

use std::sync::Arc;

use bytes::BytesMut;
use datafusion::arrow::array::{ArrayRef, RecordBatch};
use datafusion::arrow::compute::{CastOptions, cast_with_options};
use datafusion::arrow::datatypes::{DataType, FieldRef, IntervalUnit, Schema, TimeUnit};
use datafusion::common::ScalarValue;
use datafusion::execution::SendableRecordBatchStream;
use datafusion_postgres::arrow_pg::datatypes::df::deserialize_parameters_with_server_types;
use datafusion_postgres::arrow_pg::datatypes::field_into_pg_type;
use datafusion_postgres::pgwire;
use futures::{StreamExt, TryStreamExt, stream};
use itertools::Itertools;
use pgwire::api::Type;
use pgwire::api::portal::{Format, Portal};
use pgwire::api::results::{FieldFormat, FieldInfo, QueryResponse};
use pgwire::api::stmt::StoredStatement;
use pgwire::error::PgWireResult;
use pgwire::messages::data::DataRow;
use pgwire::messages::extendedquery::Bind;

use super::errors::{self, PROTOCOL_VIOLATION};
use super::values::{self, wire_type};
use crate::Result;

/// PostgreSQL's type for a column or a parameter.
pub fn pg_type(field: &FieldRef) -> Type {
    match wire_type(field.data_type()) {
        Some(DataType::Decimal256(..)) => Type::NUMERIC,
        Some(sent) => field_into_pg_type(&Arc::new(field.as_ref().clone().with_data_type(sent)))
            .unwrap_or(Type::TEXT),
        None => Type::TEXT,
    }
}

pub fn describe(columns: &Schema, format: &Format) -> PgWireResult<Vec<FieldInfo>> {
    if i16::try_from(columns.fields().len()).is_err() {
        return Err(errors::coded("54011", "a result can have at most 32,767 columns"));
    }
    check_count(format, columns.fields().len())?;
    let describe = |(position, field): (usize, &FieldRef)| {
        let name = errors::without_nul(field.name());
        FieldInfo::new(name, None, None, pg_type(field), format.format_for(position))
    };
    Ok(columns.fields().iter().enumerate().map(describe).collect())
}

fn check_count(format: &Format, count: usize) -> PgWireResult<()> {
    match format {
        Format::Individual(codes) if codes.len() != count => Err(errors::coded(
            PROTOCOL_VIOLATION,
            "the number of formats is not that of the values",
        )),
        _ => Ok(()),
    }
}

/// Encodes each batch when its first row is wanted.
pub fn response(columns: Vec<FieldInfo>, batches: SendableRecordBatchStream) -> QueryResponse {
    let formats = columns.iter().map(FieldInfo::format).collect_vec();
    let encoded = batches.map(move |batch| encode(&batch?, &formats)).map_err(errors::of);
    let rows = encoded.map_ok(|rows| stream::iter(rows.into_iter().map(Ok))).try_flatten();
    QueryResponse::new(Arc::new(columns), rows.fuse())
}

fn encode(batch: &RecordBatch, formats: &[FieldFormat]) -> Result<Vec<DataRow>> {
    let sent = |column: &ArrayRef| match wire_type(column.data_type()) {
        Some(to) => {
            cast_with_options(column, &to, &CastOptions { safe: false, ..Default::default() })
        }
        None => Ok(column.clone()),
    };
    let columns: Vec<_> = batch.columns().iter().map(sent).try_collect()?;
    let writers = columns.iter().zip(formats).map(|(column, format)| match format {
        FieldFormat::Text => values::text(column),
        FieldFormat::Binary => values::binary(column),
    });
    let (writers, mut bytes): (Vec<_>, _) =
        (writers.try_collect()?, BytesMut::with_capacity(1 << 16));
    let encode_row = |row| {
        for (write, column) in writers.iter().zip(&columns) {
            values::write_framed(write, column, row, &mut bytes)?;
        }
        Ok(DataRow::new(bytes.split(), columns.len() as i16))
    };
    (0..batch.num_rows()).map(encode_row).collect()
}

/// The values that a portal has for parameters of these types. One of no known type is a string, which
/// a statement converts as it would a literal.
pub fn parameters<S: Clone>(
    portal: &Portal<S>,
    types: &[Option<Type>],
) -> PgWireResult<Vec<ScalarValue>> {
    check_count(&portal.parameter_format, portal.parameters.len())?;
    let decode = |(position, bytes): (usize, &Option<bytes::Bytes>)| {
        let Some(bytes) = bytes else { return Ok(ScalarValue::Null) };
        let format = portal.parameter_format.format_for(position);
        let text = || {
            let text = str::from_utf8(bytes)
                .map_err(|_| errors::coded("22021", "a parameter is not UTF-8"));
            text.map(ScalarValue::from)
        };
        match types.get(position).cloned().flatten() {
            None | Some(Type::UNKNOWN) => text(),
            // The library would round it to 28 digits.
            Some(Type::NUMERIC)
                if format == FieldFormat::Text && !bytes.iter().any(u8::is_ascii_alphabetic) =>
            {
                let scale = bytes.iter().skip_while(|byte| **byte != b'.').skip(1).count();
                let digits = bytes.iter().filter(|byte| byte.is_ascii_digit()).count();
                let to = DataType::Decimal256(digits.clamp(1, 76) as u8, scale.min(76) as i8);
                text()?.cast_to(&to).map_err(errors::of)
            }
            Some(known) => decode_known(known, bytes.clone(), format),
        }
    };
    portal.parameters.iter().enumerate().map(decode).collect()
}

/// The library decodes only whole portals, so this makes one for a single value.
fn decode_known(
    known: Type,
    bytes: bytes::Bytes,
    format: FieldFormat,
) -> PgWireResult<ScalarValue> {
    let statement = Arc::new(StoredStatement::new(String::new(), (), vec![Some(known.clone())]));
    let bind = Bind::new(None, None, vec![format.value()], vec![Some(bytes)], Vec::new());
    let decoded =
        deserialize_parameters_with_server_types(&Portal::try_new(&bind, statement)?, &[], &[])?;
    Ok(match decoded.get_placeholders_with_values("$1").map_err(errors::of)?.value {
        // The library gives the instant, but leaves out that it is one.
        ScalarValue::TimestampMicrosecond(instant, None) if known == Type::TIMESTAMPTZ => {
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
