//! Symbolic strings.

use lanesql_gpu_ops::{Case, Expr, Split};

use super::{Many, Val, lit};

impl From<&str> for Val<String> {
    fn from(text: &str) -> Self {
        lit(text.to_owned())
    }
}

impl Val<String> {
    /// Its number of bytes.
    pub fn len(self) -> Val<u32> {
        self.then(Expr::byte_length)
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

    fn pieces(self, split: Split) -> Many<Self> {
        Many::of_list(|| self.expr()?.split(split), 1)
    }

    fn like(self, before: &str, text: &str, after: &str) -> Val<bool> {
        let escaped = text.replace('\\', "\\\\").replace('%', "\\%").replace('_', "\\_");
        self.then(|string| string.like(&format!("{before}{escaped}{after}")))
    }
}
