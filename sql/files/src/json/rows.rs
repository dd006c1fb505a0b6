//! Finds the objects that are a file's rows.

use jiter::Peek;

use super::cursor::{Cursor, Fault};
use crate::file::File;
use crate::text::{Block, Parsed, line_ends};

/// A parser that fails this near the end of a block may only have lacked the rest of a word or an escape.
const LONGEST_TOKEN: usize = r"\ud83d\ude00".len();

/// What is counted of a block.
#[derive(Default)]
pub struct Count {
    pub rows: usize,
    /// The rows that are the last on their lines.
    pub ending_lines: usize,
    /// The arrays around the rows that it opens, less those that it closes.
    pub open_arrays: isize,
}

/// Calls `visit` at the start of each row. The row that a block ends in may be visited in part.
pub fn visit<'a>(
    file: &File,
    block: &Block<'a>,
    mut visit: impl FnMut(&mut Cursor<'a>) -> Result<(), Fault>,
) -> crate::Result<Parsed<Count>> {
    let (text, mut count, mut at) = (block.text, Count::default(), 0);
    let line = |at: usize| block.first_line + line_ends(&text.as_bytes()[..at.min(text.len())]);
    while let Some(byte) = text.as_bytes().get(at) {
        if *byte != b'{' {
            match byte {
                b'[' => count.open_arrays += 1,
                b']' => count.open_arrays -= 1,
                b',' | b' ' | b'\t' | b'\r' | b'\n' => {}
                _ => {
                    return Err(file.fault(format_args!(
                        "line {} has something other than an object for a row",
                        line(at)
                    )));
                }
            }
            at += 1;
            continue;
        }
        let mut cursor = Cursor::new(&text[at..]);
        let what = match visit(&mut cursor) {
            Ok(()) => {
                (at, count.rows) = (at + cursor.offset(), count.rows + 1);
                count.ending_lines += usize::from(matches!(
                    text.as_bytes()[at..],
                    [b'\n', ..] | [b'\r' | b',', b'\n', ..] | [b',', b'\r', b'\n', ..]
                ));
                continue;
            }
            Err(Fault::Syntax(_, offset))
                if !block.is_last && at + offset + LONGEST_TOKEN >= text.len() =>
            {
                break;
            }
            Err(Fault::Syntax(_, offset)) if at + offset >= text.len() => {
                format!("it ends inside the row on line {}; it may be cut short", line(at))
            }
            Err(Fault::Syntax(why, offset)) => {
                format!("line {} is not JSON: {why}", line(at + offset))
            }
            Err(Fault::Other(why)) => format!("line {}: {why}", line(at)),
        };
        return Err(file.fault(what));
    }
    Ok(Parsed { output: count, length: at })
}

/// What comes between a file's first two rows, and so probably between any two.
#[derive(Debug, Clone)]
pub struct Separator {
    text: String,
    /// The offset in it of the second row.
    row: usize,
}

impl Separator {
    pub fn of(head: &str) -> Self {
        Self::after_first_row(head).unwrap_or(Self { text: "\n{".to_owned(), row: 1 })
    }

    fn after_first_row(head: &str) -> Option<Self> {
        let rows = &head[head.find('{')?..];
        let rest = &rows[Cursor::new(rows).source(Peek::Object).ok()?.len() - 1..];
        let row = rest.find('{')?;
        // Within a line, only its first key tells a row from an object in a list.
        let end = if rest[..row].contains('\n') {
            row
        } else {
            rest.find(':').filter(|colon| *colon > row)?
        };
        Some(Self { text: rest[..=end].to_owned(), row })
    }

    /// The offset at which a row seems to start in text from the middle of a file.
    pub fn likely_start(&self, text: &str) -> Option<usize> {
        Some(text.find(&self.text)? + self.row)
    }
}
