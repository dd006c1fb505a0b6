//! Arrow IPC, in the file format.

use std::fs::File;
use std::io::BufWriter;
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, AsArray, RecordBatch};
use datafusion::arrow::datatypes::{DataType, SchemaRef};
use datafusion::arrow::ipc::CompressionType;
use datafusion::arrow::ipc::writer::{FileWriter, IpcWriteOptions};

use super::{Output, feed};
use crate::threads::blocking;
use crate::{Batches, Result};

/// A file has one dictionary for each column, where batches may each have their own.
pub fn written_as(data_type: DataType) -> Result<DataType, &'static str> {
    Ok(if let DataType::Dictionary(_, values) = data_type { *values } else { data_type })
}

pub async fn write(
    rows: Batches,
    schema: SchemaRef,
    Output { path, .. }: Output<'_>,
) -> Result<()> {
    let options =
        IpcWriteOptions::default().try_with_compression(Some(CompressionType::LZ4_FRAME))?;
    let writer = blocking(move || {
        Ok(FileWriter::try_new_with_options(BufWriter::new(File::create(path)?), &schema, options)?)
    });
    let mut writer =
        feed(rows, writer.await?, |writer, batch| Ok(writer.write(&compacted(&batch)?)?)).await?;
    blocking(move || Ok(writer.finish()?)).await
}

/// The writer stores all of the buffers that string views point into, and so the text of rows that were left out.
fn compacted(batch: &RecordBatch) -> Result<RecordBatch> {
    let compact = |column: &ArrayRef| match column.as_string_view_opt() {
        Some(views) => Arc::new(views.gc()),
        None => column.clone(),
    };
    Ok(RecordBatch::try_new(batch.schema(), batch.columns().iter().map(compact).collect())?)
}
