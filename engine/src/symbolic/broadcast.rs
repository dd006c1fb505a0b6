//! Arrays that closures read.

use std::fmt;
use std::marker::PhantomData;

use datafusion::error::Result;
use lanesql_gpu_ops::Lookup;

use super::{Data, Integer, Many, Symbolic, Val, from_exprs, repeat, to_arrays};
use crate::error::into_datafusion;

/// An array that every row's closure can read: centroids, weights, a small table.
///
/// It is uploaded once, when a kernel first reads it, and stays on the device while it or a
/// dataset that uses it lives, unless its memory is needed. Its contents and length are kernel arguments.
pub struct Broadcast<T> {
    columns: Vec<Lookup>,
    len: u32,
    of: PhantomData<fn() -> T>,
}

impl<T: Data> Broadcast<T> {
    /// A copy of `items`, of which there may be up to 2^31.
    pub fn new(items: &[T]) -> Result<Self> {
        let columns: Result<_, _> = to_arrays(items).into_iter().map(Lookup::new).collect();
        Ok(Self {
            columns: columns.map_err(into_datafusion)?,
            len: items.len() as u32,
            of: PhantomData,
        })
    }

    /// Its number of items.
    pub fn len(&self) -> u32 {
        self.len
    }

    /// Whether it has none.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The item at `index`. One that is out of bounds fails the job.
    pub fn at<I: Integer>(&self, index: Val<I>) -> T::Sym {
        from_exprs(self.columns.iter().map(|column| column.at(&index.expr()?)).collect())
    }

    /// A loop on the device over all the items, in order. `step` gets the value so far, an item,
    /// and that item's index.
    pub fn fold<S: Symbolic>(&self, first: S, step: impl FnOnce(S, T::Sym, Val<u32>) -> S) -> S {
        repeat(self.len, first, |so_far, index| step(so_far, self.at(index), index))
    }

    /// All the items, for `flat_map`.
    pub fn items(&self) -> Many<T::Sym> {
        Many::positions(self.len.into()).map(|index| self.at(index))
    }
}

impl<T> Clone for Broadcast<T> {
    fn clone(&self) -> Self {
        Self { columns: self.columns.clone(), ..*self }
    }
}

impl<T> fmt::Debug for Broadcast<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Broadcast({} x {})", self.len, std::any::type_name::<T>())
    }
}
