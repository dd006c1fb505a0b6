//! [`KernelSpec`]: the path of one row through a pipeline, as typed instructions.
//!
//! A spec is only data, and this module knows nothing of devices. It holds a pipeline's structure and
//! its values' widths. Literals, bases and tables are parameters, so pipelines that differ only in those
//! have equal specs, and no user text enters one but a user's own OpenCL C.

mod builder;
mod operations;
mod signature;
mod simplify;

pub use builder::{Builder, Section};
pub use operations::Opcode;
pub use signature::{Definition, Kind, Library, Takes};

/// The type of an operand.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Type {
    Bool,
    Int,
    Uint,
    Long,
    /// An integer of 128 bits.
    Wide,
    /// A `Double` whose value is known to fit 32 bits.
    Float,
    Double,
    /// The bytes of a string.
    Text,
    /// A buffer that the kernel only reads.
    Input,
    /// A buffer that the kernel writes.
    Output,
    /// A place among the constants that are uploaded with the launch. It is read as an `Input` is.
    Table,
}

impl Type {
    fn can_be_read_as(self, other: Self) -> bool {
        let family = |ty| match ty {
            Self::Bool | Self::Int | Self::Uint => Self::Long,
            Self::Float => Self::Double,
            _ => ty,
        };
        family(self) == family(other)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Source {
    /// A number that is part of the kernel's structure.
    Constant(i64),
    Parameter(usize),
    Register(usize),
    /// The number of the row among those of the launch, counted from 0.
    Position,
    /// `Position`, plus the rows that the launch skips.
    Row,
}

/// A source, read as a type.
///
/// An integer of up to 64 bits may be read as any other such type that holds its value, and a `Float` as a
/// `Double`. That takes no instruction. If the type does not hold the value, the back ends may differ.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Operand {
    pub source: Source,
    pub ty: Type,
}

impl Operand {
    pub const FALSE: Self = Self::constant(Type::Bool, 0);
    pub const TRUE: Self = Self::constant(Type::Bool, 1);
    pub const ZERO: Self = Self::int(0);
    /// As in `prelude.cl`.
    pub const NO_ROW: Self = Self::constant(Type::Uint, u32::MAX as i64);
    pub const POSITION: Self = Self { source: Source::Position, ty: Type::Uint };
    pub const ROW: Self = Self { source: Source::Row, ty: Type::Uint };

    /// The only constant of a float's type is zero.
    pub const fn constant(ty: Type, value: i64) -> Self {
        Self { source: Source::Constant(value), ty }
    }

    pub const fn int(value: i32) -> Self {
        Self::constant(Type::Int, value as i64)
    }

    pub const fn read_as(self, ty: Type) -> Self {
        Self { ty, ..self }
    }

    pub fn register(self) -> Option<usize> {
        match self.source {
            Source::Register(register) => Some(register),
            _ => None,
        }
    }
}

/// Holds for the rows in which the boolean `operand` is as `expected`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Condition {
    pub operand: Operand,
    pub expected: bool,
}

/// Where a row goes when it leaves a block early.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Exit {
    /// To the step of the innermost loop. Outside all loops, the row is dropped.
    Continue,
    /// To the end of the innermost loop.
    Break,
    /// Out of the kernel, because the row has failed. Other rows may then be left undone.
    Fail,
}

/// What an instruction does with its operands.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Action {
    Builtin(Opcode),
    /// Calls the user's function that has this number in the [preamble](KernelSpec::preamble).
    Call(usize),
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Statement {
    /// No other statement assigns the register `result`.
    Instruction {
        action: Action,
        operands: Vec<Operand>,
        result: Option<usize>,
    },
    /// Assigns a register that is a variable. The first such statement declares it.
    Set {
        variable: usize,
        value: Operand,
    },
    If {
        condition: Condition,
        body: Block,
    },
    /// Runs `body` and then `step` for as long as the row does not leave.
    Loop {
        body: Block,
        step: Block,
    },
    Leave {
        exit: Exit,
        condition: Condition,
    },
}

/// A register is in scope from its first assignment to the end of that block.
pub type Block = Vec<Statement>;

/// A parameter or a register. Its name is for those who read the generated source.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Declaration {
    pub name: &'static str,
    pub ty: Type,
}

/// Whose cells a kernel keeps in local memory, as `aggregate.cl` describes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum LocalSlots {
    All,
    Frequent,
}

/// What a kernel does besides running its statements.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct Sink {
    /// Whether it gives each row a byte, which is one if the row reaches the end of its statements.
    pub flags_rows: bool,
    pub local_slots: Option<LocalSlots>,
    /// Whether a compiled work-item gains by taking several neighbouring rows at a time.
    pub takes_neighbours: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct KernelSpec {
    /// The steps and the sink, such as `scan -> filter -> select`.
    pub title: String,
    /// The users' own OpenCL C. Only a compiler can run a spec that has any.
    pub preamble: String,
    pub parameters: Vec<Declaration>,
    pub registers: Vec<Declaration>,
    /// Each work-item runs this once, before any in its group takes a row.
    pub setup: Block,
    pub row: Block,
    /// Each work-item runs this once, after all in its group have finished their rows.
    pub finish: Block,
    pub sink: Sink,
}

impl KernelSpec {
    /// What the preamble calls the user's function that has this number. No variable can hide it.
    pub fn function_name(number: usize) -> String {
        format!("user_function_{number}")
    }

    /// The libraries that its operations call, some of them more than once.
    pub fn libraries(&self) -> impl Iterator<Item = Library> {
        let called = self.statements().filter_map(|statement| match statement {
            Statement::Instruction { action: Action::Builtin(opcode), .. } => {
                opcode.definition().library
            }
            _ => None,
        });
        let mut declarations = self.parameters.iter().chain(&self.registers);
        let has_floats = declarations.any(|known| matches!(known.ty, Type::Float | Type::Double));
        let cells = self.sink.local_slots.map(|_| Library::Aggregate);
        called.chain(has_floats.then_some(Library::Float)).chain(cells)
    }

    /// For each register, how often it is read.
    pub fn readers(&self) -> Vec<usize> {
        let mut readers = vec![0; self.registers.len()];
        self.statements().flat_map(Statement::registers_read).for_each(|read| readers[read] += 1);
        readers
    }

    /// Every statement, however deeply it is nested.
    pub fn statements(&self) -> impl Iterator<Item = &Statement> {
        [&self.setup, &self.row, &self.finish].into_iter().flatten().flat_map(Statement::and_nested)
    }
}

impl Statement {
    /// Itself, and then every statement of its blocks, however deeply that is nested.
    pub fn and_nested(&self) -> impl Iterator<Item = &Self> {
        let (mut next, mut pending) = (Some(self), Vec::new());
        std::iter::from_fn(move || {
            let statement = next.take().or_else(|| pending.pop())?;
            match statement {
                Self::If { body, .. } => pending.extend(body.iter().rev()),
                Self::Loop { body, step } => pending.extend(body.iter().chain(step).rev()),
                _ => {}
            }
            Some(statement)
        })
    }

    /// The registers that it reads itself, without those of its blocks.
    pub fn registers_read(&self) -> impl Iterator<Item = usize> {
        let operands: &[Operand] = match self {
            Self::Instruction { operands, .. } => operands,
            Self::Set { value: operand, .. }
            | Self::If { condition: Condition { operand, .. }, .. }
            | Self::Leave { condition: Condition { operand, .. }, .. } => {
                std::slice::from_ref(operand)
            }
            Self::Loop { .. } => &[],
        };
        operands.iter().filter_map(|operand| operand.register())
    }

    /// Whether it is an instruction that may as well run for rows that do not need it.
    pub fn is_total(&self) -> bool {
        matches!(self, Self::Instruction { action: Action::Builtin(opcode), .. }
            if opcode.definition().kind == Kind::Total)
    }
}
