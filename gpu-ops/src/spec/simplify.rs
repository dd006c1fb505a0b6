//! Simplifies a finished spec, so that specs which do the same are more often equal.

use super::{Action, Block, Condition, Declaration, KernelSpec, Operand, Source, Statement};

/// Drops the statements that never run, or whose results nothing reads.
pub fn drop_unused(spec: &mut KernelSpec) {
    // A variable's last reader may be dropped only after a later assignment has been kept.
    loop {
        let (mut readers, length) = (spec.readers(), spec.statements().count());
        for block in [&mut spec.finish, &mut spec.row, &mut spec.setup] {
            drop_from(block, &mut readers);
        }
        if spec.statements().count() == length {
            return;
        }
    }
}

/// It goes backwards, so that a statement's readers have been dropped before it is looked at.
fn drop_from(block: &mut Block, readers: &mut [usize]) {
    let never_holds = |condition: &Condition| {
        condition.operand.source == Source::Constant((!condition.expected).into())
    };
    block.reverse();
    block.retain_mut(|statement| {
        let is_unused = match statement {
            Statement::Instruction { action, result, .. } => {
                let is_pure = match action {
                    Action::Builtin(opcode) => opcode.definition().kind.is_pure(),
                    Action::Call(_) => true,
                };
                result.take_if(|result| readers[*result] == 0);
                is_pure && result.is_none()
            }
            Statement::Set { variable, .. } => readers[*variable] == 0,
            Statement::If { condition, body } => {
                drop_from(body, readers);
                body.is_empty() || never_holds(condition)
            }
            Statement::Loop { body, step } => {
                drop_from(step, readers);
                drop_from(body, readers);
                false
            }
            Statement::Leave { condition, .. } => never_holds(condition),
        };
        if is_unused {
            statement.registers_read().for_each(|register| readers[register] -= 1);
        }
        !is_unused
    });
    block.reverse();
}

/// Numbers the parameters and registers in the order of their first use, and drops those that have none.
/// Returns each parameter's old number.
pub fn renumber(spec: &mut KernelSpec) -> Vec<usize> {
    let mut parameters = Numbering::new(spec.parameters.len());
    let mut registers = Numbering::new(spec.registers.len());
    for block in [&mut spec.setup, &mut spec.row, &mut spec.finish] {
        renumber_in(block, &mut parameters, &mut registers);
    }
    spec.parameters = parameters.reorder(&spec.parameters);
    spec.registers = registers.reorder(&spec.registers);
    parameters.old_numbers
}

fn renumber_in(block: &mut Block, parameters: &mut Numbering, registers: &mut Numbering) {
    for statement in block {
        let mut renumber = |operand: &mut Operand| match &mut operand.source {
            Source::Parameter(number) => parameters.renumber(number),
            Source::Register(number) => registers.renumber(number),
            Source::Constant(_) | Source::Position | Source::Row => {}
        };
        match statement {
            Statement::Instruction { operands, result, .. } => {
                operands.iter_mut().for_each(renumber);
                result.iter_mut().for_each(|result| registers.renumber(result));
            }
            Statement::Set { variable, value } => {
                renumber(value);
                registers.renumber(variable);
            }
            Statement::If { condition, body } => {
                renumber(&mut condition.operand);
                renumber_in(body, parameters, registers);
            }
            Statement::Loop { body, step } => {
                renumber_in(body, parameters, registers);
                renumber_in(step, parameters, registers);
            }
            Statement::Leave { condition, .. } => renumber(&mut condition.operand),
        }
    }
}

struct Numbering {
    new_numbers: Vec<Option<usize>>,
    old_numbers: Vec<usize>,
}

impl Numbering {
    fn new(count: usize) -> Self {
        Self { new_numbers: vec![None; count], old_numbers: Vec::new() }
    }

    fn renumber(&mut self, number: &mut usize) {
        *number = *self.new_numbers[*number].get_or_insert_with(|| {
            self.old_numbers.push(*number);
            self.old_numbers.len() - 1
        });
    }

    fn reorder(&self, declarations: &[Declaration]) -> Vec<Declaration> {
        self.old_numbers.iter().map(|&old| declarations[old]).collect()
    }
}
