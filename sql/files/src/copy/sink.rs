//! The node of a plan that writes its rows to files: all of them, or none.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use async_trait::async_trait;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::plan_err;
use datafusion::datasource::file_format::FileFormat;
use datafusion::datasource::sink::DataSink;
use datafusion::execution::{SendableRecordBatchStream, SessionState, TaskContext};
use datafusion::physical_expr::LexOrdering;
use datafusion::physical_plan::{DisplayAs, DisplayFormatType};
use futures::{StreamExt, TryStreamExt, future, stream};
use itertools::Itertools;
use lanesql_engine::chunks::chunks;
use uuid::Uuid;

use super::budget::Budget;
use super::formats::{Format, Output};
use super::partitions::partitions;
use super::target::{Existing, Target, cannot_write};
use crate::threads::blocking;
use crate::{Batches, Result};

/// Where rows go, and in what form.
#[derive(Debug)]
pub struct Destination {
    pub path: String,
    /// It is one in any case if there is a folder at `path`.
    pub is_folder: bool,
    pub existing: Existing,
    /// Whether the files are an external table's, and so must suit DataFusion's readers.
    pub is_table: bool,
    pub format: Arc<dyn FileFormat>,
    /// The columns whose values name folders, and whether the files have them too.
    pub keys: Vec<String>,
    pub keeps_keys: bool,
    pub schema: SchemaRef,
    pub order: Option<LexOrdering>,
}

#[derive(Debug)]
pub struct Sink {
    destination: Destination,
    input: SchemaRef,
    format: Format,
    /// The positions of the keys, and of the columns that the files have.
    keys: Vec<usize>,
    stored: Vec<usize>,
    state: SessionState,
}

impl Sink {
    pub fn new(destination: Destination, input: SchemaRef, state: &SessionState) -> Result<Self> {
        let Destination { schema, keeps_keys, .. } = &destination;
        let keys: Vec<_> = destination.keys.iter().map(|key| schema.index_of(key)).try_collect()?;
        let stored = (0..schema.fields().len())
            .filter(|column| *keeps_keys || !keys.contains(column))
            .collect_vec();
        if stored.is_empty() {
            return plan_err!("every column is partitioned by, which leaves none for the files");
        }
        let format = Format::new(&destination, &stored, state)?;
        Ok(Self { destination, input, format, keys, stored, state: state.clone() })
    }

    /// The path of a new file in `folder`. Its name is random, so that any folder can be added to.
    async fn new_file(&self, folder: PathBuf) -> Result<PathBuf> {
        let format = &self.destination.format;
        let compressed =
            format.compression_type().and_then(|it| format.get_ext_with_compression(&it).ok());
        let name = format!(
            "{}.{}",
            Uuid::new_v4().simple(),
            compressed.unwrap_or_else(|| format.get_ext())
        );
        blocking(move || Ok(std::fs::create_dir_all(&folder).map(|()| folder.join(name))?)).await
    }

    async fn write_file(&self, path: PathBuf, rows: Batches, budget: Budget) -> Result<()> {
        let stored = self.stored.clone();
        let rows =
            rows.and_then(move |batch| future::ready(batch.project(&stored).map_err(Into::into)));
        self.format.write(rows.boxed(), Output { path, name: &self.destination.path, budget }).await
    }

    /// Rows are gathered up to the budget, and each key's then make a file. So only a few files are
    /// open, however many keys there are.
    async fn write_partitions(&self, folder: &Path, rows: Batches, budget: Budget) -> Result<()> {
        let mut chunks = chunks(rows, usize::MAX, budget.bytes / 2);
        while let Some(chunk) = chunks.try_next().await? {
            let keys = self.keys.iter().copied().zip(self.destination.keys.clone()).collect_vec();
            let partitions = blocking(move || partitions(chunk, &keys)).await?;
            let each = budget.shared_by(partitions.len());
            let files = stream::iter(partitions).map(|partition| async move {
                let path = self.new_file(folder.join(&partition.folder)).await?;
                self.write_file(path, partition.into_batches(), each).await
            });
            files.buffer_unordered(budget.threads).try_collect::<()>().await?;
        }
        Ok(())
    }

    async fn write_staged(&self, target: &Target, rows: Batches, budget: Budget) -> Result<()> {
        if !self.keys.is_empty() {
            return self.write_partitions(&target.staged(), rows, budget).await;
        }
        if !target.is_folder() {
            return self.write_file(target.staged(), rows, budget).await;
        }
        let mut rows = Box::pin(rows.peekable());
        if self.destination.existing == Existing::Append && rows.as_mut().peek().await.is_none() {
            return Ok(());
        }
        self.write_file(self.new_file(target.staged()).await?, rows.boxed(), budget).await
    }
}

impl DisplayAs for Sink {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} to {}", self.destination.format.get_ext(), self.destination.path)
    }
}

#[async_trait]
impl DataSink for Sink {
    fn schema(&self) -> &SchemaRef {
        &self.input
    }

    async fn write_all(
        &self,
        rows: SendableRecordBatchStream,
        context: &Arc<TaskContext>,
    ) -> Result<u64> {
        let Destination { path, is_folder, existing, .. } = &self.destination;
        let target = Target::new(&self.state, path, *is_folder, *existing).await?;
        let (count, has_failed) = (Arc::new(AtomicU64::new(0)), Arc::new(AtomicBool::new(false)));
        let rows = rows.try_filter(|batch| future::ready(batch.num_rows() > 0)).inspect({
            let (count, has_failed) = (count.clone(), has_failed.clone());
            move |batch| match batch {
                Ok(batch) => drop(count.fetch_add(batch.num_rows() as u64, Ordering::Relaxed)),
                Err(_) => has_failed.store(true, Ordering::Relaxed),
            }
        });
        let written = self.write_staged(&target, rows.boxed(), Budget::of(context)).await;
        // An error of the query's own stays as it is.
        written.map_err(|error| {
            if has_failed.load(Ordering::Relaxed) {
                error
            } else {
                cannot_write(path, error.message())
            }
        })?;
        target.commit().await?;
        Ok(count.load(Ordering::Relaxed))
    }
}
