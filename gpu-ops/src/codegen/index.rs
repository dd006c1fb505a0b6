//! The statements that look keys up in a join's [`Index`].

use super::keyed::Held;
use super::{Translator, Value};
use crate::index::{Index, KeyBitmap, Rows};
use crate::spec::{Opcode, Operand, Type};
use crate::{Column, Expr, Result};

impl KeyBitmap {
    fn own(&self, keys: &[Value]) -> Vec<Value> {
        self.keys.iter().map(|&position| keys[position].clone()).collect()
    }

    /// The slot of keys that are within its ranges.
    pub fn write_slot(&self, kernel: &mut Translator, keys: &[Value]) -> Operand {
        kernel.perfect_slot(&self.perfect_hash, &self.own(keys))
    }
}

impl Index {
    /// The first row that has these keys, or `NO_ROW`. It is to be the value of `matched`.
    pub fn write_lookup(
        &self,
        kernel: &mut Translator,
        keys: &[Value],
        matched: &Expr,
    ) -> Result<Operand> {
        let slot = self.bitmap.as_ref().map(|bitmap| self.write_slot_if_set(kernel, bitmap, keys));
        let may_match = slot.map(|slot| kernel.is_row(slot));
        let slot = slot.unwrap_or(Operand::constant(Type::Uint, 0));
        let (values, columns): (Vec<_>, Vec<_>) =
            self.compared.iter().map(|(key, column)| (keys[*key].clone(), column.clone())).unzip();
        let found = match &self.rows {
            // Unless NULLs match, none was entered, so a NULL key finds nothing by itself.
            Rows::Hash(table) => {
                let find = |kernel: &mut Translator| kernel.find(table, &columns, &values);
                return kernel.guarded(may_match, Operand::NO_ROW, find);
            }
            Rows::Keyed(table, held) => {
                let (row, bits) = kernel.find_keyed(table, &keys[0], may_match)?;
                let values = held.as_ref().map(|column| column.values.clone());
                kernel.scope.held.extend(values.map(|values| Held {
                    values,
                    matched: matched.clone(),
                    bits,
                }));
                row
            }
            Rows::Direct(rows) => {
                let rows = kernel.input("rows", rows);
                kernel.compute(Opcode::RowOfSlot, &[slot, rows])
            }
            Rows::Unneeded | Rows::Inline(_) => slot,
        };
        write_comparison(kernel, found, &values, &columns)
    }

    /// The slot of `keys`, or `NO_ROW` if the bitmap shows that no row has them.
    fn write_slot_if_set(
        &self,
        kernel: &mut Translator,
        bitmap: &KeyBitmap,
        keys: &[Value],
    ) -> Operand {
        let slot = kernel.perfect_slot_if_inside(&bitmap.perfect_hash, &bitmap.own(keys));
        if self.is_full || (self.is_cleared && matches!(self.rows, Rows::Direct(_))) {
            return slot;
        }
        let bits = kernel.input("bits", &bitmap.bits);
        let Some(column) = self.inlined().and_then(<[_]>::first).filter(|_| self.is_cleared) else {
            return kernel.compute(Opcode::SlotIfSet, &[slot, bits]);
        };
        // A slot whose value is not zero has been written, and then its bit need not be read.
        let holds_zero = match column.width {
            1 => Opcode::HoldsZero1,
            2 => Opcode::HoldsZero2,
            _ => Opcode::HoldsZero4,
        };
        let (values, found) =
            (kernel.input("column", &column.values), kernel.spec.variable("match", slot));
        let is_unsure = kernel.compute(holds_zero, &[slot, values]);
        kernel.spec.open_if(is_unsure);
        let if_set = kernel.compute(Opcode::SlotIfSet, &[slot, bits]);
        kernel.spec.set(found, if_set);
        kernel.spec.close();
        kernel.spec.freeze(found)
    }
}

/// `found`, if that row of `columns` equals `values`, or else `NO_ROW`.
fn write_comparison(
    kernel: &mut Translator,
    found: Operand,
    values: &[Value],
    columns: &[Column],
) -> Result<Operand> {
    let is_found = (!columns.is_empty()).then(|| kernel.is_row(found));
    kernel.guarded(is_found, Operand::NO_ROW, |kernel| {
        let mut are_same = Operand::TRUE;
        for (value, column) in values.iter().zip(columns) {
            let is_same = kernel.is_same_key(value, column, found)?;
            are_same = kernel.spec.and(are_same, is_same);
        }
        Ok(kernel.spec.select(are_same, found, Operand::NO_ROW))
    })
}
