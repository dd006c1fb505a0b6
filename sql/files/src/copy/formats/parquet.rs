//! Parquet, whose row groups and their columns are all encoded side by side.

use std::fs::File;
use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::{DataType, IntervalUnit, Schema, SchemaRef};
use datafusion::common::config::TableParquetOptions;
use datafusion::common::plan_err;
use datafusion::parquet::arrow::ArrowWriter;
use datafusion::parquet::arrow::arrow_writer::{
    ArrowColumnChunk, ArrowColumnWriter, ArrowWriterOptions, compute_leaves,
};
use datafusion::parquet::file::metadata::SortingColumn;
use datafusion::parquet::file::properties::{WriterProperties, WriterPropertiesBuilder};
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_expr::{LexOrdering, PhysicalSortExpr};
use futures::{StreamExt, TryStreamExt, stream};
use itertools::Itertools;
use lanesql_engine::chunks::chunks;

use super::{Output, feed};
use crate::threads::blocking;
use crate::{Batches, Result};

/// A row group ends early once its rows take about this much in Arrow.
const ROW_GROUP_BYTES: usize = 256 << 20;

/// A thread for each column would cost a row group of fewer rows more than it saves.
const FEW_ROWS: usize = 4096;

pub fn written_as(data_type: DataType) -> Result<DataType, &'static str> {
    use DataType::*;
    match data_type {
        // The writer has no dictionaries of views.
        Dictionary(keys, values) if *values == Utf8View => Ok(Dictionary(keys, Box::new(Utf8))),
        Dictionary(keys, values) if *values == BinaryView => Ok(Dictionary(keys, Box::new(Binary))),
        Dictionary(_, values) if !values.is_string() && !values.is_binary() => Ok(*values),
        Interval(IntervalUnit::MonthDayNano) => Err("this kind of interval; cast it to text"),
        Struct(fields) if fields.is_empty() => Err("a struct with no fields"),
        Union(..) => Err("a union"),
        _ => Ok(data_type),
    }
}

#[derive(Debug)]
pub struct Writer {
    properties: WriterProperties,
}

impl Writer {
    pub fn new(
        options: &TableParquetOptions,
        schema: &SchemaRef,
        order: Option<&LexOrdering>,
    ) -> Result<Self> {
        if options.crypto.file_encryption.is_some() || options.crypto.factory_id.is_some() {
            return plan_err!("encrypted Parquet cannot be written");
        }
        let mut options = options.clone();
        if !options.global.skip_arrow_metadata {
            options.arrow_schema(schema);
        }
        let sorting = order.and_then(|order| sorting_columns(order, schema));
        Ok(Self {
            properties: WriterPropertiesBuilder::try_from(&options)?
                .set_sorting_columns(sorting)
                .build(),
        })
    }

    pub async fn write(
        &self,
        rows: Batches,
        schema: SchemaRef,
        Output { path, budget, .. }: Output<'_>,
    ) -> Result<()> {
        let options = ArrowWriterOptions::new()
            .with_properties(self.properties.clone())
            .with_skip_arrow_metadata(true);
        let (file, factory) = blocking(move || {
            Ok(ArrowWriter::try_new_with_options(File::create(path)?, schema, options)?
                .into_serialized_writer()?)
        })
        .await?;
        let descriptor = file.schema_descr();
        let leaves = (0..descriptor.num_columns()).map(|leaf| descriptor.get_column_root_idx(leaf));
        let leaves = leaves.dedup_with_count().map(|(count, _)| count).collect_vec();

        let bytes = ROW_GROUP_BYTES.min(budget.bytes);
        let groups =
            chunks(rows, self.properties.max_row_group_row_count().unwrap_or(usize::MAX), bytes);
        let encoded = groups.enumerate().map(move |(index, group)| {
            let (writers, leaves) = (factory.create_column_writers(index), leaves.clone());
            async move { encode(group?.into(), writers?, &leaves, budget.threads).await }
        });
        let encoded = encoded.buffered((budget.bytes / bytes.max(1)).clamp(1, budget.threads));
        let file = feed(encoded.boxed(), file, |file, columns| {
            let mut group = file.next_row_group()?;
            columns.into_iter().try_for_each(|column| column.append_to_row_group(&mut group))?;
            Ok(group.close().map(drop)?)
        })
        .await?;
        blocking(move || Ok(file.close().map(drop)?)).await
    }
}

/// One row group's column chunks. `leaves` says how many of the writers belong to each column.
async fn encode(
    batches: Arc<[RecordBatch]>,
    writers: Vec<ArrowColumnWriter>,
    leaves: &[usize],
    threads: usize,
) -> Result<Vec<ArrowColumnChunk>> {
    let mut writers = writers.into_iter();
    let columns = leaves.iter().enumerate().map(|(column, &leaves)| {
        let (batches, mut writers) = (batches.clone(), writers.by_ref().take(leaves).collect_vec());
        move || {
            for batch in &*batches {
                let leaves =
                    compute_leaves(batch.schema_ref().field(column), batch.column(column))?;
                writers
                    .iter_mut()
                    .zip(&leaves)
                    .try_for_each(|(writer, leaf)| writer.write(leaf))?;
            }
            Result::<Vec<_>>::Ok(writers.into_iter().map(ArrowColumnWriter::close).try_collect()?)
        }
    });
    let columns = columns.collect_vec();
    if batches.iter().map(RecordBatch::num_rows).sum::<usize>() < FEW_ROWS {
        return blocking(move || columns.into_iter().map(|encode| encode()).flatten_ok().collect())
            .await;
    }
    stream::iter(columns.into_iter().map(blocking).collect_vec())
        .buffered(threads)
        .try_concat()
        .await
}

/// The leading keys of the order that are columns. A nested column would shift the others' numbers.
fn sorting_columns(order: &LexOrdering, schema: &Schema) -> Option<Vec<SortingColumn>> {
    let key = |key: &PhysicalSortExpr| {
        let position = schema.index_of(key.expr.downcast_ref::<Column>()?.name()).ok()?;
        let is_flat =
            schema.fields()[..=position].iter().all(|field| !field.data_type().is_nested());
        let (descending, nulls_first) = (key.options.descending, key.options.nulls_first);
        is_flat.then_some(SortingColumn { column_idx: position as i32, descending, nulls_first })
    };
    Some(order.iter().map_while(key).collect_vec()).filter(|columns| !columns.is_empty())
}
