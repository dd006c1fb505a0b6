//! Where a pipeline's rows come from: chunks of device columns.

mod chunk_list;
mod download;

use std::fmt::Debug;
use std::sync::Arc;
use std::time::Instant;

use arrow::array::{ArrayRef, RecordBatch};
use arrow::datatypes::SchemaRef;
use rayon::prelude::*;

pub(crate) use chunk_list::{ChunkList, footprint};
pub(crate) use download::ChunkDownload;

use crate::column::types::plain_type;
use crate::column::{MAX_ROWS, check_rows, text};
use crate::error::invalid;
use crate::{Column, Encoder, Expr, Job, Result, timeline};

/// Some rows of a table: device columns of one length. Each has its own encoding.
#[derive(Debug, Clone)]
pub struct Chunk {
    pub(crate) rows: usize,
    pub(crate) columns: Vec<Column>,
}

impl Chunk {
    /// The most rows that one can have.
    pub const MAX_ROWS: usize = MAX_ROWS;

    /// A chunk of `rows` rows. It may have no columns.
    pub fn new(rows: usize, columns: Vec<Column>) -> Result<Self> {
        if let Some(column) = columns.iter().find(|column| column.len() != rows) {
            return Err(invalid!("a column of {} rows is in a chunk of {rows}", column.len()));
        }
        check_rows(rows as u64)?;
        Ok(Self { rows, columns })
    }

    /// Uploads `batches` as one chunk. Each encoder takes the column at the position paired with it.
    pub fn encode(
        job: &Job,
        encoders: &mut [(usize, Encoder)],
        batches: &[RecordBatch],
    ) -> Result<Self> {
        let encode = |(position, encoder): &mut (usize, Encoder)| {
            let array = |batch: &RecordBatch| batch.columns().get(*position).cloned();
            let arrays: Option<Vec<ArrayRef>> = batches.iter().map(array).collect();
            encoder
                .encode(job, &arrays.ok_or_else(|| invalid!("a batch has no column {position}"))?)
        };
        let start = Instant::now();
        let columns =
            job.on_its_threads(|| encoders.par_iter_mut().map(encode).collect::<Result<_>>())?;
        job.note_encoding(timeline::note_since(start, "encode", "chunk"));
        Self::new(batches.iter().map(RecordBatch::num_rows).sum(), columns)
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// The columns.
    pub fn columns(&self) -> &[Column] {
        &self.columns
    }

    /// The rows of `chunks` as one. There must be at least one, and all must have the same types.
    pub fn concat(job: &Job, mut chunks: Vec<Self>) -> Result<Self> {
        if chunks.len() <= 1 {
            return chunks.pop().ok_or_else(|| invalid!("there is nothing to concatenate"));
        }
        let concat = |position: usize| {
            let parts: Vec<_> = chunks.iter().map(|chunk| &chunk.columns[position]).collect();
            Column::concat(job, &parts)
        };
        let columns = (0..chunks[0].columns.len()).map(concat).collect::<Result<_>>()?;
        Self::new(chunks.iter().map(Self::rows).sum(), columns)
    }

    /// The device memory that it keeps in use, in bytes.
    pub fn size_in_bytes(&self) -> usize {
        self.columns.iter().map(Column::size_in_bytes).sum()
    }

    /// The same rows, holding on to no strings but their own.
    pub fn shrunk(&self, job: &Job) -> Result<Self> {
        Self::new(
            self.rows,
            self.columns.iter().map(|column| text::shrunk(job, column)).collect::<Result<_>>()?,
        )
    }

    /// A new column to stand for each of its own.
    pub(crate) fn new_names(&self) -> Result<Vec<Expr>> {
        self.columns.iter().map(|column| Expr::new_column("stored", column.data_type())).collect()
    }
}

/// Chunks that are made as they are asked for.
pub type Chunks<'a> = Box<dyn Iterator<Item = Result<Chunk>> + 'a>;

/// Anything that a [`Pipeline`](crate::Pipeline) can scan: a resident table, a cache, a stream.
pub trait Input: Debug + Send + Sync {
    /// What to call it when a pipeline is explained.
    fn name(&self) -> &str;

    /// Its columns.
    fn schema(&self) -> SchemaRef;

    /// Its rows, with just the columns at these positions, in this order.
    fn read<'a>(&'a self, job: &Job, columns: &[usize]) -> Result<Chunks<'a>>;

    /// Tells which inputs are the same. Two inputs of one graph of pipelines that have the same id
    /// have the same schema and give the same rows, so work on them may be shared.
    ///
    /// A [`Table`]'s id is the address of its chunks.
    fn source_id(&self) -> Option<u64> {
        None
    }
}

/// A table that stays in device memory.
#[derive(Debug, Clone)]
pub struct Table {
    schema: SchemaRef,
    chunks: Arc<[Chunk]>,
}

impl Table {
    /// Uploads a batch, as one chunk unless it is too large for that.
    pub fn upload(job: &Job, batch: &RecordBatch) -> Result<Self> {
        let schema = batch.schema();
        let encoders = schema.fields().iter().enumerate();
        let encoders =
            encoders.map(|(position, field)| Ok((position, Encoder::new(field.data_type())?)));
        let mut encoders: Vec<_> = encoders.collect::<Result<_>>()?;
        let step = job.device().rows_per_chunk();
        let slices = (0..batch.num_rows())
            .step_by(step)
            .map(|start| batch.slice(start, step.min(batch.num_rows() - start)));
        let chunks = slices
            .map(|slice| Chunk::encode(job, &mut encoders, &[slice]))
            .collect::<Result<_>>()?;
        Self::new(schema, chunks)
    }

    /// A table of chunks that are on the device already.
    pub fn new(schema: SchemaRef, chunks: Vec<Chunk>) -> Result<Self> {
        let types = || schema.fields().iter().map(|field| plain_type(field.data_type()));
        if !chunks.iter().all(|chunk| chunk.columns.iter().map(Column::data_type).eq(types())) {
            return Err(invalid!("a chunk's columns do not match the schema"));
        }
        Ok(Self { schema, chunks: chunks.into() })
    }

    /// The chunks, in order.
    pub fn chunks(&self) -> &[Chunk] {
        &self.chunks
    }
}

impl Input for Table {
    fn name(&self) -> &str {
        "table"
    }

    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn read<'a>(&'a self, _: &Job, columns: &[usize]) -> Result<Chunks<'a>> {
        let positions = columns.to_vec();
        Ok(Box::new(self.chunks.iter().map(move |chunk| {
            let columns: Option<_> =
                positions.iter().map(|&position| chunk.columns.get(position).cloned()).collect();
            Chunk::new(chunk.rows, columns.ok_or_else(|| invalid!("the table has no such column"))?)
        })))
    }

    fn source_id(&self) -> Option<u64> {
        Some(Arc::as_ptr(&self.chunks).addr() as u64)
    }
}
