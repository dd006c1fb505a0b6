//! Gathers batches into chunks of a size.

use datafusion::arrow::array::RecordBatch;
use datafusion::error::Result;
use futures::stream::{self, BoxStream, StreamExt, TryStreamExt};

use crate::exec::bytes_of;

type Batches = BoxStream<'static, Result<RecordBatch>>;

/// The batches in chunks of `rows` rows, or of fewer where those reach about `bytes`.
pub fn chunks(
    batches: Batches,
    rows: usize,
    bytes: usize,
) -> BoxStream<'static, Result<Vec<RecordBatch>>> {
    let next = move |(mut batches, mut left_over): (Batches, Option<RecordBatch>)| async move {
        let (mut chunk, mut rows, mut bytes) = (Vec::new(), rows, bytes.max(1));
        while rows > 0 && bytes > 0 {
            let batch = match left_over.take() {
                Some(batch) => batch,
                None if let Some(batch) = batches.try_next().await? => batch,
                None => break,
            };
            let taken = chunk.push_mut(batch.slice(0, rows.min(batch.num_rows())));
            left_over =
                (rows < batch.num_rows()).then(|| batch.slice(rows, batch.num_rows() - rows));
            rows -= taken.num_rows();
            bytes = bytes.saturating_sub(taken.columns().iter().map(bytes_of).sum());
        }
        Ok((!chunk.is_empty()).then_some((chunk, (batches, left_over))))
    };
    stream::try_unfold((batches.fuse().boxed(), None), next).boxed()
}
