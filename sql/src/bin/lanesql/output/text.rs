//! Values as text that stays text.

use std::borrow::Cow;

use lanesql::arrow::array::RecordBatch;
use lanesql::arrow::datatypes::DataType;
use lanesql::arrow::util::display::{ArrayFormatter, FormatOptions};

use crate::Result;

/// Every value of `batch` as text, row by row. NULL is None.
pub fn text_rows(batch: &RecordBatch) -> Result<Vec<Vec<Option<String>>>> {
    let options = FormatOptions::new().with_null("NULL");
    let mut rows = vec![Vec::with_capacity(batch.num_columns()); batch.num_rows()];
    for column in batch.columns() {
        let (values, nulls) = (ArrayFormatter::try_new(column, &options)?, column.logical_nulls());
        for (position, row) in rows.iter_mut().enumerate() {
            let is_valid = nulls.as_ref().is_none_or(|nulls| nulls.is_valid(position));
            row.push(is_valid.then(|| values.value(position).try_to_string()).transpose()?);
        }
    }
    Ok(rows)
}

/// Whether a terminal would obey it: a control character, or one that turns the line around.
pub fn is_command(character: char) -> bool {
    character.is_control() || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// `text` on one line, with escapes in place of what a terminal would obey.
pub fn printable(text: &str) -> Cow<'_, str> {
    if !text.contains(is_command) {
        return text.into();
    }
    let mut shown = String::with_capacity(text.len() + 8);
    for character in text.chars() {
        match is_command(character) {
            true => shown.extend(character.escape_default()),
            false => shown.push(character),
        }
    }
    shown.into()
}

/// `text` for a cell of a Markdown table, with no markup, HTML, mention or link in it.
pub fn markdown(text: &str) -> String {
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

/// The type's name in SQL, or Arrow's where SQL has none.
pub fn sql_type(data_type: &DataType) -> String {
    use DataType::*;
    match data_type {
        Boolean => "BOOLEAN",
        Int8 => "TINYINT",
        Int16 => "SMALLINT",
        Int32 => "INT",
        Int64 => "BIGINT",
        UInt8 => "TINYINT UNSIGNED",
        UInt16 => "SMALLINT UNSIGNED",
        UInt32 => "INT UNSIGNED",
        UInt64 => "BIGINT UNSIGNED",
        Float32 => "FLOAT",
        Float64 => "DOUBLE",
        Utf8 | LargeUtf8 | Utf8View => "VARCHAR",
        Binary | LargeBinary | BinaryView => "BYTEA",
        Date32 | Date64 => "DATE",
        Time32(_) | Time64(_) => "TIME",
        Timestamp(_, None) => "TIMESTAMP",
        Timestamp(_, Some(_)) => "TIMESTAMPTZ",
        Interval(_) => "INTERVAL",
        Decimal32(digits, scale)
        | Decimal64(digits, scale)
        | Decimal128(digits, scale)
        | Decimal256(digits, scale) => {
            return format!("DECIMAL({digits}, {scale})");
        }
        Dictionary(_, values) => return sql_type(values),
        List(item) | LargeList(item) => return sql_type(item.data_type()) + "[]",
        _ => return data_type.to_string(),
    }
    .to_owned()
}
