//! Stable sorts of packed keys.

use arrow::datatypes::DataType;

use super::keys::PackedKeys;
use super::sort_kernels;
use crate::device::{Buffer, args};
use crate::select::start_prefix_sum;
use crate::tuning::RANK_SORT_ROWS;
use crate::{Column, Job, Result};

/// As in `radix.cl`.
const DIGIT_BITS: usize = 8;
const SORT_ITEMS: usize = 16;

/// The rows in sorted order, each given as its entry in `labels`, or as its own number.
pub fn sort(job: &Job, keys: &PackedKeys, labels: Option<&Buffer>) -> Result<Buffer> {
    let (kernels, rows) = (sort_kernels(job)?, keys.rows);
    if rows <= RANK_SORT_ROWS {
        let order = job.allocate(rows, 4)?;
        let args = args![&keys.words, rows, keys.word_count(), labels, &order];
        kernels.for_tiles("rank_sort", rows, args)?;
        return Ok(order);
    }

    let tiles = rows.div_ceil(SORT_ITEMS * job.device().info().group_size);
    let (counts, mut order) = (job.allocate(tiles << DIGIT_BITS, 4)?, None);
    // From the least significant digit up, skipping the unused bits that end the last word.
    for word in (0..keys.word_count()).rev() {
        let unused = (64 * (word + 1)).saturating_sub(keys.bits);
        for lowest in (unused..64).step_by(32) {
            let (mut halves, first) = (job.allocate(rows, 4)?, (word * rows) as u64);
            let args = args![&keys.words, first, lowest, order.as_ref(), &halves];
            kernels.for_rows("take_half", rows, args)?;
            let bits = (64 - lowest).min(32);
            for shift in (0..bits).step_by(DIGIT_BITS) {
                kernels.for_tiles("count_digits", tiles, args![&halves, rows, shift, &counts])?;
                start_prefix_sum(job, &counts, tiles << DIGIT_BITS)?;
                let has_more = shift + DIGIT_BITS < bits;
                let sorted = has_more.then(|| job.allocate(rows, 4)).transpose()?;
                let next = job.allocate(rows, 4)?;
                let args =
                    args![&halves, order.as_ref(), rows, shift, &counts, sorted.as_ref(), &next];
                kernels.for_tiles("scatter_by_digit", tiles, args)?;
                (halves, order) = (sorted.unwrap_or(halves), Some(next));
            }
        }
    }
    let order = match order {
        Some(order) => order,
        // No bit tells the keys apart.
        None => Column::sequence(job, &DataType::UInt32, 0, rows)?.values,
    };
    if let Some(labels) = labels {
        kernels.for_rows("relabel_rows", rows, args![&order, labels])?;
    }
    Ok(order)
}
