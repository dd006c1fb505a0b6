//! Rows in host memory, divided by the hash of their keys so that each part fits the device.
//!
//! A chunk is sorted by its rows' buckets and downloaded whole. Only when all the rows have been
//! seen are neighbouring buckets joined into parts, as few as will fit. So rows that are only a little too
//! many for the device make only a few parts.

use std::ops::Range;

use arrow::compute::SortOptions;
use itertools::Itertools;

use crate::sort::sorted_rows;
use crate::spill::SpilledChunk;
use crate::stage::{Stage, Step};
use crate::table::{ChunkList, footprint};
use crate::tuning::BUCKETS;
use crate::{Chunk, Expr, Job, Result};

/// Some pieces of rows. There is at least one, if only an empty one.
#[derive(Debug, Clone)]
pub struct Partition(Vec<SpilledChunk>);

impl Partition {
    pub fn of(job: &Job, chunk: &Chunk) -> Result<Self> {
        Ok(Self(vec![SpilledChunk::new(job, chunk)?]))
    }

    pub fn rows(&self) -> usize {
        self.0.iter().map(SpilledChunk::rows).sum()
    }

    pub fn footprint(&self) -> usize {
        footprint(self.rows(), self.0.iter().map(SpilledChunk::bytes).sum())
    }

    /// Uploads the pieces as they are asked for.
    pub fn chunks(self, job: &Job) -> impl Iterator<Item = Result<Chunk>> + use<> {
        let uploader = job.clone();
        coalesced(job, self.0.into_iter().map(move |piece| piece.upload(&uploader)))
    }

    /// Its first and last rows, whatever their keys, unless it has only one.
    pub fn halves(&self) -> Option<[Self; 2]> {
        if let [only] = &self.0[..] {
            let (middle, end) = (only.rows() / 2, only.rows());
            return (middle > 0)
                .then(|| [0..middle, middle..end].map(|rows| Self(vec![only.slice(rows)])));
        }
        let (front, back) = self.0.split_at(self.0.len() / 2);
        Some([Self(front.to_vec()), Self(back.to_vec())])
    }
}

#[derive(Debug)]
pub struct Partitions {
    /// The keys' positions among a chunk's columns.
    keys: Vec<usize>,
    /// How many times these rows have been divided before. Each time takes another hash.
    level: usize,
    drops_null_keys: bool,
    /// Each with the row at which each bucket starts, and then its end.
    pieces: Vec<(SpilledChunk, Vec<usize>)>,
}

impl Partitions {
    pub fn new(keys: &[usize], level: usize) -> Self {
        Self { keys: keys.to_vec(), level, drops_null_keys: false, pieces: Vec::new() }
    }

    /// Rows with a NULL key would all go to one part, however many they are.
    pub fn dropping_null_keys(self, drops_null_keys: bool) -> Self {
        Self { drops_null_keys, ..self }
    }

    pub fn of(
        job: &Job,
        keys: &[usize],
        level: usize,
        chunks: impl Iterator<Item = Result<Chunk>>,
    ) -> Result<Self> {
        let mut partitions = Self::new(keys, level);
        coalesced(job, chunks).try_for_each(|chunk| partitions.add(job, chunk?))?;
        Ok(partitions)
    }

    /// Takes all the rows, if there are any, out of `gathered`.
    pub fn take_from(&mut self, job: &Job, gathered: &mut ChunkList) -> Result<()> {
        if gathered.chunks().is_empty() {
            return Ok(());
        }
        self.add(job, gathered.take(job)?)
    }

    fn add(&mut self, job: &Job, chunk: Chunk) -> Result<()> {
        let names = chunk.new_names()?;
        let mut kept = Stage::over(&names, chunk.clone());
        for &key in &self.keys {
            if self.drops_null_keys && chunk.columns[key].validity.is_some() {
                kept.push(Step::Filter(names[key].is_null()?.not()?));
            }
        }
        let stage = Stage::over(&names, kept.materialize(job, &names)?);

        let bucket = Expr::bucket(self.level, self.keys.iter().map(|&key| &names[key]))?;
        let buckets = stage.clone().materialize(job, &[bucket])?.columns.remove(0);
        let mut starts = vec![0; BUCKETS + 1];
        for bucket in job.download::<u8>(&buckets.values, stage.rows)? {
            starts[usize::from(bucket) + 1] += 1;
        }
        (0..BUCKETS).for_each(|bucket| starts[bucket + 1] += starts[bucket]);

        let (order, _) = sorted_rows(job, &[(&buckets, SortOptions::default())], stage.rows, None)?;
        let sorted = Stage { selection: Some(order), ..stage }.materialize(job, &names)?;
        self.pieces.push((SpilledChunk::new(job, &sorted)?, starts));
        Ok(())
    }

    pub fn rows(&self) -> usize {
        self.pieces.iter().map(|(piece, _)| piece.rows()).sum()
    }

    pub fn has_null_key(&self) -> bool {
        self.pieces.iter().any(|(piece, _)| self.keys.iter().any(|&key| piece.has_null(key)))
    }

    /// Runs of buckets whose footprints are within `quota`, except where one bucket alone is larger.
    /// There are at least two, so that dividing again and again comes to an end.
    pub fn runs(&self, quota: usize) -> Vec<Range<usize>> {
        let mut runs = Vec::<Range<usize>>::new();
        for bucket in 0..BUCKETS {
            match runs.last_mut() {
                Some(run)
                    if run.len() < BUCKETS / 2
                        && self.part(run.start..bucket + 1).footprint() <= quota =>
                {
                    run.end += 1;
                }
                _ => runs.push(bucket..bucket + 1),
            }
        }
        runs
    }

    /// Equal keys are in the same bucket, here and in any other partitions of the same level.
    pub fn part(&self, buckets: Range<usize>) -> Partition {
        let slice = |(piece, starts): &(SpilledChunk, Vec<usize>)| {
            piece.slice(starts[buckets.start]..starts[buckets.end])
        };
        let mut pieces: Vec<_> =
            self.pieces.iter().map(slice).filter(|piece| piece.rows() > 0).collect();
        if pieces.is_empty() {
            pieces.extend(self.pieces.first().map(slice));
        }
        Partition(pieces)
    }
}

/// `chunks`, joined until each fills half of a quota. Partitioning makes chunks small, and without
/// this each further join would make them smaller still.
fn coalesced<C: Iterator<Item = Result<Chunk>>>(
    job: &Job,
    chunks: C,
) -> impl Iterator<Item = Result<Chunk>> + use<C> {
    let job = job.clone();
    chunks.fuse().batching(move |chunks| {
        let mut fill = || {
            let mut gathered = ChunkList::default();
            while gathered.footprint() <= job.spilling_quota() / 2
                && let Some(chunk) = chunks.next()
            {
                gathered.push(&job, chunk?)?;
            }
            (!gathered.chunks().is_empty()).then(|| gathered.take(&job)).transpose()
        };
        fill().transpose()
    })
}
