//! Columns of row groups, on their way to the device.
//!
//! Tasks read and upload pages ahead of the caller, who decodes them. What the kernels do not
//! cover, or have no memory for, is decoded by the `parquet` crate and uploaded as any Arrow is.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::Arc;

use datafusion::common::exec_datafusion_err;
use lanesql_gpu_ops::parquet::{ColumnChunk, Pages};
use lanesql_gpu_ops::{Column, Encoder, Error, Job, Result};

use super::{Accounts, RowGroup};
use crate::chunks::runs;
use crate::error::external;
use crate::input::ReadContext;
use crate::parts::Part;
use crate::route::Decoding;
use crate::runtime::TaskGroup;

/// The most device memory that a set of pages takes while it is decoded. Each set waits for the device
/// several times, so many small ones are slower.
const SET_BYTES: usize = 512 << 20;

/// Sets that are on their way at once. While some wait for their longest pages, others are read.
const SETS_AT_ONCE: usize = 8;

/// Some row groups of a part, which become one column.
pub struct Wanted {
    pub part: Part,
    pub row_groups: Vec<RowGroup>,
}

/// Chunks that are uploaded together.
type Set = Vec<(RowGroup, ColumnChunk)>;

#[derive(Clone)]
pub struct Decoder {
    job: Job,
    tasks: TaskGroup,
    threads: usize,
    decoding: Decoding,
    table: String,
    accounts: Accounts,
}

impl Decoder {
    pub fn new(job: &Job, context: &ReadContext, table: &str) -> Self {
        let ReadContext { session, tasks, accounts, .. } = context;
        Self {
            job: job.clone(),
            tasks: tasks.clone(),
            threads: session.session_config().target_partitions().min(job.threads()),
            decoding: context.decoding(),
            table: table.to_owned(),
            accounts: accounts.clone(),
        }
    }

    /// The columns in the order in which they are wanted, of a scan of `rows` rows in all.
    pub fn columns(
        self,
        wanted: Vec<Wanted>,
        rows: usize,
    ) -> impl Iterator<Item = Result<Column>> + Send {
        let (mut sets, mut counts) = (Vec::new(), Vec::new());
        for wanted in &wanted {
            let own = self.decoding.check(rows as f64).and_then(|()| self.sets(wanted));
            counts.push(own.map(|own| {
                let count = own.len();
                sets.extend(own);
                count
            }));
        }
        let (uploader, width) = (self.clone(), self.at_once(&sets));
        let mut uploads = self.tasks.side_by_side(sets, width, move |set| uploader.upload(set));
        let mut encoders = HashMap::new();
        wanted.into_iter().zip(counts).map(move |(wanted, count)| {
            let encoder = match encoders.entry(wanted.part.field.clone()) {
                Entry::Occupied(entry) => entry.into_mut(),
                Entry::Vacant(entry) => entry.insert(wanted.part.encoder()?),
            };
            let decoded = count.and_then(|count| {
                let mut own = uploads.by_ref().take(count);
                let decoded = encoder.decode(&self.job, &mut own);
                if decoded.as_ref().is_err_and(is_for_cpu) {
                    own.for_each(drop);
                }
                decoded
            });
            self.accounts.note(&self.table, &wanted.part.field, decoded.as_ref().err());
            let column = match decoded {
                Err(error) if is_for_cpu(&error) => self.on_cpu(&wanted, encoder),
                decoded => decoded,
            };
            // A file that has changed may well look damaged, so this comes first.
            for of_file in wanted.row_groups.chunk_by(|a, b| Arc::ptr_eq(&a.file, &b.file)) {
                of_file[0].file.check_unchanged().map_err(external)?;
            }
            let column = column?;
            match column.may_have_nulls() && !wanted.part.field.is_nullable() {
                true => Err(external(exec_datafusion_err!(
                    "column {} of {} is declared as non-nullable but contains null values",
                    wanted.part.field.name(),
                    self.table
                ))),
                false => Ok(column),
            }
        })
    }

    fn sets(&self, Wanted { part, row_groups }: &Wanted) -> Result<Vec<Set>> {
        let chunks = row_groups.iter().map(|group| Ok((group.clone(), group.chunk(part)?)));
        let chunks: Set = chunks.collect::<Result<_>>()?;
        let sizes = chunks.iter().map(|(_, chunk)| chunk.device_bytes());
        let set_bytes = sizes.clone().fold(0, usize::saturating_add).min(SET_BYTES);
        let sets = runs(sizes, self.job.quota(set_bytes * SETS_AT_ONCE) / SETS_AT_ONCE);
        Ok(sets.into_iter().map(|run| chunks[run].to_vec()).collect())
    }

    /// How many of the sets may be ahead of the one that is decoded.
    fn at_once(&self, sets: &[Set]) -> usize {
        let is_held_on_host =
            |(group, chunk): &(RowGroup, ColumnChunk)| !group.is_local() || chunk.host_bytes() > 0;
        if sets.iter().flatten().any(is_held_on_host) {
            return 1;
        }
        let size = |set: &Set| {
            set.iter().map(|(_, chunk)| chunk.device_bytes()).fold(1, usize::saturating_add)
        };
        let largest = sets.iter().map(size).max().unwrap_or(1);
        let fitting =
            self.job.quota(largest.saturating_mul(sets.len().min(SETS_AT_ONCE) + 1)) / largest;
        fitting.saturating_sub(1).clamp(1, SETS_AT_ONCE)
    }

    fn upload(&self, set: Set) -> Result<Pages> {
        let locations: Vec<_> = match set.iter().map(|(group, _)| group.local_location()).collect()
        {
            Some(locations) => locations,
            None => {
                let fetches = set.iter().map(|(group, chunk)| group.clone().locate(chunk.range()));
                self.tasks.in_parallel(fetches, self.threads)?
            }
        };
        Pages::upload(&self.job, set.into_iter().map(|(_, chunk)| chunk).zip(locations).collect())
    }

    fn on_cpu(&self, Wanted { part, row_groups }: &Wanted, to: &mut Encoder) -> Result<Column> {
        let reads = row_groups.iter().map(|group| group.clone().read(part.clone()));
        to.encode(&self.job, &self.tasks.in_parallel(reads, self.threads)?.concat())
    }
}

/// Whether the CPU's reader may succeed where the device's has failed.
pub fn is_for_cpu(error: &Error) -> bool {
    matches!(error, Error::Unsupported(_)) || error.is_out_of_memory()
}
