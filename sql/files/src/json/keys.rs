//! An object's keys, each with what is kept for it.

use std::collections::HashMap;

use super::cursor::{Cursor, Result};

/// In the order of their first appearance.
#[derive(Debug, Clone)]
pub struct Keys<T> {
    pub entries: Vec<(String, T)>,
    positions: HashMap<String, usize>,
    /// For each key, the text that led up to its value when it was last met, such as `, "id":`. Most
    /// objects have their keys in one order and one spelling, so finding that text again is all it takes.
    leads: Vec<String>,
    /// Whether some object has had its keys in another order, or one of them twice.
    pub is_disordered: bool,
}

impl<T> Default for Keys<T> {
    fn default() -> Self {
        Self {
            entries: Vec::new(),
            positions: HashMap::new(),
            leads: Vec::new(),
            is_disordered: false,
        }
    }
}

impl<T> Keys<T> {
    pub fn position(&self, key: &str) -> Option<usize> {
        self.positions.get(key).copied()
    }

    /// Gives the position of the new key.
    pub fn push(&mut self, key: String, value: T) -> usize {
        self.positions.insert(key.clone(), self.entries.len());
        self.entries.push((key, value));
        self.leads.push(String::new());
        self.entries.len() - 1
    }

    /// Has `other` stand for the key `own`.
    pub fn add_spelling(&mut self, other: &str, own: &str) {
        let position = self.position(own);
        self.positions.extend(position.map(|position| (other.to_owned(), position)));
    }

    /// Calls `visit` at each value of the object that comes next, but stops inside it once it is past
    /// the first `reach` keys. A key that is not known is first offered to `add`, and its value is
    /// passed over unless that gives it a position.
    #[inline]
    pub fn visit<'a>(
        &mut self,
        cursor: &mut Cursor<'a>,
        reach: usize,
        mut add: impl FnMut(&mut Self, &str) -> Option<usize>,
        mut visit: impl FnMut(&mut T, &mut Cursor<'a>) -> Result<()>,
    ) -> Result<()> {
        let (mut expected, mut is_first) = (0, true);
        while expected < reach {
            // Only the lead of an object's first key has the brace.
            let is_next = |lead: &String| {
                !lead.is_empty() && lead.starts_with('{') == is_first && cursor.take(lead)
            };
            let position = if self.leads.get(expected).is_some_and(is_next) {
                Some(expected)
            } else if !is_first && cursor.take("}") {
                break;
            } else {
                let Some((key, lead)) = cursor.key(is_first)? else { break };
                let position = self.position(&key).or_else(|| add(self, &key));
                position.inspect(|&position| lead.clone_into(&mut self.leads[position]))
            };
            is_first = false;
            match position {
                Some(position) => {
                    visit(&mut self.entries[position].1, cursor)?;
                    self.is_disordered |= position < expected;
                    expected = position + 1;
                }
                None => cursor.skip()?,
            }
        }
        Ok(())
    }
}
