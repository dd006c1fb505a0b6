//! The native half of the Python package, whose public half is in `lanesql/`. It is a thin layer over
//! `lanesql::Session`: it runs futures without the GIL, and passes Arrow data in and out.

mod errors;
mod frames;
mod imported;
mod query;
mod rows;
mod runner;
mod runtime;
mod session;

use pyo3::prelude::*;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[pymodule]
mod _lanesql {
    #[pymodule_export]
    use crate::imported::Imported;
    #[pymodule_export]
    use crate::query::{Batches, Query, Rows};
    #[pymodule_export]
    use crate::runtime::shut_down;
    #[pymodule_export]
    use crate::session::{Session, gives_count, split};

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
