//! Uploads a column that the host's threads compute block by block.

use std::ops;

use arrow::array::ArrayRef;
use arrow::datatypes::DataType;
use itertools::Itertools;
use parking_lot::Mutex;
use rayon::prelude::*;

use super::encode::{Validity, upload_validity};
use super::numbers::Writer;
use super::types::is_supported;
use super::{Column, Encoder, Range};
use crate::tuning::{HOST_BATCH_ROWS, HOST_BLOCK_ROWS, THREADS_TO_SPARE_ONE};
use crate::{Job, Result};

impl Column {
    /// A column of `len` rows. `compute` is called once for each block of them, and gives its values.
    ///
    /// Values of a fixed width are uploaded at once, while a core's cache still has them and the other
    /// threads compute. They keep their type's width, since their range is known only at the end.
    pub(crate) fn computed(
        job: &Job,
        data_type: &DataType,
        len: usize,
        compute: impl Fn(ops::Range<usize>) -> Result<Vec<ArrayRef>> + Sync,
    ) -> Result<Self> {
        let Some(width) = data_type.primitive_width().filter(|_| is_supported(data_type)) else {
            let arrays = each_block(job, len, compute)?.concat();
            return Encoder::of_any(data_type)?.encode(job, &arrays);
        };
        let (values, writer) = (job.allocate_for_upload(len * width)?, Writer::of(data_type)?);
        let ranges = Mutex::new(Vec::new());
        let validity = each_block(job, len, |rows| {
            let arrays = compute(rows.clone())?;
            job.upload_into(&values, rows.start * width..rows.end * width, |bytes| {
                let range = writer.write(&arrays, width, bytes);
                ranges.lock().extend(range);
            })?;
            Ok(arrays.iter().map(Validity::of).collect_vec())
        })?;
        let validity = upload_validity(job, &validity.concat())?;
        let range = ranges.into_inner().into_iter().reduce(Range::union);
        let domain = writer.finish(job, &values, width, validity.as_ref(), range)?;
        Ok(Self { data_type: data_type.clone(), len, domain, values, width, validity })
    }
}

fn each_block<T: Send>(
    job: &Job,
    len: usize,
    work: impl Fn(ops::Range<usize>) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    let threads = job.threads() - usize::from(job.threads() >= THREADS_TO_SPARE_ONE);
    let block = len.div_ceil(threads).clamp(HOST_BATCH_ROWS, HOST_BLOCK_ROWS);
    let starts = Mutex::new((0..len).step_by(block));
    let take_blocks = |_| {
        let starts = std::iter::from_fn(|| starts.lock().next());
        starts.map(|start| Ok((start, work(start..len.min(start + block))?)))
    };
    let each_thread = (0..threads).into_par_iter().with_max_len(1).flat_map_iter(take_blocks);
    let blocks: Vec<_> = job.on_its_threads(|| each_thread.collect::<Result<_>>())?;
    Ok(blocks.into_iter().sorted_by_key(|(start, _)| *start).map(|(_, done)| done).collect())
}
