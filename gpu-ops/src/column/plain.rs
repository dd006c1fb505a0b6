//! Columns that are made on the device, and their values at their type's full width.

use arrow::datatypes::DataType;

use super::types::{Family, native_range};
use super::{Column, Domain, PROGRAM, Range, Recode, check_rows};
use crate::device::{Arg, Buffer, args};
use crate::error::invalid;
use crate::{Job, Result};

impl Column {
    /// `len` consecutive integers of this type from `first` on. Nothing is uploaded.
    pub fn sequence(job: &Job, data_type: &DataType, first: i128, len: usize) -> Result<Self> {
        let range =
            Range::new(first, first.saturating_add(check_rows(len as u64)?.max(1) as i128 - 1));
        if !data_type.is_integer() || !range.within(native_range(data_type)) {
            return Err(invalid!("{data_type} cannot count {len} values from {first}"));
        }
        let values = job.allocate(len, 4)?;
        job.kernels(PROGRAM)?.for_rows("number_rows", len, args![&values])?;
        let (data_type, domain) = (data_type.clone(), Domain::Integer(range));
        Ok(Self { data_type, len, domain, values, width: 4, validity: None })
    }

    /// The same values, of which nothing is known but their type.
    pub(crate) fn widened(&self, job: &Job) -> Result<Self> {
        match (&self.domain, native_range(&self.data_type)) {
            (Domain::Integer(range), native) if *range != native => {
                Self::recoded(job, &[self], (Domain::Integer(native), vec![Recode::Keep]))
            }
            _ => Ok(self.clone()),
        }
    }

    /// Its numbers as C lays them out.
    pub(crate) fn plain_values(&self, job: &Job) -> Result<Buffer> {
        let Domain::Integer(_) = self.domain else { return Ok(self.values.clone()) };
        // Offsets from zero, which wrap, are the numbers' own bits.
        let from_zero = Range::unsigned(native_range(&self.data_type).bits() as u32);
        Ok(Self::recoded(job, &[self], (Domain::Integer(from_zero), vec![Recode::Keep]))?.values)
    }

    /// The column of numbers that are laid out so. It takes `values` over.
    pub(crate) fn of_plain_values(
        job: &Job,
        data_type: &DataType,
        len: usize,
        values: Buffer,
    ) -> Result<Self> {
        let (len, width) = (check_rows(len as u64)?, data_type.primitive_width().unwrap_or(1));
        let domain = match Family::of(data_type)? {
            Family::Integer(native) => {
                let args = args![&values, width, None, Arg::bits(native.lo.wrapping_neg(), 16)];
                job.kernels(PROGRAM)?.for_rows("rebase", len, args)?;
                Domain::Integer(native)
            }
            _ => Domain::Float,
        };
        Ok(Self { data_type: data_type.clone(), len, domain, values, width, validity: None })
    }
}
