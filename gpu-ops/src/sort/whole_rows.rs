//! Sorts narrow rows by moving them in every pass, which costs less than fetching them from all over
//! memory afterwards. Their keys need no packing, since an offset or a code orders as its value does.
//!
//! The first few bytes of a wide key often tell nearly all the rows apart. Only those then get a pass,
//! and one more kernel ranks the tied rows. A run of ties that is too long for that kernel gets all the passes.

use std::hash::BuildHasher;
use std::ops::Range;

use arrow::compute::SortOptions;
use foldhash::quality::FixedState;
use itertools::{Itertools, izip};

use super::keys::number_bits;
use super::pass::{Digit, MOST_COLUMNS, Part, TIES_PROGRAM};
use super::radix;
use crate::column::{Domain, check_rows};
use crate::device::{Buffer, args};
use crate::job::Kernels;
use crate::prefix_sum::flagged_rows;
use crate::tuning::{TIED_ROWS, WHOLE_ROW_BYTES};
use crate::{Chunk, Column, Job, Result};

/// A key with more bytes than this is sampled, to see whether some can be ignored.
const NARROW_BYTES: usize = 4;

/// Ranking tied rows costs as much as one pass.
const FEWEST_IGNORED_BYTES: usize = 2;

/// For `move_rows`, in place of a list.
const IN_ORDER: Option<&Buffer> = None;

/// Whether [`sort`] can sort the chunk by the columns at these positions.
pub fn can_sort(job: &Job, chunk: &Chunk, keys: &[(usize, SortOptions)]) -> bool {
    let Chunk { rows, columns } = chunk;
    !radix::are_few(job, *rows)
        && columns.len() <= MOST_COLUMNS
        && columns.iter().all(|column| column.validity.is_none() && column.width <= 8)
        && columns.iter().map(|column| column.width).sum::<usize>() <= WHOLE_ROW_BYTES
        && keys.iter().all(|&(key, _)| number_bits(&columns[key]).is_some())
}

/// Joins several chunks by making the first pass of their [`sort`], which saves copying them.
/// `None` unless all their columns are numbers that keep their widths, and the last key is too
/// narrow to have bytes ignored.
pub fn first_pass(
    job: &Job,
    chunks: &[Chunk],
    keys: &[(usize, SortOptions)],
) -> Result<Option<Chunk>> {
    let ([first, _, ..], Some(&last_key)) = (chunks, keys.last()) else { return Ok(None) };
    let outline = |(position, column): (usize, &Column)| {
        let mut parts = chunks.iter().map(|chunk| &chunk.columns[position]);
        let domain = parts.clone().try_fold(column.domain.clone(), |all, part| {
            match (all, &part.domain) {
                (Domain::Integer(all), Domain::Integer(own)) => {
                    Some(Domain::Integer(all.union(*own)))
                }
                (Domain::Float, _) => Some(Domain::Float),
                _ => None,
            }
        })?;
        let width = domain.width(&column.data_type);
        let is_alike = parts.all(|part| part.width == width && part.validity.is_none());
        is_alike.then(|| Column { domain, ..column.clone() })
    };
    let Some(columns) = first.columns.iter().enumerate().map(outline).collect() else {
        return Ok(None);
    };
    let rows = check_rows(chunks.iter().map(|chunk| chunk.rows as u64).sum())?;
    let joined = Chunk { rows, columns };
    let key = Key::new(job, &joined, last_key);
    if !can_sort(job, &joined, keys) || key.bytes > NARROW_BYTES {
        return Ok(None);
    }
    let shifted = |chunk: &Chunk| {
        let mut part = Part::of(chunk);
        for (payload, own, all) in izip!(&mut part.columns, &chunk.columns, &joined.columns) {
            payload.shift = own.domain.base().wrapping_sub(all.domain.base()) as u64;
        }
        part
    };
    let parts = Vec::from_iter(chunks.iter().map(shifted));
    let sorted = key.digit(0).sort(job, &parts, joined.columns.len())?;
    Ok(Some(with_values(joined, sorted)))
}

/// `passes_made` is 1 after [`first_pass`].
pub fn sort(
    job: &Job,
    mut chunk: Chunk,
    keys: &[(usize, SortOptions)],
    mut passes_made: usize,
) -> Result<Chunk> {
    job.note_strategy(match passes_made {
        0 => "radix sort of whole rows",
        _ => "radix sort of whole rows from several chunks",
    });
    for &key in keys.iter().rev() {
        let key = Key::new(job, &chunk, key);
        let ignored = key.bytes_to_ignore(&chunk)?;
        chunk = key.sort_by(chunk, ignored + std::mem::take(&mut passes_made)..key.bytes)?;
        if ignored > 0 {
            job.note_strategy("radix sort of whole rows by leading bytes");
            chunk = key.rank_ties(chunk, ignored)?;
        }
    }
    Ok(chunk)
}

/// The column at `position`, of whose values `bytes` are in use.
struct Key<'a> {
    job: &'a Job,
    position: usize,
    bytes: usize,
    is_float: bool,
    descending: bool,
}

impl<'a> Key<'a> {
    fn new(job: &'a Job, chunk: &Chunk, (position, options): (usize, SortOptions)) -> Self {
        let column = &chunk.columns[position];
        let bytes = number_bits(column).unwrap_or(0).div_ceil(8);
        let is_float = matches!(column.domain, Domain::Float);
        Self { job, position, bytes, is_float, descending: options.descending }
    }

    fn digit(&self, byte: usize) -> Digit {
        Digit { column: self.position, byte, is_float: self.is_float, descending: self.descending }
    }

    /// How many of the least significant bytes leave few rows tied without them.
    fn bytes_to_ignore(&self, chunk: &Chunk) -> Result<usize> {
        if self.bytes <= NARROW_BYTES {
            return Ok(0);
        }
        let picks = (0..chunk.rows.isqrt()).map(|pick| FixedState::default().hash_one(pick));
        let rows = picks.map(|pick| (pick % chunk.rows as u64) as u32).sorted_unstable().dedup();
        let rows = Vec::from_iter(rows);
        let sample =
            self.take(&chunk.columns[self.position], &self.job.upload(&rows)?, rows.len())?;
        let mut sample: Vec<u64> = self.job.download(&sample.values, rows.len())?;
        sample.sort_unstable();
        // It makes about as many ordered pairs as there are rows. So those that tie estimate how many
        // others a row ties with.
        let tied_rows = |ignored: usize| {
            let runs = sample.chunk_by(|a, b| (a ^ b) >> (8 * ignored) == 0);
            runs.map(|run| run.len() * (run.len() - 1)).sum::<usize>()
        };
        let mut choices = (FEWEST_IGNORED_BYTES..self.bytes).rev();
        Ok(choices.find(|&ignored| tied_rows(ignored) <= TIED_ROWS).unwrap_or(0))
    }

    fn sort_by(&self, mut chunk: Chunk, bytes: Range<usize>) -> Result<Chunk> {
        for byte in bytes {
            let sorted =
                self.digit(byte).sort(self.job, &[Part::of(&chunk)], chunk.columns.len())?;
            chunk = with_values(chunk, sorted);
        }
        Ok(chunk)
    }

    /// Finishes the sort of rows that are in order but for the `ignored` bytes.
    fn rank_ties(&self, chunk: Chunk, ignored: usize) -> Result<Chunk> {
        let (job, rows) = (self.job, chunk.rows);
        let (still_tied, any_still_tied) = (job.filled(rows, 1, 0)?, job.flags()?);
        let ranked = {
            let part = Part::of(&chunk);
            let ranked = part.allocate(job, rows, part.columns.len())?;
            let Self { position, is_float, descending, .. } = *self;
            let key =
                args![&chunk.columns[position].values, is_float, descending, rows, 8 * ignored];
            let args =
                [&key[..], args![&still_tied, &any_still_tied], &part.payload(&ranked)].concat();
            self.kernels()?.for_rows("rank_ties", rows, &args)?;
            ranked
        };
        let chunk = with_values(chunk, ranked);
        if job.read_flags::<u32>(&any_still_tied)? != 0 {
            let (listed, count) = flagged_rows(job, &still_tied, rows, None, 0)?;
            self.sort_among_themselves(&chunk, &listed, count)?;
        }
        Ok(chunk)
    }

    /// Sorts the `listed` rows into the places that they have. Nothing else may be using the chunk's values.
    fn sort_among_themselves(&self, chunk: &Chunk, listed: &Buffer, count: usize) -> Result<()> {
        let take = |column| self.take(column, listed, count);
        let taken = Chunk::new(count, chunk.columns.iter().map(take).collect::<Result<_>>()?)?;
        for (from, to) in self.sort_by(taken, 0..self.bytes)?.columns.iter().zip(&chunk.columns) {
            let args = args![from.width, &from.values, IN_ORDER, &to.values, listed];
            self.kernels()?.for_rows("move_rows", count, args)?;
        }
        Ok(())
    }

    /// The column's values at the `listed` rows.
    fn take(&self, column: &Column, listed: &Buffer, count: usize) -> Result<Column> {
        let values = self.job.allocate(count, column.width)?;
        let args = args![column.width, &column.values, listed, &values, IN_ORDER];
        self.kernels()?.for_rows("move_rows", count, args)?;
        Ok(Column { len: count, values, ..column.clone() })
    }

    fn kernels(&self) -> Result<Kernels<'_>> {
        self.job.kernels(TIES_PROGRAM)
    }
}

fn with_values(mut chunk: Chunk, values: Vec<Buffer>) -> Chunk {
    for (column, values) in chunk.columns.iter_mut().zip(values) {
        (column.len, column.values) = (chunk.rows, values);
    }
    chunk
}
