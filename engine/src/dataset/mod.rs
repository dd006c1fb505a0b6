//! Map/reduce in typed Rust, on the same operators as SQL.
//!
//! Each closure is called once, with [symbolic](Val) values, and what it does becomes part of a
//! DataFusion plan. That plan is fused, routed and explained like any other.
//!
//! ```
//! use datafusion::prelude::SessionContext;
//! use lanesql_engine::dataset::{Dataset, lit};
//!
//! # tokio::runtime::Runtime::new()?.block_on(async {
//! let lines = vec!["To be, or".to_owned(), "not to be".to_owned()];
//! let top = Dataset::from_vec(&SessionContext::new(), lines)
//!     .flat_map(|line| line.to_lowercase().words())
//!     .map(|word| (word, lit(1_u64)))
//!     .reduce_by_key(|a, b| a + b)
//!     .top_by(2, |(word, count)| (count, word))
//!     .collect()
//!     .await?;
//! assert_eq!(top, [("to".to_owned(), 2), ("be".to_owned(), 2)]);
//! # datafusion::error::Result::<()>::Ok(()) })?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! A type mistake is a compile error:
//!
//! ```compile_fail,E0277
//! # use lanesql_engine::dataset::Dataset;
//! fn total(sales: Dataset<(u32, f64)>) -> Dataset<f64> {
//!     sales.map(|(count, price)| price * count)
//! }
//! ```

mod binding;
mod keyed;
mod lines;
mod materialized;
mod nesting;
mod ordered;
mod origin;
mod plain;
mod range;
mod record;
mod rows;
mod sinks;
mod sources;
mod transform;

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use datafusion::error::{DataFusionError, Result};

pub use chrono::{NaiveDate, NaiveDateTime};
pub use keyed::Grouped;
pub use lines::FileLister;
pub(crate) use plain::Plain;
use rows::Rows;

#[doc(inline)]
pub use crate::__record as record;
pub use crate::symbolic::{
    Broadcast, ClFunction, Data, Float, Integer, IntoMany, Many, Maybe, Number, Operand, Scalar,
    Sym, Symbolic, Val, lit, range, repeat,
};

/// What [`record!`] expands to needs these.
#[doc(hidden)]
pub mod __private {
    pub use datafusion::arrow::array::ArrayRef;
    pub use datafusion::arrow::datatypes::Field;

    pub use crate::symbolic::{Slot, child_name};
}

/// Rows of type `T` that have not been computed yet. Its methods describe more work, and nothing
/// runs until an `async` one is awaited, which is also where any error shows.
///
/// The rows of a `Vec`, a range or text files have an order, and so have sorted ones. It lasts
/// through maps, filters, scans and [`cache`](Self::cache). Other rows come in any order.
#[must_use = "a dataset does nothing until it is collected, written or cached"]
pub struct Dataset<T> {
    rows: Result<Rows, Arc<DataFusionError>>,
    of: PhantomData<fn() -> T>,
}

impl<T> Dataset<T> {
    fn new(rows: Result<Rows>) -> Self {
        Self { rows: rows.map_err(Arc::new), of: PhantomData }
    }

    fn rows(&self) -> Result<Rows> {
        self.rows.clone().map_err(DataFusionError::Shared)
    }

    fn then<U>(&self, step: impl FnOnce(Rows) -> Result<Rows>) -> Dataset<U> {
        Dataset::new(self.rows().and_then(step))
    }
}

impl<T> Clone for Dataset<T> {
    fn clone(&self) -> Self {
        Self { rows: self.rows.clone(), of: PhantomData }
    }
}

impl<T> fmt::Debug for Dataset<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Dataset<{}>", std::any::type_name::<T>())
    }
}
