//! One pass of a radix sort: it puts some columns in the order of one byte of a key.

use crate::device::{Arg, Buffer, FixedProgram, SourceFile, args, source_file};
use crate::prefix_sum::{GROUP_SUM_CL, start_prefix_sum};
use crate::tuning::{GROUPS_PER_UNIT, MOST_BLOCK_TILES};
use crate::{Chunk, Column, Job, Result};

/// As in `radix.cl`.
const DIGITS: usize = 256;
const SORT_ITEMS: usize = 16;

pub const RADIX_PROGRAM: FixedProgram = &[GROUP_SUM_CL, PAYLOAD_CL, source_file!("radix.cl")];

pub const TIES_PROGRAM: FixedProgram = &[PAYLOAD_CL, source_file!("ties.cl")];

const PAYLOAD_CL: &SourceFile = source_file!("payload.cl");

/// As in `payload.cl`.
pub const MOST_COLUMNS: usize = 4;

/// Values of 1, 2, 4 or 8 bytes. Without a buffer, they are the rows' numbers.
pub struct Payload {
    pub values: Option<Buffer>,
    pub width: usize,
    /// Added to each as it moves.
    pub shift: u64,
}

/// Rows of up to [`MOST_COLUMNS`].
pub struct Part {
    pub rows: usize,
    pub columns: Vec<Payload>,
}

impl Part {
    pub fn of(chunk: &Chunk) -> Self {
        let payload = |Column { values, width, .. }: &Column| Payload {
            values: Some(values.clone()),
            width: *width,
            shift: 0,
        };
        Self { rows: chunk.rows, columns: chunk.columns.iter().map(payload).collect() }
    }

    /// Buffers for `rows` rows of its first `columns`.
    pub fn allocate(&self, job: &Job, rows: usize, columns: usize) -> Result<Vec<Buffer>> {
        self.columns[..columns].iter().map(|column| job.allocate(rows, column.width)).collect()
    }

    /// The `PAYLOAD` of a kernel that moves its first columns to these buffers.
    pub fn payload(&self, to: &[Buffer]) -> Vec<Arg> {
        let mut args = vec![to.len().into()];
        for number in 0..MOST_COLUMNS {
            let none = Payload { values: None, width: 0, shift: 0 };
            let Payload { values, width, shift } = self.columns.get(number).unwrap_or(&none);
            args.extend_from_slice(args![values.as_ref(), to.get(number), *width, *shift]);
        }
        args
    }
}

/// One byte of each value of a column, counted from the least significant. If the column has a
/// shift it must be byte 0, since no carry is worked out.
pub struct Digit {
    pub column: usize,
    pub byte: usize,
    pub is_float: bool,
    pub descending: bool,
}

impl Digit {
    /// The first `columns` of all the `parts`, in this digit's order. Equal digits keep theirs.
    pub fn sort(&self, job: &Job, parts: &[Part], columns: usize) -> Result<Vec<Buffer>> {
        let kernels = job.kernels(RADIX_PROGRAM)?;
        let info = job.device().info();
        let tiles = |part: &Part| part.rows.div_ceil(SORT_ITEMS * info.group_size);
        let all_tiles: usize = parts.iter().map(tiles).sum();
        let block_tiles =
            (all_tiles / (info.compute_units * GROUPS_PER_UNIT)).clamp(1, MOST_BLOCK_TILES);
        let blocks = |part: &Part| tiles(part).div_ceil(block_tiles);
        let all_blocks = parts.iter().map(blocks).sum::<usize>();

        let totals = job.allocate(all_blocks * DIGITS, 4)?;
        let (mut counted, mut first_block) = (Vec::new(), 0);
        for part in parts {
            let Payload { values, width, shift } = &part.columns[self.column];
            let (addend, flip) = (*shift as usize % DIGITS, usize::from(self.descending) * 0xFF);
            let digit = args![values.as_ref(), *width, self.byte, addend, self.is_float, flip];
            let earlier = job.allocate(tiles(part) * DIGITS, 4)?;
            let place = args![part.rows, block_tiles, first_block, all_blocks, &totals, &earlier];
            let args = [&digit[..], place].concat();
            kernels.for_tiles("count_digits", blocks(part), &args)?;
            counted.push(args);
            first_block += blocks(part);
        }
        start_prefix_sum(job, &totals, all_blocks * DIGITS)?;

        let sorted = parts[0].allocate(job, parts.iter().map(|part| part.rows).sum(), columns)?;
        for (part, counted) in parts.iter().zip(counted) {
            let args = [counted, part.payload(&sorted)].concat();
            kernels.for_tiles("scatter_by_digit", tiles(part), &args)?;
        }
        Ok(sorted)
    }
}
