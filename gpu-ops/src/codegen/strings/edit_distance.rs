//! The Levenshtein distance.

use crate::Result;
use crate::codegen::{Class, Translator, Value};
use crate::column::Range;
use crate::column::text::LENGTH_BITS;
use crate::error::unsupported;
use crate::spec::{Opcode, Operand};
use crate::tuning::EDIT_DISTANCE_CELLS;

/// As in `edit_distance.cl`.
const BAND_ROWS: i64 = 64;

impl Translator<'_> {
    pub(in crate::codegen) fn edit_distance(&mut self, a: &Value, b: &Value) -> Result<Value> {
        let long = |number| Class::Long.constant(number);
        let (rows, columns) = (self.byte_length(a)?, self.byte_length(b)?);
        let [rows, columns] = [rows, columns].map(|length| self.as_class(&length, Class::Long));
        let cells = self.compute(Opcode::Multiply, &[rows, columns]);
        let is_too_long = self.compute(Opcode::Less, &[long(EDIT_DISTANCE_CELLS), cells]);
        self.fail_with(
            is_too_long,
            &[a, b],
            Box::new(|_, _| {
                Ok(unsupported!("the edit distance of such long strings has no kernel"))
            }),
        )?;

        let (texts, valid) = ([self.text(a)?, self.text(b)?], self.all_valid([a, b]));
        let distance = self.guarded(valid, Operand::ZERO, |this| {
            let has_bands = this.compute(Opcode::Less, &[long(BAND_ROWS), rows]);
            let edge_bytes = this.spec.select(has_bands, columns, long(0));
            let edge = this.take_space(edge_bytes)?;
            Ok(this.compute(Opcode::EditDistance, &[edge, texts].concat()))
        })?;
        Ok(Value::integer(distance, Range::unsigned(LENGTH_BITS as u32)))
    }
}
