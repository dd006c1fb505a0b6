//! The settings of PostgreSQL's that its clients set and show by themselves.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use datafusion::common::config::ConfigOptions;
use datafusion::common::{config_datafusion_err, not_impl_err};
use parking_lot::Mutex;

use crate::{Result, Session};

/// Clients choose their catalog queries by this, and `pg_catalog` is that of this version.
pub const SERVER_VERSION: &str = concat!("16.6 (lanesql ", env!("CARGO_PKG_VERSION"), ")");

/// What a `SET` of a variable may do.
#[derive(Clone, Copy, PartialEq)]
enum Values {
    ReadOnly,
    /// The value is kept, and changes nothing.
    Any,
    /// It must start with one of these, in any letter case, since another would change how values are sent.
    Only(&'static [&'static str]),
}

/// Each with its default.
const VARIABLES: [(&str, &str, Values); 17] = [
    ("application_name", "", Values::Any),
    ("bytea_output", "hex", Values::Only(&["hex"])),
    ("client_encoding", "UTF8", Values::Only(&["utf8", "utf-8", "unicode"])),
    ("client_min_messages", "notice", Values::Any),
    ("datestyle", "ISO, YMD", Values::Only(&["iso"])),
    ("extra_float_digits", "1", Values::Any),
    ("integer_datetimes", "on", Values::ReadOnly),
    ("intervalstyle", "postgres", Values::Only(&["postgres"])),
    ("max_identifier_length", "63", Values::ReadOnly),
    ("search_path", "public", Values::Any),
    ("server_encoding", "UTF8", Values::ReadOnly),
    ("server_version", SERVER_VERSION, Values::ReadOnly),
    ("server_version_num", "160006", Values::ReadOnly),
    ("standard_conforming_strings", "on", Values::Only(&["on"])),
    ("statement_timeout", "0", Values::Any),
    ("timezone", "UTC", Values::ReadOnly),
    ("transaction_isolation", "read uncommitted", Values::ReadOnly),
];

fn find(name: &str) -> Option<(&'static str, Values)> {
    VARIABLES
        .iter()
        .find(|(known, ..)| *known == name)
        .map(|(_, default, values)| (*default, *values))
}

pub fn exists(name: &str) -> bool {
    find(name).is_some()
}

/// The time zone is not among these, since it is the session's own setting.
pub fn can_be_set(name: &str) -> bool {
    find(name).is_some_and(|(_, values)| values != Values::ReadOnly)
}

pub fn time_zone(session: &Session) -> String {
    let config = session.context().copied_config();
    config.options().execution.time_zone.clone().unwrap_or_else(|| "UTC".to_owned())
}

/// One client's values.
pub struct Variables {
    session: Session,
    /// The session's settings when the client connected.
    first: Arc<ConfigOptions>,
    changed: Mutex<HashMap<String, String>>,
}

impl Variables {
    pub fn new(session: Session) -> Self {
        let first = session.context().copied_config().options().clone();
        Self { session, first, changed: Mutex::default() }
    }

    pub fn get(&self, name: &str) -> Option<String> {
        if name == "timezone" {
            return Some(time_zone(&self.session));
        }
        self.changed.lock().get(name).cloned().or_else(|| Some(find(name)?.0.to_owned()))
    }

    /// With no value it gets its default.
    pub fn set(&self, name: &str, value: Option<&str>) -> Result<()> {
        let Some((default, values)) = find(name) else { return Ok(()) };
        let value = value.unwrap_or(default);
        if let Values::Only(starts) = values
            && !starts.iter().any(|start| value.to_lowercase().starts_with(start))
        {
            return not_impl_err!("a {name} of {value} is not supported; it is always {default}");
        }
        match name {
            "statement_timeout" => drop(parse_timeout(value)?),
            "search_path" => self.search_first(value)?,
            _ => {}
        }
        self.changed.lock().insert(name.to_owned(), value.to_owned());
        Ok(())
    }

    pub fn reset_all(&self) {
        self.changed.lock().clear();
        *self.session.context().state_ref().write().config_mut().options_mut() =
            (*self.first).clone();
    }

    /// None if statements may take any time.
    pub fn timeout(&self) -> Option<Duration> {
        parse_timeout(&self.get("statement_timeout")?).ok().filter(|timeout| !timeout.is_zero())
    }

    /// A session has one default schema, which becomes the first in `path` that exists.
    fn search_first(&self, path: &str) -> Result<()> {
        let state = self.session.context().state_ref();
        let mut state = state.write();
        let catalog = state.catalog_list().catalog(&state.config_options().catalog.default_catalog);
        let exists = |name: &&str| catalog.as_ref().is_some_and(|it| it.schema(name).is_some());
        let first = path.split(',').map(str::trim).find(exists);
        let first = first.ok_or_else(|| config_datafusion_err!("there is no schema {path}"))?;
        state.config_mut().options_mut().catalog.default_schema = first.to_owned();
        Ok(())
    }
}

fn parse_timeout(text: &str) -> Result<Duration> {
    let count = text.trim_end_matches(char::is_alphabetic);
    let units = [("", 1), ("ms", 1), ("s", 1000), ("min", 60_000), ("h", 3_600_000)];
    let unit = units.iter().find(|(name, _)| *name == &text[count.len()..]);
    let timeout = unit.zip(count.trim().parse::<u32>().ok());
    timeout.map(|((_, unit), count)| Duration::from_millis(*unit) * count).ok_or_else(|| {
        config_datafusion_err!(
            "statement_timeout is a time such as 500ms, 30s or 5min, not '{text}'"
        )
    })
}
