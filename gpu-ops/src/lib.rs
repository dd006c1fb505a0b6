//! Arrow columns on an OpenCL device, and relational operators over them.
//!
//! Describe rows with a [`Pipeline`], and run it in a [`Job`]. Filters, joins and expressions are
//! fused into generated kernels over narrow columns, and the answers are those of Arrow's own
//! kernels, NULLs and errors included.
//!
//! ```
//! use arrow::array::record_batch;
//! use lanesql_gpu_ops::{Aggregate, Comparison, Device, Grouping, Job, Pipeline, SortKey, Table};
//!
//! let sales = record_batch!(
//!     ("city", Utf8, ["Oslo", "Lima", "Oslo", "Pune"]),
//!     ("amount", Int64, [30, 45, 20, 5])
//! )?;
//! let job = Job::new(&Device::best()?);
//! let rows = Pipeline::scan(Table::upload(&job, &sales)?)?;
//! let amount = rows.column("amount")?;
//!
//! let mut by_city = Grouping::new();
//! let city = by_city.key(&rows.column("city")?)?;
//! let total = by_city.aggregate(Aggregate::Sum(amount.clone()))?;
//! let totals = rows
//!     .filter(&amount.compare(Comparison::Greater, &10_i64.into())?)?
//!     .aggregate(by_city)?
//!     .sort(vec![SortKey::descending(&total)])?
//!     .collect(&job, &[city, total])?;
//!
//! let expected = record_batch!(("city", Utf8, ["Oslo", "Lima"]), ("sum(amount)", Int64, [50, 45]))?;
//! assert_eq!(totals, expected);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! | Operator | Method |
//! |---|---|
//! | Selection | [`Pipeline::filter`], [`Pipeline::limit`] |
//! | Projection | any [`Expr`] given to [`Pipeline::collect`]; [`Pipeline::define`] |
//! | Aggregation | [`Pipeline::aggregate`] |
//! | Reduction by any function | [`Grouping::reduce_by`], [`Pipeline::running`] |
//! | Window functions | [`Pipeline::window`] |
//! | Expansion | [`Pipeline::expand`] |
//! | Join | [`Pipeline::join`] |
//! | Union | [`Pipeline::union`] |
//! | Sort, top-k | [`Pipeline::sort`], [`Pipeline::top_k`] |
//! | K-th largest | [`Pipeline::kth_largest`] |
//! | Decoding Parquet | the module [`parquet`] |
//! | Your own OpenCL C | a [`Function`] in an expression, or a whole [`Kernel`] |

mod accumulator;
mod aggregate;
mod backends;
mod codegen;
mod column;
mod device;
mod error;
mod expr;
mod fixed;
mod host;
mod host_call;
mod index;
mod job;
mod join;
mod kernel;
mod library;
pub mod parquet;
mod partition;
mod pipeline;
mod prefix_sum;
mod reduce;
mod scheduler;
mod select;
mod sort;
mod spec;
mod spill;
mod stage;
mod table;
mod timeline;
mod tuning;
mod user_source;
mod window;

pub use accumulator::Aggregate;
pub use aggregate::Grouping;
pub use column::nested::{element_field, encoded_type, field_values};
pub use column::types::{is_supported, plain_type};
pub use column::{Column, Encoder};
#[cfg(feature = "fault-injection")]
pub use device::Faults;
pub use device::{
    Cache, Device, DeviceInfo, DeviceKind, Evictable, cache_folder, write_cache_file,
};
pub use error::{Error, Result};
pub use expr::{
    Arithmetic, Bitwise, Case, ColumnId, Comparison, DatePart, Elements, Expr, Function,
    HostFunction, JsonForm, JsonStep, Keeps, Lambda, Lookup, Matches, Math, Rounding, Split,
    TextFunction,
};
pub use host_call::HostCall;
pub use job::{Backend, Executor, HostLease, HostMemory, Job, Report, Reservation};
pub use join::{Join, JoinKind};
pub use kernel::Kernel;
pub use pipeline::{Pipeline, Union};
pub use reduce::{Fold, Reducer};
pub use scheduler::Batch;
pub use sort::SortKey;
pub use table::{Chunk, Chunks, Input, Table};
pub use timeline::{Span, Timeline};
pub use window::{Bound, Edge, Position, Window};
