//! String columns: finding a dictionary for them, or laying them out as spans of a heap.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, LargeStringArray, StringArray, StringViewArray};
use arrow::datatypes::DataType;
use foldhash::HashMap;
use rayon::prelude::*;

use super::encode::{Piece, rows_in, write_narrow};
use super::{Column, Dictionary, Domain, PROGRAM};
use crate::device::{Buffer, args};
use crate::error::unsupported;
use crate::prefix_sum::prefix_sum;
use crate::tuning::{IN_ROW_BYTES, SMALL_DICTIONARY_ENTRIES};
use crate::{Error, Job, Result};

/// As `SPAN_LENGTH_BITS` in `prelude.cl`.
pub const LENGTH_BITS: usize = 28;

/// A string's place in a heap, as kernels see it.
pub fn span(start: usize, length: usize) -> Result<u64> {
    if length >> LENGTH_BITS != 0 {
        return Err(unsupported!("a string of {length} bytes is over the limit of 256 MiB"));
    }
    if (start as u64) >> (64 - LENGTH_BITS) != 0 {
        return Err(unsupported!("the strings of one chunk are over the limit of 64 GiB"));
    }
    Ok((start as u64) << LENGTH_BITS | length as u64)
}

pub fn span_start(span: u64) -> usize {
    (span >> LENGTH_BITS) as usize
}

pub fn span_length(span: u64) -> usize {
    (span % (1 << LENGTH_BITS)) as usize
}

/// `take` characters of `text`, after the first `skip`.
pub fn substring(text: &str, skip: u32, take: u32) -> &str {
    let after = |text: &str, characters: u32| {
        text.char_indices().nth(characters as usize).map_or(text.len(), |(at, _)| at)
    };
    let rest = &text[after(text, skip)..];
    &rest[..after(rest, take)]
}

/// Calls `visit` on each row's bytes until it returns `None`.
fn each_string<'a>(
    piece: &'a [ArrayRef],
    mut visit: impl FnMut(Option<&'a [u8]>) -> Option<()>,
) -> Option<()> {
    let bytes = |string: Option<&'a str>| string.map(str::as_bytes);
    piece.iter().try_for_each(|array| match array.data_type() {
        DataType::Utf8 => array.as_string::<i32>().iter().map(bytes).try_for_each(&mut visit),
        DataType::LargeUtf8 => array.as_string::<i64>().iter().map(bytes).try_for_each(&mut visit),
        DataType::Utf8View => array.as_string_view().iter().map(bytes).try_for_each(&mut visit),
        DataType::Binary => array.as_binary::<i32>().iter().try_for_each(&mut visit),
        DataType::LargeBinary => array.as_binary::<i64>().iter().try_for_each(&mut visit),
        DataType::BinaryView => array.as_binary_view().iter().try_for_each(&mut visit),
        _ => array.as_fixed_size_binary().iter().try_for_each(&mut visit),
    })
}

/// Views whose numbers are remembered: 2^this many, which stay in the fastest cache.
const RECENT_VIEW_BITS: u32 = 9;

/// A piece's strings, numbered from 1 in order of appearance. NULL is 0.
#[derive(Default)]
pub(super) struct Numbered<'a> {
    known: HashMap<&'a [u8], u16>,
    distinct: Vec<&'a [u8]>,
    numbers: Vec<u16>,
}

impl<'a> Numbered<'a> {
    fn new(piece: &'a Piece, limit: usize) -> Option<Self> {
        let mut this = Self { numbers: Vec::with_capacity(rows_in(piece)), ..Self::default() };
        for array in piece {
            match array.as_string_view_opt() {
                Some(views) if views.null_count() == 0 => this.add_views(views, limit)?,
                _ => each_string(std::slice::from_ref(array), |string| {
                    let number = string.map_or(Some(0), |string| this.number(string, limit))?;
                    this.numbers.push(number);
                    Some(())
                })?,
            }
        }
        Some(this)
    }

    fn number(&mut self, string: &'a [u8], limit: usize) -> Option<u16> {
        let number = *self.known.entry(string).or_insert_with(|| {
            self.distinct.push(string);
            self.distinct.len() as u16
        });
        (self.distinct.len() <= limit).then_some(number)
    }

    /// Within an array, equal views are equal strings, so most rows need no look at their bytes.
    fn add_views(&mut self, array: &'a StringViewArray, limit: usize) -> Option<()> {
        // No string is so long that its view is all ones.
        let mut recent = [(u128::MAX, 0); 1 << RECENT_VIEW_BITS];
        let mut numbers = std::mem::take(&mut self.numbers);
        let start = numbers.len();
        numbers.resize(start + array.len(), 0);
        for (row, (number, &view)) in
            numbers[start..].iter_mut().zip(&array.views()[..]).enumerate()
        {
            let hash = (view as u64 ^ (view >> 64) as u64).wrapping_mul(0x9E37_79B9_7F4A_7C15);
            let slot = &mut recent[(hash >> (64 - RECENT_VIEW_BITS)) as usize];
            if slot.0 != view {
                *slot = (view, self.number(array.value(row).as_bytes(), limit)?);
            }
            *number = slot.1;
        }
        self.numbers = numbers;
        Some(())
    }

    pub fn codes_in(&self, dictionary: &Dictionary) -> impl Iterator<Item = i128> {
        let mut codes = dictionary.codes_of(self.distinct.iter().copied());
        codes.insert(0, 0);
        self.numbers.iter().map(move |&number| codes[usize::from(number)].into())
    }
}

/// The strings' dictionary and each piece's rows in it, unless it would exceed `limit` entries.
pub(super) fn find_dictionary(
    pieces: &[Piece],
    limit: usize,
) -> Option<(Arc<Dictionary>, Vec<Numbered<'_>>)> {
    let numbered: Vec<_> =
        pieces.par_iter().map(|piece| Numbered::new(piece, limit)).collect::<Option<_>>()?;
    let dictionary =
        Dictionary::new(numbered.iter().flat_map(|piece| piece.distinct.iter().copied()));
    (dictionary.len() <= limit).then_some((dictionary, numbered))
}

/// Uploads the strings' heap, and their spans. A NULL is an empty string.
pub(super) fn upload(job: &Job, pieces: &[Piece]) -> Result<(Buffer, Buffer)> {
    if let Some(strings) = pieces.iter().flatten().map(InRow::of).collect::<Option<Vec<_>>>()
        && strings.iter().map(|array| array.bytes().len()).sum::<usize>()
            >= IN_ROW_BYTES * strings.len()
    {
        return upload_in_row(job, &strings);
    }
    let lay_out = |piece: &Piece| {
        let (mut heap, mut spans) = (Vec::new(), Vec::with_capacity(rows_in(piece)));
        each_string(piece, |string| {
            let string = string.unwrap_or_default();
            spans.push(span(heap.len(), string.len()).ok()?);
            heap.extend_from_slice(string);
            Some(())
        })
        .ok_or_else(|| unsupported!("a string is over the limit of 256 MiB"))?;
        Ok((heap, spans))
    };
    let laid_out: Vec<(Vec<u8>, Vec<u64>)> =
        pieces.par_iter().map(lay_out).collect::<Result<_>>()?;

    let heaps: Vec<&[u8]> = laid_out.iter().map(|(heap, _)| heap.as_slice()).collect();
    let mut starts = vec![0];
    let mut total = 0;
    for heap in &heaps {
        total += heap.len();
        starts.push(span(total, 0)?);
    }
    let lengths = laid_out.iter().map(|(_, spans)| spans.len() * 8);
    let spans = job.upload_pieces(lengths, |index, bytes| {
        let spans = laid_out[index].1.iter();
        write_narrow(spans.map(|span| (span + starts[index]).into()), 8, bytes);
    })?;
    Ok((job.upload_parts(&heaps)?, spans))
}

/// Strings whose bytes lie one after another already, and so need no copy but the upload's.
enum InRow<'a> {
    Short(&'a StringArray),
    Long(&'a LargeStringArray),
}

impl<'a> InRow<'a> {
    fn of(array: &'a ArrayRef) -> Option<Self> {
        let strings =
            array.as_string_opt().map(Self::Short).or(array.as_string_opt().map(Self::Long))?;
        // No string is then over the limit.
        (array.null_count() == 0 && strings.bytes().len() >> LENGTH_BITS == 0).then_some(strings)
    }

    fn rows(&self) -> usize {
        match self {
            Self::Short(strings) => strings.len(),
            Self::Long(strings) => strings.len(),
        }
    }

    fn offset(&self, row: usize) -> usize {
        match self {
            Self::Short(strings) => strings.value_offsets()[row] as usize,
            Self::Long(strings) => strings.value_offsets()[row] as usize,
        }
    }

    fn bytes(&self) -> &'a [u8] {
        let all = match self {
            Self::Short(strings) => strings.value_data(),
            Self::Long(strings) => strings.value_data(),
        };
        &all[self.offset(0)..self.offset(self.rows())]
    }
}

fn upload_in_row(job: &Job, arrays: &[InRow]) -> Result<(Buffer, Buffer)> {
    let heaps: Vec<_> = arrays.iter().map(InRow::bytes).collect();
    let mut starts = vec![0];
    for heap in &heaps {
        starts.push(starts[starts.len() - 1] + heap.len());
    }
    span(starts[heaps.len()], 0)?;
    let spans =
        job.upload_pieces(arrays.iter().map(|array| array.rows() * 8), |index, bytes| {
            let array = &arrays[index];
            let spans = (0..array.rows()).map(|row| {
                let start = starts[index] + array.offset(row) - array.offset(0);
                (start as i128) << LENGTH_BITS | (array.offset(row + 1) - array.offset(row)) as i128
            });
            write_narrow(spans, 8, bytes);
        })?;
    Ok((job.upload_parts(&heaps)?, spans))
}

/// Where each string would start in a heap of just the column's own, in row order.
pub(super) struct Packing<'a> {
    job: &'a Job,
    column: &'a Column,
    starts: Buffer,
    bytes: u64,
}

impl<'a> Packing<'a> {
    pub fn new(job: &'a Job, column: &'a Column) -> Result<Self> {
        let starts = job.allocate(column.len, 4)?;
        job.kernels(PROGRAM)?.for_rows(
            "span_lengths",
            column.len,
            args![&column.values, &starts],
        )?;
        Ok(Self { job, column, bytes: prefix_sum(job, &starts, column.len)?, starts })
    }

    /// Copies the strings out of `heap`, and returns their new spans and heap.
    pub fn pack(self, heap: &Buffer) -> Result<(Buffer, Buffer)> {
        let Self { job, column, starts, bytes } = self;
        let bytes = u32::try_from(bytes).map_err(|_| {
            Error::OutOfMemory(format!("{bytes} bytes of strings are too many for one piece"))
        })?;
        let (packed, spans) = (job.allocate(bytes as usize, 1)?, job.allocate(column.len, 8)?);
        let args = args![heap, &column.values, &starts, &packed, &spans];
        job.kernels(PROGRAM)?.for_rows("copy_strings", column.len, args)?;
        Ok((spans, packed))
    }
}

/// The column over a heap of just its own strings, if that is the smaller.
pub fn shrunk(job: &Job, column: &Column) -> Result<Column> {
    repacked(job, column, |own, heap| own < heap.min(u32::MAX.into()))
}

/// The column with its text, if it has any, in a heap of its own and in row order.
pub fn packed(job: &Job, column: &Column) -> Result<Column> {
    repacked(job, column, |_, _| true)
}

/// `is_wanted` is given the bytes of the column's own strings, and of its heap.
fn repacked(job: &Job, column: &Column, is_wanted: fn(u64, u64) -> bool) -> Result<Column> {
    match &column.domain {
        Domain::Codes(entries) if entries.len() > column.len.max(SMALL_DICTIONARY_ENTRIES) => {
            return repacked(job, &column.as_text(job)?, is_wanted);
        }
        Domain::Text(heap) => {
            let packing = Packing::new(job, column)?;
            if is_wanted(packing.bytes, heap.len() as u64) {
                let (values, heap) = packing.pack(heap)?;
                return Ok(Column { domain: Domain::Text(heap), values, ..column.clone() });
            }
        }
        _ => {}
    }
    Ok(column.clone())
}
