//! Typed stand-ins for a row's values. A closure is called once with them, and what it does is recorded.

mod broadcast;
mod data;
mod function;
mod many;
mod maybe;
mod number;
mod text;
mod time;
mod trace;
mod val;

pub use broadcast::Broadcast;
pub use data::{Data, Scalar, Sym, Symbolic, child_name};
pub(crate) use data::{fields_of, read_row, to_arrays};
pub use function::ClFunction;
pub use many::{IntoMany, Many, range};
pub use maybe::Maybe;
pub use number::{Float, Integer, Number};
pub use trace::Slot;
pub(crate) use trace::{exprs_of, from_exprs, trace};
pub use val::{Operand, Val, lit, repeat};
