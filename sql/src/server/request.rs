//! Tells the statements that only PostgreSQL has from those for a session, by their first words.

use datafusion::common::not_impl_err;
use itertools::Itertools;
use sqlparser::tokenizer::Token;

use super::variables;
use crate::{Result, script};

/// These words may mean that a query is about the server, as may `version()` and any that starts with `pg_`.
const CATALOG_WORDS: [&str; 7] = [
    "current_database",
    "current_schema",
    "current_schemas",
    "current_setting",
    "current_user",
    "information_schema",
    "session_user",
];

#[derive(Debug, PartialEq)]
pub enum Request {
    Control(Control),
    Show(String),
    /// It is for `pg_catalog` if it names none of the user's tables.
    MaybeCatalog,
    Session,
}

/// A statement that changes the state of the connection.
#[derive(Debug, PartialEq)]
pub enum Control {
    Begin {
        is_read_only: bool,
    },
    Commit,
    Rollback,
    RollbackToSavepoint,
    /// With no value it is a `RESET`.
    Set {
        name: String,
        value: Option<String>,
    },
    ResetAll,
    /// Of a statement that the protocol has prepared.
    Deallocate(String),
    /// It would make no difference, since there are no transactions, cursors or notifications.
    Nothing,
}

/// A statement's tokens as text, without spaces and comments. Words are in lower case.
pub struct Words(Vec<String>);

impl Words {
    pub fn of(sql: &str) -> Self {
        let text = |(token, _)| match token {
            Token::Whitespace(_) | Token::SemiColon => None,
            Token::Word(word) if word.quote_style.is_none() => Some(word.value.to_lowercase()),
            other => Some(other.to_string()),
        };
        Self(script::tokens(sql).into_iter().filter_map(text).collect())
    }

    /// `is_prepared` says whether the protocol has prepared a statement of some name.
    pub fn request(&self, is_prepared: impl Fn(&str) -> bool) -> Result<Request> {
        let words = self.0.iter().map(String::as_str).collect_vec();
        let has = |pair| words.iter().copied().tuple_windows::<(_, _)>().contains(&pair);
        Ok(Request::Control(match words[..] {
            ["begin", ..] | ["start", "transaction", ..] | ["set", "transaction", ..] => {
                Control::Begin { is_read_only: has(("read", "only")) }
            }
            ["commit" | "end", ..] => Control::Commit,
            ["rollback", ..] if words.contains(&"to") => Control::RollbackToSavepoint,
            ["rollback" | "abort", ..] => Control::Rollback,
            ["savepoint" | "release" | "unlisten", ..] | ["deallocate" | "close", "all"] => {
                Control::Nothing
            }
            ["reset", "all"] => Control::ResetAll,
            ["set", "session", "characteristics", ..] if !has(("read", "only")) => Control::Nothing,
            ["deallocate", name] if is_prepared(unquoted(name)) => {
                Control::Deallocate(unquoted(name).to_owned())
            }
            ["set", "session", name, "to" | "=", ref value @ ..]
            | ["set", name, "to" | "=", ref value @ ..]
                if variables::can_be_set(name) =>
            {
                let text = value.iter().map(|word| unquoted(word)).join("");
                Control::Set {
                    name: name.to_owned(),
                    value: (value != ["default"]).then_some(text),
                }
            }
            ["reset", name] if variables::can_be_set(name) => {
                Control::Set { name: name.to_owned(), value: None }
            }
            ["show", "time", "zone"] => return Ok(Request::Show("timezone".to_owned())),
            ["show", "transaction", "isolation", "level"] => {
                return Ok(Request::Show("transaction_isolation".to_owned()));
            }
            ["show", name] if variables::exists(name) => return Ok(Request::Show(name.to_owned())),
            ["copy", ..] if has(("to", "stdout")) || has(("from", "stdin")) => {
                return not_impl_err!(
                    "COPY through the connection is not supported; use SELECT or INSERT, or a file of the server's"
                );
            }
            _ if has(("version", "(")) || words.iter().tuple_windows().any(names_the_catalog) => {
                return Ok(Request::MaybeCatalog);
            }
            _ => return Ok(Request::Session),
        }))
    }

    /// The name by which the end of the statement is reported, such as `CREATE TABLE`.
    pub fn command(&self) -> String {
        let is_object = |word: &&String| ["table", "view", "schema"].contains(&word.as_str());
        let first = self.0.first().map_or("", String::as_str);
        match self.0.iter().take(6).find(is_object) {
            Some(object) if ["create", "drop", "cache", "uncache"].contains(&first) => {
                format!("{first} {object}").to_uppercase()
            }
            _ => first.to_uppercase(),
        }
    }
}

fn names_the_catalog((before, word): (&&str, &&str)) -> bool {
    let name = word.trim_matches('"');
    *before != "as" && (name.starts_with("pg_") || CATALOG_WORDS.contains(&name))
}

fn unquoted(word: &str) -> &str {
    word.trim_matches(['\'', '"'])
}
