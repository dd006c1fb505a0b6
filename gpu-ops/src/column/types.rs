//! How each supported Arrow type is seen on the device.

use arrow::array::{ArrayData, ArrayRef, BooleanArray, make_array, new_null_array};
use arrow::buffer::{Buffer, NullBuffer};
use arrow::datatypes::DataType;

use super::Range;
use crate::Result;
use crate::error::unsupported;

/// The three things that a value can be to a kernel.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Family {
    /// Booleans, integers, decimals, dates and times, with the range of their native type.
    Integer(Range),
    Float,
    /// Strings, and binary values too.
    Text,
}

impl Family {
    pub fn of(data_type: &DataType) -> Result<Self> {
        use DataType::*;
        let bits = 8 * data_type.primitive_width().unwrap_or(0) as u32;
        Ok(match data_type {
            Null => Self::Integer(Range::single(0)),
            Boolean => Self::Integer(Range::BOOLEAN),
            UInt8 | UInt16 | UInt32 | UInt64 => Self::Integer(Range::unsigned(bits)),
            Int8 | Int16 | Int32 | Int64 | Decimal32(..) | Decimal64(..) | Decimal128(..)
            | Date32 | Date64 | Time32(_) | Time64(_) | Timestamp(..) | Duration(_) => {
                Self::Integer(Range::signed(bits))
            }
            Float32 | Float64 => Self::Float,
            Utf8 | LargeUtf8 | Utf8View | Binary | LargeBinary | BinaryView => Self::Text,
            FixedSizeBinary(1..) => Self::Text,
            // Arrow could not make a dictionary of those again.
            Dictionary(keys, values)
                if keys.is_dictionary_key_type()
                    && !matches!(**values, Null | Boolean | Duration(_) | Dictionary(..)) =>
            {
                Self::of(values)?
            }
            other => return Err(unsupported!("type {other} has no device encoding")),
        })
    }
}

/// Whether columns of this type can go to the device.
pub fn is_supported(data_type: &DataType) -> bool {
    Family::of(data_type).is_ok()
}

/// The type that a device column has for arrays of this one: a dictionary's is that of its values.
pub fn plain_type(data_type: &DataType) -> &DataType {
    match data_type {
        DataType::Dictionary(_, values) if is_supported(data_type) => values,
        other => other,
    }
}

/// Whether the device sees no difference between the two, as among the three string types.
pub fn are_alike(a: &DataType, b: &DataType) -> bool {
    use DataType::{Binary, BinaryView, LargeBinary};
    let is_binary = |data_type| matches!(data_type, &(Binary | LargeBinary | BinaryView));
    a == b || a.is_string() && b.is_string() || is_binary(a) && is_binary(b)
}

/// The values that arithmetic on this type wraps around at.
pub fn native_range(data_type: &DataType) -> Range {
    match Family::of(data_type) {
        Ok(Family::Integer(range)) => range,
        _ => Range::FULL,
    }
}

/// What OpenCL C calls a Boolean or a number of this type.
pub fn plain_c_type(data_type: &DataType) -> Option<&'static str> {
    use DataType::*;
    Some(match data_type {
        Boolean => "bool",
        Int8 => "char",
        Int16 => "short",
        Int32 => "int",
        Int64 => "long",
        UInt8 => "uchar",
        UInt16 => "ushort",
        UInt32 => "uint",
        UInt64 => "ulong",
        Float32 => "float",
        Float64 => "double",
        _ => return None,
    })
}

/// The unscaled values that a cast to this type accepts, and its scale, for exact numbers.
pub fn exact_number(data_type: &DataType) -> Option<(Range, u32)> {
    match decimal_digits(data_type) {
        Some((precision, scale)) => {
            let largest = 10_i128.checked_pow(precision.into())? - 1;
            Some((Range::new(-largest, largest), scale as u32))
        }
        None => data_type.is_integer().then(|| (native_range(data_type), 0)),
    }
}

/// The decimal type of the same width as `like`, with as many of these digits as that allows.
pub fn decimal_like(like: &DataType, precision: u8, scale: i8) -> DataType {
    match like {
        DataType::Decimal32(..) => DataType::Decimal32(precision.min(9), scale.min(9)),
        DataType::Decimal64(..) => DataType::Decimal64(precision.min(18), scale.min(18)),
        _ => DataType::Decimal128(precision.min(38), scale.min(38)),
    }
}

/// The precision and scale of a decimal that has kernels.
pub fn decimal_digits(data_type: &DataType) -> Option<(u8, i8)> {
    match *data_type {
        DataType::Decimal32(precision, scale @ 0..)
        | DataType::Decimal64(precision, scale @ 0..)
        | DataType::Decimal128(precision, scale @ 0..=38) => Some((precision, scale)),
        _ => None,
    }
}

/// An array of a fixed-width type, from its values' bits.
pub fn array_from_bits(
    data_type: &DataType,
    bits: impl ExactSizeIterator<Item = i128>,
    nulls: Option<NullBuffer>,
) -> Result<ArrayRef> {
    let len = bits.len();
    let values: Buffer = match data_type.primitive_width() {
        None if data_type.is_null() => return Ok(new_null_array(data_type, len)),
        None => {
            let values = bits.map(|bit| bit != 0).collect();
            return Ok(std::sync::Arc::new(BooleanArray::new(values, nulls)));
        }
        Some(1) => Buffer::from_vec(bits.map(|value| value as i8).collect()),
        Some(2) => Buffer::from_vec(bits.map(|value| value as i16).collect()),
        Some(4) => Buffer::from_vec(bits.map(|value| value as i32).collect()),
        Some(8) => Buffer::from_vec(bits.map(|value| value as i64).collect()),
        Some(_) => Buffer::from_vec(bits.collect()),
    };
    let data = ArrayData::builder(data_type.clone()).len(len).add_buffer(values);
    Ok(make_array(data.nulls(nulls).build()?))
}
