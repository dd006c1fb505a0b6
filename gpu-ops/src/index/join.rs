//! The built side of a join: its rows, and an index from keys to them.

use super::{KeyedTable, PerfectHash, RowTable};
use crate::device::Buffer;
use crate::job::TableClaim;
use crate::{Column, Expr};

#[derive(Debug)]
pub struct JoinTable {
    pub rows: usize,
    /// The rows of its whole side of the join, of which it may be one partition.
    pub side_rows: usize,
    /// The share of the scanned rows that passed its pipeline's filters and probes.
    pub share_kept: f64,
    /// The columns that are read after the join, and their values.
    pub payload: Vec<(Expr, Column)>,
    /// Whether its whole side of the join has a NULL key.
    pub has_null_key: bool,
    pub index: Index,
    pub _claim: Option<TableClaim>,
}

impl JoinTable {
    /// A table of [only its bits](Index::only_bits), and the positions of the keys that those are of.
    pub fn only_bits(&self) -> Option<(Self, &[usize])> {
        let (index, keys) = self.index.only_bits()?;
        Some((Self { payload: Vec::new(), index, _claim: None, ..*self }, keys))
    }
}

/// A bit for each possible value of some of the keys.
#[derive(Debug, Clone)]
pub struct KeyBitmap {
    /// The positions of those keys among the join's.
    pub keys: Vec<usize>,
    pub perfect_hash: PerfectHash,
    pub bits: Buffer,
}

#[derive(Debug)]
pub enum Rows {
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
    /// Only an index with a hash table may have no bitmap.
    pub bitmap: Option<KeyBitmap>,
    /// Whether every bit is set.
    pub is_full: bool,
    /// Whether empty slots hold `NO_ROW`, or zero if inline. Where most probes hit, that saves them the bit.
    pub is_cleared: bool,
    pub rows: Rows,
    /// The keys that a row must be compared by once it has been found, and their positions.
    pub compared: Vec<(usize, Column)>,
    /// For each row, the next with the same key. Chains, unlike runs of neighbouring rows, are built in one
    /// pass. Each key has a chain to itself, so even a frequent one costs only as much as its matches.
    /// Absent if no key occurs twice.
    pub next: Option<Buffer>,
    pub has_null_key: bool,
}

impl Index {
    /// An index of just the bitmap, and the positions of the keys that it is probed by. Any row that has a
    /// match in this index has one in that.
    pub fn only_bits(&self) -> Option<(Self, &[usize])> {
        let bitmap = self.bitmap.as_ref().filter(|bitmap| !bitmap.keys.is_empty())?;
        let index = Self {
            bitmap: Some(KeyBitmap { keys: (0..bitmap.keys.len()).collect(), ..bitmap.clone() }),
            is_full: false,
            is_cleared: false,
            rows: Rows::Unneeded,
            compared: Vec::new(),
            next: None,
            has_null_key: false,
        };
        Some((index, &bitmap.keys))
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
            Rows::Hash(table) => table.entries.len(),
            Rows::Keyed(table, _) => table.size_in_bytes(),
        };
        let bits = self.bitmap.as_ref().map_or(0, |bitmap| bitmap.bits.len());
        rows + bits + self.next.as_ref().map_or(0, Buffer::len)
    }
}
