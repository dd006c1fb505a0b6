//! A hash table for one whole-number key. Its entries hold the key and one narrow value besides the
//! row, so a probe reads memory in one place where it would otherwise in three.

use super::keys::slots_for;
use super::{Generator, HASH_CL, Value};
use crate::column::{Domain, MAX_ROWS, Range};
use crate::device::Buffer;
use crate::{Column, Job, Result};

/// The 32-bit words of an entry: the row, the value, and two of the key's offset.
const WORDS: usize = 4;

#[derive(Debug)]
pub struct KeyedTable {
    entries: Buffer,
    slots: usize,
    keys: Range,
}

/// The code for what a column stores at a row, where a lookup has brought that along.
pub(super) struct Held {
    pub values: Buffer,
    pub row: String,
    pub code: String,
}

impl KeyedTable {
    /// An empty table for these keys, unless they are too wide or it would take over `most_bytes`.
    pub fn fit(job: &Job, keys: &Column, most_bytes: usize) -> Result<Option<Self>> {
        let slots = slots_for(keys.len);
        match keys.domain {
            Domain::Integer(keys)
                if keys.width() <= 8 && slots * WORDS <= MAX_ROWS.min(most_bytes / 4) =>
            {
                Ok(Some(Self { entries: job.filled(slots * WORDS, 4, -1)?, slots, keys }))
            }
            _ => Ok(None),
        }
    }

    pub fn size_in_bytes(&self) -> usize {
        self.entries.len()
    }

    pub fn can_hold(column: &Column) -> bool {
        column.width <= 4 && column.validity.is_none()
    }
}

impl Generator<'_> {
    /// As [`claim`](Self::claim), for a `key` of `keys`. The entry gets the row's value of `held`.
    pub fn claim_keyed(
        &mut self,
        table: &KeyedTable,
        keys: &Column,
        key: &Value,
        held: Option<&Column>,
    ) -> Result<String> {
        // A float goes as its bits.
        let bits = held.map(|held| Column { domain: Domain::Integer(Range::FULL), ..held.clone() });
        let value = bits.map_or(Ok("0".to_owned()), |bits| self.stored(&bits, "row"))?;
        let entries = self.output("entries", "uint4", &table.entries);
        let owner = self.variable("uint", "owner", "row");
        let (offset, slot) = self.open_keyed_search(table, key);
        self.line(format!("{owner} = claim_keyed({entries} + {slot}, {offset}, {value}, row);"));
        self.line(format!("if ({owner} == row) break;"));
        self.close_search(std::slice::from_ref(key), std::slice::from_ref(keys), &owner)?;
        Ok(owner)
    }

    /// Declares a variable for the value that `held` has at the row `found`, which [`find_keyed`](Self::find_keyed)
    /// is to set. Reading it again, even from the same entry, would make a probe half as slow again.
    pub fn hold(&mut self, held: &Column, found: &str) -> String {
        let name = self.variable("uint", "held", "0");
        let is_float = matches!(held.domain, Domain::Float);
        let code = if is_float { format!("as_float({name})") } else { name.clone() };
        self.held.push(Held { values: held.values.clone(), row: found.to_owned(), code });
        name
    }

    /// Sets the variable `found` to the row that has `key`, or else to `NO_ROW`, and `held` to its entry's value.
    pub fn find_keyed(&mut self, table: &KeyedTable, key: &Value, found: &str, held: Option<&str>) {
        let entries = self.input("entries", "uint4", &table.entries);
        self.line(format!("{found} = NO_ROW;"));
        let is_inside = self.inside(key, table.keys);
        self.open(format!("if ({})", key.valid_and(&is_inside)));
        let (offset, slot) = self.open_keyed_search(table, key);
        let entry = self.define("uint4", "entry", format!("{entries}[{slot}]"));
        self.line(format!("if ({entry}.x == NO_ROW) break;"));
        self.line(format!("if (upsample({entry}.w, {entry}.z) != {offset}) continue;"));
        self.line(format!("{found} = {entry}.x;"));
        if let Some(held) = held {
            self.line(format!("{held} = {entry}.y;"));
        }
        self.line("break;");
        self.close();
        self.close();
    }

    /// Opens the loop over the slots where `key` may be, and names its offset and the slot.
    fn open_keyed_search(&mut self, table: &KeyedTable, key: &Value) -> (String, String) {
        self.include(HASH_CL);
        let offset = self.offset(key, table.keys);
        let offset = self.define("ulong", "offset", offset);
        let slot = self.open_slots(&format!("hash_in(0, {offset})"), table.slots);
        (offset, slot)
    }
}
