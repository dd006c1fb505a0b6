//! Finds the aggregates that occur more than once in a graph of pipelines.

use std::sync::Arc;

use foldhash::HashMap;

use super::{Aggregation, Pipeline, Source};
use crate::Expr;
use crate::join::{EqualKeys, key_through};

/// An aggregate that occurs more than once, with equal constants and over the same inputs.
#[derive(Debug, Clone)]
pub struct Repeat {
    /// The occurrence that runs for all of them.
    pub first: Arc<Aggregation>,
    pub occurrences: usize,
    /// Whether there is an occurrence that no runtime filter can reach. All the groups are then computed
    /// in any case, and a filter could save nothing in the other occurrences.
    pub is_needed_whole: bool,
}

#[derive(Debug, Default)]
pub struct Repeats {
    pub all: Vec<Repeat>,
    /// Each occurrence's position in `all`, by its address.
    positions: HashMap<usize, usize>,
}

impl Repeats {
    pub fn of(root: &Pipeline) -> Self {
        let mut search = Search::default();
        search.visit(root, Vec::new());
        let found = search.occurrences;

        let (mut repeats, mut known) = (Self::default(), HashMap::default());
        let mut next = 0;
        while let Some(occurrence) = found.get(next) {
            next += 1;
            let alike = found.iter().filter(|other| other.summary == occurrence.summary);
            if occurrence.summary.is_none() || alike.count() < 2 {
                continue;
            }
            let Occurrence { aggregation, may_be_filtered, end, .. } = *occurrence;
            let position = *known.entry(aggregation.exact_structure()).or_insert(repeats.all.len());
            if position == repeats.all.len() {
                let first = aggregation.clone();
                repeats.all.push(Repeat { first, occurrences: 0, is_needed_whole: false });
            } else {
                // It will not run, so neither will the aggregates beneath it.
                next = end;
            }
            repeats.all[position].occurrences += 1;
            repeats.all[position].is_needed_whole |= !may_be_filtered;
            repeats.positions.insert(Arc::as_ptr(aggregation).addr(), position);
        }
        repeats
    }

    /// The position in `all` of what `aggregation` is an occurrence of, unless it is the only one.
    pub fn position_of(&self, aggregation: &Arc<Aggregation>) -> Option<usize> {
        let position = *self.positions.get(&Arc::as_ptr(aggregation).addr())?;
        (self.all[position].occurrences > 1).then_some(position)
    }
}

struct Occurrence<'a> {
    aggregation: &'a Arc<Aggregation>,
    /// A number that equal aggregates agree on, which spares most from being compared exactly. It is
    /// absent if some input has no source id.
    summary: Option<u64>,
    may_be_filtered: bool,
    /// The aggregates beneath it follow it in the list, up to this position.
    end: usize,
}

/// Lists the aggregates in the order in which EXPLAIN meets them.
#[derive(Default)]
struct Search<'a> {
    occurrences: Vec<Occurrence<'a>>,
}

impl<'a> Search<'a> {
    /// Visits a pipeline whose rows may get runtime filters on `keys`, and returns its summary.
    fn visit(&mut self, pipeline: &'a Pipeline, mut keys: Vec<&'a Expr>) -> Option<u64> {
        let mut builds = Vec::new();
        for (right, join) in pipeline.probes() {
            builds.push((right, keys_through(&keys, join.equal_keys())));
            keys.extend(join.filtered_left_keys());
        }
        let source = self.visit_source(&pipeline.source, &keys);
        let builds = self.visit_all(builds);
        Some(source?.wrapping_add(builds?).wrapping_add(pipeline.operations.len() as u64))
    }

    fn visit_source(&mut self, source: &'a Source, keys: &[&'a Expr]) -> Option<u64> {
        match source {
            Source::Scan(input, _) => input.source_id(),
            Source::Groups(aggregation) => {
                let keys = keys_through(keys, aggregation.grouping.equal_keys());
                let (position, may_be_filtered) = (self.occurrences.len(), !keys.is_empty());
                self.occurrences.push(Occurrence {
                    aggregation,
                    summary: None,
                    may_be_filtered,
                    end: 0,
                });
                let width = aggregation.grouping.inputs().count() as u64;
                let summary =
                    self.visit(&aggregation.input, keys).map(|sum| sum.rotate_left(16) ^ width);
                let end = self.occurrences.len();
                self.occurrences[position] =
                    Occurrence { aggregation, summary, may_be_filtered, end };
                summary
            }
            Source::Marked { left, right, join } => self.visit_all([
                (left, Vec::new()),
                (right, Vec::from_iter(join.filtered_right_keys())),
            ]),
            Source::Ordered(input, _)
            | Source::Running(input, _)
            | Source::Window(input, _)
            | Source::Host(input, _) => self.visit(input, Vec::new()),
            Source::Union(inputs, _) => {
                self.visit_all(inputs.iter().map(|input| (input, Vec::new())))
            }
        }
    }

    fn visit_all(
        &mut self,
        pipelines: impl IntoIterator<Item = (&'a Pipeline, Vec<&'a Expr>)>,
    ) -> Option<u64> {
        let mut sum = Some(0_u64);
        for (pipeline, keys) in pipelines {
            sum = self.visit(pipeline, keys).zip(sum).map(|(own, sum)| sum.wrapping_add(own));
        }
        sum
    }
}

fn keys_through<'a>(keys: &[&Expr], equal: impl EqualKeys<'a>) -> Vec<&'a Expr> {
    keys.iter().filter_map(|key| key_through(key, equal.clone())).collect()
}
