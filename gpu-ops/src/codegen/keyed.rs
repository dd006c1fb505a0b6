//! The statements that fill and search a [`KeyedTable`].

use std::slice;

use super::{Translator, Value};
use crate::device::Buffer;
use crate::index::KeyedTable;
use crate::spec::{Opcode, Operand, Type};
use crate::{Column, Expr, Result};

/// What a column stores at the row of a match, where the lookup has brought that along. Reading it
/// afterwards, even from the same entry, would make a probe take half as long again.
pub(super) struct Held {
    pub values: Buffer,
    pub matched: Expr,
    pub bits: Operand,
}

impl Translator<'_> {
    /// As [`claim`](Self::claim), for a `key` of `keys`. The entry gets the row's value of `held`.
    pub fn claim_keyed(
        &mut self,
        table: &KeyedTable,
        keys: &Column,
        key: &Value,
        held: Option<&Column>,
    ) -> Result<Operand> {
        let bits = held.map_or(Operand::ZERO, |held| self.stored_bits(held, self.row));
        let (entries, offset) =
            (self.output("entries", &table.entries), self.offset(key, table.keys));
        let hash = self.compute(Opcode::KeyedHash, &[offset]);
        let claim = |this: &mut Self, slot| {
            this.compute(Opcode::ClaimKeyed, &[slot, offset, bits, this.row, entries])
        };
        self.claim_with(hash, table.slots, slice::from_ref(keys), slice::from_ref(key), claim)
    }

    /// The row that has `key`, or `NO_ROW`, and the bits that its entry holds. Nothing is searched for a row
    /// that fails `may_match`.
    pub(super) fn find_keyed(
        &mut self,
        table: &KeyedTable,
        key: &Value,
        may_match: Option<Operand>,
    ) -> Result<(Operand, Operand)> {
        let is_inside = self.inside(key, table.keys);
        let may_match = self.spec.all(may_match.into_iter().chain(key.valid).chain([is_inside]));
        let entry = self.guarded(may_match, Operand::NO_ROW.read_as(Type::Long), |this| {
            let (pairs, mask) =
                (this.input("pairs", &table.entries), this.count("mask", table.slots - 1));
            let offset = this.offset(key, table.keys);
            Ok(this.compute(Opcode::FindKeyed, &[offset, mask, pairs]))
        })?;
        Ok((self.compute(Opcode::LowWord, &[entry]), self.compute(Opcode::HighWord, &[entry])))
    }
}
