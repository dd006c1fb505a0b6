//! A range of integers as a table, which the device counts by itself.

use std::ops::Range;
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, Int64Array, RecordBatch, UInt64Array};
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use datafusion::execution::TaskContext;
use futures::{StreamExt, stream};
use lanesql_gpu_ops::{Chunk, Chunks, Column, Device, Job};

use crate::plans::table_source::Origin;
use crate::plans::table_source::{Batches, Share, SourceTable, TableSource, projected};

#[derive(Debug)]
pub struct Counting {
    schema: SchemaRef,
    range: Range<i128>,
}

impl Counting {
    pub fn table(data_type: DataType, range: Range<i128>) -> SourceTable {
        let schema = Arc::new(Schema::new(vec![Field::new("value", data_type, false)]));
        SourceTable(Arc::new(Self { schema, range }))
    }

    /// The range in runs of at most `rows`.
    fn runs(&self, rows: usize) -> impl Iterator<Item = Range<i128>> + use<> {
        let end = self.range.end;
        self.range.clone().step_by(rows).map(move |start| start..end.min(start + rows as i128))
    }
}

impl TableSource for Counting {
    fn name(&self) -> &str {
        "range"
    }

    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn rows(&self) -> usize {
        (self.range.end - self.range.start).clamp(0, isize::MAX as i128) as usize
    }

    fn ascending_column(&self) -> Option<usize> {
        Some(0)
    }

    fn origin(&self) -> Option<Origin> {
        let data_type = self.schema.field(0).data_type().to_string();
        Some(Origin::Range { data_type, range: self.range.clone() })
    }

    fn part(&self, share: Share) -> Option<Arc<dyn TableSource>> {
        Some(Arc::new(Self { schema: self.schema(), range: share.run_of(&self.range) }))
    }

    fn batches(
        self: Arc<Self>,
        share: Share,
        columns: Vec<usize>,
        context: Arc<TaskContext>,
    ) -> Batches {
        let runs = share.of(self.runs(context.session_config().batch_size()));
        let batch = move |run: Range<i128>| {
            let wide: ArrayRef = match self.schema.field(0).data_type() {
                DataType::UInt64 => {
                    Arc::new(UInt64Array::from_iter_values(run.start as u64..run.end as u64))
                }
                _ => Arc::new(Int64Array::from_iter_values(run.start as i64..run.end as i64)),
            };
            let values = cast(&wide, self.schema.field(0).data_type())?;
            projected(&RecordBatch::try_new(self.schema(), vec![values])?, &columns)
        };
        stream::iter(runs.map(batch)).boxed()
    }

    fn is_on(&self, _: Option<&Device>) -> bool {
        true
    }

    fn chunks(&self, job: &Job, columns: &[usize]) -> Option<Chunks<'static>> {
        let (job, width, data_type) =
            (job.clone(), columns.len(), self.schema.field(0).data_type().clone());
        Some(Box::new(self.runs(job.rows_per_piece().min(job.device().rows_per_chunk())).map(
            move |run| {
                let rows = (run.end - run.start) as usize;
                let column =
                    (0..width).map(|_| Column::sequence(&job, &data_type, run.start, rows));
                Chunk::new(rows, column.collect::<Result<_, _>>()?)
            },
        )))
    }
}
