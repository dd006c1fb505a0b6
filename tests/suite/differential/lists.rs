//! Random lists, and the functions that read them.

use arrow::datatypes::DataType::{self, *};

use super::expressions::{Item, Scope};
use super::tables::Column;

impl Scope<'_> {
    /// A list of elements of this type: a column if there is one, and otherwise one that is made.
    fn list_of(self, of: &DataType) -> String {
        let Self { dice, .. } = self;
        let column = self.column_where(|own| matches!(own, List(field) if field.data_type() == of));
        let list =
            column.filter(|_| dice.percent(80)).map(|column| column.sql).unwrap_or_else(|| {
                if *of == Utf8 && dice.percent(50) {
                    return format!(
                        "string_split({}, '{}')",
                        self.infallible().value(of),
                        dice.word("a ab é")
                    );
                }
                // Elements of several encodings would take casts that Arrow does not always have.
                let item = self.infallible().value(of);
                format!("make_array({item}, {item})")
            });
        match dice.roll(0..20) {
            0..3 => format!("array_slice({list}, {}, {})", dice.roll(1..4), dice.roll(1..5)),
            3 => format!("list_filter({list}, {})", self.in_lambda(of, |scope| scope.predicate())),
            4 => format!("list_transform({list}, {})", self.in_lambda(of, |scope| scope.value(of))),
            _ => list,
        }
    }

    fn element_type(self) -> DataType {
        match self.column_where(|own| matches!(own, List(_))) {
            Some(Column { data_type: List(field), .. }) => field.data_type().clone(),
            _ => self.column().data_type,
        }
    }

    /// The scope of a lambda whose parameter, `e`, is of this type. DataFusion evaluates its body for the
    /// elements beneath NULL lists too, so it cannot fail.
    fn in_lambda(self, of: &DataType, body: impl Fn(Scope) -> String) -> String {
        let columns = [Column { sql: "e".to_owned(), data_type: of.clone() }, self.column()];
        format!("lambda e: {}", body(Scope { columns: &columns, ..self.infallible() }))
    }

    pub fn element(self, of: &DataType) -> String {
        let (Self { dice, .. }, list) = (self, self.list_of(of));
        match dice.roll(0..6) {
            0 if of.is_numeric() || of.is_temporal() => {
                format!("{}({list})", dice.word("array_min array_max list_min list_max"))
            }
            1 => format!("array_element({list}, {} % 4)", self.infallible().small_integer()),
            _ => format!("array_element({list}, {})", dice.word("1 1 2 3 -1 -2 0")),
        }
    }

    /// An integer.
    pub fn list_measure(self) -> String {
        let of = &self.element_type();
        let list = self.list_of(of);
        match self.dice.roll(0..4) {
            0 => format!(
                "len(list_filter({list}, {}))",
                self.in_lambda(of, |scope| scope.predicate())
            ),
            1 => format!(
                "list_sum(list_transform({list}, {}))",
                self.in_lambda(of, |scope| scope.small_integer())
            ),
            _ => format!("{}({list})", self.dice.word("len list_count")),
        }
    }

    pub fn list_condition(self) -> String {
        let of = &self.element_type();
        let list = self.list_of(of);
        match self.dice.roll(0..3) {
            0 => {
                format!("list_any_match({list}, {})", self.in_lambda(of, |scope| scope.predicate()))
            }
            1 if self.dice.percent(30) => format!("empty({list})"),
            _ => format!("array_has({list}, {})", self.infallible().operand(of)),
        }
    }

    /// A whole list or struct, or a distance between two lists.
    pub fn last_of_lists(self) -> Item {
        let (Self { dice, .. }, inner) = (self, self.infallible());
        let vector = || format!("[{}]", dice.several(3..=3, || inner.summable_float()).join(", "));
        let list = || inner.list_of(&inner.column().data_type);
        Item::last(match dice.roll(0..4) {
            0 if dice.percent(25) => format!("({} <=> {})", vector(), vector()),
            0 => format!(
                "{}({}, {})",
                dice.word("array_distance cosine_distance inner_product"),
                vector(),
                vector()
            ),
            1 => format!("named_struct('a', {}, 'b', {})", inner.item().sql, list()),
            _ => list(),
        })
    }
}
