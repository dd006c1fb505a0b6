//! Expressions that compute an operand only for the rows that need it.

use super::value::type_of;
use super::{Class, Translator, Value};
use crate::column::{Domain, Recode, unify};
use crate::spec::{Opcode, Operand, Statement, Type};
use crate::{Expr, Result};

/// So few harmless instructions are run for every row, rather than behind a branch.
const MOST_UNGUARDED: usize = 8;

impl Translator<'_> {
    /// `AND` or `OR`: an operand that is `decisive` settles it, whatever the other is.
    pub(super) fn connective(
        &mut self,
        left: &Expr,
        right: &Expr,
        decisive: bool,
    ) -> Result<Value> {
        let operand = |this: &mut Self, expr| {
            let value = this.value(expr)?;
            let is_decisive = if decisive { value.operand } else { this.spec.not(value.operand) };
            Ok((this.valid_and(&value, is_decisive), value.valid))
        };
        let (left_settles, left_valid) = operand(self, left)?;
        let (block, (right_settles, right_valid)) = self.aside(|this| operand(this, right))?;
        let spec = &mut self.spec;
        let (settled, right_valid) =
            if block.len() <= MOST_UNGUARDED && block.iter().all(Statement::is_total) {
                spec.extend(block);
                (spec.or(left_settles, right_settles), right_valid)
            } else {
                let settled = spec.variable("settled", left_settles);
                let valid = right_valid.map(|own| (spec.variable("valid", Operand::TRUE), own));
                spec.open_unless(left_settles);
                spec.extend(block);
                spec.set(settled, right_settles);
                valid.inspect(|&(variable, own)| spec.set(variable, own));
                spec.close();
                (spec.freeze(settled), valid.map(|(variable, _)| spec.freeze(variable)))
            };
        let both = spec.all(left_valid.into_iter().chain(right_valid));
        let valid = both.map(|both| spec.or(settled, both));
        Ok(Value::boolean(if decisive { settled } else { spec.not(settled) }).with_valid(valid))
    }

    pub(super) fn choose(
        &mut self,
        condition: &Expr,
        then: &Expr,
        otherwise: &Expr,
    ) -> Result<Value> {
        let condition = self.value(condition)?;
        let condition = self.is_true(&condition);
        let (then_block, mut then) = self.aside(|this| this.value(then))?;
        let (otherwise_block, otherwise) = self.aside(|this| this.value(otherwise))?;
        // `IS NOT NULL` guards it, as in a coalesce.
        then.valid.take_if(|valid| *valid == condition && condition != Operand::FALSE);
        let (domain, recodes) = self.common_domain(&then, &otherwise)?;

        let first = match domain {
            Domain::Integer(range) if then.is_always_null() || otherwise.is_always_null() => {
                self.integer("lowest", Class::of(range), range.lo)
            }
            _ => Operand::constant(type_of(&domain), 0),
        };
        let result = self.spec.variable("v", first);
        let valid =
            then.valid.or(otherwise.valid).map(|_| self.spec.variable("valid", Operand::FALSE));
        let conditions = [condition, self.spec.not(condition)];
        let branches = [(then_block, then), (otherwise_block, otherwise)];
        for ((condition, (block, value)), recode) in
            conditions.into_iter().zip(branches).zip(recodes)
        {
            self.spec.open_if(condition);
            self.spec.extend(block);
            if !value.is_always_null() {
                let recoded = self.recoded(&value, recode, &domain)?;
                self.spec.set(result, recoded);
                valid.inspect(|&valid| self.spec.set(valid, value.is_valid()));
            }
            self.spec.close();
        }
        let valid = valid.map(|valid| self.spec.freeze(valid));
        Ok(Value { operand: self.spec.freeze(result), valid, domain })
    }

    /// A domain that has the values of both, and how each gets there.
    fn common_domain(&self, a: &Value, b: &Value) -> Result<(Domain, Vec<Recode>)> {
        // One that is plain NULL adds nothing to the domain: it borrows the other's.
        let domains = [(a, b), (b, a)]
            .map(|(own, other)| &if own.is_always_null() { other } else { own }.domain);
        // Strings that this kernel makes are not there to be merged with others: those join them.
        match domains.into_iter().find(|domain| self.new_strings.has(domain)) {
            Some(made) => Ok((made.clone(), vec![Recode::Keep, Recode::Keep])),
            None => unify(self.job, &domains),
        }
    }

    fn recoded(&mut self, value: &Value, recode: Recode, domain: &Domain) -> Result<Operand> {
        Ok(match recode {
            Recode::Keep if self.new_strings.has(domain) => self.as_made(value)?.operand,
            Recode::Keep => self.in_domain(value, domain),
            Recode::Lookup(table) => self.entry_of(&table, value.operand, Type::Long),
            Recode::Shift(shift) => {
                let shift = self.integer("shift", Class::Long, shift.into());
                self.compute(Opcode::Add, &[shift, value.operand])
            }
        })
    }
}
