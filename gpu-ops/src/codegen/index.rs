//! The code that looks keys up in a join's [`Index`].

use super::{Generator, Value};
use crate::Result;
use crate::index::{Index, KeyBitmap, Rows};

impl KeyBitmap {
    fn own(&self, keys: &[Value]) -> Vec<Value> {
        self.keys.iter().map(|&position| keys[position].clone()).collect()
    }

    pub fn write_slot(&self, kernel: &mut Generator, keys: &[Value]) -> String {
        let slot = kernel.perfect_slot(&self.perfect_hash, &self.own(keys));
        kernel.define("uint", "slot", slot)
    }

    /// Sets the row's bit, and names its slot. Only the first row to get there goes on.
    pub fn write_claim(&self, kernel: &mut Generator, keys: &[Value]) -> String {
        let (slot, bits) =
            (self.write_slot(kernel, keys), kernel.output("bits", "uint", &self.bits));
        kernel.line(format!("if (!CLAIM_BIT({bits}, {slot})) {{ duplicates = true; continue; }}"));
        slot
    }
}

impl Index {
    /// Declares a variable with the first row that has these keys, or `NO_ROW`.
    pub fn write_lookup(&self, kernel: &mut Generator, keys: &[Value]) -> Result<String> {
        let (mut is_present, mut slot) = ("true".to_owned(), String::new());
        if let Some(bitmap) = &self.bitmap {
            is_present = kernel.has_perfect_slot(&bitmap.perfect_hash, &bitmap.own(keys));
            slot = bitmap.write_slot(kernel, keys);
            let rows_suffice = self.is_cleared && matches!(self.rows, Rows::Direct(_));
            if !self.is_full && !rows_suffice {
                let bits = kernel.input("bits", "uint", &bitmap.bits);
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
