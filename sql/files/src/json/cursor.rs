//! Walks through one row. `jiter` reads each value, but a key that is expected is only compared.

use std::borrow::Cow;

use jiter::{Jiter, JiterError, Peek};

/// Why a row cannot be read.
pub enum Fault {
    /// With the offset in the row.
    Syntax(String, usize),
    Other(String),
}

pub type Result<T> = std::result::Result<T, Fault>;

/// A place in one row.
pub struct Cursor<'a> {
    text: &'a str,
    at: usize,
}

impl<'a> Cursor<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { text, at: 0 }
    }

    pub fn offset(&self) -> usize {
        self.at
    }

    #[inline]
    fn rest(&self) -> &'a [u8] {
        &self.text.as_bytes()[self.at..]
    }

    /// Has `jiter` take a step from here.
    #[inline]
    fn step<T>(
        &mut self,
        step: impl FnOnce(&mut Jiter<'a>) -> std::result::Result<T, JiterError>,
    ) -> Result<T> {
        let mut json = Jiter::new(self.rest()).with_allow_inf_nan();
        match step(&mut json) {
            Ok(found) => {
                self.at += json.current_index();
                Ok(found)
            }
            Err(error) => Err(Fault::Syntax(error.error_type.to_string(), self.at + error.index)),
        }
    }

    /// The kind of the value that comes next.
    #[inline]
    pub fn peek(&mut self) -> Result<Peek> {
        match self.rest() {
            [first, ..] if *first > b' ' => Ok(Peek::new(*first)),
            _ => self.step(Jiter::peek),
        }
    }

    /// Takes `text`, if that is what comes next.
    #[inline]
    pub fn take(&mut self, text: &str) -> bool {
        let is_next = self.rest().starts_with(text.as_bytes());
        self.at += if is_next { text.len() } else { 0 };
        is_next
    }

    /// The next key of an object, at its start or after a value, with the text that leads up to its value.
    pub fn key(&mut self, is_first: bool) -> Result<Option<(Cow<'a, str>, &'a str)>> {
        let (start, text) = (self.at, self.text);
        let key = self.step(|json| {
            Ok(if is_first { json.known_object() } else { json.next_key() }?
                .map(|key| within(text, key)))
        })?;
        Ok(key.map(|key| (key, &self.text[start..self.at])))
    }

    /// The kind of a list's next item, at its start or after an item.
    #[inline]
    pub fn item(&mut self, is_first: bool) -> Result<Option<Peek>> {
        self.step(if is_first { Jiter::known_array } else { Jiter::array_step })
    }

    /// The value that comes next, as it is written.
    #[inline]
    pub fn source(&mut self, peek: Peek) -> Result<&'a str> {
        let start = self.at;
        self.step(|json| match peek {
            Peek::String => json.known_bytes().map(drop),
            _ if peek.is_num() => json.known_number_bytes(peek).map(drop),
            _ => json.known_skip(peek),
        })?;
        Ok(&self.text[start..self.at])
    }

    #[inline]
    pub fn skip(&mut self) -> Result<()> {
        self.peek().and_then(|peek| self.source(peek)).map(drop)
    }

    /// The string that comes next.
    #[inline]
    pub fn string(&mut self) -> Result<Cow<'a, str>> {
        let text = self.text;
        self.step(|json| Ok(within(text, json.known_str()?)))
    }

    /// Goes to the end of the line.
    pub fn skip_line(&mut self) -> Result<()> {
        let length = memchr::memchr(b'\n', self.rest());
        self.at += length
            .ok_or_else(|| Fault::Syntax("the line has no end".to_owned(), self.text.len()))?;
        Ok(())
    }
}

/// A string that `jiter` has read: the part of `text` that it is, or a copy if it had escapes.
#[inline]
fn within<'a>(text: &'a str, string: &str) -> Cow<'a, str> {
    let start = string.as_ptr().addr().wrapping_sub(text.as_ptr().addr());
    text.get(start..start.wrapping_add(string.len()))
        .map_or_else(|| string.to_owned().into(), Cow::Borrowed)
}
