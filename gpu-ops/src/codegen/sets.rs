//! Long IN lists: a binary search of constants that the host has sorted.

use super::{Class, Generator, Value, WIDE_CL};
use crate::Result;
use crate::column::{Dictionary, Domain};
use crate::device::source_file;
use crate::expr::Literal;

impl Generator<'_> {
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
        let code = match &value.domain {
            Domain::Codes(dictionary) => {
                let listed = strings();
                let found = dictionary.iter().map(|entry| listed.locate(entry).len() as u8);
                format!("{}[{}]", self.table("uchar", &Vec::from_iter(found)), value.code)
            }
            Domain::Text(_) => {
                let (listed, text) = (strings(), self.text(value)?);
                let heap = self.table("uchar", &Vec::from_iter(listed.iter()).concat());
                let (spans, count) =
                    (self.table("ulong", &listed.spans(0)?), self.count("count", listed.len()));
                format!("text_among({text}, {heap}, {spans}, {count})")
            }
            Domain::Float => self.search(&format!("WIDE(float_key({}))", value.code), numbers),
            Domain::Integer(_) => self.search(&value.as_class(Class::Wide), numbers),
        };
        Ok(Value::boolean(self.define("bool", "v", code)))
    }

    fn search(&mut self, wanted: &str, numbers: impl Iterator<Item = i128>) -> String {
        self.include(WIDE_CL);
        self.include(source_file!("sets.cl"));
        let mut numbers = Vec::from_iter(numbers);
        numbers.sort_unstable();
        let (table, count) = (self.table("wide", &numbers), self.count("count", numbers.len()));
        format!("wide_among({wanted}, {table}, {count})")
    }
}

/// As in `float.cl`.
fn float_key(bits: u64) -> i64 {
    match bits << 1 {
        0 => 0,
        _ => (bits ^ ((bits as i64 >> 63) as u64 >> 1)) as i64,
    }
}
