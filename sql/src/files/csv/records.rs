//! Cuts delimited text into records and cells.
//!
//! The `csv` crates do not say whether a cell was quoted, and pass over stray and unclosed quotes,
//! which is how rows get lost without a word.

use std::borrow::Cow;

use super::super::text::line_ends;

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
}

impl Dialect {
    /// The length of the whole records at the start of `text`.
    pub fn whole_records(self, text: &str) -> usize {
        // A `\n` may be about to follow.
        let text = text.strip_suffix('\r').unwrap_or(text);
        if self.quote.and_then(|quote| memchr::memchr(quote, text.as_bytes())).is_none() {
            return memchr::memrchr2(b'\n', b'\r', text.as_bytes()).map_or(0, |last| last + 1);
        }
        let (mut records, mut cells, mut whole) = (Records::new(text, self, 1), Vec::new(), 0);
        while records.next(&mut cells).is_some_and(|record| record.ending == Ending::Line) {
            whole = records.at;
        }
        whole
    }
}

impl<'a> Records<'a> {
    pub fn new(text: &'a str, dialect: Dialect, line: usize) -> Self {
        Self { text, dialect, at: 0, line }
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
            self.at = self.end_of_plain(b'\n');
        } else {
            loop {
                cells.push(self.cell(&mut record));
                if self.byte(self.at).is_none_or(|next| Some(next) != self.dialect.delimiter) {
                    break;
                }
                self.at += 1;
            }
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

    fn end_of_plain(&self, delimiter: u8) -> usize {
        let rest = &self.text.as_bytes()[self.at..];
        let ends = |&byte: &u8| byte == delimiter || byte == b'\n' || byte == b'\r';
        self.at + rest.iter().position(ends).unwrap_or(rest.len())
    }

    fn cell(&mut self, record: &mut Record) -> Cell<'a> {
        let (first, delimiter) =
            (self.after_spaces(self.at), self.dialect.delimiter.unwrap_or(b'\n'));
        if let Some(quote) = self.dialect.quote.filter(|&quote| self.byte(first) == Some(quote)) {
            let Some((text, closed)) = self.quoted(first + 1, quote) else {
                (record.ending, self.at) = (Ending::InQuotes, self.text.len());
                return Cell::default();
            };
            let end = self.after_spaces(closed);
            if self.byte(end).is_none_or(|next| [delimiter, b'\n', b'\r'].contains(&next)) {
                self.line += line_ends(&self.text[first..closed]);
                self.at = end;
                return Cell { text, is_quoted: true };
            }
            record.has_stray_quote = true;
        }
        let end = self.end_of_plain(delimiter);
        let text = &self.text[first..end];
        let text = if self.dialect.trims { text.trim_end_matches(' ') } else { text };
        record.is_trimmed |= text.len() < end - self.at;
        self.at = end;
        Cell { text: text.into(), is_quoted: false }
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
                return Some((value + &self.text[from..at], at + 1));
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
    fn a_cut_never_falls_inside_a_record() {
        let text = "a,\"b\nc\"\r\n\"\"\"\",e\r\nf";
        let cuts = (0..=text.len()).map(|length| COMMAS.whole_records(&text[..length]));
        assert_eq!(Vec::from_iter(itertools::Itertools::dedup(cuts)), [0, 9, 17]);
    }
}
