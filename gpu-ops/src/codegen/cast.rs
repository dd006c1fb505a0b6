//! Casts, with Arrow's rounding and Arrow's idea of what fits.

use arrow::datatypes::DataType;

use super::arithmetic::{Checked, any_of, null_where, power_of_ten};
use super::{Class, Generator, Value};
use crate::column::Range;
use crate::column::types::exact_number;
use crate::{Arithmetic, Comparison, Expr, Result};

impl Generator<'_> {
    pub(super) fn cast(
        &mut self,
        expr: &Expr,
        value: &Value,
        null_on_failure: bool,
    ) -> Result<Value> {
        let (from, to) = (expr.operands()[0].data_type(), expr.data_type());
        let (result, fails) = match (exact_number(from), exact_number(to)) {
            (Some((_, scale)), _) if to.is_string() => (self.number_as_text(value, scale)?, None),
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
                (self.exact_to_float(value, from, scale, to)?, None)
            }
            (Some(_), None) if *to == DataType::Boolean => {
                (Value::boolean(format!("(!{})", self.equals(value, 0))), None)
            }
            (None, Some((bounds, scale))) if from.is_floating() => {
                self.float_to_exact(value, to, scale, bounds)?
            }
            (None, None) if to.is_floating() => (self.rounded(to, &value.code), None),
            // The rest keep their value and only change their type's name.
            _ => (value.clone(), None),
        };
        if null_on_failure {
            return Ok(null_where((result, fails)));
        }
        self.fail_if(fails, expr, &[value]);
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
        let step =
            Value::integer(self.define("int", "step", format!("{up} - {down}")), Range::new(-1, 1));
        Ok(self.exact(Arithmetic::Add, &quotient, &step, false).0)
    }

    fn exact_to_float(
        &mut self,
        value: &Value,
        from: &DataType,
        scale: u32,
        to: &DataType,
    ) -> Result<Value> {
        self.require_doubles()?;
        let code = &value.code;
        // An integer goes straight to a float: by way of a double it would be rounded twice.
        let direct = if from.is_integer() && *to == DataType::Float32 { "float" } else { "double" };
        let mut number = match value.class() {
            Class::Wide if from.is_integer() => format!("({direct}){code}.x"),
            Class::Wide => format!("wide_to_double({code})"),
            _ => format!("({direct}){code}"),
        };
        if scale > 0 {
            number = format!("({number} / {})", self.double(10_f64.powi(scale as i32))?);
        }
        Ok(self.rounded(to, &number))
    }

    fn float_to_exact(
        &mut self,
        value: &Value,
        to: &DataType,
        scale: u32,
        bounds: Range,
    ) -> Result<Checked> {
        let whole = if to.is_integer() {
            format!("trunc({})", value.code)
        } else {
            format!("round({} * {})", value.code, self.double(10_f64.powi(scale as i32))?)
        };
        let whole = self.define("double", "whole", whole);
        let huge = self.define("bool", "huge", format!("!fits_wide({whole})"));
        let wide = self.define("wide", "v", format!("wide_from_double({huge} ? 0.0 : {whole})"));
        let (result, outside) = self.confine(&Value::integer(wide, Range::FULL), bounds);
        Ok((result, any_of([Some(huge), outside])))
    }
}
