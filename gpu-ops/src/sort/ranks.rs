//! Turns strings of any length into small integers that order as they do.
//!
//! The rows start as one run of ties. Each round compares every tied row with a pivot from its run,
//! and sorts the run by the side that a row falls on, how far it agrees with the pivot, and its next
//! few bytes. A shared prefix of any length therefore takes one round, and a row's bytes are read once.
//! Every run is split at its pivot as in a quicksort, so even strings that are all prefixes of each
//! other take only about as many rounds as their number has bits.

use arrow::datatypes::DataType;

use super::keys::{PackedKeys, bits_to_hold};
use super::{radix, sort_kernels};
use crate::column::{Domain, Range};
use crate::device::{Buffer, args};
use crate::prefix_sum::{flagged_rows, prefix_sum};
use crate::{Column, Job, Result};

/// As in `ranks.cl`: seven bytes, and how many of them the string has.
const FOLLOWING_BITS: usize = 59;

/// For each string of `column`, the number of distinct strings before it. The NULLs stay.
pub fn ranked(job: &Job, column: &Column, heap: &Buffer, longest: usize) -> Result<Column> {
    let (kernels, rows) = (sort_kernels(job)?, column.len);
    let (order, ends) = (job.allocate(rows, 4)?, job.allocate(rows, 4)?);
    let (mut tied, mut count) = (job.allocate(rows, 4)?, rows);
    kernels.for_rows("start_ranking", rows, args![rows, &order, &ends, &tied])?;
    let depths = job.filled(rows, 4, 0)?;
    let ranking = Ranking { job, column, heap, longest, order, ends, depths };
    while count > 0 {
        (tied, count) = ranking.split_runs(&tied, count)?;
    }

    let distinct = prefix_sum(job, &ranking.ends, rows)?;
    let values = job.allocate(rows, 4)?;
    kernels.for_rows("hand_out_ranks", rows, args![&ranking.order, &ranking.ends, &values])?;
    let domain = Domain::Integer(Range::new(0, distinct.saturating_sub(1).into()));
    Ok(Column { data_type: DataType::UInt32, domain, values, width: 4, ..column.clone() })
}

struct Ranking<'a> {
    job: &'a Job,
    column: &'a Column,
    heap: &'a Buffer,
    longest: usize,
    /// The rows, sorted as far as they have been told apart.
    order: Buffer,
    /// For each place in that order, whether a run ends there.
    ends: Buffer,
    /// For each row, the bytes that all of its run share.
    depths: Buffer,
}

impl Ranking<'_> {
    /// One round over the `count` places in `tied`. Returns those whose rows may still differ from
    /// a neighbour, and how many they are.
    fn split_runs(&self, tied: &Buffer, count: usize) -> Result<(Buffer, usize)> {
        let Self { job, column, heap, longest, ref order, ref ends, ref depths } = *self;
        let kernels = sort_kernels(job)?;
        let flags = job.filled(count, 1, 0)?;
        kernels.for_rows("flag_run_ends", count, args![tied, ends, &flags])?;
        let (lasts, runs) = flagged_rows(job, &flags, count, None, 0)?;

        let (run_bits, side_bits) = (bits_to_hold(runs - 1), bits_to_hold(2 * longest));
        let keys = PackedKeys::unwritten(job, count, run_bits + side_bits + FOLLOWING_BITS)?;
        let rows = job.allocate(count, 4)?;
        let shared = args![&column.values, column.validity.as_ref(), tied, count, &keys.words];
        let shared = [&shared[..], args![order, depths, &rows]].concat();
        let own = args![heap, &lasts, runs, run_bits, longest, side_bits];
        kernels.for_rows("pack_by_pivot", count, &[&shared[..], own].concat())?;
        drop(lasts);

        let sorted = radix::sort(job, &keys, None)?;
        let own = args![keys.word_count(), &sorted, ends, &flags];
        kernels.for_rows("split_runs", count, &[&shared[..], own].concat())?;
        flagged_rows(job, &flags, count, Some(tied), 0)
    }
}
