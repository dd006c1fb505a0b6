//! Values inside a kernel.

use super::Translator;
use crate::column::{Domain, Range};
use crate::spec::{Opcode, Operand, Type};

/// The type that holds an integer: the narrowest that its range fits, whatever its Arrow type.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Class {
    Int,
    Long,
    Wide,
}

impl Class {
    pub fn of(range: Range) -> Self {
        if range.within(Range::signed(32)) {
            Self::Int
        } else if range.within(Range::signed(64)) {
            Self::Long
        } else {
            Self::Wide
        }
    }

    pub fn ty(self) -> Type {
        match self {
            Self::Int => Type::Int,
            Self::Long => Type::Long,
            Self::Wide => Type::Wide,
        }
    }

    pub fn constant(self, value: i64) -> Operand {
        Operand::constant(self.ty(), value)
    }
}

/// The type of a value in this domain.
pub fn type_of(domain: &Domain) -> Type {
    match domain {
        Domain::Integer(range) => Class::of(*range).ty(),
        Domain::Codes(_) => Type::Int,
        Domain::Float => Type::Double,
        Domain::Text(_) => Type::Long,
    }
}

/// One row's value of an expression.
#[derive(Debug, Clone)]
pub struct Value {
    /// The number, the code or the span.
    pub operand: Operand,
    /// Whether it is not NULL, unless it never is.
    pub valid: Option<Operand>,
    pub domain: Domain,
}

impl Value {
    pub fn new(operand: Operand, domain: Domain) -> Self {
        Self { operand, valid: None, domain }
    }

    pub fn integer(operand: Operand, range: Range) -> Self {
        Self::new(operand, Domain::Integer(range))
    }

    pub fn boolean(operand: Operand) -> Self {
        Self::integer(operand, Range::BOOLEAN)
    }

    pub fn float(operand: Operand) -> Self {
        Self::new(operand, Domain::Float)
    }

    /// A number that is part of the kernel's structure.
    pub fn constant(value: i32) -> Self {
        Self::integer(Operand::int(value), Range::single(value.into()))
    }

    pub fn with_valid(self, valid: Option<Operand>) -> Self {
        Self { valid, ..self }
    }

    /// The bounds of an integer or a code.
    pub fn range(&self) -> Range {
        self.domain.range().unwrap_or(Range::signed(64))
    }

    pub fn class(&self) -> Class {
        Class::of(self.range())
    }

    pub fn is_always_null(&self) -> bool {
        self.valid == Some(Operand::FALSE)
    }

    pub fn is_valid(&self) -> Operand {
        self.valid.unwrap_or(Operand::TRUE)
    }
}

impl Translator<'_> {
    /// An integer as one of `class`. From 128 bits the low 64 are kept. Otherwise the result must go unused
    /// unless the class holds it.
    pub fn convert(&mut self, integer: Operand, class: Class) -> Operand {
        match (integer.ty == Type::Wide, class == Class::Wide) {
            (false, true) => self.compute(Opcode::Widen, &[integer]),
            (true, false) => self.compute(Opcode::LowHalf, &[integer]).read_as(class.ty()),
            _ => integer.read_as(class.ty()),
        }
    }

    pub fn as_class(&mut self, value: &Value, class: Class) -> Operand {
        self.convert(value.operand, class)
    }

    /// `value` with the type that the values of `domain` have.
    pub(super) fn in_domain(&mut self, value: &Value, domain: &Domain) -> Operand {
        match domain {
            Domain::Integer(range) => self.as_class(value, Class::of(*range)),
            _ => value.operand.read_as(type_of(domain)),
        }
    }

    /// The integer in `range` that has these 64 `bits`. They are unsigned if the range needs that.
    pub(super) fn plain_value(&mut self, bits: Operand, range: Range) -> Value {
        let is_wide = Class::of(range) == Class::Wide;
        Value::integer(
            if is_wide { self.compute(Opcode::WidenUnsigned, &[bits]) } else { bits },
            range,
        )
    }

    /// Whether `condition` holds and `value` is not NULL.
    pub fn valid_and(&mut self, value: &Value, condition: Operand) -> Operand {
        self.spec.and(value.is_valid(), condition)
    }

    pub fn is_true(&mut self, value: &Value) -> Operand {
        self.valid_and(value, value.operand)
    }

    /// Whether none of `values` is NULL, unless none can be.
    pub fn all_valid<'v>(
        &mut self,
        values: impl IntoIterator<Item = &'v Value>,
    ) -> Option<Operand> {
        self.spec.all(values.into_iter().filter_map(|value| value.valid))
    }
}
