//! Parquet files. DataFusion's own reader scans them, unless their columns differ too much from file
//! to file (`mixed`).
//!
//! A file's footer is only a hint. It may skip work, or answer a query, only where the format's
//! specification makes that safe. Upstream: apache/datafusion#18241 and #24804.
//!
//! - `footer` removes from a footer the statistics that a scan must not prune by.
//! - `statistics` gives the statistics and the order of a whole file.
//! - `reader` gives a scan the safe footer, and fails if the file changes during the scan.
//! - `damage` finds the file that an error of DataFusion's reader comes from.

mod damage;
mod footer;
mod mixed;
mod reader;
mod statistics;

use std::panic::AssertUnwindSafe;
use std::slice;
use std::sync::Arc;

use datafusion::catalog::Session;
use datafusion::common::config::TableParquetOptions;
use datafusion::common::exec_err;
use datafusion::datasource::file_format::FileFormat;
use datafusion::datasource::file_format::parquet::ParquetFormat;
use futures::{FutureExt, StreamExt, TryStreamExt, stream};
use itertools::Itertools;

pub use damage::ReaderError;
use mixed::MixedFiles;
pub use reader::with_checked_reader;
pub use statistics::{merged_statistics, proven_statistics};

use crate::file::File;
use crate::inspection::{Access, Contents, Footers, Inspection};
use crate::{Error, Result, schemas};

/// How a file ends whose footer is encrypted.
const ENCRYPTED: &[u8] = b"PARE";

pub(crate) async fn inspect(
    inspection: &Inspection<'_>,
    state: &dyn Session,
    options: &TableParquetOptions,
) -> Result<Contents> {
    let (files, format) = (inspection.files, ParquetFormat::new().with_options(options.clone()));
    let at_once = state.config_options().execution.meta_fetch_concurrency.get();

    let schemas = files.iter().map(async |file| {
        let schema =
            from_footer(file, format.infer_schema(state, &file.store, slice::from_ref(&file.meta)))
                .await;
        inspection.task.advance(file.meta.size);
        schema
    });
    let schemas: Vec<_> =
        stream::iter(schemas.collect_vec()).buffered(at_once).try_collect().await?;
    let union = schemas::union(files, &schemas)?;
    let schema = union.schema.clone();

    let counted = if state.config().collect_statistics() { files } else { &[] };
    let proven = counted
        .iter()
        .map(|file| from_footer(file, proven_statistics(state, &*file.store, &file.meta, &schema)));
    let proven: Vec<_> = stream::iter(proven.collect_vec()).buffered(at_once).try_collect().await?;
    let access = if mixed::are_mixed(&union, &schemas) {
        Access::Decoded(Arc::new(MixedFiles::new(files, schemas, &proven, union)))
    } else {
        Access::Parquet(Box::new(Footers { format, proven }))
    };
    Ok(Contents { schema, access })
}

/// The outcome of reading the file's footer, with a plain cause for any failure.
async fn from_footer<T>(file: &File, read: impl Future<Output = Result<T>>) -> Result<T> {
    match catching_panics(read).await {
        Ok(found) => Ok(found),
        Err(error) => Err(explain_footer_error(file, error).await),
    }
}

/// The `parquet` crate panics on some damaged footers, and this makes an error of that.
async fn catching_panics<T>(read: impl Future<Output = Result<T>>) -> Result<T> {
    let outcome = AssertUnwindSafe(read).catch_unwind().await;
    outcome.unwrap_or_else(|_| exec_err!("it has values that no footer can have"))
}

/// An error that names the file, and says whether it is encrypted, damaged or cut short.
async fn explain_footer_error(file: &File, error: Error) -> Error {
    let why = error.find_root().message();
    if matches!(error.find_root(), Error::ObjectStore(_)) {
        return file.damaged(why);
    }
    let end =
        file.fetch(file.meta.size.saturating_sub(ENCRYPTED.len() as u64)..file.meta.size).await;
    match end.as_deref() {
        Ok(ENCRYPTED) => file.fault("the file is encrypted, which lanesql cannot read"),
        Ok(b"PAR1") => file.fault(format_args!("its footer is damaged or malformed ({why})")),
        _ => file.damaged(why),
    }
}
