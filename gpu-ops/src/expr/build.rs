//! The operations of [`Expr`], each with its typing rule.

use arrow::array::new_empty_array;
use arrow::datatypes::DataType;

use super::{Arithmetic, Comparison, DatePart, Expr, Literal, Op};
use crate::Result;
use crate::column::Range;
use crate::column::types::{Family, exact_number};
use crate::error::{invalid, unsupported};

impl Expr {
    /// `self op right`, on two integers or floats of one type, or two `Decimal128`s.
    pub fn arithmetic(&self, op: Arithmetic, right: &Self) -> Result<Self> {
        let (a, b) = (self.data_type(), right.data_type());
        let is_decimal = |data_type| matches!(data_type, &DataType::Decimal128(_, 0..));
        if !(is_decimal(a) && is_decimal(b) || a == b && (a.is_integer() || a.is_floating())) {
            return Err(unsupported!("{a} {} {b} has no kernel", op.symbol()));
        }
        let result = op.on_host(&new_empty_array(a), &new_empty_array(b));
        let result = result
            .map_err(|error| unsupported!("{a} {} {b} has no kernel: {error}", op.symbol()))?;
        let divides = matches!(op, Arithmetic::Divide | Arithmetic::Remainder);
        let safe_divisor = matches!(right.op(), Op::Literal(Literal::Integer(1..)));
        let may_overflow = matches!(result.data_type(), DataType::Decimal128(38, _));
        let can_fail = may_overflow || divides && !a.is_floating() && !safe_divisor;
        Self::node(Op::Arithmetic(op), &[self, right], result.data_type(), can_fail)
    }

    /// `-self`, which wraps on integers.
    pub fn negate(&self) -> Result<Self> {
        let data_type = self.data_type();
        if !(data_type.is_signed_integer() || data_type.is_floating() || exact_decimal(data_type)) {
            return Err(unsupported!("negating {data_type} has no kernel"));
        }
        Self::node(Op::Negate, &[self], data_type, false)
    }

    /// `self op right`, on two values of one type.
    pub fn compare(&self, op: Comparison, right: &Self) -> Result<Self> {
        self.check_alike(right)?;
        Self::node(Op::Compare(op), &[self, right], &DataType::Boolean, false)
    }

    /// `self IS NOT DISTINCT FROM right`: equality under which NULL equals NULL.
    pub fn is_not_distinct_from(&self, right: &Self) -> Result<Self> {
        let both_null = self.is_null()?.and(&right.is_null()?)?;
        self.compare(Comparison::Equal, right)?.if_else(&true.into(), &both_null)
    }

    /// `self IN (items)`.
    pub fn in_list(&self, items: &[Self]) -> Result<Self> {
        match items {
            [] => Ok(false.into()),
            [item] => self.compare(Comparison::Equal, item),
            // Halving keeps a long list within the limit on depth.
            _ => {
                let (front, back) = items.split_at(items.len() / 2);
                self.in_list(front)?.or(&self.in_list(back)?)
            }
        }
    }

    /// `self AND right`. Where `self` is false, `right` is not evaluated.
    pub fn and(&self, right: &Self) -> Result<Self> {
        Self::logic(Op::And, &[self, right])
    }

    /// `self OR right`. Where `self` is true, `right` is not evaluated.
    pub fn or(&self, right: &Self) -> Result<Self> {
        Self::logic(Op::Or, &[self, right])
    }

    /// `NOT self`.
    pub fn not(&self) -> Result<Self> {
        Self::logic(Op::Not, &[self])
    }

    /// `self IS NULL`.
    pub fn is_null(&self) -> Result<Self> {
        Self::node(Op::IsNull, &[self], &DataType::Boolean, false)
    }

    /// `CASE WHEN self THEN then ELSE otherwise END`. Only the branch taken is evaluated.
    pub fn if_else(&self, then: &Self, otherwise: &Self) -> Result<Self> {
        self.check_boolean()?;
        then.check_alike(otherwise)?;
        Self::node(Op::If, &[self, then, otherwise], then.data_type(), false)
    }

    /// `CAST(self AS to)`: a value that does not fit is an error.
    ///
    /// Numbers convert to each other, booleans to and from integers, dates to and from `Int32`,
    /// timestamps to `Int64`, and strings to other string types.
    pub fn cast(&self, to: &DataType) -> Result<Self> {
        self.cast_as(to, false)
    }

    /// `TRY_CAST(self AS to)`: as [`cast`](Self::cast), but a value that does not fit is NULL.
    pub fn try_cast(&self, to: &DataType) -> Result<Self> {
        self.cast_as(to, true)
    }

    /// `self LIKE pattern`, where `%` is any text, `_` is any character, and `\` escapes.
    pub fn like(&self, pattern: &str) -> Result<Self> {
        self.check_text()?;
        Self::node(Op::Like(pattern.to_owned()), &[self], &DataType::Boolean, false)
    }

    /// `substr(self, start, count)`, in characters numbered from 1.
    pub fn substring(&self, start: i64, count: Option<u64>) -> Result<Self> {
        self.check_text()?;
        let clamp = |position: i128| position.clamp(0, u32::MAX.into()) as u32;
        let first = i128::from(start) - 1;
        let skip = clamp(first);
        let take = count.map_or(u32::MAX, |count| clamp(first + i128::from(count)) - skip);
        Self::node(Op::Substring { skip, take }, &[self], self.data_type(), false)
    }

    /// A field of a `Date32`, as an `Int32`.
    pub fn date_part(&self, part: DatePart) -> Result<Self> {
        if *self.data_type() != DataType::Date32 {
            return Err(unsupported!("date_part of {} has no kernel", self.data_type()));
        }
        Self::node(Op::DatePart(part), &[self], &DataType::Int32, false)
    }

    /// The bucket of a row with these keys. Each `level` takes another hash of them.
    pub(crate) fn bucket<'a>(level: usize, keys: impl Iterator<Item = &'a Self>) -> Result<Self> {
        let seed = Self::from(level as i64);
        let operands: Vec<_> = keys.collect();
        Self::node(Op::Bucket, &[&[&seed], &operands[..]].concat(), &DataType::Int32, false)
    }

    fn cast_as(&self, to: &DataType, null_on_failure: bool) -> Result<Self> {
        use DataType::{Boolean, Date32, Int32, Int64, Timestamp};
        let from = self.data_type();
        if from == to {
            return Ok(self.clone());
        }
        let always_fits =
            match (exact_number(from), exact_number(to), Family::of(from)?, Family::of(to)?) {
                (Some((source, old_scale)), Some((target, new_scale)), ..) => {
                    let factor = Range::single(10_i128.pow(new_scale.saturating_sub(old_scale)));
                    source
                        .combine(factor, i128::checked_mul)
                        .is_some_and(|range| range.within(target))
                }
                (_, Some(_), Family::Float, _) => false,
                (Some(_), _, _, Family::Float)
                | (.., Family::Float, Family::Float)
                | (.., Family::Text, Family::Text) => true,
                _ if *from == Boolean && to.is_integer() || from.is_integer() && *to == Boolean => {
                    true
                }
                _ if matches!(
                    (from, to),
                    (Date32, Int32) | (Int32, Date32) | (Timestamp(..), Int64)
                ) =>
                {
                    true
                }
                _ => return Err(unsupported!("a cast from {from} to {to} has no kernel")),
            };
        Self::node(Op::Cast { null_on_failure }, &[self], to, !always_fits && !null_on_failure)
    }

    fn logic(op: Op, operands: &[&Self]) -> Result<Self> {
        operands.iter().try_for_each(|operand| operand.check_boolean())?;
        Self::node(op, operands, &DataType::Boolean, false)
    }

    pub(crate) fn check_boolean(&self) -> Result<()> {
        match self.data_type() {
            DataType::Boolean => Ok(()),
            other => Err(invalid!("{self} is {other}, not Boolean")),
        }
    }

    pub(super) fn check_text(&self) -> Result<()> {
        match Family::of(self.data_type())? {
            Family::Text => Ok(()),
            _ => Err(invalid!("{self} is {}, not a string", self.data_type())),
        }
    }

    /// The three string types are one and the same on the device.
    pub(crate) fn check_alike(&self, other: &Self) -> Result<()> {
        let (a, b) = (self.data_type(), other.data_type());
        if a == b || self.check_text().and(other.check_text()).is_ok() {
            return Ok(());
        }
        Err(invalid!("{self} is {a}, but {other} is {b}"))
    }
}

fn exact_decimal(data_type: &DataType) -> bool {
    !data_type.is_integer() && exact_number(data_type).is_some()
}
