//! Tables whose rows a test controls and counts.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use arrow::array::{Int64Array, RecordBatch};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use datafusion::catalog::streaming::StreamingTable;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::streaming::PartitionStream;
use futures::{StreamExt, stream};
use lanesql::Session;

pub const BATCH_ROWS: usize = 1000;

/// What a source does after its last batch.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Then {
    Ends,
    Stalls,
}

#[derive(Debug)]
struct Counting {
    schema: SchemaRef,
    batches: usize,
    then: Then,
    taken: Arc<AtomicUsize>,
}

impl PartitionStream for Counting {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn execute(&self, _: Arc<TaskContext>) -> SendableRecordBatchStream {
        let (schema, taken) = (self.schema.clone(), self.taken.clone());
        let batches = stream::iter(0..self.batches).map(move |index| {
            taken.fetch_add(1, Ordering::Relaxed);
            let values = (index * BATCH_ROWS..(index + 1) * BATCH_ROWS).map(|value| value as i64);
            Ok(RecordBatch::try_new(
                schema.clone(),
                vec![Arc::new(Int64Array::from_iter_values(values))],
            )?)
        });
        let end = stream::pending().take(usize::from(self.then == Then::Stalls));
        Box::pin(RecordBatchStreamAdapter::new(self.schema.clone(), batches.chain(end)))
    }
}

/// Registers a table of unknown size whose column `n` counts from 0. Returns the batches taken of it.
pub fn register_counting(
    session: &Session,
    name: &str,
    batches: usize,
    then: Then,
) -> Arc<AtomicUsize> {
    let schema = Arc::new(Schema::new(vec![Field::new("n", DataType::Int64, false)]));
    let taken = Arc::<AtomicUsize>::default();
    let source = Arc::new(Counting { schema: schema.clone(), batches, then, taken: taken.clone() });
    session
        .context()
        .register_table(name, Arc::new(StreamingTable::try_new(schema, vec![source]).unwrap()))
        .unwrap();
    taken
}
