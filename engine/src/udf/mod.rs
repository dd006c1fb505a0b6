//! Recorded closures, and functions of lanesql's [`own`], as DataFusion's user-defined functions.
//!
//! A closure's holds an expression of the operators. Lowering takes that out again for the device, and on
//! the CPU the function evaluates it with Arrow's kernels.

pub mod built_in;
pub mod calendar;
mod nth_valid;
pub mod own;
mod recorded;
mod reduce;
pub mod replacement;
mod running;

use std::hash::{Hash, Hasher};
use std::ops::Deref;
use std::sync::Arc;

pub use recorded::Recorded;
pub use reduce::Reduce;
pub use running::Running;

/// DataFusion compares functions, to compute equal calls once. One of these equals only its clones.
#[derive(Debug)]
pub struct Unique<T>(Arc<T>);

impl<T> Unique<T> {
    pub fn new(value: T) -> Self {
        Self(Arc::new(value))
    }
}

impl<T> Deref for Unique<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T> PartialEq for Unique<T> {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl<T> Eq for Unique<T> {}

impl<T> Hash for Unique<T> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        Arc::as_ptr(&self.0).hash(state);
    }
}
