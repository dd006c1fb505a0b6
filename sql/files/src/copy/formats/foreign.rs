//! A format of the user's own, which has its own writer.

use std::fmt;
use std::sync::Arc;

use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::exec_datafusion_err;
use datafusion::datasource::file_format::FileFormat;
use datafusion::datasource::listing::ListingTableUrl;
use datafusion::datasource::physical_plan::{FileGroup, FileOutputMode, FileSinkConfig};
use datafusion::execution::{SendableRecordBatchStream, SessionState, TaskContext};
use datafusion::logical_expr::dml::InsertOp;
use datafusion::physical_plan::collect;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::streaming::{PartitionStream, StreamingTableExec};
use futures::{StreamExt, stream};
use parking_lot::Mutex;
use url::Url;

use super::Output;
use crate::{Batches, Result};

#[derive(Debug)]
pub struct Writer {
    pub format: Arc<dyn FileFormat>,
    pub state: SessionState,
}

impl Writer {
    pub async fn write(&self, rows: Batches, schema: SchemaRef, to: Output<'_>) -> Result<()> {
        // As a URL, no character of the path is taken for a wildcard.
        let url = Url::from_file_path(&to.path)
            .map_err(|()| exec_datafusion_err!("its path is not absolute"))?;
        let url = ListingTableUrl::try_new(url, None)?;
        let config = FileSinkConfig {
            original_url: to.name.to_owned(),
            object_store_url: url.object_store(),
            table_paths: vec![url],
            file_group: FileGroup::default(),
            output_schema: schema.clone(),
            table_partition_cols: Vec::new(),
            insert_op: InsertOp::Append,
            keep_partition_by_columns: false,
            file_extension: self.format.get_ext(),
            file_output_mode: FileOutputMode::SingleFile,
        };
        let rows = Arc::new(Once { schema: schema.clone(), rows: Mutex::new(Some(rows)) });
        let rows =
            Arc::new(StreamingTableExec::try_new(schema, vec![rows], None, [], false, None)?);
        let plan = self.format.create_writer_physical_plan(rows, &self.state, config, None).await?;
        collect(plan, self.state.task_ctx()).await.map(drop)
    }
}

/// Rows that can be read once.
struct Once {
    schema: SchemaRef,
    rows: Mutex<Option<Batches>>,
}

impl fmt::Debug for Once {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Once")
    }
}

impl PartitionStream for Once {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn execute(&self, _: Arc<TaskContext>) -> SendableRecordBatchStream {
        Box::pin(RecordBatchStreamAdapter::new(
            self.schema.clone(),
            stream::iter(self.rows.lock().take()).flatten(),
        ))
    }
}
