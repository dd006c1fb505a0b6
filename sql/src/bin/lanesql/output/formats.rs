//! Prints a result batch by batch, in the format that was asked for.

use std::io::{IsTerminal, Write};
use std::sync::Arc;

use clap::ValueEnum;
use lanesql::arrow::array::{ArrayRef, RecordBatch, StringArray};
use lanesql::arrow::datatypes::SchemaRef;
use lanesql::arrow::{csv, json};

use super::tables::{Fitted, Plans, Whole};
use super::text::{is_command, markdown};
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
    encoder: Box<dyn Encoder>,
    /// An empty batch, until there has been another.
    stand_in: Option<RecordBatch>,
    /// Whether the encoder leaves in characters that a terminal must not get.
    escapes: bool,
}

impl Printer {
    pub fn new(layout: Layout, schema: SchemaRef, is_plan: bool) -> Self {
        let is_terminal = std::io::stdout().is_terminal();
        let encoder: Box<dyn Encoder> = match layout.format {
            Format::Table if is_plan => Box::new(Plans),
            Format::Table if is_terminal => {
                let (_, width) = console::Term::stdout().size();
                Box::new(Fitted::new(&schema, width.into(), layout.most_rows))
            }
            Format::Table => Box::new(Whole::new(&schema)),
            Format::Csv => Box::new(Csv { has_started: false }),
            Format::Json => Box::new(json_writer::<json::writer::JsonArray>()),
            Format::Ndjson => Box::new(json_writer::<json::writer::LineDelimited>()),
            Format::Markdown => Box::new(Markdown { has_started: false }),
        };
        let escapes = is_terminal && layout.format != Format::Table;
        Self { encoder, stand_in: Some(RecordBatch::new_empty(schema)), escapes }
    }

    /// The text that `batch` adds, for [`print`](Self::print).
    pub fn encode(&mut self, batch: &RecordBatch) -> Result<String> {
        self.stand_in = None;
        self.encoder.batch(&far_times::spelt_out(batch)?)
    }

    pub fn finish(mut self) -> Result<()> {
        let heading = self.stand_in.take().map(|empty| self.encoder.batch(&empty)).transpose()?;
        let rest = self.encoder.finish()?;
        self.print(&(heading.unwrap_or_default() + &rest))
    }

    pub fn print(&self, text: &str) -> Result<()> {
        let mut stdout = std::io::stdout().lock();
        match self.escapes && text.contains(|character| is_command(character) && character != '\n')
        {
            true => write!(stdout, "{}", itertools::join(text.split('\n').map(printable), "\n"))?,
            false => stdout.write_all(text.as_bytes())?,
        }
        Ok(stdout.flush()?)
    }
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
