//! Arithmetic in the narrowest class that the operands' ranges allow, with only the checks that
//! can fire.

use arrow::datatypes::DataType;

use super::value::stored_type;
use super::{Class, Generator, Value, WIDE_CL};
use crate::column::Range;
use crate::column::types::{exact_number, native_range};
use crate::error::unsupported;
use crate::expr::Op;
use crate::{Arithmetic, Comparison, Expr, Result};

/// A result, with the condition under which it is not the true one, if there is such a condition.
pub(super) type Checked = (Value, Option<String>);

impl Generator<'_> {
    pub(super) fn arithmetic(
        &mut self,
        expr: &Expr,
        op: Arithmetic,
        left: &Value,
        right: &Value,
    ) -> Result<Value> {
        let data_type = expr.data_type();
        if data_type.is_floating() {
            let (a, b) = (&left.code, &right.code);
            if op == Arithmetic::Divide {
                let a = self.kept_double(a, data_type)?;
                return Ok(self.rounded(data_type, &format!("({a} / {b})")));
            }
            return Ok(self.rounded(
                data_type,
                &match op {
                    Arithmetic::Remainder => format!("fmod({a}, {b})"),
                    // These three are correctly rounded as floats, and much faster so.
                    Arithmetic::Add | Arithmetic::Subtract | Arithmetic::Multiply
                        if *data_type == DataType::Float32 =>
                    {
                        format!("((float){a} {} (float){b})", op.symbol())
                    }
                    _ => format!("({a} {} {b})", op.symbol()),
                },
            ));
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
        self.fail_if(any_of([a_overflows, b_overflows, fails]), expr, &[left, right]);
        Ok(result)
    }

    /// `op` on whole numbers. A divisor is positive.
    pub(super) fn whole(&mut self, op: Arithmetic, a: &Value, b: &Value) -> Value {
        let zero = Range::single(0);
        let is_below_divisor = || a.range().combine(b.range(), i128::checked_div) == Some(zero);
        match op {
            Arithmetic::Divide if b.range().lo > 0 && is_below_divisor() => {
                Value::integer("0", zero)
            }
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
        let none = Class::Int.convert("0", step.class());
        let code = self.define(
            step.class().c_type(),
            "step",
            format!("{is_negative} ? {} : {none}", step.code),
        );
        self.compute(Arithmetic::Add, &truncated, &Value { code, ..step }, Class::of(range), range)
    }

    pub(super) fn negate(&mut self, value: &Value, data_type: &DataType) -> Value {
        if data_type.is_floating() {
            return Value::float(format!("(-{})", value.code));
        }
        let zero = Value::integer("0", Range::single(0));
        let (negated, _) = self.exact(Arithmetic::Subtract, &zero, value, false);
        self.wrap(&negated, data_type)
    }

    /// A double, rounded to `data_type`. One operation on floats, done in doubles and then
    /// rounded, is correctly rounded, which OpenCL's own 32-bit division is not.
    pub(super) fn rounded(&mut self, data_type: &DataType, code: &str) -> Value {
        let cast = if *data_type == DataType::Float32 { "(float)" } else { "" };
        Value::float(self.define("double", "v", format!("{cast}{code}")))
    }

    /// The code for an operand of this type, which the compiler cannot see to be a 32-bit float.
    /// It would otherwise turn an operation on doubles that is then rounded into its own inexact one.
    pub(super) fn kept_double(&mut self, code: &str, data_type: &DataType) -> Result<String> {
        Ok(match data_type {
            DataType::Float32 => format!("({code} * {})", self.double(1.0)?),
            _ => code.to_owned(),
        })
    }

    /// The code for `a symbol b` on integers of one class.
    pub(super) fn operate(&mut self, class: Class, symbol: &str, a: &str, b: &str) -> String {
        if class != Class::Wide {
            return format!("{a} {symbol} {b}");
        }
        self.include(WIDE_CL);
        match symbol {
            "+" => format!("wide_add({a}, {b})"),
            "-" => format!("wide_subtract({a}, {b})"),
            "*" => format!("wide_multiply({a}, {b})"),
            "/" => format!("wide_divide({a}, {b})"),
            "%" => format!("wide_remainder({a}, {b})"),
            _ => format!("wide_compare({a}, {b}) {symbol} 0"),
        }
    }

    /// `a op b`, computed in `class` or the operands' if that is wider, and known to be in `range`.
    fn compute(
        &mut self,
        op: Arithmetic,
        a: &Value,
        b: &Value,
        class: Class,
        range: Range,
    ) -> Value {
        let class = class.max(a.class()).max(b.class());
        let code = self.operate(class, op.symbol(), &a.as_class(class), &b.as_class(class));
        let result = self.define(class.c_type(), "v", code);
        Value::integer(parenthesised(class.convert(&result, Class::of(range))), range)
    }

    /// `+`, `-` or `*`, exact up to 128 bits and wrapping there.
    pub(super) fn exact(&mut self, op: Arithmetic, a: &Value, b: &Value, checked: bool) -> Checked {
        let (on_host, check): (fn(_, _) -> _, _) = match op {
            Arithmetic::Add => (i128::checked_add, "wide_add_overflows"),
            Arithmetic::Subtract => (i128::checked_sub, "wide_subtract_overflows"),
            _ => (i128::checked_mul, "wide_multiply_overflows"),
        };
        let bounded = a.range().combine(b.range(), on_host);
        let range = bounded.unwrap_or(Range::FULL);
        let overflows = (checked && bounded.is_none())
            .then(|| format!("{check}({}, {})", a.as_class(Class::Wide), b.as_class(Class::Wide)));
        (self.compute(op, a, b, Class::of(range), range), overflows)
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
        let overflow = may_overflow
            .then(|| format!("({} && {})", self.equals(a, native.lo), self.equals(b, -1)));
        let fails = any_of([zero, overflow]).map(|fails| self.define("bool", "fails", fails));
        // A NULL row does not fail, and must not trap either.
        let divisor = match &fails {
            Some(fails) => {
                let one = Class::Int.convert("1", b.class());
                let code = self.define(
                    b.class().c_type(),
                    "divisor",
                    format!("{fails} ? {one} : {}", b.code),
                );
                Value::integer(code, divisors.union(Range::single(1)))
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
        (self.compute(op, a, &divisor, Class::of(quotients), range), fails)
    }

    /// The low bits of `value`, as an integer type keeps them.
    pub(super) fn wrap(&mut self, value: &Value, data_type: &DataType) -> Value {
        let native = native_range(data_type);
        if value.range().within(native) {
            return value.clone();
        }
        let low = value.as_class(Class::Long);
        let unsigned = stored_type(native.width());
        let code = match (native.lo < 0, Class::of(native)) {
            (true, _) => format!("({}){low}", &unsigned[1..]),
            (false, Class::Wide) => format!("(wide)((ulong){low}, 0)"),
            (false, _) => format!("({unsigned}){low}"),
        };
        Value::integer(self.define(Class::of(native).c_type(), "v", code), native)
    }

    /// The same result, which is also not the true one outside `bounds`.
    fn fit(&mut self, (value, fails): Checked, bounds: Range) -> Checked {
        let (value, outside) = self.confine(&value, bounds);
        (value, any_of([fails, outside]))
    }

    /// `value` where it lies in `bounds`; elsewhere a stand-in that does.
    pub(super) fn confine(&mut self, value: &Value, bounds: Range) -> Checked {
        let Some(outside) = self.outside(value, bounds) else {
            return (value.clone(), None);
        };
        let outside = self.define("bool", "outside", outside);
        let range = value.range().clamp(bounds);
        let class = Class::of(range);
        let lowest = self.integer("lowest", class, range.lo);
        let code = self.define(
            class.c_type(),
            "v",
            format!("{outside} ? {lowest} : {}", value.as_class(class)),
        );
        (Value::integer(code, range), Some(outside))
    }
}

/// The result, or NULL where it is not the true one.
pub(super) fn null_where((value, fails): Checked) -> Value {
    value.with_valid(fails.map(|fails| format!("(!{fails})")))
}

pub(super) fn power_of_ten(digits: u32) -> Result<i128> {
    10_i128
        .checked_pow(digits)
        .ok_or_else(|| unsupported!("rescaling a decimal by {digits} digits has no kernel"))
}

/// The disjunction of those conditions that can hold.
pub(super) fn any_of<const N: usize>(conditions: [Option<String>; N]) -> Option<String> {
    conditions.into_iter().flatten().reduce(|a, b| format!("({a} || {b})"))
}

fn parenthesised(code: String) -> String {
    if code.starts_with('(') { format!("({code})") } else { code }
}
