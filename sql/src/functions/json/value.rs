//! JSON values as slices of their document's text, which is never made into a tree.

use datafusion::common::exec_datafusion_err;
use jiter::{Jiter, JiterError, JiterResult};

use super::path::{Path, Step};
use crate::{Error, Result};

/// The characters of a bad document that an error shows.
const SHOWN: usize = 60;

/// Valid JSON, with no space around it.
#[derive(Clone, Copy)]
pub struct Value<'a>(&'a str);

impl<'a> Value<'a> {
    pub fn parse(document: &'a str) -> Result<Self> {
        let mut reader = reader(document);
        let checked = reader.next_skip().and_then(|()| reader.finish());
        checked.map_err(|error| malformed(document, &error))?;
        Ok(Self(document.trim_ascii()))
    }

    /// The values that `path` leads to.
    pub fn find(self, path: &Path) -> Result<Vec<Self>> {
        let mut values = vec![self];
        for step in &path.0 {
            for value in std::mem::take(&mut values) {
                match step {
                    Step::Key(key) => values.extend(value.members(|its| its == key)?.first()),
                    Step::EachMember => values.extend(value.members(|_| true)?),
                    Step::EachElement => values.extend(value.elements()?),
                    Step::Index(index) => {
                        let all = value.elements()?;
                        let index = if *index < 0 { all.len() as i64 + index } else { *index };
                        values.extend(usize::try_from(index).ok().and_then(|at| all.get(at)));
                    }
                }
            }
        }
        Ok(values)
    }

    /// The values whose keys are `wanted`. What is no object has none.
    pub fn members(self, mut wanted: impl FnMut(&str) -> bool) -> Result<Vec<Self>> {
        self.parts('{', |reader, members| {
            let mut next = reader.next_object()?.map(&mut wanted);
            while let Some(is_wanted) = next {
                let value = self.next_part(reader)?;
                members.extend(is_wanted.then_some(value));
                next = reader.next_key()?.map(&mut wanted);
            }
            Ok(())
        })
    }

    /// What is no array has none.
    pub fn elements(self) -> Result<Vec<Self>> {
        self.parts('[', |reader, elements| {
            let mut next = reader.next_array()?;
            while next.is_some() {
                elements.push(self.next_part(reader)?);
                next = reader.array_step()?;
            }
            Ok(())
        })
    }

    /// The parts that `read` finds, if the value starts with `bracket`.
    fn parts(
        self,
        bracket: char,
        read: impl FnOnce(&mut Jiter<'a>, &mut Vec<Self>) -> JiterResult<()>,
    ) -> Result<Vec<Self>> {
        let mut parts = Vec::new();
        if self.0.starts_with(bracket) {
            read(&mut reader(self.0), &mut parts).map_err(|error| malformed(self.0, &error))?;
        }
        Ok(parts)
    }

    fn next_part(self, reader: &mut Jiter) -> JiterResult<Self> {
        let (kind, start) = (reader.peek()?, reader.current_index());
        reader.known_skip(kind)?;
        Ok(Self(&self.0[start..reader.current_index()]))
    }

    /// As JSON, without the spaces between its parts.
    pub fn to_json(self) -> String {
        let (mut is_quoted, mut is_escaped) = (false, false);
        let is_kept = |next: &char| {
            is_quoted ^= *next == '"' && !is_escaped;
            is_escaped = *next == '\\' && !is_escaped;
            is_quoted || !next.is_ascii_whitespace()
        };
        self.0.chars().filter(is_kept).collect()
    }

    /// A string without its quotes and escapes, None for `null`, and anything else as JSON.
    pub fn to_text(self) -> Result<Option<String>> {
        if self.0.starts_with('"') {
            let text = reader(self.0).next_str().map(str::to_owned);
            return text.map(Some).map_err(|error| malformed(self.0, &error));
        }
        Ok((self.0 != "null").then(|| self.to_json()))
    }

    /// By DuckDB's names.
    pub fn type_name(self) -> &'static str {
        match self.0.as_bytes().first() {
            Some(b'{') => "OBJECT",
            Some(b'[') => "ARRAY",
            Some(b'"') => "VARCHAR",
            Some(b't' | b'f') => "BOOLEAN",
            Some(b'n') => "NULL",
            _ if self.0.parse::<u64>().is_ok() => "UBIGINT",
            _ if self.0.parse::<i64>().is_ok() => "BIGINT",
            _ => "DOUBLE",
        }
    }
}

/// Python writes `NaN` and `Infinity`, and DuckDB reads them.
fn reader(text: &str) -> Jiter<'_> {
    Jiter::new(text.as_bytes()).with_allow_inf_nan()
}

fn malformed(document: &str, error: &JiterError) -> Error {
    let start = String::from_iter(document.chars().take(SHOWN));
    let more = if start.len() < document.len() { "..." } else { "" };
    exec_datafusion_err!("'{start}{more}' is not JSON: {error}")
}
