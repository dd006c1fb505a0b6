//! Random expressions of a given type, and those forms that any type has.
//!
//! An expression's value never depends on the plan or the processor, so anything may be built on
//! it. Nor does it fail, unless the scope says that it may.

use arrow::datatypes::DataType::{self, *};

use super::tables::{Column, Tables};
use super::values::{self, FLOATS, INTEGERS, any_decimal, any_timestamp};
use crate::answers::Tolerance;
use crate::dice::Dice;

/// An entry of a select list.
#[derive(Clone)]
pub struct Item {
    pub sql: String,
    pub kind: Kind,
}

#[derive(Clone)]
pub enum Kind {
    Typed(DataType),
    /// Only for the outermost query to return: its type is left to DataFusion, or it may be a
    /// computed NaN, whose sign would decide comparisons.
    Final,
    /// The same, and its last bits are open.
    Approximate(Tolerance),
}

impl Item {
    pub fn typed(sql: String, data_type: DataType) -> Self {
        Self { sql, kind: Kind::Typed(data_type) }
    }

    pub fn last(sql: String) -> Self {
        Self { sql, kind: Kind::Final }
    }

    pub fn is_sortable(&self) -> bool {
        matches!(&self.kind, Kind::Typed(data_type) if !data_type.is_nested())
    }
}

impl From<Column> for Item {
    fn from(column: Column) -> Self {
        Self::typed(column.sql, column.data_type)
    }
}

#[derive(Clone, Copy)]
pub struct Scope<'a> {
    pub dice: &'a Dice,
    pub tables: &'a Tables,
    pub columns: &'a [Column],
    /// How many more operations may nest.
    pub depth: usize,
    /// Set only where every plan evaluates the expression for the same rows.
    pub may_fail: bool,
}

impl Scope<'_> {
    pub fn with_depth(self, depth: usize) -> Self {
        Self { depth, ..self }
    }

    pub fn deeper(self) -> Self {
        self.with_depth(self.depth.saturating_sub(1))
    }

    pub fn infallible(self) -> Self {
        Self { may_fail: false, ..self }
    }

    pub fn column_where(self, fits: impl Fn(&DataType) -> bool) -> Option<Column> {
        self.dice.any(self.columns.iter().filter(|column| fits(&column.data_type))).cloned()
    }

    pub fn column(self) -> Column {
        self.column_where(|data_type| !data_type.is_nested()).unwrap()
    }

    /// The type of a column if one fits, since other types take a cast to reach.
    pub fn type_where(self, fits: impl Fn(&DataType) -> bool, otherwise: DataType) -> DataType {
        self.column_where(fits).map_or(otherwise, |column| column.data_type)
    }

    pub fn integer_type(self) -> DataType {
        self.type_where(DataType::is_integer, Int64)
    }

    pub fn item(self) -> Item {
        let data_type = match self.dice.roll(0..10) {
            0 | 1 => Boolean,
            2 => self.dice.pick(&[Int32, Int64, Float64, values::any_type(self.dice)]),
            _ => self.column().data_type,
        };
        Item::typed(self.value(&data_type), data_type)
    }

    /// An item that may be of any kind.
    pub fn last_item(self) -> Item {
        match self.dice.roll(0..10) {
            0..3 => self.last_number(),
            4 if self.dice.percent(40) => self.deeper().last_of_lists(),
            3 => self.last_time().unwrap_or_else(|| self.item()),
            _ => self.item(),
        }
    }

    /// An operation that fails for some values, at times behind a guard.
    pub fn risky_item(self) -> Item {
        let (dice, inner) = (self.dice, self.with_depth(self.dice.roll(0..=1)));
        let number = &self.type_where(|of| of.is_numeric() && !of.is_floating(), Int64);
        let (from, to) = (&self.column().data_type, &values::any_type(dice));
        let sql = match dice.roll(0..3) {
            0 if self.converts(from, to) => format!("arrow_cast({}, '{to}')", inner.value(from)),
            0 | 1 => format!("arrow_cast({}, '{}')", inner.value(number), dice.pick(&INTEGERS)),
            _ => {
                format!("{} {} {}", inner.value(number), dice.word("+ * / %"), inner.value(number))
            }
        };
        match dice.percent(30) {
            true => Item::last(format!("CASE WHEN {} THEN {sql} END", inner.predicate())),
            false => Item::last(sql),
        }
    }

    pub fn value(self, of: &DataType) -> String {
        if self.depth == 0 || self.dice.percent(15) && *of != Boolean {
            return self.leaf(of);
        }
        let inner = self.deeper();
        let special = match of {
            _ if self.dice.percent(if *of == Boolean { 5 } else { 20 }) => None,
            Boolean => Some(inner.condition()),
            _ if self.dice.percent(3) => Some(inner.element(of)),
            _ if self.dice.percent(15) => inner.conversion(of),
            Utf8 => Some(inner.string()),
            _ if of.is_integer() => Some(inner.integer(of)),
            _ if of.is_floating() => Some(inner.float(of)),
            _ if of.is_numeric() => Some(inner.decimal(of)),
            _ => inner.time(of),
        };
        special.unwrap_or_else(|| inner.choice(of))
    }

    /// A value or, as often, a constant.
    pub fn operand(self, of: &DataType) -> String {
        if self.dice.percent(50) { self.literal(of) } else { self.value(of) }
    }

    /// Two that are not the same, which DataFusion would simplify away.
    pub fn operands(self, of: &DataType) -> (String, String) {
        let left = self.value(of);
        let right = (0..3).map(|_| self.operand(of)).find(|right| *right != left);
        (left, right.unwrap_or_else(|| self.literal(of)))
    }

    pub fn literal(self, of: &DataType) -> String {
        if self.dice.percent(2) {
            return format!("arrow_cast(NULL, '{of}')");
        }
        let pool = self.dice.any(self.tables.pools.iter().filter(|pool| pool.data_type() == of));
        let pool = pool.filter(|_| self.dice.percent(80)).cloned();
        values::literal(self.dice, &pool.unwrap_or_else(|| values::pool(self.dice, of, 1, false)))
    }

    fn leaf(self, of: &DataType) -> String {
        if let Some(column) = self.column_where(|data_type| data_type == of) {
            return column.sql;
        }
        if *of == Boolean {
            return self.comparison();
        }
        match self.column_where(|from| self.converts(from, of)) {
            Some(column) => self.cast(&column.sql, &column.data_type, of),
            None => self.literal(of),
        }
    }

    fn choice(self, of: &DataType) -> String {
        let Self { dice, .. } = self;
        let otherwise = || dice.maybe(70, || format!(" ELSE {}", self.operand(of)));
        match dice.roll(0..8) {
            0..3 => {
                let arm = || format!("WHEN {} THEN {}", self.predicate(), self.operand(of));
                format!("CASE {}{} END", dice.several(1..=2, arm).join(" "), otherwise())
            }
            3 => {
                let Column { sql, data_type } = self.column();
                let arm = || format!("WHEN {} THEN {}", self.literal(&data_type), self.operand(of));
                format!("CASE {sql} {}{} END", dice.several(1..=3, arm).join(" "), otherwise())
            }
            4 | 5 => {
                let rest = dice.several(1..=2, || self.operand(of)).join(", ");
                format!("coalesce({}, {rest})", self.value(of))
            }
            6 => format!("nullif({}, {})", self.value(of), self.operand(of)),
            _ => {
                format!("{}({}, {})", dice.word("least greatest"), self.value(of), self.operand(of))
            }
        }
    }

    fn conversion(self, to: &DataType) -> Option<String> {
        let dice = self.dice;
        let others =
            [dice.pick(&INTEGERS), dice.pick(&FLOATS), any_decimal(dice), any_timestamp(dice)];
        let from = [self.column().data_type, self.column().data_type, dice.pick(&others), Boolean];
        let from = from.into_iter().find(|from| from != to && self.converts(from, to))?;
        Some(self.cast(&self.value(&from), &from, to))
    }

    fn converts(self, from: &DataType, to: &DataType) -> bool {
        match (from, to) {
            // Arrow wraps these to the decimal's width before it checks that they fit.
            (UInt32 | Int64 | UInt64, Decimal32(..)) | (UInt64, Decimal64(..)) => false,
            _ if from.is_numeric() && to.is_numeric() => true,
            (Boolean, _) => to.is_integer(),
            (Utf8, Binary) | (Duration(_), Duration(_)) | (Int64, Duration(_)) => true,
            (Utf8, Int32 | Int64) | (Int32 | Int64, Utf8) => self.dice.percent(10),
            (Date32, Utf8) => self.may_use_calendar(),
            (_, Int64) => from.is_temporal(),
            (Time32(_) | Time64(_), Time32(_) | Time64(_)) => true,
            (Date32 | Date64 | Timestamp(..), Date32 | Date64 | Timestamp(..))
            | (Timestamp(..), Time32(_) | Time64(_)) => self.may_use_calendar(),
            _ => false,
        }
    }

    pub fn cast(self, sql: &str, from: &DataType, to: &DataType) -> String {
        match from.is_floating() && to.is_floating() {
            true => self.without_nan(&format!("arrow_cast({sql}, '{to}')"), to),
            false => self.fitted(sql, to),
        }
    }

    /// Casts something that is not a NaN, or not to a float.
    pub fn fitted(self, sql: &str, to: &DataType) -> String {
        let function = if self.may_fail && self.dice.percent(40) { "cast" } else { "try_cast" };
        format!("arrow_{function}({sql}, '{to}')")
    }
}
