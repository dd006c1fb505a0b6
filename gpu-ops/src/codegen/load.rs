//! Moves values between columns and registers.

use super::keyed::Held;
use super::value::{c_type, stored_type};
use super::{Class, Generator, Value, WIDE_CL};
use crate::column::{Domain, Range};
use crate::device::source_file;
use crate::error::invalid;
use crate::stage::Binding;
use crate::{Column, ColumnId, Expr, Result};

impl Generator<'_> {
    pub(super) fn column(&mut self, expr: &Expr, id: ColumnId) -> Result<Value> {
        let stage = self.stage;
        match stage.binding(id).ok_or_else(|| invalid!("column {expr} is not in scope"))? {
            Binding::Stored(column) => self.scan(column),
            Binding::Computed(definition) => self.value(definition),
            Binding::KeyOfSlot(key_range) => Ok(self.key_of_slot(key_range)),
            Binding::Match(probe) => probe.write_first_match(self),
            // A sweep over more rows would not fit any device.
            Binding::Number => Ok(Value::integer("((int)row)", Range::unsigned(30))),
            Binding::Element(list) => Err(invalid!("an element of {list} is read before its step")),
            Binding::RowIn(rows) => {
                let rows = self.input("rows", "uint", rows);
                let row = self.define("uint", "other", format!("{rows}[row]"));
                Ok(Self::row_number(&row, true))
            }
            Binding::Fetched { column, row } | Binding::Inlined { slots: column, row, .. } => {
                let row = self.value(row)?;
                let number =
                    if row.class() == Class::Wide { row.as_class(Class::Int) } else { row.code };
                self.load_if(column, &number, row.valid.as_deref())
            }
        }
    }

    /// The row number in the variable `name`. If it is `optional`, `NO_ROW` is NULL.
    pub fn row_number(name: &str, optional: bool) -> Value {
        Value::integer(name, Range::unsigned(31))
            .with_valid(optional.then(|| format!("({name} != NO_ROW)")))
    }

    /// The code for what the column stores at `row`.
    pub fn stored(&mut self, column: &Column, row: &str) -> Result<String> {
        let element = self.element_type(column)?;
        let is_it = |held: &&Held| held.row == row && held.values.same_as(&column.values);
        if let Some(held) = self.held.iter().find(is_it) {
            return Ok(held.code.clone());
        }
        Ok(format!("{}[{row}]", self.input("column", element, &column.values)))
    }

    pub fn load(&mut self, column: &Column, row: &str) -> Result<Value> {
        self.load_if(column, row, None)
    }

    /// The column's value at `row`, or NULL where `present` is false.
    pub(super) fn load_if(
        &mut self,
        column: &Column,
        row: &str,
        present: Option<&str>,
    ) -> Result<Value> {
        let stored = self.stored(column, row)?;
        self.loaded(column, stored, row, present)
    }

    /// The column's value at the current row.
    fn scan(&mut self, column: &Column) -> Result<Value> {
        let bytes =
            if matches!(column.domain, Domain::Text(_)) { usize::MAX } else { column.width };
        self.scanned_bytes = self.scanned_bytes.saturating_add(bytes);
        if column.width > 8 || !self.probes() {
            return self.load(column, "row");
        }
        self.include(source_file!("scanned.cl"));
        let (bits, element) = (stored_type(column.width), self.element_type(column)?);
        let values = self.input("column", bits, &column.values);
        let stored = match format!("scanned_{bits}({values} + row)") {
            stored if element == bits => stored,
            stored => format!("as_{element}({stored})"),
        };
        self.loaded(column, stored, "row", None)
    }

    pub(super) fn probes(&self) -> bool {
        self.stage.bindings.values().any(|(_, binding)| matches!(binding, Binding::Match(_)))
    }

    /// The value of `stored`, which is the code for what the column has at `row`.
    fn loaded(
        &mut self,
        column: &Column,
        mut stored: String,
        row: &str,
        present: Option<&str>,
    ) -> Result<Value> {
        let element = self.element_type(column)?;
        let mut valid = column
            .validity
            .as_ref()
            .map(|bits| format!("GET_BIT({}, {row})", self.input("validity", "uint", bits)));
        if let Some(present) = present {
            stored = format!("({present} ? {stored} : ({element})(0))");
            valid = Some(valid.map_or(present.to_owned(), |valid| format!("{present} && {valid}")));
        }
        let value = self.decode(&stored, column.width, &column.domain);
        Ok(value.with_valid(valid.map(|valid| self.define("bool", "valid", valid))))
    }

    /// The value that `stored`, of `width` bytes, stands for.
    pub(super) fn decode(&mut self, stored: &str, width: usize, domain: &Domain) -> Value {
        let code = match domain {
            Domain::Integer(range) => {
                let class = Class::of(*range);
                let base = self.integer("base", class, range.lo);
                match (class, width) {
                    (Class::Wide, 16) => self.operate(class, "+", &base, stored),
                    (Class::Wide, _) => {
                        self.operate(class, "+", &base, &format!("(wide)({stored}, 0)"))
                    }
                    (_, 16) => format!("{base} + {stored}.x"),
                    _ => format!("{base} + {stored}"),
                }
            }
            Domain::Float | Domain::Codes(_) | Domain::Text(_) => stored.to_owned(),
        };
        Value { code: self.define(c_type(domain), "v", code), valid: None, domain: domain.clone() }
    }

    /// How far `value` is above the low end of `range`: unsigned, and wide enough for the range.
    pub fn offset(&mut self, value: &Value, range: Range) -> String {
        let class = match range.width() {
            ..=4 => Class::Int,
            8 => Class::Long,
            _ => Class::Wide,
        };
        let (base, value) = (self.integer("base", class, range.lo), value.as_class(class));
        if class == Class::Wide {
            self.include(WIDE_CL);
            return format!("wide_subtract({value}, {base})");
        }
        format!("((u{0}){value} - (u{0}){base})", class.c_type())
    }

    /// Writes `value` to `row` of a column in the same domain, whose validity starts out all set.
    /// Gives the name of the column's values.
    pub fn store(&mut self, value: &Value, column: &Column, row: &str) -> Result<String> {
        let element = self.element_type(column)?;
        let stored = match column.domain {
            Domain::Integer(range) => self.offset(value, range),
            _ => value.code.clone(),
        };
        let values = self.output("out", element, &column.values);
        self.line(format!("{values}[{row}] = {stored};"));
        if let (Some(valid), Some(bits)) = (&value.valid, &column.validity) {
            let bits = self.output("out_validity", "uint", bits);
            self.line(format!("if (!{valid}) CLEAR_BIT({bits}, {row});"));
        }
        Ok(values)
    }

    fn element_type(&mut self, column: &Column) -> Result<&'static str> {
        if !matches!(column.domain, Domain::Float) {
            return Ok(stored_type(column.width));
        }
        self.require_doubles()?;
        Ok(if column.width == 4 { "float" } else { "double" })
    }
}
