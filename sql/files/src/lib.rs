//! Files as tables for DataFusion: Parquet, CSV, JSON and Arrow, on this machine or in an object store.
//!
//! This is the part of `lanesql` behind `FROM 'sales/*.csv'`, `read_csv(...)` and `COPY`. It knows
//! nothing of lanesql's `Session`, and works with any DataFusion session whose runtime gives each file
//! an identity. A scan needs that to tell whether a file has changed.
//!
//! ```
//! use datafusion::execution::SessionStateBuilder;
//! use datafusion::prelude::SessionContext;
//! use lanesql_engine::identity::identifying;
//! use lanesql_files::{FileTable, Files, Notes, Options};
//!
//! # #[tokio::main]
//! # async fn main() -> datafusion::error::Result<()> {
//! # let folder = tempfile::tempdir()?;
//! # let path = folder.path().join("sales.csv").display().to_string();
//! std::fs::write(&path, "city;amount\nOslo;30\nLima;45\n")?;
//! let mut builder = SessionStateBuilder::new().with_default_features();
//! *builder.runtime_env() = identifying(None);
//! let (context, files) = (SessionContext::from(builder.build()), Files::new(Notes::default()));
//! let (state, options) = (context.state(), Options::default());
//! let table = FileTable::open(&files, &state, "sales".into(), vec![path], options).await?;
//! assert_eq!(context.read_table(table)?.count().await?, 2);
//! # Ok(()) }
//! ```
//!
//! A table's files are listed for every plan, and inspected whenever the list is not one that has
//! been seen before. Inspecting reads a Parquet file's footer, and the whole of a text file.

pub mod copy;
mod csv;
mod file;
mod folders;
mod hive;
mod inspection;
mod ipc;
mod json;
mod kind;
mod line_files;
mod listing;
mod listing_once;
mod notes;
mod numbers;
mod options;
pub mod parquet;
mod pinned;
mod place;
mod registry;
mod schemas;
mod serialized;
pub mod similar;
mod source;
mod spellings;
mod statement_files;
mod table;
mod table_version;
mod text;
mod threads;
mod widening;

use datafusion::arrow::array::RecordBatch;
use datafusion::error::{DataFusionError as Error, Result};
use futures::stream::BoxStream;

pub use folders::{Access, Folders};
pub use hive::HIVE_NULLS;
pub use kind::Kind;
pub use line_files::LineFiles;
pub use listing_once::ListingOnce;
pub use notes::Notes;
pub use options::Options;
pub use pinned::with_pinned_files;
pub use registry::Files;
pub use serialized::DecodedScan;
pub use statement_files::{StatementFiles, path_in};
pub use table::FileTable;

type Batches = BoxStream<'static, Result<RecordBatch>>;
