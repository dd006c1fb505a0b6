//! Expansion: one row becomes a row for each element of a list, which is never written out.

use std::sync::LazyLock;

use super::{Class, Translator, Value, character_set};
use crate::column::Range;
use crate::column::text::LENGTH_BITS;
use crate::expr::Op;
use crate::spec::{Exit, Opcode, Operand, Type};
use crate::stage::Expansion;
use crate::{Result, Split};

static WHITESPACE: LazyLock<Vec<u32>> =
    LazyLock::new(|| separators(Split::Whitespace, '\0'..=char::MAX));
pub(super) static NOT_IN_WORDS: LazyLock<Vec<u32>> =
    LazyLock::new(|| separators(Split::Words, '\0'..=char::MAX));

fn separators(split: Split, candidates: impl Iterator<Item = char>) -> Vec<u32> {
    character_set(|character| split.separates(character), candidates)
}

impl Expansion {
    /// The rest of the kernel runs once for each element.
    pub fn write_step(&self, kernel: &mut Translator) -> Result<()> {
        let whole = kernel.value(&self.list.operands()[0])?;
        kernel.spec.leave_unless(whole.is_valid(), Exit::Continue);
        let position = match self.list.op() {
            Op::Split(split) => self.open_pieces(kernel, &whole, *split)?,
            Op::Offsets(frame_bytes) => self.open_frames(kernel, &whole, *frame_bytes)?,
            _ => {
                let count = kernel.as_class(&whole, Class::Long);
                kernel.open_counting_loop(Some(count), whole.range().hi)
            }
        };
        kernel.remember(&self.columns[0], position);
        Ok(())
    }

    /// Returns the frame's offset.
    fn open_frames(
        &self,
        kernel: &mut Translator,
        end: &Value,
        frame_bytes: Option<u32>,
    ) -> Result<Value> {
        let (bytes, end) =
            (kernel.value(&self.list.operands()[1])?, kernel.as_class(end, Class::Long));
        let (bytes, next) =
            (kernel.text(&bytes)?, kernel.spec.variable("next", Class::Long.constant(0)));
        kernel.spec.open_loop(|_| {});
        let offset = kernel.spec.copy(next);
        let goes_on = kernel.compute(Opcode::Less, &[offset, end]);
        kernel.spec.leave_unless(goes_on, Exit::Break);
        let size = match frame_bytes {
            Some(size) => Class::Long.constant(size.into()),
            None => kernel.compute(Opcode::FrameSize, &[bytes, offset.read_as(Type::Uint)]),
        };
        let following = kernel.compute(Opcode::Add, &[offset, size]);
        kernel.spec.set(next, following);
        Ok(Value::integer(offset.read_as(Type::Int), Range::unsigned(LENGTH_BITS as u32)))
    }

    /// Returns the piece's position.
    fn open_pieces(&self, kernel: &mut Translator, whole: &Value, split: Split) -> Result<Value> {
        let whole = kernel.as_span(whole)?;
        let string = kernel.text(&whole)?;
        let separators = match split {
            Split::At(only) => kernel.table(&separators(split, (only..=char::MAX).take(2))),
            Split::Whitespace => kernel.table(&WHITESPACE),
            Split::Words => kernel.table(&NOT_IN_WORDS),
        };
        let keeps_empty = Operand::constant(Type::Bool, split.keeps_empty_pieces().into());
        let at = kernel.spec.variable("from", Operand::constant(Type::Uint, 0));
        let position = kernel.open_counting_loop(None, i32::MAX.into());
        let piece = kernel
            .compute(Opcode::NextPiece, &[string, whole.operand, at, keeps_empty, separators]);
        let next = kernel.compute(Opcode::HighHalf, &[piece]);
        let has_ended = kernel.compute(Opcode::Equal, &[next, Operand::ZERO]);
        kernel.spec.leave_if(has_ended, Exit::Break);
        kernel.spec.set(at, next);
        let span = kernel.compute(Opcode::LowHalf, &[piece]);
        kernel.remember(&self.columns[1], Value::new(span, whole.domain));
        Ok(position)
    }
}
