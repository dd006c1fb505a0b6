//! A stable sort of packed keys, which gives the order of their rows.

use arrow::datatypes::DataType;

use super::keys::PackedKeys;
use super::pass::{Digit, Part, Payload};
use super::sort_kernels;
use crate::device::{Buffer, args};
use crate::tuning::RANK_SORT_ROWS;
use crate::{Column, Job, Result};

/// Whether so many rows are sorted by ranking each among all.
pub fn are_few(job: &Job, rows: usize) -> bool {
    rows <= RANK_SORT_ROWS * (job.device().info().compute_units / 2).isqrt().max(1)
}

/// The rows in sorted order, each given as its entry in `labels`, or as its own number.
pub fn sort(job: &Job, keys: &PackedKeys, labels: Option<&Buffer>) -> Result<Buffer> {
    let (kernels, rows) = (sort_kernels(job)?, keys.rows);
    if are_few(job, rows) {
        let order = job.allocate(rows, 4)?;
        let args = args![&keys.words, rows, keys.word_count(), labels, &order];
        kernels.for_tiles("rank_sort", rows, args)?;
        return Ok(order);
    }

    let mut order = None;
    // From the least significant digit up, skipping the unused bits that end the last word.
    for word in (0..keys.word_count()).rev() {
        let unused = (64 * (word + 1)).saturating_sub(keys.bits);
        for lowest in (unused..64).step_by(32) {
            let (mut halves, first) = (job.allocate(rows, 4)?, (word * rows) as u64);
            let args = args![&keys.words, first, lowest, order.as_ref(), &halves];
            kernels.for_rows("take_half", rows, args)?;
            let bytes = (64 - lowest).min(32).div_ceil(8);
            for byte in 0..bytes {
                let columns = [order, Some(halves.clone())];
                let columns = columns.map(|values| Payload { values, width: 4, shift: 0 }).into();
                let digit = Digit { column: 1, byte, is_float: false, descending: false };
                let moved = if byte + 1 < bytes { 2 } else { 1 };
                let mut sorted = digit.sort(job, &[Part { rows, columns }], moved)?.into_iter();
                order = sorted.next();
                halves = sorted.next().unwrap_or(halves);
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
