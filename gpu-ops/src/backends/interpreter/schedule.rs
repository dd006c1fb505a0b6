//! Puts each pure instruction right before the first statement that reads its result.
//!
//! A compiled kernel gains by starting its loads early. The interpreter waits for each anyway, and gains if
//! a result is still in the accumulator when it is needed, since it then never goes to memory.

use foldhash::HashMap;

use crate::spec::{Action, Block, KernelSpec, Statement};

pub struct Scheduler {
    /// For each register, whether it is a variable.
    is_variable: Vec<bool>,
}

impl Scheduler {
    pub fn new(spec: &KernelSpec) -> Self {
        let mut is_variable = vec![false; spec.registers.len()];
        for statement in spec.statements() {
            if let Statement::Set { variable, .. } = statement {
                is_variable[*variable] = true;
            }
        }
        Self { is_variable }
    }

    /// The block's own statements in their new order. None moves into or out of a nested block.
    pub fn order<'a>(&self, block: &'a Block) -> Vec<&'a Statement> {
        let (mut ordered, mut put_off) = (Vec::new(), HashMap::default());
        for statement in block {
            if let Some(result) = self.movable_result(statement) {
                put_off.insert(result, statement);
                continue;
            }
            // Operands are computed from the last to the first, which is then the one in the accumulator.
            let with_reads = |statement: &'a Statement| {
                (
                    statement,
                    Vec::from_iter(statement.and_nested().flat_map(Statement::registers_read)),
                )
            };
            let mut pending = vec![with_reads(statement)];
            while let Some((last, reads)) = pending.last_mut() {
                match reads.pop() {
                    Some(register) => pending.extend(put_off.remove(&register).map(with_reads)),
                    None => {
                        ordered.push(*last);
                        pending.pop();
                    }
                }
            }
        }
        ordered
    }

    fn movable_result(&self, statement: &Statement) -> Option<usize> {
        let Statement::Instruction { action: Action::Builtin(opcode), result, .. } = statement
        else {
            return None;
        };
        let reads_variable = statement.registers_read().any(|register| self.is_variable[register]);
        result.filter(|_| opcode.definition().kind.is_pure() && !reads_variable)
    }
}
