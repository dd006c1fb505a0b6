//! What a cell holds, judged on its own.

use super::records::Cell;
use super::times::{Clock, Moment};
use crate::options::{Mark, Options};

/// What programs and people write for a missing value, in any case.
#[rustfmt::skip]
const NULL_WORDS: [&str; 25] = [
    "na", "n/a", "n.a.", "<na>", "nat", "null", "(null)", "none", "nil", "missing", "\\n",
    "-", "--", "–", "—", ".", "?",
    "#n/a", "#div/0!", "#name?", "#null!", "#num!", "#ref!", "#value!", "#nv",
];

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Class {
    Empty,
    NullWord,
    Boolean,
    Number,
    Time,
    Text,
}

impl Class {
    pub fn of(text: &str) -> Self {
        match text.trim_ascii() {
            "" => Self::Empty,
            text if is_null_word(text) => Self::NullWord,
            text if is_boolean(text) => Self::Boolean,
            text if !text.bytes().any(|byte| byte.is_ascii_digit()) => Self::Text,
            text if Mark::ALL.iter().any(|mark| mark.read(text).is_some()) => Self::Number,
            text if Moment::read(text).is_some() || Clock::read_alone(text).is_some() => Self::Time,
            _ => Self::Text,
        }
    }

    pub fn is_typed(self) -> bool {
        matches!(self, Self::Boolean | Self::Number | Self::Time)
    }
}

pub fn is_boolean(text: &str) -> bool {
    text.eq_ignore_ascii_case("true") || text.eq_ignore_ascii_case("false")
}

#[inline]
fn is_null_word(text: &str) -> bool {
    !text.as_bytes().last().is_some_and(u8::is_ascii_digit)
        && NULL_WORDS.iter().any(|word| text.eq_ignore_ascii_case(word))
}

impl Cell<'_> {
    /// Its value in a column of text, where `NA` may well be Namibia.
    #[inline]
    pub fn as_text(&self, options: &Options) -> Option<&str> {
        let is_null = match &options.null_words {
            Some(words) => words.iter().any(|word| *word == self.text),
            None => self.is_blank(),
        };
        (!is_null).then_some(&self.text)
    }

    /// Its value in a column of any other type.
    #[inline]
    pub fn as_typed(&self, options: &Options) -> Option<&str> {
        let text = self.as_text(options)?.trim_ascii();
        let is_null = text.is_empty() || options.null_words.is_none() && is_null_word(text);
        (!is_null).then_some(text)
    }
}

/// A date or a timestamp, in a format that the options give or else in any usual one.
#[inline]
pub fn moment(text: &str, options: &Options) -> Option<Moment> {
    let mut formats = [&options.timestamp_format, &options.date_format].into_iter().flatten();
    formats.find_map(|format| Moment::read_as(text, format)).or_else(|| Moment::read(text))
}

/// A value for a message.
pub fn quoted(text: &str) -> String {
    const SHOWN: usize = 40;
    match text.char_indices().nth(SHOWN) {
        Some((end, _)) => format!("{:?}", format!("{}…", &text[..end])),
        None => format!("{text:?}"),
    }
}
