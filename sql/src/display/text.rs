//! Values as text that stays text.

use std::borrow::Cow;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::util::display::{ArrayFormatter, FormatOptions};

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
