//! Packs any list of sort keys into one string of bits per row, which orders as the keys do.

use arrow::compute::SortOptions;

use super::sort_kernels;
use crate::column::Domain;
use crate::device::{Buffer, args};
use crate::error::unsupported;
use crate::{Column, Job, Result};

/// Every row's key is as long as the longest string, so that one has to be bounded.
const MAX_STRING_BYTES: usize = 1024;

/// The rows' keys, most significant bit first. Word `w` of row `r` is at `w * rows + r`.
pub struct PackedKeys {
    pub words: Buffer,
    pub rows: usize,
    /// The bits in use: only as many as the keys' ranges need.
    pub bits: usize,
}

impl PackedKeys {
    pub fn new(job: &Job, keys: &[(&Column, SortOptions)], rows: usize) -> Result<Self> {
        let kernels = sort_kernels(job)?;
        let value_bits =
            keys.iter().map(|(column, _)| value_bits(job, column)).collect::<Result<Vec<_>>>()?;
        let null_bits = keys.iter().filter(|(column, _)| column.validity.is_some()).count();
        let bits = null_bits + value_bits.iter().sum::<usize>();
        let words = job.filled(rows.saturating_mul(bits.div_ceil(64)), 8, 0)?;

        let mut position = 0;
        for (&(column, options), value_bits) in keys.iter().zip(value_bits) {
            let validity = column.validity.as_ref();
            let place = args![
                &words,
                rows,
                position,
                validity,
                options.nulls_first,
                options.descending,
                value_bits
            ];
            let (kernel, source) = match &column.domain {
                Domain::Text(heap) => ("pack_text", args![&column.values, heap].to_vec()),
                domain => (
                    "pack_number",
                    args![&column.values, column.width, matches!(domain, Domain::Float)].to_vec(),
                ),
            };
            kernels.for_rows(kernel, rows, &[&place[..], &source].concat())?;
            position += usize::from(validity.is_some()) + value_bits;
        }
        Ok(Self { words, rows, bits })
    }

    pub fn word_count(&self) -> usize {
        self.bits.div_ceil(64)
    }

    /// The keys of the `count` rows listed in `rows`.
    pub fn take(&self, job: &Job, rows: &Buffer, count: usize) -> Result<Self> {
        self.take_words(job, 0..self.word_count(), rows, count).map(|words| Self {
            words,
            rows: count,
            bits: self.bits,
        })
    }

    /// These words of those rows' keys.
    pub fn take_words(
        &self,
        job: &Job,
        words: std::ops::Range<usize>,
        rows: &Buffer,
        count: usize,
    ) -> Result<Buffer> {
        let taken = job.allocate(count * words.len(), 8)?;
        let args = args![&self.words, self.rows, words.start, words.len(), rows, &taken, count];
        sort_kernels(job)?.for_rows("take_words", count, args)?;
        Ok(taken)
    }
}

fn value_bits(job: &Job, column: &Column) -> Result<usize> {
    if let Some(range) = column.domain.range() {
        return Ok(range.bits());
    }
    if matches!(column.domain, Domain::Float) {
        return Ok(8 * column.width);
    }
    let longest = job.filled(1, 4, 0)?;
    sort_kernels(job)?.for_rows("longest_string", column.len, args![&column.values, &longest])?;
    string_bits(job.read::<u32>(&longest)? as usize)
}

/// The bits of a key whose longest string has this many bytes.
pub fn string_bits(longest: usize) -> Result<usize> {
    match longest {
        // The bytes, padded with zeros, and then the length: that puts "a" before "a\0".
        ..=MAX_STRING_BYTES => Ok(8 * longest + 16),
        _ => Err(unsupported!(
            "a sort key of {longest} bytes is over the limit of {MAX_STRING_BYTES}"
        )),
    }
}
