//! Cuts delimited text into records and cells.
//!
//! The `csv` crates do not say whether a cell was quoted, and pass over stray and unclosed quotes,
//! which is how rows get lost without a word.

use std::borrow::Cow;

use wide::u8x16;

use crate::text::line_ends;

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Dialect {
    /// None for a file of one column.
    pub delimiter: Option<u8>,
    pub quote: Option<u8>,
    /// What makes the next quote part of a value, besides another quote.
    pub escape: Option<u8>,
    pub comment: Option<u8>,
    /// Whether spaces around a cell, outside its quotes, are left out.
    pub trims: bool,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Cell<'a> {
    pub text: Cow<'a, str>,
    pub is_quoted: bool,
}

impl Cell<'_> {
    pub fn is_blank(&self) -> bool {
        self.text.is_empty() && !self.is_quoted
    }
}

#[derive(Debug, Clone, Copy)]
pub struct Record {
    pub line: usize,
    /// Its offset in the text.
    pub start: usize,
    pub ending: Ending,
    /// Whether a cell starts with a quote that does not enclose it.
    pub has_stray_quote: bool,
    pub is_trimmed: bool,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Ending {
    Line,
    Text,
    InQuotes,
}

pub struct Records<'a> {
    text: &'a str,
    dialect: Dialect,
    at: usize,
    line: usize,
    separators: Separators,
    /// The cells that are cut of each record.
    wanted: usize,
}

/// Finds the delimiters and line ends, 64 bytes at a time.
#[derive(Clone, Copy)]
struct Separators {
    delimiter: u8x16,
    /// A bit for each of the bytes from the offset `base` on.
    mask: u64,
    base: usize,
}

impl Separators {
    const WINDOW: usize = u64::BITS as usize;

    fn new(bytes: &[u8], delimiter: u8) -> Self {
        let mut separators = Self { delimiter: u8x16::splat(delimiter), mask: 0, base: 0 };
        separators.load(bytes, 0);
        separators
    }

    /// The offset of the first from `at` on, or else of the end.
    #[inline]
    fn find(&mut self, bytes: &[u8], mut at: usize) -> usize {
        loop {
            if at.wrapping_sub(self.base) >= Self::WINDOW {
                self.load(bytes, at);
            }
            match self.mask >> (at - self.base) {
                0 => at = self.base + Self::WINDOW,
                ahead => return at + ahead.trailing_zeros() as usize,
            }
        }
    }

    #[inline]
    fn load(&mut self, bytes: &[u8], at: usize) {
        let window = bytes[at..].first_chunk().copied().unwrap_or_else(|| {
            let mut padded = [b'\n'; Self::WINDOW];
            padded[..bytes.len() - at].copy_from_slice(&bytes[at..]);
            padded
        });
        let mask = window.as_chunks::<16>().0.iter().rev().fold(0, |mask, lanes| {
            let is = |byte| u8x16::new(*lanes).simd_eq(byte);
            let found = is(self.delimiter) | is(u8x16::splat(b'\n')) | is(u8x16::splat(b'\r'));
            mask << 16 | u64::from(found.to_bitmask())
        });
        (self.mask, self.base) = (mask, at);
    }
}

impl<'a> Records<'a> {
    pub fn new(text: &'a str, dialect: Dialect, line: usize) -> Self {
        let separators = Separators::new(text.as_bytes(), dialect.delimiter.unwrap_or(b'\n'));
        Self { text, dialect, at: 0, line, separators, wanted: usize::MAX }
    }

    /// The offset of the next record.
    pub fn offset(&self) -> usize {
        self.at
    }

    /// The next record, whose cells replace those in `cells`. A comment has none.
    pub fn next(&mut self, cells: &mut Vec<Cell<'a>>) -> Option<Record> {
        let first = self.byte(self.at)?;
        let mut record = Record {
            line: self.line,
            start: self.at,
            ending: Ending::Line,
            has_stray_quote: false,
            is_trimmed: false,
        };
        cells.clear();
        if Some(first) == self.dialect.comment {
            let rest = &self.text.as_bytes()[self.at..];
            self.at += memchr::memchr2(b'\n', b'\r', rest).unwrap_or(rest.len());
        } else {
            self.cells(cells, &mut record);
        }
        match &self.text.as_bytes()[self.at..] {
            [] if record.ending == Ending::Line => record.ending = Ending::Text,
            [] => {}
            [b'\r', b'\n', ..] => self.at += 2,
            _ => self.at += 1,
        }
        self.line += 1;
        Some(record)
    }

    /// Cuts only the first `count` cells of each record. Each record must then be one line.
    pub fn first_cells(self, count: usize) -> Self {
        Self { wanted: count, ..self }
    }

    #[inline]
    fn cells(&mut self, cells: &mut Vec<Cell<'a>>, record: &mut Record) {
        // No UTF-8 has this byte.
        let [delimiter, quote] =
            [self.dialect.delimiter, self.dialect.quote].map(|byte| byte.unwrap_or(0xff));
        let (text, bytes, mut at) = (self.text, self.text.as_bytes(), self.at);
        // A copy can stay in registers.
        let mut separators = self.separators;
        loop {
            let end = separators.find(bytes, at);
            let is_edge = |byte: &u8| *byte == b' ' || *byte == quote;
            if end > at && (is_edge(&bytes[at]) || is_edge(&bytes[end - 1])) {
                self.at = at;
                cells.push(self.cell(record));
                at = self.at;
            } else {
                cells.push(Cell { text: text[at..end].into(), is_quoted: false });
                at = end;
            }
            if bytes.get(at) != Some(&delimiter) {
                break;
            }
            if cells.len() == self.wanted {
                at = memchr::memchr2(b'\n', b'\r', &bytes[at..])
                    .map_or(bytes.len(), |rest| at + rest);
                break;
            }
            at += 1;
        }
        (self.at, self.separators) = (at, separators);
    }

    fn byte(&self, at: usize) -> Option<u8> {
        self.text.as_bytes().get(at).copied()
    }

    fn after_spaces(&self, mut at: usize) -> usize {
        while self.dialect.trims
            && self.byte(at) == Some(b' ')
            && self.dialect.delimiter != Some(b' ')
        {
            at += 1;
        }
        at
    }

    /// A cell that may have quotes or spaces around it.
    fn cell(&mut self, record: &mut Record) -> Cell<'a> {
        let first = self.after_spaces(self.at);
        if let Some(quote) = self.dialect.quote.filter(|&quote| self.byte(first) == Some(quote))
            && let Some(cell) = self.quoted_cell(first, quote, record)
        {
            return cell;
        }
        let end = self.separators.find(self.text.as_bytes(), first);
        let mut text = &self.text[first..end];
        if self.dialect.trims && text.ends_with(' ') {
            text = text.trim_end_matches(' ');
        }
        record.is_trimmed |= text.len() < end - self.at;
        self.at = end;
        Cell { text: text.into(), is_quoted: false }
    }

    /// None if the quote at `first` is a stray one.
    fn quoted_cell(&mut self, first: usize, quote: u8, record: &mut Record) -> Option<Cell<'a>> {
        let Some((text, closed)) = self.quoted(first + 1, quote) else {
            (record.ending, self.at) = (Ending::InQuotes, self.text.len());
            return Some(Cell::default());
        };
        let end = self.after_spaces(closed);
        let ends_cell =
            |next| matches!(next, b'\n' | b'\r') || Some(next) == self.dialect.delimiter;
        if !self.byte(end).is_none_or(ends_cell) {
            record.has_stray_quote = true;
            return None;
        }
        // Without an early exit, this loop is vectorised.
        if text.bytes().fold(false, |found, byte| found | matches!(byte, b'\n' | b'\r')) {
            self.line += line_ends(text.as_bytes());
        }
        self.at = end;
        Some(Cell { text, is_quoted: true })
    }

    /// The value that starts at `from`, and the offset after its closing quote if it has one.
    fn quoted(&self, mut from: usize, quote: u8) -> Option<(Cow<'a, str>, usize)> {
        let escape = self.dialect.escape.unwrap_or(quote);
        let (mut value, mut at) = (Cow::Borrowed(""), from);
        loop {
            at += memchr::memchr2(quote, escape, &self.text.as_bytes()[at..])?;
            let (this, next) = (self.byte(at), self.byte(at + 1));
            if next == Some(quote) || next == this {
                value += &self.text[from..at];
                (from, at) = (at + 1, at + 2);
            } else if this == Some(quote) {
                let rest = &self.text[from..at];
                return Some((if value.is_empty() { rest.into() } else { value + rest }, at + 1));
            } else {
                at += 1;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const COMMAS: Dialect = Dialect {
        delimiter: Some(b','),
        quote: Some(b'"'),
        escape: None,
        comment: None,
        trims: true,
    };

    /// Each record as its line and its cells.
    fn cut(text: &str, dialect: Dialect) -> Vec<String> {
        let (mut records, mut cells) = (Records::new(text, dialect, 1), Vec::new());
        let next = || {
            let line = records.next(&mut cells)?.line;
            Some(format!("{line}:{}", itertools::join(cells.iter().map(|cell| &cell.text), "|")))
        };
        std::iter::from_fn(next).collect()
    }

    #[test]
    fn quotes_hold_delimiters_line_ends_and_quotes() {
        let text = "a, \"b,\r\n\"\"c\"\"\" ,d\r\n\"x\"y,5\"\r,\n";
        assert_eq!(cut(text, COMMAS), ["1:a|b,\r\n\"c\"|d", "3:\"x\"y|5\"", "4:|"]);
        let escaping = Dialect { escape: Some(b'\\'), ..COMMAS };
        assert_eq!(cut(r#""a\"b\\","c\d""#, escaping), [r#"1:a"b\|c\d"#]);
    }

    #[test]
    fn a_cell_of_any_length_is_found() {
        for length in 0..200 {
            let long = "é".repeat(length / 2) + &"x".repeat(length % 2);
            assert_eq!(
                cut(&format!("a,{long},b\n,{long}"), COMMAS),
                [format!("1:a|{long}|b"), format!("2:|{long}")]
            );
        }
    }
}
