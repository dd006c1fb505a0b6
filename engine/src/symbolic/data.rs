//! The types that a dataset can hold, each as some Arrow columns.

use std::slice::Iter;
use std::sync::Arc;

use chrono::{DateTime, NaiveDate, NaiveDateTime};
use datafusion::arrow::array::{Array, ArrayRef, BooleanArray, PrimitiveArray, StringViewArray};
use datafusion::arrow::datatypes::{
    self as arrow, ArrowPrimitiveType, DataType, Date32Type, Field,
};
use datafusion::arrow::error::ArrowError;

use super::{Slot, Val};

/// A type that a [`Dataset`](crate::dataset::Dataset) can hold: a [`Scalar`], or a tuple, array,
/// `Option` or [`record!`](crate::dataset::record) of such types.
///
/// The hidden items are for that macro alone, and may change.
#[diagnostic::on_unimplemented(
    message = "a dataset cannot hold `{Self}`",
    note = "it holds numbers of up to 64 bits, `bool`, `String`, `NaiveDate` and `NaiveDateTime`, and tuples, arrays and `Option`s of those",
    note = "declare a struct of your own inside `record! {{ ... }}`"
)]
pub trait Data: Sized + Send + Sync + 'static {
    /// What a closure sees in its place.
    type Sym: Symbolic<Data = Self>;

    /// Whether it is one column that is never NULL.
    #[doc(hidden)]
    const IS_SCALAR: bool = false;

    #[doc(hidden)]
    fn fields(name: &str, fields: &mut Vec<Field>);

    /// A row that is None has NULL in every column.
    #[doc(hidden)]
    fn write<'a>(rows: impl Iterator<Item = Option<&'a Self>> + Clone, columns: &mut Vec<ArrayRef>);

    /// Takes all of its columns, and gives None if one has a NULL that it cannot hold.
    #[doc(hidden)]
    fn read(row: usize, columns: &mut Iter<ArrayRef>) -> Option<Self>;
}

/// What a closure sees in place of a value: [`Val`]s, in the shape of the value's own type.
///
/// ```compile_fail,E0277
/// # use lanesql_engine::dataset::Dataset;
/// fn ones(words: Dataset<String>) {
///     words.map(|word| (word, 1_u64)); // It must be `lit(1_u64)`.
/// }
/// ```
#[diagnostic::on_unimplemented(
    message = "a dataset's closure must give symbolic values, and `{Self}` is a plain one",
    label = "this gives a plain `{Self}`",
    note = "wrap a constant in `lit`, as in `(word, lit(1_u64))`",
    note = "make a struct of `record!` as `Sym::<Point> {{ x, y }}`, and an option by `condition.then_some(value)`"
)]
pub trait Symbolic: Copy {
    /// The type that it stands for.
    type Data: Data<Sym = Self>;

    #[doc(hidden)]
    fn slots(self, slots: &mut Vec<Slot>);

    #[doc(hidden)]
    fn from_slots(next: &mut dyn FnMut() -> Slot) -> Self;
}

/// The symbolic form of `T`. `Sym::<Point> { x, y }` makes or matches that of a struct.
pub type Sym<T> = <T as Data>::Sym;

/// A type of one column: a number, `bool`, `String`, `NaiveDate` or `NaiveDateTime`.
pub trait Scalar: Data<Sym = Val<Self>> {
    #[doc(hidden)]
    const DATA_TYPE: DataType;
}

/// The name of a part of the value called `parent`, which is empty for a whole row.
#[doc(hidden)]
pub fn child_name(parent: &str, part: &str) -> String {
    match part.trim_start_matches("r#") {
        part if parent.is_empty() && !part.starts_with(char::is_numeric) => part.to_owned(),
        part => format!("{parent}_{part}"),
    }
}

pub(crate) fn fields_of<T: Data>() -> Vec<Field> {
    let mut fields = Vec::new();
    T::fields("", &mut fields);
    fields
}

pub(crate) fn to_arrays<T: Data>(rows: &[T]) -> Vec<ArrayRef> {
    let mut columns = Vec::new();
    T::write(rows.iter().map(Some), &mut columns);
    columns
}

pub(crate) fn read_row<T: Data>(row: usize, columns: &[ArrayRef]) -> Result<T, ArrowError> {
    T::read(row, &mut columns.iter()).ok_or_else(|| {
        let name = std::any::type_name::<T>();
        ArrowError::InvalidArgumentError(format!(
            "a row has a NULL or a date that {name} cannot hold"
        ))
    })
}

macro_rules! scalar {
    ($type:ty, $array:ty, $data_type:expr, $store:expr, $load:expr) => {
        impl Scalar for $type {
            const DATA_TYPE: DataType = $data_type;
        }

        impl Data for $type {
            type Sym = Val<Self>;
            const IS_SCALAR: bool = true;

            fn fields(name: &str, fields: &mut Vec<Field>) {
                let name = if name.is_empty() { "value" } else { name };
                fields.push(Field::new(name, Self::DATA_TYPE, false));
            }

            fn write<'a>(rows: impl Iterator<Item = Option<&'a Self>> + Clone, columns: &mut Vec<ArrayRef>) {
                columns.push(Arc::new(rows.map(|row| row.map($store)).collect::<$array>()));
            }

            fn read(row: usize, columns: &mut Iter<ArrayRef>) -> Option<Self> {
                let column = columns.next()?.as_any().downcast_ref::<$array>()?;
                column.is_valid(row).then(|| column.value(row)).and_then($load)
            }
        }
    };
    ($($type:ty: $arrow:ident),*) => {$(
        scalar!($type, PrimitiveArray<arrow::$arrow>, arrow::$arrow::DATA_TYPE, Clone::clone, Some);
    )*};
}

scalar!(i8: Int8Type, i16: Int16Type, i32: Int32Type, i64: Int64Type);
scalar!(u8: UInt8Type, u16: UInt16Type, u32: UInt32Type, u64: UInt64Type);
scalar!(f32: Float32Type, f64: Float64Type);
scalar!(bool, BooleanArray, DataType::Boolean, Clone::clone, Some);
scalar!(String, StringViewArray, DataType::Utf8View, String::as_str, |text| Some(text.to_owned()));
scalar!(
    NaiveDate,
    PrimitiveArray<Date32Type>,
    DataType::Date32,
    |date| Date32Type::from_naive_date(*date),
    Date32Type::to_naive_date_opt
);
scalar!(
    NaiveDateTime,
    PrimitiveArray<arrow::TimestampMicrosecondType>,
    arrow::TimestampMicrosecondType::DATA_TYPE,
    |time| time.and_utc().timestamp_micros(),
    |micros| Some(DateTime::from_timestamp_micros(micros)?.naive_utc())
);

impl<T: Data, const N: usize> Data for [T; N] {
    type Sym = [T::Sym; N];

    fn fields(name: &str, fields: &mut Vec<Field>) {
        (0..N).for_each(|index| T::fields(&child_name(name, &index.to_string()), fields));
    }

    fn write<'a>(
        rows: impl Iterator<Item = Option<&'a Self>> + Clone,
        columns: &mut Vec<ArrayRef>,
    ) {
        (0..N).for_each(|index| T::write(rows.clone().map(move |row| Some(&row?[index])), columns));
    }

    fn read(row: usize, columns: &mut Iter<ArrayRef>) -> Option<Self> {
        let items: Vec<_> = (0..N).map(|_| T::read(row, columns)).collect();
        items.into_iter().collect::<Option<Vec<_>>>()?.try_into().ok()
    }
}

impl<S: Symbolic, const N: usize> Symbolic for [S; N] {
    type Data = [S::Data; N];

    fn slots(self, slots: &mut Vec<Slot>) {
        self.into_iter().for_each(|item| item.slots(slots));
    }

    fn from_slots(next: &mut dyn FnMut() -> Slot) -> Self {
        std::array::from_fn(|_| S::from_slots(next))
    }
}

macro_rules! tuple {
    ($($part:ident $index:tt),*) => {
        impl<$($part: Data),*> Data for ($($part,)*) {
            type Sym = ($($part::Sym,)*);

            fn fields(name: &str, fields: &mut Vec<Field>) {
                $($part::fields(&child_name(name, stringify!($index)), fields);)*
            }

            fn write<'a>(rows: impl Iterator<Item = Option<&'a Self>> + Clone, columns: &mut Vec<ArrayRef>) {
                $($part::write(rows.clone().map(|row| Some(&row?.$index)), columns);)*
            }

            fn read(row: usize, columns: &mut Iter<ArrayRef>) -> Option<Self> {
                let parts = ($($part::read(row, columns),)*);
                Some(($(parts.$index?,)*))
            }
        }

        impl<$($part: Symbolic),*> Symbolic for ($($part,)*) {
            type Data = ($($part::Data,)*);

            fn slots(self, slots: &mut Vec<Slot>) {
                $(self.$index.slots(slots);)*
            }

            fn from_slots(next: &mut dyn FnMut() -> Slot) -> Self {
                ($($part::from_slots(next),)*)
            }
        }
    };
}

tuple!(A 0);
tuple!(A 0, B 1);
tuple!(A 0, B 1, C 2);
tuple!(A 0, B 1, C 2, D 3);
tuple!(A 0, B 1, C 2, D 3, E 4);
tuple!(A 0, B 1, C 2, D 3, E 4, F 5);
tuple!(A 0, B 1, C 2, D 3, E 4, F 5, G 6);
tuple!(A 0, B 1, C 2, D 3, E 4, F 5, G 6, H 7);
