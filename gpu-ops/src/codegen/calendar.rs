//! From days to the calendar's fields, and back.

use arrow::array::{AsArray, Date32Array};
use arrow::compute;
use arrow::datatypes::Int32Type;

use super::{Translator, Value};
use crate::column::Range;
use crate::expr::CALENDAR;
use crate::spec::{Opcode, Operand};
use crate::{DatePart, Result};

impl Translator<'_> {
    /// The year, quarter, month or day. A date outside the calendar has none.
    pub(super) fn date_part(&mut self, part: DatePart, date: &Value) -> Result<Value> {
        let (date, outside) = self.confine(date, CALENDAR);
        let (field, range) = match part {
            DatePart::Year => {
                let ends = Date32Array::from(vec![date.range().lo as i32, date.range().hi as i32]);
                let years = compute::date_part(&ends, compute::DatePart::Year)?;
                let years = years.as_primitive::<Int32Type>();
                (0, Range::new(years.value(0).into(), years.value(1).into()))
            }
            DatePart::Quarter => (1, Range::new(1, 4)),
            DatePart::Month => (2, Range::new(1, 12)),
            _ => (3, Range::new(1, 31)),
        };
        let field = Value::integer(
            self.compute(Opcode::DateField, &[date.operand, Operand::int(field)]),
            range,
        );
        Ok(self.null_where((field, outside)))
    }

    pub(super) fn first_of_month(&mut self, month: &Value) -> Value {
        // No month begins five days from where it would if all were equally long.
        let about = |month: i128| (month * 146_097).div_euclid(4800) - 719_528;
        let range = Range::new(about(month.range().lo) - 5, about(month.range().hi) + 5);
        Value::integer(self.compute(Opcode::FirstOfMonth, &[month.operand]), range)
    }
}
