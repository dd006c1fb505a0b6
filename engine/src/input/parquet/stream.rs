//! A scan that is decoded on the device as it passes through.
//!
//! Three things go on at once: pages are read and uploaded, earlier ones are decoded, and the
//! caller's kernels run on the chunk before.

use crate::input::stream::CHUNKS_AT_ONCE;
use lanesql_gpu_ops::{Chunk, Chunks, Job, Result};

use super::decode::is_for_cpu;
use super::prune::prune;
use super::{Decoder, ParquetTable, RowGroup, Wanted};
use crate::error::decline;
use crate::input::ReadContext;
use crate::parts::Part;
use crate::plans::Plan;

/// The first chunk has the rows of this many batches, so that the device soon has work. Each later
/// one is larger by [`GROWTH`], since decoding takes thousands of pages to fill a GPU.
const FIRST_BATCHES: usize = 512;
const GROWTH: usize = 4;

const MOST_DEVICE_BYTES: usize = 2 << 30;
const MOST_HOST_BYTES: usize = 512 << 20;

/// What it takes to bring some columns of some row groups to the device.
#[derive(Debug, Clone, Copy, Default)]
struct Size {
    rows: usize,
    device: usize,
    host: usize,
}

impl Size {
    fn of(group: &RowGroup, parts: &[Part]) -> Result<Self> {
        parts.iter().try_fold(Self { rows: group.rows(), ..Self::default() }, |size, part| {
            let (device, host) = match group.chunk(part) {
                Ok(chunk) if group.is_local() => (chunk.device_bytes(), chunk.host_bytes()),
                Ok(chunk) => (chunk.device_bytes(), chunk.host_bytes() + chunk.range().count()),
                Err(error) if is_for_cpu(&error) => {
                    (group.arrow_bytes(part), group.arrow_bytes(part))
                }
                Err(damage) => return Err(damage),
            };
            Ok(size.plus(Self { rows: 0, device, host }))
        })
    }

    fn plus(self, other: Self) -> Self {
        Self {
            rows: self.rows.saturating_add(other.rows),
            device: self.device.saturating_add(other.device),
            host: self.host.saturating_add(other.host),
        }
    }

    fn is_within(self, limit: Self) -> bool {
        self.rows <= limit.rows && self.device <= limit.device && self.host <= limit.host
    }
}

/// The scan's columns at `positions`. `Error::Unsupported` leaves the scan to DataFusion's reader.
pub fn chunks(
    scan: &Plan,
    context: &ReadContext,
    job: &Job,
    positions: &[usize],
) -> Result<Chunks<'static>> {
    let ReadContext { session, tasks, accounts, host, .. } = context;
    let (table, decoding) = (ParquetTable::of(scan)?, context.decoding());
    decoding.check(f64::MAX)?;
    let all = table.open(job, context)?;
    let row_groups = prune(scan, &all);
    let rows = row_groups.iter().map(RowGroup::rows).fold(0, usize::saturating_add);
    decoding.check(rows as f64)?;
    let parts = Vec::from_iter(positions.iter().map(|&position| table.parts[position].clone()));
    check_any_is_covered(&row_groups, &parts)?;

    let first_rows = session.session_config().batch_size().saturating_mul(FIRST_BATCHES);
    let chunks = divide(&row_groups, &parts, first_rows, job)?;
    let host_bytes = chunks.iter().map(|(_, size)| size.host).max().unwrap_or(0);
    let lease = host
        .lease(host_bytes)
        .ok_or_else(|| decline!("its row groups are too large for the host's memory limit"))?;

    accounts.note_row_groups(&table.name, row_groups.len(), all.len());
    let wanted = chunks.iter().flat_map(|(groups, _)| {
        parts.iter().map(|part| Wanted { part: part.clone(), row_groups: groups.clone() })
    });
    let decoder = Decoder::new(job, context, &table.name);
    let (mut columns, width) = (decoder.columns(wanted.collect(), rows), parts.len());
    Ok(Box::new(tasks.ahead(chunks.into_iter().map(move |(_, size)| {
        let _held = &lease;
        Chunk::new(size.rows, columns.by_ref().take(width).collect::<Result<_>>()?)
    }))))
}

/// Where the CPU would decode everything, DataFusion's reader does it better.
fn check_any_is_covered(row_groups: &[RowGroup], parts: &[Part]) -> Result<()> {
    let mut outcome = Ok(());
    for chunk in row_groups.iter().flat_map(|group| parts.iter().map(|part| group.chunk(part))) {
        match chunk {
            Err(error) if is_for_cpu(&error) => outcome = outcome.and(Err(error)),
            covered_or_damaged => return covered_or_damaged.map(drop),
        }
    }
    outcome
}

/// The row groups of each chunk.
fn divide(
    row_groups: &[RowGroup],
    parts: &[Part],
    mut rows: usize,
    job: &Job,
) -> Result<Vec<(Vec<RowGroup>, Size)>> {
    let sizes: Vec<_> =
        row_groups.iter().map(|group| Size::of(group, parts)).collect::<Result<_>>()?;
    let wanted =
        sizes.iter().copied().fold(Size::default(), Size::plus).device.min(MOST_DEVICE_BYTES);
    let limit = Size {
        rows: job.device().rows_per_chunk(),
        device: job.quota(CHUNKS_AT_ONCE * wanted) / CHUNKS_AT_ONCE,
        host: MOST_HOST_BYTES,
    };
    let mut chunks = Vec::<(Vec<_>, Size)>::new();
    for (group, own) in row_groups.iter().zip(sizes) {
        if !own.is_within(limit) {
            return Err(decline!("a row group is too large to decode at once"));
        }
        match chunks.last_mut() {
            Some((groups, size)) if size.rows < rows && size.plus(own).is_within(limit) => {
                groups.push(group.clone());
                *size = size.plus(own);
            }
            last => {
                rows = if last.is_some() { rows.saturating_mul(GROWTH) } else { rows };
                chunks.push((vec![group.clone()], own));
            }
        }
    }
    Ok(chunks)
}
