//! An embedded SQL engine that runs on the GPU.
//!
//! ```
//! # #[tokio::main]
//! # async fn main() -> lanesql::Result<()> {
//! # let folder = tempfile::tempdir()?;
//! # let path = &folder.path().join("sales.parquet").display().to_string();
//! # let sales = "SELECT * FROM (VALUES ('Oslo', 30), ('Lima', 45), ('Oslo', 20)) AS t(city, amount)";
//! # lanesql::Session::new().sql(&format!("COPY ({sales}) TO '{path}'")).await?.collect().await?;
//! let session = lanesql::Session::new();
//! session.register_parquet("sales", path).await?;
//! let totals = session.sql("SELECT city, sum(amount) FROM sales GROUP BY city").await?;
//! let batches = totals.collect().await?;
//! # assert_eq!(batches.iter().map(|batch| batch.num_rows()).sum::<usize>(), 2);
//! # Ok(()) }
//! ```
//!
//! A [`Session`] understands DataFusion's SQL and much of DuckDB's, and gives the answers that PostgreSQL and DuckDB do.
//! It matches columns in any letter case, reads files as
//! in `FROM 'sales/*.csv'` or `FROM read_csv('sales.txt', delim = ';')`, and has these statements too:
//!
//! | Statement | Effect |
//! |---|---|
//! | `CACHE TABLE t [(columns)]` | Loads columns into device memory now, rather than on first use |
//! | `UNCACHE TABLE t` | Drops them |
//! | `SHOW CACHE` | Lists the columns in device memory |
//! | `SHOW DEVICES` | Lists the OpenCL devices |
//!
//! For parameters and scripts, see [`Session::execute`] and [`Session::execute_script`]. For map/reduce jobs in Rust, see [`dataset`]. To add
//! the GPU to a DataFusion session of your own instead, see [`WithGpu`] and [`WithCorrections`].
//! With the feature `cluster`, a `Cluster` sends a session's queries to `Worker`s in other processes.
//! With `server`, a `Server` lets PostgreSQL's clients use a session.

mod ast;
mod borrowed;
mod cache;
mod catalog;
mod corrections;
mod damaged_files;
mod datasets;
mod dialect;
pub mod display;
mod functions;
mod limits;
mod memory;
mod planning;
mod prepared_statement;
pub mod script;
#[cfg(feature = "server")]
mod server;
mod session;
mod settings;
mod shortcuts;
mod show;
mod snapshot;
mod statement;
pub mod statement_thread;
mod temporary;
#[cfg(feature = "cluster")]
mod worker;

pub use borrowed::BorrowedTable;
pub use corrections::WithCorrections;
pub use datafusion;
pub use datafusion::arrow;
pub use datafusion::error::{DataFusionError as Error, Result};
#[cfg(feature = "cluster")]
pub use lanesql_cluster::Cluster;
pub use lanesql_engine::dataset;
pub use lanesql_engine::progress::Progress;
pub use lanesql_engine::{
    CachedColumn, Calibration, Device, DeviceInfo, DeviceKind, GpuOptions, GpuRuntime,
    GpuRuntimeBuilder, Kernels, Mode, ParquetDecoding, Placement, Span, Timeline, WithGpu,
    background_work_done,
};
pub use lanesql_files::copy::{guard_formulas, with_distinct_names};
pub use prepared_statement::PreparedStatement;
#[cfg(feature = "server")]
pub use server::{Server, ServerBuilder};
pub use session::{Session, SessionBuilder};
pub use statement::Parameters;
/// The runtime that a session's futures need.
pub use tokio;
#[cfg(feature = "cluster")]
pub use worker::{Worker, WorkerBuilder};

#[cfg(doctest)]
#[doc = include_str!("../../README.md")]
struct Readme;

#[cfg(doctest)]
#[doc = include_str!("../../docs/embedding.md")]
struct EmbeddingGuide;

#[cfg(doctest)]
#[doc = include_str!("../../docs/answers.md")]
struct AnswersGuide;

#[cfg(doctest)]
#[doc = include_str!("../../docs/map-reduce.md")]
struct MapReduceGuide;

#[cfg(all(doctest, feature = "cluster"))]
#[doc = include_str!("../../docs/cluster.md")]
struct ClusterGuide;
