//! Merges the groups of one piece with those of the others: on the device while they fit, and
//! after that partition by partition.

use arrow::datatypes::DataType;

use super::Grouping;
use super::clustered::{Clustered, Divided};
use crate::accumulator::{Accumulator, Accumulators};
use crate::error::unsupported;
use crate::partition::Partitions;
use crate::select::in_pieces;
use crate::stage::{Stage, Stages, Step, chained, only, stages_over};
use crate::table::ChunkList;
use crate::tuning::{FEWEST_SPILLED_GROUPS, PARTIALS_BEFORE_MERGE, UNCOMPACTED_SLOTS};
use crate::{Expr, Job, Result};

impl Grouping {
    /// Whether [`merge`](Self::merge) can combine its groups. Those with a median, a distinct
    /// aggregate or a reducer that sorts need their rows.
    pub fn can_be_merged(&self) -> bool {
        !self.sorts() && self.distinct.is_none()
    }

    /// Takes over the aggregates of `finer`, whose groups are this one's rows. The expressions that
    /// those were given then stand for these groups. `passed` gives a column of the finer groups as
    /// these rows have it.
    ///
    /// ```text
    /// a: [x, x, y]   b: [1, 2, 1]   count by a, b: [4, 1, 2]   merged by a   (x, 5), (y, 2)
    /// ```
    pub fn merge(
        &mut self,
        finer: &Self,
        mut passed: impl FnMut(&Expr) -> Result<Expr>,
    ) -> Result<()> {
        if !finer.can_be_merged() || self.reducer.is_some() {
            return Err(unsupported!("these aggregates cannot be made from finer groups"));
        }
        for (column, accumulator) in finer.accumulators.iter() {
            self.accumulators.push((column.clone(), accumulator.merging(&passed(column)?)));
        }
        Ok(())
    }

    /// The groups of `stages`, whose rows have been partitioned `level` times.
    pub(crate) fn groups(
        &self,
        job: &Job,
        stages: Stages,
        level: usize,
    ) -> Result<Stages<'static>> {
        let mut partials = Partials {
            job: job.clone(),
            merging: self.merging(),
            level,
            gathered: ChunkList::default(),
            uncompacted: ChunkList::default(),
            spilled: None,
            latest: None,
        };
        let mut clustered = Clustered::new(self.keys.iter().map(|(column, _)| column.clone()));
        for groups in
            in_pieces(job.clone(), stages, job.piece_sizes(), |stage| self.reduce(job, stage))
        {
            for groups in clustered.add(job, groups?) {
                partials.add(groups)?;
            }
        }
        let mut apart = Vec::new();
        for Divided { own, shared } in clustered.finish()? {
            apart.extend(own.map(Ok));
            shared.map_or(Ok(()), |shared| partials.add(shared))?;
        }
        Ok(Box::new(apart.into_iter().chain(partials.finish()?)))
    }

    /// The grouping that combines this one's partial results.
    pub(super) fn merging(&self) -> Self {
        let merge = |(column, accumulator): &(Expr, Accumulator)| {
            (column.clone(), accumulator.merging(column))
        };
        Self {
            keys: self.keys.iter().map(|(column, _)| (column.clone(), column.clone())).collect(),
            accumulators: Accumulators(self.accumulators.iter().map(merge).collect()),
            reducer: self.reducer.clone(),
            is_merging: true,
            ..Self::default()
        }
    }
}

/// Groups of which several may have the same key.
struct Partials {
    job: Job,
    merging: Grouping,
    level: usize,
    gathered: ChunkList,
    /// Pieces with few slots, [empty slots included](Stage::materialize_in_place). Leaving those out would
    /// mean counting them, and so waiting for the device after each piece.
    uncompacted: ChunkList,
    spilled: Option<Partitions>,
    /// The latest piece's groups. They are written out only if another piece follows.
    latest: Option<Stage>,
}

impl Partials {
    fn add(&mut self, groups: Stage) -> Result<()> {
        let Some(earlier) = self.latest.replace(groups) else { return Ok(()) };
        self.gather(earlier)?;
        let is_full = !self.job.fits(self.gathered.footprint());
        // Merging waits until it could at least halve the rows, so it stays linear.
        let chunks = self.gathered.chunks();
        let is_due =
            chunks.len() >= PARTIALS_BEFORE_MERGE && self.gathered.rows() >= 2 * chunks[0].rows();
        if self.spilled.is_none() && (is_full || is_due) {
            let merged = self.merged()?;
            self.push(merged)?;
            // A few groups that are large would only be divided without end.
            if !self.job.fits(2 * self.gathered.footprint())
                && self.gathered.rows() > FEWEST_SPILLED_GROUPS
            {
                self.spilled =
                    Some(Partitions::new(&Vec::from_iter(0..self.merging.keys.len()), self.level));
            }
        }
        match &mut self.spilled {
            Some(partitions) if is_full => partitions.take_from(&self.job, &mut self.gathered),
            _ => Ok(()),
        }
    }

    fn finish(mut self) -> Result<Stages<'static>> {
        let Some(last) = self.latest.take() else { return Ok(Box::new(std::iter::empty())) };
        let is_all_uncompacted =
            |this: &Self| this.spilled.is_none() && this.gathered.chunks().is_empty();
        if is_all_uncompacted(&self) && self.uncompacted.chunks().is_empty() {
            return Ok(only(last));
        }
        self.gather(last)?;
        match self.take_uncompacted()? {
            Some(all) if is_all_uncompacted(&self) => {
                return self.merging.reduce(&self.job, all).map(only);
            }
            Some(rest) => self.push(rest)?,
            None => {}
        }
        let Some(mut partitions) = self.spilled.take() else {
            return self.merged().map(only);
        };
        partitions.take_from(&self.job, &mut self.gathered)?;
        let Self { job, merging, level, .. } = self;
        Ok(chained(partitions.runs(job.spilling_quota() / 2).into_iter().map(move |buckets| {
            let part = partitions.part(buckets);
            merging.groups(&job, stages_over(&merging.columns(), part.chunks(&job)), level + 1)
        })))
    }

    fn gather(&mut self, groups: Stage) -> Result<()> {
        if groups.rows > UNCOMPACTED_SLOTS || groups.steps.is_empty() {
            return self.push(groups);
        }
        let slots = groups.materialize_in_place(&self.job, &self.merging.columns())?;
        drop(groups);
        self.uncompacted.push(&self.job, slots)?;
        let is_many = self.uncompacted.chunks().len() >= PARTIALS_BEFORE_MERGE
            || !self.job.fits(8 * self.uncompacted.footprint());
        if is_many && let Some(groups) = self.take_uncompacted()? {
            self.push(groups)?;
        }
        Ok(())
    }

    /// All of the uncompacted pieces as one stage, whose filter drops their empty slots.
    fn take_uncompacted(&mut self) -> Result<Option<Stage>> {
        if self.uncompacted.chunks().is_empty() {
            return Ok(None);
        }
        let is_group = Expr::new_column("is_group", &DataType::Boolean)?;
        let columns = [self.merging.columns(), vec![is_group.clone()]].concat();
        let mut groups = Stage::over(&columns, self.uncompacted.take(&self.job)?);
        groups.push(Step::Filter(is_group));
        Ok(Some(groups))
    }

    fn push(&mut self, groups: Stage) -> Result<()> {
        self.gathered.push(&self.job, groups.materialize(&self.job, &self.merging.columns())?)
    }

    fn merged(&mut self) -> Result<Stage> {
        let partials = self.gathered.take(&self.job)?;
        self.merging.reduce(&self.job, Stage::over(&self.merging.columns(), partials))
    }
}
