//! Radix selection: narrows the rows down to a few that include the first k, without sorting.

use super::keys::PackedKeys;
use super::sort_kernels;
use crate::device::{Buffer, args};
use crate::select::flagged_rows;
use crate::tuning::RANK_SORT_ROWS;
use crate::{Job, Result};

/// As in `top_k.cl`.
const BUCKET_BITS: usize = 11;

/// In row order, the first `k` rows by `keys` and as few others as are not worth telling apart.
pub fn candidates(job: &Job, keys: &PackedKeys, k: usize) -> Result<(Buffer, usize)> {
    let (kernels, rows) = (sort_kernels(job)?, keys.rows);
    let states = job.filled(rows, 1, 0)?;
    kernels.for_rows("start_undecided", rows, args![&states])?;

    let (mut chosen, mut undecided) = (0, rows);
    for position in (0..keys.bits).step_by(BUCKET_BITS) {
        if chosen + undecided <= k + RANK_SORT_ROWS / 2 {
            break;
        }
        let digit = args![&keys.words, rows, keys.word_count(), position, &states];
        let histogram = job.filled(1 << BUCKET_BITS, 4, 0)?;
        kernels.for_rows("count_buckets", rows, &[&digit[..], args![&histogram]].concat())?;
        // The k-th row is in the pivot's bucket: earlier buckets are in, and later ones out.
        let sizes = job.download::<u32>(&histogram, 1 << BUCKET_BITS)?;
        for (pivot, size) in sizes.into_iter().map(|size| size as usize).enumerate() {
            if chosen + size >= k {
                if size < undecided {
                    kernels.for_rows(
                        "decide_by_bucket",
                        rows,
                        &[&digit[..], args![pivot]].concat(),
                    )?;
                }
                undecided = size;
                break;
            }
            chosen += size;
        }
    }
    flagged_rows(job, &states, rows, None, 0)
}
