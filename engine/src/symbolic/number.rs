//! Arithmetic on symbolic numbers. Integers wrap; dividing one by zero fails the job.

use std::iter::Sum;
use std::ops::{Add, BitAnd, BitOr, BitXor, Div, Mul, Neg, Not, Rem, Shl, Shr, Sub};

use datafusion::arrow::datatypes::DataType;
use lanesql_gpu_ops::{Arithmetic, Bitwise, Expr, Math};

use super::{Operand, Scalar, Val};

/// An integer of up to 64 bits, or a float.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a number that a dataset computes with",
    note = "those are `i8` to `i64`, `u8` to `u64`, `f32` and `f64`; `cast::<u32>()` makes one of a `Val<bool>`"
)]
pub trait Number: Scalar + Default {}

/// `i8` to `i64`, and `u8` to `u64`.
#[diagnostic::on_unimplemented(
    message = "this takes an integer, and `{Self}` is none",
    note = "convert the value first, as in `value.cast::<i64>()`"
)]
pub trait Integer: Number {}

/// `f32` and `f64`.
#[diagnostic::on_unimplemented(
    message = "this takes a float, and `{Self}` is none",
    note = "convert the value first, as in `value.cast::<f64>()`"
)]
pub trait Float: Number {}

macro_rules! arithmetic {
    ($($trait:ident $method:ident $op:ident),*) => {$(
        impl<T: Number, R: Operand<T>> $trait<R> for Val<T> {
            type Output = Self;

            fn $method(self, right: R) -> Self {
                self.with(right, |a, b| a.arithmetic(Arithmetic::$op, b))
            }
        }
    )*};
}

arithmetic!(Add add Add, Sub sub Subtract, Mul mul Multiply, Div div Divide, Rem rem Remainder);

macro_rules! bitwise {
    ($($trait:ident $method:ident $op:ident),*; $($shift:ident $shift_method:ident $shift_op:ident),*) => {
        $(impl<T: Integer, R: Operand<T>> $trait<R> for Val<T> {
            type Output = Self;

            fn $method(self, right: R) -> Self {
                self.with(right, |a, b| a.bitwise(Bitwise::$op, b))
            }
        })*

        $(impl<T: Integer, R: Operand<u32>> $shift<R> for Val<T> {
            type Output = Self;

            fn $shift_method(self, distance: R) -> Self {
                self.with(distance.into().cast::<T>(), |a, b| a.bitwise(Bitwise::$shift_op, b))
            }
        })*
    };
}

bitwise!(BitAnd bitand And, BitOr bitor Or, BitXor bitxor Xor; Shl shl ShiftLeft, Shr shr ShiftRight);

macro_rules! assigning {
    ($($trait:ident $method:ident $plain:ident $plain_method:ident),*) => {$(
        impl<T, R> std::ops::$trait<R> for Val<T> where Self: $plain<R, Output = Self> {
            fn $method(&mut self, right: R) {
                *self = self.$plain_method(right);
            }
        }
    )*};
}

assigning!(AddAssign add_assign Add add, SubAssign sub_assign Sub sub, MulAssign mul_assign Mul mul);
assigning!(DivAssign div_assign Div div, RemAssign rem_assign Rem rem);
assigning!(BitAndAssign bitand_assign BitAnd bitand, BitOrAssign bitor_assign BitOr bitor);
assigning!(BitXorAssign bitxor_assign BitXor bitxor);
assigning!(ShlAssign shl_assign Shl shl, ShrAssign shr_assign Shr shr);

impl<T: Integer> Not for Val<T> {
    type Output = Self;

    fn not(self) -> Self {
        self ^ Val::from(-1_i64).cast::<T>()
    }
}

/// Lets a plain number stand on the left of an operator.
macro_rules! on_the_left {
    ($type:ty: $($trait:ident $method:ident),*) => {$(
        impl $trait<Val<$type>> for $type {
            type Output = Val<$type>;

            fn $method(self, right: Val<$type>) -> Val<$type> {
                Val::from(self).$method(right)
            }
        }
    )*};
}

macro_rules! numbers {
    ($kind:ident: $($type:ty),*) => {$(
        impl Number for $type {}
        impl $kind for $type {}
        on_the_left!($type: Add add, Sub sub, Mul mul, Div div, Rem rem);
    )*};
}

numbers!(Integer: i8, i16, i32, i64, u8, u16, u32, u64);
numbers!(Float: f32, f64);

impl<T: Number + Neg> Neg for Val<T> {
    type Output = Self;

    fn neg(self) -> Self {
        self.then(Expr::negate)
    }
}

impl<T: Number + Neg> Val<T> {
    /// The magnitude.
    pub fn abs(self) -> Self {
        match T::DATA_TYPE.is_floating() {
            true => self.then(|value| value.math(Math::Abs, None)),
            false => self.max(-self),
        }
    }
}

/// Adds by pairs, so that a long sum is not a deep one.
impl<T: Number> Sum for Val<T> {
    fn sum<I: Iterator<Item = Self>>(terms: I) -> Self {
        let mut terms: Vec<_> = terms.collect();
        while terms.len() > 1 {
            let add = |pair: &[Self]| pair.get(1).map_or(pair[0], |&second| pair[0] + second);
            terms = terms.chunks(2).map(add).collect();
        }
        terms.pop().unwrap_or_else(|| T::default().into())
    }
}

impl<T: Number> Val<T> {
    /// `self as U`: an integer wraps, and a float is truncated and saturates.
    pub fn cast<U: Number>(self) -> Val<U> {
        self.then(|value| value.convert(&U::DATA_TYPE))
    }
}

impl Val<bool> {
    /// One or zero.
    pub fn cast<U: Number>(self) -> Val<U> {
        self.then(|value| value.cast(&DataType::UInt8)?.convert(&U::DATA_TYPE))
    }
}

macro_rules! math {
    ($($method:ident $function:ident),*; $($binary:ident $binary_function:ident),*) => {
        $(#[doc = concat!("As [`f64::", stringify!($method), "`].")]
        pub fn $method(self) -> Self {
            self.then(|value| value.math(Math::$function, None))
        })*

        $(#[doc = concat!("As [`f64::", stringify!($binary), "`].")]
        pub fn $binary(self, other: impl Operand<T>) -> Self {
            self.with(other, |a, b| a.math(Math::$binary_function, Some(b)))
        })*
    };
}

impl<T: Float> Val<T> {
    math!(floor Floor, ceil Ceil, round Round, sqrt Sqrt, exp Exp, ln Ln; powf Power);
    math!(sin Sin, cos Cos, tan Tan, tanh Tanh; atan2 Atan2);

    /// As [`f64::is_nan`].
    pub fn is_nan(self) -> Val<bool> {
        self.ne(self)
    }
}
