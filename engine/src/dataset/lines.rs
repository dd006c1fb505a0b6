//! Text files as a table of lines.
//!
//! Files are cut into blocks that are read side by side. A line belongs to the block that it
//! starts in.

use std::fmt;
use std::ops::Range;
use std::slice;
use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::array::{ArrayRef, LargeStringBuilder, RecordBatch, UInt64Array};
use datafusion::arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::exec_datafusion_err;
use datafusion::datasource::TableType;
use datafusion::error::Result;
use datafusion::execution::TaskContext;
use datafusion::execution::object_store::ObjectStoreUrl;
use datafusion::logical_expr::Expr;
use futures::{StreamExt, stream};
use object_store::{ObjectMeta, ObjectStore};

use crate::identity::pinned;
use crate::plans::Plan;
use crate::plans::table_source::{Batches, Origin, Share, SourceTable, TableSource, projected};

const BLOCK_BYTES: u64 = 4 << 20;

/// How far past a block to read for the end of its last line. This doubles until the end is found.
const OVERRUN_BYTES: u64 = 16 << 10;

const GUESSED_LINE_BYTES: u64 = 64;

/// The columns: a line, and the offset at which it starts if the files are laid end to end.
fn schema() -> SchemaRef {
    let fields = vec![
        Field::new("line", DataType::LargeUtf8, false),
        Field::new("offset", DataType::UInt64, false),
    ];
    Arc::new(Schema::new(fields))
}

/// Finds the files that [`Dataset::read_lines`](super::Dataset::read_lines) reads. It is asked again
/// for every job, so that changes are seen.
#[async_trait]
pub trait FileLister: fmt::Debug + Send + Sync {
    /// The URL of the files' store, which `state` must have, and the files in the order to read them.
    async fn list(&self, state: &dyn Session) -> Result<(ObjectStoreUrl, Vec<ObjectMeta>)>;
}

/// The table of the lines of whichever files its lister finds.
#[derive(Debug)]
pub struct TextFiles(pub Arc<dyn FileLister>);

impl TextFiles {
    async fn list(&self, state: &dyn Session) -> Result<Lines> {
        let (url, files) = self.0.list(state).await?;
        let store = state.runtime_env().object_store(&url)?;
        let count = files.iter().map(|file| i128::from(file.size.div_ceil(BLOCK_BYTES))).sum();
        Ok(Lines { _lister: Some(self.0.clone()), ..Lines::new(url, store, files, 0..count) })
    }
}

#[async_trait]
impl TableProvider for TextFiles {
    fn schema(&self) -> SchemaRef {
        schema()
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    async fn scan(
        &self,
        state: &dyn Session,
        columns: Option<&Vec<usize>>,
        _: &[Expr],
        _: Option<usize>,
    ) -> Result<Plan> {
        SourceTable(Arc::new(self.list(state).await?)).scan(state, columns, &[], None).await
    }
}

#[derive(Debug, Clone)]
pub struct Lines {
    url: ObjectStoreUrl,
    store: Arc<dyn ObjectStore>,
    files: Vec<ObjectMeta>,
    /// The blocks that this scan reads, numbered over all the files.
    blocks: Range<i128>,
    /// A lister may own temporary files, such as the copy of a pipe, which must outlive the scan.
    _lister: Option<Arc<dyn FileLister>>,
}

impl Lines {
    pub fn new(
        url: ObjectStoreUrl,
        store: Arc<dyn ObjectStore>,
        files: Vec<ObjectMeta>,
        blocks: Range<i128>,
    ) -> Self {
        Self { store: pinned(store, &url, &files), url, files, blocks, _lister: None }
    }

    /// For each of its blocks: the file, where that starts, and where the block starts in it.
    fn places(&self) -> Vec<(usize, u64, u64)> {
        let (mut all, mut base) = (Vec::new(), 0);
        for (index, &ObjectMeta { size, .. }) in self.files.iter().enumerate() {
            all.extend((0..size).step_by(BLOCK_BYTES as usize).map(|start| (index, base, start)));
            base += size;
        }
        let own = (0..).zip(all).filter(|(number, _)| self.blocks.contains(number));
        own.map(|(_, place)| place).collect()
    }

    /// The lines that start in the block from `start` of a file, which itself starts at `base`.
    async fn read(&self, file: usize, base: u64, start: u64) -> Result<RecordBatch> {
        let (path, size) = (&self.files[file].location, self.files[file].size);
        // The byte before the block says whether a line starts with it.
        let (from, end) = (start.saturating_sub(1), size.min(start + BLOCK_BYTES));
        let last = (end - 1 - from) as usize;
        let after_newline = |bytes: &[u8], at: usize| {
            Some(at + 1 + bytes[at..].iter().position(|&byte| byte == b'\n')?)
        };
        let mut overrun = OVERRUN_BYTES;
        let (bytes, first, past) = loop {
            let until = size.min(end + overrun);
            let bytes =
                self.store.get_ranges(path, slice::from_ref(&(from..until))).await?.remove(0);
            let first = if start == 0 { Some(0) } else { after_newline(&bytes[..last], 0) };
            let past = after_newline(&bytes, last).or((until == size).then_some(bytes.len()));
            match (first, past) {
                (None, _) => return Ok(RecordBatch::new_empty(schema())),
                (Some(first), Some(past)) => break (bytes, first, past),
                (Some(_), None) => overrun *= 2,
            }
        };
        let from = from + first as u64;
        let text = std::str::from_utf8(&bytes[first..past]).map_err(|error| {
            exec_datafusion_err!(
                "{path} is not UTF-8 at byte {}",
                from + error.valid_up_to() as u64
            )
        })?;
        let (mut lines, mut offsets) =
            (LargeStringBuilder::with_capacity(0, text.len()), Vec::new());
        for line in text.lines() {
            lines.append_value(line);
            offsets.push(base + from + (line.as_ptr().addr() - text.as_ptr().addr()) as u64);
        }
        let columns: Vec<ArrayRef> =
            vec![Arc::new(lines.finish()), Arc::new(UInt64Array::from(offsets))];
        Ok(RecordBatch::try_new(schema(), columns)?)
    }
}

impl TableSource for Lines {
    fn name(&self) -> &str {
        "lines"
    }

    fn schema(&self) -> SchemaRef {
        schema()
    }

    fn rows(&self) -> usize {
        let bytes =
            |(file, _, start): (usize, _, u64)| BLOCK_BYTES.min(self.files[file].size - start);
        let lines =
            self.places().into_iter().map(|place| bytes(place).div_ceil(GUESSED_LINE_BYTES));
        lines.sum::<u64>() as usize
    }

    fn ascending_column(&self) -> Option<usize> {
        Some(1)
    }

    fn files(&self) -> &[ObjectMeta] {
        &self.files
    }

    fn origin(&self) -> Option<Origin> {
        Some(Origin::Lines {
            store: self.url.to_string(),
            files: self.files.iter().map(|file| (file.location.to_string(), file.size)).collect(),
            blocks: self.blocks.clone(),
        })
    }

    fn part(&self, share: Share) -> Option<Arc<dyn TableSource>> {
        Some(Arc::new(Self { blocks: share.run_of(&self.blocks), ..self.clone() }))
    }

    fn batches(self: Arc<Self>, share: Share, columns: Vec<usize>, _: Arc<TaskContext>) -> Batches {
        let blocks = self.places();
        let read = move |(index, base, start): (usize, u64, u64)| {
            let (this, columns) = (self.clone(), columns.clone());
            async move { projected(&this.read(index, base, start).await?, &columns) }
        };
        stream::iter(share.of(blocks.into_iter())).then(read).boxed()
    }
}
