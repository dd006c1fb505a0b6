//! The functions of strings that map/reduce closures have.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Int32Array, StringViewArray};
use arrow::datatypes::Int64Type;

use crate::error::unsupported;
use crate::{Result, TextFunction};

/// The operands are of one length, and their strings are views.
pub fn apply(function: TextFunction, operands: &[ArrayRef]) -> Result<ArrayRef> {
    let text = |operand: usize, row| operands[operand].as_string_view().value(row);
    let is_among = |row| move |next: char| text(1, row).contains(next);
    Ok(match function {
        TextFunction::Length => {
            each_row::<_, Int32Array>(operands, |row| text(0, row).chars().count() as i32)
        }
        TextFunction::TrimStart => each_row::<_, StringViewArray>(operands, |row| {
            text(0, row).trim_start_matches(is_among(row))
        }),
        TextFunction::TrimEnd => each_row::<_, StringViewArray>(operands, |row| {
            text(0, row).trim_end_matches(is_among(row))
        }),
        TextFunction::SplitPart => each_row::<_, StringViewArray>(operands, |row| {
            split_part(
                text(0, row),
                text(1, row),
                operands[2].as_primitive::<Int64Type>().value(row),
            )
        }),
        TextFunction::Replace => {
            each_row::<_, StringViewArray>(operands, |row| match text(1, row) {
                "" => text(0, row).to_owned(),
                from => text(0, row).replace(from, text(2, row)),
            })
        }
        TextFunction::Join => each_row::<_, StringViewArray>(&operands[..1], |row| {
            let present = (1..operands.len()).filter(|&operand| operands[operand].is_valid(row));
            Vec::from_iter(present.map(|operand| text(operand, row))).join(text(0, row))
        }),
        _ => {
            return Err(unsupported!("{} cannot be computed on the host", function.definition().0));
        }
    })
}

/// It is NULL where one of `operands` is.
fn each_row<T, A: FromIterator<Option<T>> + Array + 'static>(
    operands: &[ArrayRef],
    value: impl Fn(usize) -> T,
) -> ArrayRef {
    let is_valid = |row| operands.iter().all(|operand| operand.is_valid(row));
    Arc::new(A::from_iter((0..operands[0].len()).map(|row| is_valid(row).then(|| value(row)))))
}

fn split_part<'a>(text: &'a str, separator: &str, position: i64) -> &'a str {
    let skipped = position.unsigned_abs().wrapping_sub(1) as usize;
    let piece = match separator {
        "" => (skipped == 0).then_some(text),
        _ if position > 0 => text.split(separator).nth(skipped),
        _ => text.rsplit(separator).nth(skipped),
    };
    piece.unwrap_or_default()
}
