//! Casts to and from strings.

use arrow::datatypes::DataType;

use super::TEXT_CL;
use crate::Result;
use crate::codegen::arithmetic::Checked;
use crate::codegen::calendar::DATE_CL;
use crate::codegen::{Class, Generator, Value, WIDE_CL};
use crate::column::Range;
use crate::device::source_file;
use crate::expr::CALENDAR;

/// The days from 0000-01-01 to 9999-12-31.
const FOUR_DIGIT_YEARS: Range = Range::new(-719_528, 2_932_896);

impl Generator<'_> {
    pub(in crate::codegen) fn number_as_text(
        &mut self,
        number: &Value,
        scale: u32,
    ) -> Result<Value> {
        self.include_conversions();
        let (wide, scale) = (number.as_class(Class::Wide), self.count("scale", scale as usize));
        self.make(number.valid.clone(), |out| format!("number_as_text({out}, {wide}, {scale})"))
    }

    pub(in crate::codegen) fn date_as_text(&mut self, date: &Value) -> Result<Checked> {
        self.include_conversions();
        let (days, outside) = self.confine(date, CALENDAR);
        Ok((
            self.make(date.valid.clone(), |out| format!("date_as_text({out}, {})", days.code))?,
            outside,
        ))
    }

    /// The bytes are copied, since their heap may have others right beside them that are not UTF-8.
    pub(in crate::codegen) fn bytes_as_text(&mut self, bytes: &Value) -> Result<Checked> {
        self.include_conversions();
        let text = self.named_text(bytes)?;
        let is_text = self.define("bool", "is_text", format!("is_utf8({text})"));
        self.include_text_functions();
        let copy = self
            .make(Some(bytes.valid_and(&is_text)), |out| format!("put_text({out}, 0, {text})"))?;
        Ok((copy, Some(format!("(!{is_text})"))))
    }

    pub(in crate::codegen) fn text_as_integer(
        &mut self,
        text: &Value,
        bounds: Range,
    ) -> Result<Checked> {
        self.include_conversions();
        let code = format!("text_as_integer({})", self.text(text)?);
        let number = Value::integer(self.define("wide", "v", code), Range::FULL);
        Ok(self.confine(&number, bounds))
    }

    /// A float, a decimal of scale 18, a `Date32` or nanoseconds.
    pub(in crate::codegen) fn parse_plain(&mut self, text: &Value, to: &DataType) -> Result<Value> {
        self.include_conversions();
        let (text, is_plain) = (self.named_text(text)?, self.variable("bool", "is_plain", "true"));
        let parsed = match to {
            DataType::Date32 => {
                self.plain_value(&format!("read_date({text}, true, &{is_plain})"), FOUR_DIGIT_YEARS)
            }
            DataType::Timestamp(..) => {
                self.plain_value(&format!("read_timestamp({text}, &{is_plain})"), Range::signed(64))
            }
            _ => {
                let number = self.define(
                    "plain_number",
                    "number",
                    format!("read_number({text}, &{is_plain})"),
                );
                if to.is_floating() {
                    // Both operands are exact, so their quotient is rounded only once.
                    let (bits, most) = if *to == DataType::Float32 {
                        (24, 10_000_000_000)
                    } else {
                        (53, i64::MAX)
                    };
                    self.line(format!("{is_plain} = {is_plain} && {number}.digits >> {bits} == 0 && {number}.divisor <= {most}L;"));
                    self.require_doubles()?;
                    let digits = self
                        .kept_double(&format!("({number}.sign * (double){number}.digits)"), to)?;
                    self.rounded(to, &format!("({digits} / {number}.divisor)"))
                } else {
                    let code = format!(
                        "wide_multiply(WIDE({number}.sign * {number}.digits), WIDE(1000000000000000000L / {number}.divisor))"
                    );
                    Value::integer(self.define("wide", "v", code), Range::signed(121))
                }
            }
        };
        Ok(parsed.with_valid(Some(is_plain)))
    }

    fn include_conversions(&mut self) {
        for file in [WIDE_CL, DATE_CL, TEXT_CL, source_file!("conversions.cl")] {
            self.include(file);
        }
    }
}
