//! Works out, from a file's first lines, its dialect, its columns, and where its rows start.

use itertools::Itertools;

use super::header::Header;
use super::records::{Dialect, Records};
use super::sample::{Row, Sample, usual};
use super::values::{Class, quoted};
use crate::kind::split_compression;
use crate::options::Options;
use crate::schemas::distinct_names;
use crate::text::{Block, line_ends};

/// Of two that fit as well, the earlier is less likely to be part of a value.
pub const DELIMITERS: [u8; 4] = *b"\t|;,";

#[derive(Debug, Clone)]
pub struct Layout {
    pub dialect: Dialect,
    pub names: Vec<String>,
    /// The header's cells, if a row that is just like it can only be another header.
    pub header: Option<Vec<String>>,
    /// The cells of a usual row, with any empty ones after the last column.
    pub cells: usize,
    /// The offset of the first row in the file's text.
    pub start: usize,
    /// Whether its header [says](super::header::is_literal) that every record below it is a row.
    pub is_literal: bool,
    /// Whether a column that has a value with quotes is text.
    pub quotes_mean_text: bool,
}

impl Layout {
    /// None if the file has nothing in it. The error is why it could be read in two ways.
    pub fn of(
        file_name: &str,
        &Block { text: head, is_last: is_whole, .. }: &Block,
        options: &Options,
        notes: &mut Vec<String>,
    ) -> Result<Option<Self>, String> {
        let (declared, after_declaration) = declared_delimiter(head).unzip();
        let skipped =
            after_lines(head, options.skip.unwrap_or(0)).max(after_declaration.unwrap_or(0));
        let sample = |delimiter| {
            let cut = |escape| {
                let dialect = Dialect {
                    delimiter,
                    quote: options.quote.unwrap_or(Some(b'"')),
                    escape: options.escape.unwrap_or(escape),
                    comment: options.comment,
                    trims: options.trim.unwrap_or(true),
                };
                Sample::of(
                    &head[skipped..],
                    is_whole,
                    dialect,
                    1 + line_ends(&head.as_bytes()[..skipped]),
                )
            };
            let plain = cut(None);
            let escaped = (plain.bad_quotes() > 0).then(|| cut(Some(b'\\')));
            escaped.filter(|escaped| escaped.bad_quotes() < plain.bad_quotes()).unwrap_or(plain)
        };
        let sample = match options.delimiter.or(declared) {
            Some(delimiter) => sample(Some(delimiter)),
            None => best_sample(sample, usual_delimiter(file_name), notes),
        };
        if options.escape.is_none() && sample.dialect.escape.is_some() {
            notes.push("took \\ to escape quotes (option escape)".to_owned());
        }

        let is_quoted_text = options.header != Some(false) && sample.is_quoted_text();
        let is_literal = is_quoted_text || options.header != Some(false) && sample.is_literal();
        let start = if options.skip.is_some() || is_literal { 0 } else { sample.start() };
        let Some(first) = sample.rows.get(start) else { return Ok(None) };
        if sample.may_start_above(start) {
            let lines = first.record.line - 1;
            return Err(format!(
                "what is above line {} may be a title or a part of the table. Use read_csv with skip = {lines} or skip = 0",
                first.record.line
            ));
        }
        if start > 0 {
            let (line, title) = (first.record.line, quoted(&sample.rows[0].cells[0].text));
            notes.push(format!(
                "took the table to start on line {line}, under {title} (option skip)"
            ));
        }
        let has_header = match options.header {
            Some(has_header) => has_header,
            None => is_literal || guess_header(&sample, start, notes)?,
        };
        let rows = &sample.rows[start..];
        let cells = usual(rows.iter().map(|row| row.cells.len()));
        let reach = rows.iter().map(Row::reach).max().unwrap_or(0);
        let width = match has_header {
            true => reach.min(first.cells.len()),
            false => reach.max(cells - 1).min(cells),
        };
        let header = first.cells.iter().take(width).map(|cell| cell.text.to_string()).collect_vec();
        let given = if has_header { &header[..] } else { &[] };
        Ok(Some(Self {
            dialect: sample.dialect,
            names: names(width.max(options.names.len()), &options.names, given, notes),
            header: (has_header && !is_literal && (width > 1 || sample.names_columns(start)))
                .then_some(header),
            cells,
            start: skipped + if has_header { first.end } else { first.record.start },
            is_literal,
            // A lone column and its name may both have the quotes of a program that quotes everything.
            quotes_mean_text: is_quoted_text || is_literal && width > 1,
        }))
    }
}

/// Excel's `sep=;`, and the offset of the line after it.
fn declared_delimiter(head: &str) -> Option<(u8, usize)> {
    let end = after_lines(head, 1);
    let line = head[..end].trim_end_matches(['\r', '\n']).trim_matches('"');
    match line.to_lowercase().strip_prefix("sep=")?.as_bytes() {
        [delimiter, padding @ ..] if padding.iter().all(|byte| byte == delimiter) => {
            Some((*delimiter, end))
        }
        _ => None,
    }
}

fn after_lines(text: &str, lines: usize) -> usize {
    let plain = Dialect { delimiter: None, quote: None, escape: None, comment: None, trims: false };
    let (mut records, mut cells) = (Records::new(text, plain, 1), Vec::new());
    std::iter::from_fn(|| records.next(&mut cells)).take(lines).for_each(drop);
    records.offset()
}

/// The one that the file's extension promises.
fn usual_delimiter(file_name: &str) -> u8 {
    match split_compression(file_name).0.rsplit('.').next() {
        Some("tsv" | "tab") => b'\t',
        Some("tbl" | "psv") => b'|',
        _ => b',',
    }
}

fn best_sample<'a>(
    sample: impl Fn(Option<u8>) -> Sample<'a>,
    promised: u8,
    notes: &mut Vec<String>,
) -> Sample<'a> {
    let single = sample(None);
    // Such as `1,5` or `May 5, 2024`, under a name.
    let is_of_values = single.rows.len() > 1 && single.rows[1..].iter().all(Row::has_typed_value);
    let tables = DELIMITERS.into_iter().rev().map(|delimiter| sample(Some(delimiter)));
    let tables =
        tables.filter(|table| table.is_table() && (!is_of_values || table.rows[0].cells.len() > 1));
    let is_promised = |table: &Sample| table.dialect.delimiter == Some(promised);
    // `.csv` promises little, and a comma is often part of a value.
    let is_likely = |table: &Sample| is_promised(table) && promised != b',';
    let Some(best) = tables.max_by_key(|table| (table.merit(), table.width(), is_likely(table)))
    else {
        return single;
    };
    if let Some(delimiter) = best.dialect.delimiter.filter(|_| !is_promised(&best)) {
        notes.push(format!("took {:?} to separate columns (option delim)", char::from(delimiter)));
    }
    best
}

fn guess_header(sample: &Sample, at: usize, notes: &mut Vec<String>) -> Result<bool, String> {
    let (row, header) = (&sample.rows[at], Header::of(sample, at));
    if header == Header::Ambiguous {
        return Err(format!(
            "line {} may be the columns' names or a row. Use read_csv with header = true or header = false",
            row.record.line
        ));
    }
    let is_header = header != Header::Values;
    // Such as an address, or `A1` above `A2`.
    let is_like_values = |column: usize| {
        let is_code = |row: &Row| {
            row.cells
                .get(column)
                .is_some_and(|cell| cell.text.contains(|it: char| it.is_ascii_digit() || it == '@'))
        };
        let is_text = |row: &Row| row.classes.get(column) == Some(&Class::Text);
        sample.rows.len() > at + 1
            && sample.rows[at..].iter().all(|row| is_code(row) && is_text(row))
    };
    let is_in_doubt = row.has_typed_value()
        || (0..row.cells.len()).any(is_like_values)
        || header != Header::Sure && sample.recurs(at);
    if !is_header || is_in_doubt {
        let what = if is_header { "the columns' names" } else { "a row, not a header" };
        notes.push(format!("took line {} for {what} (option header)", row.record.line));
    }
    Ok(is_header)
}

/// Each column's name is the option's, or else the header's, or else made from its position.
fn names(
    width: usize,
    chosen: &[String],
    header: &[String],
    notes: &mut Vec<String>,
) -> Vec<String> {
    let name = |column: usize| {
        let given = chosen.get(column).or(header.get(column));
        let given = given
            .map(|name| name.trim_matches(|edge: char| edge.is_whitespace() || edge == '\u{feff}'));
        given
            .filter(|name| !name.is_empty())
            .map_or_else(|| format!("column{column}"), String::from)
    };
    let names = (0..width).map(name).collect_vec();
    let distinct = distinct_names(&names);
    for (name, other) in names.iter().zip(&distinct).filter(|(name, other)| name != other) {
        notes.push(format!("renamed another column {name} to {other} (option names)"));
    }
    distinct
}
