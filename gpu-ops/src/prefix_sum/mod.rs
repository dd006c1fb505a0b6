//! Device-wide prefix sums, and the list of the rows that flags keep.

use crate::device::{Buffer, FixedProgram, SourceFile, args, source_file};
use crate::job::Kernels;
use crate::{Job, Result};

pub const GROUP_SUM_CL: &SourceFile = source_file!("group_sum.cl");

pub const PROGRAM: FixedProgram = &[GROUP_SUM_CL, source_file!("select.cl")];

/// As `TILE_ITEMS` in `select.cl`.
const TILE_ITEMS: usize = 16;

/// The tiles of a buffer, after their totals have been scanned.
struct Tiles<'a> {
    kernels: Kernels<'a>,
    count: usize,
    /// A lone tile needs none, and its last kernel finds the total.
    starts: Option<Buffer>,
    total: Buffer,
}

impl<'a> Tiles<'a> {
    fn scan(
        job: &'a Job,
        totalling_kernel: &'static str,
        items: &Buffer,
        len: usize,
    ) -> Result<Self> {
        let kernels = job.kernels(PROGRAM)?;
        let count = len.div_ceil(TILE_ITEMS * job.device().info().group_size);
        let total = job.allocate(1, 8)?;
        if count <= 1 {
            return Ok(Self { kernels, count: 1, starts: None, total });
        }
        let starts = job.allocate(count, 8)?;
        kernels.for_tiles(totalling_kernel, count, args![items, len, &starts])?;
        kernels.for_tiles("scan_totals", 1, args![&starts, count, &total])?;
        Ok(Self { kernels, count, starts: Some(starts), total })
    }
}

/// Replaces each of `len` 32-bit values by the sum of those before it, and returns the sum of all.
pub fn prefix_sum(job: &Job, values: &Buffer, len: usize) -> Result<u64> {
    job.read(&start_prefix_sum(job, values, len)?)
}

/// As [`prefix_sum`], but does not wait: the sum of all is left on the device.
pub fn start_prefix_sum(job: &Job, values: &Buffer, len: usize) -> Result<Buffer> {
    let tiles = Tiles::scan(job, "total_values", values, len)?;
    let args = args![values, len, tiles.starts.as_ref(), &tiles.total];
    tiles.kernels.for_tiles("scan_values", tiles.count, args)?;
    Ok(tiles.total)
}

/// The rows whose byte in `flags` is odd, in order, and how many they are.
///
/// The flags stand for the entries of `selection`, or for plain row numbers, from `skip` on.
pub fn flagged_rows(
    job: &Job,
    flags: &Buffer,
    len: usize,
    selection: Option<&Buffer>,
    skip: usize,
) -> Result<(Buffer, usize)> {
    let Tiles { kernels, count, starts, total } = Tiles::scan(job, "total_flags", flags, len)?;
    let read_total = || job.read::<u64>(&total).map(|total| total as usize);
    let known = starts.is_some().then(read_total).transpose()?;
    let rows = job.allocate(known.unwrap_or(len), 4)?;
    let args = args![flags, len, starts.as_ref(), &total, selection, skip, &rows];
    kernels.for_tiles("list_rows", count, args)?;
    Ok((rows, known.map_or_else(read_total, Ok)?))
}
