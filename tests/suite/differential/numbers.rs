//! Random arithmetic and mathematics.

use arrow::datatypes::DataType::{self, *};

use super::expressions::{Item, Kind, Scope};
use super::values::{FLOATS, any_decimal};
use crate::answers::Tolerance;

/// For transcendental functions. OpenCL allows them 16 units in the last place.
fn last_bits(of: &DataType) -> Tolerance {
    let (epsilon, least) = match of {
        Float32 => (f32::EPSILON.into(), f32::MIN_POSITIVE.into()),
        _ => (f64::EPSILON, f64::MIN_POSITIVE),
    };
    Tolerance { relative: 20.0 * epsilon, absolute: 20.0 * epsilon * least }
}

/// The operation on operands that are cut down so far that it cannot overflow.
fn within_range(a: &str, operator: &str, b: &str, of: &DataType) -> String {
    let bits = 8 * of.primitive_width().unwrap();
    let root = format!("arrow_cast({}, '{of}')", (1_u64 << (bits - 1)).isqrt());
    match operator {
        "-" => format!("({a} % {root} + {root} - {b} % {root})"),
        _ => format!("(({a} % {root}) {operator} ({b} % {root}))"),
    }
}

impl Scope<'_> {
    pub fn integer(self, of: &DataType) -> String {
        let Self { dice, .. } = self;
        let (a, b) = self.operands(of);
        let zero = format!("arrow_cast(0, '{of}')");
        match dice.roll(0..16) {
            0..3 if self.may_fail => format!("({a} {} {b})", dice.word("/ %")),
            3 if self.may_fail => format!("abs({a})"),
            4 => format!("CASE WHEN {b} > {zero} THEN {a} {} {b} END", dice.word("/ %")),
            5 => format!("({a} % nullif({b}, {zero}))"),
            6 if of.is_signed_integer() && self.may_fail => format!("(- {a})"),
            6 if of.is_signed_integer() => format!("(- ({a} | arrow_cast(1, '{of}')))"),
            7 => format!("({a} {} {b})", dice.word("& | ^")),
            8 => format!("({a} {} arrow_cast({}, '{of}'))", dice.word("<< >>"), dice.roll(0..70)),
            10 if dice.percent(50) => self.fitted(&self.list_measure(), of),
            9 | 10 => self.fitted(&self.string_measure(), of),
            11..14 if let Some(part) = self.date_part() => self.fitted(&part, of),
            14 if self.may_fail => format!("({a} {} {b})", dice.word("+ - *")),
            _ => within_range(&a, dice.word("+ - *"), &b, of),
        }
    }

    pub fn float(self, of: &DataType) -> String {
        self.without_nan(&self.float_operation(of), of)
    }

    /// The sign and payload of a computed NaN depend on the processor.
    pub fn without_nan(self, sql: &str, of: &DataType) -> String {
        format!("nanvl({sql}, arrow_cast(7, '{of}'))")
    }

    /// Correctly rounded, or exact.
    fn float_operation(self, of: &DataType) -> String {
        let Self { dice, .. } = self;
        let (a, b) = self.operands(of);
        match dice.roll(0..12) {
            0 => format!("(- {a})"),
            1..4 => format!("{}({a})", dice.word("abs ceil floor round trunc signum")),
            4 => format!("sqrt(abs({a}))"),
            5 => format!("{}({a}, {})", dice.word("round round trunc"), dice.roll(-2..5)),
            6 => format!("({a} * {b} + {})", self.value(of)),
            _ => format!("({a} {} {b})", dice.word("+ - * / / %")),
        }
    }

    /// A float whose sums are exact in any order, and which is never -0.0.
    pub fn summable_float(self) -> String {
        let of = self.dice.pick(&FLOATS);
        format!("(arrow_cast({}, '{of}') / arrow_cast(8, '{of}'))", self.small_integer())
    }

    /// An integer whose sum cannot overflow, unless it may fail.
    pub fn summand(self, of: &DataType) -> String {
        let value = self.value(of);
        if self.may_fail || !matches!(of, Int64 | UInt64) {
            return value;
        }
        format!("({value} % arrow_cast({}, '{of}'))", i64::MAX >> 20)
    }

    /// Of less than 16 bits.
    pub fn small_integer(self) -> String {
        let of = self.integer_type();
        let modulus = if matches!(of, Int8 | UInt8) { 101 } else { 30_011 };
        format!("CAST({} % arrow_cast({modulus}, '{of}') AS INT)", self.value(&of))
    }

    pub fn decimal(self, of: &DataType) -> String {
        match self.dice.roll(0..6) {
            0 => format!("(- {})", self.value(of)),
            1 => format!("abs({})", self.value(of)),
            _ => self.fitted(&self.decimal_operation(), of),
        }
    }

    fn decimal_operation(self) -> String {
        let Self { dice, .. } = self;
        let fits = |of: &DataType| match of {
            Decimal128(..=18, ..=4) => true,
            Decimal32(..) | Decimal64(..) | Decimal128(..) => self.may_fail,
            _ => false,
        };
        let any = || Some(any_decimal(dice)).filter(fits).unwrap_or(Decimal128(15, 2));
        let (left, right) = (self.type_where(fits, any()), self.type_where(fits, any()));
        let (a, b) = (self.value(&left), self.operand(&right));
        match dice.roll(0..10) {
            0 if self.may_fail => format!("({a} {} {b})", dice.word("/ %")),
            1 | 2 => format!("({a} {} nullif({b}, arrow_cast(0, '{right}')))", dice.word("/ / %")),
            3 => format!("round({a}, {})", dice.roll(-1..4)),
            5 if matches!(left, Decimal128(15, 2)) || self.may_fail => {
                format!("{}({a})", dice.word("ceil floor"))
            }
            4 => format!("({a} {} {})", dice.word("+ - *"), self.value(&Int32)),
            _ => format!("({a} {} {b})", dice.word("+ - *")),
        }
    }

    pub fn last_number(self) -> Item {
        let (dice, inner) = (self.dice, self.deeper());
        let float = &self.type_where(DataType::is_floating, dice.pick(&FLOATS));
        let x = inner.value(float);
        let approximate = |sql| Item { sql, kind: Kind::Approximate(last_bits(float)) };
        match dice.roll(0..14) {
            0..4 => Item::last(inner.decimal_operation()),
            4..7 => Item::last(inner.float_operation(float)),
            7 if self.may_fail => {
                let [a, b] = [(); 2].map(|()| inner.value(&self.integer_type()));
                Item::last(format!("({a} {} {b})", dice.word("+ -")))
            }
            8 => approximate(format!("{}(abs({x}))", dice.word("ln log2 log10"))),
            9 if self.may_fail => approximate(format!("power({x}, {})", inner.operand(float))),
            9 => approximate(format!("atan2({x}, {})", inner.operand(float))),
            10 => approximate(format!("{}({x})", dice.word("cbrt degrees radians"))),
            11 => {
                // Rust's own overflow for the largest floats, and lose digits near 1.
                let x = format!("arrow_cast({}, '{float}')", inner.small_integer());
                approximate(match dice.roll(0..3) {
                    0 => format!("asinh({x})"),
                    1 => format!("acosh({x})"),
                    _ => format!("atanh({x} / arrow_cast(65536, '{float}'))"),
                })
            }
            _ => {
                let functions = "exp sin cos tan cot asin acos atan sinh cosh tanh";
                approximate(format!("{}({x})", dice.word(functions)))
            }
        }
    }
}
