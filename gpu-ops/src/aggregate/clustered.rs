//! Groups that need no merging, because their rows came in the order of a key.
//!
//! The ranges of that key in successive pieces then meet only at their ends, and just the groups
//! that lie on such a border can be in more than one.

use crate::Job;
use crate::column::{Domain, Range};
use crate::stage::{Binding, Stage, Step};
use crate::tuning::CLUSTERED_PIECES;
use crate::{Comparison, Expr, Result};

/// The groups of successive pieces, for as long as some key ascends from each to the next.
pub struct Clustered {
    pieces: Vec<Stage>,
    /// Each key that has ascended so far, and its range in each piece.
    keys: Vec<(Expr, Vec<Range>)>,
}

/// One piece's groups.
pub struct Divided {
    /// Those that no other piece has, if there can be any.
    pub own: Option<Stage>,
    /// Those that another may have, if there can be any.
    pub shared: Option<Stage>,
}

impl Clustered {
    pub fn new(keys: impl Iterator<Item = Expr>) -> Self {
        Self { pieces: Vec::new(), keys: keys.map(|key| (key, Vec::new())).collect() }
    }

    /// Adds `groups`. Gives back all that it holds if they are out of order, or take over half a quota.
    pub fn add(&mut self, job: &Job, groups: Stage) -> Vec<Stage> {
        self.keys.retain_mut(|(key, ranges)| {
            let follows = |range: &Range| ranges.last().is_none_or(|last| last.hi <= range.lo);
            range_of(&groups, key).filter(follows).map(|range| ranges.push(range)).is_some()
        });
        self.pieces.push(groups);
        let bytes: usize = self.pieces.iter().map(Stage::size_in_bytes).sum();
        if !self.keys.is_empty() && (self.pieces.len() > CLUSTERED_PIECES || !job.fits(2 * bytes)) {
            self.keys.clear();
        }
        if self.keys.is_empty() { std::mem::take(&mut self.pieces) } else { Vec::new() }
    }

    pub fn finish(self) -> Result<Vec<Divided>> {
        // A key that is constant ascends too, but has all of its groups on the borders.
        let constants = |(_, ranges): &&(_, Vec<Range>)| {
            ranges.iter().filter(|range| range.span() == 0).count()
        };
        let Some((key, ranges)) = self.keys.iter().min_by_key(constants) else {
            return Ok(Vec::new());
        };
        let divide = |(position, groups): (usize, Stage)| {
            let Range { lo, hi } = ranges[position];
            let borders = [
                position.checked_sub(1).is_some_and(|before| ranges[before].hi == lo).then_some(lo),
                ranges.get(position + 1).is_some_and(|after| after.lo == hi).then_some(hi),
            ];
            let is_at =
                |border| key.compare(Comparison::Equal, &Expr::integer(border, key.data_type()));
            let tests = borders.into_iter().flatten().map(is_at);
            let Some(is_shared) = tests.reduce(|a, b| a?.or(&b?)).transpose()? else {
                return Ok(Divided { own: Some(groups), shared: None });
            };
            let (mut own, mut shared) = (groups.clone(), groups);
            own.push(Step::Filter(is_shared.not()?));
            shared.push(Step::Filter(is_shared));
            Ok(Divided { own: (lo < hi).then_some(own), shared: Some(shared) })
        };
        self.pieces.into_iter().enumerate().map(divide).collect()
    }
}

/// The bounds of a key that is a whole number and never NULL.
fn range_of(groups: &Stage, key: &Expr) -> Option<Range> {
    let domain = match groups.binding(key.as_column()?)? {
        Binding::KeyOfSlot(key_range) => key_range.domain_without_null()?,
        Binding::Stored(column) if column.validity.is_none() => &column.domain,
        _ => return None,
    };
    domain.range().filter(|_| matches!(domain, Domain::Integer(_)))
}
