//! Comparisons in every domain.

use std::sync::Arc;

use super::{Class, Translator, Value};
use crate::column::{Dictionary, Domain, Range};
use crate::spec::{Opcode, Operand};
use crate::{Comparison, Result};

impl Translator<'_> {
    /// `a op b`, with no regard to NULLs.
    pub fn compare(&mut self, op: Comparison, a: &Value, b: &Value) -> Result<Operand> {
        Ok(match (&a.domain, &b.domain) {
            (Domain::Integer(_), _) => self.compare_integers(op, a, b),
            (Domain::Float, _) => self.compare_by(Opcode::FloatKey, op, a, b),
            (Domain::Codes(ours), Domain::Codes(theirs)) if Arc::ptr_eq(ours, theirs) => {
                self.compare_integers(op, a, b)
            }
            (Domain::Codes(dictionary), Domain::Codes(other))
                if let Some(text) = other.constant() =>
            {
                self.compare_code(op, a, dictionary, text)
            }
            (Domain::Codes(constant), Domain::Codes(_)) if constant.len() == 1 => {
                self.compare(op.mirrored(), b, a)?
            }
            _ => {
                let texts = [self.text(a)?, self.text(b)?];
                if let Comparison::Equal | Comparison::NotEqual = op {
                    let is_equal = self.compute(Opcode::TextEqual, &texts);
                    if op == Comparison::Equal { is_equal } else { self.spec.not(is_equal) }
                } else {
                    let order = self.compute(Opcode::TextCompare, &texts);
                    self.compare_narrow(op, [order, Operand::ZERO])
                }
            }
        })
    }

    /// The same, with -0.0 below 0.0.
    pub fn compare_totally(&mut self, op: Comparison, a: &Value, b: &Value) -> Result<Operand> {
        let Domain::Float = a.domain else { return self.compare(op, a, b) };
        Ok(self.compare_by(Opcode::FloatOrder, op, a, b))
    }

    /// Compares the integers that `key` makes of two values.
    fn compare_by(&mut self, key: Opcode, op: Comparison, a: &Value, b: &Value) -> Operand {
        let keys = [a, b].map(|value| self.compute(key, &[value.operand]));
        self.compare_narrow(op, keys)
    }

    /// As IEEE 754 compares.
    pub(super) fn compare_floats(&mut self, op: Comparison, a: &Value, b: &Value) -> Operand {
        let opcodes = [Opcode::FloatEqual, Opcode::FloatLess, Opcode::FloatLessOrEqual];
        self.compare_with(opcodes, op, [a.operand, b.operand])
    }

    /// Compares two integers of one type, which has at most 64 bits.
    fn compare_narrow(&mut self, op: Comparison, operands: [Operand; 2]) -> Operand {
        self.compare_with([Opcode::Equal, Opcode::Less, Opcode::LessOrEqual], op, operands)
    }

    fn compare_with(
        &mut self,
        [equal, less, less_or_equal]: [Opcode; 3],
        op: Comparison,
        [a, b]: [Operand; 2],
    ) -> Operand {
        match op {
            Comparison::Equal => self.compute(equal, &[a, b]),
            Comparison::NotEqual => {
                let is_equal = self.compute(equal, &[a, b]);
                self.spec.not(is_equal)
            }
            Comparison::Less => self.compute(less, &[a, b]),
            Comparison::LessOrEqual => self.compute(less_or_equal, &[a, b]),
            Comparison::Greater => self.compute(less, &[b, a]),
            Comparison::GreaterOrEqual => self.compute(less_or_equal, &[b, a]),
        }
    }

    /// The dictionary is sorted, so the host can turn a test of text into a test of the code.
    fn compare_code(
        &mut self,
        op: Comparison,
        value: &Value,
        dictionary: &Dictionary,
        text: &[u8],
    ) -> Operand {
        let equal = dictionary.locate(text);
        let (op, code) = match op {
            Comparison::Equal | Comparison::NotEqual if equal.is_empty() => (op, dictionary.len()),
            Comparison::LessOrEqual => (Comparison::Less, equal.end),
            Comparison::Greater => (Comparison::GreaterOrEqual, equal.end),
            _ => (op, equal.start),
        };
        self.compare_to(op, value, code as i128)
    }

    fn compare_integers(&mut self, op: Comparison, a: &Value, b: &Value) -> Operand {
        let class = a.class().max(b.class());
        let mut operands = [a, b].map(|value| self.as_class(value, class));
        if class == Class::Wide {
            operands = [self.compute(Opcode::WideCompare, &operands), Operand::ZERO];
        }
        self.compare_narrow(op, operands)
    }

    pub(super) fn compare_to(&mut self, op: Comparison, value: &Value, constant: i128) -> Operand {
        let constant = self.integer_value(constant);
        self.compare_integers(op, value, &constant)
    }

    pub(super) fn equals(&mut self, value: &Value, constant: i128) -> Operand {
        self.compare_to(Comparison::Equal, value, constant)
    }

    /// Whether `value` lies outside `bounds`, unless its range says that it cannot.
    pub(super) fn outside(&mut self, value: &Value, bounds: Range) -> Option<Operand> {
        let range = value.range();
        let below =
            (range.lo < bounds.lo).then(|| self.compare_to(Comparison::Less, value, bounds.lo));
        let above =
            (range.hi > bounds.hi).then(|| self.compare_to(Comparison::Greater, value, bounds.hi));
        self.spec.any([below, above])
    }

    /// Whether `value` lies in `bounds`. Both ends are always tested, so that the spec does not
    /// change with how two columns' ranges happen to overlap.
    pub(super) fn inside(&mut self, value: &Value, bounds: Range) -> Operand {
        if let Some(operands) = self.with_narrow_bounds(value, bounds) {
            return self.compute(Opcode::Between, &operands);
        }
        let [lo, hi] = [bounds.lo, bounds.hi]
            .map(|end| Value::integer(self.integer("end", Class::Wide, end), Range::FULL));
        let from_lo = self.compare_integers(Comparison::GreaterOrEqual, value, &lo);
        let up_to_hi = self.compare_integers(Comparison::LessOrEqual, value, &hi);
        self.spec.and(from_lo, up_to_hi)
    }

    /// `value` and the ends of `bounds` as operands of one type, unless that needs 128 bits.
    pub(super) fn with_narrow_bounds(
        &mut self,
        value: &Value,
        bounds: Range,
    ) -> Option<[Operand; 3]> {
        let class =
            Some(value.class().max(Class::of(bounds))).filter(|class| *class != Class::Wide)?;
        let (lo, hi) = (self.integer("lo", class, bounds.lo), self.integer("hi", class, bounds.hi));
        Some([self.as_class(value, class), lo, hi])
    }
}
