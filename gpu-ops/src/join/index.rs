//! From keys to the built rows that have them.

use crate::codegen::{Generator, Grid, KeyedTable, RowTable, Value};
use crate::device::Buffer;
use crate::{Column, Result};

/// A bit for each possible value of some of the keys.
#[derive(Debug, Clone)]
pub struct Presence {
    /// Those keys' positions among all.
    pub keys: Vec<usize>,
    pub(super) grid: Grid,
    pub(super) bits: Buffer,
}

#[derive(Debug)]
pub(super) enum Rows {
    /// Nothing is asked of a match but that it exists.
    Unneeded,
    /// The columns that are read, each value at its key's slot. A lookup gives the slot.
    Inline(Vec<Column>),
    /// The first row of each slot that is present.
    Direct(Buffer),
    Hash(RowTable),
    /// With the column that is read, if the entries hold it.
    Keyed(KeyedTable, Option<Column>),
}

#[derive(Debug)]
pub struct Index {
    /// Only hashed rows may be without.
    pub(super) presence: Option<Presence>,
    /// Whether every bit is set.
    pub(super) is_full: bool,
    /// Whether empty slots hold `NO_ROW`, or zero if inline. Where most probes hit, that saves them the bit.
    pub(super) is_cleared: bool,
    pub(super) rows: Rows,
    /// The keys that a row must be compared by once it has been found, and their positions.
    pub(super) compared: Vec<(usize, Column)>,
    /// For each row, the next with the same key. Each key has a chain to itself, so walking it
    /// costs only as much as the matches that it gives. Absent if no key occurs twice.
    pub next: Option<Buffer>,
    pub has_null_key: bool,
}

impl Presence {
    fn own(&self, keys: &[Value]) -> Vec<Value> {
        self.keys.iter().map(|&position| keys[position].clone()).collect()
    }

    pub(super) fn write_slot(&self, kernel: &mut Generator, keys: &[Value]) -> String {
        let slot = kernel.grid_slot(&self.grid, &self.own(keys));
        kernel.define("uint", "slot", slot)
    }

    /// Sets the row's bit, and names its slot. Only the first row to get there goes on.
    pub(super) fn write_claim(&self, kernel: &mut Generator, keys: &[Value]) -> String {
        let (slot, bits) =
            (self.write_slot(kernel, keys), kernel.output("bits", "uint", &self.bits));
        kernel.line(format!("if (!CLAIM_BIT({bits}, {slot})) {{ duplicates = true; continue; }}"));
        slot
    }
}

impl Index {
    /// One that has just the bits, and the positions of the keys that it is probed by. Whatever
    /// matches here matches there.
    pub fn only_bits(&self) -> Option<(Self, &[usize])> {
        let presence = self.presence.as_ref().filter(|presence| !presence.keys.is_empty())?;
        let index = Self {
            presence: Some(Presence {
                keys: (0..presence.keys.len()).collect(),
                ..presence.clone()
            }),
            is_full: false,
            is_cleared: false,
            rows: Rows::Unneeded,
            compared: Vec::new(),
            next: None,
            has_null_key: false,
        };
        Some((index, &presence.keys))
    }

    /// The columns that are read, if they are to be read at slots and not at rows.
    pub fn inlined(&self) -> Option<&[Column]> {
        match &self.rows {
            Rows::Inline(columns) => Some(columns),
            _ => None,
        }
    }

    pub fn size_in_bytes(&self) -> usize {
        let rows = match &self.rows {
            Rows::Unneeded => 0,
            Rows::Inline(read) => {
                let compared = self.compared.iter().map(|(_, column)| column);
                read.iter().chain(compared).map(|column| column.values.len()).sum()
            }
            Rows::Direct(rows) => rows.len(),
            Rows::Hash(table) => table.entries().len(),
            Rows::Keyed(table, _) => table.size_in_bytes(),
        };
        let bits = self.presence.as_ref().map_or(0, |presence| presence.bits.len());
        rows + bits + self.next.as_ref().map_or(0, Buffer::len)
    }

    /// Declares a variable with the first row that has these keys, or `NO_ROW`.
    pub fn write_lookup(&self, kernel: &mut Generator, keys: &[Value]) -> Result<String> {
        let (mut is_present, mut slot) = ("true".to_owned(), String::new());
        if let Some(presence) = &self.presence {
            is_present = kernel.on_grid(&presence.grid, &presence.own(keys));
            slot = presence.write_slot(kernel, keys);
            let rows_suffice = self.is_cleared && matches!(self.rows, Rows::Direct(_));
            if !self.is_full && !rows_suffice {
                let bits = kernel.input("bits", "uint", &presence.bits);
                let value = self.inlined().and_then(<[_]>::first).filter(|_| self.is_cleared);
                let value = value.map(|column| kernel.stored(column, &slot)).transpose()?;
                let is_written = value.map(|value| format!("{value} != 0 || ")).unwrap_or_default();
                is_present += &format!(" && ({is_written}GET_BIT({bits}, {slot}))");
            }
        }
        let row = match &self.rows {
            Rows::Unneeded | Rows::Hash(_) | Rows::Keyed(..) => "0".to_owned(),
            Rows::Inline(_) => slot,
            Rows::Direct(rows) => format!("{}[{slot}]", kernel.input("rows", "uint", rows)),
        };
        let found = kernel.variable("uint", "match", format!("{is_present} ? {row} : NO_ROW"));
        let (values, columns): (Vec<_>, Vec<_>) =
            self.compared.iter().map(|(key, column)| (keys[*key].clone(), column.clone())).unzip();
        if let Rows::Keyed(table, held) = &self.rows {
            kernel.find_keyed(table, &keys[0], held.as_ref(), &found);
        }
        if columns.is_empty() {
            return Ok(found);
        }
        kernel.open(format!("if ({found} != NO_ROW)"));
        match &self.rows {
            // Unless NULLs match, none was entered, so a NULL key finds nothing by itself.
            Rows::Hash(table) => kernel.find(table, &columns, &values, &found)?,
            _ => {
                let row = kernel.define("uint", "candidate", &found);
                for (value, column) in values.iter().zip(&columns) {
                    let same = kernel.is_same_key(value, column, &row)?;
                    kernel.line(format!("if (!{same}) {found} = NO_ROW;"));
                }
            }
        }
        kernel.close();
        Ok(found)
    }
}
