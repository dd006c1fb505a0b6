//! String functions: on the host, once per entry, for a dictionary; on the device for text.

use arrow::array::LargeStringArray;
use arrow::compute::like;

use super::{Generator, Value};
use crate::Result;
use crate::column::text::{LENGTH_BITS, substring};
use crate::column::{Dictionary, Domain, Range};
use crate::device::{SourceFile, source_file};
use crate::error::invalid;

pub const CHARACTERS_CL: &SourceFile = source_file!("characters.cl");
pub(super) const TEXT_CL: &SourceFile = source_file!("text.cl");

/// The tokens of a compiled LIKE pattern that are not bytes, as in `text.cl`.
const ANY_CHARACTER: u16 = 256;
const ANY_TEXT: u16 = 257;
const END: u16 = 258;

impl Generator<'_> {
    /// The code for a string's bytes, as a `text`.
    pub fn text(&mut self, value: &Value) -> Result<String> {
        self.include(TEXT_CL);
        Ok(match &value.domain {
            Domain::Text(heap) => {
                format!("text_at({}, {})", self.input("heap", "uchar", heap), value.code)
            }
            Domain::Codes(constant) if constant.len() == 1 => {
                let bytes = constant.entries().value(0).as_bytes();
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
                let matches = like(dictionary.entries(), &LargeStringArray::new_scalar(pattern))?;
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
        let results: Vec<_> = dictionary.iter().map(function).collect();
        let new = Dictionary::new(results.iter().map(String::as_str));
        let codes = self.table("ulong", &new.codes_of(results.iter().map(String::as_str)));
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
