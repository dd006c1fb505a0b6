//! A spec's parameters, each with its argument.

use super::{Class, Translator};
use crate::backends::Argument;
use crate::device::Buffer;
use crate::spec::{Operand, Source, Type};

impl Translator<'_> {
    fn parameter(&mut self, name: &'static str, ty: Type, argument: Argument) -> Operand {
        self.bindings.arguments.push(argument);
        self.spec.parameter(name, ty)
    }

    /// A buffer that the kernel only reads.
    pub fn input(&mut self, name: &'static str, buffer: &Buffer) -> Operand {
        self.buffer(name, Type::Input, buffer)
    }

    /// A buffer that the kernel writes.
    pub fn output(&mut self, name: &'static str, buffer: &Buffer) -> Operand {
        self.buffer(name, Type::Output, buffer)
    }

    fn buffer(&mut self, name: &'static str, ty: Type, buffer: &Buffer) -> Operand {
        let is_it = |(parameter, argument): (Type, &Argument)| {
            parameter == ty && matches!(argument, Argument::Buffer(known) if known.same_as(buffer))
        };
        let known = self.spec.parameter_types().zip(&self.bindings.arguments).position(is_it);
        match known {
            Some(number) => Operand { source: Source::Parameter(number), ty },
            None => self.parameter(name, ty, Argument::Buffer(buffer.clone())),
        }
    }

    pub(super) fn scalar(&mut self, name: &'static str, ty: Type, bits: i128) -> Operand {
        self.parameter(name, ty, Argument::Scalar(bits))
    }

    pub fn count(&mut self, name: &'static str, count: usize) -> Operand {
        self.scalar(name, Type::Uint, count as i128)
    }

    pub(super) fn integer(&mut self, name: &'static str, class: Class, value: i128) -> Operand {
        self.scalar(name, class.ty(), value)
    }

    pub(super) fn double(&mut self, value: f64) -> Operand {
        self.scalar("p", Type::Double, value.to_bits().into())
    }

    /// A copy of `values` on the device.
    pub(super) fn table<T: bytemuck::Pod>(&mut self, values: &[T]) -> Operand {
        let start = self.bindings.append_constant(bytemuck::cast_slice(values));
        self.scalar("at", Type::Table, start as i128)
    }
}
