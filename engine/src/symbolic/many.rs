//! What a closure gives to `flat_map`: a symbolic sequence.

use datafusion::arrow::datatypes::DataType;
use lanesql_gpu_ops::{Expr, Result};

use super::{Integer, Maybe, Operand, Scalar, Slot, Symbolic, Val};

/// Any number of values for one row, such as a string's [words](Val::words) or a [`range`].
#[derive(Debug, Clone, Copy)]
pub struct Many<S> {
    /// A list, and the record that stands for its elements. Without one there is a single element.
    pub(crate) list: Option<(Slot, Slot)>,
    pub(crate) keep: Option<Val<bool>>,
    pub(crate) value: S,
}

/// What `flat_map` takes: a [`Many`], an array or a [`Maybe`].
#[diagnostic::on_unimplemented(
    message = "`flat_map` cannot take `{Self}` apart",
    note = "give it an array, a `Maybe`, a `range(start, end)` or a string's `words()`; for a Rust iterator, use `flat_map_on_cpu`"
)]
pub trait IntoMany {
    /// Its values.
    type Item: Symbolic;

    /// Itself, as a sequence.
    fn into_many(self) -> Many<Self::Item>;
}

/// The integers from `start` up to `end`, which is left out. There may be up to 2^31 of them.
pub fn range<T: Integer>(start: impl Operand<T>, end: impl Operand<T>) -> Many<Val<T>> {
    let (start, end) = (start.into(), end.into());
    let count = start.lt(end).if_else(end.cast::<u64>() - start.cast::<u64>(), 0.into());
    Many::positions(count.then(|count| count.cast(&DataType::UInt32)))
        .map(|step| start + step.cast::<T>())
}

impl<T: Scalar> Many<Val<T>> {
    /// One field of the elements of a list.
    pub(super) fn of_list(list: impl FnOnce() -> Result<Expr>, field: usize) -> Self {
        let list = Slot::new(list);
        let element = Slot::new(|| list.expr()?.new_element());
        Self {
            list: Some((list, element)),
            keep: None,
            value: Val::new(|| element.expr()?.field(field)),
        }
    }
}

impl Many<Val<u32>> {
    pub(super) fn positions(count: Val<u32>) -> Self {
        Self::of_list(|| count.expr()?.positions(), 0)
    }
}

impl<S: Symbolic> Many<S> {
    /// As [`Iterator::map`].
    pub fn map<U: Symbolic>(self, function: impl FnOnce(S) -> U) -> Many<U> {
        Many { list: self.list, keep: self.keep, value: function(self.value) }
    }

    /// As [`Iterator::filter`].
    pub fn filter(self, keep: impl FnOnce(S) -> Val<bool>) -> Self {
        let keep = keep(self.value);
        Self { keep: Some(self.keep.map_or(keep, |earlier| earlier & keep)), ..self }
    }

    /// Each value with its position, counted from 0 before any [`filter`](Self::filter).
    pub fn with_position(self) -> Many<(Val<u32>, S)> {
        let position = match self.list {
            Some((_, element)) => Val::new(|| element.expr()?.field(0)),
            None => 0.into(),
        };
        self.map(|value| (position, value))
    }
}

impl<S: Symbolic> IntoMany for Many<S> {
    type Item = S;

    fn into_many(self) -> Self {
        self
    }
}

impl<S: Symbolic> IntoMany for Maybe<S> {
    type Item = S;

    fn into_many(self) -> Many<S> {
        Many { list: None, keep: Some(self.is_some()), value: self.value }
    }
}

impl<S: Symbolic, const N: usize> IntoMany for [S; N] {
    type Item = S;

    fn into_many(self) -> Many<S> {
        if N == 0 {
            return Maybe::none().into_many();
        }
        Many::positions((N as u32).into()).map(|position| pick(&self, 0, position))
    }
}

/// The one of `items`, which are numbered from `first`, at `position`.
fn pick<S: Symbolic>(items: &[S], first: u32, position: Val<u32>) -> S {
    let (front, back) = items.split_at(items.len() / 2);
    let middle = first + front.len() as u32;
    match front {
        [] => back[0],
        _ => {
            position.lt(middle).if_else(pick(front, first, position), pick(back, middle, position))
        }
    }
}
