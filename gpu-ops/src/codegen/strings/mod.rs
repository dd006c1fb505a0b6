//! String functions: on the host, once per entry, for a dictionary; on the device for text.

mod conversions;
mod edit_distance;
mod frames;
mod json;
mod made;
mod recase;
mod search;
mod spell;

use arrow::array::{AsArray, LargeStringArray};
use arrow::compute::like;
use arrow::datatypes::DataType;

pub(super) use made::NewStrings;
pub use recase::RECASE_PROGRAM;

use super::{Class, Translator, Value};
use crate::column::text::{LENGTH_BITS, substring};
use crate::column::{Dictionary, Domain, Range};
use crate::device::Buffer;
use crate::error::invalid;
use crate::expr::{Automaton, Yields};
use crate::spec::{Opcode, Operand, Type};
use crate::{Result, TextFunction};

/// The tokens of a compiled LIKE pattern that are not bytes, as in `text.cl`.
const ANY_CHARACTER: u16 = 256;
const ANY_TEXT: u16 = 257;
const END: u16 = 258;

impl Translator<'_> {
    /// A string's bytes.
    pub fn text(&mut self, value: &Value) -> Result<Operand> {
        let operands = match &value.domain {
            Domain::Text(heap) => [value.operand, self.heap(heap)],
            Domain::Codes(dictionary) if let Some(bytes) = dictionary.constant() => {
                [self.count("length", bytes.len()), self.table(bytes)]
            }
            Domain::Codes(_) => return self.as_span(value).and_then(|span| self.text(&span)),
            Domain::Integer(_) | Domain::Float => {
                return Err(invalid!("a number is used as a string"));
            }
        };
        Ok(self.compute(Opcode::TextAt, &operands))
    }

    fn heap(&mut self, heap: &Buffer) -> Operand {
        let is_made = self.new_strings.has(&Domain::Text(heap.clone()));
        if is_made { self.output("made", heap) } else { self.input("heap", heap) }
    }

    pub(super) fn like(&mut self, value: &Value, pattern: &str) -> Result<Value> {
        let Domain::Codes(dictionary) = &value.domain else {
            let operands = [self.text(value)?, self.table(&compile_pattern(pattern))];
            return Ok(Value::boolean(self.compute(Opcode::MatchesTokens, &operands)));
        };
        let entries = dictionary.entries(&DataType::LargeUtf8)?;
        let matches = like(&entries, &LargeStringArray::new_scalar(pattern))?;
        let matches = Vec::from_iter(matches.values().iter().map(u8::from));
        Ok(Value::boolean(self.entry_of(&matches, value.operand, Type::Bool)))
    }

    pub(super) fn regex(&mut self, value: &Value, automaton: &Automaton) -> Result<Value> {
        let operands = [self.text(value)?, self.table(automaton.table())];
        Ok(Value::boolean(self.compute(Opcode::MatchesAutomaton, &operands)))
    }

    pub(super) fn text_function(
        &mut self,
        function: TextFunction,
        values: &[Value],
    ) -> Result<Value> {
        let ((_, strings, _, yields), opcode) = (function.definition(), function.opcode());
        let whole =
            if yields == Yields::Part { self.as_span(&values[0])? } else { values[0].clone() };
        let mut operands = vec![self.text(&whole)?];
        for (position, value) in values.iter().enumerate().skip(1) {
            operands.push(if position < strings {
                self.text(value)?
            } else {
                self.as_class(value, Class::Long)
            });
        }
        Ok(match yields {
            Yields::Boolean => Value::boolean(self.compute(opcode, &operands)),
            Yields::Count => Value::integer(
                self.compute(opcode, &operands),
                Range::unsigned(LENGTH_BITS as u32 + 1),
            ),
            Yields::Part => {
                let part = self.compute(opcode, &operands);
                let span = self.compute(Opcode::SpanOfPart, &[part, operands[0], whole.operand]);
                Value::new(span, whole.domain)
            }
            Yields::New => {
                let valid = self.all_valid(values);
                self.make(valid, opcode, &operands)?
            }
        })
    }

    pub(super) fn substring(&mut self, value: &Value, skip: u32, take: u32) -> Result<Value> {
        let Domain::Text(_) = value.domain else {
            return self.for_each_entry(value, |entry| substring(entry, skip, take).to_owned());
        };
        let text = self.text(value)?;
        let (skip, take) = (self.count("skip", skip as usize), self.count("take", take as usize));
        let span = self.compute(Opcode::SubstringSpan, &[text, value.operand, skip, take]);
        Ok(Value::new(span, value.domain.clone()))
    }

    pub(super) fn byte_length(&mut self, value: &Value) -> Result<Value> {
        let span = self.as_span(value)?.operand;
        Ok(Value::integer(
            self.compute(Opcode::SpanLength, &[span]),
            Range::unsigned(LENGTH_BITS as u32),
        ))
    }

    /// The string that `function` makes of a dictionary's.
    pub(super) fn for_each_entry(
        &mut self,
        value: &Value,
        function: impl Fn(&str) -> String,
    ) -> Result<Value> {
        let Domain::Codes(dictionary) = &value.domain else {
            return Err(invalid!("a number is used as a string"));
        };
        let entries = dictionary.entries(&DataType::LargeUtf8)?;
        let entries = entries.as_string::<i64>().iter().map(Option::unwrap_or_default);
        Ok(self.coded(&Vec::from_iter(entries.map(function)), value.operand))
    }

    /// The one of `strings` at `place`, as a code of their dictionary.
    fn coded(&mut self, strings: &[String], place: Operand) -> Value {
        let dictionary = Dictionary::new(strings.iter().map(String::as_bytes));
        let codes = dictionary.codes_of(strings.iter().map(String::as_bytes));
        Value::new(self.entry_of(&codes, place, Type::Int), Domain::Codes(dictionary))
    }

    /// The same string, as a span of a heap.
    pub fn as_span(&mut self, value: &Value) -> Result<Value> {
        let Domain::Codes(dictionary) = &value.domain else { return Ok(value.clone()) };
        let (heap, spans) = dictionary.on_device(self.job)?;
        let spans = self.input("spans", spans);
        let span = self.compute(Opcode::Load8, &[value.operand, Class::Long.constant(0), spans]);
        Ok(Value::new(span, Domain::Text(heap.clone())).with_valid(value.valid))
    }
}

/// The set that `characters.cl` describes. Being in it changes only at `candidates`, which ascend.
pub fn character_set(
    contains: impl Fn(char) -> bool,
    candidates: impl Iterator<Item = char>,
) -> Vec<u32> {
    let (mut set, mut is_inside) = (vec![0; 5], false);
    for ascii in (0..128_u8).filter(|&ascii| contains(ascii.into())) {
        set[usize::from(ascii / 32)] |= 1 << (ascii % 32);
    }
    for character in candidates {
        if contains(character) != is_inside {
            set.push(character.into());
            is_inside = !is_inside;
        }
    }
    set[4] = set.len() as u32 - 5;
    set
}

fn compile_pattern(pattern: &str) -> Vec<u16> {
    let mut bytes = pattern.bytes();
    let mut tokens = Vec::new();
    while let Some(byte) = bytes.next() {
        match byte {
            b'%' if tokens.last() == Some(&ANY_TEXT) => {}
            b'%' => tokens.push(ANY_TEXT),
            b'_' => tokens.push(ANY_CHARACTER),
            b'\\' => tokens.push(bytes.next().unwrap_or(b'\\').into()),
            _ => tokens.push(byte.into()),
        }
    }
    tokens.push(END);
    tokens
}
