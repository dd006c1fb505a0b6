//! Strings that a kernel makes. It measures each one, takes that much of a heap that all its rows
//! share, and writes it there.

use std::cell::Cell;

use crate::codegen::{Class, Translator, Value};
use crate::column::Domain;
use crate::device::Buffer;
use crate::error::unsupported;
use crate::spec::{Builder, Exit, Opcode, Operand};
use crate::{Error, Job, Result};

/// As in `made.cl`.
const UNIT_BYTES: usize = 8;
const TOO_LONG: u32 = 2;
const NO_SPACE: i64 = -1;

/// Where a kernel's new strings go.
#[derive(Default)]
pub struct NewStrings<'a> {
    bytes: usize,
    /// Set if the heap was too small.
    ran_out: Option<&'a Cell<bool>>,
    /// It is allocated for the first string.
    heap: Option<Heap>,
}

#[derive(Clone)]
struct Heap {
    bytes: Buffer,
    /// The record that `made.cl` describes.
    record: Buffer,
}

impl<'a> NewStrings<'a> {
    pub fn new(bytes: usize, ran_out: &'a Cell<bool>) -> Self {
        Self { bytes, ran_out: Some(ran_out), heap: None }
    }

    /// Whether these are strings of this kernel's making.
    pub fn has(&self, domain: &Domain) -> bool {
        matches!((domain, &self.heap), (Domain::Text(bytes), Some(heap)) if bytes.same_as(&heap.bytes))
    }

    fn heap(&mut self, job: &Job) -> Result<Heap> {
        if let Some(heap) = &self.heap {
            return Ok(heap.clone());
        }
        // A change of case reads the gaps between strings too.
        let bytes = job.filled(self.bytes, 1, 0)?;
        let record = job.upload(&[0, 0, (self.bytes / UNIT_BYTES) as u32])?;
        Ok(self.heap.insert(Heap { bytes, record }).clone())
    }

    /// Fails if a string of the kernel that has run found no space.
    pub fn check(&self, job: &Job) -> Result<()> {
        let Some(heap) = &self.heap else { return Ok(()) };
        match job.read(&heap.record)? {
            0_u32 => Ok(()),
            TOO_LONG => Err(unsupported!("a string is over the limit of 256 MiB")),
            _ => {
                self.ran_out.inspect(|ran_out| ran_out.set(true));
                Err(Error::OutOfMemory(format!("new strings take over {} bytes", self.bytes)))
            }
        }
    }
}

impl Translator<'_> {
    /// The string that `opcode` makes of `operands`. It is empty unless `valid`.
    pub(super) fn make(
        &mut self,
        valid: Option<Operand>,
        opcode: Opcode,
        operands: &[Operand],
    ) -> Result<Value> {
        self.make_with(valid, |spec, space| spec.compute(opcode, &[&space, operands].concat()))
    }

    /// `write` is given the heap and a span. It writes the string there, unless the span is zero, and gives
    /// the string's length.
    fn make_with(
        &mut self,
        valid: Option<Operand>,
        write: impl Fn(&mut Builder, [Operand; 2]) -> Operand,
    ) -> Result<Value> {
        let heap = self.new_strings.heap(self.job)?;
        let (bytes, empty) = (self.output("made", &heap.bytes), Class::Long.constant(0));
        let span = self.guarded(valid, empty, |this| {
            let length = write(&mut this.spec, [bytes, empty]);
            let space @ [_, span] = this.take_space(length)?;
            write(&mut this.spec, space);
            Ok(span)
        })?;
        Ok(Value::new(span, Domain::Text(heap.bytes)))
    }

    /// The heap, and a span of `length` bytes that are now this row's.
    pub(super) fn take_space(&mut self, length: Operand) -> Result<[Operand; 2]> {
        let heap = self.new_strings.heap(self.job)?;
        let record = self.output("made_record", &heap.record);
        let span = self.compute(Opcode::TakeSpace, &[length, record]);
        let is_full = self.compute(Opcode::Equal, &[span, Class::Long.constant(NO_SPACE)]);
        self.spec.leave_if(is_full, Exit::Fail);
        Ok([self.output("made", &heap.bytes), span])
    }

    /// A string of `length` bytes that are still to be written.
    pub(super) fn new_string(&mut self, length: Operand) -> Result<Value> {
        let [_, span] = self.take_space(length)?;
        Ok(Value::new(span, Domain::Text(self.new_strings.heap(self.job)?.bytes)))
    }

    /// The same string in this kernel's own heap.
    pub(in crate::codegen) fn as_made(&mut self, value: &Value) -> Result<Value> {
        if self.new_strings.has(&value.domain) {
            return Ok(value.clone());
        }
        let text = self.text(value)?;
        self.make(value.valid, Opcode::CopyText, &[text])
    }

    /// Those of `items` that are not NULL, with `separator` between them.
    pub(in crate::codegen) fn join(&mut self, separator: &Value, items: &[Value]) -> Result<Value> {
        let between = self.text(separator)?;
        let texts = items.iter().map(|item| self.text(item)).collect::<Result<Vec<_>>>()?;
        let joined = self.make_with(separator.valid, |spec, [heap, span]| {
            let end = spec.variable("end", Class::Long.constant(-1));
            for (item, &text) in items.iter().zip(&texts) {
                spec.open_if(item.is_valid());
                let next = spec.compute(Opcode::TextJoin, &[heap, span, end, between, text]);
                spec.set(end, next);
                spec.close();
            }
            spec.compute(Opcode::Greatest, &[end, Operand::ZERO])
        })?;
        Ok(joined.with_valid(separator.valid))
    }
}
