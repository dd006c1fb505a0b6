//! Whole numbers of any size, in which dates and rounding are worked out.
//!
//! Any exact value can be an operand: a decimal is its unscaled digits, and a time its ticks.
//! Nothing here fails but `confined`, and a kernel takes only as many bits as the values' ranges need.

use std::sync::Arc;

use arrow::datatypes::DataType;

use super::{Arithmetic, Comparison, Expr, Literal, Op};
use crate::Result;
use crate::column::Range;
use crate::column::types::{exact_number, native_range};
use crate::error::unsupported;

pub(crate) const WHOLE: DataType = DataType::Decimal128(38, 0);

/// Where [`Expr::round`] takes a number that lies between two others.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Rounding {
    /// To the nearer, and away from zero if neither is.
    Nearest,
    /// To the lesser.
    Down,
    /// To the greater.
    Up,
    /// To the one that is nearer to zero.
    TowardZero,
}

/// A function that changes only at some numbers.
#[derive(Debug, PartialEq, Hash)]
pub(crate) struct Steps {
    /// Those numbers, in order.
    pub starts: Vec<i64>,
    /// Its value below the first of them, and then from each on.
    pub values: Vec<i64>,
}

impl Expr {
    /// An integer or a decimal rounded to `digits` after the point, which may be fewer than none.
    /// It is of the exact type `to`, which must have those digits, and NULL if it does not fit.
    ///
    /// ```text
    /// a: [1.25, -1.25]   round(Nearest, 1)   [1.3, -1.3]
    /// ```
    pub fn round(&self, rounding: Rounding, digits: i32, to: &DataType) -> Result<Self> {
        let refusal =
            || unsupported!("rounding {} to {digits} digits has no kernel", self.data_type());
        let ((_, scale), (bounds, new_scale)) =
            exact_number(self.data_type()).zip(exact_number(to)).ok_or_else(refusal)?;
        let digits = i64::from(digits).min(scale.into());
        let power = |scale: u32| {
            let exponent = u32::try_from(i64::from(scale) - digits).ok();
            exponent.and_then(|exponent| 10_i128.checked_pow(exponent)).ok_or_else(refusal)
        };
        let step = power(scale)?;
        let steps = match rounding {
            Rounding::Down => self.floor_div(step)?,
            Rounding::Up => self.plus(Self::whole(step - 1))?.floor_div(step)?,
            Rounding::TowardZero => self.over(step)?,
            Rounding::Nearest => {
                let half =
                    self.is_below(0)?.select(&Self::whole(-step / 2), &Self::whole(step / 2))?;
                self.plus(half)?.over(step)?
            }
        };
        steps.times(power(new_scale)?)?.within(bounds, to)
    }

    /// Whether an exact number has more digits than its type allows, as a sum of decimals may.
    pub fn exceeds_its_digits(&self) -> Result<Self> {
        let (bounds, _) = exact_number(self.data_type())
            .ok_or_else(|| unsupported!("{} is not an exact number", self.data_type()))?;
        self.is_below(Self::whole(bounds.lo))?.or(&Self::whole(bounds.hi).is_below(self)?)
    }

    pub(crate) fn whole(value: i128) -> Self {
        Self::leaf(Op::Literal(Literal::Integer(value)), &WHOLE)
    }

    pub(crate) fn is_zero_literal(&self) -> bool {
        *self.op() == Op::Literal(Literal::Integer(0))
    }

    pub(crate) fn plus(&self, other: impl Into<Self>) -> Result<Self> {
        self.shifted(Arithmetic::Add, other.into())
    }

    pub(crate) fn minus(&self, other: impl Into<Self>) -> Result<Self> {
        self.shifted(Arithmetic::Subtract, other.into())
    }

    pub(crate) fn times(&self, factor: impl Into<i128>) -> Result<Self> {
        self.scaled(Op::Whole(Arithmetic::Multiply), factor.into())
    }

    /// As [`times`](Self::times), for a factor that varies.
    pub(crate) fn product(&self, factor: &Self) -> Result<Self> {
        Self::node(Op::Whole(Arithmetic::Multiply), &[self, factor], &WHOLE, false)
    }

    /// Division that truncates.
    pub(crate) fn over(&self, divisor: impl Into<i128>) -> Result<Self> {
        self.scaled(Op::Whole(Arithmetic::Divide), divisor.into())
    }

    /// The truncated quotient, and the remainder. They mean nothing unless `divisor` is positive.
    pub(crate) fn divided(&self, divisor: &Self) -> Result<(Self, Self)> {
        let part = |op| Self::node(Op::Whole(op), &[self, divisor], &WHOLE, false);
        Ok((part(Arithmetic::Divide)?, part(Arithmetic::Remainder)?))
    }

    pub(crate) fn floor_div(&self, divisor: impl Into<i128>) -> Result<Self> {
        self.scaled(Op::Floored(Arithmetic::Divide), divisor.into())
    }

    pub(crate) fn floor_mod(&self, divisor: impl Into<i128>) -> Result<Self> {
        let divisor = Self::whole(divisor.into());
        Self::node(Op::Floored(Arithmetic::Remainder), &[self, &divisor], &WHOLE, false)
    }

    /// The multiple of `step` at or below it.
    pub(crate) fn floored(&self, step: impl Into<i128>) -> Result<Self> {
        self.minus(self.floor_mod(step)?)
    }

    pub(crate) fn stepped(&self, steps: Steps) -> Result<Self> {
        Self::node(Op::Steps(Arc::new(steps)), &[self], &WHOLE, false)
    }

    pub(crate) fn is_below(&self, other: impl Into<Self>) -> Result<Self> {
        self.wrapped(&WHOLE)?.compare(Comparison::Less, &other.into().wrapped(&WHOLE)?)
    }

    /// The value of this type that has its number, or NULL outside `bounds`.
    pub(crate) fn within(&self, bounds: Range, to: &DataType) -> Result<Self> {
        Self::node(Op::Within(bounds), &[self], to, false)
    }

    /// The same, or NULL if the type has no such value.
    pub(crate) fn fitted(&self, to: &DataType) -> Result<Self> {
        self.within(native_range(to), to)
    }

    /// The value of this type that has its number. Outside `bounds` it is an overflow with `message`.
    pub(crate) fn confined(&self, bounds: Range, to: &DataType, message: &str) -> Result<Self> {
        Self::node(Op::Confined(bounds, message.to_owned()), &[self], to, true)
    }

    /// The value of this type that has its number's low bits.
    pub(crate) fn wrapped(&self, to: &DataType) -> Result<Self> {
        if self.data_type() == to {
            Ok(self.clone())
        } else {
            Self::node(Op::Convert, &[self], to, false)
        }
    }

    fn shifted(&self, op: Arithmetic, by: Self) -> Result<Self> {
        if by.is_zero_literal() {
            self.wrapped(&WHOLE)
        } else {
            Self::node(Op::Whole(op), &[self, &by], &WHOLE, false)
        }
    }

    fn scaled(&self, op: Op, by: i128) -> Result<Self> {
        if by == 1 {
            self.wrapped(&WHOLE)
        } else if self.is_zero_literal() {
            Ok(Self::whole(0))
        } else {
            Self::node(op, &[self, &Self::whole(by)], &WHOLE, false)
        }
    }
}
