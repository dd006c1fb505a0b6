//! Reads and writes the frames of [packed](crate::column::nested) values.

use arrow::datatypes::DataType;

use crate::Result;
use crate::codegen::{Class, Translator, Value};
use crate::column::nested::fixed_width;
use crate::column::text::LENGTH_BITS;
use crate::column::types::native_range;
use crate::column::{Domain, Range};
use crate::error::invalid;
use crate::spec::{Opcode, Operand, Type};

impl Translator<'_> {
    pub(in crate::codegen) fn space(&mut self, size: &Value) -> Result<Value> {
        let bytes = self.as_class(size, Class::Long);
        let bytes = self.spec.select(size.is_valid(), bytes, Class::Long.constant(0));
        self.new_string(bytes)
    }

    pub(in crate::codegen) fn put(
        &mut self,
        space: &Value,
        offset: &Value,
        value: &Value,
        data_type: &DataType,
    ) -> Result<Value> {
        let Domain::Text(heap) = &space.domain else { return Err(invalid!("a space has no heap")) };
        let (start, zero) = (self.as_class(offset, Class::Long), Class::Long.constant(0));
        // Only where the span starts matters, and that it is not zero.
        let span =
            self.compute(Opcode::SpanWithin, &[space.operand, start, Class::Long.constant(1)]);
        let heap = self.output("made", heap);
        let written = if let Some(width) = fixed_width(data_type) {
            let bits = match data_type {
                DataType::Float32 => self.compute(Opcode::BitsOfSingle, &[value.operand]),
                DataType::Float64 => self.compute(Opcode::BitsOfDouble, &[value.operand]),
                _ => value.operand,
            };
            let (bits, width) =
                (self.convert(bits, Class::Wide), Operand::constant(Type::Uint, width as i64));
            self.compute(Opcode::PutFrame, &[heap, span, bits, value.is_valid(), width])
        } else {
            let text = self.text(value)?;
            self.guarded(value.valid, zero, |this| {
                Ok(this.compute(Opcode::CopyText, &[heap, span, text]))
            })?
        };
        let end = self.compute(Opcode::Add, &[start, written]);
        Ok(Value::integer(end.read_as(Type::Int), Range::unsigned(LENGTH_BITS as u32)))
    }

    pub(in crate::codegen) fn framed(
        &mut self,
        bytes: &Value,
        offset: &Value,
        data_type: &DataType,
    ) -> Result<Value> {
        let width =
            fixed_width(data_type).ok_or_else(|| invalid!("{data_type} has no one width"))?;
        let range = native_range(data_type);
        let place = [self.text(bytes)?, self.as_class(offset, Class::Long).read_as(Type::Uint)];
        let first = self.compute(Opcode::WordAt, &place);
        let is_valid = self.of_native_type(first, Range::BOOLEAN).read_as(Type::Bool);
        let bits = match width {
            ..8 => self.compute(Opcode::ShiftRightUnsigned, &[first, Operand::int(8)]),
            8 => self.compute(Opcode::FramedLong, &place),
            _ => self.compute(Opcode::FramedWide, &place),
        };
        let value = match data_type {
            DataType::Float32 => {
                let bits = self.compute(Opcode::LowWord, &[bits]);
                Value::float(self.compute(Opcode::SingleOfBits, &[bits]))
            }
            DataType::Float64 => Value::float(self.compute(Opcode::DoubleOfBits, &[bits])),
            _ if width == 16 => Value::integer(bits, range),
            _ if width == 8 && range.lo == 0 => self.plain_value(bits, range),
            _ => Value::integer(
                self.of_native_type(bits, range).read_as(Class::of(range).ty()),
                range,
            ),
        };
        Ok(value.with_valid(Some(is_valid)))
    }

    /// The number in the `range` of a native type that has the low bits of `word`.
    fn of_native_type(&mut self, word: Operand, range: Range) -> Operand {
        if range.lo == 0 {
            return self.compute(Opcode::And, &[word, Class::Long.constant(range.hi as i64)]);
        }
        let unused = Operand::constant(Type::Uint, 64 - range.bits() as i64);
        self.compute(Opcode::ExtendSign, &[word, unused])
    }

    pub(in crate::codegen) fn slice(
        &mut self,
        bytes: &Value,
        start: &Value,
        length: &Value,
    ) -> Result<Value> {
        let whole = self.as_span(bytes)?;
        // Where the slice is NULL, its operands may be anything. Its span must still be a string's.
        let is_valid = self.all_valid([bytes, start, length]);
        let [start, length] = [start, length].map(|part| self.as_class(part, Class::Long));
        let span = self.guarded(is_valid, Class::Long.constant(0), |this| {
            Ok(this.compute(Opcode::SpanWithin, &[whole.operand, start, length]))
        })?;
        Ok(Value::new(span, whole.domain))
    }
}
