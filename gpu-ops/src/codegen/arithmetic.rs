//! Arithmetic in the narrowest class that the operands' ranges allow, with only the checks that
//! can fire.

use arrow::datatypes::DataType;

use super::{Class, Translator, Value};
use crate::column::Range;
use crate::column::types::{exact_number, native_range};
use crate::error::unsupported;
use crate::expr::Op;
use crate::spec::{Opcode, Operand, Type};
use crate::{Arithmetic, Comparison, Expr, Result};

/// A result, with the condition under which it is not the true one, if there is such a condition.
pub(super) type Checked = (Value, Option<Operand>);

impl Translator<'_> {
    pub(super) fn arithmetic(
        &mut self,
        expr: &Expr,
        op: Arithmetic,
        left: &Value,
        right: &Value,
    ) -> Result<Value> {
        let data_type = expr.data_type();
        if data_type.is_floating() {
            return Ok(self.float_arithmetic(op, left, right, data_type));
        }
        let divides = matches!(op, Arithmetic::Divide | Arithmetic::Remainder);
        if data_type.is_integer() && !divides && !matches!(expr.op(), Op::Checked(_)) {
            let (result, _) = self.exact(op, left, right, false);
            return Ok(self.wrap(&result, data_type));
        }

        let scale = |expr: &Expr| exact_number(expr.data_type()).map_or(0, |(_, scale)| scale);
        let (left_scale, right_scale) = (scale(&expr.operands()[0]), scale(&expr.operands()[1]));
        let (left_digits, right_digits) = match op {
            Arithmetic::Multiply => (0, 0),
            Arithmetic::Divide => (scale(expr) + right_scale - left_scale, 0),
            _ => (scale(expr) - left_scale, scale(expr) - right_scale),
        };
        let native = native_range(data_type);
        let (a, b) = (self.scale_up(left, left_digits)?, self.scale_up(right, right_digits)?);
        let ((a, a_overflows), (b, b_overflows)) = (self.fit(a, native), self.fit(b, native));
        let result =
            if divides { self.divide(op, &a, &b, native) } else { self.exact(op, &a, &b, true) };
        let (result, fails) = self.fit(result, native);
        let fails = self.spec.any([a_overflows, b_overflows, fails]);
        self.fail_if(fails, expr, &[left, right])?;
        Ok(result)
    }

    fn float_arithmetic(&mut self, op: Arithmetic, a: &Value, b: &Value, to: &DataType) -> Value {
        let (single, double) = match op {
            Arithmetic::Add => (Some(Opcode::SingleAdd), Opcode::DoubleAdd),
            Arithmetic::Subtract => (Some(Opcode::SingleSubtract), Opcode::DoubleSubtract),
            Arithmetic::Multiply => (Some(Opcode::SingleMultiply), Opcode::DoubleMultiply),
            Arithmetic::Divide => (None, Opcode::FloatDivide),
            Arithmetic::Remainder => (None, Opcode::FloatRemainder),
        };
        // Those three are correctly rounded in 32 bits, and much faster so.
        if let (DataType::Float32, Some(single)) = (to, single) {
            return Value::float(self.compute(single, &[a.operand, b.operand]));
        }
        let a = self.kept_double(a.operand, to);
        let result = self.compute(double, &[a, b.operand]);
        self.rounded(to, result)
    }

    /// `op` on whole numbers. A divisor is positive.
    pub(super) fn whole(&mut self, op: Arithmetic, a: &Value, b: &Value) -> Value {
        let zero = Range::single(0);
        let is_below_divisor = || a.range().combine(b.range(), i128::checked_div) == Some(zero);
        match op {
            Arithmetic::Divide if b.range().lo > 0 && is_below_divisor() => Value::constant(0),
            Arithmetic::Divide | Arithmetic::Remainder => self.divide(op, a, b, Range::FULL).0,
            _ => self.exact(op, a, b, false).0,
        }
    }

    /// `/` or `%` by a positive constant, rounding down.
    pub(super) fn floored(&mut self, op: Arithmetic, a: &Value, b: &Value) -> Value {
        let (truncated, divisor) = (self.whole(op, a, b), b.range().lo);
        if a.range().lo >= 0 {
            return truncated;
        }
        let (rest, step, range) = match op {
            Arithmetic::Divide => {
                let [lo, hi] = [a.range().lo, a.range().hi].map(|end| end.div_euclid(divisor));
                (self.whole(Arithmetic::Remainder, a, b), -1, Range::new(lo, hi))
            }
            _ => (truncated.clone(), divisor, Range::new(0, divisor - 1)),
        };
        let is_negative = self.compare_to(Comparison::Less, &rest, 0);
        let step = self.integer_value(step);
        let operand = self.spec.select(is_negative, step.operand, step.class().constant(0));
        self.operate(
            Arithmetic::Add,
            &truncated,
            &Value { operand, ..step },
            Class::of(range),
            range,
        )
    }

    pub(super) fn negate(&mut self, value: &Value, data_type: &DataType) -> Value {
        if data_type.is_floating() {
            return Value::float(self.compute(Opcode::FloatNegate, &[value.operand]));
        }
        let (negated, _) = self.exact(Arithmetic::Subtract, &Value::constant(0), value, false);
        self.wrap(&negated, data_type)
    }

    /// A double, rounded to `data_type`. One operation on floats, done in doubles and then
    /// rounded, is correctly rounded, which OpenCL's own 32-bit division is not.
    pub(super) fn rounded(&mut self, data_type: &DataType, double: Operand) -> Value {
        let is_single = *data_type == DataType::Float32;
        Value::float(if is_single {
            self.compute(Opcode::RoundToSingle, &[double])
        } else {
            double
        })
    }

    /// An operand of this type, which a compiler cannot see to be a 32-bit float. It would otherwise turn an
    /// operation on doubles that is then rounded into its own inexact one.
    pub(super) fn kept_double(&mut self, operand: Operand, data_type: &DataType) -> Operand {
        if *data_type != DataType::Float32 {
            return operand;
        }
        let one = self.double(1.0);
        self.compute(Opcode::DoubleMultiply, &[operand, one])
    }

    /// `a op b`, computed in `class` or the operands' if that is wider, and known to be in `range`.
    fn operate(
        &mut self,
        op: Arithmetic,
        a: &Value,
        b: &Value,
        class: Class,
        range: Range,
    ) -> Value {
        let (narrow, wide) = match op {
            Arithmetic::Add => (Opcode::Add, Opcode::WideAdd),
            Arithmetic::Subtract => (Opcode::Subtract, Opcode::WideSubtract),
            Arithmetic::Multiply => (Opcode::Multiply, Opcode::WideMultiply),
            Arithmetic::Divide => (Opcode::Divide, Opcode::WideDivide),
            Arithmetic::Remainder => (Opcode::Remainder, Opcode::WideRemainder),
        };
        let class = class.max(a.class()).max(b.class());
        let operands = [a, b].map(|value| self.as_class(value, class));
        let result = self.compute(if class == Class::Wide { wide } else { narrow }, &operands);
        Value::integer(self.convert(result, Class::of(range)), range)
    }

    /// `+`, `-` or `*`, exact up to 128 bits and wrapping there.
    pub(super) fn exact(&mut self, op: Arithmetic, a: &Value, b: &Value, checked: bool) -> Checked {
        let (on_host, check): (fn(_, _) -> _, _) = match op {
            Arithmetic::Add => (i128::checked_add, Opcode::AddOverflows),
            Arithmetic::Subtract => (i128::checked_sub, Opcode::SubtractOverflows),
            _ => (i128::checked_mul, Opcode::MultiplyOverflows),
        };
        let bounded = a.range().combine(b.range(), on_host);
        let range = bounded.unwrap_or(Range::FULL);
        let overflows = (checked && bounded.is_none()).then(|| {
            let operands = [a, b].map(|value| self.as_class(value, Class::Wide));
            self.compute(check, &operands)
        });
        (self.operate(op, a, b, Class::of(range), range), overflows)
    }

    /// `value * 10^digits`.
    pub(super) fn scale_up(&mut self, value: &Value, digits: u32) -> Result<Checked> {
        if digits == 0 {
            return Ok((value.clone(), None));
        }
        let factor = self.integer_value(power_of_ten(digits)?);
        Ok(self.exact(Arithmetic::Multiply, value, &factor, true))
    }

    /// `/` or `%`. It fails on a zero divisor, and on a quotient that is not in `native`.
    pub(super) fn divide(
        &mut self,
        op: Arithmetic,
        a: &Value,
        b: &Value,
        native: Range,
    ) -> Checked {
        let (dividends, divisors) = (a.range(), b.range());
        let zero = divisors.contains(0).then(|| self.equals(b, 0));
        let may_overflow =
            op == Arithmetic::Divide && dividends.lo == native.lo && divisors.contains(-1);
        let overflow = may_overflow.then(|| {
            let (is_lowest, is_minus_one) = (self.equals(a, native.lo), self.equals(b, -1));
            self.spec.and(is_lowest, is_minus_one)
        });
        let fails = self.spec.any([zero, overflow]);
        // A NULL row does not fail, and must not trap either.
        let divisor = match fails {
            Some(fails) => {
                let operand = self.spec.select(fails, b.class().constant(1), b.operand);
                Value::integer(operand, divisors.union(Range::single(1)))
            }
            None => b.clone(),
        };

        let toward_zero = dividends.union(Range::single(0));
        let quotients = match divisors.lo {
            1.. => dividends.combine(divisors, i128::checked_div),
            0 => Some(toward_zero),
            _ => toward_zero.combine(Range::new(-1, 1), i128::checked_mul),
        };
        let quotients = quotients.unwrap_or(Range::FULL);
        let range = match op {
            Arithmetic::Divide => quotients.clamp(native),
            _ => {
                let largest =
                    divisors.lo.unsigned_abs().max(divisors.hi.unsigned_abs()).saturating_sub(1)
                        as i128;
                toward_zero.clamp(Range::new(-largest, largest))
            }
        };
        // The quotient's class is used for `%` too: C leaves INT_MIN % -1 undefined.
        (self.operate(op, a, &divisor, Class::of(quotients), range), fails)
    }

    /// The low bits of `value`, as an integer type keeps them.
    pub(super) fn wrap(&mut self, value: &Value, data_type: &DataType) -> Value {
        let native = native_range(data_type);
        if value.range().within(native) {
            return value.clone();
        }
        let bits = self.as_class(value, Class::Long);
        let low = self.low_bits(bits, native);
        self.plain_value(low, native)
    }

    /// Those of 64 `bits` that an integer type with this `native` range keeps.
    pub(super) fn low_bits(&mut self, bits: Operand, native: Range) -> Operand {
        match 64 - 8 * native.width() as i64 {
            0 => bits,
            spare if native.lo < 0 => {
                self.compute(Opcode::ExtendSign, &[bits, Operand::constant(Type::Uint, spare)])
            }
            _ => self.compute(Opcode::And, &[bits, Class::Long.constant(native.hi as i64)]),
        }
    }

    /// The same result, which is also not the true one outside `bounds`.
    fn fit(&mut self, (value, fails): Checked, bounds: Range) -> Checked {
        let (value, outside) = self.confine(&value, bounds);
        (value, self.spec.any([fails, outside]))
    }

    /// `value` where it lies in `bounds`; elsewhere a stand-in that does.
    pub(super) fn confine(&mut self, value: &Value, bounds: Range) -> Checked {
        let Some(outside) = self.outside(value, bounds) else {
            return (value.clone(), None);
        };
        let range = value.range().clamp(bounds);
        let class = Class::of(range);
        let (lowest, own) = (self.integer("lowest", class, range.lo), self.as_class(value, class));
        (Value::integer(self.spec.select(outside, lowest, own), range), Some(outside))
    }

    /// The result, or NULL where it is not the true one.
    pub(super) fn null_where(&mut self, (value, fails): Checked) -> Value {
        value.with_valid(fails.map(|fails| self.spec.not(fails)))
    }

    pub(super) fn null_outside(&mut self, value: &Value, bounds: Range) -> Value {
        let confined = self.confine(value, bounds);
        self.null_where(confined)
    }
}

pub(super) fn power_of_ten(digits: u32) -> Result<i128> {
    10_i128
        .checked_pow(digits)
        .ok_or_else(|| unsupported!("rescaling a decimal by {digits} digits has no kernel"))
}
