//! The types that kernels do not compute on directly, as columns of types that they do.
//!
//! A struct is a Boolean column that is NULL where the struct is, followed by the columns of its fields. A list
//! is *packed* into one binary value. So it is cached, joined, sorted along and spilled just as a string is.
//!
//! | Type | Its packed bytes |
//! |---|---|
//! | A list | A frame for each element |
//! | A struct in a list | A frame for each field |
//! | A number, a Boolean or a string in a list | Its own, little-endian |
//! | Any other, such as a map or an interval | Arrow's row format, which no kernel reads |
//!
//! A *frame* is a byte that is zero for NULL, and then the value. If the type's values differ in size, a 32-bit
//! length comes between the two. A NULL's bytes are zero, so equal values are packed alike.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, BooleanArray, LargeBinaryArray, LargeListArray, StructArray,
    new_null_array,
};
use arrow::buffer::{BooleanBuffer, NullBuffer, OffsetBuffer};
use arrow::compute::{CastOptions, cast_with_options, is_null, nullif};
use arrow::datatypes::{DataType, FieldRef};
use arrow::row::{RowConverter, SortField};
use itertools::Itertools;

use super::types::{Family, are_alike, array_from_bits, is_supported, plain_type};
use crate::Result;
use crate::error::invalid;

/// The type of a packed value.
pub const PACKED: DataType = DataType::LargeBinary;
/// The bytes of a frame that come before a value whose size varies.
pub const HEADER_BYTES: usize = 5;

/// The type of the first device column that a value of this type has.
pub fn encoded_type(data_type: &DataType) -> DataType {
    match data_type {
        _ if is_supported(data_type) => data_type.clone(),
        DataType::Struct(_) => DataType::Boolean,
        _ => PACKED,
    }
}

/// Whether the values of this type come back from their device columns as they were. Arrow's row format
/// lacks a few types, and would not restore a dictionary of lists or structs.
pub fn is_encodable(data_type: &DataType) -> bool {
    match data_type {
        _ if is_supported(data_type) => true,
        _ if let Some(field) = element_field(data_type) => is_encodable(field.data_type()),
        DataType::Struct(fields) => fields.iter().all(|field| is_encodable(field.data_type())),
        DataType::Map(entries, _) if !is_encodable(entries.data_type()) => false,
        DataType::Dictionary(_, values) if values.is_nested() => false,
        other => RowConverter::supports_fields(&[SortField::new(other.clone())]),
    }
}

/// The field of a list's elements, or None for any other type.
pub fn element_field(data_type: &DataType) -> Option<&FieldRef> {
    use DataType::{FixedSizeList, LargeList, List};
    match data_type {
        List(field) | LargeList(field) | FixedSizeList(field, _) => Some(field),
        _ => None,
    }
}

/// The values of a struct's field, which are NULL where the struct is.
pub fn field_values(structs: &StructArray, position: usize) -> Result<ArrayRef> {
    let values = structs.column(position);
    Ok(if structs.null_count() == 0 { values.clone() } else { nullif(values, &is_null(structs)?)? })
}

/// The fields that have columns of their own.
pub fn own_fields(data_type: &DataType) -> &[FieldRef] {
    if let DataType::Struct(fields) = data_type { fields } else { &[] }
}

/// The number of device columns that a value of this type has.
pub fn column_count(data_type: &DataType) -> usize {
    1 + own_fields(data_type).iter().map(|field| column_count(field.data_type())).sum::<usize>()
}

/// The bytes that each value of this type takes in its frame, unless they differ.
pub fn fixed_width(data_type: &DataType) -> Option<usize> {
    let is_fixed = Family::of(data_type).is_ok_and(|family| family != Family::Text);
    is_fixed.then(|| plain_type(data_type).primitive_width().unwrap_or(1))
}

/// Whether every packed value of `from` is the same value of `to`.
pub fn packs_as(from: &DataType, to: &DataType) -> bool {
    let fits = |from: &FieldRef, to: &FieldRef| {
        (to.is_nullable() || !from.is_nullable()) && packs_as(from.data_type(), to.data_type())
    };
    match (from, to) {
        (DataType::Struct(from), DataType::Struct(to)) => {
            from.len() == to.len()
                && from.iter().zip(to).all(|(from, to)| from.name() == to.name() && fits(from, to))
        }
        (DataType::FixedSizeList(from, own), DataType::FixedSizeList(to, size)) => {
            own == size && fits(from, to)
        }
        (_, DataType::List(to) | DataType::LargeList(to)) => {
            element_field(from).is_some_and(|from| fits(from, to))
        }
        _ => are_alike(plain_type(from), plain_type(to)),
    }
}

/// The values of the first device column that `values` have.
pub fn encoded(values: &ArrayRef) -> Result<ArrayRef> {
    Ok(match values.data_type() {
        own if is_supported(own) => values.clone(),
        DataType::Struct(_) => {
            let all = BooleanBuffer::new_set(values.len());
            Arc::new(BooleanArray::new(all, values.logical_nulls()))
        }
        _ => Arc::new(pack(values)?),
    })
}

/// The array of this type that the next few of `columns` stand for.
pub fn decoded(
    data_type: &DataType,
    columns: &mut impl Iterator<Item = ArrayRef>,
) -> Result<ArrayRef> {
    let first = columns.next().ok_or_else(|| invalid!("a column of {data_type} is missing"))?;
    match data_type {
        _ if plain_type(data_type) != data_type => strictly_cast(&first, data_type),
        _ if is_supported(data_type) => Ok(first),
        DataType::Struct(fields) => {
            let own =
                fields.iter().map(|field| decoded(field.data_type(), columns)).try_collect()?;
            let (nulls, rows) = (first.logical_nulls(), first.len());
            Ok(Arc::new(StructArray::try_new_with_length(fields.clone(), own, nulls, rows)?))
        }
        _ => unpack(
            data_type,
            &strictly_cast(&first, &PACKED)?.as_binary::<i64>().iter().collect_vec(),
        ),
    }
}

fn strictly_cast(values: &dyn Array, to: &DataType) -> Result<ArrayRef> {
    Ok(cast_with_options(values, to, &CastOptions { safe: false, ..Default::default() })?)
}

fn row_format(data_type: &DataType) -> Result<RowConverter> {
    Ok(RowConverter::new(vec![SortField::new(data_type.clone())])?)
}

/// The bytes that `write` appends for each row.
fn written(
    rows: usize,
    nulls: Option<NullBuffer>,
    mut write: impl FnMut(usize, &mut Vec<u8>),
) -> LargeBinaryArray {
    let (mut bytes, mut offsets) = (Vec::new(), vec![0]);
    offsets.extend((0..rows).map(|row| {
        write(row, &mut bytes);
        bytes.len() as i64
    }));
    LargeBinaryArray::new(OffsetBuffer::new(offsets.into()), bytes.into(), nulls)
}

/// For a type whose values differ in size.
fn pack(values: &ArrayRef) -> Result<LargeBinaryArray> {
    let (rows, nulls) = (values.len(), values.logical_nulls());
    Ok(match values.data_type() {
        own if is_supported(own) => strictly_cast(values, &PACKED)?.as_binary().clone(),
        own if let Some(field) = element_field(own) => {
            let lists = strictly_cast(values, &DataType::LargeList(field.clone()))?;
            let (ends, elements) =
                (lists.as_list::<i64>().offsets(), lists.as_list::<i64>().values());
            let frames =
                frames(&elements.slice(ends[0] as usize, (ends[rows] - ends[0]) as usize))?;
            let ends = ends.iter().map(|end| frames.offsets()[(end - ends[0]) as usize]);
            LargeBinaryArray::new(OffsetBuffer::new(ends.collect()), frames.values().clone(), nulls)
        }
        DataType::Struct(_) => {
            let fields: Vec<_> = values.as_struct().columns().iter().map(frames).try_collect()?;
            written(rows, nulls, |row, bytes| {
                fields.iter().for_each(|field| bytes.extend_from_slice(field.value(row)));
            })
        }
        other => {
            let all = row_format(other)?.convert_columns(std::slice::from_ref(values))?;
            written(rows, nulls, |row, bytes| bytes.extend_from_slice(all.row(row).data()))
        }
    })
}

fn frames(values: &ArrayRef) -> Result<LargeBinaryArray> {
    let Some(width) = fixed_width(values.data_type()) else {
        let packed = pack(values)?;
        return Ok(written(values.len(), None, |row, bytes| {
            let value = if packed.is_valid(row) { packed.value(row) } else { &[] };
            bytes.push(packed.is_valid(row).into());
            bytes.extend_from_slice(&(value.len() as u32).to_le_bytes());
            bytes.extend_from_slice(value);
        }));
    };
    let plain = plain_type(values.data_type());
    let stored = if plain.primitive_width().is_some() { plain } else { &DataType::UInt8 };
    let data = strictly_cast(values, stored)?.to_data();
    let all = &data.buffers()[0][data.offset() * width..];
    Ok(written(values.len(), None, |row, bytes| {
        if data.is_valid(row) {
            bytes.push(1);
            bytes.extend_from_slice(&all[row * width..][..width]);
        } else {
            bytes.resize(bytes.len() + 1 + width, 0);
        }
    }))
}

/// Takes a frame off `rest`, and gives its value. There is none past the end.
fn next_frame<'a>(rest: &mut &'a [u8], width: Option<usize>) -> Option<&'a [u8]> {
    let is_valid = *rest.split_off_first()? != 0;
    let length = match width {
        Some(width) => width,
        None => u32::from_le_bytes(rest.split_off(..HEADER_BYTES - 1)?.try_into().ok()?) as usize,
    };
    rest.split_off(..length).filter(|_| is_valid)
}

fn unpack(data_type: &DataType, packed: &[Option<&[u8]>]) -> Result<ArrayRef> {
    let nulls = NullBuffer::from_iter(packed.iter().map(Option::is_some));
    let nulls = (nulls.null_count() > 0).then_some(nulls);
    let rests = packed.iter().map(|value| value.unwrap_or_default());
    let values: ArrayRef = match data_type {
        _ if fixed_width(data_type).is_some() => {
            let bits =
                |bytes: &[u8]| bytes.iter().rfold(0, |bits, &low| bits << 8 | i128::from(low));
            array_from_bits(plain_type(data_type), rests.map(bits), nulls)?
        }
        _ if is_supported(data_type) => {
            strictly_cast(&LargeBinaryArray::from_iter(packed), plain_type(data_type))?
        }
        _ if let Some(field) = element_field(data_type) => {
            let (width, mut elements) = (fixed_width(field.data_type()), Vec::new());
            let offsets = OffsetBuffer::from_lengths(rests.map(|mut rest| {
                let earlier = elements.len();
                while !rest.is_empty() {
                    elements.push(next_frame(&mut rest, width));
                }
                elements.len() - earlier
            }));
            let elements = unpack(field.data_type(), &elements)?;
            Arc::new(LargeListArray::try_new(field.clone(), offsets, elements, nulls)?)
        }
        DataType::Struct(fields) => {
            let mut rests = rests.collect_vec();
            let own = fields.iter().map(|field| {
                let width = fixed_width(field.data_type());
                let values = rests.iter_mut().map(|rest| next_frame(rest, width));
                unpack(field.data_type(), &values.collect_vec())
            });
            let own = own.try_collect()?;
            Arc::new(StructArray::try_new_with_length(fields.clone(), own, nulls, packed.len())?)
        }
        other => {
            let format = row_format(other)?;
            let (parser, null) =
                (format.parser(), format.convert_columns(&[new_null_array(other, 1)])?);
            let rows = packed.iter().map(|row| row.map_or(null.row(0), |row| parser.parse(row)));
            format.convert_rows(rows)?.remove(0)
        }
    };
    strictly_cast(&values, data_type)
}
