//! The type that holds all of a column's numbers unchanged, and their values in it.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, Float64Array, Int64Array, StringViewArray};
use datafusion::arrow::datatypes::{DECIMAL128_MAX_PRECISION, DataType};

/// Any number of this many digits comes back from a double as it went in.
const DOUBLE_DIGITS: usize = f64::DIGITS as usize;

/// With this many digits, C's `printf` tells any two doubles apart.
const PRINTED_DIGITS: usize = 17;

/// Any whole number of this many digits is an `i64`.
const INTEGER_DIGITS: usize = 18;

/// What is so of some numbers, each of which is written as Rust parses it.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Digits {
    /// The most digits before a point, and after one.
    whole: usize,
    scale: usize,
    has_point: bool,
    /// Whether one has an exponent, or is a NaN or an infinity.
    has_float: bool,
    exceeds_integer: bool,
    exceeds_double: bool,
}

/// The digits before and after the point of the commonest kind of number, such as `-12.50`.
#[derive(Clone, Copy)]
pub struct Plain {
    whole: usize,
    pub scale: usize,
}

impl Plain {
    #[inline]
    pub fn of(text: &str) -> Option<Self> {
        let digits = text.as_bytes().strip_prefix(b"-").unwrap_or(text.as_bytes());
        let whole = digits.iter().take_while(|byte| byte.is_ascii_digit()).count();
        let scale = match &digits[whole..] {
            [] => 0,
            [b'.', rest @ ..] if !rest.is_empty() && rest.iter().all(u8::is_ascii_digit) => {
                rest.len()
            }
            _ => return None,
        };
        (whole == 1 || whole > 1 && digits[0] != b'0').then_some(Self { whole, scale })
    }
}

impl Digits {
    /// Whether adding such a number would change nothing.
    #[inline]
    pub fn cover(&self, Plain { whole, scale }: Plain) -> bool {
        whole <= self.whole
            && scale <= self.scale
            && (whole + scale <= DOUBLE_DIGITS || self.exceeds_double && whole <= INTEGER_DIGITS)
    }

    pub fn add(&mut self, number: &str) {
        let unsigned = number.trim_start_matches('-');
        let mantissa = unsigned
            .split(|character: char| character.is_ascii_alphabetic())
            .next()
            .unwrap_or_default();
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let (has_point, is_float) = (whole.len() < mantissa.len(), mantissa.len() < unsigned.len());
        let is_short = !is_float && whole.len() + fraction.len() <= DOUBLE_DIGITS;
        self.absorb(Self {
            whole: whole.len(),
            scale: fraction.len(),
            has_point,
            has_float: is_float,
            exceeds_integer: !is_short && !has_point && !is_float && number.parse::<i64>().is_err(),
            exceeds_double: !is_short
                && !self.exceeds_double
                && !mantissa.is_empty()
                && !is_double(unsigned, is_float),
        });
    }

    pub fn absorb(&mut self, other: Self) {
        self.whole = self.whole.max(other.whole);
        self.scale = self.scale.max(other.scale);
        self.has_point |= other.has_point;
        self.has_float |= other.has_float;
        self.exceeds_integer |= other.exceeds_integer;
        self.exceeds_double |= other.exceeds_double;
    }

    pub fn fits_double(number: &str) -> bool {
        let mut digits = Self::default();
        digits.add(number);
        !digits.exceeds_double
    }

    /// None if only text holds them all.
    pub fn data_type(&self) -> Option<DataType> {
        let are_whole = !self.has_point && !self.has_float;
        if are_whole && !self.exceeds_integer {
            return Some(DataType::Int64);
        }
        if !are_whole && !self.exceeds_double {
            return Some(DataType::Float64);
        }
        let fits = !self.has_float && self.whole + self.scale <= DECIMAL128_MAX_PRECISION.into();
        fits.then_some(DataType::Decimal128(DECIMAL128_MAX_PRECISION, self.scale as i8))
    }
}

/// Whether a column of `data_type` would round the number.
pub fn is_rounded(number: &str, data_type: &DataType) -> bool {
    let mut digits = Digits::default();
    digits.add(number);
    match data_type {
        DataType::Float64 => digits.exceeds_double,
        DataType::Decimal128(_, scale) => digits.has_float || digits.scale > *scale as usize,
        _ => false,
    }
}

/// Its digits from the first to the last that is not zero, with any point among them.
fn significant(number: &str) -> impl Iterator<Item = u8> + Clone {
    let mantissa = number.split(['e', 'E']).next().unwrap_or_default();
    mantissa.trim_matches(['0', '.']).bytes().filter(|byte| *byte != b'.')
}

/// Whether a double prints as this number: in the fewest digits, or as programs do that fix their count.
fn is_double(number: &str, has_exponent: bool) -> bool {
    let Some(value) = number.parse().ok().filter(|value: &f64| value.is_finite()) else {
        return false;
    };
    let digits = significant(number);
    if significant(ryu::Buffer::new().format_finite(value)).eq(digits.clone()) {
        return true;
    }
    let count = digits.clone().count();
    (has_exponent || count == PRINTED_DIGITS)
        && significant(&format!("{value:.*e}", count - 1)).eq(digits)
}

/// The numbers as an array that is of `data_type`, or can be cast to it. What is no such number is NULL.
pub fn array<T: AsRef<str>>(
    numbers: impl Iterator<Item = Option<T>>,
    data_type: &DataType,
) -> ArrayRef {
    match data_type {
        DataType::Int64 => {
            Arc::new(Int64Array::from_iter(numbers.map(|number| number?.as_ref().parse().ok())))
        }
        DataType::Float64 => {
            Arc::new(Float64Array::from_iter(numbers.map(|number| number?.as_ref().parse().ok())))
        }
        _ => Arc::new(StringViewArray::from_iter(numbers)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_type_is_chosen_that_changes_no_number() {
        for (numbers, expected) in [
            ("1 -9223372036854775808", "Int64"),
            ("1 9223372036854775808", "Decimal128(38, 0)"),
            ("1.50 2 NaN -inf 1e300 5e-324", "Float64"),
            ("0.30000000000000004 0.10000000000000001 1.000000000000000056e-01", "Float64"),
            ("0.5 9007199254740992 100000000000000000000", "Float64"),
            ("0.5 9007199254740993", "Decimal128(38, 1)"),
            ("90071992547409.93", "Decimal128(38, 2)"),
            ("3.14159265358979323846", "Decimal128(38, 20)"),
            ("1234567890123456789 NaN", "text"),
            ("1e-400", "text"),
            ("1e999", "text"),
            ("123456789012345678901234567890.5 0.1234567891", "text"),
        ] {
            let mut digits = Digits::default();
            numbers.split(' ').for_each(|number| digits.add(number));
            let found = digits.data_type().map_or("text".to_owned(), |found| found.to_string());
            assert_eq!(found, expected, "{numbers}");
        }
    }
}
