//! The terms in which [operations](super::operations) are defined.

use super::{Operand, Source, Type};

/// One operation, from which both back ends make their code.
#[derive(Debug)]
pub struct Definition {
    pub kind: Kind,
    pub library: Option<Library>,
    pub operands: &'static [Takes],
    pub result: Option<Takes>,
    /// An expression of OpenCL C, in which `{0}` is the first operand. Each operand has the type that the
    /// operation takes, and the expression's value is converted to that of the result.
    pub code: &'static str,
}

/// What may be done with an operation: whether it can be shared or dropped, and for which rows it can run.
///
/// The interpreter has code for all the rows of a work-item at once for the first three kinds. Their
/// operands and results have at most 64 bits, and those operands that differ between rows come first.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// It is short, has no effect, and is safe whatever its operands are.
    Total,
    /// It reads an input at the place that its first operand gives. Place zero is always safe.
    Read,
    /// It is short, and writes memory.
    Write,
    /// It has no effect, but is long or is safe only for the rows that reach it.
    Partial,
    /// It writes memory, or reads what others are writing.
    Effect,
}

impl Kind {
    pub fn is_pure(self) -> bool {
        matches!(self, Self::Total | Self::Read | Self::Partial)
    }
}

/// What an operation takes as one of its operands, or gives.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Takes {
    /// A value that may differ between rows. Without a type, it has that of the instruction's first such
    /// operand, which has at most 64 bits.
    Varying(Option<Type>),
    /// The same, but it is a parameter or a constant.
    Uniform(Option<Type>),
    /// A buffer or a table, which it reads as an array of this C type.
    Reads(&'static str),
    /// An output, which it writes as an array of this C type.
    Writes(&'static str),
}

impl Definition {
    /// The type that the untyped operands and result have, in an instruction with operands of these types.
    pub fn open_type(&self, types: impl IntoIterator<Item = Type>) -> Option<Type> {
        let is_open = |takes: &Takes| matches!(takes, Takes::Varying(None) | Takes::Uniform(None));
        self.operands.iter().zip(types).find(|(takes, _)| is_open(takes)).map(|(_, ty)| ty)
    }

    /// Whether an instruction may have these operands.
    pub fn accepts(&self, operands: &[Operand]) -> bool {
        let open = self.open_type(operands.iter().map(|operand| operand.ty));
        let accepts = |(takes, operand): (&Takes, &Operand)| {
            let is_uniform = matches!(operand.source, Source::Constant(_) | Source::Parameter(_));
            let has_type = takes.value_type(open).is_some_and(|ty| operand.ty.can_be_read_as(ty));
            match takes {
                Takes::Varying(_) => has_type,
                Takes::Uniform(_) => has_type && is_uniform,
                Takes::Reads(_) => matches!(operand.ty, Type::Input | Type::Output | Type::Table),
                Takes::Writes(_) => operand.ty == Type::Output,
            }
        };
        !matches!(open, Some(Type::Wide | Type::Text))
            && operands.len() == self.operands.len()
            && self.operands.iter().zip(operands).all(accepts)
    }
}

impl Takes {
    /// The type of a value, where `open` is the instruction's [open type](Definition::open_type).
    pub fn value_type(self, open: Option<Type>) -> Option<Type> {
        match self {
            Self::Varying(ty) | Self::Uniform(ty) => ty.or(open),
            Self::Reads(_) | Self::Writes(_) => None,
        }
    }
}

/// A file of `crate::library`, whose functions an operation calls. Each comes after those that it needs.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Library {
    Scanned,
    Fault,
    Wide,
    Float,
    Math,
    Date,
    Hash,
    Sets,
    Text,
    Characters,
    Made,
    TextFunctions,
    Conversions,
    ParseFloat,
    WriteFloat,
    Recase,
    Frames,
    Regex,
    Search,
    Json,
    EditDistance,
    Md5,
    Capitalize,
    Cycle,
    Split,
    Runs,
    Aggregate,
    FloatSum,
}

impl Library {
    /// Whether its functions are so long that only the full interpreter has them.
    pub fn is_long(self) -> bool {
        use Library::*;
        matches!(self, WriteFloat | Search | Json | EditDistance | Md5 | Capitalize | Cycle)
    }
}
