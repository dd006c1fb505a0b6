//! The streaming side of a join: the code that looks a row up and walks its matches.

use super::{Generator, Value};
use crate::device::Buffer;
use crate::stage::Probe;
use crate::{Expr, Result};

impl Probe {
    /// The rest of the kernel runs once for each row that the probe yields.
    pub fn write_step(&self, kernel: &mut Generator) -> Result<()> {
        let Some(next) = self.chains() else {
            let found = kernel.value(&self.matched)?.code;
            kernel.line(format!("if ({found} == NO_ROW) continue;"));
            return Ok(());
        };
        let found = self.write_lookup(kernel)?;
        let (next, first) = (kernel.input("next", "uint", next), kernel.name("first"));
        kernel.open(format!(
            "for (bool {first} = true; {first} || {found} != NO_ROW; {first} = false)"
        ));
        kernel.line(format!("if (!{first}) {found} = {next}[{found}];"));
        self.skip_rejected(kernel, &found)?;
        let unless_first = if self.is_optional() { format!(" && !{first}") } else { String::new() };
        kernel.line(format!("if ({found} == NO_ROW{unless_first}) break;"));
        kernel.remember(&self.matched, Generator::row_number(&found, self.is_optional()));
        Ok(())
    }

    /// The first match. Unless the probe is optional, its step has dropped the rows without one.
    pub fn write_first_match(&self, kernel: &mut Generator) -> Result<Value> {
        let found = self.write_lookup(kernel)?;
        self.skip_rejected(kernel, &found)?;
        Ok(Generator::row_number(&found, self.is_optional()))
    }

    /// Sets the mark of each row of the table that matches the current row.
    pub fn write_marking(&self, kernel: &mut Generator, marks: &Buffer) -> Result<()> {
        let marks = kernel.output("marks", "uint", marks);
        let found = self.write_lookup(kernel)?;
        if self.residual.is_none() && self.table.index.next.is_some() {
            // The first to arrive marks the whole chain, which keeps many-to-many joins linear.
            kernel.line(format!(
                "if ({found} == NO_ROW || PEEK(&{marks}[{found}]) || atomic_xchg(&{marks}[{found}], 1)) continue;"
            ));
        }
        self.open_chain(kernel, &found);
        self.residual.iter().try_for_each(|residual| kernel.keep_if(residual))?;
        kernel.line(format!("if (!PEEK(&{marks}[{found}])) atomic_xchg(&{marks}[{found}], 1);"));
        kernel.close();
        Ok(())
    }

    fn write_lookup(&self, kernel: &mut Generator) -> Result<String> {
        if self.keys.is_empty() {
            kernel.note_cost(self.table.rows as u64 * self.residual.as_ref().map_or(1, Expr::cost));
        }
        let keys = kernel.values(&self.keys)?;
        self.table.index.write_lookup(kernel, &keys)
    }

    /// Moves `found` along its chain to the first row that meets the residual condition.
    fn skip_rejected(&self, kernel: &mut Generator, found: &str) -> Result<()> {
        if let Some(residual) = &self.residual {
            self.open_chain(kernel, found);
            kernel.keep_if(residual)?;
            kernel.line("break;");
            kernel.close();
        }
        Ok(())
    }

    fn open_chain(&self, kernel: &mut Generator, found: &str) {
        let following = match &self.table.index.next {
            Some(next) => format!("{}[{found}]", kernel.input("next", "uint", next)),
            None => "NO_ROW".to_owned(),
        };
        kernel.open(format!("for (; {found} != NO_ROW; {found} = {following})"));
        kernel.remember(&self.matched, Generator::row_number(found, false));
    }
}
