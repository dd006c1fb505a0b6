//! Stable sorts of packed keys.

use super::keys::PackedKeys;
use super::sort_kernels;
use crate::device::{Buffer, args};
use crate::select::start_prefix_sum;
use crate::tuning::RANK_SORT_ROWS;
use crate::{Job, Result};

/// As in `radix.cl`.
const DIGIT_BITS: usize = 8;
const SORT_ITEMS: usize = 8;

/// The rows in sorted order, each given as its entry in `labels`, or as its own number.
pub fn sort(job: &Job, keys: &PackedKeys, labels: Option<&Buffer>) -> Result<Buffer> {
    let (kernels, rows) = (sort_kernels(job)?, keys.rows);
    let mut order = job.allocate(rows, 4)?;
    if rows <= RANK_SORT_ROWS {
        kernels.for_tiles(
            "rank_sort",
            rows,
            args![&keys.words, rows, keys.word_count(), labels, &order],
        )?;
        return Ok(order);
    }

    kernels.for_rows("number_rows", rows, args![&order])?;
    let tiles = rows.div_ceil(SORT_ITEMS * job.device().info().group_size);
    let counts = job.allocate(tiles << DIGIT_BITS, 4)?;
    let (mut spare_order, mut spare_words) = (job.allocate(rows, 4)?, job.allocate(rows, 8)?);
    // From the least significant digit up, skipping the unused bits that end the last word.
    for word in (0..keys.word_count()).rev() {
        let mut words = keys.take_words(job, word..word + 1, &order, rows)?;
        let unused = (64 * (word + 1)).saturating_sub(keys.bits);
        for shift in (unused..64).step_by(DIGIT_BITS) {
            kernels.for_tiles("count_digits", tiles, args![&words, rows, shift, &counts])?;
            start_prefix_sum(job, &counts, tiles << DIGIT_BITS)?;
            let args = args![&words, &order, rows, shift, &counts, &spare_words, &spare_order];
            kernels.for_tiles("scatter_by_digit", tiles, args)?;
            std::mem::swap(&mut words, &mut spare_words);
            std::mem::swap(&mut order, &mut spare_order);
        }
    }
    if let Some(labels) = labels {
        kernels.for_rows("relabel_rows", rows, args![&order, labels])?;
    }
    Ok(order)
}
