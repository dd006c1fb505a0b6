//! Lists, as arrays. That of a NULL is empty.

use std::sync::Arc;

use arrow::array::{
    ArrayRef, LargeListArray, StringViewArray, StringViewBuilder, StructArray, UInt32Array,
};
use arrow::buffer::OffsetBuffer;
use arrow::datatypes::Field;

use crate::expr::record_fields;
use crate::{Result, Split};

pub fn pieces(strings: &StringViewArray, split: Split) -> Result<ArrayRef> {
    let mut all = StringViewBuilder::new();
    let mut count = |string: &str| {
        let pieces = string.split(|character| split.separates(character));
        let kept = pieces.filter(|piece| split.keeps_empty_pieces() || !piece.is_empty());
        kept.map(|piece| all.append_value(piece)).count()
    };
    let lengths: Vec<_> = strings.iter().map(|string| string.map_or(0, &mut count)).collect();
    lists(&lengths, Some(Arc::new(all.finish())))
}

pub fn positions(counts: &UInt32Array) -> Result<ArrayRef> {
    lists(&Vec::from_iter(counts.iter().map(|count| count.unwrap_or(0) as usize)), None)
}

/// Lists of these lengths, whose elements are a position and one of `items`, if there are any.
fn lists(lengths: &[usize], items: Option<ArrayRef>) -> Result<ArrayRef> {
    let positions = Vec::from_iter(lengths.iter().flat_map(|&length| 0..length as u32));
    let positions: ArrayRef = Arc::new(UInt32Array::from(positions));
    let columns = Vec::from_iter([positions].into_iter().chain(items));
    let fields = record_fields(columns.iter().map(|column| column.data_type()));
    let elements: ArrayRef = Arc::new(StructArray::try_new(fields, columns, None)?);
    let field = Field::new_list_field(elements.data_type().clone(), true);
    let offsets = OffsetBuffer::from_lengths(lengths.iter().copied());
    Ok(Arc::new(LargeListArray::try_new(field.into(), offsets, elements, None)?))
}
