//! One pass of a radix sort: it puts some columns in the order of one byte of a key.

use crate::device::{Arg, Buffer, args, source_file};
use crate::select::{SELECT_CL, start_prefix_sum};
use crate::tuning::{GROUPS_PER_UNIT, MOST_BLOCK_TILES};
use crate::{Job, Result};

/// As in `radix.cl`.
const DIGITS: usize = 256;
const SORT_ITEMS: usize = 16;
pub const MOST_COLUMNS: usize = 4;

/// Values of 1, 2, 4 or 8 bytes. Without a buffer, they are the rows' numbers.
#[derive(Clone)]
pub struct Cargo {
    pub values: Option<Buffer>,
    pub width: usize,
}

/// One byte of each of the `keys`, counted from the least significant.
pub struct Digit<'a> {
    pub keys: &'a Buffer,
    pub width: usize,
    pub byte: usize,
    pub is_float: bool,
    pub descending: bool,
}

impl Digit<'_> {
    /// Up to [`MOST_COLUMNS`] of `rows` values each, in this digit's order. Equal digits keep theirs.
    pub fn sort(&self, job: &Job, rows: usize, columns: &[Cargo]) -> Result<Vec<Buffer>> {
        let kernels = job.kernels(&[SELECT_CL, source_file!("radix.cl")], "")?;
        let info = job.device().info();
        let tiles = rows.div_ceil(SORT_ITEMS * info.group_size);
        let block_tiles =
            (tiles / (info.compute_units * GROUPS_PER_UNIT)).clamp(1, MOST_BLOCK_TILES);
        let blocks = tiles.div_ceil(block_tiles);
        let (totals, earlier) =
            (job.allocate(blocks * DIGITS, 4)?, job.allocate(tiles * DIGITS, 4)?);
        let Self { keys, width, byte, is_float, descending } = *self;
        let flip = if descending { DIGITS - 1 } else { 0 };
        let counted =
            args![keys, width, byte, is_float, flip, rows, block_tiles, &totals, &earlier];
        kernels.for_tiles("count_digits", blocks, counted)?;
        start_prefix_sum(job, &totals, blocks * DIGITS)?;

        let sorted = columns.iter().map(|column| job.allocate(rows, column.width));
        let sorted: Vec<_> = sorted.collect::<Result<_>>()?;
        let moves = (0..MOST_COLUMNS).flat_map(|number| -> [Arg; 3] {
            let from = columns.get(number);
            let width = from.map_or(0, |from| from.width);
            [
                from.and_then(|from| from.values.as_ref()).into(),
                sorted.get(number).into(),
                width.into(),
            ]
        });
        let args = counted.iter().cloned().chain([columns.len().into()]).chain(moves);
        kernels.for_tiles("scatter_by_digit", tiles, &Vec::from_iter(args))?;
        Ok(sorted)
    }
}
