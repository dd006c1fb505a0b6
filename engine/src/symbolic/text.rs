//! Symbolic strings.

use std::ops::Add;

use lanesql_gpu_ops::{Case, Expr, Result, Split, TextFunction};

use super::{Many, Operand, Val, lit};

impl From<&str> for Val<String> {
    fn from(text: &str) -> Self {
        lit(text.to_owned())
    }
}

/// One string after the other.
impl<R: Operand<String>> Add<R> for Val<String> {
    type Output = Self;

    fn add(self, right: R) -> Self {
        Self::from("").apply(TextFunction::Join, &[self, right.into()])
    }
}

/// The characters that [`char::is_whitespace`] accepts.
fn whitespace() -> Val<String> {
    lit(String::from_iter(('\0'..='\u{3000}').filter(|character| character.is_whitespace())))
}

impl Val<String> {
    /// Its number of bytes.
    pub fn len(self) -> Val<u32> {
        self.then(Expr::byte_length)
    }

    /// Its number of characters.
    pub fn char_count(self) -> Val<u32> {
        self.apply::<i32>(TextFunction::Length, &[]).cast()
    }

    /// Whether it has none.
    pub fn is_empty(self) -> Val<bool> {
        self.len().eq(0)
    }

    /// As [`str::starts_with`].
    pub fn starts_with(self, prefix: &str) -> Val<bool> {
        self.like("", prefix, "%")
    }

    /// As [`str::ends_with`].
    pub fn ends_with(self, suffix: &str) -> Val<bool> {
        self.like("%", suffix, "")
    }

    /// As [`str::contains`].
    pub fn contains(self, part: &str) -> Val<bool> {
        self.like("%", part, "%")
    }

    /// As [`str::trim`].
    pub fn trim(self) -> Self {
        self.trim_start().trim_end()
    }

    /// As [`str::trim_start`].
    pub fn trim_start(self) -> Self {
        self.apply(TextFunction::TrimStart, &[whitespace()])
    }

    /// As [`str::trim_end`].
    pub fn trim_end(self) -> Self {
        self.apply(TextFunction::TrimEnd, &[whitespace()])
    }

    /// As [`str::replace`], except that an empty `from` changes nothing.
    pub fn replace(self, from: impl Operand<String>, to: impl Operand<String>) -> Self {
        self.apply(TextFunction::Replace, &[from.into(), to.into()])
    }

    /// The piece at `position` of those that [`str::split`] gives, counted from 0, or an empty string if there are fewer.
    pub fn split_part(self, separator: char, position: u32) -> Self {
        let (separator, number) =
            (Self::from(separator.to_string()), Val::from(i64::from(position) + 1));
        self.then(|text| text.text(TextFunction::SplitPart, &[separator.expr()?, number.expr()?]))
    }

    /// At most `take` characters, after the first `skip`.
    pub fn substring(self, skip: u32, take: u32) -> Self {
        self.then(|text| text.substring(i64::from(skip) + 1, Some(take.into())))
    }

    /// As [`str::to_lowercase`].
    pub fn to_lowercase(self) -> Self {
        self.then(|text| text.recase(Case::Lower))
    }

    /// As [`str::to_uppercase`].
    pub fn to_uppercase(self) -> Self {
        self.then(|text| text.recase(Case::Upper))
    }

    /// Its runs of [alphanumeric](char::is_alphanumeric) characters.
    pub fn words(self) -> Many<Self> {
        self.pieces(Split::Words)
    }

    /// As [`str::split_whitespace`].
    pub fn split_whitespace(self) -> Many<Self> {
        self.pieces(Split::Whitespace)
    }

    /// As [`str::split`].
    pub fn split(self, separator: char) -> Many<Self> {
        self.pieces(Split::At(separator))
    }

    fn apply<T>(self, function: TextFunction, others: &[Self]) -> Val<T> {
        let others = others.iter().map(|other| other.expr());
        self.then(|text| text.text(function, &others.collect::<Result<Vec<_>>>()?))
    }

    fn pieces(self, split: Split) -> Many<Self> {
        Many::of_list(|| self.expr()?.split(split), 1)
    }

    fn like(self, before: &str, text: &str, after: &str) -> Val<bool> {
        let escaped = text.replace('\\', "\\\\").replace('%', "\\%").replace('_', "\\_");
        self.then(|string| string.like(&format!("{before}{escaped}{after}")))
    }
}
