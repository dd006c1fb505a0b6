//! The type that holds the values of two files' columns, and the conversion to it.

use std::ops::Range;
use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray};
use datafusion::arrow::compute::{CastOptions, cast};
use datafusion::arrow::datatypes::{
    DECIMAL128_MAX_PRECISION, DECIMAL256_MAX_PRECISION, DataType, Field, FieldRef, Fields,
    Float64Type, TimeUnit,
};
use datafusion::common::exec_err;
use datafusion::common::nested_struct::cast_column;

use crate::Result;
use crate::numbers::Digits;

/// The years that lie wholly within the range of a timestamp of nanoseconds.
pub const NANOSECOND_YEARS: Range<i32> = 1678..2262;

/// A double holds every whole number below this.
const WHOLE_DOUBLES: f64 = (1_u64 << f64::MANTISSA_DIGITS) as f64;

/// A type for the values of both, if they are of one family. It is a double wherever one has floats,
/// and so [may not hold](may_lose) every value of the other.
pub fn wider(a: &DataType, b: &DataType) -> Option<DataType> {
    use DataType::*;
    let both = |is: fn(&DataType) -> bool| is(a) && is(b);
    Some(match (a, b) {
        _ if a == b => a.clone(),
        (Null, other) | (other, Null) => other.clone(),
        (Dictionary(_, values), other) | (other, Dictionary(_, values)) => wider(values, other)?,
        _ if both(DataType::is_string) => Utf8View,
        _ if both(DataType::is_binary) => BinaryView,
        _ if both(DataType::is_numeric) => wider_number(a, b)?,
        (Date32 | Date64, Date32 | Date64) => Date64,
        (Date32 | Date64, time @ Timestamp(..)) | (time @ Timestamp(..), Date32 | Date64) => {
            time.clone()
        }
        (Timestamp(a, zone), Timestamp(b, other)) => {
            Timestamp(*a.max(b), zone.clone().or(other.clone()))
        }
        (Time32(_) | Time64(_), Time32(_) | Time64(_)) => Time64(TimeUnit::Nanosecond),
        (Duration(a), Duration(b)) => Duration(*a.max(b)),
        (Struct(a), Struct(b)) => Struct(wider_fields(a, b)?),
        (Map(a, _), Map(b, _)) => Map(wider_entries(a, b)?, false),
        (LargeList(_), _) | (_, LargeList(_)) => LargeList(wider_field(item(a)?, item(b)?)?),
        _ => List(wider_field(item(a)?, item(b)?)?),
    })
}

/// Each file or row group has a dictionary of its own, and their entries together may be more than narrow
/// keys can number. Those of pandas have as few as 8 bits.
pub fn with_wide_keys(field: Field) -> Field {
    use DataType::*;
    match field.data_type().clone() {
        Dictionary(keys, values) if matches!(*keys, Int8 | UInt8 | Int16 | UInt16) => {
            field.with_data_type(Dictionary(Box::new(Int32), values))
        }
        _ => field,
    }
}

fn item(list: &DataType) -> Option<&FieldRef> {
    match list {
        DataType::List(item) | DataType::LargeList(item) | DataType::FixedSizeList(item, _) => {
            Some(item)
        }
        _ => None,
    }
}

fn wider_field(a: &Field, b: &Field) -> Option<FieldRef> {
    let is_nullable = a.is_nullable() || b.is_nullable();
    Some(Arc::new(
        a.clone().with_data_type(wider(a.data_type(), b.data_type())?).with_nullable(is_nullable),
    ))
}

/// A struct's fields are matched by name.
fn wider_fields(a: &Fields, b: &Fields) -> Option<Fields> {
    let optional = |field: &FieldRef| Arc::new(field.as_ref().clone().with_nullable(true));
    let first = a.iter().map(|field| {
        b.find(field.name()).map_or(Some(optional(field)), |(_, other)| wider_field(field, other))
    });
    first
        .chain(b.iter().filter(|field| a.find(field.name()).is_none()).map(optional).map(Some))
        .collect()
}

/// A map's keys and values are matched by position.
fn wider_entries(a: &Field, b: &Field) -> Option<FieldRef> {
    let (DataType::Struct(ours), DataType::Struct(theirs)) = (a.data_type(), b.data_type()) else {
        return None;
    };
    let fields = ours.iter().zip(theirs).map(|(ours, theirs)| wider_field(ours, theirs));
    Some(Arc::new(a.clone().with_data_type(DataType::Struct(fields.collect::<Option<_>>()?))))
}

/// The most digits of its values before the point and after it. None for floats.
fn digits(number: &DataType) -> Option<(i16, i16)> {
    use DataType::*;
    Some(match *number {
        Int8 | UInt8 => (3, 0),
        Int16 | UInt16 => (5, 0),
        Int32 | UInt32 => (10, 0),
        Int64 => (19, 0),
        UInt64 => (20, 0),
        Decimal32(all, scale)
        | Decimal64(all, scale)
        | Decimal128(all, scale)
        | Decimal256(all, scale) => (i16::from(all) - i16::from(scale), scale.into()),
        _ => return None,
    })
}

fn wider_number(a: &DataType, b: &DataType) -> Option<DataType> {
    let Some((ours, theirs)) = digits(a).zip(digits(b)) else { return Some(DataType::Float64) };
    if a.is_integer() && b.is_integer() {
        if a.is_signed_integer() == b.is_signed_integer() {
            return Some(if ours > theirs { a } else { b }.clone());
        }
        if ![a, b].contains(&&DataType::UInt64) {
            return Some(DataType::Int64);
        }
    }
    let scale = ours.1.max(theirs.1);
    match u8::try_from(ours.0.max(theirs.0) + scale).ok()? {
        all @ ..=DECIMAL128_MAX_PRECISION => Some(DataType::Decimal128(all, scale as i8)),
        all => (all <= DECIMAL256_MAX_PRECISION).then_some(DataType::Decimal256(all, scale as i8)),
    }
}

/// Whether a value of the type `from` may be changed by widening it to `to`.
pub fn may_lose(from: &DataType, to: &DataType) -> bool {
    match (from, to) {
        (DataType::Dictionary(_, values), _) => may_lose(values, to),
        (_, DataType::Float64) => {
            digits(from).is_some_and(|(whole, scale)| whole + scale > f64::DIGITS as i16)
        }
        (DataType::Struct(from), DataType::Struct(to)) => from.iter().any(|field| {
            to.find(field.name()).is_some_and(|(_, to)| may_lose(field.data_type(), to.data_type()))
        }),
        (DataType::Map(from, _), DataType::Map(to, _)) => {
            may_lose(from.data_type(), to.data_type())
        }
        _ => item(from)
            .zip(item(to))
            .is_some_and(|(from, to)| may_lose(from.data_type(), to.data_type())),
    }
}

/// `array` as `to`, or an error if that would change a value.
pub fn widen(array: &ArrayRef, to: &DataType) -> Result<ArrayRef> {
    check(array, to)?;
    cast_column(array, to, &CastOptions { safe: false, ..Default::default() })
}

fn check(array: &dyn Array, to: &DataType) -> Result<()> {
    let to_item = item(to).map_or(to, |item| item.data_type());
    match (array.data_type(), to) {
        (from, _) if !may_lose(from, to) => Ok(()),
        (DataType::List(_), _) => check(array.as_list::<i32>().values(), to_item),
        (DataType::LargeList(_), _) => check(array.as_list::<i64>().values(), to_item),
        (DataType::FixedSizeList(..), _) => check(array.as_fixed_size_list().values(), to_item),
        (DataType::Map(..), DataType::Map(entries, _)) => {
            check(array.as_map().entries(), entries.data_type())
        }
        (DataType::Struct(_), DataType::Struct(fields)) => fields.iter().try_for_each(|field| {
            array
                .as_struct()
                .column_by_name(field.name())
                .map_or(Ok(()), |column| check(column, field.data_type()))
        }),
        _ => check_doubles(array),
    }
}

fn check_doubles(numbers: &dyn Array) -> Result<()> {
    let doubles = cast(numbers, &DataType::Float64)?;
    let mut doubles = doubles.as_primitive::<Float64Type>().iter().flatten();
    if numbers.data_type().is_integer() && doubles.all(|value| value.abs() < WHOLE_DOUBLES) {
        return Ok(());
    }
    for number in cast(numbers, &DataType::Utf8View)?.as_string_view().iter().flatten() {
        if !Digits::fits_double(number) {
            return exec_err!(
                "it has {number}, which would change as a float, as other files have the column; \
                 read the files apart and cast it"
            );
        }
    }
    Ok(())
}
