//! A chunk on its way to the host.

use std::ops::Range;

use arrow::array::{RecordBatch, RecordBatchOptions};
use arrow::datatypes::{DataType, SchemaRef};
use rayon::prelude::*;

use crate::column::{Download, nested};
use crate::tuning::PARALLEL_DECODE_ROWS;
use crate::{Chunk, Job, Result};

/// It needs no more kernels, so any thread can download it.
pub struct ChunkDownload {
    rows: usize,
    columns: Vec<Download>,
}

impl Chunk {
    /// Downloads the chunk as a batch with this schema. A struct takes a column for each of its
    /// [parts](crate::Expr::parts).
    pub fn to_arrow(&self, job: &Job, schema: SchemaRef) -> Result<RecordBatch> {
        self.for_download(job)?.to_arrow(job, 0..self.rows, schema)
    }

    pub(crate) fn for_download(&self, job: &Job) -> Result<ChunkDownload> {
        let columns = self.columns.iter().map(|column| column.for_download(job));
        Ok(ChunkDownload { rows: self.rows, columns: columns.collect::<Result<_>>()? })
    }
}

impl ChunkDownload {
    pub fn rows(&self) -> usize {
        self.rows
    }

    pub fn chunk(&self) -> Chunk {
        let columns = self.columns.iter().map(|column| column.column().clone());
        Chunk { rows: self.rows, columns: columns.collect() }
    }

    /// About the most that its arrays will take.
    pub fn arrow_bytes(&self) -> usize {
        self.columns.iter().map(Download::arrow_bytes).sum()
    }

    pub fn widest_column_bytes(&self) -> usize {
        self.columns.iter().map(Download::arrow_bytes).max().unwrap_or(0)
    }

    pub fn to_arrow(
        &self,
        job: &Job,
        rows: Range<usize>,
        schema: SchemaRef,
    ) -> Result<RecordBatch> {
        let mut rest = &self.columns[..];
        let fields = schema.fields().iter().map(|field| {
            let own = rest.split_off(..nested::column_count(field.data_type()));
            (field.data_type(), own.unwrap_or_default())
        });
        let fields = Vec::from_iter(fields);
        let decode = |&(data_type, columns): &(&DataType, &[Download])| {
            let parts = columns.iter().map(|column| column.rows(job, rows.clone()));
            nested::decoded(data_type, &mut parts.collect::<Result<Vec<_>>>()?.into_iter())
        };
        let arrays = match rows.len() {
            ..PARALLEL_DECODE_ROWS => fields.iter().map(decode).collect::<Result<_>>()?,
            _ => job.on_its_threads(|| fields.par_iter().map(decode).collect::<Result<_>>())?,
        };
        let options = RecordBatchOptions::new().with_row_count(Some(rows.len()));
        Ok(RecordBatch::try_new_with_options(schema, arrays, &options)?)
    }
}
