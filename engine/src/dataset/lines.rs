//! Text files as a table of lines.
//!
//! Files are cut into stretches that are read side by side. A line belongs to the stretch that it
//! starts in.

use std::ops::Range;
use std::slice;
use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::array::{ArrayRef, LargeStringBuilder, RecordBatch, UInt64Array};
use datafusion::arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::{exec_datafusion_err, plan_err};
use datafusion::datasource::TableType;
use datafusion::datasource::listing::ListingTableUrl;
use datafusion::error::Result;
use datafusion::execution::TaskContext;
use datafusion::execution::object_store::ObjectStoreUrl;
use datafusion::logical_expr::Expr;
use futures::{StreamExt, TryStreamExt, stream};
use object_store::ObjectMeta;
use object_store::ObjectStore;
use url::Url;

use super::Origin;
use crate::fragment::Plan;
use crate::identity::pinned;
use crate::provided::{Batches, Provided, ProvidedTable, Share, projected};

const STRETCH_BYTES: u64 = 4 << 20;

/// Read past a stretch for the end of its last line: at first this much, and then twice as much each time.
const OVERRUN_BYTES: u64 = 16 << 10;

const GUESSED_LINE_BYTES: u64 = 64;

/// A line, and where it starts if the files are laid end to end.
fn schema() -> SchemaRef {
    let fields = vec![
        Field::new("line", DataType::LargeUtf8, false),
        Field::new("offset", DataType::UInt64, false),
    ];
    Arc::new(Schema::new(fields))
}

/// The files at a path. They are listed for every job, so that changes are seen.
#[derive(Debug)]
pub struct TextFiles {
    path: String,
    url: ListingTableUrl,
}

impl TextFiles {
    pub fn new(path: &str) -> Result<Self> {
        // A name that looks like a glob may be a file's very own.
        let file = std::path::absolute(path).ok().filter(|file| file.is_file());
        let url = match file.and_then(|file| Url::from_file_path(file).ok()) {
            Some(file) => ListingTableUrl::parse(file),
            None => ListingTableUrl::parse(path),
        };
        Ok(Self { path: path.to_owned(), url: url? })
    }

    pub async fn list(&self, state: &dyn Session) -> Result<Lines> {
        let store = state.runtime_env().object_store(&self.url)?;
        let listing = match self.path.contains("**") {
            true => store.list(Some(self.url.prefix())).err_into().boxed(),
            false => self.url.list_all_files(state, &*store, "").await?,
        };
        let mut files: Vec<_> = listing.try_collect().await?;
        files.retain(|file| self.url.contains(&file.location, false));
        if files.is_empty() {
            return plan_err!("there is no file at {}", self.path);
        }
        files.sort_by(|a, b| a.location.cmp(&b.location));
        let count = files.iter().map(|file| i128::from(file.size.div_ceil(STRETCH_BYTES))).sum();
        Ok(Lines::new(self.url.object_store(), store, files, 0..count))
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
        ProvidedTable(Arc::new(self.list(state).await?)).scan(state, columns, &[], None).await
    }
}

#[derive(Debug, Clone)]
pub struct Lines {
    url: ObjectStoreUrl,
    store: Arc<dyn ObjectStore>,
    files: Vec<ObjectMeta>,
    /// Those that it reads, counted over all the files.
    stretches: Range<i128>,
}

impl Lines {
    pub fn new(
        url: ObjectStoreUrl,
        store: Arc<dyn ObjectStore>,
        files: Vec<ObjectMeta>,
        stretches: Range<i128>,
    ) -> Self {
        Self { store: pinned(store, &url, &files), url, files, stretches }
    }

    /// For each of its stretches: the file, where that starts, and where the stretch starts in it.
    fn places(&self) -> Vec<(usize, u64, u64)> {
        let (mut all, mut base) = (Vec::new(), 0);
        for (index, &ObjectMeta { size, .. }) in self.files.iter().enumerate() {
            all.extend((0..size).step_by(STRETCH_BYTES as usize).map(|start| (index, base, start)));
            base += size;
        }
        let own = (0..).zip(all).filter(|(number, _)| self.stretches.contains(number));
        own.map(|(_, place)| place).collect()
    }

    /// The lines that start in the stretch from `start` of a file, which itself starts at `base`.
    async fn read(&self, file: usize, base: u64, start: u64) -> Result<RecordBatch> {
        let (path, size) = (&self.files[file].location, self.files[file].size);
        // The byte before the stretch says whether a line starts with it.
        let (from, end) = (start.saturating_sub(1), size.min(start + STRETCH_BYTES));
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

impl Provided for Lines {
    fn name(&self) -> &str {
        "lines"
    }

    fn schema(&self) -> SchemaRef {
        schema()
    }

    fn rows(&self) -> usize {
        let bytes =
            |(file, _, start): (usize, _, u64)| STRETCH_BYTES.min(self.files[file].size - start);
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
            stretches: self.stretches.clone(),
        })
    }

    fn part(&self, share: Share) -> Option<Arc<dyn Provided>> {
        Some(Arc::new(Self { stretches: share.run_of(&self.stretches), ..self.clone() }))
    }

    fn batches(self: Arc<Self>, share: Share, columns: Vec<usize>, _: Arc<TaskContext>) -> Batches {
        let stretches = self.places();
        let read = move |(index, base, start): (usize, u64, u64)| {
            let (this, columns) = (self.clone(), columns.clone());
            async move { projected(&this.read(index, base, start).await?, &columns) }
        };
        stream::iter(share.of(stretches.into_iter())).then(read).boxed()
    }
}
