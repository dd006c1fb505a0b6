//! Step functions, such as a time zone's offsets: a binary search of the steps within a value's range.

use super::{Class, Translator, Value};
use crate::column::Range;
use crate::expr::Steps;
use crate::spec::{Exit, Opcode, Operand, Type};
use crate::{Comparison, Result};

impl Translator<'_> {
    pub(super) fn step_of(&mut self, steps: &Steps, value: &Value) -> Result<Value> {
        let [first, last] = [value.range().lo, value.range().hi]
            .map(|end| steps.starts.partition_point(|&start| i128::from(start) <= end));
        if first == last {
            return Ok(self.integer_value(steps.values[first].into()));
        }
        // The last step is repeated up to a power of two, so that the search needs no bounds. No row
        // reads the start of the first.
        let count = (last - first + 1).next_power_of_two();
        let numbers = || (first..first + count).map(|number| number.min(last));
        let starts = Vec::from_iter(numbers().map(|number| steps.starts[number.max(1) - 1]));
        let values = Vec::from_iter(numbers().map(|number| steps.values[number]));
        let place = self.last_start(&starts, value)?;

        let range = values.iter().map(|&value| Range::single(value.into())).reduce(Range::union);
        let range = range.unwrap_or(Range::signed(64));
        let found = self.entry_of(&values, place, Type::Long);
        Ok(Value::integer(self.convert(found, Class::of(range)), range))
    }

    /// The last place whose start is at most `value`. The number of `starts` is a power of two.
    fn last_start(&mut self, starts: &[i64], value: &Value) -> Result<Operand> {
        let half = self.integer("stride", Class::Long, starts.len() as i128 / 2);
        let stride = self.spec.variable("stride", half);
        let place = self.spec.variable("place", Class::Long.constant(0));
        self.spec.open_loop(|spec| {
            let half = spec.compute(Opcode::ShiftRight, &[stride, Operand::int(1)]);
            spec.set(stride, half);
        });
        let goes_on = self.compute(Opcode::Less, &[Class::Long.constant(0), stride]);
        self.spec.leave_unless(goes_on, Exit::Break);
        let further = self.compute(Opcode::Add, &[place, stride]);
        let start = Value::integer(self.entry_of(starts, further, Type::Long), Range::signed(64));
        let has_started = self.compare(Comparison::LessOrEqual, &start, value)?;
        let next = self.spec.select(has_started, further, place);
        self.spec.set(place, next);
        self.spec.close();
        Ok(self.spec.freeze(place))
    }
}
