//! Writes rows as one local file.

mod arrow;
mod compression;
mod csv;
mod foreign;
mod json;
mod parquet;

use std::path::PathBuf;
use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::compute::{CastOptions, cast_with_options};
use datafusion::arrow::datatypes::{DataType, FieldRef, Schema, SchemaRef};
use datafusion::common::plan_err;
use datafusion::datasource::file_format::arrow::ArrowFormat;
use datafusion::datasource::file_format::csv::CsvFormat;
use datafusion::datasource::file_format::json::JsonFormat;
use datafusion::datasource::file_format::parquet::ParquetFormat;
use datafusion::execution::SessionState;
use futures::future;
use futures::stream::{BoxStream, StreamExt, TryStreamExt};
use itertools::Itertools;
use tokio::sync::mpsc;

use super::budget::Budget;
use super::columns::map_types;
use super::sink::Destination;
use crate::threads::blocking;
use crate::{Batches, Result};

/// About the size in Arrow of the rows that one thread turns into text at a time.
const TEXT_CHUNK_BYTES: usize = 2 << 20;

/// A file to write.
pub struct Output<'a> {
    pub path: PathBuf,
    /// What it will be called.
    pub name: &'a str,
    pub budget: Budget,
}

#[derive(Debug)]
pub struct Format {
    writer: Writer,
    /// The columns, with the types that the writer takes.
    schema: SchemaRef,
}

#[derive(Debug)]
enum Writer {
    Arrow,
    Csv(Arc<csv::Writer>),
    Json(json::Writer),
    Parquet(Box<parquet::Writer>),
    Foreign(Box<foreign::Writer>),
}

impl Format {
    /// For the destination's columns at `stored`. It fails if the format cannot hold one of them.
    pub fn new(destination: &Destination, stored: &[usize], state: &SessionState) -> Result<Self> {
        let (format, columns) = (&destination.format, destination.schema.project(stored)?);
        let typed = |name: &str, written_as: fn(DataType) -> Result<DataType, &'static str>| {
            let field = |field: &FieldRef| {
                map_types(field, &|data_type| {
                    written_as(data_type).or_else(|what| {
                        plan_err!("column {}: {name} cannot hold {what}", field.name())
                    })
                })
            };
            let fields: Vec<_> = columns.fields().iter().map(field).try_collect()?;
            Result::<_>::Ok(Arc::new(Schema::new_with_metadata(fields, columns.metadata().clone())))
        };
        Ok(if let Some(format) = format.downcast_ref::<ParquetFormat>() {
            let schema = typed("Parquet", parquet::written_as)?;
            let writer =
                parquet::Writer::new(format.options(), &schema, destination.order.as_ref())?;
            Self { writer: Writer::Parquet(Box::new(writer)), schema }
        } else if let Some(format) = format.downcast_ref::<CsvFormat>() {
            let writer = csv::Writer::new(format.options(), destination.is_table, state);
            Self { writer: Writer::Csv(Arc::new(writer)), schema: typed("CSV", csv::written_as)? }
        } else if let Some(format) = format.downcast_ref::<JsonFormat>() {
            Self {
                writer: Writer::Json(json::Writer::new(format.options(), destination.is_table)),
                schema: typed("JSON", without_bytes)?,
            }
        } else if format.is::<ArrowFormat>() {
            Self { writer: Writer::Arrow, schema: typed("Arrow", arrow::written_as)? }
        } else {
            let writer = foreign::Writer { format: format.clone(), state: state.clone() };
            Self { writer: Writer::Foreign(Box::new(writer)), schema: Arc::new(columns) }
        })
    }

    pub async fn write(&self, rows: Batches, to: Output<'_>) -> Result<()> {
        let schema = self.schema.clone();
        let rows = rows.map(move |batch| conformed(&batch?, &schema)).boxed();
        let schema = self.schema.clone();
        match &self.writer {
            Writer::Arrow => arrow::write(rows, schema, to).await,
            Writer::Csv(writer) => writer.write(rows, schema, to).await,
            Writer::Json(writer) => writer.write(rows, to).await,
            Writer::Parquet(writer) => writer.write(rows, schema, to).await,
            Writer::Foreign(writer) => writer.write(rows, schema, to).await,
        }
    }
}

fn conformed(batch: &RecordBatch, schema: &SchemaRef) -> Result<RecordBatch> {
    let strict = CastOptions { safe: false, ..Default::default() };
    let pairs = batch.columns().iter().zip(schema.fields());
    let columns =
        pairs.map(|(column, field)| cast_with_options(column, field.data_type(), &strict));
    Ok(RecordBatch::try_new(schema.clone(), columns.try_collect()?)?)
}

/// Hands each of `items` in turn to `writer`, on a thread of its own, and gives the writer back.
async fn feed<T: Send + 'static, W: Send + 'static>(
    mut items: BoxStream<'static, Result<T>>,
    mut writer: W,
    write: fn(&mut W, T) -> Result<()>,
) -> Result<W> {
    let (sender, mut receiver) = mpsc::channel(1);
    let send = async move {
        while let Some(item) = items.try_next().await?
            && sender.send(item).await.is_ok()
        {}
        Ok(())
    };
    let write = blocking(move || {
        std::iter::from_fn(|| receiver.blocking_recv())
            .try_for_each(|item| write(&mut writer, item))?;
        Ok(writer)
    });
    let (sent, written): (Result<()>, _) = future::join(send, write).await;
    sent.and(written)
}

/// The type itself, unless it is one of bytes, which text has no spelling for.
fn without_bytes(data_type: DataType) -> Result<DataType, &'static str> {
    match data_type {
        DataType::Dictionary(_, values) => without_bytes(*values),
        _ if data_type.is_binary() => Err("bytes; write encode(column, 'hex') or use Parquet"),
        _ => Ok(data_type),
    }
}
