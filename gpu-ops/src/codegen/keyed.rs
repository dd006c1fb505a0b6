//! The code that fills and searches a [`KeyedTable`].

use super::{Generator, Value};
use crate::column::{Domain, Range};
use crate::device::{Buffer, source_file};
use crate::index::KeyedTable;
use crate::{Column, Result};

/// The code for what a column stores at a row, where a lookup has brought that along.
pub(super) struct Held {
    pub values: Buffer,
    pub row: String,
    pub code: String,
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
        self.include(source_file!("hash.cl"));
        let offset = self.offset(key, table.keys);
        let offset = self.define("ulong", "offset", offset);
        let slot = self.open_slots(&format!("keyed_hash({offset})"), table.slots);
        self.line(format!("{owner} = claim_keyed({entries} + {slot}, {offset}, {value}, row);"));
        self.line(format!("if ({owner} == row) break;"));
        self.close_search(std::slice::from_ref(key), std::slice::from_ref(keys), &owner)?;
        Ok(owner)
    }

    /// Unless the variable `found` is `NO_ROW` already, sets it to the row that has `key`, or to `NO_ROW`.
    ///
    /// The row's value of `held` comes with it. Reading that afterwards, even from the same entry,
    /// would make a probe take half as long again.
    pub fn find_keyed(
        &mut self,
        table: &KeyedTable,
        key: &Value,
        held: Option<&Column>,
        found: &str,
    ) {
        self.include(source_file!("hash.cl"));
        let pairs = self.input("pairs", "uint8", &table.entries);
        let (mask, value) =
            (self.count("mask", table.slots - 1), self.variable("uint", "held", "0"));
        let (is_inside, offset) = (self.inside(key, table.keys), self.offset(key, table.keys));
        let may_match = format!("{found} != NO_ROW && {}", key.valid_and(&is_inside));
        let search = format!("find_keyed({pairs}, {mask}, {offset}, &{value})");
        self.line(format!("{found} = {may_match} ? {search} : NO_ROW;"));
        if let Some(Column { values, domain, .. }) = held {
            let code =
                if let Domain::Float = domain { format!("as_float({value})") } else { value };
            self.held.push(Held { values: values.clone(), row: found.to_owned(), code });
        }
    }
}
