//! Casts, with Arrow's rounding and Arrow's idea of what fits.

use arrow::datatypes::DataType;

use super::arithmetic::{Checked, power_of_ten};
use super::{Class, Translator, Value};
use crate::column::Range;
use crate::column::types::exact_number;
use crate::spec::{Opcode, Operand, Type};
use crate::{Arithmetic, Comparison, Expr, Result};

impl Translator<'_> {
    pub(super) fn cast(
        &mut self,
        expr: &Expr,
        value: &Value,
        null_on_failure: bool,
    ) -> Result<Value> {
        let (from, to) = (expr.operands()[0].data_type(), expr.data_type());
        let (result, fails) = match (exact_number(from), exact_number(to)) {
            (Some((_, scale)), _) if to.is_string() => (self.number_as_text(value, scale)?, None),
            _ if from.is_floating() && to.is_string() => (self.float_as_text(value, from)?, None),
            _ if *from == DataType::Date32 && to.is_string() => self.date_as_text(value)?,
            _ if from.is_binary() && to.is_string() => self.bytes_as_text(value)?,
            (_, Some((bounds, _))) if from.is_string() => self.text_as_integer(value, bounds)?,
            (Some((_, old_scale)), Some((bounds, new_scale))) => {
                match new_scale.checked_sub(old_scale) {
                    Some(digits) => self.add_digits(value, digits, bounds)?,
                    None => {
                        let shortened =
                            self.drop_digits(value, old_scale - new_scale, !to.is_integer())?;
                        self.confine(&shortened, bounds)
                    }
                }
            }
            (Some((_, scale)), None) if to.is_floating() => {
                (self.exact_to_float(value, from, scale, to), None)
            }
            (Some(_), None) if *to == DataType::Boolean => {
                (Value::boolean(self.compare_to(Comparison::NotEqual, value, 0)), None)
            }
            (None, Some((bounds, scale))) if from.is_floating() => {
                self.float_to_exact(value, to, scale, bounds)
            }
            (None, None) if to.is_floating() => (self.rounded(to, value.operand), None),
            // The rest keep their value and only change their type's name.
            _ => (value.clone(), None),
        };
        if null_on_failure {
            return Ok(self.null_where((result, fails)));
        }
        self.fail_if(fails, expr, &[value])?;
        Ok(result.with_valid(None))
    }

    /// The bounds are checked first, so the multiplication cannot overflow.
    fn add_digits(&mut self, value: &Value, digits: u32, bounds: Range) -> Result<Checked> {
        let factor = power_of_ten(digits)?;
        let (fitting, outside) =
            self.confine(value, Range::new(bounds.lo / factor, bounds.hi / factor));
        Ok((self.scale_up(&fitting, digits)?.0, outside))
    }

    /// Truncates, or rounds half away from zero.
    fn drop_digits(&mut self, value: &Value, digits: u32, round: bool) -> Result<Value> {
        let factor = power_of_ten(digits)?;
        let divisor = self.integer_value(factor);
        let (quotient, _) = self.divide(Arithmetic::Divide, value, &divisor, Range::FULL);
        if !round {
            return Ok(quotient);
        }
        let (dropped, _) = self.divide(Arithmetic::Remainder, value, &divisor, Range::FULL);
        let up = self.compare_to(Comparison::GreaterOrEqual, &dropped, factor / 2);
        let down = self.compare_to(Comparison::LessOrEqual, &dropped, -factor / 2);
        let step = self.compute(Opcode::Subtract, &[up, down].map(|bit| bit.read_as(Type::Int)));
        Ok(self
            .exact(Arithmetic::Add, &quotient, &Value::integer(step, Range::new(-1, 1)), false)
            .0)
    }

    fn exact_to_float(
        &mut self,
        value: &Value,
        from: &DataType,
        scale: u32,
        to: &DataType,
    ) -> Value {
        // An integer goes straight to a float: by way of a double it would be rounded twice.
        let (signed, unsigned) = if from.is_integer() && *to == DataType::Float32 {
            (Opcode::IntegerAsSingle, Opcode::UnsignedAsSingle)
        } else {
            (Opcode::IntegerAsDouble, Opcode::UnsignedAsDouble)
        };
        let (opcode, class) = match value.class() {
            Class::Wide if from.is_integer() => (unsigned, Class::Long),
            Class::Wide => (Opcode::WideAsDouble, Class::Wide),
            class => (signed, class),
        };
        let integer = self.as_class(value, class);
        let mut number = self.compute(opcode, &[integer]);
        if scale > 0 {
            let divisor = self.double(10_f64.powi(scale as i32));
            number = self.compute(Opcode::FloatDivide, &[number, divisor]);
        }
        self.rounded(to, number)
    }

    fn float_to_exact(
        &mut self,
        value: &Value,
        to: &DataType,
        scale: u32,
        bounds: Range,
    ) -> Checked {
        let whole = if to.is_integer() {
            self.compute(Opcode::Trunc, &[value.operand])
        } else {
            let factor = self.double(10_f64.powi(scale as i32));
            let scaled = self.compute(Opcode::DoubleMultiply, &[value.operand, factor]);
            self.compute(Opcode::Round, &[scaled])
        };
        let fits = self.compute(Opcode::FitsWide, &[whole]);
        let fitting = self.spec.select(fits, whole, Operand::constant(Type::Double, 0));
        let wide = Value::integer(self.compute(Opcode::DoubleAsWide, &[fitting]), Range::FULL);
        let ((result, outside), huge) = (self.confine(&wide, bounds), self.spec.not(fits));
        (result, self.spec.any([Some(huge), outside]))
    }
}
