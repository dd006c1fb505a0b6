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
//!
//! The items here are what an application needs. The modules other than [`dataset`] are for crates that
//! extend the engine with sources, functions or a transport, as `lanesql` does.

pub mod chunks;
pub mod dataset;
mod error;
mod exec;
mod fragment;
mod host_memory;
pub mod identity;
mod input;
mod lower;
mod options;
mod parts;
mod pipelines;
mod planner;
pub mod plans;
mod prepare;
pub mod progress;
mod route;
mod runtime;
pub mod shipping;
mod symbolic;
mod udf;

pub use exec::GpuExec;
pub use input::cached::{cache_scan, uncache_scan};
pub use lanesql_gpu_ops::{Device, DeviceInfo, DeviceKind, Span, Timeline};
pub use options::{GpuOptions, Kernels, Mode, ParquetDecoding, parse_bytes};
pub use planner::{Placement, WithGpu};
pub use runtime::cache::CachedColumn;
pub use runtime::{Calibration, GpuRuntime, GpuRuntimeBuilder, background_work_done};
pub use udf::own;
