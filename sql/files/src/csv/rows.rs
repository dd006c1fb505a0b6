//! Tells a block's rows from its other records: empty ones, repeated headers, footers and ragged ones.

use std::collections::BTreeMap;

use super::layout::Layout;
use super::records::{Cell, Ending, Record, Records};
use super::values::quoted;
use crate::Result;
use crate::file::File;
use crate::options::Options;
use crate::text::{Block, Parsed};

/// The labels of a row that adds up the others, in any case.
const TOTALS: [&str; 8] =
    ["total", "totals", "grand total", "sum", "summe", "gesamt", "totaal", "totale"];

/// The most rows of a footer, from its totals on.
pub const FOOTER_ROWS: usize = 5;

/// A line is likely to start a record if so many records from it on have the table's width.
const WITNESSES: usize = 3;

/// The lines that are tried for that.
const CANDIDATES: usize = 64;

pub fn is_label_of_totals(text: &str) -> bool {
    let word = text.split([':', '(']).next().unwrap_or_default().trim_end();
    TOTALS.iter().any(|total| word.eq_ignore_ascii_case(total))
}

/// The offset at which a row seems to start in text from the middle of a file.
pub fn likely_start(layout: &Layout, text: &str) -> Option<usize> {
    let bytes = text.as_bytes();
    let starts = memchr::memchr2_iter(b'\n', b'\r', bytes).map(|end| end + 1);
    let mut starts =
        starts.filter(|&start| bytes.get(start).is_some_and(|next| *next != b'\n')).peekable();
    let first = *starts.peek()?;
    let is_likely = |&start: &usize| {
        let (mut records, mut cells) =
            (Records::new(&text[start..], layout.dialect, 1), Vec::new());
        (0..WITNESSES).all(|_| {
            records.next(&mut cells).is_some_and(|record| {
                record.ending == Ending::Line
                    && !record.has_stray_quote
                    && cells.len() == layout.cells
            })
        })
    };
    starts.take(CANDIDATES).find(is_likely).or(Some(first))
}

/// What was done about a record that is not a plain row.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Repair {
    Empty,
    Header,
    Dropped,
    Overlong,
    StrayQuote,
    Trimmed,
}

/// For each kind, the first line and the number of records.
#[derive(Debug, Default)]
pub struct Repairs(BTreeMap<Repair, (usize, usize)>);

impl Repairs {
    fn add(&mut self, repair: Repair, line: usize, count: usize) {
        self.0.entry(repair).or_insert((line, 0)).1 += count;
    }

    /// Takes in those of a later block, whose lines are counted from `first_line`.
    pub fn absorb(&mut self, later: Self, first_line: usize) {
        later
            .0
            .into_iter()
            .for_each(|(repair, (line, count))| self.add(repair, first_line + line, count));
    }

    pub fn notes(&self) -> impl Iterator<Item = String> {
        self.0.iter().map(|(repair, (line, count))| {
            let lines = match count - 1 {
                0 => format!("line {line}"),
                more => format!("line {line} and {more} more"),
            };
            match repair {
                Repair::Empty => {
                    format!("left out {lines}, with no values (option keep_empty_rows)")
                }
                Repair::Header => {
                    format!("left out the header's repeat on {lines} (option header)")
                }
                Repair::Dropped => format!("left out {lines}, with too many or too few values"),
                Repair::Overlong => format!("left out empty cells past the last column on {lines}"),
                Repair::StrayQuote => {
                    format!("kept stray quotes as text on {lines} (option quote)")
                }
                Repair::Trimmed => "left out spaces around values (option trim)".to_owned(),
            }
        })
    }
}

/// One file's rows.
pub struct Rows<'a> {
    pub file: &'a File,
    pub layout: &'a Layout,
    pub options: &'a Options,
}

impl Rows<'_> {
    /// Calls `visit` with each row's line and its cells, one for each column.
    pub fn visit<'b>(
        &self,
        block: &Block<'b>,
        mut visit: impl FnMut(usize, &mut [Cell<'b>]),
    ) -> Result<Parsed<Repairs>> {
        let (options, width) = (self.options, self.layout.names.len());
        let text = if block.is_last { self.without_footer(block)? } else { block.text };
        let keeps_empty_rows = options.keeps_empty_rows || self.layout.is_literal;
        let mut records = Records::new(text, self.layout.dialect, block.first_line);
        let (mut cells, mut repairs) = (Vec::new(), Repairs::default());
        while let Some(record) = records.next(&mut cells) {
            let mut repaired = |repair| repairs.add(repair, record.line, 1);
            if record.ending != Ending::Line && !block.is_last {
                return Ok(Parsed { output: repairs, length: record.start });
            }
            if record.ending == Ending::InQuotes {
                return Err(self.file.fault(format_args!(
                    "a quote on line {} is never closed. The file may be cut short; if its quotes \
                     are plain text, read it with quote = ''",
                    record.line
                )));
            }
            if cells.iter().all(Cell::is_blank) {
                let is_bare_line = cells.len() < width.min(2);
                if !is_bare_line && !keeps_empty_rows {
                    repaired(Repair::Empty);
                }
                if is_bare_line || !keeps_empty_rows {
                    continue;
                }
            } else if self.is_header(&cells) {
                repaired(Repair::Header);
                continue;
            }
            let is_short = cells.len() < width && !options.null_padding;
            if is_short || cells.iter().skip(width).any(|cell| !cell.text.is_empty()) {
                if !options.ignore_errors {
                    let is_last = block.is_last && text[records.offset()..].trim().is_empty();
                    return Err(self.ragged(record, cells.len(), is_last));
                }
                repaired(Repair::Dropped);
                continue;
            }
            if cells.len() > width.max(self.layout.cells) {
                repaired(Repair::Overlong);
            }
            if record.has_stray_quote {
                repaired(Repair::StrayQuote);
            }
            if record.is_trimmed && options.trim.is_none() {
                repaired(Repair::Trimmed);
            }
            cells.resize(width, Cell::default());
            visit(record.line, &mut cells);
        }
        Ok(Parsed { output: repairs, length: block.text.len() })
    }

    /// The same for a block each of whose lines is known to be a row. `visit` gets the first `columns`
    /// cells, and the rest of the line is passed over. It gives the length of the whole lines.
    pub fn visit_lines<'b>(
        &self,
        block: &Block<'b>,
        columns: usize,
        mut visit: impl FnMut(usize, &mut [Cell<'b>]),
    ) -> usize {
        let mut records = Records::new(block.text, self.layout.dialect, block.first_line)
            .first_cells(columns.max(1));
        let mut cells = Vec::new();
        while let Some(record) = records.next(&mut cells) {
            if record.ending != Ending::Line {
                return record.start;
            }
            cells.resize(columns, Cell::default());
            visit(record.line, &mut cells);
        }
        block.text.len()
    }

    #[inline]
    fn is_header(&self, cells: &[Cell]) -> bool {
        let is_name = |(name, cell): (&String, &Cell)| {
            cell.text.strip_prefix('\u{feff}').unwrap_or(&cell.text) == name
        };
        let header = self.layout.header.as_ref().filter(|header| header.len() <= cells.len());
        header.is_some_and(|header| header.iter().zip(cells).all(is_name))
    }

    fn ragged(&self, record: Record, cells: usize, is_last: bool) -> crate::Error {
        let (line, width) = (record.line, self.layout.names.len());
        let mut ways = Vec::new();
        ways.extend(is_last.then_some("skip_footer = 1 to leave out a footer"));
        ways.extend((cells < width).then_some("null_padding = true to fill it with NULLs"));
        ways.extend((cells > width).then_some("another delim or quote if those cut it wrongly"));
        ways.push("ignore_errors = true to leave out such lines");
        let is_cut = record.ending == Ending::Text && cells < width;
        self.file.fault(format_args!(
            "line {line} has {cells} value{}, but the table has {width}{}. Use read_csv with {}",
            if cells == 1 { "" } else { "s" },
            if is_cut { "; the file may be cut short" } else { "" },
            ways.join(", or ")
        ))
    }

    /// A row of totals would be counted twice in every sum, so the user has to say what it is.
    fn without_footer<'b>(&self, block: &Block<'b>) -> Result<&'b str> {
        let mut records = Records::new(block.text, self.layout.dialect, block.first_line);
        let (mut cells, mut starts, mut totals) = (Vec::new(), Vec::new(), Vec::new());
        while let Some(record) = records.next(&mut cells) {
            let Some(label) = cells.iter().find(|cell| !cell.is_blank()) else { continue };
            let is_whole = cells.len() > 1 && cells.len() >= self.layout.names.len();
            if is_whole && !self.layout.is_literal && is_label_of_totals(&label.text) {
                totals.push((record, label.text.clone(), starts.len()));
            }
            starts.push(record.start);
        }
        match (self.options.skip_footer, &totals[..]) {
            (Some(count @ 1..), _) => {
                let start = starts.len().checked_sub(count).map_or(0, |first| starts[first]);
                Ok(&block.text[..start])
            }
            (None, [(record, label, above @ 1..)]) if starts.len() - above <= FOOTER_ROWS => {
                Err(self.file.fault(format_args!(
                    "line {} starts with {}, and may add up the others. Use read_csv with \
                     skip_footer = {} to end the table above it, or skip_footer = 0 to keep it",
                    record.line,
                    quoted(label),
                    starts.len() - above
                )))
            }
            _ => Ok(block.text),
        }
    }
}
