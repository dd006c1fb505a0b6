//! Moves values between columns and registers.

use super::value::type_of;
use super::{Class, Translator, Value};
use crate::column::{Domain, Range};
use crate::device::Buffer;
use crate::error::invalid;
use crate::spec::{Opcode, Operand, Section, Type};
use crate::stage::Binding;
use crate::{Column, ColumnId, Expr, Result};

/// An operation for each width of 1, 2, 4 and 8 bytes.
#[derive(Clone, Copy)]
struct ByWidth([Opcode; 4]);

const LOADS: ByWidth = ByWidth([Opcode::Load1, Opcode::Load2, Opcode::Load4, Opcode::Load8]);
const SCANS: ByWidth = ByWidth([Opcode::Scan1, Opcode::Scan2, Opcode::Scan4, Opcode::Scan8]);
const STORES: ByWidth = ByWidth([Opcode::Store1, Opcode::Store2, Opcode::Store4, Opcode::Store8]);

impl ByWidth {
    fn of(self, width: usize) -> Opcode {
        self.0[width.ilog2() as usize]
    }
}

impl Translator<'_> {
    pub(super) fn column(&mut self, expr: &Expr, id: ColumnId) -> Result<Value> {
        let stage = self.stage;
        match stage.binding(id).ok_or_else(|| invalid!("column {expr} is not in scope"))? {
            Binding::Stored(column) => self.scan(column),
            Binding::Computed(definition) => self.value(definition),
            Binding::KeyOfSlot(key_range) => Ok(self.key_of_slot(key_range)),
            Binding::Match(probe) => probe.write_first_match(self),
            // A sweep over more rows would not fit any device.
            Binding::Number => Ok(Value::integer(self.row, Range::unsigned(30))),
            Binding::Random { seed } => Ok(self.random(*seed)),
            Binding::Element(list) => Err(invalid!("an element of {list} is read before its step")),
            Binding::RowIn(rows) => {
                let row = self.word_at("rows", rows, self.row);
                Ok(self.row_number(row, true))
            }
            Binding::Fetched { column, row } | Binding::Inlined { slots: column, row, .. } => {
                self.fetch(column, row)
            }
        }
    }

    fn random(&mut self, seed: i64) -> Value {
        let (seed, row) =
            (self.integer("seed", Class::Long, seed.into()), self.row.read_as(Type::Long));
        let hash = self.compute(Opcode::HashIn, &[row, Class::Long.constant(0)]);
        let hash = self.compute(Opcode::HashIn, &[hash, seed]);
        // A double holds the upper 53 bits exactly.
        let bits = self.compute(Opcode::ShiftRightUnsigned, &[hash, Operand::int(11)]);
        let (whole, unit) =
            (self.compute(Opcode::IntegerAsDouble, &[bits]), self.double(f64::EPSILON / 2.0));
        Value::float(self.compute(Opcode::DoubleMultiply, &[whole, unit]))
    }

    fn fetch(&mut self, column: &Column, row: &Expr) -> Result<Value> {
        let number = self.value(row)?;
        let mut held = self.scope.held.iter().rev();
        let held =
            held.find(|held| held.matched.is_same_node(row) && held.values.same_as(&column.values));
        let Some(bits) = held.map(|held| held.bits) else { return self.load_at(column, &number) };
        let bits = self.spec.select(number.is_valid(), bits, Operand::ZERO);
        Ok(self.decode(bits, &column.domain).with_valid(number.valid))
    }

    pub fn is_row(&mut self, row: Operand) -> Operand {
        let is_none = self.compute(Opcode::Equal, &[row.read_as(Type::Uint), Operand::NO_ROW]);
        self.spec.not(is_none)
    }

    /// The number of a row as a value. If it is `optional`, `NO_ROW` is NULL.
    pub(super) fn row_number(&mut self, row: Operand, optional: bool) -> Value {
        Value::integer(row, Range::unsigned(31)).with_valid(optional.then(|| self.is_row(row)))
    }

    /// One of a buffer's 32-bit words.
    pub fn word_at(&mut self, name: &'static str, words: &Buffer, place: Operand) -> Operand {
        let words = self.input(name, words);
        self.compute(Opcode::Load4, &[place, Operand::constant(Type::Uint, 0), words])
    }

    /// An entry of a table of unsigned numbers, all of which `ty` holds.
    pub(super) fn entry_of<T: bytemuck::Pod>(
        &mut self,
        table: &[T],
        place: Operand,
        ty: Type,
    ) -> Operand {
        let table = self.table(table);
        self.compute(LOADS.of(size_of::<T>()), &[place, Operand::constant(ty, 0), table])
    }

    /// What a column of at most four bytes stores at `row`.
    pub(super) fn stored_bits(&mut self, column: &Column, row: Operand) -> Operand {
        let values = self.input("column", &column.values);
        self.compute(LOADS.of(column.width), &[row, Operand::constant(Type::Uint, 0), values])
    }

    pub fn load(&mut self, column: &Column, row: Operand) -> Result<Value> {
        self.load_with(LOADS, column, row, None)
    }

    /// The column's value at the row whose number is `row`, or NULL if that is.
    pub(super) fn load_at(&mut self, column: &Column, row: &Value) -> Result<Value> {
        let number = self.as_class(row, Class::Int);
        self.load_with(LOADS, column, number, row.valid)
    }

    /// The column's value at the current row.
    fn scan(&mut self, column: &Column) -> Result<Value> {
        let bytes =
            if matches!(column.domain, Domain::Text(_)) { usize::MAX } else { column.width };
        self.scope.scanned_bytes = self.scope.scanned_bytes.saturating_add(bytes);
        self.load_with(if self.probes() { SCANS } else { LOADS }, column, self.row, None)
    }

    pub(super) fn probes(&self) -> bool {
        self.stage.bindings.values().any(|(_, binding)| matches!(binding, Binding::Match(_)))
    }

    fn load_with(
        &mut self,
        loads: ByWidth,
        column: &Column,
        row: Operand,
        present: Option<Operand>,
    ) -> Result<Value> {
        let base = self.base(&column.domain);
        let operand =
            self.guarded(present, base, |this| Ok(this.read(loads, column, row, base)))?;
        let valid = column.validity.as_ref().map(|bits| {
            let bits = self.input("validity", bits);
            self.guarded(present, Operand::FALSE, |this| {
                Ok(this.compute(Opcode::LoadBit, &[row, bits]))
            })
        });
        Ok(Value { operand, valid: valid.transpose()?.or(present), domain: column.domain.clone() })
    }

    /// The value that a stored zero stands for.
    fn base(&mut self, domain: &Domain) -> Operand {
        match domain {
            Domain::Integer(range) => self.integer("base", Class::of(*range), range.lo),
            _ => Operand::constant(type_of(domain), 0),
        }
    }

    fn read(&mut self, loads: ByWidth, column: &Column, row: Operand, base: Operand) -> Operand {
        let values = self.input("column", &column.values);
        let mut load = |base| self.compute(loads.of(column.width), &[row, base, values]);
        let stored = match (base.ty, column.width) {
            (Type::Double, 4) => load(Operand::constant(Type::Uint, 0)),
            (_, 16) => self.compute(Opcode::LoadWide, &[row, values]),
            (Type::Double | Type::Wide, _) => load(Class::Long.constant(0)),
            _ => return load(base),
        };
        self.add_base(stored, base)
    }

    /// The value that stored bits stand for. They are a `Uint` if they are those of a 32-bit float.
    pub(super) fn decode(&mut self, stored: Operand, domain: &Domain) -> Value {
        let base = self.base(domain);
        Value::new(self.add_base(stored, base), domain.clone())
    }

    fn add_base(&mut self, stored: Operand, base: Operand) -> Operand {
        match (base.ty, stored.ty) {
            (Type::Double, Type::Uint) => self.compute(Opcode::SingleOfBits, &[stored]),
            (Type::Double, _) => self.compute(Opcode::DoubleOfBits, &[stored]),
            (Type::Wide, Type::Wide) => self.compute(Opcode::WideAdd, &[stored, base]),
            (Type::Wide, _) => {
                let stored = self.compute(Opcode::WidenUnsigned, &[stored]);
                self.compute(Opcode::WideAdd, &[stored, base])
            }
            _ => {
                let stored = self.convert(stored, Class::Long);
                self.compute(Opcode::Add, &[stored, base]).read_as(base.ty)
            }
        }
    }

    /// How far `value` is above the low end of `range`: unsigned, and wide enough for the range. It must go
    /// unused unless the value is in the range.
    pub fn offset(&mut self, value: &Value, range: Range) -> Operand {
        if let Domain::Codes(_) = value.domain {
            return value.operand.read_as(Type::Uint);
        }
        let (opcode, class, ty) = match range.width() {
            ..=4 => (Opcode::Offset, Class::Long, Type::Uint),
            8 => (Opcode::Offset, Class::Long, Type::Long),
            _ => (Opcode::WideSubtract, Class::Wide, Type::Wide),
        };
        let operands = [self.as_class(value, class).read_as(ty), self.scalar("base", ty, range.lo)];
        self.compute(opcode, &operands)
    }

    /// Writes `value` to `row` of a column in the same domain, whose validity starts out all set.
    pub fn store(&mut self, value: &Value, column: &Column, row: Operand) {
        let values = self.output("out", &column.values);
        if let (Domain::Integer(range), 16) = (&column.domain, column.width) {
            let operands =
                [self.as_class(value, Class::Wide), self.integer("base", Class::Wide, range.lo)];
            let offset = self.compute(Opcode::WideSubtract, &operands);
            self.spec.perform(Opcode::StoreWide, &[offset, row, values]);
        } else {
            let (bits, base) = match column.domain {
                Domain::Integer(range) => {
                    (self.as_class(value, Class::Long), self.integer("base", Class::Long, range.lo))
                }
                Domain::Float => {
                    let bits =
                        if column.width == 4 { Opcode::BitsOfSingle } else { Opcode::BitsOfDouble };
                    (self.compute(bits, &[value.operand]), Operand::ZERO)
                }
                Domain::Codes(_) | Domain::Text(_) => (value.operand, Operand::ZERO),
            };
            self.spec.perform(STORES.of(column.width), &[bits, row, base, values]);
        }
        if let (Some(valid), Some(bits)) = (value.valid, &column.validity) {
            let bits = self.output("out_validity", bits);
            self.spec.open_unless(valid);
            self.spec.perform(Opcode::ClearBit, &[row, bits]);
            self.spec.close();
        }
    }

    /// Writes `word` to a place of a buffer of 32-bit words.
    pub fn store_word(
        &mut self,
        name: &'static str,
        words: &Buffer,
        place: Operand,
        word: Operand,
    ) {
        let words = self.output(name, words);
        self.spec.perform(Opcode::Store4, &[word, place, Operand::ZERO, words]);
    }

    /// Has every row begin by storing zero at its position in `column`.
    pub fn clear_first(&mut self, column: &Column) {
        let (values, position) = (self.output("out", &column.values), Operand::POSITION);
        self.spec.write_in(Section::StartOfRow, |spec| match column.width {
            16 => spec.perform(Opcode::StoreWide, &[Class::Wide.constant(0), position, values]),
            width => {
                spec.perform(STORES.of(width), &[Operand::ZERO, position, Operand::ZERO, values])
            }
        });
    }
}
