//! From days to the calendar's fields, and back.

use arrow::array::{AsArray, Date32Array};
use arrow::compute;
use arrow::datatypes::Int32Type;

use super::arithmetic::null_where;
use super::{Generator, Value};
use crate::column::Range;
use crate::device::{SourceFile, source_file};
use crate::expr::CALENDAR;
use crate::{DatePart, Result};

pub(super) const DATE_CL: &SourceFile = source_file!("date.cl");

impl Generator<'_> {
    /// The year, quarter, month or day. A date outside the calendar has none.
    pub(super) fn date_part(&mut self, part: DatePart, date: &Value) -> Result<Value> {
        self.include(DATE_CL);
        let (date, outside) = self.confine(date, CALENDAR);
        let (field, range) = match part {
            DatePart::Year => {
                let ends = Date32Array::from(vec![date.range().lo as i32, date.range().hi as i32]);
                let years = compute::date_part(&ends, compute::DatePart::Year)?;
                let years = years.as_primitive::<Int32Type>();
                ("year", Range::new(years.value(0).into(), years.value(1).into()))
            }
            DatePart::Quarter => ("quarter", Range::new(1, 4)),
            DatePart::Month => ("month", Range::new(1, 12)),
            _ => ("day", Range::new(1, 31)),
        };
        let code = self.define("int", "v", format!("civil_date({}).{field}", date.code));
        Ok(null_where((Value::integer(code, range), outside)))
    }

    pub(super) fn first_of_month(&mut self, month: &Value) -> Value {
        self.include(DATE_CL);
        // No month begins five days from where it would if all were equally long.
        let about = |month: i128| (month * 146_097).div_euclid(4800) - 719_528;
        let range = Range::new(about(month.range().lo) - 5, about(month.range().hi) + 5);
        self.plain_value(&format!("first_of_month({})", month.code), range)
    }
}
