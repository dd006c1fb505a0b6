//! Builds a [`KernelSpec`] statement by statement. It folds boolean constants, and computes a pure
//! instruction only once in a scope.

use foldhash::{HashMap, HashSet};

use super::{
    Action, Block, Condition, Declaration, Exit, KernelSpec, Opcode, Operand, Sink, Source,
    Statement, Type, simplify,
};

/// A part of a kernel other than the place in the row's statements that the builder has reached.
#[derive(Debug, Clone, Copy)]
pub enum Section {
    Setup,
    /// Before all of the row's other statements.
    StartOfRow,
    Finish,
}

/// What an open block becomes when it is closed.
enum Header {
    Plain,
    If(Condition),
    Loop { step: Block },
}

struct OpenBlock {
    header: Header,
    statements: Block,
    /// The instructions whose results go out of scope with it.
    computed: Vec<(Opcode, Vec<Operand>)>,
}

impl OpenBlock {
    fn new(header: Header) -> Self {
        Self { header, statements: Vec::new(), computed: Vec::new() }
    }
}

pub struct Builder {
    pub sink: Sink,
    parameters: Vec<Declaration>,
    registers: Vec<Declaration>,
    /// By [`Section`].
    sections: [Block; 3],
    innermost: OpenBlock,
    outer: Vec<OpenBlock>,
    /// The results of the pure instructions that are in scope.
    computed: HashMap<(Opcode, Vec<Operand>), Operand>,
    /// For the result of each `Not`, its operand.
    negations: HashMap<Source, Operand>,
    /// The variables that may yet be set. Nothing that reads one is shared or folded.
    variables: HashSet<Source>,
    length: usize,
}

impl Builder {
    pub fn new() -> Self {
        Self {
            sink: Sink::default(),
            parameters: Vec::new(),
            registers: Vec::new(),
            sections: Default::default(),
            innermost: OpenBlock::new(Header::Plain),
            outer: Vec::new(),
            computed: HashMap::default(),
            negations: HashMap::default(),
            variables: HashSet::default(),
            length: 0,
        }
    }

    /// How many statements it has been given, those that were set aside and dropped included.
    pub fn length(&self) -> usize {
        self.length
    }

    /// Parameters are numbered from 0, in the order of these calls.
    pub fn parameter(&mut self, name: &'static str, ty: Type) -> Operand {
        self.parameters.push(Declaration { name, ty });
        Operand { source: Source::Parameter(self.parameters.len() - 1), ty }
    }

    pub fn parameter_types(&self) -> impl Iterator<Item = Type> {
        self.parameters.iter().map(|parameter| parameter.ty)
    }

    fn register(&mut self, name: &'static str, ty: Type) -> Operand {
        self.registers.push(Declaration { name, ty });
        Operand { source: Source::Register(self.registers.len() - 1), ty }
    }

    fn push(&mut self, statement: Statement) {
        self.length += 1;
        self.innermost.statements.push(statement);
    }

    /// The result of an operation that has one.
    pub fn compute(&mut self, opcode: Opcode, operands: &[Operand]) -> Operand {
        if let Some(holds) = fold_comparison(opcode, operands) {
            return Operand::constant(Type::Bool, holds.into());
        }
        let (definition, key) = (opcode.definition(), (opcode, operands.to_vec()));
        if let Some(&known) = self.computed.get(&key) {
            return known;
        }
        let open = definition.open_type(operands.iter().map(|operand| operand.ty));
        let ty = definition.result.and_then(|result| result.value_type(open));
        let result = self.register("v", ty.expect("the operation has a result"));
        self.instruction(Action::Builtin(opcode), operands, result.register());
        if definition.kind.is_pure() && !operands.iter().any(|operand| self.may_change(*operand)) {
            self.innermost.computed.push(key.clone());
            self.computed.insert(key, result);
        }
        result
    }

    /// Runs an operation for its effect.
    pub fn perform(&mut self, opcode: Opcode, operands: &[Operand]) {
        self.instruction(Action::Builtin(opcode), operands, None);
    }

    /// The result of the user's function that has this `number`.
    pub fn call(&mut self, number: usize, operands: &[Operand], ty: Type) -> Operand {
        let result = self.register("v", ty);
        self.instruction(Action::Call(number), operands, result.register());
        result
    }

    fn instruction(&mut self, action: Action, operands: &[Operand], result: Option<usize>) {
        if let Action::Builtin(opcode) = action {
            debug_assert!(opcode.definition().accepts(operands), "{opcode:?} of {operands:?}");
        }
        self.push(Statement::Instruction { action, operands: operands.to_vec(), result });
    }

    /// A new variable, of the type of its `first` value.
    pub fn variable(&mut self, name: &'static str, first: Operand) -> Operand {
        let variable = self.register(name, first.ty);
        self.variables.insert(variable.source);
        self.set(variable, first);
        variable
    }

    pub fn set(&mut self, variable: Operand, value: Operand) {
        let register = variable.register().filter(|_| self.may_change(variable));
        self.push(Statement::Set { variable: register.expect("it is a variable"), value });
    }

    /// Promises that `variable` is not set again while it is in scope.
    pub fn freeze(&mut self, variable: Operand) -> Operand {
        self.variables.remove(&variable.source);
        variable
    }

    /// The value that `variable` has now.
    pub fn copy(&mut self, variable: Operand) -> Operand {
        let copy = self.variable("v", variable);
        self.freeze(copy)
    }

    fn may_change(&self, operand: Operand) -> bool {
        self.variables.contains(&operand.source)
    }

    pub fn not(&mut self, operand: Operand) -> Operand {
        if let Source::Constant(value) = operand.source {
            return Operand::constant(Type::Bool, 1 - value);
        }
        if let Some(&original) = self.negations.get(&operand.source) {
            return original;
        }
        let operand = operand.read_as(Type::Bool);
        let result = self.compute(Opcode::Not, &[operand]);
        if !self.may_change(operand) {
            self.negations.insert(result.source, operand);
        }
        result
    }

    pub fn and(&mut self, a: Operand, b: Operand) -> Operand {
        self.connect(Opcode::Both, Operand::TRUE, [a, b])
    }

    pub fn or(&mut self, a: Operand, b: Operand) -> Operand {
        self.connect(Opcode::Either, Operand::FALSE, [a, b])
    }

    fn connect(&mut self, opcode: Opcode, identity: Operand, operands: [Operand; 2]) -> Operand {
        let [a, b] = operands.map(|operand| operand.read_as(Type::Bool));
        match (a.source, b.source) {
            _ if a == b || b == identity => a,
            _ if a == identity => b,
            (Source::Constant(_), _) => a,
            (_, Source::Constant(_)) => b,
            _ => self.compute(opcode, &[a, b]),
        }
    }

    /// Whether all of `conditions` hold, unless there are none.
    pub fn all(&mut self, conditions: impl IntoIterator<Item = Operand>) -> Option<Operand> {
        conditions.into_iter().reduce(|a, b| self.and(a, b))
    }

    /// Whether any of `conditions` holds, unless there are none.
    pub fn any(
        &mut self,
        conditions: impl IntoIterator<Item = Option<Operand>>,
    ) -> Option<Operand> {
        conditions.into_iter().flatten().reduce(|a, b| self.or(a, b))
    }

    /// One of two values, with the type of the first.
    pub fn select(&mut self, condition: Operand, then: Operand, otherwise: Operand) -> Operand {
        let otherwise = otherwise.read_as(then.ty);
        let opcode = if then.ty == Type::Wide { Opcode::SelectWide } else { Opcode::Select };
        match self.condition(condition, true) {
            Condition { operand: Operand::TRUE, .. } => then,
            Condition { operand: Operand::FALSE, .. } => otherwise,
            Condition { operand, expected: true } => {
                self.compute(opcode, &[operand, then, otherwise])
            }
            Condition { operand, .. } => self.compute(opcode, &[operand, otherwise, then]),
        }
    }

    fn condition(&self, operand: Operand, expected: bool) -> Condition {
        match self.negations.get(&operand.source) {
            Some(&operand) => Condition { operand, expected: !expected },
            None => Condition { operand: operand.read_as(Type::Bool), expected },
        }
    }

    pub fn leave(&mut self, exit: Exit) {
        self.leave_if(Operand::TRUE, exit);
    }

    pub fn leave_if(&mut self, operand: Operand, exit: Exit) {
        self.push(Statement::Leave { exit, condition: self.condition(operand, true) });
    }

    pub fn leave_unless(&mut self, operand: Operand, exit: Exit) {
        self.push(Statement::Leave { exit, condition: self.condition(operand, false) });
    }

    /// Opens a block for the rows in which `operand` is true.
    pub fn open_if(&mut self, operand: Operand) {
        self.open(Header::If(self.condition(operand, true)));
    }

    pub fn open_unless(&mut self, operand: Operand) {
        self.open(Header::If(self.condition(operand, false)));
    }

    /// Opens the body of a loop, after each iteration of which comes what `step` writes.
    pub fn open_loop(&mut self, step: impl FnOnce(&mut Self)) {
        self.open_aside();
        step(self);
        let step = self.set_aside();
        self.open(Header::Loop { step });
    }

    /// Opens a block that is to be [set aside](Self::set_aside).
    pub fn open_aside(&mut self) {
        self.open(Header::Plain);
    }

    fn open(&mut self, header: Header) {
        self.outer.push(std::mem::replace(&mut self.innermost, OpenBlock::new(header)));
    }

    fn pop(&mut self) -> OpenBlock {
        let outer = self.outer.pop().expect("a block is open");
        let block = std::mem::replace(&mut self.innermost, outer);
        for instruction in &block.computed {
            self.computed.remove(instruction);
        }
        block
    }

    pub fn close(&mut self) {
        let OpenBlock { header, statements: body, .. } = self.pop();
        match header {
            Header::Plain | Header::If(Condition { operand: Operand::TRUE, expected: true }) => {
                self.extend(body);
            }
            Header::If(condition) => self.push(Statement::If { condition, body }),
            Header::Loop { step } => self.push(Statement::Loop { body, step }),
        }
    }

    /// Closes the innermost block, and returns its statements instead of keeping them.
    pub fn set_aside(&mut self) -> Block {
        self.pop().statements
    }

    /// Adds statements that were set aside in this scope, or in one around it.
    pub fn extend(&mut self, statements: Block) {
        self.innermost.statements.extend(statements);
    }

    /// Adds what `write` writes to `section`. It must read no register from elsewhere.
    pub fn write_in<T>(&mut self, section: Section, write: impl FnOnce(&mut Self) -> T) -> T {
        let computed = std::mem::take(&mut self.computed);
        self.open_aside();
        let written = write(self);
        let statements = self.set_aside();
        self.sections[section as usize].extend(statements);
        self.computed = computed;
        written
    }

    /// Closes the open blocks. Gives the spec and, for each parameter that is left in it, the number that
    /// it had here.
    pub fn finish(mut self, title: String, preamble: String) -> (KernelSpec, Vec<usize>) {
        while !self.outer.is_empty() {
            self.close();
        }
        let Self { sink, parameters, registers, sections: [setup, mut row, finish], .. } = self;
        row.extend(self.innermost.statements);
        let mut spec =
            KernelSpec { title, preamble, parameters, registers, setup, row, finish, sink };
        simplify::drop_unused(&mut spec);
        let kept = simplify::renumber(&mut spec);
        (spec, kept)
    }
}

fn fold_comparison(opcode: Opcode, operands: &[Operand]) -> Option<bool> {
    let [Operand { source: Source::Constant(a), .. }, Operand { source: Source::Constant(b), .. }] =
        operands
    else {
        return None;
    };
    match opcode {
        Opcode::Equal => Some(a == b),
        Opcode::Less => Some(a < b),
        Opcode::LessOrEqual => Some(a <= b),
        _ => None,
    }
}
