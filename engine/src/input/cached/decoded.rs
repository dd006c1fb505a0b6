//! Files that the CPU decodes, such as CSV, as a source of cached columns.

use std::collections::BTreeSet;
use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::Schema;
use datafusion::common::internal_datafusion_err;
use datafusion::common::stats::Precision;
use datafusion::datasource::listing::PartitionedFile;
use datafusion::datasource::physical_plan::{FileGroup, FileScanConfig, FileScanConfigBuilder};
use datafusion::datasource::source::DataSource;
use datafusion::error::Result as DataFusionResult;
use datafusion::execution::TaskContext;
use datafusion::physical_expr::projection::ProjectionExprs;
use datafusion::physical_plan::PhysicalExpr;
use datafusion::physical_plan::expressions::Column as ColumnExpr;
use datafusion::physical_plan::stream::RecordBatchReceiverStreamBuilder;
use futures::stream::{self, BoxStream, StreamExt, TryStreamExt};
use lanesql_gpu_ops::{Job, Result};

use super::{Columns, Reader};
use crate::chunks::chunks;
use crate::error::{decline, external};
use crate::identity::{Reading, has_validator};
use crate::input::ReadContext;
use crate::parts::{self, Encoders, Part};
use crate::plans::Plan;
use crate::plans::scans::{file_source, source_name};
use crate::runtime::TaskGroup;
use crate::runtime::cache::{ColumnData, FilePart};

/// The rows of one chunk, which wait on the host until they are all there.
const CHUNK_ROWS: usize = 1 << 22;

/// Small files are read side by side, up to about so many bytes, each some batches ahead.
const AHEAD_BYTES: u64 = 64 << 20;
const AHEAD_BATCHES: usize = 16;

#[derive(Debug)]
pub struct DecodedTable {
    pub name: String,
    pub parts: Vec<Part>,
    scan: FileScanConfig,
    /// In the order of their paths.
    scanned: Vec<PartitionedFile>,
    files: Arc<[FilePart]>,
    reading: Reading,
    rows: usize,
}

impl DecodedTable {
    /// The table under a scan of plain columns of whole files, whose rows have been counted.
    pub fn of(plan: &Plan) -> Option<Self> {
        let scan = file_source(plan).filter(|scan| scan.limit.is_none())?;
        let parts = || scan.file_groups.iter().flat_map(FileGroup::iter);
        let reading = *parts().next()?.extension::<Reading>()?;
        let Precision::Exact(rows) = scan.statistics().num_rows else { return None };
        let table = scan.file_source().table_schema().table_schema();
        let stored = |expr: Arc<dyn PhysicalExpr>| {
            Some(table.fields()[expr.downcast_ref::<ColumnExpr>()?.index()].clone())
        };
        let fields: Vec<_> =
            scan.file_source().projection()?.expr_iter().map(stored).collect::<Option<_>>()?;
        // The order of a lone partition may mean something.
        let is_in_order = scan.file_groups.len() > 1
            || parts().is_sorted_by_key(|part| &part.object_meta.location);
        let mut parts = Vec::from_iter(parts().cloned());
        parts.sort_by(|a, b| a.object_meta.location.cmp(&b.object_meta.location));
        (is_in_order && parts.iter().all(|part| has_validator(&part.object_meta))).then(|| Self {
            name: source_name(plan),
            parts: parts::of(&Schema::new(fields)),
            scan: scan.clone(),
            files: parts.iter().map(FilePart::whole).collect(),
            scanned: parts,
            reading,
            rows,
        })
    }

    pub fn data(&self, part: &Part) -> ColumnData {
        let (url, files) = (self.scan.object_store_url.clone(), self.files.clone());
        ColumnData::Files { url, files, field: part.root.clone(), reading: Some(self.reading) }
    }

    pub(super) fn open(&self, job: &Job, context: &ReadContext) -> impl Reader + use<'_> {
        let chunk_rows = CHUNK_ROWS.min(job.device().rows_per_chunk());
        DecodedReader {
            table: self,
            job: job.clone(),
            context: context.session.clone(),
            tasks: context.tasks.clone(),
            chunk_rows,
        }
    }

    /// The scan's columns at `positions`, file after file, however the scan itself deals them out.
    fn batches(
        &self,
        positions: &[usize],
        context: Arc<TaskContext>,
    ) -> DataFusionResult<BoxStream<'static, DataFusionResult<RecordBatch>>> {
        let projection = ProjectionExprs::from_indices(positions, &*self.scan.projected_schema()?);
        let source = self.scan.file_source().try_pushdown_projection(&projection)?;
        let source =
            source.ok_or_else(|| internal_datafusion_err!("a scan cannot leave columns out"))?;
        let scan = FileScanConfigBuilder::from(self.scan.clone())
            .with_source(source)
            .with_file_groups(Vec::new())
            .build();
        let schema = scan.projected_schema()?;
        let largest = self.scanned.iter().map(|part| part.object_meta.size).max().unwrap_or(0);
        let at_once = context
            .session_config()
            .target_partitions()
            .min((AHEAD_BYTES / largest.max(1)) as usize + 1);
        let start = move |part: PartitionedFile| {
            let scan = FileScanConfigBuilder::from(scan.clone()).with_file(part).build();
            let (mut ahead, context) = (
                RecordBatchReceiverStreamBuilder::new(schema.clone(), AHEAD_BATCHES),
                context.clone(),
            );
            let sender = ahead.tx();
            ahead.spawn(async move {
                let mut batches = scan.open(0, context)?;
                while let Some(batch) = batches.try_next().await?
                    && sender.send(Ok(batch)).await.is_ok()
                {}
                Ok(())
            });
            std::future::ready(ahead.build())
        };
        Ok(stream::iter(self.scanned.clone()).map(start).buffered(at_once).flatten().boxed())
    }
}

struct DecodedReader<'a> {
    table: &'a DecodedTable,
    job: Job,
    context: Arc<TaskContext>,
    tasks: TaskGroup,
    chunk_rows: usize,
}

impl Reader for DecodedReader<'_> {
    fn chunk_rows(&self) -> Vec<usize> {
        let rows = self.table.rows;
        (0..rows).step_by(self.chunk_rows).map(|start| self.chunk_rows.min(rows - start)).collect()
    }

    /// The files are parsed once for all of the columns.
    fn read(&self, positions: Vec<usize>) -> Result<Columns<'_>> {
        let wanted = positions.iter().map(|&position| &self.table.parts[position]);
        let columns = Vec::from_iter(BTreeSet::from_iter(wanted.clone().map(|part| part.column)));
        let among_those = |part: &Part| Part {
            column: columns.partition_point(|&column| column < part.column),
            ..part.clone()
        };
        let mut encoders = Encoders::new(wanted.map(among_those).collect())?;
        let batches = self.table.batches(&columns, self.context.clone()).map_err(external)?;
        let (mut gathered, tasks) =
            (chunks(batches, self.chunk_rows, usize::MAX), self.tasks.clone());
        let gathered = self.tasks.ahead(self.chunk_rows().into_iter().map(move |rows| {
            let batches = tasks.wait(gathered.try_next())?.map_err(external)?.unwrap_or_default();
            let is_whole = batches.iter().map(RecordBatch::num_rows).sum::<usize>() == rows;
            is_whole
                .then_some(batches)
                .ok_or_else(|| decline!("a file has fewer rows than were counted"))
        }));
        Ok(Box::new(gathered.flat_map(move |batches| {
            match batches.and_then(|batches| encoders.encode(&self.job, &batches)) {
                Ok(chunk) => {
                    positions.iter().copied().zip(chunk.columns().to_vec()).map(Ok).collect()
                }
                Err(error) => vec![Err(error)],
            }
        })))
    }
}
