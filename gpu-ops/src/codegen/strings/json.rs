//! Paths into JSON documents.

use crate::codegen::{Translator, Value};
use crate::column::text::span;
use crate::expr::JSON_TOKENS;
use crate::spec::Opcode;
use crate::{JsonStep, Result};

impl Translator<'_> {
    pub(in crate::codegen) fn json_part(
        &mut self,
        value: &Value,
        path: &[JsonStep],
    ) -> Result<Value> {
        let (mut keys, mut steps) = (String::new(), Vec::new());
        for step in path {
            steps.push(match step {
                JsonStep::Index(index) => span(*index as usize, 0)?,
                JsonStep::Key(key) => {
                    let start = keys.len();
                    keys.extend(["\"", key, "\""]);
                    span(start, keys.len() - start)?
                }
            });
        }
        let whole = self.as_span(value)?;
        let operands = [
            self.text(&whole)?,
            whole.operand,
            self.table(&JSON_TOKENS.table),
            self.table(&steps),
            self.count("steps", steps.len()),
            self.table(keys.as_bytes()),
        ];
        let part = self.compute(Opcode::JsonPart, &operands);
        Ok(self.part_if_found(part, whole))
    }
}
