//! Runs parts of DataFusion's physical plans on an OpenCL device.
//!
//! One call adds it to a session of your own, and leaves your tables, functions and planner as
//! they are:
//!
//! ```
//! use datafusion::execution::SessionStateBuilder;
//! use datafusion::prelude::SessionContext;
//! use lanesql_engine::{GpuOptions, Mode, WithGpu};
//!
//! # tokio::runtime::Runtime::new()?.block_on(async {
//! let state = SessionStateBuilder::new()
//!     .with_default_features()
//!     .with_gpu(GpuOptions::default().with_mode(Mode::Require))
//!     .build();
//! let context = SessionContext::new_with_state(state);
//! let sum = context.sql("SELECT sum(value) FROM range(101)").await?.collect().await?;
//! assert_eq!(datafusion::common::ScalarValue::try_from_array(sum[0].column(0), 0)?, 5050_i64.into());
//! # datafusion::error::Result::<()>::Ok(()) })?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod cache;
mod chunks;
pub mod dataset;
mod draft;
mod error;
mod exec;
mod fragment;
#[doc(hidden)]
pub mod identity;
mod lower;
mod options;
mod parquet;
mod parts;
mod placement;
#[doc(hidden)]
pub mod plans;
mod progress;
mod provided;
mod route;
mod rule;
mod shape;
#[doc(hidden)]
pub mod shipping;
mod source;
mod symbolic;
mod udf;
mod worker;

#[doc(hidden)]
pub use cache::Versions;
pub use cache::{CachedColumn, cache_scan, cached_columns, uncache_scan};
#[doc(hidden)]
pub use chunks::chunks;
pub use exec::GpuExec;
#[doc(hidden)]
pub use exec::guard;
pub use lanesql_gpu_ops::{Device, DeviceInfo, DeviceKind, Span, Timeline};
pub use options::{GpuOptions, Mode, ParquetDecoding};
pub use placement::Placement;
pub use progress::Progress;
#[doc(hidden)]
pub use progress::{Task, Tasks};
pub use route::{Calibration, background_work_done};
pub use rule::WithGpu;
#[doc(hidden)]
pub use udf::own;
