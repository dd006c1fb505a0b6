//! Regular expressions with groups: extracting a group, and replacing matches.
//!
//! Patterns, and the choice among matches, are those of the `regex` crate. One search takes time linear
//! in the string.

mod table;
mod tagged;

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{AsArray, StringViewArray};
use arrow::compute::cast;
use arrow::datatypes::DataType;
use regex::Regex;

pub use table::{Outcome, Search};

use super::regex::refusal;
use super::{Expr, HostFunction, Op};
use crate::Result;
use crate::error::unsupported;

/// The matches that [`Expr::replace_matches`] replaces.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Matches {
    /// The leftmost.
    First,
    /// That one, and then each that starts after the one before.
    All,
}

/// What is asked of a search.
#[derive(Debug, Clone, PartialEq, Hash)]
pub enum Wanted {
    /// As in [`Expr::group`].
    Group(i32),
    Replacement(String, Matches),
}

impl Expr {
    /// A list of the groups that take part in the first match of `pattern`, or of the whole match if the
    /// pattern has no group. It is NULL if there is no match. Such a list can only be tested for NULL, and
    /// asked for a [`group`](Self::group).
    pub fn groups(&self, pattern: &str) -> Result<Self> {
        self.check_text()?;
        let data_type = DataType::new_list(self.data_type().clone(), true);
        Self::node(Op::Groups(pattern.to_owned()), &[self], &data_type, false)
    }

    /// One of some [`groups`](Self::groups), counted from 1 or back from -1, or NULL if there is no such one.
    ///
    /// ```text
    /// s: ["k=12", "k"]   groups("(\w)=(\d+)").group(2)   ["12", NULL]
    /// ```
    pub fn group(&self, number: i32) -> Result<Self> {
        match (self.op(), self.operands()) {
            (Op::Groups(pattern), [text]) => text.search(pattern, Wanted::Group(number)),
            _ => Err(unsupported!("an element of {} has no kernel", self.data_type())),
        }
    }

    /// A string with `replacement` for some `matches` of `pattern`. In the replacement, `${1}` and
    /// `${name}` stand for groups.
    ///
    /// ```text
    /// s: ["/a/17/b/4"]   replace_matches("/(\d+)", "[${1}]", All)   ["/a[17]/b[4]"]
    /// ```
    pub fn replace_matches(
        &self,
        pattern: &str,
        replacement: &str,
        matches: Matches,
    ) -> Result<Self> {
        self.check_text()?;
        self.search(pattern, Wanted::Replacement(replacement.to_owned(), matches))
    }

    /// The host searches the entries of a dictionary. For a pattern with `\b` it also searches the distinct
    /// strings that are not ASCII.
    fn search(&self, pattern: &str, wanted: Wanted) -> Result<Self> {
        let on_host = on_host(pattern, wanted.clone(), self.data_type())?;
        let search = Arc::new(Search::new(pattern, wanted)?);
        let mut found = Self::node(Op::Search(search.clone()), &[self], self.data_type(), false)?;
        if search.needs_ascii {
            found = self.where_able(&self.is_ascii()?, &found, &on_host)?;
        }
        self.per_entry(&on_host, Some(&found))
    }
}

/// The groups that [`Expr::groups`] may list, if there are `count` with the whole match.
fn listed_groups(count: usize) -> Range<usize> {
    usize::from(count > 1)..count
}

fn element<T: Copy>(items: Vec<T>, number: i32) -> Option<T> {
    let distance = number.unsigned_abs() as usize;
    let position =
        if number < 0 { items.len().checked_sub(distance) } else { distance.checked_sub(1) };
    items.get(position?).copied()
}

fn on_host(pattern: &str, wanted: Wanted, data_type: &DataType) -> Result<HostFunction> {
    let regex = Regex::new(pattern).map_err(|error| refusal(&error))?;
    Ok(HostFunction::new("search", data_type, move |strings| {
        let strings = cast(&strings[0], &DataType::Utf8View)?;
        let results = strings.as_string_view().iter().map(|text| searched(&regex, &wanted, text?));
        Ok(Arc::new(results.collect::<StringViewArray>()))
    }))
}

fn searched<'a>(regex: &Regex, wanted: &Wanted, text: &'a str) -> Option<Cow<'a, str>> {
    match wanted {
        Wanted::Group(number) => {
            let found = regex.captures(text)?;
            let groups = listed_groups(found.len()).filter_map(|group| found.get(group));
            Some(element(groups.collect(), *number)?.as_str().into())
        }
        Wanted::Replacement(with, Matches::First) => Some(regex.replace(text, with)),
        Wanted::Replacement(with, Matches::All) => Some(regex.replace_all(text, with)),
    }
}
