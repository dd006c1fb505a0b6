//! The operations of [`Expr`], each with its typing rule.

use arrow::array::new_empty_array;
use arrow::datatypes::DataType;

use super::{Arithmetic, Comparison, Expr, Literal, Op};
use crate::Result;
use crate::column::types::{Family, are_alike, decimal_digits, decimal_like};
use crate::error::{invalid, unsupported};
use crate::tuning::COMPARED_LIST_ITEMS;

impl Expr {
    /// `self op right`: on two integers or floats of one type, on two decimals of one width, or
    /// `+` and `-` on timestamps and durations of one unit.
    pub fn arithmetic(&self, op: Arithmetic, right: &Self) -> Result<Self> {
        let (a, b) = (self.data_type(), right.data_type());
        let both = |test: fn(&DataType) -> bool| test(a) && test(b);
        let are_times = both(|it| matches!(it, DataType::Timestamp(..) | DataType::Duration(_)));
        let are_decimals = both(|it| decimal_digits(it).is_some());
        if !(are_times || are_decimals || a == b && (a.is_integer() || a.is_floating())) {
            return Err(unsupported!("{a} {} {b} has no kernel", op.symbol()));
        }
        let result = op.on_host(&new_empty_array(a), &new_empty_array(b));
        let result = result
            .map_err(|error| unsupported!("{a} {} {b} has no kernel: {error}", op.symbol()))?;
        let divides = matches!(op, Arithmetic::Divide | Arithmetic::Remainder);
        let safe_divisor = matches!(right.op(), Op::Literal(Literal::Integer(1..)));
        let has_all_digits = |(_, scale)| *result.data_type() == decimal_like(a, u8::MAX, scale);
        let may_overflow =
            are_times || decimal_digits(result.data_type()).is_some_and(has_all_digits);
        let can_fail = may_overflow || divides && !a.is_floating() && !safe_divisor;
        Self::node(Op::Arithmetic(op), &[self, right], result.data_type(), can_fail)
    }

    /// As [`arithmetic`](Self::arithmetic), except that integers overflow with an error and never
    /// wrap. A kernel has the check only where the operands' ranges allow an overflow.
    ///
    /// ```text
    /// a: Int8 [100, 127]   a + 1   error
    /// ```
    pub fn checked(&self, op: Arithmetic, right: &Self) -> Result<Self> {
        let wrapping = self.arithmetic(op, right)?;
        if !wrapping.data_type().is_integer() {
            return Ok(wrapping);
        }
        Self::node(Op::Checked(op), &[self, right], wrapping.data_type(), true)
    }

    /// `-self`, which wraps on integers.
    pub fn negate(&self) -> Result<Self> {
        let data_type = self.data_type();
        let is_decimal = decimal_digits(data_type).is_some();
        if !(data_type.is_signed_integer() || data_type.is_floating() || is_decimal) {
            return Err(unsupported!("negating {data_type} has no kernel"));
        }
        Self::node(Op::Negate, &[self], data_type, false)
    }

    /// `self op right`, on two values of one type.
    pub fn compare(&self, op: Comparison, right: &Self) -> Result<Self> {
        self.check_alike(right)?;
        Family::of(self.data_type())?;
        Self::node(Op::Compare(op), &[self, right], &DataType::Boolean, false)
    }

    /// As [`compare`](Self::compare), except that `-0.0` is below `0.0`, as it is in a sort.
    pub fn compare_totally(&self, op: Comparison, right: &Self) -> Result<Self> {
        let plain = self.compare(op, right)?;
        if self.data_type().is_floating() {
            Self::node(Op::CompareTotally(op), &[self, right], &DataType::Boolean, false)
        } else {
            Ok(plain)
        }
    }

    /// `self IS NOT DISTINCT FROM right`: equality under which NULL equals NULL.
    pub fn is_not_distinct_from(&self, right: &Self) -> Result<Self> {
        let both_null = self.is_null()?.and(&right.is_null()?)?;
        self.compare(Comparison::Equal, right)?.if_else(&true.into(), &both_null)
    }

    /// `self IN (items)`. Any number of them may be constants.
    pub fn in_list(&self, items: &[Self]) -> Result<Self> {
        let (mut constants, mut others) = (Vec::new(), Vec::new());
        for item in items {
            self.check_alike(item)?;
            match item.op() {
                Op::Literal(value) if *value != Literal::Null => constants.push(value.clone()),
                _ => _ = item.place_in(&mut others),
            }
        }
        if constants.len() <= COMPARED_LIST_ITEMS {
            return self.equals_any(items);
        }
        let found = Self::node(Op::Among(constants.into()), &[self], &DataType::Boolean, false)?;
        if others.is_empty() { Ok(found) } else { found.or(&self.equals_any(&others)?) }
    }

    fn equals_any(&self, items: &[Self]) -> Result<Self> {
        match items {
            [] => Ok(false.into()),
            [item] => self.compare(Comparison::Equal, item),
            // Halving keeps a long list within the limit on depth.
            _ => {
                let (front, back) = items.split_at(items.len() / 2);
                self.equals_any(front)?.or(&self.equals_any(back)?)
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
        if let (Op::Groups(pattern), [text]) = (self.op(), self.operands()) {
            return text.matches(pattern)?.or_else(&false.into())?.not();
        }
        Self::node(Op::IsNull, &[self.encoded().unwrap_or(self)], &DataType::Boolean, false)
    }

    /// `self`, or `other` where that is NULL.
    pub fn or_else(&self, other: &Self) -> Result<Self> {
        self.is_null()?.not()?.if_else(self, other)
    }

    /// `self` where `condition` is true. Elsewhere it is NULL, and not evaluated.
    pub fn only_if(&self, condition: &Self) -> Result<Self> {
        condition.if_else(self, &Self::null(self.data_type())?)
    }

    /// `CASE WHEN self THEN then ELSE otherwise END`. Only the branch taken is evaluated.
    pub fn if_else(&self, then: &Self, otherwise: &Self) -> Result<Self> {
        self.check_boolean()?;
        then.check_alike(otherwise)?;
        if then.encoded().is_some() && otherwise.encoded().is_some() {
            let parts = then.operands().iter().zip(otherwise.operands());
            let parts = parts.map(|(then, otherwise)| self.if_else(then, otherwise));
            return then.with_operands(&parts.collect::<Result<Vec<_>>>()?);
        }
        Self::node(Op::If, &[self, then, otherwise], then.data_type(), false)
    }

    /// The bucket of a row with these keys. Each `level` takes another hash of them.
    pub(crate) fn bucket<'a>(level: usize, keys: impl Iterator<Item = &'a Self>) -> Result<Self> {
        let seed = Self::from(level as i64);
        let operands: Vec<_> = keys.collect();
        Self::node(Op::Bucket, &[&[&seed], &operands[..]].concat(), &DataType::Int32, false)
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
        if self.data_type().is_string() {
            Ok(())
        } else {
            Err(invalid!("{self} is {}, not a string", self.data_type()))
        }
    }

    pub(crate) fn check_alike(&self, other: &Self) -> Result<()> {
        match (self.data_type(), other.data_type()) {
            (a, b) if are_alike(a, b) => Ok(()),
            (a, b) => Err(invalid!("{self} is {a}, but {other} is {b}")),
        }
    }
}
