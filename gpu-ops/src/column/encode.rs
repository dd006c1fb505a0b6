//! Turns Arrow arrays into device columns, writing straight into pinned memory.

use arrow::array::{Array, ArrayRef, AsArray, BooleanBufferBuilder};
use arrow::buffer::NullBuffer;
use arrow::compute::{cast, take};
use arrow::datatypes::DataType;
use rayon::prelude::*;

use super::nested::{self, encoded_type};
use super::types::{Family, is_supported, plain_type};
use super::{Column, Domain, Range, check_rows, numbers, text};
use crate::device::Buffer;
use crate::error::{invalid, unsupported};
use crate::tuning::{DICTIONARY_ENTRIES, STAGING_BYTES};
use crate::{Job, Result};

/// Rows that one thread encodes at a time: enough to be worth a transfer, and few enough to fit one
/// staging buffer at any width.
const FEWEST_PIECE_ROWS: usize = 1 << 16;
const MOST_PIECE_ROWS: usize = STAGING_BYTES / 16;

/// Consecutive slices, for one thread.
pub(super) type Piece = Vec<ArrayRef>;

/// Uploads one column, chunk after chunk.
///
/// Integers, decimals, dates and times become offsets from their minimum, in the fewest bytes that
/// hold them. Strings with few distinct values become dictionary codes. From one chunk to the next
/// the encoding only widens, which bounds how many kernels a stream needs. An Arrow dictionary
/// becomes a column of its values' type.
///
/// ```
/// # use std::sync::Arc;
/// # use arrow::array::{ArrayRef, Int64Array};
/// # use lanesql_gpu_ops::{Device, Encoder, Job};
/// let job = Job::new(&Device::best()?);
/// let years: ArrayRef = Arc::new(Int64Array::from(vec![1999, 2024, 1970]));
/// let column = Encoder::new(years.data_type())?.encode(&job, &[years.clone()])?;
/// assert_eq!(column.size_in_bytes(), 3);
/// assert_eq!(&column.to_arrow(&job)?, &years);
/// # Ok::<(), lanesql_gpu_ops::Error>(())
/// ```
#[derive(Debug, Clone)]
pub struct Encoder {
    pub(crate) data_type: DataType,
    family: Family,
    /// Whether its arrays are of another type, which is [nested](super::nested).
    is_nested: bool,
    pub(crate) min_width: usize,
    pub(crate) dictionary_limit: usize,
}

impl Encoder {
    /// An encoder for arrays of this type, if the device supports it.
    pub fn new(data_type: &DataType) -> Result<Self> {
        Ok(Self {
            family: Family::of(data_type)?,
            data_type: plain_type(data_type).clone(),
            is_nested: false,
            min_width: 1,
            dictionary_limit: DICTIONARY_ENTRIES,
        })
    }

    /// An encoder for arrays of any type, whose columns are of its [`encoded_type`]. A struct's column only
    /// says where it is NULL: each of its [fields](crate::field_values) takes an encoder of its own.
    pub fn of_any(data_type: &DataType) -> Result<Self> {
        if !nested::is_encodable(data_type) {
            return Err(unsupported!("type {data_type} has no kernel"));
        }
        Ok(Self { is_nested: !is_supported(data_type), ..Self::new(&encoded_type(data_type))? })
    }

    /// Uploads strings as text, however few are distinct.
    pub fn without_dictionary(mut self) -> Self {
        self.dictionary_limit = 0;
        self
    }

    /// Uploads `arrays`, one after another, as one column.
    pub fn encode(&mut self, job: &Job, arrays: &[ArrayRef]) -> Result<Column> {
        let encoded: Vec<_>;
        let mut arrays = arrays;
        if self.is_nested {
            let slices = into_pieces(arrays, FEWEST_PIECE_ROWS).concat();
            let each = || slices.par_iter().map(nested::encoded).collect::<Result<_>>();
            encoded = job.on_its_threads(each)?;
            arrays = &encoded;
        }
        let is_other = |array: &&ArrayRef| *plain_type(array.data_type()) != self.data_type;
        if let Some(other) = arrays.iter().find(is_other) {
            return Err(invalid!(
                "expected {}, but an array is {}",
                self.data_type,
                other.data_type()
            ));
        }
        let len = check_rows(arrays.iter().map(|array| array.len() as u64).sum())?;
        let unpacked: Vec<_>;
        if arrays.iter().any(|array| *array.data_type() != self.data_type) {
            unpacked =
                job.on_its_threads(|| arrays.par_iter().map(unpack).collect::<Result<_>>())?;
            arrays = &unpacked;
        }
        let pieces =
            into_pieces(arrays, (len / job.threads()).clamp(FEWEST_PIECE_ROWS, MOST_PIECE_ROWS));
        let validity = upload_validity(job, &Vec::from_iter(arrays.iter().map(Validity::of)))?;
        let (domain, values, width) = job.on_its_threads(|| match self.family {
            Family::Text => self.strings(job, &pieces),
            _ if self.data_type.is_null() => {
                Ok((Domain::Integer(Range::single(0)), job.filled(len, 1, 0)?, 1))
            }
            _ if self.data_type == DataType::Boolean => booleans(job, &pieces),
            _ => numbers::upload(job, &self.data_type, &pieces, validity.as_ref(), self.min_width),
        })?;
        self.min_width = width;
        Ok(Column { data_type: self.data_type.clone(), len, domain, values, width, validity })
    }

    fn strings(&mut self, job: &Job, pieces: &[Piece]) -> Result<(Domain, Buffer, usize)> {
        let limit = job.device().dictionary_limit(self.dictionary_limit);
        let Some((dictionary, coded)) = text::find_dictionary(pieces, limit) else {
            self.dictionary_limit = 0;
            let (heap, spans) = text::upload(job, pieces)?;
            return Ok((Domain::Text(heap), spans, 8));
        };
        let domain = Domain::Codes(dictionary.clone());
        let width = domain.width(&self.data_type).max(self.min_width);
        let lengths = pieces.iter().map(|piece| rows_in(piece) * width);
        let codes = job.upload_pieces(lengths, |index, bytes| {
            write_narrow(coded[index].codes_in(&dictionary), width, bytes);
        })?;
        Ok((domain, codes, width))
    }
}

/// A dictionary's value for each row. Strings become views, so that none is copied.
fn unpack(array: &ArrayRef) -> Result<ArrayRef> {
    let Some(dictionary) = array.as_any_dictionary_opt() else { return Ok(array.clone()) };
    let values = match dictionary.values() {
        strings if strings.data_type().is_string() => cast(strings, &DataType::Utf8View)?,
        others => others.clone(),
    };
    Ok(take(&values, dictionary.keys(), None)?)
}

fn into_pieces(arrays: &[ArrayRef], rows: usize) -> Vec<Piece> {
    let mut pieces: Vec<Piece> = Vec::new();
    let mut rows_left = 0;
    for array in arrays {
        for start in (0..array.len()).step_by(rows) {
            let slice = array.slice(start, rows.min(array.len() - start));
            let len = slice.len();
            match pieces.last_mut() {
                Some(piece) if len <= rows_left => piece.push(slice),
                _ => {
                    pieces.push(vec![slice]);
                    rows_left = rows;
                }
            }
            rows_left -= len;
        }
    }
    pieces
}

pub(super) fn rows_in(piece: &Piece) -> usize {
    piece.iter().map(|array| array.len()).sum()
}

fn booleans(job: &Job, pieces: &[Piece]) -> Result<(Domain, Buffer, usize)> {
    let values = job.upload_pieces(pieces.iter().map(rows_in), |index, mut rest| {
        for array in &pieces[index] {
            let (bytes, after) = rest.split_at_mut(array.len());
            write_narrow(array.as_boolean().iter().map(|bit| (bit == Some(true)).into()), 1, bytes);
            rest = after;
        }
    })?;
    Ok((Domain::Integer(Range::BOOLEAN), values, 1))
}

/// Writes the low `width` bytes of each value.
pub(super) fn write_narrow(values: impl Iterator<Item = i128>, width: usize, bytes: &mut [u8]) {
    fn write<const WIDTH: usize>(values: impl Iterator<Item = [u8; WIDTH]>, bytes: &mut [u8]) {
        for (slot, value) in bytes.as_chunks_mut().0.iter_mut().zip(values) {
            *slot = value;
        }
    }
    match width {
        1 => write(values.map(|value| [value as u8]), bytes),
        2 => write(values.map(|value| (value as u16).to_le_bytes()), bytes),
        4 => write(values.map(|value| (value as u32).to_le_bytes()), bytes),
        8 => write(values.map(|value| (value as u64).to_le_bytes()), bytes),
        _ => write(values.map(i128::to_le_bytes), bytes),
    }
}

/// Which rows of an array have a value.
#[derive(Clone)]
pub(super) struct Validity {
    rows: usize,
    nulls: Option<NullBuffer>,
}

impl Validity {
    pub fn of(array: &ArrayRef) -> Self {
        let nulls = array.logical_nulls().filter(|nulls| nulls.null_count() > 0);
        Self { rows: array.len(), nulls }
    }
}

/// One bitmap for consecutive arrays, if any has a NULL.
pub(super) fn upload_validity(job: &Job, arrays: &[Validity]) -> Result<Option<Buffer>> {
    if arrays.iter().all(|array| array.nulls.is_none()) {
        return Ok(None);
    }
    let mut bits = BooleanBufferBuilder::new(arrays.iter().map(|array| array.rows).sum());
    for Validity { rows, nulls } in arrays {
        match nulls {
            Some(nulls) => bits.append_buffer(nulls.inner()),
            None => bits.append_n(*rows, true),
        }
    }
    job.upload_bits(bits).map(Some)
}
