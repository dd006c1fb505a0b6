//! Regular expressions with groups.

use crate::codegen::{Class, Translator, Value};
use crate::expr::{Outcome, Search};
use crate::spec::{Opcode, Operand, Type};
use crate::{Matches, Result};

/// As in `search.cl`.
const NO_PART: i64 = -1;

impl Translator<'_> {
    pub(in crate::codegen) fn search_text(
        &mut self,
        value: &Value,
        search: &Search,
    ) -> Result<Value> {
        let whole = self.as_span(value)?;
        let (text, table) = (self.text(&whole)?, self.table(&search.table));
        if let Outcome::Replaced { literals, matches } = &search.outcome {
            let replaces_all = Operand::constant(Type::Uint, (*matches == Matches::All).into());
            let operands = [text, table, self.table(literals.as_bytes()), replaces_all];
            return self.make(whole.valid, Opcode::ReplaceMatches, &operands);
        }
        let part = self.compute(Opcode::FindPart, &[text, whole.operand, table]);
        let part = self.part_if_found(part, whole);
        Ok(if search.outcome == Outcome::PartOrWhole { part.with_valid(None) } else { part })
    }

    /// The `part` of `whole` that a search has given. If it has found none, that is a NULL with all of its bytes.
    pub(super) fn part_if_found(&mut self, part: Operand, whole: Value) -> Value {
        let is_missing = self.compute(Opcode::Equal, &[part, Class::Long.constant(NO_PART)]);
        let span = self.spec.select(is_missing, whole.operand, part);
        Value::new(span, whole.domain).with_valid(Some(self.spec.not(is_missing)))
    }
}
