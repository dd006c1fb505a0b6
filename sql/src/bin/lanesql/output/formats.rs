//! Prints a result batch by batch, in the format that was asked for.

use std::io::{IsTerminal, Write};
use std::sync::Arc;

use clap::ValueEnum;
use lanesql::arrow::array::{ArrayRef, RecordBatch, StringArray};
use lanesql::arrow::datatypes::SchemaRef;
use lanesql::arrow::ipc::writer::StreamWriter;
use lanesql::arrow::{csv, json};
use lanesql::display::is_command;

use super::tables::{Fitted, Plans, Vertical, Whole};
use super::{far_times, printable, text_rows};
use crate::Result;

#[derive(Debug, Clone, Copy, PartialEq, ValueEnum)]
pub enum Format {
    /// Aligned columns
    Table,
    /// A header line, then a line for each row; NULL is an empty field
    Csv,
    /// An array with an object for each row
    Json,
    /// A line with an object for each row
    #[value(alias = "jsonl", alias = "jsonlines")]
    Ndjson,
    /// A table for a Markdown document
    Markdown,
    /// A line for each value, after its column's name
    #[value(alias = "line")]
    Vertical,
    /// Arrow's IPC stream, for another program to read
    Arrow,
}

#[derive(Clone, Copy)]
pub struct Layout {
    pub format: Format,
    /// Of a table on a terminal.
    pub most_rows: usize,
}

/// Turns a result into text. Arrow's writers are not given stdout itself, since they would wrap
/// its errors in their own, and hide a closed pipe.
pub(super) trait Encoder {
    /// What can be printed now.
    fn batch(&mut self, batch: &RecordBatch) -> Result<String>;

    /// The rest. There has been a batch, if only an empty one.
    fn finish(&mut self) -> Result<String> {
        Ok(String::new())
    }
}

pub struct Printer {
    writer: Writer,
    /// An empty batch, until there has been another.
    stand_in: Option<RecordBatch>,
}

enum Writer {
    Text {
        encoder: Box<dyn Encoder>,
        /// Whether the encoder leaves in characters that a terminal must not get.
        escapes: bool,
    },
    Arrow(Box<StreamWriter<Vec<u8>>>),
}

impl Printer {
    pub fn new(layout: Layout, schema: SchemaRef, is_plan: bool) -> Result<Self> {
        let is_terminal = std::io::stdout().is_terminal();
        let encoder: Box<dyn Encoder> = match layout.format {
            Format::Table | Format::Vertical if is_plan => Box::new(Plans),
            Format::Table if is_terminal => {
                let (_, width) = console::Term::stdout().size();
                Box::new(Fitted::new(&schema, width.into(), layout.most_rows))
            }
            Format::Table => Box::new(Whole::new(&schema)),
            Format::Csv => Box::new(Csv { has_started: false }),
            Format::Json => Box::new(json_writer::<json::writer::JsonArray>()),
            Format::Ndjson => Box::new(json_writer::<json::writer::LineDelimited>()),
            Format::Markdown => Box::new(Markdown { has_started: false }),
            Format::Vertical => Box::new(Vertical::default()),
            Format::Arrow if is_terminal => {
                return Err("the format arrow is binary; send it to a file or a pipe".into());
            }
            Format::Arrow => {
                let stream = StreamWriter::try_new(Vec::new(), &schema)?;
                return Ok(Self { writer: Writer::Arrow(Box::new(stream)), stand_in: None });
            }
        };
        let escapes = is_terminal && !matches!(layout.format, Format::Table | Format::Vertical);
        let stand_in = Some(RecordBatch::new_empty(schema));
        Ok(Self { writer: Writer::Text { encoder, escapes }, stand_in })
    }

    /// The bytes that `batch` adds, for [`print`](Self::print).
    pub fn encode(&mut self, batch: &RecordBatch) -> Result<Vec<u8>> {
        self.stand_in = None;
        match &mut self.writer {
            Writer::Text { encoder, escapes } => {
                Ok(bytes_of(encoder.batch(&far_times::spelt_out(batch)?)?, *escapes))
            }
            Writer::Arrow(stream) => {
                stream.write(batch)?;
                Ok(std::mem::take(stream.get_mut()))
            }
        }
    }

    pub fn finish(mut self) -> Result<()> {
        let heading = self.stand_in.take().map(|empty| self.encode(&empty)).transpose()?;
        let rest = match self.writer {
            Writer::Text { mut encoder, escapes } => bytes_of(encoder.finish()?, escapes),
            Writer::Arrow(stream) => stream.into_inner()?,
        };
        Self::print(&[heading.unwrap_or_default(), rest].concat())
    }

    pub fn print(bytes: &[u8]) -> Result<()> {
        let mut stdout = std::io::stdout().lock();
        stdout.write_all(bytes)?;
        Ok(stdout.flush()?)
    }
}

fn bytes_of(text: String, escapes: bool) -> Vec<u8> {
    if escapes && text.contains(|character| is_command(character) && character != '\n') {
        return itertools::join(text.split('\n').map(printable), "\n").into_bytes();
    }
    text.into_bytes()
}

struct Csv {
    has_started: bool,
}

impl Encoder for Csv {
    fn batch(&mut self, batch: &RecordBatch) -> Result<String> {
        // Arrow's writer takes no lists or structs.
        let flat = |(position, column): (usize, &ArrayRef)| -> Result<_> {
            let name = batch.schema_ref().field(position).name();
            if !column.data_type().is_nested() {
                return Ok((name, column.clone()));
            }
            let texts = text_rows(&batch.project(&[position])?)?.into_iter().flatten();
            Ok((name, Arc::new(StringArray::from_iter(texts)) as ArrayRef))
        };
        let columns: Result<Vec<_>> = batch.columns().iter().enumerate().map(flat).collect();
        let has_header = !std::mem::replace(&mut self.has_started, true);
        let mut writer = csv::WriterBuilder::new().with_header(has_header).build(Vec::new());
        writer.write(&RecordBatch::try_from_iter(columns?)?)?;
        Ok(String::from_utf8(writer.into_inner())?)
    }
}

fn json_writer<F: json::writer::JsonFormat>() -> json::Writer<Vec<u8>, F> {
    json::WriterBuilder::new().with_explicit_nulls(true).build(Vec::new())
}

impl<F: json::writer::JsonFormat> Encoder for json::Writer<Vec<u8>, F> {
    fn batch(&mut self, batch: &RecordBatch) -> Result<String> {
        self.write(batch)?;
        Ok(String::from_utf8(std::mem::take(self.get_mut()))?)
    }

    fn finish(&mut self) -> Result<String> {
        json::Writer::finish(self)?;
        let end = String::from_utf8(std::mem::take(self.get_mut()))?;
        Ok(if end.is_empty() { end } else { end + "\n" })
    }
}

struct Markdown {
    has_started: bool,
}

impl Encoder for Markdown {
    fn batch(&mut self, batch: &RecordBatch) -> Result<String> {
        let (fields, mut lines) = (batch.schema_ref().fields(), Vec::<Vec<_>>::new());
        if !std::mem::replace(&mut self.has_started, true) {
            let alignment = |is_numeric| if is_numeric { "--:" } else { "---" }.to_owned();
            lines.push(fields.iter().map(|field| markdown(field.name())).collect());
            lines.push(
                fields.iter().map(|field| alignment(field.data_type().is_numeric())).collect(),
            );
        }
        for row in text_rows(batch)? {
            lines
                .push(row.iter().map(|cell| markdown(cell.as_deref().unwrap_or("NULL"))).collect());
        }
        Ok(lines.iter().map(|cells| format!("| {} |\n", cells.join(" | "))).collect())
    }
}

/// `text` for a cell of a Markdown table, with no markup, HTML, mention or link in it.
fn markdown(text: &str) -> String {
    let (text, mut escaped) = (printable(text), String::new());
    for (position, character) in text.char_indices() {
        let (before, rest) = text.split_at(position);
        let starts_link = rest.starts_with("://")
            || character == '.'
                && before
                    .get(position.saturating_sub(3)..)
                    .is_some_and(|last| last.eq_ignore_ascii_case("www"));
        if starts_link || "\\`*_[]<>|&~$@#".contains(character) {
            escaped.push('\\');
        }
        escaped.push(character);
    }
    escaped
}
