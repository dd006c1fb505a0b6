//! From keys to the built rows that have them.
//!
//! Most joins have a whole-number key whose range is not much larger than its table. So the first
//! pass sets a bit for each key, which also shows whether any occurs twice. Those bits are a
//! thirty-second of an array of rows and stay in the device's cache, so they answer for the probes
//! that miss, and spare the array from being cleared.

use std::cmp::Reverse;

use itertools::Itertools;

use super::table::Request;
use crate::codegen::{Generator, Grid, RowTable, Sameness, Value};
use crate::column::Domain;
use crate::device::Buffer;
use crate::pipeline::Stage;
use crate::tuning::{DIRECT_SLOTS_ALWAYS, DIRECT_SLOTS_PER_ROW, INLINE_BYTES};
use crate::{Column, Job, Result};

/// A bit for each possible value of some of the keys.
#[derive(Debug, Clone)]
pub struct Presence {
    /// Those keys' positions among all.
    pub keys: Vec<usize>,
    grid: Grid,
    bits: Buffer,
}

#[derive(Debug)]
enum Rows {
    /// Nothing is asked of a match but that it exists.
    Unneeded,
    /// The columns that are read, each value at its key's slot. A lookup gives the slot.
    Inline(Vec<Column>),
    /// The first row of each slot that is present.
    Direct(Buffer),
    Hash(RowTable),
}

#[derive(Debug)]
pub struct Index {
    /// Only hashed rows may be without.
    presence: Option<Presence>,
    /// Whether every bit is set.
    is_full: bool,
    /// Whether empty slots hold `NO_ROW`, or zero if inline. Where most probes hit, that saves them the bit.
    is_cleared: bool,
    rows: Rows,
    /// The keys that a row must be compared by once it has been found, and their positions.
    compared: Vec<(usize, Column)>,
    /// For each row, the next with the same key. Each key has a chain to itself, so walking it
    /// costs only as much as the matches that it gives. Absent if no key occurs twice.
    pub next: Option<Buffer>,
    pub has_null_key: bool,
}

/// The rows that an index is made of.
pub struct Builder<'a> {
    pub job: &'a Job,
    pub request: &'a Request,
    pub rows: usize,
    /// The rows that they were kept of. A filter thins the keys but leaves them in place.
    pub scanned: usize,
    /// Those of the request's layout.
    pub columns: &'a [Column],
}

/// What a pass over the rows has come across.
struct Findings {
    duplicates: bool,
    null_key: bool,
}

impl Builder<'_> {
    pub fn build(self) -> Result<Index> {
        let Some(presence) = self.empty_presence()? else { return self.hashed(None) };
        let has_all_keys = presence.keys.len() == self.request.layout.keys.len();
        let fits_array = presence.grid.slots as u128 <= self.most_words();
        let may_be_unique = self.rows <= presence.grid.slots;
        if has_all_keys && (self.request.existence_only || self.request.columns_read == Some(0)) {
            let found = self.set_bits(&presence)?;
            if self.request.existence_only || !found.duplicates {
                return Ok(self.index("bitmap", presence, Rows::Unneeded, &found));
            }
        } else if fits_array && may_be_unique {
            if let Some(index) = self.unique(&presence)? {
                return Ok(index);
            }
        } else if !(has_all_keys && fits_array) {
            self.set_bits(&presence)?;
        } else {
            // So many rows are likely to leave few slots empty.
            return Ok(Index { is_cleared: true, ..self.chained(presence, true)? });
        }
        match has_all_keys && fits_array {
            true => self.chained(presence, false),
            false => self.hashed(Some(presence)),
        }
    }

    fn keys(&self) -> Vec<Column> {
        self.request.layout.keys.iter().map(|&position| self.columns[position].clone()).collect()
    }

    fn most_words(&self) -> u128 {
        let words = (DIRECT_SLOTS_PER_ROW * self.scanned as u128).max(DIRECT_SLOTS_ALWAYS);
        words.min(self.job.scratch_bytes().min(self.job.room_for_table() / 2) as u128 / 4)
    }

    /// Over all of the keys if their ranges allow it, or else over the widest that does.
    fn empty_presence(&self) -> Result<Option<Presence>> {
        let keys = self.keys();
        // A dictionary's codes mean nothing to the other side.
        let is_addressable = |key: &Column| {
            matches!(key.domain, Domain::Integer(_))
                && !(self.request.nulls_match && key.validity.is_some())
        };
        let fit = |positions: Vec<usize>, most_slots| {
            positions.iter().all(|&position| is_addressable(&keys[position])).then_some(())?;
            let domains = positions.iter().map(|&position| (&keys[position].domain, false));
            Some((Grid::fit(domains, most_slots)?, positions))
        };
        let most_bits = 32 * self.most_words();
        // Several keys may fit a bitmap but no array, and then one of them is the better choice.
        let allows_sparse_bits = self.request.existence_only || keys.len() == 1;
        let all =
            fit((0..keys.len()).collect(), most_bits / if allows_sparse_bits { 1 } else { 32 });
        let each = (0..keys.len()).filter_map(|position| fit(vec![position], most_bits));
        let Some((grid, keys)) = all.or_else(|| each.min_by_key(|(grid, _)| Reverse(grid.slots)))
        else {
            return Ok(None);
        };
        Ok(Some(Presence { keys, bits: self.job.bitmap(grid.slots, false)?, grid }))
    }

    /// Runs what `write` makes of each row's keys, unless one is a NULL that matches nothing. That may
    /// set `duplicates`.
    fn pass(&self, write: impl FnOnce(&mut Generator, &[Value]) -> Result<()>) -> Result<Findings> {
        let stage = Stage { rows: self.rows, ..Stage::default() };
        let mut kernel = Generator::new(self.job, &stage)?;
        let findings = self.job.filled(2, 4, 0)?;
        let seen = kernel.output("seen", "uint", &findings);
        // Stores to one place queue up, so each work-item makes its own at the end.
        kernel.before_rows("bool duplicates = false, null_key = false;");
        kernel.after_rows(format!("if (duplicates) {seen}[0] = 1;"));
        kernel.after_rows(format!("if (null_key) {seen}[1] = 1;"));
        let keys: Vec<_> = self.keys().iter().map(|key| kernel.load(key, "row")).try_collect()?;
        if let Some(valid) = Value::all_valid(&keys).filter(|_| !self.request.nulls_match) {
            kernel.line(format!("if (!{valid}) {{ null_key = true; continue; }}"));
        }
        write(&mut kernel, &keys)?;
        kernel.run("build")?;
        let [duplicates, null_key] = self.job.read::<[u32; 2]>(&findings)?.map(|flag| flag != 0);
        Ok(Findings { duplicates, null_key })
    }

    fn set_bits(&self, presence: &Presence) -> Result<Findings> {
        self.pass(|kernel, keys| {
            presence.write_claim(kernel, keys);
            Ok(())
        })
    }

    /// Sets the bits. Gives an index with a row for each, unless two rows have the same.
    fn unique(&self, presence: &Presence) -> Result<Option<Index>> {
        let (job, slots, layout) = (self.job, presence.grid.slots, &self.request.layout);
        let others = (0..layout.keys.len()).filter(|key| !presence.keys.contains(key));
        let others: Vec<_> = others.map(|key| (key, layout.keys[key])).collect();
        let read = 0..self.request.columns_read.unwrap_or(0);
        let moved: Vec<_> = read.chain(others.iter().map(|other| other.1)).unique().collect();
        let inlines = self.request.columns_read.is_some()
            && moved.iter().all(|&column| self.columns[column].validity.is_none())
            && moved.iter().map(|&column| self.columns[column].width).sum::<usize>()
                <= INLINE_BYTES;

        let (mut columns, mut direct) = (self.columns.to_vec(), None);
        let is_dense = 2 * self.rows >= slots;
        let array = |width, empty| match is_dense {
            true => job.filled(slots, width, empty),
            false => job.allocate(slots, width),
        };
        let found = self.pass(|kernel, keys| {
            let slot = presence.write_claim(kernel, keys);
            if !inlines {
                let rows = kernel.output("rows", "uint", direct.insert(array(4, -1)?));
                kernel.line(format!("{rows}[{slot}] = row;"));
                return Ok(());
            }
            for &position in &moved {
                let column = &mut columns[position];
                let value = kernel.load(column, "row")?;
                (column.len, column.values) = (slots, array(column.width, 0)?);
                kernel.store(&value, column, &slot)?;
            }
            Ok(())
        })?;
        if found.duplicates {
            return Ok(None);
        }
        let compared = others.iter().map(|&(key, column)| (key, columns[column].clone())).collect();
        columns.truncate(self.request.columns_read.unwrap_or(0));
        let (strategy, rows) = match direct {
            Some(rows) => ("direct", Rows::Direct(rows)),
            None => ("inline", Rows::Inline(columns)),
        };
        let index = self.index(strategy, presence.clone(), rows, &found);
        Ok(Some(Index { compared, is_cleared: is_dense, ..index }))
    }

    fn chained(&self, presence: Presence, sets_bits: bool) -> Result<Index> {
        let heads = self.job.filled(presence.grid.slots, 4, -1)?;
        let chains = self.job.filled(self.rows, 4, -1)?;
        let found = self.pass(|kernel, keys| {
            let slot = presence.write_slot(kernel, keys);
            let (heads, next) =
                (kernel.output("heads", "uint", &heads), kernel.output("next", "uint", &chains));
            let other =
                kernel.define("uint", "other", format!("atomic_xchg(&{heads}[{slot}], row)"));
            if sets_bits {
                let bits = kernel.output("bits", "uint", &presence.bits);
                kernel.line(format!("if ({other} == NO_ROW) SET_BIT({bits}, {slot});"));
            }
            kernel.line(format!("if ({other} == NO_ROW) continue;"));
            kernel.line(format!("{next}[row] = {other};"));
            kernel.line("duplicates = true;");
            Ok(())
        })?;
        let next = found.duplicates.then_some(chains);
        Ok(Index { next, ..self.index("direct", presence, Rows::Direct(heads), &found) })
    }

    fn hashed(&self, presence: Option<Presence>) -> Result<Index> {
        let (table, keys) = (RowTable::new(self.job, self.rows)?, self.keys());
        let chains = self.job.filled(self.rows, 4, -1)?;
        let found = self.pass(|kernel, values| {
            let next = kernel.output("next", "uint", &chains);
            let owner = kernel.claim(&table, &keys, values, Sameness::Join)?;
            kernel.line(format!("if ({owner} == row) continue;"));
            kernel.line(format!("{next}[row] = atomic_xchg(&{next}[{owner}], row);"));
            kernel.line("duplicates = true;");
            Ok(())
        })?;
        self.job.note_strategy("hash");
        Ok(Index {
            presence,
            is_full: false,
            is_cleared: false,
            rows: Rows::Hash(table),
            compared: keys.into_iter().enumerate().collect(),
            next: found.duplicates.then_some(chains),
            has_null_key: found.null_key,
        })
    }

    fn index(
        &self,
        strategy: &'static str,
        presence: Presence,
        rows: Rows,
        found: &Findings,
    ) -> Index {
        self.job.note_strategy(strategy);
        Index {
            is_full: self.rows == presence.grid.slots && !found.duplicates && !found.null_key,
            is_cleared: false,
            presence: Some(presence),
            rows,
            compared: Vec::new(),
            next: None,
            has_null_key: found.null_key,
        }
    }
}

impl Presence {
    fn own(&self, keys: &[Value]) -> Vec<Value> {
        self.keys.iter().map(|&position| keys[position].clone()).collect()
    }

    fn write_slot(&self, kernel: &mut Generator, keys: &[Value]) -> String {
        let slot = kernel.grid_slot(&self.grid, &self.own(keys));
        kernel.define("uint", "slot", slot)
    }

    /// Sets the row's bit, and names its slot. Only the first row to get there goes on.
    fn write_claim(&self, kernel: &mut Generator, keys: &[Value]) -> String {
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
            Rows::Unneeded | Rows::Hash(_) => "0".to_owned(),
            Rows::Inline(_) => slot,
            Rows::Direct(rows) => format!("{}[{slot}]", kernel.input("rows", "uint", rows)),
        };
        let found = kernel.variable("uint", "match", format!("{is_present} ? {row} : NO_ROW"));
        let (values, columns): (Vec<_>, Vec<_>) =
            self.compared.iter().map(|(key, column)| (keys[*key].clone(), column.clone())).unzip();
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
