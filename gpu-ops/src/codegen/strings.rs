//! String functions: on the host, once per entry, for a dictionary; on the device for text.

use arrow::array::LargeStringArray;
use arrow::compute::like;

use super::{Generator, Value};
use crate::Result;
use crate::column::{Dictionary, Domain};
use crate::device::{SourceFile, source_file};
use crate::error::invalid;

pub(super) const TEXT_CL: &SourceFile = source_file!("text.cl");

/// The tokens of a compiled LIKE pattern that are not bytes, as in `text.cl`.
const ANY_CHARACTER: u16 = 256;
const ANY_TEXT: u16 = 257;
const END: u16 = 258;

impl Generator<'_> {
    /// The code for a string's bytes, as a `text`.
    pub(super) fn text(&mut self, value: &Value) -> Result<String> {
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
        let (code, domain) = match &value.domain {
            Domain::Codes(dictionary) => {
                let parts = || {
                    dictionary.iter().map(|entry| substring(entry, skip as usize, take as usize))
                };
                let new = Dictionary::new(parts());
                let codes = self.table("ulong", &new.codes_of(parts()));
                (self.define("int", "v", format!("{codes}[{}]", value.code)), Domain::Codes(new))
            }
            domain => {
                let text = self.text(value)?;
                let (skip, take) =
                    (self.count("skip", skip as usize), self.count("take", take as usize));
                let span =
                    format!("text_substring({text}, SPAN_START({}), {skip}, {take})", value.code);
                (self.define("ulong", "v", span), domain.clone())
            }
        };
        Ok(Value { code, valid: None, domain })
    }
}

fn substring(text: &str, skip: usize, take: usize) -> &str {
    let after = |text: &str, characters| {
        text.char_indices().nth(characters).map_or(text.len(), |(at, _)| at)
    };
    let rest = &text[after(text, skip)..];
    &rest[..after(rest, take)]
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
