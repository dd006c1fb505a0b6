//! Turns device columns back into Arrow arrays.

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
        if self.is_empty() {
            return Ok(new_empty_array(&self.data_type));
        }
        let nulls = self.download_nulls(job)?;
        match &self.domain {
            Domain::Integer(_) | Domain::Float => {
                self.download_numbers(job, &self.data_type, nulls)
            }
            Domain::Codes(dictionary) => {
                let codes = self.download_numbers(job, &DataType::UInt32, nulls)?;
                let entries = dictionary.entries(&self.data_type)?;
                Ok(take(&entries, &UInt32Array::from(codes.to_data()), None)?)
            }
            Domain::Text(heap) => {
                let (spans, heap) = text::Packing::new(job, self)?.pack(heap)?;
                let spans: Vec<u64> = job.download(&spans, self.len)?;
                let lengths = spans.iter().map(|&span| text::span_length(span));
                let bytes = job.download::<u8>(&heap, heap.len())?;
                let strings = LargeBinaryArray::try_new(
                    OffsetBuffer::from_lengths(lengths),
                    bytes.into(),
                    nulls,
                )?;
                Ok(cast(&strings, &self.data_type)?)
            }
        }
    }

    pub(crate) fn download_nulls(&self, job: &Job) -> Result<Option<NullBuffer>> {
        let Some(validity) = &self.validity else {
            return Ok(None);
        };
        let bits = job.download::<u8>(validity, self.len.div_ceil(8))?;
        let nulls = NullBuffer::new(BooleanBuffer::new(bits.into(), 0, self.len));
        Ok((nulls.null_count() > 0).then_some(nulls))
    }

    fn download_numbers(
        &self,
        job: &Job,
        as_type: &DataType,
        nulls: Option<NullBuffer>,
    ) -> Result<ArrayRef> {
        match self.width {
            1 => self.widen::<u8>(job, as_type, nulls),
            2 => self.widen::<u16>(job, as_type, nulls),
            4 => self.widen::<u32>(job, as_type, nulls),
            8 => self.widen::<u64>(job, as_type, nulls),
            _ => self.widen::<i128>(job, as_type, nulls),
        }
    }

    fn widen<T: Pod + Into<i128>>(
        &self,
        job: &Job,
        as_type: &DataType,
        nulls: Option<NullBuffer>,
    ) -> Result<ArrayRef> {
        let base = self.domain.base();
        let offsets = job.download::<T>(&self.values, self.len)?;
        array_from_bits(
            as_type,
            offsets.iter().map(|&offset| base.wrapping_add(offset.into())),
            nulls,
        )
    }
}
