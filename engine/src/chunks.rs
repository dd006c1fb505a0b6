//! Gathers batches into chunks of a size.

use datafusion::arrow::array::RecordBatch;
use datafusion::error::Result;
use futures::stream::{self, BoxStream, StreamExt, TryStreamExt};

use crate::host_memory::bytes_of;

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

/// Splits `sizes` into runs of at most `limit` in all, or of one item where that is larger.
pub fn runs(sizes: impl Iterator<Item = usize>, limit: usize) -> Vec<std::ops::Range<usize>> {
    let (mut runs, mut total) = (Vec::<std::ops::Range<usize>>::new(), 0);
    for (index, size) in sizes.enumerate() {
        match runs.last_mut() {
            Some(run) if size.saturating_add(total) <= limit => run.end += 1,
            _ => {
                runs.push(index..index + 1);
                total = 0;
            }
        }
        total = size.saturating_add(total);
    }
    runs
}
