//! String functions: on the host, once per entry, for a dictionary; on the device for text.

mod conversions;
mod made;
mod recase;

use arrow::array::{AsArray, LargeStringArray};
use arrow::compute::like;
use arrow::datatypes::DataType;

use super::{Class, Generator, Value};
use crate::column::text::{LENGTH_BITS, substring};
use crate::column::{Dictionary, Domain, Range};
use crate::device::{SourceFile, source_file};
use crate::error::invalid;
use crate::expr::{Automaton, Yields, list};
use crate::{Result, TextFunction};

pub const CHARACTERS_CL: &SourceFile = source_file!("characters.cl");
const TEXT_CL: &SourceFile = source_file!("text.cl");

/// The tokens of a compiled LIKE pattern that are not bytes, as in `text.cl`.
const ANY_CHARACTER: u16 = 256;
const ANY_TEXT: u16 = 257;
const END: u16 = 258;

impl Generator<'_> {
    /// The code for a string's bytes, as a `text`.
    pub fn text(&mut self, value: &Value) -> Result<String> {
        self.include(TEXT_CL);
        Ok(match &value.domain {
            Domain::Text(_) if self.is_made(&value.domain) => {
                format!("text_at(made, {})", value.code)
            }
            Domain::Text(heap) => {
                format!("text_at({}, {})", self.input("heap", "uchar", heap), value.code)
            }
            Domain::Codes(dictionary) if let Some(bytes) = dictionary.constant() => {
                format!(
                    "text_at({}, {})",
                    self.table("uchar", bytes),
                    self.count("length", bytes.len())
                )
            }
            Domain::Codes(dictionary) => {
                let (heap, spans) = dictionary.on_device(self.job)?;
                let (heap, spans) =
                    (self.input("heap", "uchar", heap), self.input("spans", "ulong", spans));
                format!("text_at({heap}, {spans}[{}])", value.code)
            }
            Domain::Integer(_) | Domain::Float => {
                return Err(invalid!("a number is used as a string"));
            }
        })
    }

    pub(super) fn like(&mut self, value: &Value, pattern: &str) -> Result<Value> {
        let code = match &value.domain {
            Domain::Codes(dictionary) => {
                let matches = like(
                    &dictionary.entries(&DataType::LargeUtf8)?,
                    &LargeStringArray::new_scalar(pattern),
                )?;
                let matches: Vec<_> = matches.values().iter().map(u8::from).collect();
                format!("{}[{}]", self.table("uchar", &matches), value.code)
            }
            _ => format!(
                "text_like({}, {})",
                self.text(value)?,
                self.table("ushort", &compile_pattern(pattern))
            ),
        };
        Ok(Value::boolean(self.define("bool", "v", code)))
    }

    pub(super) fn regex(&mut self, value: &Value, automaton: &Automaton) -> Result<Value> {
        let text = self.text(value)?;
        self.include(source_file!("regex.cl"));
        let code = format!("text_matches({text}, {})", self.table("uint", automaton.table()));
        Ok(Value::boolean(self.define("bool", "v", code)))
    }

    pub(super) fn text_function(
        &mut self,
        function: TextFunction,
        operands: &[Value],
    ) -> Result<Value> {
        let (name, strings, _, yields) = function.definition();
        let whole =
            if yields == Yields::Part { self.as_span(&operands[0])? } else { operands[0].clone() };
        let mut arguments = vec![self.named_text(&whole)?];
        for (position, operand) in operands.iter().enumerate().skip(1) {
            let is_string = position < strings;
            arguments.push(if is_string {
                self.named_text(operand)?
            } else {
                operand.as_class(Class::Long)
            });
        }
        self.include_text_functions();
        let call = format!("text_{name}({})", list(&arguments));
        Ok(match yields {
            Yields::Boolean => Value::boolean(self.define("bool", "v", call)),
            Yields::Count => self.plain_value(&call, Range::unsigned(LENGTH_BITS as u32 + 1)),
            Yields::Part => {
                let span = format!("span_of_part({call}, {}, {})", arguments[0], whole.code);
                Value { code: self.define("ulong", "v", span), valid: None, domain: whole.domain }
            }
            Yields::New => {
                let valid = Value::all_valid(operands);
                self.make(valid, |out| format!("text_{name}({out}, {})", list(&arguments)))?
            }
        })
    }

    fn named_text(&mut self, value: &Value) -> Result<String> {
        let text = self.text(value)?;
        Ok(self.define("text", "string", text))
    }

    fn include_text_functions(&mut self) {
        for file in [TEXT_CL, CHARACTERS_CL, source_file!("text_functions.cl")] {
            self.include(file);
        }
    }

    pub(super) fn substring(&mut self, value: &Value, skip: u32, take: u32) -> Result<Value> {
        let Domain::Text(_) = value.domain else {
            return self.for_each_entry(value, |entry| substring(entry, skip, take).to_owned());
        };
        let text = self.text(value)?;
        let (skip, take) = (self.count("skip", skip as usize), self.count("take", take as usize));
        let span = format!("text_substring({text}, SPAN_START({}), {skip}, {take})", value.code);
        Ok(Value {
            code: self.define("ulong", "v", span),
            valid: None,
            domain: value.domain.clone(),
        })
    }

    pub(super) fn byte_length(&mut self, value: &Value) -> Result<Value> {
        let span = self.as_span(value)?.code;
        Ok(self.plain_value(&format!("SPAN_LENGTH({span})"), Range::unsigned(LENGTH_BITS as u32)))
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
        let results: Vec<_> = entries.map(function).collect();
        let new = Dictionary::new(results.iter().map(String::as_bytes));
        let codes = self.table("ulong", &new.codes_of(results.iter().map(String::as_bytes)));
        let code = self.define("int", "v", format!("{codes}[{}]", value.code));
        Ok(Value { code, valid: None, domain: Domain::Codes(new) })
    }

    /// The same string, as a span of a heap.
    pub fn as_span(&mut self, value: &Value) -> Result<Value> {
        let Domain::Codes(dictionary) = &value.domain else { return Ok(value.clone()) };
        let (heap, spans) = dictionary.on_device(self.job)?;
        let spans = self.input("spans", "ulong", spans);
        let code = self.define("ulong", "v", format!("{spans}[{}]", value.code));
        Ok(Value { code, valid: value.valid.clone(), domain: Domain::Text(heap.clone()) })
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
