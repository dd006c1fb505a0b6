//! Turns device columns back into Arrow arrays.

use std::ops::Range;

use arrow::array::{ArrayRef, LargeBinaryArray, UInt32Array, new_empty_array};
use arrow::buffer::{BooleanBuffer, NullBuffer, OffsetBuffer};
use arrow::compute::{cast, take};
use arrow::datatypes::DataType;
use bytemuck::Pod;

use super::types::array_from_bits;
use super::{Column, Domain, text};
use crate::{Job, Result};

impl Column {
    /// Downloads the column.
    pub fn to_arrow(&self, job: &Job) -> Result<ArrayRef> {
        self.for_download(job)?.rows(job, 0..self.len)
    }

    pub(crate) fn for_download(&self, job: &Job) -> Result<Download> {
        let is_text = matches!(self.domain, Domain::Text(_)) && !self.is_empty();
        Ok(Download(if is_text { text::packed(job, self)? } else { self.clone() }))
    }

    pub(crate) fn download_nulls(
        &self,
        job: &Job,
        rows: Range<usize>,
    ) -> Result<Option<NullBuffer>> {
        let Some(validity) = &self.validity else {
            return Ok(None);
        };
        let bits = job.download_range::<u8>(validity, rows.start / 8..rows.end.div_ceil(8))?;
        let nulls = NullBuffer::new(BooleanBuffer::new(bits.into(), rows.start % 8, rows.len()));
        Ok((nulls.null_count() > 0).then_some(nulls))
    }
}

/// A column whose strings lie in the order of its rows, so that any of those can be downloaded alone.
pub struct Download(Column);

impl Download {
    pub fn column(&self) -> &Column {
        &self.0
    }

    /// About the most that its array will take, in any of Arrow's layouts for its type.
    pub fn arrow_bytes(&self) -> usize {
        let Self(Column { data_type, domain, len, .. }) = self;
        let view = size_of::<u128>();
        match domain {
            Domain::Integer(_) | Domain::Float => len * data_type.primitive_width().unwrap_or(1),
            Domain::Codes(_) if matches!(data_type, DataType::Utf8View) => len * view,
            Domain::Codes(entries) => {
                len * (size_of::<u64>() + entries.iter().map(<[u8]>::len).max().unwrap_or(0))
            }
            Domain::Text(_) if *len == 0 => 0,
            Domain::Text(heap) => len * view + heap.len(),
        }
    }

    pub fn rows(&self, job: &Job, rows: Range<usize>) -> Result<ArrayRef> {
        let Self(column @ Column { data_type, .. }) = self;
        if rows.is_empty() {
            return Ok(new_empty_array(data_type));
        }
        let nulls = column.download_nulls(job, rows.clone())?;
        match &column.domain {
            Domain::Integer(_) | Domain::Float => self.numbers(job, rows, data_type, nulls),
            Domain::Codes(dictionary) => {
                let codes = self.numbers(job, rows, &DataType::UInt32, nulls)?;
                let entries = dictionary.entries(data_type)?;
                Ok(take(&entries, &UInt32Array::from(codes.to_data()), None)?)
            }
            Domain::Text(heap) => {
                let spans: Vec<u64> = job.download_range(&column.values, rows)?;
                let offsets =
                    OffsetBuffer::from_lengths(spans.iter().map(|&span| text::span_length(span)));
                let start = spans.first().map_or(0, |&span| text::span_start(span));
                let bytes =
                    job.download_range::<u8>(heap, start..start + offsets[spans.len()] as usize)?;
                Ok(cast(&LargeBinaryArray::try_new(offsets, bytes.into(), nulls)?, data_type)?)
            }
        }
    }

    fn numbers(
        &self,
        job: &Job,
        rows: Range<usize>,
        as_type: &DataType,
        nulls: Option<NullBuffer>,
    ) -> Result<ArrayRef> {
        let widen = match self.0.width {
            1 => Self::widen::<u8>,
            2 => Self::widen::<u16>,
            4 => Self::widen::<u32>,
            8 => Self::widen::<u64>,
            _ => Self::widen::<i128>,
        };
        widen(self, job, rows, as_type, nulls)
    }

    fn widen<T: Pod + Into<i128>>(
        &self,
        job: &Job,
        rows: Range<usize>,
        as_type: &DataType,
        nulls: Option<NullBuffer>,
    ) -> Result<ArrayRef> {
        let (base, offsets) =
            (self.0.domain.base(), job.download_range::<T>(&self.0.values, rows)?);
        // Values that are as wide as their offsets take over those offsets' memory.
        let values = offsets.into_iter().map(|offset| base.wrapping_add(offset.into()));
        array_from_bits(as_type, values, nulls)
    }
}
