//! Functions of strings.

use std::sync::Arc;

use arrow::array::AsArray;
use arrow::compute::{cast, regexp_is_match_scalar};
use arrow::datatypes::DataType;
use serde::{Deserialize, Serialize};

use super::{Automaton, Expr, HostFunction, Op};
use crate::Result;
use crate::error::unsupported;
use crate::spec::Opcode;

/// What a [`TextFunction`] gives.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Yields {
    Boolean,
    Count,
    /// Some of its first operand's bytes.
    Part,
    /// Bytes that have to be written.
    New,
}

macro_rules! text_functions {
    ($($(#[$doc:meta])* $variant:ident = $name:ident($strings:literal, $counts:literal) -> $yields:ident, $opcode:ident;)*) => {
        /// A function for [`Expr::text`]. Its operands are strings and then `Int64`s, which count
        /// characters. It is NULL if one of them is.
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
        #[non_exhaustive]
        pub enum TextFunction {
            $($(#[$doc])* $variant,)*
        }

        impl TextFunction {
            /// Its name, and its strings, counts and result.
            pub(crate) fn definition(self) -> (&'static str, usize, usize, Yields) {
                match self {
                    $(Self::$variant => (stringify!($name), $strings, $counts, Yields::$yields),)*
                }
            }

            pub(crate) fn opcode(self) -> Opcode {
                match self {
                    $(Self::$variant => Opcode::$opcode,)*
                }
            }
        }
    };
}

text_functions! {
    /// The number of characters, as an `Int32`.
    Length = length(1, 0) -> Count, TextLength;
    /// The first character's code point, or 0.
    Ascii = ascii(1, 0) -> Count, TextAscii;
    /// Where the second string first stands in the first, from 1, or 0.
    Position = strpos(2, 0) -> Count, TextPosition;
    /// Whether the first string starts with the second.
    StartsWith = starts_with(2, 0) -> Boolean, TextStartsWith;
    /// Whether the first string ends with the second.
    EndsWith = ends_with(2, 0) -> Boolean, TextEndsWith;
    /// As [`Expr::like`], with the second string for a pattern.
    Like = is_like(2, 0) -> Boolean, TextLike;
    /// From a position, counted from 1, on.
    From = from(1, 1) -> Part, TextFrom;
    /// From a position, so many characters.
    Substring = substr(1, 2) -> Part, TextSubstring;
    /// The first so many characters or, if that is negative, all but the last.
    Left = left(1, 1) -> Part, TextLeft;
    /// The last so many characters or, if that is negative, all but the first.
    Right = right(1, 1) -> Part, TextRight;
    /// Without those of the second string's characters that it starts with.
    TrimStart = ltrim(2, 0) -> Part, TextTrimStart;
    /// Without those of the second string's characters that it ends with.
    TrimEnd = rtrim(2, 0) -> Part, TextTrimEnd;
    /// One of the pieces between occurrences of the second string, counted from 1 or back from -1.
    SplitPart = split_part(2, 1) -> Part, TextSplitPart;
    /// With the third string for each occurrence of the second.
    Replace = replace(3, 0) -> New, TextReplace;
    /// The characters from last to first.
    Reverse = reverse(1, 0) -> New, TextReverse;
    /// So many characters of the string, which is repeated as often as that takes.
    Cycle = cycle(1, 1) -> New, TextCycle;
    /// The MD5 digest, in hexadecimal. The string may be a binary value too, and then that is a `Utf8View`.
    Md5 = md5(1, 0) -> New, TextMd5;
    /// The fewest characters to add, drop or change that turn one string into the other.
    EditDistance = levenshtein(2, 0) -> Count, EditDistance;
    /// Any number of further strings, with the first between them. It skips those that are NULL.
    Join = concat_ws(1, 0) -> New, TextJoin;
}

impl Expr {
    /// `function` of `self` and its `other` operands.
    ///
    /// ```text
    /// s: ["añil", NULL]   text(Left, [2])   ["añ", NULL]
    /// ```
    pub fn text(&self, function: TextFunction, other: &[Self]) -> Result<Self> {
        let (name, mut strings, counts, yields) = function.definition();
        let operands = Vec::from_iter([self].into_iter().chain(other));
        if function == TextFunction::Join {
            strings = operands.len();
        }
        let fits = |(position, operand): (usize, &&Self)| {
            if position < strings {
                let data_type = operand.data_type();
                data_type.is_string() || data_type.is_binary() && function == TextFunction::Md5
            } else {
                *operand.data_type() == DataType::Int64
            }
        };
        if operands.len() != strings + counts || !operands.iter().enumerate().all(fits) {
            return Err(unsupported!("{name} has no kernel for these operands"));
        }
        let data_type = match yields {
            Yields::Boolean => &DataType::Boolean,
            Yields::Count => &DataType::Int32,
            Yields::New if self.data_type().is_binary() => &DataType::Utf8View,
            Yields::Part | Yields::New => self.data_type(),
        };
        Self::node(Op::Text(function), &operands, data_type, false)
    }

    /// `self LIKE pattern`, where `%` is any text, `_` is any character, and `\` escapes.
    pub fn like(&self, pattern: &str) -> Result<Self> {
        self.check_text()?;
        Self::node(Op::Like(pattern.to_owned()), &[self], &DataType::Boolean, false)
    }

    /// As [`like`](Self::like), whatever the letters' case.
    pub fn like_in_any_case(&self, pattern: &str) -> Result<Self> {
        let (mut regex, mut characters) = ("(?is)^".to_owned(), pattern.chars());
        while let Some(character) = characters.next() {
            let literal = match character {
                '%' | '_' => {
                    regex += if character == '%' { ".*" } else { "." };
                    continue;
                }
                '\\' => characters.next().unwrap_or('\\'),
                other => other,
            };
            if literal.is_alphanumeric() {
                regex.push(literal)
            } else {
                regex.extend(literal.escape_unicode())
            }
        }
        self.matches(&(regex + "$"))
    }

    /// Whether some part of a string matches `pattern`, in the syntax of the `regex` crate. Its
    /// automaton may take 2 MiB. If it has a `\b`, the host matches the strings that are not ASCII,
    /// and they must come from one column.
    pub fn matches(&self, pattern: &str) -> Result<Self> {
        self.check_text()?;
        let (automaton, pattern) = (Automaton::new(pattern)?, pattern.to_owned());
        let found = Self::node(Op::Regex(automaton.clone()), &[self], &DataType::Boolean, false)?;
        if !automaton.needs_ascii {
            return Ok(found);
        }
        let in_arrow = HostFunction::new("regexp_like", &DataType::Boolean, move |strings| {
            let strings = cast(&strings[0], &DataType::Utf8View)?;
            Ok(Arc::new(regexp_is_match_scalar(strings.as_string_view(), &pattern, None)?))
        });
        self.usually(&found.only_if(&self.is_ascii()?)?, &in_arrow)
    }

    pub(super) fn is_ascii(&self) -> Result<Self> {
        self.text(TextFunction::Length, &[])?.is_below(self.byte_length()?)?.not()
    }

    /// `substr(self, start, count)`, in characters numbered from 1.
    pub fn substring(&self, start: i64, count: Option<u64>) -> Result<Self> {
        self.check_text()?;
        let clamp = |position: i128| position.clamp(0, u32::MAX.into()) as u32;
        let first = i128::from(start) - 1;
        let skip = clamp(first);
        let take = count.map_or(u32::MAX, |count| clamp(first + i128::from(count)) - skip);
        Self::node(Op::Substring { skip, take }, &[self], self.data_type(), false)
    }
}
