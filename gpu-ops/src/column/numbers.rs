//! Uploads fixed-width values in one pass over them, since reading them is what takes the time.
//!
//! The pass finds their range and writes their low bytes, at a width guessed from a sample. The
//! device then subtracts the minimum, which modulo that width gives the true offsets. A guess that
//! proves too narrow costs a second pass.

use arrow::array::{Array, ArrayRef};
use arrow::buffer::ScalarBuffer;
use arrow::datatypes::{ArrowNativeType, DataType};
use parking_lot::Mutex;

use super::encode::{Piece, rows_in, upload_values};
use super::types::Family;
use super::{Domain, PROGRAM, Range};
use crate::device::{Arg, Buffer, args};
use crate::{Job, Result};

/// Values of each piece that the first guess is made from.
const SAMPLE_ROWS: usize = 32;

trait Number: ArrowNativeType + Ord + Into<i128> {}
impl<T: ArrowNativeType + Ord + Into<i128>> Number for T {}

/// The values' domain, buffer and width, which is at least `min_width`.
pub(super) fn upload(
    job: &Job,
    data_type: &DataType,
    pieces: &[Piece],
    validity: Option<&Buffer>,
    min_width: usize,
) -> Result<(Domain, Buffer, usize)> {
    let width = data_type.primitive_width().unwrap_or(16);
    let Family::Integer(native) = Family::of(data_type)? else {
        let values = upload_values(job, pieces, width, |array, bytes| {
            let data = array.to_data();
            bytes.copy_from_slice(&data.buffers()[0][data.offset() * width..][..bytes.len()]);
        })?;
        return Ok((Domain::Float, values, width));
    };
    let low_bytes = match (width, native.lo < 0) {
        (1, true) => low_bytes::<i8>,
        (1, false) => low_bytes::<u8>,
        (2, true) => low_bytes::<i16>,
        (2, false) => low_bytes::<u16>,
        (4, true) => low_bytes::<i32>,
        (4, false) => low_bytes::<u32>,
        (8, true) => low_bytes::<i64>,
        (8, false) => low_bytes::<u64>,
        _ => low_bytes::<i128>,
    };
    let (range, values, width) = low_bytes(job, pieces, min_width)?;
    if range.lo != 0 || validity.is_some() {
        let args = args![&values, width, validity, Arg::bits(range.lo.wrapping_neg(), 16)];
        job.kernels(PROGRAM)?.for_rows("rebase", pieces.iter().map(rows_in).sum(), args)?;
    }
    Ok((Domain::Integer(range), values, width))
}

fn low_bytes<T: Number>(
    job: &Job,
    pieces: &[Piece],
    min_width: usize,
) -> Result<(Range, Buffer, usize)> {
    let sampled =
        pieces.iter().filter_map(|piece| sample::<T>(piece.first()?)).reduce(Range::union);
    let mut width = sampled.map_or(1, Range::width).max(min_width);
    loop {
        let ranges = Mutex::new(Vec::new());
        let values = upload_values(job, pieces, width, |array, bytes| {
            let range = match width {
                1 => narrow::<T, 1>(array, bytes),
                2 => narrow::<T, 2>(array, bytes),
                4 => narrow::<T, 4>(array, bytes),
                8 => narrow::<T, 8>(array, bytes),
                _ => narrow::<T, 16>(array, bytes),
            };
            ranges.lock().extend(range);
        })?;
        let range =
            ranges.into_inner().into_iter().reduce(Range::union).unwrap_or(Range::single(0));
        if range.width() <= width {
            return Ok((range, values, width));
        }
        width = range.width();
    }
}

/// Writes each value's low bytes, and returns the range of those that are not NULL.
fn narrow<T: Number, const WIDTH: usize>(array: &ArrayRef, bytes: &mut [u8]) -> Option<Range> {
    let values = native_values::<T>(array);
    let written =
        bytes.as_chunks_mut::<WIDTH>().0.iter_mut().zip(&values[..]).map(|(slot, &value)| {
            slot.copy_from_slice(&value.into().to_le_bytes()[..WIDTH]);
            value
        });
    let of_all = range_of(written);
    match array.nulls().filter(|nulls| nulls.null_count() > 0) {
        Some(nulls) => range_of(nulls.valid_indices().map(|row| values[row])),
        None => of_all,
    }
}

fn sample<T: Number>(array: &ArrayRef) -> Option<Range> {
    let values = native_values::<T>(array);
    let rows = (0..values.len()).step_by((values.len() / SAMPLE_ROWS) | 1);
    range_of(rows.filter(|&row| array.is_valid(row)).map(|row| values[row]))
}

fn native_values<T: Number>(array: &ArrayRef) -> ScalarBuffer<T> {
    let data = array.to_data();
    ScalarBuffer::new(data.buffers()[0].clone(), data.offset(), data.len())
}

fn range_of<T: Number>(mut values: impl Iterator<Item = T>) -> Option<Range> {
    let first = values.next()?;
    let (lo, hi) = values.fold((first, first), |(lo, hi), value| (lo.min(value), hi.max(value)));
    Some(Range::new(lo.into(), hi.into()))
}
