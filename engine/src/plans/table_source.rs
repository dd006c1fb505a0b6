//! Tables of the engine's own: ranges, text files and cached datasets.
//!
//! They can be read twice, say how large they are, and may hand their rows straight to the device.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::compute::SortOptions;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::Statistics;
use datafusion::common::stats::Precision;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::datasource::TableType;
use datafusion::error::Result;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::Expr;
use datafusion::physical_expr::{EquivalenceProperties, PhysicalExpr, PhysicalSortExpr};
use datafusion::physical_plan::execution_plan::{Boundedness, EmissionType};
use datafusion::physical_plan::expressions::Column;
use datafusion::physical_plan::statistics::StatisticsArgs;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, Partitioning, PlanProperties,
};
use futures::stream::{self, BoxStream, TryStreamExt};
use lanesql_gpu_ops::{Chunks, Device, Job};
use object_store::ObjectMeta;
use serde::{Deserialize, Serialize};

use crate::leaf_methods;
use crate::plans::Plan;

/// A partition is worth its task from about this many rows.
const ROWS_PER_PARTITION: usize = 1 << 15;

pub type Batches = BoxStream<'static, Result<RecordBatch>>;

pub trait TableSource: fmt::Debug + Send + Sync {
    fn name(&self) -> &str;

    fn schema(&self) -> SchemaRef;

    /// An estimate.
    fn rows(&self) -> usize;

    /// The column that ascends within each partition, and over all of [`chunks`](Self::chunks).
    fn ascending_column(&self) -> Option<usize> {
        None
    }

    /// Whether its rows can be divided among partitions.
    fn is_divisible(&self) -> bool {
        true
    }

    /// The files that it reads.
    fn files(&self) -> &[ObjectMeta] {
        &[]
    }

    /// How another process can make the same rows, if it can.
    fn origin(&self) -> Option<Origin> {
        None
    }

    /// One run of its rows, for one of several processes.
    fn part(&self, _share: Share) -> Option<Arc<dyn TableSource>> {
        None
    }

    fn batches(
        self: Arc<Self>,
        share: Share,
        columns: Vec<usize>,
        context: Arc<TaskContext>,
    ) -> Batches;

    /// Whether it has `chunks` for this device, which is None until the drivers have been listed.
    fn is_on(&self, _device: Option<&Device>) -> bool {
        false
    }

    /// The device memory that it takes, if its rows are on a device.
    fn resident_bytes(&self) -> Option<usize> {
        None
    }

    /// Its rows with no upload, if it can give them so.
    fn chunks(&self, _job: &Job, _columns: &[usize]) -> Option<Chunks<'static>> {
        None
    }
}

/// Where a range or some lines come from, in a form that another process can open.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Origin {
    Range {
        data_type: String,
        range: Range<i128>,
    },
    Lines {
        store: String,
        /// Each one's path and size.
        files: Vec<(String, u64)>,
        /// The blocks to read, counted over all the files.
        blocks: Range<i128>,
    },
}

/// One partition's share of the rows.
#[derive(Debug, Clone, Copy)]
pub struct Share {
    partition: usize,
    partitions: usize,
}

impl Share {
    pub fn new(partition: usize, partitions: usize) -> Self {
        Self { partition, partitions }
    }

    /// Its part of `range`, where each has one run.
    pub fn run_of(self, range: &Range<i128>) -> Range<i128> {
        let length = (range.end - range.start).max(0);
        let edge = |index: usize| range.start + length * index as i128 / self.partitions as i128;
        edge(self.partition)..edge(self.partition + 1)
    }

    pub fn of<I: Iterator>(self, pieces: I) -> impl Iterator<Item = I::Item> + use<I> {
        pieces.skip(self.partition).step_by(self.partitions)
    }
}

pub fn projected(batch: &RecordBatch, columns: &[usize]) -> Result<RecordBatch> {
    Ok(batch.project(columns)?)
}

#[derive(Debug)]
pub struct SourceTable(pub Arc<dyn TableSource>);

#[async_trait]
impl TableProvider for SourceTable {
    fn schema(&self) -> SchemaRef {
        self.0.schema()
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
        let (rows, schema) = (self.0.clone(), self.0.schema());
        let columns = columns.cloned().unwrap_or_else(|| (0..schema.fields().len()).collect());
        let most = if rows.is_divisible() { state.config().target_partitions().max(1) } else { 1 };
        let partitions = (rows.rows() / ROWS_PER_PARTITION).clamp(1, most);
        Ok(Arc::new(TableSourceExec::new(rows, columns, partitions)?))
    }
}

#[derive(Debug)]
pub struct TableSourceExec {
    pub rows: Arc<dyn TableSource>,
    pub columns: Vec<usize>,
    properties: Arc<PlanProperties>,
}

impl TableSourceExec {
    pub fn new(rows: Arc<dyn TableSource>, columns: Vec<usize>, partitions: usize) -> Result<Self> {
        let schema = rows.schema();
        let mut known = EquivalenceProperties::new(Arc::new(schema.project(&columns)?));
        if let Some(position) =
            columns.iter().position(|&column| Some(column) == rows.ascending_column())
        {
            let column = Arc::new(Column::new(schema.field(columns[position]).name(), position));
            known.add_ordering([PhysicalSortExpr::new(column, SortOptions::default())]);
        }
        let partitions = Partitioning::UnknownPartitioning(partitions);
        let properties =
            PlanProperties::new(known, partitions, EmissionType::Incremental, Boundedness::Bounded);
        Ok(Self { rows, columns, properties: Arc::new(properties) })
    }

    /// Its own columns at these positions, if they need no upload.
    pub fn chunks(&self, job: &Job, positions: &[usize]) -> Option<Chunks<'static>> {
        self.rows
            .chunks(job, &Vec::from_iter(positions.iter().map(|&position| self.columns[position])))
    }
}

impl DisplayAs for TableSourceExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "DatasetExec: source={}", self.rows.name())
    }
}

impl ExecutionPlan for TableSourceExec {
    leaf_methods!("DatasetExec");

    fn execute(
        &self,
        partition: usize,
        context: Arc<TaskContext>,
    ) -> Result<SendableRecordBatchStream> {
        let share = Share { partition, partitions: self.properties.partitioning.partition_count() };
        let size = context.session_config().batch_size();
        let cut = move |batch: RecordBatch| {
            let starts = (0..batch.num_rows()).step_by(size);
            stream::iter(starts.map(move |start| {
                Result::<_>::Ok(batch.slice(start, size.min(batch.num_rows() - start)))
            }))
        };
        let batches = self.rows.clone().batches(share, self.columns.clone(), context);
        Ok(Box::pin(RecordBatchStreamAdapter::new(
            self.schema(),
            batches.map_ok(cut).try_flatten(),
        )))
    }

    fn statistics_from_inputs(
        &self,
        _: &[Arc<Statistics>],
        _: &StatisticsArgs,
    ) -> Result<Arc<Statistics>> {
        let rows = Precision::Inexact(self.rows.rows());
        Ok(Arc::new(Statistics::new_unknown(&self.schema()).with_num_rows(rows)))
    }
}
