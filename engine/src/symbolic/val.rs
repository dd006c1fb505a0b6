//! A symbolic scalar, and what every type of it can do.

use std::fmt;
use std::marker::PhantomData;
use std::ops::{BitAnd, BitOr, BitXor, Not};

use lanesql_gpu_ops::{Comparison, Expr, Result};

use super::{Data, Maybe, Scalar, Slot, Symbolic, exprs_of, from_exprs, to_arrays};

/// Stands for one row's `T` inside a closure. Operators and methods on it mean what they do on a
/// `T`, and take either another `Val` or a plain value.
///
/// It has no value yet, so `if` and `==` cannot look at it: use [`eq`](Self::eq) and its kin, and
/// [`if_else`](Self::if_else).
pub struct Val<T> {
    pub(super) slot: Slot,
    of: PhantomData<fn() -> T>,
}

impl<T> Clone for Val<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Val<T> {}

impl<T> fmt::Debug for Val<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Val({})", self.expr().map_or_else(|_| "?".to_owned(), |expr| expr.to_string()))
    }
}

impl<T: Scalar> Symbolic for Val<T> {
    type Data = T;

    fn slots(self, slots: &mut Vec<Slot>) {
        slots.push(self.slot);
    }

    fn from_slots(next: &mut dyn FnMut() -> Slot) -> Self {
        Self { slot: next(), of: PhantomData }
    }
}

/// A plain value as a symbolic one, inside a closure. It reaches the device as an argument, not as
/// part of the kernel's source.
pub fn lit<T: Data<Sym = S>, S: Symbolic<Data = T>>(value: T) -> S {
    from_exprs(to_arrays(&[value]).iter().map(|array| Expr::literal(array)).collect())
}

/// A loop on the device: what `first` has become after `count` turns of `body`, which gets the
/// value so far and the turn's number. A Rust `for` loop would write out every turn instead.
pub fn repeat<S: Symbolic>(count: u32, first: S, body: impl FnOnce(S, Val<u32>) -> S) -> S {
    from_exprs(exprs_of(first).and_then(|first| {
        Expr::repeat(count, &first, |turn, state| {
            exprs_of(body(from_exprs(Ok(state.to_vec())), Val::new(|| Ok(turn.clone()))))
        })
    }))
}

impl<T: Scalar> From<T> for Val<T> {
    fn from(value: T) -> Self {
        lit(value)
    }
}

/// What an operator or a method of a `Val<T>` takes: another `Val<T>`, or a plain `T`.
///
/// ```compile_fail,E0277
/// # use lanesql_engine::dataset::Val;
/// fn total(count: Val<u32>, price: Val<f64>) -> Val<f64> {
///     price * count // It must be `price * count.cast::<f64>()`.
/// }
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` is neither a `Val<{T}>` nor a plain `{T}`",
    label = "this must be of the type `{T}`",
    note = "numbers are never converted by themselves: write `value.cast::<{T}>()` for a `Val`, or `value as {T}` for a plain number"
)]
pub trait Operand<T>: Into<Val<T>> {}

#[diagnostic::do_not_recommend]
impl<T, V: Into<Val<T>>> Operand<T> for V {}

impl<T> Val<T> {
    pub(super) fn new(build: impl FnOnce() -> Result<Expr>) -> Self {
        Self { slot: Slot::new(build), of: PhantomData }
    }

    pub(crate) fn expr(self) -> Result<Expr> {
        self.slot.expr()
    }

    pub(super) fn then<U>(self, op: impl FnOnce(&Expr) -> Result<Expr>) -> Val<U> {
        Val::new(|| op(&self.expr()?))
    }

    pub(super) fn with<U>(
        self,
        other: impl Operand<T>,
        op: impl FnOnce(&Expr, &Expr) -> Result<Expr>,
    ) -> Val<U> {
        Val::new(|| op(&self.expr()?, &other.into().expr()?))
    }
}

macro_rules! comparisons {
    ($($method:ident $symbol:literal $op:ident),*) => {$(
        #[doc = concat!("`self ", $symbol, " other`")]
        pub fn $method(self, other: impl Operand<T>) -> Val<bool> {
            self.with(other, |a, b| a.compare_partially(Comparison::$op, b))
        }
    )*};
}

impl<T: Scalar> Val<T> {
    comparisons!(eq "==" Equal, ne "!=" NotEqual, lt "<" Less, le "<=" LessOrEqual);
    comparisons!(gt ">" Greater, ge ">=" GreaterOrEqual);

    /// The lesser of the two. A NaN gives way to a number.
    pub fn min(self, other: impl Operand<T>) -> Self {
        self.with(other, Expr::least)
    }

    /// The greater of the two. A NaN gives way to a number.
    pub fn max(self, other: impl Operand<T>) -> Self {
        self.with(other, Expr::greatest)
    }

    /// The nearest value from `low` to `high`. A NaN stays one.
    pub fn clamp(self, low: impl Operand<T>, high: impl Operand<T>) -> Self {
        let clamped = self.max(low).min(high);
        if T::DATA_TYPE.is_floating() { self.eq(self).if_else(clamped, self) } else { clamped }
    }
}

impl Val<bool> {
    /// `if self { then } else { otherwise }`. The branch that is not taken cannot fail the job.
    pub fn if_else<S: Symbolic>(self, then: S, otherwise: S) -> S {
        from_exprs(self.expr().and_then(|condition| {
            let pairs = exprs_of(then)?.into_iter().zip(exprs_of(otherwise)?);
            pairs.map(|(then, otherwise)| condition.select(&then, &otherwise)).collect()
        }))
    }

    /// `value` where this is true, and nothing elsewhere.
    pub fn then_some<S: Symbolic>(self, value: S) -> Maybe<S> {
        self.if_else(Maybe::some(value), Maybe::none())
    }
}

/// `&&`: the right side cannot fail the job where the left is false.
impl<R: Operand<bool>> BitAnd<R> for Val<bool> {
    type Output = Self;

    fn bitand(self, right: R) -> Self {
        self.with(right, Expr::and)
    }
}

/// `||`: the right side cannot fail the job where the left is true.
impl<R: Operand<bool>> BitOr<R> for Val<bool> {
    type Output = Self;

    fn bitor(self, right: R) -> Self {
        self.with(right, Expr::or)
    }
}

impl<R: Operand<bool>> BitXor<R> for Val<bool> {
    type Output = Self;

    fn bitxor(self, right: R) -> Self {
        self.ne(right)
    }
}

impl Not for Val<bool> {
    type Output = Self;

    fn not(self) -> Self {
        self.then(Expr::not)
    }
}
