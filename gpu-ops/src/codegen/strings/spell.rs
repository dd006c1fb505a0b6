//! Strings that spell some numbers, such as the fields of a date.
//!
//! The numbers' ranges are mostly small. The host then spells every combination of them, and a row only
//! picks its code from that dictionary. Otherwise the string is joined from several such runs of pieces.

use crate::Result;
use crate::codegen::{Translator, Value};
use crate::column::Range;
use crate::expr::Piece;
use crate::spec::{Opcode, Operand, Type};
use crate::tuning::DICTIONARY_ENTRIES;

/// All the strings that some pieces can make, and the place of the current row's among them.
struct Run {
    strings: Vec<String>,
    place: Operand,
}

impl Run {
    fn new() -> Self {
        Self { strings: vec![String::new()], place: Operand::constant(Type::Uint, 0) }
    }

    fn has_room_for(&self, range: Range) -> bool {
        range.span() < (DICTIONARY_ENTRIES / self.strings.len()) as u128
    }
}

impl Translator<'_> {
    pub(in crate::codegen) fn spell(
        &mut self,
        pieces: &[Piece],
        numbers: &[Value],
    ) -> Result<Value> {
        let (mut parts, mut run) = (Vec::new(), Run::new());
        for (piece, number) in pieces.iter().zip(numbers) {
            if let Piece::Text(text) = piece {
                run.strings.iter_mut().for_each(|string| *string += text);
                continue;
            }
            if !run.has_room_for(number.range()) {
                parts.push(self.coded(&run.strings, run.place));
                run = Run::new();
            }
            match piece {
                Piece::Digits(width) if !run.has_room_for(number.range()) => {
                    parts.push(self.digits(number, *width, 0)?);
                }
                _ => self.lengthen(&mut run, piece, number),
            }
        }
        let last = self.coded(&run.strings, run.place);
        if parts.is_empty() {
            return Ok(last);
        }
        parts.push(last);
        let valid = self.all_valid(numbers);
        let separator = self.value(&"".into())?.with_valid(valid);
        self.join(&separator, &parts)
    }

    fn lengthen(&mut self, run: &mut Run, piece: &Piece, number: &Value) {
        let range = number.range();
        let (offset, stride) =
            (self.offset(number, range), self.count("stride", run.strings.len()));
        run.place = self.compute(Opcode::AddPlace, &[offset, run.place, stride]);
        let ends = (range.lo..=range.hi).map(|number| piece.spell(number));
        let both = itertools::iproduct!(ends, &run.strings);
        run.strings = both.map(|(end, start)| [start.as_str(), &end].concat()).collect();
    }
}
