//! Expansion: one row becomes a row for each element of a list, which is never written out.

use std::sync::LazyLock;

use super::{CHARACTERS_CL, Class, Generator, Value, character_set};
use crate::column::Range;
use crate::device::source_file;
use crate::expr::Op;
use crate::stage::Expansion;
use crate::{Result, Split};

static WHITESPACE: LazyLock<Vec<u32>> =
    LazyLock::new(|| separators(Split::Whitespace, '\0'..=char::MAX));
static NOT_IN_WORDS: LazyLock<Vec<u32>> =
    LazyLock::new(|| separators(Split::Words, '\0'..=char::MAX));

fn separators(split: Split, candidates: impl Iterator<Item = char>) -> Vec<u32> {
    character_set(|character| split.separates(character), candidates)
}

impl Expansion {
    /// The rest of the kernel runs once for each element.
    pub fn write_step(&self, kernel: &mut Generator) -> Result<()> {
        let whole = kernel.value(&self.list.operands()[0])?;
        if let Some(valid) = &whole.valid {
            kernel.line(format!("if (!{valid}) continue;"));
        }
        let position = kernel.name("position");
        let count = match self.list.op() {
            Op::Split(split) => {
                self.open_pieces(kernel, &whole, *split, &position)?;
                i32::MAX.into()
            }
            _ => {
                let count = whole.as_class(Class::Long);
                kernel
                    .open(format!("for (uint {position} = 0; {position} < {count}; {position}++)"));
                whole.range().hi
            }
        };
        let position = kernel.plain_value(&position, Range::new(0, (count - 1).max(0)));
        kernel.remember(&self.columns[0], position);
        Ok(())
    }

    fn open_pieces(
        &self,
        kernel: &mut Generator,
        whole: &Value,
        split: Split,
        position: &str,
    ) -> Result<()> {
        let whole = kernel.as_span(whole)?;
        let string = kernel.text(&whole)?;
        kernel.include(CHARACTERS_CL);
        kernel.include(source_file!("split.cl"));
        let set = match split {
            Split::At(only) => kernel.table("uint", &separators(split, (only..=char::MAX).take(2))),
            Split::Whitespace => kernel.table("uint", &WHITESPACE),
            Split::Words => kernel.table("uint", &NOT_IN_WORDS),
        };
        let found = kernel.variable("piece", "found", "{0, 0, 0}");
        let next = format!("next_piece({string}, {set}, {}, &{found})", split.keeps_empty_pieces());
        kernel.open(format!("for (uint {position} = 0; {next}; {position}++)"));
        let start = format!("SPAN_START({}) + {found}.start", whole.code);
        let code =
            kernel.define("ulong", "v", format!("SPAN({start}, {found}.end - {found}.start)"));
        kernel.remember(&self.columns[1], Value { code, valid: None, domain: whole.domain });
        Ok(())
    }
}
