//! Keys of joins and groups: addressed directly where their ranges are small, hashed otherwise.

use super::{Class, Translator, Value};
use crate::column::{Domain, Range};
use crate::index::{KeyRange, PerfectHash, RowTable};
use crate::spec::{Exit, Opcode, Operand, Type};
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

impl Translator<'_> {
    /// The slot of `keys`, which must be within the ranges of `hash`.
    pub fn perfect_slot(&mut self, hash: &PerfectHash, keys: &[Value]) -> Operand {
        let mut slot = None;
        for (key_range, key) in hash.key_ranges.iter().zip(keys) {
            let mut place = self.offset(key, key_range.range);
            if key_range.nullable {
                let null_place = self.count("null_place", key_range.places - 1);
                place = self.spec.select(key.is_valid(), place, null_place);
            }
            if let Some(earlier) = slot {
                let stride = self.count("stride", key_range.stride);
                place = self.compute(Opcode::AddPlace, &[place, earlier, stride]);
            }
            slot = Some(place);
        }
        slot.unwrap_or(Operand::constant(Type::Uint, 0))
    }

    /// The slot of `keys` from elsewhere, or `NO_ROW` if one is NULL or outside the ranges of `hash`.
    pub fn perfect_slot_if_inside(&mut self, hash: &PerfectHash, keys: &[Value]) -> Operand {
        if let ([key_range], [key]) = (&hash.key_ranges[..], keys)
            && let Some(operands) = self.with_narrow_bounds(key, key_range.range)
        {
            let slot = self.compute(Opcode::SlotBetween, &operands);
            return self.spec.select(key.is_valid(), slot, Operand::NO_ROW);
        }
        let mut are_inside = Operand::TRUE;
        for (key_range, key) in hash.key_ranges.iter().zip(keys) {
            let is_inside = self.inside(key, key_range.range);
            let is_inside = self.valid_and(key, is_inside);
            are_inside = self.spec.and(are_inside, is_inside);
        }
        let slot = self.perfect_slot(hash, keys);
        self.spec.select(are_inside, slot, Operand::NO_ROW)
    }

    /// The value that a key has in the slot of a perfect hash whose number is the current row's.
    pub(super) fn key_of_slot(&mut self, key_range: &KeyRange) -> Value {
        let (stride, places) =
            (self.count("stride", key_range.stride), self.count("places", key_range.places));
        let quotient = self.compute(Opcode::Divide, &[self.row, stride]);
        let place = self.compute(Opcode::Remainder, &[quotient, places]);
        let valid = key_range.nullable.then(|| {
            let null_place = self.count("null_place", key_range.places - 1);
            self.compute(Opcode::Less, &[place, null_place])
        });
        let place = self.spec.select(valid.unwrap_or(Operand::TRUE), place, Operand::ZERO);
        self.decode(place, &key_range.domain).with_valid(valid)
    }

    /// Enters the current row, whose `keys` are `values`, unless its key is there. Gives the row that is.
    pub fn claim(
        &mut self,
        table: &RowTable,
        keys: &[Column],
        values: &[Value],
        sameness: Sameness,
    ) -> Result<Operand> {
        let (entries, hash) =
            (self.output("entries", &table.entries), self.hash(values, sameness)?);
        let claim = |this: &mut Self, slot| {
            this.compute(Opcode::ClaimEntry, &[slot, hash, this.row, entries])
        };
        self.claim_with(hash, table.slots, keys, values, claim)
    }

    /// The same, where `claim` tries for a slot and gives the row that has it.
    pub(super) fn claim_with(
        &mut self,
        hash: Operand,
        slots: usize,
        keys: &[Column],
        values: &[Value],
        claim: impl FnOnce(&mut Self, Operand) -> Operand,
    ) -> Result<Operand> {
        let (owner, mask) = (self.spec.variable("owner", self.row), self.count("mask", slots - 1));
        let slot = self.open_search(hash, mask);
        let row = claim(self, slot);
        self.spec.set(owner, row);
        let is_own = self.compute(Opcode::Equal, &[row, self.row]);
        self.spec.leave_if(is_own, Exit::Break);
        self.close_search(values, keys, row)?;
        Ok(self.spec.freeze(owner))
    }

    /// The row of `keys` that `table` has for `values`, or `NO_ROW`.
    pub fn find(&mut self, table: &RowTable, keys: &[Column], values: &[Value]) -> Result<Operand> {
        let (entries, hash) =
            (self.input("entries", &table.entries), self.hash(values, Sameness::Join)?);
        let (found, mask) =
            (self.spec.variable("match", Operand::NO_ROW), self.count("mask", table.slots - 1));
        let slot = self.open_search(hash, mask);
        let tagged = self.compute(Opcode::SeekTag, &[slot, hash, mask, entries]);
        self.spec.set(slot, tagged);
        let row = self.compute(Opcode::RowOfEntry, &[tagged, entries]);
        self.spec.set(found, row);
        let is_row = self.is_row(row);
        self.spec.leave_unless(is_row, Exit::Break);
        self.close_search(values, keys, row)?;
        Ok(self.spec.freeze(found))
    }

    /// Opens the loop over the slots where a key with this `hash` may be, and gives its variable.
    fn open_search(&mut self, hash: Operand, mask: Operand) -> Operand {
        let first = self.compute(Opcode::FirstSlot, &[hash, mask]);
        let slot = self.spec.variable("slot", first);
        self.spec.open_loop(|spec| {
            let next = spec.compute(Opcode::NextSlot, &[slot, mask]);
            spec.set(slot, next);
        });
        slot
    }

    /// Leaves the loop if `row` of `keys` equals `values`.
    fn close_search(&mut self, values: &[Value], keys: &[Column], row: Operand) -> Result<()> {
        for (value, key) in values.iter().zip(keys) {
            let is_same = self.is_same_key(value, key, row)?;
            self.spec.leave_unless(is_same, Exit::Continue);
        }
        self.spec.leave(Exit::Break);
        self.spec.close();
        Ok(())
    }

    pub(super) fn bucket(&mut self, keys: &[Value]) -> Result<Value> {
        const { assert!(BUCKETS.is_power_of_two()) };
        let (hash, last) = (self.hash(keys, Sameness::Join)?, BUCKETS as i64 - 1);
        let number = self.compute(Opcode::And, &[hash, Class::Long.constant(last)]);
        Ok(Value::integer(number, Range::new(0, last.into())))
    }

    fn hash(&mut self, values: &[Value], sameness: Sameness) -> Result<Operand> {
        let mut hash = Class::Long.constant(0);
        for value in values {
            let bits = match &value.domain {
                Domain::Integer(_) if value.class() == Class::Wide => {
                    self.compute(Opcode::FoldWide, &[value.operand])
                }
                Domain::Integer(_) => self.as_class(value, Class::Long),
                Domain::Codes(_) if sameness == Sameness::Group => value.operand,
                Domain::Float => self.compute(Opcode::FloatKey, &[value.operand]),
                Domain::Codes(_) | Domain::Text(_) => {
                    let text = self.text(value)?;
                    self.compute(Opcode::TextHash, &[text])
                }
            };
            let bits = self.spec.select(value.is_valid(), bits, Operand::ZERO);
            hash = self.compute(Opcode::HashIn, &[bits, hash]);
        }
        Ok(hash)
    }

    /// Whether `row` of `key` equals `value`, or is NULL as that is.
    pub fn is_same_key(&mut self, value: &Value, key: &Column, row: Operand) -> Result<Operand> {
        let other = self.load(key, row)?;
        let is_equal = self.compare(Comparison::Equal, value, &other)?;
        let Some(both) = self.all_valid([value, &other]) else { return Ok(is_equal) };
        let are_alike = self.compute(Opcode::Equal, &[value.is_valid(), other.is_valid()]);
        Ok(self.spec.select(both, is_equal, are_alike))
    }
}
