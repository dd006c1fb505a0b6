//! Strings that a kernel makes. It measures each one, takes that much of a heap that all its rows
//! share, and writes it there.

use crate::codegen::{Generator, Value};
use crate::column::Domain;
use crate::device::{Buffer, source_file};
use crate::error::unsupported;
use crate::{Error, Result};

/// As in `made.cl`.
const UNIT_BYTES: usize = 8;
const TOO_LONG: u32 = 2;

impl Generator<'_> {
    /// Whether these are strings of this kernel's making.
    pub(in crate::codegen) fn is_made(&self, domain: &Domain) -> bool {
        matches!((domain, &self.made), (Domain::Text(heap), Some(made)) if heap.same_as(made))
    }

    /// A new string, which is empty unless `valid`. `write` gives the code that writes it to the
    /// pointer that it is given, or only measures it if that is 0, and whose value is its length.
    pub(super) fn make(
        &mut self,
        valid: Option<String>,
        write: impl Fn(&str) -> String,
    ) -> Result<Value> {
        self.include(source_file!("made.cl"));
        let heap = match &self.made {
            Some(heap) => heap.clone(),
            // A change of case reads the gaps between strings too.
            None => self.made.insert(self.job.filled(self.made_bytes, 1, 0)?).clone(),
        };
        let length =
            valid.map_or_else(|| write("0"), |valid| format!("{valid} ? {} : 0", write("0")));
        let span = self.define("ulong", "v", format!("take_space(made_record, {length})"));
        self.line(format!("if ({span} == NO_SPACE) goto failed;"));
        self.line(format!("if ({span}) {};", write(&format!("made + SPAN_START({span})"))));
        Ok(Value { code: span, valid: None, domain: Domain::Text(heap) })
    }

    /// The same string in this kernel's own heap.
    pub(in crate::codegen) fn as_made(&mut self, value: &Value) -> Result<Value> {
        if self.is_made(&value.domain) {
            return Ok(value.clone());
        }
        let string = self.named_text(value)?;
        self.include_text_functions();
        self.make(value.valid.clone(), |out| format!("put_text({out}, 0, {string})"))
    }

    /// Those of `items` that are not NULL, with `separator` between them.
    pub(in crate::codegen) fn join(&mut self, separator: &Value, items: &[Value]) -> Result<Value> {
        let (between, array) = (self.named_text(separator)?, self.name("items"));
        self.line(format!("text {array}[{}];", items.len().max(1)));
        for (position, item) in items.iter().enumerate() {
            let string = self.text(item)?;
            self.line(format!("{array}[{position}] = item_if({}, {string});", item.is_valid()));
        }
        self.include_text_functions();
        let count = self.count("count", items.len());
        let write = |out: &str| format!("text_concat_ws({out}, {between}, {array}, {count})");
        Ok(self.make(separator.valid.clone(), write)?.with_valid(separator.valid.clone()))
    }

    /// The record that `made.cl` describes.
    pub(in crate::codegen) fn made_record(&mut self) -> Result<Option<Buffer>> {
        let Some(heap) = &self.made else { return Ok(None) };
        let record = self.job.upload(&[0, 0, (heap.len() / UNIT_BYTES) as u32])?;
        self.parameters.push(("global uchar* made".to_owned(), heap.into()));
        self.parameters.push(("global uint* made_record".to_owned(), (&record).into()));
        Ok(Some(record))
    }

    pub(in crate::codegen) fn check_made(&self, record: &Buffer) -> Result<()> {
        match self.job.read(record)? {
            0_u32 => Ok(()),
            TOO_LONG => Err(unsupported!("a string is over the limit of 256 MiB")),
            _ => {
                self.ran_out.inspect(|ran_out| ran_out.set(true));
                Err(Error::OutOfMemory(format!("new strings take over {} bytes", self.made_bytes)))
            }
        }
    }
}
