//! Uploads fixed-width values in one pass over them, since reading them is what takes the time.
//!
//! The pass finds their range and writes their low bytes, at a width guessed from a sample. The
//! device then subtracts the minimum, which modulo that width gives the true offsets. A guess that
//! proves too narrow costs a second pass.

use arrow::array::{Array, ArrayRef};
use arrow::buffer::ScalarBuffer;
use arrow::datatypes::{ArrowNativeType, DataType};
use parking_lot::Mutex;

use super::encode::{Piece, rows_in};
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
    let writer = Writer::of(data_type)?;
    let mut width = match writer {
        Writer::Floats => data_type.primitive_width().unwrap_or(8),
        Writer::Integers { sample, .. } => {
            let sampled = pieces.iter().filter_map(|piece| sample(piece.first()?));
            sampled.reduce(Range::union).map_or(1, Range::width).max(min_width)
        }
    };
    loop {
        let (ranges, lengths) = (Mutex::new(Vec::new()), pieces.iter().map(rows_in));
        let values = job.upload_pieces(lengths.map(|rows| rows * width), |index, bytes| {
            let range = writer.write(&pieces[index], width, bytes);
            ranges.lock().extend(range);
        })?;
        match ranges.into_inner().into_iter().reduce(Range::union) {
            Some(range) if range.width() > width => width = range.width(),
            range => {
                return Ok((writer.finish(job, &values, width, validity, range)?, values, width));
            }
        }
    }
}

/// Writes arrays of one type as the device holds them.
#[derive(Clone, Copy)]
pub(super) enum Writer {
    Floats,
    Integers {
        sample: fn(&ArrayRef) -> Option<Range>,
        low_bytes: fn(&ArrayRef, usize, &mut [u8]) -> Option<Range>,
    },
}

impl Writer {
    pub fn of(data_type: &DataType) -> Result<Self> {
        let Family::Integer(native) = Family::of(data_type)? else { return Ok(Self::Floats) };
        Ok(match (data_type.primitive_width().unwrap_or(16), native.lo < 0) {
            (1, true) => Self::integers::<i8>(),
            (1, false) => Self::integers::<u8>(),
            (2, true) => Self::integers::<i16>(),
            (2, false) => Self::integers::<u16>(),
            (4, true) => Self::integers::<i32>(),
            (4, false) => Self::integers::<u32>(),
            (8, true) => Self::integers::<i64>(),
            (8, false) => Self::integers::<u64>(),
            _ => Self::integers::<i128>(),
        })
    }

    fn integers<T: Number>() -> Self {
        let low_bytes = |array: &ArrayRef, width, bytes: &mut [u8]| match width {
            1 => narrow::<T, 1>(array, bytes),
            2 => narrow::<T, 2>(array, bytes),
            4 => narrow::<T, 4>(array, bytes),
            8 => narrow::<T, 8>(array, bytes),
            _ => narrow::<T, 16>(array, bytes),
        };
        Self::Integers { sample: sample::<T>, low_bytes }
    }

    /// Writes `width` bytes for each row of `arrays`. For integers, it returns the range of those that
    /// are not NULL.
    pub fn write(self, arrays: &[ArrayRef], width: usize, mut rest: &mut [u8]) -> Option<Range> {
        let write = |array: &ArrayRef| {
            let bytes = rest.split_off_mut(..array.len() * width)?;
            if let Self::Integers { low_bytes, .. } = self {
                return low_bytes(array, width, bytes);
            }
            let data = array.to_data();
            bytes.copy_from_slice(&data.buffers()[0][data.offset() * width..][..bytes.len()]);
            None
        };
        arrays.iter().filter_map(write).reduce(Range::union)
    }

    /// Turns the integers that have been written into offsets within their `range`, and gives the domain.
    pub fn finish(
        self,
        job: &Job,
        values: &Buffer,
        width: usize,
        validity: Option<&Buffer>,
        range: Option<Range>,
    ) -> Result<Domain> {
        let Self::Integers { .. } = self else { return Ok(Domain::Float) };
        let range = range.unwrap_or(Range::single(0));
        if range.lo != 0 || validity.is_some() {
            let args = args![values, width, validity, Arg::bits(range.lo.wrapping_neg(), 16)];
            job.kernels(PROGRAM)?.for_rows("rebase", values.len() / width, args)?;
        }
        Ok(Domain::Integer(range))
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
