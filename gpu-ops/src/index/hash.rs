//! Hash tables with open addressing.

use crate::column::{Domain, MAX_ROWS, Range};
use crate::device::Buffer;
use crate::{Column, Job, Result};

/// An open-addressing table of rows, one for each distinct key.
#[derive(Debug, Clone)]
pub struct RowTable {
    pub entries: Buffer,
    pub slots: usize,
}

/// The slots of a hash table that so many rows leave at most half full.
fn slots_for(rows: usize) -> usize {
    (2 * rows).next_power_of_two()
}

impl RowTable {
    pub fn new(job: &Job, rows: usize) -> Result<Self> {
        let slots = slots_for(rows);
        Ok(Self { entries: job.filled(slots, 8, -1)?, slots })
    }
}

/// The 32-bit words of an entry: the row, the value, and two of the key's offset.
const WORDS: usize = 4;

/// A hash table for one whole-number key. Its entries hold the key and one narrow value besides the
/// row, so a probe reads memory in one place where it would otherwise read it in three.
#[derive(Debug)]
pub struct KeyedTable {
    pub entries: Buffer,
    pub slots: usize,
    pub keys: Range,
}

impl KeyedTable {
    /// An empty table for these keys, unless they are too wide or `affords` refuses its bytes.
    pub fn fit(
        job: &Job,
        keys: &Column,
        affords: impl FnOnce(usize) -> bool,
    ) -> Result<Option<Self>> {
        // Even an empty table has a pair of entries to read.
        let slots = slots_for(keys.len.max(1));
        match keys.domain {
            Domain::Integer(keys)
                if keys.width() <= 8 && slots * WORDS <= MAX_ROWS && affords(4 * slots * WORDS) =>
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
