//! Gathers a join's built side: into one table if it fits, and otherwise into partitions, each of
//! which is later a table of its own.

use std::sync::Arc;

use super::table::Request;
use crate::error::unsupported;
use crate::index::JoinTable;
use crate::partition::{Partition, Partitions};
use crate::select::materialized;
use crate::stage::{Stages, stages_over};
use crate::table::ChunkList;
use crate::tuning::PARTITION_LEVELS;
use crate::{Expr, Grouping, Job, Result};

/// One side of a join as it is written out: the columns read later, then any keys not among those.
#[derive(Debug, Clone)]
pub struct Layout {
    pub exprs: Vec<Expr>,
    /// The keys' positions.
    pub keys: Vec<usize>,
}

impl Layout {
    pub fn new(mut exprs: Vec<Expr>, keys: &[Expr]) -> Self {
        Self { keys: keys.iter().map(|key| key.place_in(&mut exprs)).collect(), exprs }
    }
}

pub enum Built {
    Whole(Arc<JoinTable>),
    Partitioned(Box<Spilled>),
}

pub struct Spilled {
    /// Charged to the pipeline that was built.
    job: Job,
    request: Request,
    partitions: Partitions,
}

impl Built {
    /// Gathers the rows of `stages`, which must be able to compute the request's layout.
    pub fn new(job: Job, stages: Stages, request: Request) -> Result<Self> {
        let Layout { exprs, keys } = &request.layout;
        let (mut gathered, mut spilled, mut scanned) = (ChunkList::default(), None, 0);
        let counted =
            stages.inspect(|stage| scanned += stage.as_ref().map_or(0, |stage| stage.rows));
        // Tables that are built at once must count each other's rows, or each would plan on the same memory.
        let mut claim = None;
        for chunk in materialized(&job, Box::new(counted), exprs) {
            let chunk = chunk?;
            job.note_rows_out(chunk.rows);
            gathered.push(&job, chunk)?;
            drop(claim);
            if !job.fits_table(gathered.footprint()) {
                let partitions = spilled.get_or_insert_with(|| {
                    Partitions::new(keys, 0).dropping_null_keys(request.drops_null_keys)
                });
                partitions.take_from(&job, &mut gathered)?;
            }
            claim = job.executor().map(|_| job.claim_for_table(gathered.footprint()));
        }
        drop(claim);
        Ok(match spilled {
            Some(mut partitions) => {
                partitions.take_from(&job, &mut gathered)?;
                Self::Partitioned(Box::new(Spilled { job, request, partitions }))
            }
            None => Self::Whole(Arc::new(JoinTable::new(
                &job,
                &request,
                gathered.take(&job)?,
                scanned,
            )?)),
        })
    }
}

impl Spilled {
    /// Partitions the other side too. Gives each table in turn, with the rows that may match it.
    ///
    /// No hash divides the rows of one key. If those are too many for a table, and `in_blocks` says
    /// that the join allows it, they make several tables, and the other side passes each.
    pub fn tables(
        self,
        job: &Job,
        streamed: Stages,
        layout: Layout,
        in_blocks: bool,
    ) -> Result<impl Iterator<Item = Result<(Arc<JoinTable>, Stages<'static>)>> + use<>> {
        let streamed =
            Partitions::of(job, &layout.keys, 0, materialized(job, streamed, &layout.exprs))?;
        let mut pairs = Pairs {
            job: self.job,
            request: self.request,
            streamed: layout,
            in_blocks,
            side_rows: self.partitions.rows(),
            has_null_key: self.partitions.has_null_key(),
            pending: Vec::new(),
        };
        pairs.push(self.partitions, streamed, 1);
        Ok(pairs.fitting()?.into_iter().map(move |(built, streamed)| pairs.table(built, streamed)))
    }
}

/// The pairs of partitions that are still to be joined.
struct Pairs {
    job: Job,
    request: Request,
    streamed: Layout,
    in_blocks: bool,
    side_rows: usize,
    has_null_key: bool,
    /// The built rows, the streamed rows, and the level at which to divide them next.
    pending: Vec<(Partition, Partition, usize)>,
}

impl Pairs {
    fn push(&mut self, built: Partitions, streamed: Partitions, level: usize) {
        let all = built.rows();
        for buckets in built.runs(self.job.spilling_quota()) {
            let (built, streamed) = (built.part(buckets.clone()), streamed.part(buckets));
            // If all the rows fell into one part they have one key, and no other hash will divide them.
            let level = if built.rows() == all { PARTITION_LEVELS } else { level };
            self.pending.push((built, streamed, level));
        }
    }

    /// Divides until every table fits. This comes before the first is joined: once rows have left,
    /// the caller could no longer turn to the CPU if it fails.
    fn fitting(&mut self) -> Result<Vec<(Partition, Partition)>> {
        let (job, mut fitting) = (&self.job.clone(), Vec::new());
        while let Some((built, streamed, level)) = self.pending.pop() {
            if built.footprint() <= job.spilling_quota() {
                fitting.push((built, streamed));
            } else if level < PARTITION_LEVELS {
                let built =
                    Partitions::of(job, &self.request.layout.keys, level, built.chunks(job))?;
                let streamed =
                    Partitions::of(job, &self.streamed.keys, level, streamed.chunks(job))?;
                self.push(built, streamed, level + 1);
            } else if self.request.existence_only {
                let keys = self.request.layout.exprs.iter();
                let keys = keys.map(|key| Expr::new_column("key", key.data_type()));
                let keys: Vec<_> = keys.collect::<Result<_>>()?;
                let distinct = Grouping::distinct(job, &keys, Box::new(built.chunks(job)))?;
                fitting.push((Partition::of(job, &distinct)?, streamed));
            } else if self.in_blocks
                && let Some(halves) = built.halves()
            {
                self.pending.extend(halves.map(|half| (half, streamed.clone(), level)));
            } else if self.in_blocks || built.footprint() <= job.device().memory_limit() / 2 {
                fitting.push((built, streamed));
            } else {
                return Err(unsupported!(
                    "{} rows on the built side of a join have one key, and are too many for the device",
                    built.rows()
                ));
            }
        }
        Ok(fitting)
    }

    fn table(
        &self,
        built: Partition,
        streamed: Partition,
    ) -> Result<(Arc<JoinTable>, Stages<'static>)> {
        let job = &self.job;
        let mut table = JoinTable::new(
            job,
            &self.request,
            ChunkList::of(job, built.chunks(job))?.take(job)?,
            0,
        )?;
        (table.side_rows, table.has_null_key) = (self.side_rows, self.has_null_key);
        Ok((Arc::new(table), stages_over(&self.streamed.exprs, streamed.chunks(job))))
    }
}
