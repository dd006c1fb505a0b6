//! Packs any list of sort keys into one string of bits per row, which orders as the keys do.

use arrow::compute::SortOptions;

use super::ranks::ranked;
use super::sort_kernels;
use crate::column::{Domain, Range};
use crate::device::{Arg, Buffer, args};
use crate::tuning::PACKED_STRING_BYTES;
use crate::{Column, Job, Result};

/// The rows' keys, most significant bit first. Word `w` of row `r` is at `w * rows + r`.
pub struct PackedKeys {
    pub words: Buffer,
    pub rows: usize,
    /// The bits in use: only as many as the keys' ranges need.
    pub bits: usize,
    /// Whether rows with equal bits have equal keys.
    pub is_exact: bool,
}

/// What stands for strings that are too long to pack, since every row's key is as long as the longest.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum LongStrings {
    /// Their ranks, which takes a sort of them.
    Ranked,
    /// Their first bytes, after which no other key counts.
    Cut,
}

/// One key, as it is packed.
struct Field {
    column: Column,
    options: SortOptions,
    /// The bytes of each string that are packed. All the strings agree on those before.
    bytes: std::ops::Range<usize>,
}

impl Field {
    fn value_bits(&self) -> usize {
        // The bytes, padded with zeros, and then their number: that puts "a" before "a\0".
        number_bits(&self.column).unwrap_or(8 * self.bytes.len() + bits_to_hold(self.bytes.len()))
    }

    fn bits(&self) -> usize {
        usize::from(self.column.validity.is_some()) + self.value_bits()
    }

    fn kernel(&self) -> (&'static str, Vec<Arg>) {
        let Column { values, width, domain, .. } = &self.column;
        match domain {
            Domain::Text(heap) => {
                ("pack_text", args![values, heap, self.bytes.start, self.bytes.len()].to_vec())
            }
            _ => ("pack_number", args![values, *width, matches!(domain, Domain::Float)].to_vec()),
        }
    }
}

impl PackedKeys {
    pub fn new(
        job: &Job,
        keys: &[(&Column, SortOptions)],
        rows: usize,
        long_strings: LongStrings,
    ) -> Result<Self> {
        let (mut fields, mut is_exact) = (Vec::new(), true);
        for &(column, options) in keys {
            let mut field = Field { column: column.clone(), options, bytes: 0..0 };
            if let Domain::Text(heap) = &column.domain {
                field.bytes = telling_bytes(job, column, heap)?;
                match long_strings {
                    _ if field.bytes.len() <= PACKED_STRING_BYTES => {}
                    LongStrings::Ranked => {
                        field.column = ranked(job, column, heap, field.bytes.end)?
                    }
                    LongStrings::Cut => {
                        field.bytes.end = field.bytes.start + PACKED_STRING_BYTES;
                        is_exact = false;
                    }
                }
            }
            fields.push(field);
            if !is_exact {
                break;
            }
        }

        let packed = Self::unwritten(job, rows, fields.iter().map(Field::bits).sum())?;
        let (kernels, mut position) = (sort_kernels(job)?, 0);
        for field in &fields {
            let place = args![
                &packed.words,
                rows,
                position,
                field.column.validity.as_ref(),
                field.options.nulls_first,
                field.options.descending,
                field.value_bits()
            ];
            let (kernel, source) = field.kernel();
            kernels.for_rows(kernel, rows, &[&place[..], &source].concat())?;
            position += field.bits();
        }
        Ok(Self { is_exact, ..packed })
    }

    /// Keys of this many bits, for a kernel to fill in.
    pub fn unwritten(job: &Job, rows: usize, bits: usize) -> Result<Self> {
        let words = job.allocate(rows.saturating_mul(bits.div_ceil(64)), 8)?;
        Ok(Self { words, rows, bits, is_exact: true })
    }

    pub fn word_count(&self) -> usize {
        self.bits.div_ceil(64)
    }

    /// The keys of the `count` rows listed in `rows`.
    pub fn take(&self, job: &Job, rows: &Buffer, count: usize) -> Result<Self> {
        let words = job.allocate(count * self.word_count(), 8)?;
        let args = args![&self.words, self.rows, self.word_count(), rows, &words, count];
        sort_kernels(job)?.for_rows("take_words", count, args)?;
        Ok(Self { words, rows: count, ..*self })
    }
}

/// The bits that order a column's values, unless they are text.
pub fn number_bits(column: &Column) -> Option<usize> {
    match column.domain {
        Domain::Float => Some(8 * column.width),
        _ => column.domain.range().map(Range::bits),
    }
}

/// The bits of any number up to `largest`.
pub fn bits_to_hold(largest: usize) -> usize {
    Range::new(0, largest as i128).bits()
}

/// The bytes that can tell a column's strings apart: up to the end of the longest and, if that is
/// too long to pack, from the end of the prefix that they all share.
fn telling_bytes(job: &Job, column: &Column, heap: &Buffer) -> Result<std::ops::Range<usize>> {
    let (kernels, validity) = (sort_kernels(job)?, column.validity.as_ref());
    let found = job.filled(2, 4, 0)?;
    kernels.for_rows("measure_strings", column.len, args![&column.values, validity, &found])?;
    let [longest, model] = job.read::<[u32; 2]>(&found)?.map(|number| number as usize);
    if longest <= PACKED_STRING_BYTES {
        return Ok(0..longest);
    }
    let shared = job.filled(1, 4, -1)?;
    let args = args![&column.values, validity, heap, model, &shared];
    kernels.for_rows("measure_prefix", column.len, args)?;
    Ok(job.read::<u32>(&shared)? as usize..longest)
}
