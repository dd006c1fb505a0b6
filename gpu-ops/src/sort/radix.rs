//! Stable sorts: of packed keys into an order, and of narrow rows themselves.

use arrow::compute::SortOptions;
use arrow::datatypes::DataType;

use super::keys::{PackedKeys, number_bits};
use super::pass::{Cargo, Digit, MOST_COLUMNS};
use super::sort_kernels;
use crate::column::Domain;
use crate::device::{Buffer, args};
use crate::tuning::{CARRIED_BYTES, RANK_SORT_ROWS};
use crate::{Chunk, Column, Job, Result};

/// The rows in sorted order, each given as its entry in `labels`, or as its own number.
pub fn sort(job: &Job, keys: &PackedKeys, labels: Option<&Buffer>) -> Result<Buffer> {
    let (kernels, rows) = (sort_kernels(job)?, keys.rows);
    if rows <= RANK_SORT_ROWS {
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
                let columns =
                    [order, Some(halves.clone())].map(|values| Cargo { values, width: 4 });
                let needed = if byte + 1 < bytes { &columns[..] } else { &columns[..1] };
                let digit =
                    Digit { keys: &halves, width: 4, byte, is_float: false, descending: false };
                let mut sorted = digit.sort(job, rows, needed)?.into_iter();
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

/// Whether [`carry`] can sort the chunk by the columns at these positions.
pub fn can_carry(chunk: &Chunk, keys: &[(usize, SortOptions)]) -> bool {
    let Chunk { rows, columns } = chunk;
    *rows > RANK_SORT_ROWS
        && columns.len() <= MOST_COLUMNS
        && columns.iter().all(|column| column.validity.is_none() && column.width <= 8)
        && columns.iter().map(|column| column.width).sum::<usize>() <= CARRIED_BYTES
        && keys.iter().all(|&(key, _)| number_bits(&columns[key]).is_some())
}

/// Sorts narrow rows by moving them in every pass, which costs less than fetching them from all over
/// memory afterwards. Their keys need no packing, since an offset or a code orders as its value does.
pub fn carry(job: &Job, mut chunk: Chunk, keys: &[(usize, SortOptions)]) -> Result<Chunk> {
    for &(position, SortOptions { descending, .. }) in keys.iter().rev() {
        let bits = number_bits(&chunk.columns[position]).unwrap_or(0);
        for byte in 0..bits.div_ceil(8) {
            let Column { values: keys, width, domain, .. } = &chunk.columns[position];
            let is_float = matches!(domain, Domain::Float);
            let cargo = |column: &Column| Cargo {
                values: Some(column.values.clone()),
                width: column.width,
            };
            let columns = Vec::from_iter(chunk.columns.iter().map(cargo));
            let digit = Digit { keys, width: *width, byte, is_float, descending };
            let sorted = digit.sort(job, chunk.rows, &columns)?;
            chunk
                .columns
                .iter_mut()
                .zip(sorted)
                .for_each(|(column, values)| column.values = values);
        }
    }
    Ok(chunk)
}
