//! Radix selection: narrows the rows down to a few that include those at some places in the order,
//! without sorting.

use std::ops::Range;

use arrow::compute::SortOptions;

use super::keys::{LongStrings, PackedKeys, bits_to_hold, number_bits};
use super::sort_kernels;
use crate::column::Domain;
use crate::device::{Arg, Buffer, args};
use crate::error::invalid;
use crate::prefix_sum::flagged_rows;
use crate::stage::Stage;
use crate::tuning::{PREFIX_SELECTIONS, RANK_SORT_ROWS};
use crate::{Chunk, Column, Job, Result};

/// As in `top_k.cl`.
const BUCKET_BITS: usize = 11;
const REJECTED: usize = 0;
const CHOSEN: usize = 1;

/// The rows that are wanted, and as few others as are not worth telling apart.
pub struct Candidates {
    /// Their numbers, ascending, unless they are all the rows.
    pub rows: Option<Buffer>,
    /// Their exact keys.
    pub keys: PackedKeys,
    /// The places of the wanted rows, once these are sorted.
    pub wanted: Range<usize>,
}

impl Candidates {
    /// Those for the places `wanted`, of which there is at least one, in the order of `rows` rows.
    ///
    /// Long strings are first selected by their first bytes. What is left shares more of a prefix,
    /// so doing that again looks at later bytes.
    pub fn select(
        job: &Job,
        keys: &[(&Column, SortOptions)],
        rows: usize,
        mut wanted: Range<usize>,
    ) -> Result<Self> {
        let all = Chunk::new(rows, keys.iter().map(|&(column, _)| column.clone()).collect())?;
        let (mut left, mut numbers, mut cuts) = (all.clone(), None, PREFIX_SELECTIONS);
        let reading = |numbers: &Option<Buffer>, rows| {
            let (names, selection) = (all.new_names()?, numbers.clone());
            Stage { rows, selection, ..Stage::over(&names, all.clone()) }.materialize(job, &names)
        };
        if let Some(&leading) =
            keys.first().filter(|_| rows > RANK_SORT_ROWS && wanted.len() < rows / 2)
            && let Some((kept, count)) = narrow_unpacked(job, leading, &mut wanted)?
        {
            numbers = Some(kept);
            left = reading(&numbers, count)?;
        }
        loop {
            let narrows = left.rows > RANK_SORT_ROWS && wanted.len() < left.rows / 2;
            let long = if narrows && cuts > 0 { LongStrings::Cut } else { LongStrings::Ranked };
            let own = Vec::from_iter(left.columns.iter().zip(keys.iter().map(|key| key.1)));
            let packed = PackedKeys::new(job, &own, left.rows, long)?;
            if !narrows {
                return Ok(Self { rows: numbers, keys: packed, wanted });
            }

            let (kept, count) = narrow(job, &packed, &mut wanted)?;
            let exact = packed.is_exact.then(|| packed.take(job, &kept, count)).transpose()?;
            drop(packed);
            if let Some(numbers) = &numbers {
                sort_kernels(job)?.for_rows("relabel_rows", count, args![&kept, numbers])?;
            }
            numbers = Some(kept);
            if let Some(keys) = exact {
                return Ok(Self { rows: numbers, keys, wanted });
            }
            cuts = if count < left.rows { cuts - 1 } else { 0 };
            left = reading(&numbers, count)?;
        }
    }
}

/// The rows that are left once most of those before and after `wanted` are dropped, and how many
/// they are. `wanted` becomes the same rows' places among them.
fn narrow(job: &Job, keys: &PackedKeys, wanted: &mut Range<usize>) -> Result<(Buffer, usize)> {
    let (kernels, rows) = (sort_kernels(job)?, keys.rows);
    let states = job.filled(rows, 1, 0)?;
    // Both ends together leave few enough extra rows for the sort of few rows.
    let spare = RANK_SORT_ROWS / if wanted.start == 0 { 2 } else { 4 };
    let search = Search { job, keys, states: &states, spare };

    kernels.for_rows("make_undecided", rows, args![&states, REJECTED])?;
    let left = search.close_in(wanted.end - 1, rows, Keep::Earlier)?.end;
    if wanted.start > spare {
        kernels.for_rows("make_undecided", rows, args![&states, CHOSEN])?;
        let dropped = search.close_in(wanted.start, left, Keep::Later)?.start;
        *wanted = wanted.start - dropped..wanted.end - dropped;
    }
    flagged_rows(job, &states, rows, None, 0)
}

/// As [`narrow`], by just the top digit of a key that is a number, if that drops most of the rows.
fn narrow_unpacked(
    job: &Job,
    (column, options): (&Column, SortOptions),
    wanted: &mut Range<usize>,
) -> Result<Option<(Buffer, usize)>> {
    let Some(bits @ 1..=64) = number_bits(column) else { return Ok(None) };
    let Column { values, width, domain, validity, len, .. } = column;
    let (kernels, is_float) = (sort_kernels(job)?, matches!(domain, Domain::Float));
    let SortOptions { nulls_first, descending } = options;
    let key = args![values, *width, is_float, validity.as_ref(), nulls_first, descending, bits];
    let buckets = Buckets::count(job, "count_leading", *len, key, 0)?;
    let ((first, from), (last, to)) = (buckets.find(wanted.start)?, buckets.find(wanted.end - 1)?);
    if to.end - from.start > len / 2 {
        return Ok(None);
    }
    let states = job.filled(*len, 1, 0)?;
    kernels.for_rows("choose_leading", *len, &[&key[..], args![first, last, &states]].concat())?;
    *wanted = wanted.start - from.start..wanted.end - from.start;
    flagged_rows(job, &states, *len, None, 0).map(Some)
}

/// The places that each bucket's rows have in the order.
struct Buckets(Vec<Range<usize>>);

impl Buckets {
    /// From a kernel that takes `digit` and then a histogram. The first bucket's places begin at `start`.
    fn count(
        job: &Job,
        kernel: &'static str,
        rows: usize,
        digit: &[Arg],
        start: usize,
    ) -> Result<Self> {
        let histogram = job.filled(1 << BUCKET_BITS, 4, 0)?;
        sort_kernels(job)?.for_rows(kernel, rows, &[digit, args![&histogram]].concat())?;
        let sizes = job.download::<u32>(&histogram, 1 << BUCKET_BITS)?;
        let places = sizes.into_iter().scan(start, |end, size| {
            *end += size as usize;
            Some(*end - size as usize..*end)
        });
        Ok(Self(places.collect()))
    }

    /// The bucket that has `place`, and all of its places.
    fn find(&self, place: usize) -> Result<(usize, Range<usize>)> {
        let found = self.0.iter().cloned().enumerate().find(|(_, places)| places.contains(&place));
        found.ok_or_else(|| invalid!("a selection has lost rows"))
    }
}

/// Which side of a row stays a candidate.
#[derive(Clone, Copy, PartialEq)]
enum Keep {
    Earlier,
    Later,
}

struct Search<'a> {
    job: &'a Job,
    keys: &'a PackedKeys,
    states: &'a Buffer,
    /// This many rows may stay on the wrong side.
    spare: usize,
}

impl Search<'_> {
    /// Decides the `undecided` rows by their side of the one at `place` among them, a digit at a
    /// time. Returns the places of those that are still undecided.
    fn close_in(&self, place: usize, undecided: usize, keep: Keep) -> Result<Range<usize>> {
        let Self { job, keys, states, spare } = *self;
        let (kernels, mut open) = (sort_kernels(job)?, 0..undecided);
        let of_keys = (0..keys.bits).step_by(BUCKET_BITS).map(|at| (Some(&keys.words), at));
        // Equal keys keep their order, so the digits of a row's number rank_ties any number of ties.
        let number_bits = if keys.is_exact { bits_to_hold(keys.rows - 1) } else { 0 };
        let of_numbers = (0..number_bits).step_by(BUCKET_BITS).rev().map(|at| (None, at));
        for (words, position) in of_keys.chain(of_numbers) {
            let extra = if keep == Keep::Earlier { open.end - place } else { place - open.start };
            if extra <= spare {
                break;
            }
            let digit = args![words, keys.rows, keys.word_count(), position, states];
            let buckets = Buckets::count(job, "count_buckets", keys.rows, digit, open.start)?;
            let (pivot, places) = buckets.find(place)?;
            if places != open {
                let args = [&digit[..], args![pivot, keep == Keep::Earlier]].concat();
                kernels.for_rows("decide_by_bucket", keys.rows, &args)?;
            }
            open = places;
        }
        Ok(open)
    }
}
