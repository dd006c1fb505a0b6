//! Work that blocks or takes long, off the runtime's own threads.

use std::sync::Arc;

use datafusion::common::exec_datafusion_err;
use datafusion::common::runtime::SpawnedTask;
use futures::stream::{self, BoxStream, Stream, StreamExt, TryStreamExt};

use crate::Result;

/// Runs `work` where it may block.
pub async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    let joined = SpawnedTask::spawn_blocking(work).join().await;
    joined.map_err(|error| exec_datafusion_err!("reading or writing a file failed: {error}"))?
}

/// The items of an iterator that blocks. No thread is held between one and the next.
pub fn blocking_items<T: Send + 'static>(
    items: impl Iterator<Item = Result<T>> + Send + 'static,
) -> impl Stream<Item = Result<T>> + Send {
    stream::try_unfold(items, |mut items| {
        blocking(move || Ok(items.next().transpose()?.map(|item| (item, items))))
    })
}

/// The results of `work` on each of `items`, in order, `threads` at a time.
pub fn in_parallel<T: Send + 'static, U: Send + 'static>(
    items: impl Stream<Item = Result<T>> + Send + 'static,
    threads: usize,
    work: impl Fn(T) -> Result<U> + Send + Sync + 'static,
) -> BoxStream<'static, Result<U>> {
    let work = Arc::new(work);
    let start = move |item: Result<T>| {
        let work = work.clone();
        blocking(move || work(item?))
    };
    // A result that waits for those before it keeps its place, so a few more are started.
    items.into_stream().map(start).buffered(threads + threads.div_ceil(2)).boxed()
}
