//! Prints results and messages.

use std::io::Write;

use clap::ValueEnum;
use comfy_table::{CellAlignment, Table};
use lanesql::arrow::array::RecordBatch;
use lanesql::arrow::datatypes::SchemaRef;
use lanesql::arrow::util::display::{ArrayFormatter, FormatOptions};
use lanesql::arrow::{csv, json};

use crate::Result;

/// Borders, and a line under the header only.
const BORDERS: &str = "||--+-++|    ++++++";

/// Prints a line on stderr. Unlike `eprintln!` it does not panic if that is closed.
macro_rules! note {
    ($($message:tt)*) => {{
        use std::io::Write as _;
        let _ = writeln!(std::io::stderr(), "{}", $crate::output::printable(&format!($($message)*)));
    }};
}
pub(crate) use note;

#[derive(Debug, Clone, Copy, ValueEnum)]
pub enum Format {
    /// Aligned columns
    Table,
    /// A header line, then a line for each row; NULL is an empty field
    Csv,
    /// An array with an object for each row
    Json,
}

/// Prints a statement's result on stdout, unless it has no columns.
pub fn print(format: Format, schema: &SchemaRef, batches: &[RecordBatch]) -> Result<()> {
    if schema.fields().is_empty() {
        return Ok(());
    }
    let mut stdout = std::io::stdout().lock();
    match format {
        Format::Table => {
            let mut table = table(
                schema
                    .fields()
                    .iter()
                    .map(|field| (field.name().as_str(), field.data_type().is_numeric())),
            );
            for batch in batches {
                table.add_rows(
                    text_rows(batch)?.iter().map(|row| row.iter().map(|cell| printable(cell))),
                );
            }
            writeln!(stdout, "{table}")?;
        }
        Format::Csv => {
            // Arrow's writers would wrap stdout's errors in their own, and hide a closed pipe.
            for (position, batch) in
                [&RecordBatch::new_empty(schema.clone())].into_iter().chain(batches).enumerate()
            {
                let mut writer =
                    csv::WriterBuilder::new().with_header(position == 0).build(Vec::new());
                writer.write(batch)?;
                stdout.write_all(&writer.into_inner())?;
            }
        }
        Format::Json => {
            let mut writer = json::WriterBuilder::new()
                .with_explicit_nulls(true)
                .build::<_, json::writer::JsonArray>(Vec::new());
            for batch in batches {
                writer.write(batch)?;
                stdout.write_all(&std::mem::take(writer.get_mut()))?;
            }
            writer.finish()?;
            stdout.write_all(&writer.into_inner())?;
            writeln!(stdout)?;
        }
    }
    Ok(stdout.flush()?)
}

/// A table with no rows yet. Each column has its title, and whether it holds numbers.
pub fn table<'a>(columns: impl IntoIterator<Item = (&'a str, bool)>) -> Table {
    let (titles, numeric): (Vec<_>, Vec<_>) = columns.into_iter().unzip();
    let mut table = Table::new();
    table.load_preset(BORDERS).set_header(titles.into_iter().map(printable));
    for (column, _) in table.column_iter_mut().zip(numeric).filter(|(_, numeric)| *numeric) {
        column.set_cell_alignment(CellAlignment::Right);
    }
    table
}

/// Every value of `batch` as text, row by row.
pub fn text_rows(batch: &RecordBatch) -> Result<Vec<Vec<String>>> {
    let options = FormatOptions::new().with_null("NULL");
    let columns = batch.columns().iter().map(|column| ArrayFormatter::try_new(column, &options));
    let columns: Vec<_> = columns.collect::<Result<_, _>>()?;
    let row = |row| columns.iter().map(|column| column.value(row).try_to_string()).collect();
    Ok((0..batch.num_rows()).map(row).collect::<Result<_, _>>()?)
}

/// `text` with escapes in place of the control characters that a terminal would obey.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        match character.is_control() && character != '\n' {
            true => shown.extend(character.escape_default()),
            false => shown.push(character),
        }
    }
    shown
}
