//! `Option`: NULL in every column for None.
//!
//! A scalar needs nothing more. Anything else could be all NULL while it is there, so it has one
//! more column in front, which is true or NULL.

use std::slice::Iter;

use datafusion::arrow::array::ArrayRef;
use datafusion::arrow::datatypes::Field;
use lanesql_gpu_ops::Expr;

use super::{Data, Slot, Symbolic, Val, child_name, fields_of, from_exprs};

/// The symbolic form of an `Option`.
#[derive(Debug, Clone, Copy)]
pub struct Maybe<S> {
    /// The first column.
    marker: Slot,
    pub(super) value: S,
}

impl<T: Data> Data for Option<T> {
    type Sym = Maybe<T::Sym>;

    fn fields(name: &str, fields: &mut Vec<Field>) {
        let first = fields.len();
        if !T::IS_SCALAR {
            bool::fields(&child_name(name, "present"), fields);
        }
        // An option of an option would have two columns of one name.
        let mut own = Vec::new();
        T::fields(name, &mut own);
        if fields[first..]
            .iter()
            .any(|marker| own.iter().any(|field| field.name() == marker.name()))
        {
            own.clear();
            T::fields(&child_name(name, "some"), &mut own);
        }
        fields.extend(own);
        fields[first..].iter_mut().for_each(|field| field.set_nullable(true));
    }

    fn write<'a>(
        rows: impl Iterator<Item = Option<&'a Self>> + Clone,
        columns: &mut Vec<ArrayRef>,
    ) {
        let values = rows.map(|row| row?.as_ref());
        if !T::IS_SCALAR {
            bool::write(values.clone().map(|value| value.and(Some(&true))), columns);
        }
        T::write(values, columns);
    }

    fn read(row: usize, columns: &mut Iter<ArrayRef>) -> Option<Self> {
        let is_some = columns.as_slice().first()?.is_valid(row);
        if !T::IS_SCALAR {
            columns.next();
        }
        let value = T::read(row, columns);
        if is_some { value.map(Some) } else { Some(None) }
    }
}

impl<S: Symbolic> Symbolic for Maybe<S> {
    type Data = Option<S::Data>;

    fn slots(self, slots: &mut Vec<Slot>) {
        if !S::Data::IS_SCALAR {
            slots.push(self.marker);
        }
        self.value.slots(slots);
    }

    fn from_slots(next: &mut dyn FnMut() -> Slot) -> Self {
        let marker = next();
        let value =
            if S::Data::IS_SCALAR { S::from_slots(&mut || marker) } else { S::from_slots(next) };
        Self { marker, value }
    }
}

impl<S: Symbolic> Maybe<S> {
    /// `Some(value)`
    pub fn some(value: S) -> Self {
        let mut slots = Vec::from_iter((!S::Data::IS_SCALAR).then(|| Val::from(true).slot));
        value.slots(&mut slots);
        Self { marker: slots[0], value }
    }

    /// `None`
    pub fn none() -> Self {
        let fields = fields_of::<Option<S::Data>>();
        from_exprs(fields.iter().map(|field| Expr::null(field.data_type())).collect())
    }

    /// As [`Option::is_some`].
    pub fn is_some(self) -> Val<bool> {
        !self.is_none()
    }

    /// As [`Option::is_none`].
    pub fn is_none(self) -> Val<bool> {
        Val::new(|| self.marker.expr()?.is_null())
    }

    /// As [`Option::unwrap_or`].
    pub fn unwrap_or(self, default: S) -> S {
        self.is_some().if_else(self.value, default)
    }

    /// As [`Option::map`].
    pub fn map<U: Symbolic>(self, function: impl FnOnce(S) -> U) -> Maybe<U> {
        self.is_some().then_some(function(self.value))
    }

    /// As [`Option::and_then`].
    pub fn and_then<U: Symbolic>(self, function: impl FnOnce(S) -> Maybe<U>) -> Maybe<U> {
        self.is_some().if_else(function(self.value), Maybe::none())
    }

    /// As [`Option::filter`].
    pub fn filter(self, keep: impl FnOnce(S) -> Val<bool>) -> Self {
        (self.is_some() & keep(self.value)).then_some(self.value)
    }

    /// As [`Option::or`].
    pub fn or(self, other: Self) -> Self {
        self.is_some().if_else(self, other)
    }
}
