//! Results as the protocol's descriptions and rows, and its parameters as values.

use std::sync::Arc;

use bytes::BytesMut;
use datafusion::arrow::array::{ArrayRef, RecordBatch};
use datafusion::arrow::compute::{CastOptions, cast_with_options};
use datafusion::arrow::datatypes::{DataType, FieldRef, Schema};
use datafusion::common::ScalarValue;
use datafusion::execution::SendableRecordBatchStream;
use datafusion_postgres::arrow_pg::datatypes::field_into_pg_type;
use datafusion_postgres::pgwire;
use futures::{StreamExt, TryStreamExt, stream};
use itertools::Itertools;
use pgwire::api::Type;
use pgwire::api::portal::{Format, Portal};
use pgwire::api::results::{FieldFormat, FieldInfo, QueryResponse};
use pgwire::error::PgWireResult;
use pgwire::messages::data::DataRow;

use super::errors::{self, PROTOCOL_VIOLATION};
use super::parameters;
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

/// The values that a portal has for parameters of these types.
pub fn values_of<S>(portal: &Portal<S>, types: &[Option<Type>]) -> PgWireResult<Vec<ScalarValue>> {
    check_count(&portal.parameter_format, portal.parameters.len())?;
    let decode = |(position, bytes): (usize, _)| {
        let of = types.get(position).and_then(Option::as_ref);
        parameters::decode(of, portal.parameter_format.format_for(position), bytes)
            .map_err(errors::of)
    };
    portal.parameters.iter().cloned().enumerate().map(decode).collect()
}
