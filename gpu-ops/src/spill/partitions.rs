//! Rows in host memory, divided by the hash of their keys so that each part fits the device.

use std::sync::Arc;

use super::{Parked, coalesced, footprint};
use crate::pipeline::{Binding, Stage, Step};
use crate::tuning::PARTITIONS;
use crate::{Chunk, Comparison, Expr, Job, Result};

/// Some pieces of rows. There is at least one, if only an empty one.
#[derive(Debug, Clone, Default)]
pub struct Partition(Vec<Arc<Parked>>);

impl Partition {
    pub fn rows(&self) -> usize {
        self.0.iter().map(|piece| piece.rows).sum()
    }

    pub fn footprint(&self) -> usize {
        footprint(self.rows(), self.0.iter().map(|piece| piece.bytes).sum())
    }

    /// Uploads the pieces as they are asked for.
    pub fn chunks(self, job: &Job) -> impl Iterator<Item = Result<Chunk>> + use<> {
        let uploader = job.clone();
        coalesced(job, self.0.into_iter().map(move |piece| piece.upload(&uploader)))
    }

    /// Its first and last pieces, whatever their keys, unless it has only one.
    pub fn halves(&self) -> Option<[Self; 2]> {
        let (front, back) = self.0.split_at(self.0.len() / 2);
        (!front.is_empty()).then(|| [Self(front.to_vec()), Self(back.to_vec())])
    }
}

#[derive(Debug)]
pub struct Partitions {
    /// The keys' positions among a chunk's columns.
    keys: Vec<usize>,
    /// How many times these rows have been divided before. Each time takes another hash.
    level: usize,
    drops_null_keys: bool,
    parts: Vec<Partition>,
}

impl Partitions {
    pub fn new(keys: &[usize], level: usize) -> Self {
        Self {
            keys: keys.to_vec(),
            level,
            drops_null_keys: false,
            parts: vec![Partition::default(); PARTITIONS],
        }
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

    pub(super) fn add(&mut self, job: &Job, chunk: Chunk) -> Result<()> {
        let names = chunk.new_names()?;
        let dropping = self.keys.iter().filter(|&&position| {
            self.drops_null_keys && chunk.columns[position].validity.is_some()
        });
        let kept: Vec<_> =
            dropping.map(|&position| names[position].is_null()?.not()).collect::<Result<_>>()?;
        let mut stage = Stage::over(&names, chunk);
        let number =
            Expr::partition(self.level, self.keys.iter().map(|&position| &names[position]))?;
        let column = Expr::new_column("partition", number.data_type())?;
        let numbers = stage.clone().materialize(job, &[number])?;
        stage.bind(&column, Binding::Stored(numbers.columns[0].clone()));

        kept.into_iter().for_each(|condition| stage.push(Step::Filter(condition)));

        for (number, part) in (0_i32..).zip(&mut self.parts) {
            let mut rows = stage.clone();
            rows.push(Step::Filter(column.compare(Comparison::Equal, &number.into())?));
            let rows = rows.run_steps(job)?;
            if rows.rows > 0 || part.0.is_empty() {
                part.0.push(Arc::new(Parked::new(job, &rows.materialize(job, &names)?)?));
            }
        }
        Ok(())
    }

    pub fn rows(&self) -> usize {
        self.parts.iter().map(Partition::rows).sum()
    }

    pub fn has_null_key(&self) -> bool {
        let mut pieces = self.parts.iter().flat_map(|part| &part.0);
        pieces.any(|piece| self.keys.iter().any(|&position| piece.has_null(position)))
    }

    /// Equal keys are in the same part, here and in any others of the same level.
    pub fn into_parts(self) -> Vec<Partition> {
        self.parts
    }
}
