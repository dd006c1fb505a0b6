//! Keys of joins and groups: addressed directly where their ranges are small, hashed otherwise.

use super::{Class, Generator, Value};
use crate::column::{Domain, Range};
use crate::device::source_file;
use crate::index::{KeyRange, PerfectHash, RowTable};
use crate::tuning::BUCKETS;
use crate::{Column, Comparison, Result};

/// What it takes for two rows to have the same key.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Sameness {
    /// Rows of one chunk: equal codes are equal strings, and NULL equals NULL.
    Group,
    /// Rows of different chunks, whose strings must be compared as text.
    Join,
}

impl Generator<'_> {
    /// The code for the slot of `keys`, which must be within the ranges of `hash`.
    pub fn perfect_slot(&mut self, hash: &PerfectHash, keys: &[Value]) -> String {
        let mut terms = Vec::new();
        for (key_range, key) in hash.key_ranges.iter().zip(keys) {
            let mut place = self.offset(key, key_range.range);
            if key_range.nullable {
                place = format!(
                    "({} ? {place} : {})",
                    key.is_valid(),
                    self.count("null_place", key_range.places - 1)
                );
            }
            if !terms.is_empty() {
                place = format!("{place} * {}", self.count("stride", key_range.stride));
            }
            terms.push(place);
        }
        if terms.is_empty() { "0".to_owned() } else { terms.join(" + ") }
    }

    /// The code for whether `keys` from elsewhere are within the ranges of `hash`.
    pub fn has_perfect_slot(&mut self, hash: &PerfectHash, keys: &[Value]) -> String {
        let tests = hash
            .key_ranges
            .iter()
            .zip(keys)
            .map(|(key_range, key)| self.inside(key, key_range.range));
        let tests: Vec<_> = Value::all_valid(keys).into_iter().chain(tests).collect();
        if tests.is_empty() { "true".to_owned() } else { tests.join(" && ") }
    }

    /// The value that a key has in the slot of a perfect hash whose number is `row`.
    pub(super) fn key_of_slot(&mut self, key_range: &KeyRange) -> Value {
        let (stride, places) =
            (self.count("stride", key_range.stride), self.count("places", key_range.places));
        let mut place = self.define("uint", "place", format!("row / {stride} % {places}"));
        let valid = key_range
            .nullable
            .then(|| self.define("bool", "valid", format!("{place} != {places} - 1")));
        if let Some(valid) = &valid {
            place = format!("({valid} ? {place} : 0)");
        }
        self.decode(&place, 4, &key_range.domain).with_valid(valid)
    }

    /// Enters `row`, whose `keys` are `values`, unless its key is there. Names the row that is.
    pub fn claim(
        &mut self,
        table: &RowTable,
        keys: &[Column],
        values: &[Value],
        sameness: Sameness,
    ) -> Result<String> {
        let entries = self.output("entries", "uint2", &table.entries);
        let owner = self.variable("uint", "owner", "row");
        let (hash, slot) = self.open_search(table, values, sameness)?;
        self.line(format!("{owner} = claim_entry({entries} + {slot}, (uint){hash}, row);"));
        self.line(format!("if ({owner} == row) break;"));
        self.close_search(values, keys, &owner)?;
        Ok(owner)
    }

    /// Sets the variable `found` to the row of `keys` that `table` has for `values`, or `NO_ROW`.
    pub fn find(
        &mut self,
        table: &RowTable,
        keys: &[Column],
        values: &[Value],
        found: &str,
    ) -> Result<()> {
        let entries = self.input("entries", "uint2", &table.entries);
        let (hash, slot) = self.open_search(table, values, Sameness::Join)?;
        let entry = self.define("uint2", "entry", format!("{entries}[{slot}]"));
        self.line(format!("{found} = {entry}.x;"));
        self.line(format!("if ({found} == NO_ROW) break;"));
        self.line(format!("if ({entry}.y != (uint){hash}) continue;"));
        self.close_search(values, keys, found)
    }

    /// Opens the loop over the slots where `values` may be, and names their hash and the slot.
    fn open_search(
        &mut self,
        table: &RowTable,
        values: &[Value],
        sameness: Sameness,
    ) -> Result<(String, String)> {
        let hash = self.hash(values, sameness)?;
        let slot = self.open_slots(&hash, table.slots);
        Ok((hash, slot))
    }

    pub(super) fn open_slots(&mut self, hash: &str, slots: usize) -> String {
        let (mask, slot) = (self.count("mask", slots - 1), self.name("slot"));
        self.open(format!("FOR_EACH_SLOT({slot}, {hash}, {mask})"));
        slot
    }

    pub(super) fn bucket(&mut self, keys: &[Value]) -> Result<Value> {
        let hash = self.hash(keys, Sameness::Join)?;
        let number = self.define("int", "v", format!("(ulong){hash} % {BUCKETS}"));
        Ok(Value::integer(number, Range::new(0, BUCKETS as i128 - 1)))
    }

    fn hash(&mut self, values: &[Value], sameness: Sameness) -> Result<String> {
        self.include(source_file!("hash.cl"));
        let mut hash = "0".to_owned();
        for value in values {
            let mut bits = match &value.domain {
                Domain::Integer(_) if value.class() == Class::Wide => {
                    format!("fold_wide({})", value.code)
                }
                Domain::Integer(_) => value.as_class(Class::Long),
                Domain::Codes(_) if sameness == Sameness::Group => value.code.clone(),
                Domain::Float => format!("float_key({})", value.code),
                Domain::Codes(_) | Domain::Text(_) => format!("text_hash({})", self.text(value)?),
            };
            if let Some(valid) = &value.valid {
                bits = format!("{valid} ? {bits} : 0");
            }
            hash = self.define("ulong", "hash", format!("hash_in({hash}, {bits})"));
        }
        Ok(hash)
    }

    /// The code for whether `row` of `key` equals `value`, or is NULL as that is.
    pub fn is_same_key(&mut self, value: &Value, key: &Column, row: &str) -> Result<String> {
        let other = self.load(key, row)?;
        let same = self.compare(Comparison::Equal, value, &other)?;
        Ok(match Value::all_valid([value, &other]) {
            Some(both) => {
                format!("({both} ? {same} : {} == {})", value.is_valid(), other.is_valid())
            }
            None => same,
        })
    }

    /// Leaves the loop if `row` of `keys` equals `values`.
    pub(super) fn close_search(
        &mut self,
        values: &[Value],
        keys: &[Column],
        row: &str,
    ) -> Result<()> {
        for (value, key) in values.iter().zip(keys) {
            let same = self.is_same_key(value, key, row)?;
            self.line(format!("if (!{same}) continue;"));
        }
        self.line("break;");
        self.close();
        Ok(())
    }
}
