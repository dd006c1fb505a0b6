//! Paths into a JSON document, such as `$.items[0].sku`.

use std::fmt;

use datafusion::common::{plan_datafusion_err, plan_err};

use crate::Result;

#[derive(Debug, PartialEq)]
pub enum Step {
    Key(String),
    /// From 0, or from -1 for the last element.
    Index(i64),
    /// `.*`
    EachMember,
    /// `[*]`
    EachElement,
}

#[derive(Debug, PartialEq)]
pub struct Path(pub Vec<Step>);

impl Path {
    /// Text that does not start with `$` is a single key.
    pub fn parse(text: &str) -> Result<Self> {
        let Some(mut rest) = text.strip_prefix('$') else {
            if text.starts_with('/') {
                return plan_err!("'{text}' is a JSON pointer; write a path such as '$.a[0]'");
            }
            return Ok(Self(vec![Step::Key(text.to_owned())]));
        };
        let mut steps = Vec::new();
        while !rest.is_empty() {
            let (step, after) = first_step(rest).ok_or_else(|| {
                plan_datafusion_err!("the JSON path '{text}' has a mistake at '{rest}'")
            })?;
            steps.push(step);
            rest = after;
        }
        Ok(Self(steps))
    }

    /// Whether it can lead to several values.
    pub fn has_wildcard(&self) -> bool {
        self.0.iter().any(|step| matches!(step, Step::EachMember | Step::EachElement))
    }
}

/// The step that `text` starts with, and what follows it.
fn first_step(text: &str) -> Option<(Step, &str)> {
    if let Some(text) = text.strip_prefix('[') {
        let (index, rest) = text.split_once(']')?;
        let step = match index {
            "*" => Step::EachElement,
            _ if index.starts_with("#-") => Step::Index(index[1..].parse().ok()?),
            _ => Step::Index(index.parse().ok()?),
        };
        return Some((step, rest));
    }
    let text = text.strip_prefix('.')?;
    if let Some(quoted) = text.strip_prefix('"') {
        let (mut key, mut characters) = (String::new(), quoted.chars());
        loop {
            match characters.next()? {
                '"' => return Some((Step::Key(key), characters.as_str())),
                '\\' => key.push(characters.next()?),
                other => key.push(other),
            }
        }
    }
    match text.split_at(text.find(['.', '[']).unwrap_or(text.len())) {
        ("" | "**", _) => None,
        ("*", rest) => Some((Step::EachMember, rest)),
        (key, rest) => Some((Step::Key(key.to_owned()), rest)),
    }
}

/// The one spelling that plans have.
impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let is_plain = |key: &str| {
            !key.is_empty() && key.chars().all(|next| next.is_alphanumeric() || next == '_')
        };
        f.write_str("$")?;
        self.0.iter().try_for_each(|step| match step {
            Step::Key(key) if is_plain(key) => write!(f, ".{key}"),
            Step::Key(key) => write!(f, ".\"{}\"", key.replace('\\', "\\\\").replace('"', "\\\"")),
            Step::Index(index) => write!(f, "[{index}]"),
            Step::EachMember => f.write_str(".*"),
            Step::EachElement => f.write_str("[*]"),
        })
    }
}
