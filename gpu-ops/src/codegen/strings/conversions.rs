//! Casts to and from strings.

use super::TEXT_CL;
use crate::Result;
use crate::codegen::arithmetic::Checked;
use crate::codegen::calendar::DATE_CL;
use crate::codegen::{Class, Generator, Value, WIDE_CL};
use crate::column::Range;
use crate::device::source_file;
use crate::expr::CALENDAR;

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

    /// The bytes are copied, so that no heap of strings holds any that are not UTF-8.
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

    fn include_conversions(&mut self) {
        for file in [WIDE_CL, DATE_CL, TEXT_CL, source_file!("conversions.cl")] {
            self.include(file);
        }
    }
}
