//! Instructions as the words that `interpreter.cl` reads, with a launch's arguments in them.

use super::assemble::{Control, Instruction, Word, Work};
use super::registers::Allocation;
use crate::backends::{Argument, Bindings};
use crate::device::Buffer;
use crate::spec::{KernelSpec, LocalSlots, Opcode, Source, Type};
use crate::tuning::CARRIED_ROWS;

/// With the interpreter's other arguments, these fill the 1,024 bytes that every device allows.
pub const MOST_BUFFERS: usize = 116;

/// The words of a work-item's registers. A kernel that needs many carries fewer rows.
pub const REGISTER_WORDS: usize = 256;

pub const MOST_DEPTH: usize = u8::MAX as usize;

// The rows that wait at one depth are the bits of a byte.
const _: () = assert!(CARRIED_ROWS <= 8);

/// As in `interpreter.cl`.
#[derive(Clone, Copy)]
enum Origin {
    Constant,
    Register,
    Position,
    Accumulator,
}

pub struct Bytecode {
    /// They go right after the launch's constants.
    pub words: Vec<u64>,
    /// The kernel's argument of that name.
    pub starts: [u32; 4],
    pub buffers: Vec<Buffer>,
    /// The rows that a work-item carries.
    pub carried: usize,
    pub has_owners: bool,
    instructions: usize,
}

impl Bytecode {
    /// None if it would pass one of the machine's limits.
    pub fn encode(
        instructions: &[Instruction],
        spec: &KernelSpec,
        bindings: &Bindings,
        most_carried: usize,
    ) -> Option<Self> {
        let allocation = Allocation::new(instructions);
        let fitting = 1 << (REGISTER_WORDS / allocation.count.max(1)).checked_ilog2()?;
        let carried = most_carried.min(fitting);
        let (parameters, buffers) = parameters(spec, bindings);
        let depth = instructions.iter().map(|instruction| control(instruction).1).max()?;
        if buffers.len() > MOST_BUFFERS || depth > MOST_DEPTH {
            return None;
        }

        let mut addresses = vec![bindings.constants.len() / 16];
        for instruction in instructions {
            addresses.push(addresses[addresses.len() - 1] + length(instruction));
        }
        let mut starts = vec![addresses[0] as u32];
        let encoder = Encoder { allocation, parameters, carried, skip: bindings.skip };
        let mut words = Vec::new();
        for (number, instruction) in instructions.iter().enumerate() {
            encoder.encode(instruction, addresses[instruction.target], &mut words);
            if instruction.control == Control::Stop {
                starts.push(addresses[number + 1] as u32);
            }
        }
        // The interpreter reads two operands ahead, whether or not an instruction has them.
        words.extend([0; 2]);
        Some(Self {
            words,
            starts: [starts[0], starts[1], starts[2], depth as u32],
            buffers,
            carried,
            has_owners: spec.sink.local_slots == Some(LocalSlots::Frequent),
            instructions: instructions.len(),
        })
    }

    /// The number of instructions.
    pub fn length(&self) -> usize {
        self.instructions
    }
}

/// Each parameter's bits, and the buffers. A pointer is an offset in its upper bits, and in its lowest byte
/// the number of a buffer: 0 for the constants, and then those of the list.
fn parameters(spec: &KernelSpec, bindings: &Bindings) -> (Vec<i128>, Vec<Buffer>) {
    let mut buffers = Vec::new();
    let bits = spec.parameters.iter().zip(&bindings.arguments).map(|pair| match pair {
        (parameter, Argument::Scalar(start)) if parameter.ty == Type::Table => start << 8,
        (_, Argument::Scalar(bits)) => *bits,
        (_, Argument::Buffer(buffer)) => {
            buffers.push(buffer.clone());
            buffers.len() as i128
        }
    });
    (bits.collect(), buffers)
}

/// In units of 16 bytes.
fn length(instruction: &Instruction) -> usize {
    1 + instruction.operands.len().div_ceil(2)
}

/// The number that `interpreter.cl` has for its control, and its depth.
fn control(instruction: &Instruction) -> (usize, usize) {
    match instruction.control {
        Control::GoOn => (0, 0),
        Control::Leave { expected: true, depth } => (1, depth),
        Control::Leave { expected: false, depth } => (2, depth),
        Control::Join { depth } => (3, depth),
        Control::Repeat => (4, 0),
        Control::Stop => (5, 0),
    }
}

struct Encoder {
    allocation: Allocation,
    parameters: Vec<i128>,
    carried: usize,
    skip: usize,
}

impl Encoder {
    fn encode(&self, instruction: &Instruction, target: usize, words: &mut Vec<u64>) {
        let opcode = match instruction.work {
            Work::Operation(opcode) => opcode as usize,
            Work::Nothing | Work::Copy => Opcode::ALL.len(),
        };
        let operands = Vec::from_iter(instruction.operands.iter().map(|word| self.operand(*word)));
        let origins = operands.iter().rfold(0, |later, (origin, _)| later << 2 | *origin as usize);
        let (control, depth) = control(instruction);
        let result =
            |half| instruction.results.get(half).map_or(REGISTER_WORDS, |w| self.place(*w));
        let header = [
            opcode
                | instruction.work.fetches() << 12
                | usize::from(instruction.spreads()) << 14
                | length(instruction) << 16,
            origins | control << 16 | depth << 24,
            result(0) | result(1) << 16,
            target,
        ];
        words.extend(bytemuck::cast::<_, [u64; 2]>(header.map(|field| field as u32)));
        words.extend(operands.iter().map(|(_, bits)| bits));
        words.resize(words.len().next_multiple_of(2), 0);
    }

    fn operand(&self, word: Option<Word>) -> (Origin, u64) {
        let Some(word) = word else { return (Origin::Accumulator, 0) };
        let constant = |bits: i128| (Origin::Constant, (bits >> (64 * word.half)) as u64);
        match word.source {
            Source::Constant(value) => constant(value.into()),
            Source::Parameter(number) => constant(self.parameters[number]),
            Source::Register(_) => (Origin::Register, self.place(word) as u64),
            Source::Position => (Origin::Position, 0),
            Source::Row => (Origin::Position, self.skip as u64),
        }
    }

    /// Where a word's value for the first row is among the registers. Past their end if it is never read.
    fn place(&self, word: Word) -> usize {
        self.allocation.place(word).map_or(REGISTER_WORDS, |place| place * self.carried)
    }
}

#[cfg(test)]
mod tests {
    use super::super::assemble::{fetches, words_of};
    use super::*;
    use crate::spec::{Kind, Takes};

    #[test]
    fn every_operation_fits_an_instruction() {
        let words = |takes: &Takes| takes.value_type(Some(Type::Long)).map_or(1, words_of);
        for opcode in Opcode::ALL {
            let definition = opcode.definition();
            // The header has the origins of eight words.
            assert!(definition.operands.iter().map(words).sum::<usize>() <= 8, "{opcode:?}");
            if !matches!(definition.kind, Kind::Partial | Kind::Effect) {
                let mut all = definition.operands.iter().chain(&definition.result);
                assert!(
                    fetches(definition) > 0 && all.all(|takes| words(takes) == 1),
                    "{opcode:?}"
                );
            }
        }
    }
}
