//! String columns: finding a dictionary for them, or laying them out as spans of a heap.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray};
use arrow::datatypes::DataType;
use foldhash::HashMap;
use rayon::prelude::*;

use super::encode::{Piece, rows_in, write_narrow};
use super::{COLUMN_CL, Column, Dictionary, Domain};
use crate::device::{Buffer, args};
use crate::error::unsupported;
use crate::select::prefix_sum;
use crate::{Job, Result};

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

/// Calls `visit` on each row's string until it returns `None`.
fn each_string<'a>(
    piece: &'a [ArrayRef],
    mut visit: impl FnMut(Option<&'a str>) -> Option<()>,
) -> Option<()> {
    piece.iter().try_for_each(|array| match array.data_type() {
        DataType::Utf8 => array.as_string::<i32>().iter().try_for_each(&mut visit),
        DataType::LargeUtf8 => array.as_string::<i64>().iter().try_for_each(&mut visit),
        _ => array.as_string_view().iter().try_for_each(&mut visit),
    })
}

/// A piece's strings, numbered from 1 in order of appearance. NULL is 0.
pub(super) struct Numbered<'a> {
    distinct: Vec<&'a str>,
    numbers: Vec<u16>,
}

impl<'a> Numbered<'a> {
    fn new(piece: &'a Piece, limit: usize) -> Option<Self> {
        let mut known = HashMap::<&str, u16>::default();
        let mut distinct = Vec::new();
        let mut numbers = Vec::with_capacity(rows_in(piece));
        each_string(piece, |string| {
            numbers.push(string.map_or(0, |string| {
                *known.entry(string).or_insert_with(|| {
                    distinct.push(string);
                    distinct.len() as u16
                })
            }));
            (distinct.len() <= limit).then_some(())
        })?;
        Some(Self { distinct, numbers })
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
    let lay_out = |piece: &Piece| {
        let (mut heap, mut spans) = (Vec::new(), Vec::with_capacity(rows_in(piece)));
        each_string(piece, |string| {
            let string = string.unwrap_or_default();
            spans.push(span(heap.len(), string.len()).ok()?);
            heap.extend_from_slice(string.as_bytes());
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

/// The column over a heap of its own that holds just its strings, in row order.
pub(super) fn compact(job: &Job, column: &Column, heap: &Buffer) -> Result<(Column, Buffer)> {
    let kernels = job.kernels(&[COLUMN_CL], "")?;
    let starts = job.allocate(column.len, 4)?;
    kernels.for_rows("span_lengths", column.len, args![&column.values, &starts])?;
    let bytes = prefix_sum(job, &starts, column.len)?;
    if bytes > u32::MAX.into() {
        return Err(unsupported!(
            "{bytes} bytes of strings in one result chunk are over the limit of 4 GiB"
        ));
    }
    let (new_heap, spans) = (job.allocate(bytes as usize, 1)?, job.allocate(column.len, 8)?);
    kernels.for_rows(
        "copy_strings",
        column.len,
        args![heap, &column.values, &starts, &new_heap, &spans],
    )?;
    let compacted =
        Column { domain: Domain::Text(new_heap.clone()), values: spans, ..column.clone() };
    Ok((compacted, new_heap))
}
