//! Turns a spec's nested statements into a list of the interpreter's instructions.

use super::schedule::Scheduler;
use crate::spec::{
    Action, Block, Condition, Definition, Exit, KernelSpec, Kind, Opcode, Operand, Source,
    Statement, Takes, Type,
};

/// 64 bits of a source. A value of 128 bits, or a string, has two.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Word {
    pub source: Source,
    pub half: usize,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Work {
    Nothing,
    /// Its result is its operand.
    Copy,
    Operation(Opcode),
}

/// What follows an instruction's work. Those that change which rows are live then jump to the
/// instruction's target if none is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Control {
    GoOn,
    /// The rows for which the instruction's boolean is `expected` wait for the block at `depth` to end.
    /// At depth 0 they are done.
    Leave {
        expected: bool,
        depth: usize,
    },
    /// The rows that wait at `depth` are live again.
    Join {
        depth: usize,
    },
    /// Jumps to the target if any row is live.
    Repeat,
    Stop,
}

#[derive(Debug)]
pub struct Instruction {
    pub work: Work,
    /// None for one that is in the accumulator.
    pub operands: Vec<Option<Word>>,
    /// A boolean that is only tested has none.
    pub results: Vec<Word>,
    pub control: Control,
    /// The number of an instruction.
    pub target: usize,
}

pub fn words_of(ty: Type) -> usize {
    if matches!(ty, Type::Wide | Type::Text) { 2 } else { 1 }
}

/// How many of an operation's operands the interpreter fetches for all of its rows at once.
pub fn fetches(definition: &Definition) -> usize {
    let is_varying = |takes: &&Takes| matches!(takes, Takes::Varying(_));
    match definition.kind {
        Kind::Total | Kind::Read | Kind::Write => {
            definition.operands.iter().take_while(is_varying).take(2).count()
        }
        Kind::Partial | Kind::Effect => 0,
    }
}

/// Whether an operation gives a bit for each row, and leaves the accumulator as it is.
pub fn gives_bits(definition: &Definition) -> bool {
    fetches(definition) > 0 && definition.result == Some(Takes::Varying(Some(Type::Bool)))
}

impl Instruction {
    /// Whether the bits that it gives are to become values in the accumulator.
    pub fn spreads(&self) -> bool {
        self.work.gives_bits() && !self.results.is_empty()
    }
}

impl Work {
    fn gives_bits(self) -> bool {
        matches!(self, Self::Operation(opcode) if gives_bits(opcode.definition()))
    }

    pub fn fetches(self) -> usize {
        match self {
            Self::Nothing => 0,
            Self::Copy => 1,
            Self::Operation(opcode) => fetches(opcode.definition()),
        }
    }
}

/// The setup, a row and the finish, each of which ends with [`Control::Stop`]. None if the spec calls a
/// user's function.
pub fn instructions(spec: &KernelSpec) -> Option<Vec<Instruction>> {
    let mut assembler = Assembler {
        spec,
        scheduler: Scheduler::new(spec),
        readers: spec.readers(),
        tested: None,
        spare_words: 0,
        list: Vec::new(),
        held: Vec::new(),
        scopes: Vec::new(),
    };
    for section in [&spec.setup, &spec.row, &spec.finish] {
        assembler.open(None);
        assembler.block(section)?;
        assembler.close();
    }
    Some(assembler.list)
}

/// A block that rows can leave.
struct Scope {
    /// The exit that leads to its end, besides that of an `If`.
    exit: Option<Exit>,
    /// The instructions that jump to its end if no row is live.
    jumps: Vec<usize>,
}

struct Assembler<'a> {
    spec: &'a KernelSpec,
    scheduler: Scheduler,
    readers: Vec<usize>,
    /// The register whose bits the last instruction gives.
    tested: Option<usize>,
    /// How many words it has taken after those of the spec's registers.
    spare_words: usize,
    list: Vec<Instruction>,
    /// The words that the accumulator is equal to.
    held: Vec<Word>,
    scopes: Vec<Scope>,
}

impl Assembler<'_> {
    fn block(&mut self, block: &Block) -> Option<()> {
        let ordered = self.scheduler.order(block);
        let mut following = ordered.iter().skip(1).copied();
        ordered.iter().try_for_each(|statement| self.statement(statement, following.next()))
    }

    fn statement(&mut self, statement: &Statement, next: Option<&Statement>) -> Option<()> {
        match statement {
            Statement::Instruction { action: Action::Call(_), .. } => return None,
            Statement::Instruction { action: Action::Builtin(opcode), operands, result } => {
                let gives_bits = gives_bits(opcode.definition());
                let is_only_tested = |result: &usize| {
                    gives_bits
                        && self.readers[*result] == 1
                        && next.and_then(tested_by) == Some(*result)
                };
                self.operation(*opcode, operands, result.filter(|result| !is_only_tested(result)));
                self.tested = result.filter(|_| gives_bits);
            }
            Statement::Set { variable, value } => {
                for (from, to) in words(*value).zip(words(self.register(*variable))) {
                    self.emit(Work::Copy, vec![from], vec![to]);
                }
            }
            Statement::If { condition, body } => {
                self.open(None);
                let skips = Condition { expected: !condition.expected, ..*condition };
                self.leave(skips, self.scopes.len() - 1);
                self.block(body)?;
                self.close();
            }
            Statement::Loop { body, step } => {
                let head = self.list.len();
                (self.held, self.tested) = Default::default();
                self.open(Some(Exit::Break));
                self.open(Some(Exit::Continue));
                self.block(body)?;
                self.close();
                self.block(step)?;
                let last = self.control(Control::Repeat);
                self.list[last].target = head;
                self.close();
            }
            Statement::Leave { exit, condition } => {
                let depth = self.scopes.iter().rposition(|scope| scope.exit == Some(*exit));
                self.leave(*condition, depth.unwrap_or(0));
            }
        }
        Some(())
    }

    fn operation(&mut self, opcode: Opcode, operands: &[Operand], result: Option<usize>) {
        let (definition, mut all) = (opcode.definition(), Vec::new());
        for (position, (takes, operand)) in definition.operands.iter().zip(operands).enumerate() {
            let is_read_by_row =
                position >= fetches(definition) && matches!(takes, Takes::Varying(_));
            for word in words(*operand) {
                all.push(if is_read_by_row { self.in_register(word) } else { word });
            }
        }
        let results = result.iter().flat_map(|&result| words(self.register(result))).collect();
        self.emit(Work::Operation(opcode), all, results);
    }

    fn register(&self, number: usize) -> Operand {
        Operand { source: Source::Register(number), ty: self.spec.registers[number].ty }
    }

    /// An operand that an operation reads row by row must be in a register.
    fn in_register(&mut self, word: Word) -> Word {
        if let Source::Register(_) = word.source {
            return word;
        }
        let spare = Word {
            source: Source::Register(self.spec.registers.len() + self.spare_words),
            half: 0,
        };
        self.spare_words += 1;
        self.emit(Work::Copy, vec![word], vec![spare]);
        spare
    }

    fn emit(&mut self, work: Work, operands: Vec<Word>, results: Vec<Word>) {
        let in_memory = |(position, word): (usize, &Word)| {
            (position >= work.fetches() || !self.held.contains(word)).then_some(*word)
        };
        let fetched = Vec::from_iter(operands.iter().enumerate().map(in_memory));
        let keeps_operand = work == Work::Copy || (work.fetches() > 0 && results.is_empty());
        self.tested = None;
        if !keeps_operand {
            self.held.clear();
        } else if let Some(first) = fetched[0] {
            self.held = vec![first];
        }
        if work.fetches() > 0 {
            self.held.extend(&results);
        }
        let control = Control::GoOn;
        self.list.push(Instruction { work, operands: fetched, results, control, target: 0 });
    }

    /// Gives `control` to the last instruction, or to a new one if that has its own. Returns its number.
    fn control(&mut self, control: Control) -> usize {
        if self.list.last().is_none_or(|last| last.control != Control::GoOn) {
            self.emit(Work::Nothing, Vec::new(), Vec::new());
        }
        let last = self.list.len() - 1;
        (self.list[last].control, self.tested) = (control, None);
        last
    }

    fn leave(&mut self, Condition { operand, expected }: Condition, depth: usize) {
        let is_tested = self.tested.is_some() && self.tested == operand.register();
        if !is_tested {
            self.operation(Opcode::Not, &[operand], None);
        }
        let expected = expected == is_tested;
        let jump = self.control(Control::Leave { expected, depth });
        self.note_jump(jump);
    }

    fn note_jump(&mut self, instruction: usize) {
        if let Some(innermost) = self.scopes.last_mut() {
            innermost.jumps.push(instruction);
        }
    }

    fn open(&mut self, exit: Option<Exit>) {
        self.scopes.push(Scope { exit, jumps: Vec::new() });
    }

    /// The instruction that ends a block may have work too. A jump to it does that work for no row.
    fn close(&mut self) {
        let jumps = self.scopes.pop().map(|scope| scope.jumps).unwrap_or_default();
        let depth = self.scopes.len();
        let end = self.control(if depth == 0 { Control::Stop } else { Control::Join { depth } });
        jumps.into_iter().for_each(|jump| self.list[jump].target = end);
        self.note_jump(end);
        // The rows that join have something else in theirs.
        self.held.clear();
    }
}

fn words(operand: Operand) -> impl Iterator<Item = Word> {
    (0..words_of(operand.ty)).map(move |half| Word { source: operand.source, half })
}

/// The register that is a statement's condition.
fn tested_by(statement: &Statement) -> Option<usize> {
    match statement {
        Statement::If { condition, .. } | Statement::Leave { condition, .. } => {
            condition.operand.register()
        }
        _ => None,
    }
}
