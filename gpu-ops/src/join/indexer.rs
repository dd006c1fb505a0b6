//! Chooses a kind of index for a join's built rows, and fills it.
//!
//! Most joins have a whole-number key whose range is not much larger than its table. So the first
//! pass sets a bit for each key, which also shows whether any occurs twice. Those bits are a
//! thirty-second of an array of rows and stay in the device's cache, so they answer for the probes
//! that miss, and spare the array from being cleared.

use std::cmp::Reverse;

use itertools::Itertools;

use super::table::Request;
use crate::codegen::{Sameness, Translator, Value};
use crate::column::Domain;
use crate::device::Buffer;
use crate::index::{Index, KeyBitmap, KeyedTable, PerfectHash, RowTable, Rows};
use crate::spec::{Exit, Opcode, Operand};
use crate::stage::Stage;
use crate::tuning::{DIRECT_SLOTS_ALWAYS, DIRECT_SLOTS_PER_ROW, INLINE_BYTES};
use crate::{Column, Job, Result};

/// The rows that an index is made of.
pub struct Indexer<'a> {
    pub job: &'a Job,
    pub request: &'a Request,
    pub rows: usize,
    /// How many rows were scanned to find them. A filter leaves fewer keys, but not a narrower range.
    pub scanned: usize,
    /// The columns of the request's layout.
    pub columns: &'a [Column],
}

/// What a pass over the rows has come across.
struct Findings {
    duplicates: bool,
    null_key: bool,
}

/// The kernel of a pass, at a row whose keys can match.
struct Pass<'a> {
    kernel: Translator<'a>,
    keys: Vec<Value>,
    /// A byte for each of the [`Findings`].
    findings: Operand,
}

impl Pass<'_> {
    fn note_duplicate(&mut self) {
        self.kernel.spec.perform(Opcode::Mark, &[Operand::int(0), self.findings]);
    }

    fn note_null_key(&mut self) {
        self.kernel.spec.perform(Opcode::Mark, &[Operand::int(1), self.findings]);
    }

    /// Drops the row unless `condition` holds, and has `note` say why.
    fn keep_if(&mut self, condition: Operand, note: fn(&mut Self)) {
        self.kernel.spec.open_unless(condition);
        note(self);
        self.kernel.spec.leave(Exit::Continue);
        self.kernel.spec.close();
    }

    /// Sets the row's bit, and gives its slot. Only the first row to get there goes on.
    fn claim_bit(&mut self, bitmap: &KeyBitmap) -> Operand {
        let kernel = &mut self.kernel;
        let (slot, bits) =
            (bitmap.write_slot(kernel, &self.keys), kernel.output("bits", &bitmap.bits));
        let is_first = kernel.compute(Opcode::ClaimBit, &[slot, bits]);
        self.keep_if(is_first, Self::note_duplicate);
        slot
    }
}

impl Indexer<'_> {
    pub fn build(self) -> Result<Index> {
        let Some(bitmap) = self.empty_bitmap()? else { return self.hashed(None) };
        let has_all_keys = bitmap.keys.len() == self.request.layout.keys.len();
        let fits_array = bitmap.perfect_hash.slots as u128 <= self.most_words()
            && self.affords(4 * bitmap.perfect_hash.slots);
        let may_be_unique = self.rows <= bitmap.perfect_hash.slots;
        if has_all_keys && (self.request.existence_only || self.request.columns_read == Some(0)) {
            let found = self.set_bits(&bitmap)?;
            if self.request.existence_only || !found.duplicates {
                return Ok(self.index("bitmap", bitmap, Rows::Unneeded, &found));
            }
        } else if fits_array && may_be_unique {
            if let Some(index) = self.unique(&bitmap)? {
                return Ok(index);
            }
        } else if !(has_all_keys && fits_array) {
            self.set_bits(&bitmap)?;
        } else {
            // So many rows are likely to leave few slots empty.
            return Ok(Index { is_cleared: true, ..self.chained(bitmap, true)? });
        }
        if has_all_keys && fits_array {
            self.chained(bitmap, false)
        } else {
            self.hashed(Some(bitmap))
        }
    }

    fn keys(&self) -> Vec<Column> {
        self.request.layout.keys.iter().map(|&position| self.columns[position].clone()).collect()
    }

    fn most_words(&self) -> u128 {
        let words = (DIRECT_SLOTS_PER_ROW * self.scanned as u128).max(DIRECT_SLOTS_ALWAYS);
        words.min(self.job.scratch_bytes() as u128 / 4)
    }

    /// Whether the budget allows an index of `bytes`, where a smaller and slower one would do.
    fn affords(&self, bytes: usize) -> bool {
        self.job.fits_table(2 * bytes)
    }

    /// A dictionary's codes mean nothing to the other side, and an offset cannot stand for NULL.
    fn is_addressable(&self, key: &Column) -> bool {
        matches!(key.domain, Domain::Integer(_))
            && !(self.request.nulls_match && key.validity.is_some())
    }

    /// A bitmap over all of the keys if their ranges allow it, or else over the widest key whose range does.
    fn empty_bitmap(&self) -> Result<Option<KeyBitmap>> {
        let keys = self.keys();
        let fit = |positions: Vec<usize>, most_slots| {
            positions.iter().all(|&position| self.is_addressable(&keys[position])).then_some(())?;
            let domains = positions.iter().map(|&position| (&keys[position].domain, false));
            Some((
                PerfectHash::fit(domains, most_slots)
                    .filter(|perfect_hash| self.affords(perfect_hash.slots / 8))?,
                positions,
            ))
        };
        let most_bits = 32 * self.most_words();
        // Several keys may fit a bitmap but no array, and then one of them is the better choice.
        let allows_sparse_bits = self.request.existence_only || keys.len() == 1;
        let all =
            fit((0..keys.len()).collect(), most_bits / if allows_sparse_bits { 1 } else { 32 });
        let each = (0..keys.len()).filter_map(|position| fit(vec![position], most_bits));
        let Some((perfect_hash, keys)) =
            all.or_else(|| each.min_by_key(|(perfect_hash, _)| Reverse(perfect_hash.slots)))
        else {
            return Ok(None);
        };
        Ok(Some(KeyBitmap {
            keys,
            bits: self.job.bitmap(perfect_hash.slots, false)?,
            perfect_hash,
        }))
    }

    /// Runs the statements that `write` adds for each row, but for rows with a NULL key that matches nothing.
    fn pass(&self, write: impl FnOnce(&mut Pass) -> Result<()>) -> Result<Findings> {
        let stage = Stage { rows: self.rows, ..Stage::default() };
        let (mut kernel, findings) = (Translator::new(self.job, &stage)?, self.job.flags()?);
        let keys: Vec<_> =
            self.keys().iter().map(|key| kernel.load(key, kernel.row)).try_collect()?;
        let valid = kernel.all_valid(&keys).filter(|_| !self.request.nulls_match);
        let mut pass = Pass { findings: kernel.output("findings", &findings), kernel, keys };
        if let Some(valid) = valid {
            pass.keep_if(valid, Pass::note_null_key);
        }
        write(&mut pass)?;
        pass.kernel.run("build")?;
        let [duplicates, null_key] =
            self.job.read_flags::<[u8; 2]>(&findings)?.map(|flag| flag != 0);
        Ok(Findings { duplicates, null_key })
    }

    fn set_bits(&self, bitmap: &KeyBitmap) -> Result<Findings> {
        self.pass(|pass| {
            pass.claim_bit(bitmap);
            Ok(())
        })
    }

    /// Sets the bits. Gives an index with a row for each, unless two rows have the same.
    fn unique(&self, bitmap: &KeyBitmap) -> Result<Option<Index>> {
        let (job, slots, layout) = (self.job, bitmap.perfect_hash.slots, &self.request.layout);
        let others = (0..layout.keys.len()).filter(|key| !bitmap.keys.contains(key));
        let others: Vec<_> = others.map(|key| (key, layout.keys[key])).collect();
        let read = 0..self.request.columns_read.unwrap_or(0);
        let moved: Vec<_> = read.chain(others.iter().map(|other| other.1)).unique().collect();
        let inlines = self.request.columns_read.is_some()
            && moved.iter().all(|&column| self.columns[column].validity.is_none())
            && moved.iter().map(|&column| self.columns[column].width).sum::<usize>()
                <= INLINE_BYTES;

        let (mut columns, mut direct) = (self.columns.to_vec(), None);
        let is_dense = 2 * self.rows >= slots;
        let array = |width, empty| {
            if is_dense { job.filled(slots, width, empty) } else { job.allocate(slots, width) }
        };
        let found = self.pass(|pass| {
            let (slot, kernel) = (pass.claim_bit(bitmap), &mut pass.kernel);
            if !inlines {
                kernel.store_word("rows", direct.insert(array(4, -1)?), slot, kernel.row);
                return Ok(());
            }
            for &position in &moved {
                let column = &mut columns[position];
                let value = kernel.load(column, kernel.row)?;
                (column.len, column.values) = (slots, array(column.width, 0)?);
                kernel.store(&value, column, slot);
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
        let index = self.index(strategy, bitmap.clone(), rows, &found);
        Ok(Some(Index { compared, is_cleared: is_dense, ..index }))
    }

    fn chained(&self, bitmap: KeyBitmap, sets_bits: bool) -> Result<Index> {
        let heads = self.job.filled(bitmap.perfect_hash.slots, 4, -1)?;
        let chains = self.job.filled(self.rows, 4, -1)?;
        let found = self.pass(|pass| {
            let kernel = &mut pass.kernel;
            let (slot, heads) =
                (bitmap.write_slot(kernel, &pass.keys), kernel.output("heads", &heads));
            let other = kernel.compute(Opcode::Exchange, &[slot, kernel.row, heads]);
            let has_other = kernel.is_row(other);
            if sets_bits {
                let bits = kernel.output("bits", &bitmap.bits);
                kernel.spec.open_unless(has_other);
                kernel.spec.perform(Opcode::SetBit, &[slot, bits]);
                kernel.spec.close();
            }
            kernel.spec.leave_unless(has_other, Exit::Continue);
            kernel.store_word("next", &chains, kernel.row, other);
            pass.note_duplicate();
            Ok(())
        })?;
        let next = found.duplicates.then_some(chains);
        Ok(Index { next, ..self.index("direct", bitmap, Rows::Direct(heads), &found) })
    }

    fn hashed(&self, bitmap: Option<KeyBitmap>) -> Result<Index> {
        let keys = self.keys();
        let bits = bitmap.as_ref().map_or(0, |bitmap| bitmap.bits.len());
        let (rows, compared, next, has_null_key);
        if let [key] = &keys[..]
            && self.is_addressable(key)
            && let Some(table) = KeyedTable::fit(self.job, key, |bytes| self.affords(bytes + bits))?
        {
            let held = self.columns.first().filter(|_| self.request.columns_read == Some(1));
            let held = held.filter(|column| KeyedTable::can_hold(column));
            (next, has_null_key) =
                self.claim_all(|kernel, values| kernel.claim_keyed(&table, key, &values[0], held))?;
            self.job.note_strategy("keyed hash");
            (rows, compared) =
                (Rows::Keyed(table, held.filter(|_| next.is_none()).cloned()), Vec::new());
        } else {
            let table = RowTable::new(self.job, self.rows)?;
            (next, has_null_key) = self
                .claim_all(|kernel, values| kernel.claim(&table, &keys, values, Sameness::Join))?;
            self.job.note_strategy("hash");
            (rows, compared) = (Rows::Hash(table), keys.into_iter().enumerate().collect());
        }
        Ok(Index { bitmap, is_full: false, is_cleared: false, rows, compared, next, has_null_key })
    }

    /// Chains each row to the owner of its key, which `claim` gives. Gives the chains, if a key occurs
    /// twice, and whether one is NULL.
    fn claim_all(
        &self,
        claim: impl FnOnce(&mut Translator, &[Value]) -> Result<Operand>,
    ) -> Result<(Option<Buffer>, bool)> {
        let chains = self.job.filled(self.rows, 4, -1)?;
        let found = self.pass(|pass| {
            let (kernel, keys) = (&mut pass.kernel, &pass.keys);
            let (next, owner) = (kernel.output("next", &chains), claim(kernel, keys)?);
            let is_owner = kernel.compute(Opcode::Equal, &[owner, kernel.row]);
            kernel.spec.leave_if(is_owner, Exit::Continue);
            let other = kernel.compute(Opcode::Exchange, &[owner, kernel.row, next]);
            kernel.store_word("next", &chains, kernel.row, other);
            pass.note_duplicate();
            Ok(())
        })?;
        Ok((found.duplicates.then_some(chains), found.null_key))
    }

    fn index(
        &self,
        strategy: &'static str,
        bitmap: KeyBitmap,
        rows: Rows,
        found: &Findings,
    ) -> Index {
        self.job.note_strategy(strategy);
        Index {
            is_full: self.rows == bitmap.perfect_hash.slots && !found.duplicates && !found.null_key,
            is_cleared: false,
            bitmap: Some(bitmap),
            rows,
            compared: Vec::new(),
            next: None,
            has_null_key: found.null_key,
        }
    }
}
