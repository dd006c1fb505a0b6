//! The macro that declares a struct for datasets.

/// Declares structs that a dataset can hold. Their fields may be of any such type, structs included.
///
/// A closure sees a [`Sym<Point>`](crate::dataset::Sym) with the same fields, and makes one with
/// `Sym::<Point> { x, y }`. The columns are named after the fields, nested ones as `outer_inner`.
///
/// ```
/// # use lanesql_engine::dataset::{Sym, record};
/// record! {
///     #[derive(Debug, Clone, PartialEq)]
///     pub struct Point { pub x: f64, pub y: f64 }
///
///     struct Place { name: String, at: Point, height: Option<i32> }
/// }
///
/// fn mirrored(point: Sym<Point>) -> Sym<Point> {
///     Sym::<Point> { x: -point.x, ..point }
/// }
/// ```
#[doc(hidden)]
#[macro_export]
macro_rules! __record {
    ($(
        $(#[$attribute:meta])*
        $visibility:vis struct $name:ident {
            $($(#[$field_attribute:meta])* $field_visibility:vis $field:ident: $type:ty),+ $(,)?
        }
    )*) => {$(
        $(#[$attribute])*
        $visibility struct $name {
            $($(#[$field_attribute])* $field_visibility $field: $type,)+
        }

        const _: () = {
            use $crate::dataset::__private as private;

            #[doc(hidden)]
            #[derive(Clone, Copy)]
            $visibility struct SymbolicRecord {
                $($field_visibility $field: $crate::dataset::Sym<$type>,)+
            }

            impl $crate::dataset::Data for $name {
                type Sym = SymbolicRecord;

                fn fields(name: &str, fields: &mut ::std::vec::Vec<private::Field>) {
                    $(<$type as $crate::dataset::Data>::fields(
                        &private::child_name(name, stringify!($field)),
                        fields,
                    );)+
                }

                fn write<'a>(
                    rows: impl Iterator<Item = Option<&'a Self>> + Clone,
                    columns: &mut ::std::vec::Vec<private::ArrayRef>,
                ) {
                    $(<$type as $crate::dataset::Data>::write(
                        rows.clone().map(|row| Some(&row?.$field)),
                        columns,
                    );)+
                }

                fn read(
                    row: usize,
                    columns: &mut ::std::slice::Iter<private::ArrayRef>,
                ) -> Option<Self> {
                    $(let $field = <$type as $crate::dataset::Data>::read(row, columns);)+
                    Some(Self { $($field: $field?,)+ })
                }
            }

            impl $crate::dataset::Symbolic for SymbolicRecord {
                type Data = $name;

                fn slots(self, slots: &mut ::std::vec::Vec<private::Slot>) {
                    $($crate::dataset::Symbolic::slots(self.$field, slots);)+
                }

                fn from_slots(next: &mut dyn FnMut() -> private::Slot) -> Self {
                    Self { $($field: $crate::dataset::Symbolic::from_slots(next),)+ }
                }
            }
        };
    )*};
}
