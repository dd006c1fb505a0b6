//! Decides which of a run's inputs stay on the device, and brings them there.
//!
//! This comes before the first pipeline, so that the operators know how much memory is theirs.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use lanesql_gpu_ops::{Column, Job, Reservation, Result};

use super::{Loader, Pinned, Source};
use crate::input::ReadContext;
use crate::plans::Plan;
use crate::runtime::cache::Cache;

/// The most bytes that a run with this much `memory` loads into the cache. The rest is for its operators.
pub fn loadable_bytes(memory: usize) -> usize {
    memory / 2
}

/// Columns that are there already are read in place up to a larger share, since spilling a little
/// is cheaper than uploading them again.
fn pinnable_bytes(memory: usize) -> usize {
    memory / 4 * 3
}

#[derive(Clone)]
pub struct Pinning {
    pub context: ReadContext,
    pub cache: Arc<Cache>,
    pub reservation: Arc<dyn Reservation>,
    /// The most that the run plans for.
    pub memory: usize,
    /// How many inputs may be loaded at once.
    pub width: usize,
}

/// An input that could be cached, and is not.
struct Uncached {
    position: usize,
    source: Source,
    /// Its size, as far as is known without loading it.
    estimate: usize,
}

impl Pinning {
    /// For each of `plans`, with an estimate of its bytes, its columns unless it has to be streamed.
    /// With them comes the memory that they take in all.
    pub fn pin<'a>(
        &self,
        job: &Job,
        plans: impl ExactSizeIterator<Item = (&'a Plan, usize)>,
    ) -> Result<(Vec<Option<Pinned>>, usize)> {
        let (mut pinned, mut uncached) =
            (Vec::from_iter((0..plans.len()).map(|_| None)), Vec::new());
        for (position, (plan, estimate)) in plans.enumerate() {
            let Some(source) = Source::of(plan, Some(&self.cache)) else { continue };
            let columns: Option<_> =
                source.keys().into_iter().map(|key| self.cache.get(key)).collect();
            match columns.and_then(Pinned::of) {
                Some(columns) => self.add(&mut pinned, position, columns),
                None => uncached.push(Uncached { position, source, estimate }),
            }
        }
        // The small ones come first, since one table that streams costs less than several.
        uncached.sort_by_key(|input| input.estimate);
        let resident = size_of(&pinned);
        let (loading, taken) = (job.clone().with_inputs_of(resident), Arc::new(resident.into()));
        let this = self.clone();
        let load = move |input: Uncached| {
            Ok((input.position, this.load(&loading.fork(), &input, &taken)?))
        };
        let loaded: Result<Vec<_>> = if self.width > 1 && uncached.len() > 1 {
            self.context.tasks.side_by_side(uncached, self.width, load).collect()
        } else {
            uncached.into_iter().map(load).collect()
        };
        for (position, columns) in loaded? {
            columns.into_iter().for_each(|columns| self.add(&mut pinned, position, columns));
        }
        let bytes = size_of(&pinned);
        Ok((pinned, bytes))
    }

    /// Adds `columns` at `position`, unless they would leave the operators too little.
    fn add(&self, pinned: &mut [Option<Pinned>], position: usize, columns: Pinned) {
        pinned[position] = Some(columns);
        let bytes = size_of(pinned);
        if bytes > pinnable_bytes(self.reserve(2 * bytes)) {
            pinned[position] = None;
        }
    }

    fn reserve(&self, bytes: usize) -> usize {
        self.reservation.grow_to(bytes.min(self.memory)).min(self.memory)
    }

    /// Loads `input` if it fits beside the bytes that the others have `taken`.
    fn load(&self, job: &Job, input: &Uncached, taken: &AtomicUsize) -> Result<Option<Pinned>> {
        let Uncached { source, estimate, .. } = input;
        let left = loadable_bytes(self.memory).saturating_sub(taken.load(Ordering::Relaxed));
        let is_too_large = *estimate > left || self.cache.is_too_large(&source.keys(), left);
        if is_too_large && source.missing_from(&self.cache) > 0 {
            return Ok(None);
        }
        let mut own = 0;
        let accept = |bytes: usize| {
            own += bytes;
            let all = taken.fetch_add(bytes, Ordering::Relaxed) + bytes;
            all <= loadable_bytes(self.reserve(2 * all))
        };
        let loader = Loader { job, context: &self.context, cache: &self.cache };
        match loader.load(source, &Vec::from_iter(0..source.width()), source.name(), accept) {
            Ok(Some(columns)) => return Ok(Some(columns)),
            Ok(None) if own > left => self.cache.note_too_large(source.keys(), left),
            // These shortages may pass.
            Ok(None) => {}
            Err(error) if error.is_out_of_memory() => {
                tracing::debug!(table = source.name(), %error, "streaming rather than caching");
            }
            Err(error) => return Err(error),
        }
        taken.fetch_sub(own, Ordering::Relaxed);
        Ok(None)
    }
}

/// A column that several inputs read counts once.
fn size_of(pinned: &[Option<Pinned>]) -> usize {
    let columns = pinned.iter().flatten().flat_map(|input| &input.columns);
    let distinct: HashMap<_, _> = columns.map(|chunks| (Arc::as_ptr(chunks), chunks)).collect();
    distinct.into_values().flat_map(|chunks| chunks.iter()).map(Column::size_in_bytes).sum()
}
