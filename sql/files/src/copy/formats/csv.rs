//! CSV that reads back as it was written.
//!
//! A value has quotes where the reader would otherwise change it. Where the reader would guess wrongly
//! about the whole file, as by leaving out a row of NULLs, one name in the header has quotes that it
//! does not need. That tells the reader to take the file as it stands, and changes nothing for others.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use datafusion::arrow::array::{Array, RecordBatch};
use datafusion::arrow::datatypes::{DataType, SchemaRef};
use datafusion::arrow::util::display::{ArrayFormatter, FormatOptions};
use datafusion::common::config::CsvOptions;
use datafusion::common::exec_err;
use datafusion::common::parsers::CsvQuoteStyle;
use datafusion::datasource::file_format::file_compression_type::FileCompressionType;
use datafusion::execution::SessionState;
use itertools::Itertools;
use lanesql_engine::chunks::chunks;

use super::compression::{Compressed, Compression};
use super::{Output, TEXT_CHUNK_BYTES, feed, without_bytes};
use crate::csv::written::{
    DELIMITERS, FOOTER_ROWS, is_label_of_totals, is_quoted_text, is_seen, is_signed, is_surely_text,
};
use crate::threads::{blocking, in_parallel};
use crate::{Batches, Result};

pub fn written_as(data_type: DataType) -> Result<DataType, &'static str> {
    match without_bytes(data_type)? {
        nested if nested.is_nested() => {
            Err("lists, structs or maps; cast it to text, or use JSON or Parquet")
        }
        flat => Ok(flat),
    }
}

#[derive(Debug)]
pub struct Writer {
    options: CsvOptions,
    has_header: bool,
    is_table: bool,
}

/// Some rows as text.
struct Lines {
    text: String,
    hazards: Hazards,
}

/// What the reader would get wrong about some rows.
#[derive(Default)]
struct Hazards {
    /// It would leave out one that is empty or just like the header, or take the first for a title.
    loses_rows: bool,
    has_totals: bool,
    /// For each column of text that has values, whether one of them shows it to be text.
    shows_text: Vec<Option<bool>>,
}

impl Hazards {
    fn absorb(&mut self, other: Self) {
        self.loses_rows |= other.loses_rows;
        self.has_totals |= other.has_totals;
        self.shows_text.resize(other.shows_text.len().max(self.shows_text.len()), None);
        self.shows_text
            .iter_mut()
            .zip(other.shows_text)
            .for_each(|(ours, theirs)| *ours = theirs.max(*ours));
    }

    fn any(&self) -> bool {
        self.loses_rows
            || self.has_totals
            || self.shows_text.len() > 1 && self.shows_text.contains(&Some(false))
    }
}

impl Writer {
    pub fn new(options: &CsvOptions, is_table: bool, state: &SessionState) -> Self {
        let has_header = options.has_header.unwrap_or(state.config_options().catalog.has_header);
        Self { options: options.clone(), has_header, is_table }
    }

    pub async fn write(
        self: &Arc<Self>,
        rows: Batches,
        schema: SchemaRef,
        to: Output<'_>,
    ) -> Result<()> {
        let (writer, name) = (self.clone(), to.name.to_owned());
        let sheet = blocking(move || {
            let file = writer.compression().create(&to.path)?;
            Ok(Sheet {
                writer,
                schema,
                name,
                path: to.path,
                file,
                header: None,
                is_quoted_text: false,
                hazards: Hazards::default(),
            })
        });
        let writer = self.clone();
        let lines = in_parallel(
            chunks(rows, usize::MAX, TEXT_CHUNK_BYTES),
            to.budget.threads,
            move |batches| writer.lines(&batches),
        );
        let sheet = feed(lines, sheet.await?, Sheet::add).await?;
        blocking(move || sheet.finish()).await
    }

    fn compression(&self) -> Compression {
        Compression { kind: self.options.compression, level: self.options.compression_level }
    }

    fn null(&self) -> &str {
        self.options.null_value.as_deref().unwrap_or_default()
    }

    fn formats(&self) -> FormatOptions<'_> {
        FormatOptions::default()
            .with_display_error(false)
            .with_date_format(self.options.date_format.as_deref())
            .with_datetime_format(self.options.datetime_format.as_deref())
            .with_timestamp_format(self.options.timestamp_format.as_deref())
            .with_timestamp_tz_format(self.options.timestamp_tz_format.as_deref())
            .with_time_format(self.options.time_format.as_deref())
    }

    fn lines(&self, batches: &[RecordBatch]) -> Result<Lines> {
        let (mut text, mut hazards) = (String::new(), Hazards::default());
        for batch in batches {
            hazards.absorb(self.add_rows(batch, &mut text)?);
        }
        Ok(Lines { text, hazards })
    }

    fn add_rows(&self, batch: &RecordBatch, text: &mut String) -> Result<Hazards> {
        let (formats, fields) = (self.formats(), batch.schema_ref().fields());
        let formatters: Vec<_> = batch
            .columns()
            .iter()
            .map(|column| ArrayFormatter::try_new(column, &formats))
            .try_collect()?;
        let nulls = batch.columns().iter().map(Array::logical_nulls).collect_vec();
        let is_null =
            |column: usize, row| nulls[column].as_ref().is_some_and(|nulls| nulls.is_null(row));
        let shows_text = |column: usize| {
            let mut rows = (0..batch.num_rows()).filter(|&row| !is_null(column, row)).peekable();
            (fields[column].data_type().is_string() && rows.peek().is_some())
                .then(|| rows.any(|row| is_surely_text(&formatters[column].value(row).to_string())))
        };
        let mut hazards = Hazards {
            shows_text: (0..fields.len()).map(shows_text).collect(),
            ..Hazards::default()
        };

        let (mut value, is_alone) = (String::new(), fields.len() == 1);
        // Most readers skip an empty line, so a lone NULL has quotes where those cannot mean empty text.
        let is_typed =
            hazards.shows_text == [None] && (0..batch.num_rows()).any(|row| !is_null(0, row));
        let mut null = self.null().to_owned();
        if is_alone && null.is_empty() && (self.is_table || is_typed) {
            self.add_value("", true, &mut null);
        }
        for row in 0..batch.num_rows() {
            let (mut is_empty, mut is_header) = (null.is_empty(), true);
            for (column, formatter) in formatters.iter().enumerate() {
                text.extend((column > 0).then_some(char::from(self.options.delimiter)));
                if is_null(column, row) {
                    is_header = false;
                    text.push_str(&null);
                    continue;
                }
                value.clear();
                formatter.value(row).write(&mut value)?;
                hazards.has_totals |= row + FOOTER_ROWS >= batch.num_rows()
                    && !is_alone
                    && is_label_of_totals(&value);
                (is_empty, is_header) = (false, is_header && value == *fields[column].name());
                let value = if fields[column].data_type().is_string() {
                    self.trimmed(&value)
                } else {
                    &value
                };
                let may_be_misread =
                    hazards.shows_text[column] == Some(false) || is_alone && has_delimiter(value);
                self.add_value(value, may_be_misread, text);
            }
            text.push('\n');
            hazards.loses_rows |= is_empty || is_header;
        }
        Ok(hazards)
    }

    fn trimmed<'a>(&self, mut value: &'a str) -> &'a str {
        if self.options.ignore_leading_whitespace == Some(true) {
            value = value.trim_start();
        }
        if self.options.ignore_trailing_whitespace == Some(true) {
            value = value.trim_end();
        }
        value
    }

    fn add_value(&self, value: &str, may_be_misread: bool, text: &mut String) {
        let CsvOptions { delimiter, quote, escape, double_quote, quote_style, .. } = self.options;
        let escape = if double_quote == Some(false) { escape.unwrap_or(b'\\') } else { quote };
        let is_special = |byte| {
            byte == delimiter || byte == quote || byte == escape || byte == b'\n' || byte == b'\r'
        };
        let needs_quotes = || {
            // Without an early exit, this loop is vectorised.
            value.bytes().fold(false, |found, byte| found | is_special(byte))
                || value.is_empty()
                || value == self.null()
                || value.starts_with(' ')
                || value.ends_with(' ')
        };
        let is_quoted = match quote_style {
            CsvQuoteStyle::Always => true,
            CsvQuoteStyle::Never => false,
            CsvQuoteStyle::NonNumeric => value.parse::<f64>().is_err() || needs_quotes(),
            CsvQuoteStyle::Necessary => may_be_misread || needs_quotes(),
        };
        if !is_quoted {
            return text.push_str(value);
        }
        text.push(quote.into());
        let mut from = 0;
        for at in memchr::memchr2_iter(quote, escape, value.as_bytes()) {
            text.push_str(&value[from..at]);
            text.push(escape.into());
            from = at;
        }
        text.push_str(&value[from..]);
        text.push(quote.into());
    }

    /// The header, with the sign on the name at `signed`, if that is given.
    fn header(&self, schema: &SchemaRef, signed: Option<usize>) -> String {
        let cell = |(column, name): (usize, &str)| {
            let is_doubtful =
                signed.is_some_and(|signed| column == signed || !is_surely_text(name));
            let mut text = String::new();
            self.add_value(name, is_doubtful || has_delimiter(name), &mut text);
            text
        };
        let names = schema.fields().iter().map(|field| field.name().as_str());
        names.enumerate().map(cell).join(&char::from(self.options.delimiter).to_string()) + "\n"
    }
}

/// Whether it has a character that the reader may take for the delimiter.
fn has_delimiter(value: &str) -> bool {
    value.bytes().any(|byte| DELIMITERS.contains(&byte))
}

/// A file that is being written.
struct Sheet {
    writer: Arc<Writer>,
    schema: SchemaRef,
    name: String,
    path: PathBuf,
    file: Compressed,
    /// None until it has been written.
    header: Option<String>,
    /// Whether the quotes of its first values are the sign, as in a lone column they may be.
    is_quoted_text: bool,
    hazards: Hazards,
}

impl Sheet {
    /// Whether it is meant to be read with no options.
    fn is_guessable(&self) -> bool {
        let CsvOptions { delimiter, quote, quote_style, .. } = self.writer.options;
        self.writer.has_header
            && quote_style == CsvQuoteStyle::Necessary
            && quote == b'"'
            && DELIMITERS.contains(&delimiter)
    }

    /// The header that the rows so far need.
    fn header(&self) -> Result<String> {
        if !self.writer.has_header {
            return Ok(String::new());
        }
        let (plain, fields) = (self.writer.header(&self.schema, None), self.schema.fields());
        if !self.is_guessable() || !self.hazards.any() || self.is_quoted_text {
            return Ok(plain);
        }
        let mut signed = (0..fields.len()).map(|name| self.writer.header(&self.schema, Some(name)));
        match signed.find(|header| is_signed(header, self.writer.options.delimiter)) {
            Some(header) => Ok(header),
            None => exec_err!(
                "with these names, CSV would not read back the same. Give a column a name of one word, \
                 or use Parquet"
            ),
        }
    }

    fn add(&mut self, Lines { text, hazards }: Lines) -> Result<()> {
        self.hazards.absorb(hazards);
        if self.header.is_none() {
            let plain = self.writer.header(&self.schema, None);
            self.hazards.loses_rows |= self.is_guessable()
                && !is_seen(&self.name, &plain, &text, self.schema.fields().len());
            self.is_quoted_text = is_quoted_text(&self.name, &plain, &text);
            let header = self.header()?;
            self.file.writer().write_all(header.as_bytes())?;
            self.header = Some(header);
        }
        Ok(self.file.writer().write_all(text.as_bytes())?)
    }

    fn finish(mut self) -> Result<()> {
        if self.header.is_none() {
            self.add(Lines { text: String::new(), hazards: Hazards::default() })?;
        }
        let (needed, written) = (self.header()?, self.header.unwrap_or_default());
        self.file.finish()?;
        if needed == written {
            return Ok(());
        }
        replace_header(&self.path, self.writer.compression(), written.len(), &needed)
    }
}

/// For a file whose later rows have turned out to need another header.
fn replace_header(
    path: &Path,
    compression: Compression,
    length: usize,
    header: &str,
) -> Result<()> {
    let old_path = path.with_added_extension("old");
    fs::rename(path, &old_path)?;
    let mut old =
        FileCompressionType::from(compression.kind).convert_read(File::open(&old_path)?)?;
    old.read_exact(&mut vec![0; length])?;
    let mut new = compression.create(path)?;
    io::copy(&mut header.as_bytes().chain(old), new.writer())?;
    new.finish()?;
    Ok(fs::remove_file(old_path)?)
}
