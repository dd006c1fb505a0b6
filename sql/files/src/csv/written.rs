//! What a writer has to know of the reader's guesses, so that its rows come back as they are.

pub use super::layout::DELIMITERS;
use super::layout::Layout;
pub use super::rows::{FOOTER_ROWS, is_label_of_totals};
use super::values::Class;
use crate::options::Options;
use crate::text::Block;

/// Whether a column that has this value is sure to be read as text.
pub fn is_surely_text(value: &str) -> bool {
    Class::of(value) == Class::Text
}

/// Whether a file that starts with `header` and then `rows` is seen to have just that header.
pub fn is_seen(file_name: &str, header: &str, rows: &str, columns: usize) -> bool {
    layout(file_name, header, rows)
        .is_some_and(|layout| layout.start == header.len() && layout.names.len() == columns)
}

/// Whether such a file is seen to be one column of text, and is taken as it stands.
pub fn is_quoted_text(file_name: &str, header: &str, rows: &str) -> bool {
    layout(file_name, header, rows)
        .is_some_and(|layout| layout.names.len() == 1 && layout.quotes_mean_text)
}

fn layout(file_name: &str, header: &str, rows: &str) -> Option<Layout> {
    let head = Block { text: &[header, rows].concat(), first_line: 1, is_last: true };
    Layout::of(file_name, &head, &Options::default(), &mut Vec::new()).ok()?
}

/// Whether the header tells the reader to take its file as it stands.
pub fn is_signed(header: &str, delimiter: u8) -> bool {
    let options = Options { delimiter: Some(delimiter), ..Options::default() };
    let head = Block { text: header, first_line: 1, is_last: true };
    matches!(Layout::of("", &head, &options, &mut Vec::new()), Ok(Some(layout)) if layout.is_literal)
}
