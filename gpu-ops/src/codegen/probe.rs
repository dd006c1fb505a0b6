//! The streaming side of a join: the statements that look a row up and walk its matches.

use super::{Translator, Value};
use crate::device::Buffer;
use crate::spec::{Builder, Exit, Opcode, Operand};
use crate::stage::Probe;
use crate::{Expr, Result};

impl Probe {
    /// The rest of the kernel runs once for each row that the probe yields.
    pub fn write_step(&self, kernel: &mut Translator) -> Result<()> {
        if !self.multiplies() {
            let found = kernel.value(&self.matched)?.operand;
            let is_found = kernel.is_row(found);
            kernel.spec.leave_unless(is_found, Exit::Continue);
            return Ok(());
        }
        let first = self.write_lookup(kernel)?;
        let (found, next) = (kernel.spec.variable("match", first), self.next_rows(kernel));
        // An optional probe yields a row even if its first match is none.
        let yields = self.is_optional().then(|| kernel.spec.variable("is_first", Operand::TRUE));
        kernel.spec.open_loop(|spec| {
            advance(spec, found, next);
            yields.inspect(|&yields| spec.set(yields, Operand::FALSE));
        });
        self.skip_rejected(kernel, found)?;
        let is_found = kernel.is_row(found);
        let goes_on = kernel.spec.or(is_found, yields.unwrap_or(Operand::FALSE));
        kernel.spec.leave_unless(goes_on, Exit::Break);
        let matched = kernel.row_number(found, self.is_optional());
        kernel.remember(&self.matched, matched);
        Ok(())
    }

    /// The first match. Unless the probe is optional, its step has dropped the rows without one.
    pub fn write_first_match(&self, kernel: &mut Translator) -> Result<Value> {
        let mut found = self.write_lookup(kernel)?;
        if self.residual.is_some() {
            found = kernel.spec.variable("match", found);
            self.skip_rejected(kernel, found)?;
            kernel.spec.freeze(found);
        }
        Ok(kernel.row_number(found, self.is_optional()))
    }

    /// Sets the mark of each row of the table that matches the current row.
    pub fn write_marking(&self, kernel: &mut Translator, marks: &Buffer) -> Result<()> {
        let (marks, first) = (kernel.output("marks", marks), self.write_lookup(kernel)?);
        let is_found = kernel.is_row(first);
        kernel.spec.leave_unless(is_found, Exit::Continue);
        if self.residual.is_none() && self.table.index.next.is_some() {
            // The first to arrive marks the whole chain, which keeps many-to-many joins linear.
            let is_first = kernel.compute(Opcode::ClaimWord, &[first, marks]);
            kernel.spec.leave_unless(is_first, Exit::Continue);
        }
        let found = kernel.spec.variable("match", first);
        self.for_each_match(kernel, found, |spec| spec.perform(Opcode::ClaimWord, &[found, marks]))
    }

    fn write_lookup(&self, kernel: &mut Translator) -> Result<Operand> {
        if self.keys.is_empty() {
            kernel.note_cost(self.table.rows as u64 * self.residual.as_ref().map_or(1, Expr::cost));
        }
        let keys = kernel.values(&self.keys)?;
        self.table.index.write_lookup(kernel, &keys, &self.matched)
    }

    /// Moves the variable `found` along its chain to the first row that meets the residual condition.
    fn skip_rejected(&self, kernel: &mut Translator, found: Operand) -> Result<()> {
        if self.residual.is_none() {
            return Ok(());
        }
        self.for_each_match(kernel, found, |spec| spec.leave(Exit::Break))
    }

    /// Moves the variable `found` along its chain. What `write` adds runs at each row that meets the residual
    /// condition.
    fn for_each_match(
        &self,
        kernel: &mut Translator,
        found: Operand,
        write: impl FnOnce(&mut Builder),
    ) -> Result<()> {
        let next = self.next_rows(kernel);
        kernel.scoped(|kernel| {
            kernel.spec.open_loop(|spec| advance(spec, found, next));
            let (is_found, matched) = (kernel.is_row(found), kernel.row_number(found, false));
            kernel.spec.leave_unless(is_found, Exit::Break);
            kernel.remember(&self.matched, matched);
            self.residual.iter().try_for_each(|residual| kernel.keep_if(residual))?;
            write(&mut kernel.spec);
            kernel.spec.close();
            Ok(())
        })
    }

    fn next_rows(&self, kernel: &mut Translator) -> Option<Operand> {
        self.table.index.next.as_ref().map(|next| kernel.input("next", next))
    }
}

/// Sets `found` to the row that follows it in the chains `next`.
fn advance(spec: &mut Builder, found: Operand, next: Option<Operand>) {
    let following =
        next.map_or(Operand::NO_ROW, |next| spec.compute(Opcode::RowOfSlot, &[found, next]));
    spec.set(found, following);
}
