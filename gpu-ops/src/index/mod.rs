//! The structures on the device that find a row or a slot by its key.
//!
//! This module only describes and allocates them. `codegen` writes the code that searches them, and
//! the operators choose among them and fill them.

mod hash;
mod join;
mod perfect_hash;

pub use hash::{KeyedTable, RowTable};
pub use join::{Index, JoinTable, KeyBitmap, Rows};
pub use perfect_hash::{KeyRange, PerfectHash};
