//! Comparisons in every domain.

use std::sync::Arc;

use super::arithmetic::any_of;
use super::{Class, Generator, Value};
use crate::column::{Dictionary, Domain, Range};
use crate::{Comparison, Result};

impl Generator<'_> {
    /// The code for `a op b`, with no regard to NULLs.
    pub fn compare(&mut self, op: Comparison, a: &Value, b: &Value) -> Result<String> {
        let symbol = op.c_symbol();
        Ok(match (&a.domain, &b.domain) {
            (Domain::Integer(_), _) => self.compare_integers(op, a, b),
            (Domain::Float, _) => format!("(float_key({}) {symbol} float_key({}))", a.code, b.code),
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
                let (a, b) = (self.text(a)?, self.text(b)?);
                match op {
                    Comparison::Equal => format!("text_equal({a}, {b})"),
                    Comparison::NotEqual => format!("(!text_equal({a}, {b}))"),
                    _ => format!("(text_compare({a}, {b}) {symbol} 0)"),
                }
            }
        })
    }

    /// The same, with -0.0 below 0.0.
    pub fn compare_totally(&mut self, op: Comparison, a: &Value, b: &Value) -> Result<String> {
        let Domain::Float = a.domain else { return self.compare(op, a, b) };
        Ok(format!("(float_order({}) {} float_order({}))", a.code, op.c_symbol(), b.code))
    }

    /// The dictionary is sorted, so the host can turn a test of text into a test of the code.
    fn compare_code(
        &mut self,
        op: Comparison,
        value: &Value,
        dictionary: &Dictionary,
        text: &[u8],
    ) -> String {
        let equal = dictionary.locate(text);
        let (op, code) = match op {
            Comparison::Equal | Comparison::NotEqual if equal.is_empty() => (op, dictionary.len()),
            Comparison::LessOrEqual => (Comparison::Less, equal.end),
            Comparison::Greater => (Comparison::GreaterOrEqual, equal.end),
            _ => (op, equal.start),
        };
        self.compare_to(op, value, code as i128)
    }

    fn compare_integers(&mut self, op: Comparison, a: &Value, b: &Value) -> String {
        let class = a.class().max(b.class());
        format!("({})", self.operate(class, op.c_symbol(), &a.as_class(class), &b.as_class(class)))
    }

    pub(super) fn compare_to(&mut self, op: Comparison, value: &Value, constant: i128) -> String {
        let constant = self.integer_value(constant);
        self.compare_integers(op, value, &constant)
    }

    pub(super) fn equals(&mut self, value: &Value, constant: i128) -> String {
        self.compare_to(Comparison::Equal, value, constant)
    }

    /// Whether `value` lies outside `bounds`, unless its range says that it cannot.
    pub(super) fn outside(&mut self, value: &Value, bounds: Range) -> Option<String> {
        let range = value.range();
        let below =
            (range.lo < bounds.lo).then(|| self.compare_to(Comparison::Less, value, bounds.lo));
        let above =
            (range.hi > bounds.hi).then(|| self.compare_to(Comparison::Greater, value, bounds.hi));
        any_of([below, above])
    }

    /// Whether `value` lies in `bounds`. Both ends are always tested, so that the source does not
    /// change with how two columns' ranges happen to overlap.
    pub(super) fn inside(&mut self, value: &Value, bounds: Range) -> String {
        let class = value.class().max(Class::of(bounds));
        let code = value.as_class(class);
        let (lo, hi) = (self.integer("lo", class, bounds.lo), self.integer("hi", class, bounds.hi));
        format!(
            "{} && {}",
            self.operate(class, ">=", &code, &lo),
            self.operate(class, "<=", &code, &hi)
        )
    }
}
