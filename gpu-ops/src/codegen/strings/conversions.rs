//! Casts to and from strings.

use arrow::datatypes::DataType;

use crate::Result;
use crate::codegen::arithmetic::Checked;
use crate::codegen::{Class, Translator, Value};
use crate::column::Range;
use crate::expr::CALENDAR;
use crate::spec::Opcode;

/// The days from 0000-01-01 to 9999-12-31.
const FOUR_DIGIT_YEARS: Range = Range::new(-719_528, 2_932_896);

impl Translator<'_> {
    pub(in crate::codegen) fn number_as_text(
        &mut self,
        number: &Value,
        scale: u32,
    ) -> Result<Value> {
        self.digits(number, scale as usize + 1, scale as usize)
    }

    /// A number with at least `fewest` digits, the last `scale` of which follow a point.
    pub(super) fn digits(&mut self, number: &Value, fewest: usize, scale: usize) -> Result<Value> {
        let wide = self.as_class(number, Class::Wide);
        let operands = [wide, self.count("fewest", fewest), self.count("scale", scale)];
        self.make(number.valid, Opcode::NumberAsText, &operands)
    }

    pub(in crate::codegen) fn float_as_text(
        &mut self,
        float: &Value,
        of: &DataType,
    ) -> Result<Value> {
        let is_single = Class::Int.constant((*of == DataType::Float32).into());
        self.make(float.valid, Opcode::FloatAsText, &[float.operand, is_single])
    }

    pub(in crate::codegen) fn date_as_text(&mut self, date: &Value) -> Result<Checked> {
        let (days, outside) = self.confine(date, CALENDAR);
        Ok((self.make(date.valid, Opcode::DateAsText, &[days.operand])?, outside))
    }

    /// The bytes are copied, since their heap may have others right beside them that are not UTF-8.
    pub(in crate::codegen) fn bytes_as_text(&mut self, bytes: &Value) -> Result<Checked> {
        let text = self.text(bytes)?;
        let is_text = self.compute(Opcode::IsUtf8, &[text]);
        let is_copied = self.valid_and(bytes, is_text);
        Ok((self.make(Some(is_copied), Opcode::CopyText, &[text])?, Some(self.spec.not(is_text))))
    }

    pub(in crate::codegen) fn text_as_integer(
        &mut self,
        text: &Value,
        bounds: Range,
    ) -> Result<Checked> {
        let text = self.text(text)?;
        let number = Value::integer(self.compute(Opcode::TextAsInteger, &[text]), Range::FULL);
        Ok(self.confine(&number, bounds))
    }

    /// A float, a decimal of scale 18, a `Date32` or nanoseconds. It is NULL unless the text is plain.
    pub(in crate::codegen) fn parse_plain(&mut self, text: &Value, to: &DataType) -> Result<Value> {
        let text = self.text(text)?;
        if to.is_floating() {
            let (bits, most) =
                if *to == DataType::Float32 { (24, 10_000_000_000) } else { (53, i64::MAX) };
            let number = self.compute(
                Opcode::ParseFloat,
                &[text, Class::Int.constant(bits), Class::Long.constant(most)],
            );
            let is_plain = self.compute(Opcode::FloatEqual, &[number, number]);
            let number = self.kept_double(number, to);
            return Ok(self.rounded(to, number).with_valid(Some(is_plain)));
        }
        // Any other text gives the lowest value of so many bits.
        let (opcode, bits, plain) = match to {
            DataType::Date32 => (Opcode::ParseDate, 32, FOUR_DIGIT_YEARS),
            DataType::Timestamp(..) => {
                (Opcode::ParseTimestamp, 64, Range::new((-i64::MAX).into(), i64::MAX.into()))
            }
            _ => (Opcode::ParseDecimal, 128, Range::signed(121)),
        };
        let parsed = Value::integer(self.compute(opcode, &[text]), Range::signed(bits));
        Ok(self.null_outside(&parsed, plain))
    }
}
