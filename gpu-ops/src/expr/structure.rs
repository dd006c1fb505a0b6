//! Writes expressions, and the plans that hold them, as bytes that are equal when their structure is.

use std::hash::{BuildHasher, Hash, Hasher};
use std::mem::discriminant;

use foldhash::HashMap;

use super::{Case, ColumnId, Expr, Lambda, Op};
use crate::spec::Library;

/// Whether the values of constants are part of a [`Structure`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Constants {
    Ignored,
    Compared,
}

/// The bytes that describe a plan.
///
/// Columns are numbered in the order in which they are first written, so neither their names nor their
/// ids matter. An operation that is used twice is written once, and referred to by number afterwards.
pub struct Structure {
    constants: Constants,
    bytes: Bytes,
    columns: HashMap<ColumnId, usize>,
    variables: HashMap<u64, usize>,
    /// The number of each operation that has been written, by its address.
    operations: HashMap<usize, usize>,
    /// Whether one of those calls a user's OpenCL C, and whether one takes the full interpreter.
    pub has_opencl_c: bool,
    pub has_long_function: bool,
}

/// Keeps all that a value's `Hash` writes. Unequal values write different bytes, and neither's are a
/// prefix of the other's, so comparing these bytes is exact.
struct Bytes(Vec<u8>);

impl Hasher for Bytes {
    fn write(&mut self, bytes: &[u8]) {
        self.0.extend_from_slice(bytes);
    }

    fn finish(&self) -> u64 {
        foldhash::quality::FixedState::default().hash_one(&self.0)
    }
}

impl Structure {
    pub fn new(constants: Constants) -> Self {
        let (columns, variables, operations, has_opencl_c, has_long_function) = Default::default();
        Self {
            constants,
            bytes: Bytes(Vec::with_capacity(4096)),
            columns,
            variables,
            operations,
            has_opencl_c,
            has_long_function,
        }
    }

    /// A hash of all that has been written.
    pub fn fingerprint(&self) -> u64 {
        self.bytes.finish()
    }

    /// All that has been written. Plans with equal bytes have the same structure.
    pub fn into_bytes(self) -> Vec<u8> {
        self.bytes.0
    }

    pub fn compares_constants(&self) -> bool {
        self.constants == Constants::Compared
    }

    /// Writes a value that always counts.
    pub fn add(&mut self, value: impl Hash) {
        value.hash(&mut self.bytes);
    }

    /// Writes a value that counts only if constants do.
    pub fn add_constant(&mut self, value: impl Hash) {
        if self.compares_constants() {
            self.add(value);
        }
    }

    pub fn add_exprs<'a>(&mut self, exprs: impl IntoIterator<Item = &'a Expr>) {
        for expr in exprs {
            self.add(true);
            self.add_expr(expr);
        }
        self.add(false);
    }

    pub fn add_lambda(&mut self, lambda: &Lambda) {
        self.add_exprs(lambda.parameters());
        self.add_expr(lambda.body());
    }

    pub fn add_expr(&mut self, expr: &Expr) {
        let operands = expr.operands();
        let known = self.operations.get(&expr.address()).copied();
        self.add(known.is_some());
        if let Some(number) = known {
            return self.add(number);
        }
        if !operands.is_empty() {
            self.operations.insert(expr.address(), self.operations.len());
        }
        self.add((discriminant(expr.op()), expr.data_type()));
        self.has_opencl_c |= matches!(expr.op(), Op::Call(_));
        self.has_long_function |= library_of(expr.op()).is_some_and(Library::is_long);
        self.add_settings(expr);
        self.add_exprs(operands);
    }

    /// Writes what the operation of `expr` holds besides its operands.
    fn add_settings(&mut self, expr: &Expr) {
        match expr.op() {
            Op::Column(id, _) => {
                let number = number_of(&mut self.columns, *id);
                self.add(number);
            }
            Op::Variable(variable) => {
                let number = number_of(&mut self.variables, *variable);
                self.add(number);
            }
            Op::Literal(literal) => self.add_constant(literal),
            Op::Random(number) => self.add_constant(number),
            Op::Deferred(deferred) => self.add_constant(deferred.address()),
            Op::Like(text) | Op::Required(text) | Op::Groups(text) => self.add_constant(text),
            Op::Substring { skip, take } => self.add_constant((skip, take)),
            Op::Regex(automaton) => self.add_constant(automaton.pattern()),
            Op::Search(search) => self.add_constant((&search.pattern, &search.wanted)),
            Op::Json(path) => self.add_constant(path),
            Op::Spell(pieces) => self.add_constant(pieces),
            Op::Steps(steps) => self.add_constant(steps),
            Op::Among(literals) => self.add_constant(literals),
            Op::Within(range) => self.add_constant(range),
            Op::Confined(range, message) => self.add_constant((range, message)),
            Op::Lookup(lookup) => self.add_constant(lookup.address()),
            // A guard's function only words an error, and an alternative says what a function gives.
            Op::Guard(function) => self.add_constant(function.name()),
            Op::PerEntry(function) if expr.operands().len() > 1 => {
                self.add_constant(function.name())
            }
            Op::PerEntry(function) => self.add_constant(function.address()),
            Op::Call(function) => self.add((function.name(), function.source())),
            Op::Arithmetic(op) | Op::Checked(op) | Op::Whole(op) | Op::Floored(op) => {
                self.add(discriminant(op))
            }
            Op::Compare(op) | Op::CompareFloats(op) | Op::CompareTotally(op) | Op::Extreme(op) => {
                self.add(discriminant(op))
            }
            Op::Cast { null_on_failure } => self.add(null_on_failure),
            Op::Text(function) => self.add(discriminant(function)),
            Op::DatePart(part) => self.add(discriminant(part)),
            Op::Bitwise(op) => self.add(discriminant(op)),
            Op::Math(function) => self.add(discriminant(function)),
            Op::Recase(case) => self.add(discriminant(case)),
            Op::Field(position) => self.add(position),
            Op::Loop(iterations) => self.add(iterations),
            Op::Offsets(frame_bytes) => self.add(frame_bytes),
            Op::Split(split) => {
                self.add(discriminant(split));
                self.add_constant(split);
            }
            Op::Negate
            | Op::And
            | Op::Or
            | Op::Not
            | Op::IsNull
            | Op::If
            | Op::ParsePlain
            | Op::FirstOfMonth
            | Op::Bucket
            | Op::Select
            | Op::Convert
            | Op::ByteLength
            | Op::Record
            | Op::Nested
            | Op::Space
            | Op::Put
            | Op::Framed
            | Op::Slice
            | Op::While
            | Op::Positions => {}
        }
    }
}

/// The library of an operation on strings.
fn library_of(op: &Op) -> Option<Library> {
    match op {
        Op::Text(function) => function.opcode().definition().library,
        Op::Search(_) => Some(Library::Search),
        Op::Json(_) => Some(Library::Json),
        Op::Recase(Case::Title) => Some(Library::Capitalize),
        _ => None,
    }
}

/// The number of `key`, which gets the next one if it has none yet.
fn number_of<K: Hash + Eq>(numbers: &mut HashMap<K, usize>, key: K) -> usize {
    let next = numbers.len();
    *numbers.entry(key).or_insert(next)
}
