//! Long IN lists: a binary search of constants that the host has sorted.

use super::{Class, Translator, Value};
use crate::Result;
use crate::column::{Dictionary, Domain};
use crate::expr::Literal;
use crate::spec::{Opcode, Operand, Type};

impl Translator<'_> {
    pub(super) fn among(&mut self, value: &Value, items: &[Literal]) -> Result<Value> {
        let strings = || {
            Dictionary::new(items.iter().filter_map(|item| match item {
                Literal::Text(text) => Some(&text[..]),
                _ => None,
            }))
        };
        let numbers = items.iter().filter_map(|item| match *item {
            Literal::Integer(number) => Some(number),
            Literal::Float(bits) => Some(float_key(bits).into()),
            _ => None,
        });
        let is_listed = match &value.domain {
            Domain::Codes(dictionary) => {
                let listed = strings();
                let found = dictionary.iter().map(|entry| listed.locate(entry).len() as u8);
                self.entry_of(&Vec::from_iter(found), value.operand, Type::Bool)
            }
            Domain::Text(_) => {
                let (listed, text) = (strings(), self.text(value)?);
                let heap = self.table(&Vec::from_iter(listed.iter()).concat());
                let (spans, count) =
                    (self.table(&listed.spans(0)?), self.count("count", listed.len()));
                self.compute(Opcode::TextAmong, &[text, count, heap, spans])
            }
            Domain::Float => {
                let key = self.compute(Opcode::FloatKey, &[value.operand]);
                self.search(key, numbers)
            }
            Domain::Integer(_) => self.search(value.operand, numbers),
        };
        Ok(Value::boolean(is_listed))
    }

    fn search(&mut self, wanted: Operand, numbers: impl Iterator<Item = i128>) -> Operand {
        let mut numbers = Vec::from_iter(numbers);
        numbers.sort_unstable();
        let (table, count) = (self.table(&numbers), self.count("count", numbers.len()));
        let wanted = self.convert(wanted, Class::Wide);
        self.compute(Opcode::WideAmong, &[wanted, count, table])
    }
}

/// As in `float.cl`.
fn float_key(bits: u64) -> i64 {
    match bits << 1 {
        0 => 0,
        _ => (bits ^ ((bits as i64 >> 63) as u64 >> 1)) as i64,
    }
}
