//! Paths into JSON documents.

use std::sync::{Arc, LazyLock};

use super::search::{Search, Wanted};
use super::{Comparison, Expr, HostFunction, Op, TextFunction};
use crate::Result;

/// Finds the next token of a document, or its end. Numbers of very many digits are left to the host.
pub static JSON_TOKENS: LazyLock<Search> = LazyLock::new(|| {
    let pattern = r#"(?x) ^ [\ \t\n\r]* (
          [\[\]{}:,] | true | false | null | $
        | -? (?: 0 | [1-9][0-9]{0,39} ) (?: \.[0-9]+ )? (?: [eE][+-]?[0-9]+ )?
        | " (?: [^"\\\x00-\x1F] | \\["\\/bfnrt]
              | \\u (?i-u: [0-9a-ce-f][0-9a-f]{3} | d[0-7][0-9a-f]{2} )
              | \\u (?i-u: d[89ab][0-9a-f]{2} ) \\u (?i-u: d[c-f][0-9a-f]{2} ) )* "
    )"#;
    Search::new(pattern, Wanted::Group(1)).expect("the pattern is within the limits")
});

/// A step from a JSON value to one of its parts.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum JsonStep {
    /// To an object's first member of this name.
    Key(String),
    /// To an array's element, counted from 0.
    Index(u32),
}

/// How [`Expr::json_value`] gives a value.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum JsonForm {
    /// As JSON, with no spaces between its parts.
    Json,
    /// The same, but a string has no quotes or escapes, and `null` is NULL.
    Text,
}

impl Expr {
    /// The value that `path` leads to in a JSON document, or NULL if there is none.
    ///
    /// The device gives only values that are parts of their documents as they stand. `on_host` must compute
    /// the same, and is asked [once for each](Self::per_entry) other document: one that is not strictly JSON
    /// or is nested over 62 deep, or whose value has escapes to undo or spaces to drop.
    ///
    /// ```text
    /// s: ['{"a": [1, "x"]}', '{}']   json_value([Key("a"), Index(1)], Text)   ["x", NULL]
    /// ```
    pub fn json_value(
        &self,
        path: &[JsonStep],
        form: JsonForm,
        on_host: &HostFunction,
    ) -> Result<Self> {
        self.check_text()?;
        let part = Self::node(Op::Json(Arc::from(path)), &[self], self.data_type(), false)?;
        let is_not = |text: &str| part.compare(Comparison::NotEqual, &text.into());
        let (value, to_rewrite) = match form {
            JsonForm::Json => (part.only_if(&is_not("")?)?, r"(?s)^[\[{].*[ \t\n\r]"),
            JsonForm::Text => {
                let unquoted =
                    part.substring(2, None)?.text(TextFunction::Left, &[(-1_i64).into()])?;
                let other = part.only_if(&is_not("")?.and(&is_not("null")?)?)?;
                let is_string = part.text(TextFunction::StartsWith, &["\"".into()])?;
                (is_string.if_else(&unquoted, &other)?, r#"(?s)^[\[{].*[ \t\n\r]|^".*\\"#)
            }
        };
        let is_plain = part.matches(to_rewrite)?.not()?.or_else(&false.into())?;
        self.where_able(&is_plain, &value, on_host)
    }
}
