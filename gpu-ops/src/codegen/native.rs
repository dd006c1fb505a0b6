//! The operations that mean what they do in Rust.

use arrow::datatypes::DataType;

use super::{Class, Translator, Value};
use crate::column::types::native_range;
use crate::column::{Domain, Range};
use crate::spec::{Opcode, Operand, Type};
use crate::{Bitwise, Comparison, Expr, Lookup, Math, Result};

impl Translator<'_> {
    pub(super) fn bitwise(&mut self, op: Bitwise, a: &Value, b: &Value, to: &DataType) -> Value {
        let native = native_range(to);
        let last_bit = native.bits() as i128 - 1;
        let (ours, theirs) = (a.range(), b.range());
        let range = match op {
            Bitwise::And if ours.lo >= 0 && theirs.lo >= 0 => Range::new(0, ours.hi.min(theirs.hi)),
            Bitwise::And if theirs.lo >= 0 => Range::new(0, theirs.hi),
            Bitwise::Or | Bitwise::Xor if ours.lo >= 0 && theirs.lo >= 0 => {
                Range::unsigned(Range::new(0, ours.hi | theirs.hi).bits() as u32)
            }
            Bitwise::ShiftRight if theirs.span() == 0 => {
                Range::new(ours.lo >> (theirs.lo & last_bit), ours.hi >> (theirs.lo & last_bit))
            }
            _ => native,
        };
        let class = a.class().max(b.class()).min(Class::Long);
        let [x, mut y] = [a, b].map(|value| self.as_class(value, class));
        if matches!(op, Bitwise::ShiftLeft | Bitwise::ShiftRight) {
            y = self.compute(Opcode::And, &[y, Operand::int(last_bit as i32)]);
        }
        let opcode = match op {
            Bitwise::And => Opcode::And,
            Bitwise::Or => Opcode::Or,
            Bitwise::Xor => Opcode::Xor,
            Bitwise::ShiftLeft => Opcode::ShiftLeft,
            Bitwise::ShiftRight if native.lo < 0 => Opcode::ShiftRight,
            Bitwise::ShiftRight => Opcode::ShiftRightUnsigned,
        };
        let bits = self.compute(opcode, &[x, y]);
        let bits = if op == Bitwise::ShiftLeft { self.low_bits(bits, native) } else { bits };
        self.plain_value(bits, range)
    }

    pub(super) fn math(&mut self, function: Math, operands: &[Value], to: &DataType) -> Value {
        let operands =
            Vec::from_iter(operands.iter().map(|value| self.kept_double(value.operand, to)));
        let result = self.compute(function.definition().0, &operands);
        self.rounded(to, result)
    }

    /// The one of `a` and `b`, the operands of `expr`, that is first in this `order`.
    pub(super) fn extreme(
        &mut self,
        expr: &Expr,
        order: Comparison,
        a: &Value,
        b: &Value,
    ) -> Result<Value> {
        let is_least = order == Comparison::Less;
        match a.domain {
            Domain::Float => {
                let opcode = if is_least { Opcode::FloatLeast } else { Opcode::FloatGreatest };
                let result = self.compute(opcode, &[a.operand, b.operand]);
                Ok(self.rounded(expr.data_type(), result))
            }
            Domain::Integer(ours) => {
                let (pick, theirs) = (if is_least { i128::min } else { i128::max }, b.range());
                let range = Range::new(pick(ours.lo, theirs.lo), pick(ours.hi, theirs.hi));
                let (wins, class) = (self.compare(order, a, b)?, Class::of(range));
                let [a, b] = [a, b].map(|value| self.as_class(value, class));
                Ok(Value::integer(self.spec.select(wins, a, b), range))
            }
            Domain::Codes(_) | Domain::Text(_) => {
                let (a, b) = (&expr.operands()[0], &expr.operands()[1]);
                Ok(self.value(&a.compare(order, b)?.if_else(a, b)?)?.with_valid(None))
            }
        }
    }

    /// `value as to`, which is an integer type.
    pub(super) fn convert_as_in_rust(&mut self, value: &Value, to: &DataType) -> Value {
        let Domain::Float = value.domain else { return self.wrap(value, to) };
        let native = native_range(to);
        let (saturate, saturated) = match Class::of(native) {
            Class::Int => (Opcode::SaturateToInt, Range::signed(32)),
            Class::Long => (Opcode::SaturateToLong, Range::signed(64)),
            Class::Wide => (Opcode::SaturateToUnsigned, Range::unsigned(64)),
        };
        let mut bits = self.compute(saturate, &[value.operand]);
        if native != saturated {
            for (opcode, end) in [(Opcode::Greatest, native.lo), (Opcode::Least, native.hi)] {
                bits = self.compute(opcode, &[bits, Operand::constant(Type::Long, end as i64)]);
            }
        }
        self.plain_value(bits, native)
    }

    pub(super) fn look_up(&mut self, expr: &Expr, lookup: &Lookup, index: &Value) -> Result<Value> {
        let column = lookup.on_device(self.job)?;
        let outside = match column.len {
            0 => Some(Operand::TRUE),
            len => self.outside(index, Range::new(0, len as i128 - 1)),
        };
        self.fail_if(outside, expr, &[index])?;
        self.load_at(&column, index)
    }
}
