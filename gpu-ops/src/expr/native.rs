//! Operations that mean what they do in Rust, for functions that are written in it.

use arrow::datatypes::DataType;
use serde::{Deserialize, Serialize};

use super::{Comparison, Expr, Op};
use crate::Result;
use crate::error::unsupported;
use crate::spec::Opcode;

/// An operation on the bits of two integers. A shift's distance is taken modulo their width.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Bitwise {
    /// `&`
    And,
    /// `|`
    Or,
    /// `^`
    Xor,
    /// `<<`
    ShiftLeft,
    /// `>>`, which keeps the sign of a signed integer.
    ShiftRight,
}

impl Bitwise {
    pub(crate) fn symbol(self) -> &'static str {
        match self {
            Self::And => "&",
            Self::Or => "|",
            Self::Xor => "^",
            Self::ShiftLeft => "<<",
            Self::ShiftRight => ">>",
        }
    }
}

macro_rules! math {
    ($($(#[$doc:meta])* $name:ident($operands:literal) = $on_host:expr;)*) => {
        /// A function of floats. Beyond `Sqrt`, the last bits of a result depend on the processor.
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
        #[non_exhaustive]
        pub enum Math {
            $($(#[$doc])* $name,)*
        }

        impl Math {
            /// Its operation in a kernel, its number of operands, and itself.
            pub(crate) fn definition(self) -> (Opcode, usize, fn(f64, f64) -> f64) {
                match self {
                    $(Self::$name => (Opcode::$name, $operands, $on_host),)*
                }
            }
        }
    };
}

math! {
    /// The magnitude.
    Abs(1) = |x, _| x.abs();
    /// The whole number at or below.
    Floor(1) = |x, _| x.floor();
    /// The whole number at or above.
    Ceil(1) = |x, _| x.ceil();
    /// The nearest whole number, away from zero if there are two.
    Round(1) = |x, _| x.round();
    /// The whole number toward zero.
    Trunc(1) = |x, _| x.trunc();
    /// The cube root.
    Cbrt(1) = |x, _| x.cbrt();
    /// The square root.
    Sqrt(1) = |x, _| x.sqrt();
    /// e to that power.
    Exp(1) = |x, _| x.exp();
    /// The natural logarithm.
    Ln(1) = |x, _| x.ln();
    /// The logarithm to base 2.
    Log2(1) = |x, _| x.log2();
    /// The logarithm to base 10.
    Log10(1) = |x, _| x.log10();
    /// The sine.
    Sin(1) = |x, _| x.sin();
    /// The cosine.
    Cos(1) = |x, _| x.cos();
    /// The tangent.
    Tan(1) = |x, _| x.tan();
    /// The inverse of the sine.
    Asin(1) = |x, _| x.asin();
    /// The inverse of the cosine.
    Acos(1) = |x, _| x.acos();
    /// The inverse of the tangent.
    Atan(1) = |x, _| x.atan();
    /// The hyperbolic sine.
    Sinh(1) = |x, _| x.sinh();
    /// The hyperbolic cosine.
    Cosh(1) = |x, _| x.cosh();
    /// The inverse of the hyperbolic sine.
    Asinh(1) = |x, _| x.asinh();
    /// The inverse of the hyperbolic cosine.
    Acosh(1) = |x, _| x.acosh();
    /// The inverse of the hyperbolic tangent.
    Atanh(1) = |x, _| x.atanh();
    /// The hyperbolic tangent.
    Tanh(1) = |x, _| x.tanh();
    /// The first operand to the power of the second.
    Power(2) = f64::powf;
    /// The angle of the point whose y is the first operand and whose x is the second.
    Atan2(2) = f64::atan2;
}

/// What [`Expr::recase`] makes of letters.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Case {
    /// As [`str::to_lowercase`].
    Lower,
    /// As [`str::to_uppercase`].
    Upper,
    /// Lower case after an [alphanumeric](char::is_alphanumeric) character, and upper case elsewhere.
    Title,
}

impl Case {
    pub(crate) fn apply(self, text: &str) -> String {
        match self {
            Self::Lower => text.to_lowercase(),
            Self::Upper => text.to_uppercase(),
            Self::Title => {
                let (mut title, mut is_in_word) = (String::new(), false);
                for character in text.chars() {
                    if is_in_word {
                        title.extend(character.to_lowercase());
                    } else {
                        title.extend(character.to_uppercase());
                    }
                    is_in_word = character.is_alphanumeric();
                }
                title
            }
        }
    }
}

impl Expr {
    /// `self op right`, on two integers of one type.
    pub fn bitwise(&self, op: Bitwise, right: &Self) -> Result<Self> {
        self.check_alike(right)?;
        if !self.data_type().is_integer() {
            return Err(unsupported!("{} on {} has no kernel", op.symbol(), self.data_type()));
        }
        Self::node(Op::Bitwise(op), &[self, right], self.data_type(), false)
    }

    /// `function` of `self` and of its `other` operand, if it has one. They are floats of one type.
    pub fn math(&self, function: Math, other: Option<&Self>) -> Result<Self> {
        let operands: Vec<_> = [self].into_iter().chain(other).collect();
        other.map(|other| self.check_alike(other)).transpose()?;
        if !self.data_type().is_floating() || operands.len() != function.definition().1 {
            return Err(unsupported!("{function:?} has no kernel for these operands"));
        }
        Self::node(Op::Math(function), &operands, self.data_type(), false)
    }

    /// As [`compare`](Self::compare), except that a NaN is unequal to everything and not ordered.
    pub fn compare_partially(&self, op: Comparison, right: &Self) -> Result<Self> {
        self.check_alike(right)?;
        if self.data_type().is_floating() {
            Self::node(Op::CompareFloats(op), &[self, right], &DataType::Boolean, false)
        } else {
            self.compare(op, right)
        }
    }

    /// The lesser of two values. A NaN gives way to a number.
    pub fn least(&self, other: &Self) -> Result<Self> {
        self.check_alike(other)?;
        Self::node(Op::Extreme(Comparison::Less), &[self, other], self.data_type(), false)
    }

    /// The greater of two values. A NaN gives way to a number.
    pub fn greatest(&self, other: &Self) -> Result<Self> {
        self.check_alike(other)?;
        Self::node(Op::Extreme(Comparison::Greater), &[self, other], self.data_type(), false)
    }

    /// `self as to`, between numbers: an integer wraps, and a float saturates.
    pub fn convert(&self, to: &DataType) -> Result<Self> {
        let from = self.data_type();
        if to.is_integer() && from != to && (from.is_integer() || from.is_floating()) {
            Self::node(Op::Convert, &[self], to, false)
        } else {
            self.cast(to)
        }
    }

    /// As [`if_else`](Self::if_else), but branches that cannot fail are both computed, so that
    /// what they share with other expressions is computed once.
    pub fn select(&self, then: &Self, otherwise: &Self) -> Result<Self> {
        let lazy = self.if_else(then, otherwise)?;
        if then.can_fail() || otherwise.can_fail() || then.encoded().is_some() {
            Ok(lazy)
        } else {
            Self::node(Op::Select, &[self, then, otherwise], then.data_type(), false)
        }
    }

    /// `self`, except that a NULL is an error with this message.
    pub fn required(&self, message: &str) -> Result<Self> {
        Self::node(Op::Required(message.to_owned()), &[self], self.data_type(), true)
    }

    /// The number of bytes in a string or a binary value, as a `UInt32`.
    pub fn byte_length(&self) -> Result<Self> {
        if !self.data_type().is_binary() {
            self.check_text()?;
        }
        Self::node(Op::ByteLength, &[self], &DataType::UInt32, false)
    }

    /// A string with its letters in this case.
    pub fn recase(&self, case: Case) -> Result<Self> {
        self.check_text()?;
        Self::node(Op::Recase(case), &[self], self.data_type(), false)
    }
}
