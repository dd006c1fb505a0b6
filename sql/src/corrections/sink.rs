//! The node of a plan that changes a table, once it has all of its input.

use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::datasource::sink::{DataSink, DataSinkExec};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_plan::{DisplayAs, DisplayFormatType, ExecutionPlan};
use futures::TryStreamExt;
use futures::future::{BoxFuture, FutureExt};
use lanesql_engine::plans::guard::{TABLE, metered};

use crate::Result;

type Plan = Arc<dyn ExecutionPlan>;

/// When it runs, and never for `EXPLAIN`, it calls `write` with `rows`. That gives the count of changed rows.
pub fn writing<F>(
    rows: Plan,
    name: &'static str,
    write: impl Fn(Vec<RecordBatch>) -> F + Send + Sync + 'static,
) -> Plan
where
    F: Future<Output = Result<u64>> + Send + 'static,
{
    let sink = Sink {
        name,
        schema: rows.schema(),
        write: Box::new(move |batches| write(batches).boxed()),
    };
    Arc::new(DataSinkExec::new(rows, Arc::new(sink), None))
}

type Write = dyn Fn(Vec<RecordBatch>) -> BoxFuture<'static, Result<u64>> + Send + Sync;

struct Sink {
    name: &'static str,
    schema: SchemaRef,
    write: Box<Write>,
}

impl fmt::Debug for Sink {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.name)
    }
}

impl DisplayAs for Sink {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.name)
    }
}

#[async_trait]
impl DataSink for Sink {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    async fn write_all(
        &self,
        rows: SendableRecordBatchStream,
        context: &Arc<TaskContext>,
    ) -> Result<u64> {
        (self.write)(metered(rows, TABLE, context).try_collect().await?).await
    }
}
